"""Things of which a person has one at a time, such as a home, so that a new value ends the old.

Replacing a true fact is worse than keeping two, so a whole clause must have the expected shape.
"""

import re
from functools import cache
from typing import NamedTuple

from homarus.store.text import wording

_ME = r"(?:I|(?:the )?user)(?:'m|'ve| am| have| is| has)?(?: now| just| recently| currently)?"
_MY = r"(?:my|(?:the )?user's) (?:new |current )?"
_WO = r"(?:我|用户)(?:现在|目前|最近|已经|刚刚?|又|今年|去年|上个?(?:月|周|星期)|后来)*"
_WO_DE = r"(?:我|用户)(?:现在)?的?新?"
_IS = "(?:是|改成了?|换成了?)"
_NAME = r"(?-i:[A-Z][\w.&'-]*(?: [A-Z][\w.&'-]*){0,3})"
_LATELY = r"(?: (?:now|recently|these days|(?:last|this) (?:week|month|year)|in \d{4}))?"
_NOT_A_NAME = r"(?![个很一不也非太比了你他她])"
_SPOT = r"(?!\w*(?:[店馆楼层室家末间里外边位不]|附近|晚上|早上|新的))"

_SHAPES = [
    ("home", rf"{_ME} (?:lives?|living|based) in (?P<value>{_NAME}){_LATELY}"),
    ("home", rf"{_WO}(?:住在|定居在?){_SPOT}(?P<value>\w{{2,20}}?)了?"),
    ("home", rf"{_ME} (?:moved|relocated)(?: from {_NAME})? to (?P<place>{_NAME}){_LATELY}"),
    ("home", rf"{_WO}(?:从\w{{2,8}})?搬家?[到去]了?{_SPOT}(?P<place>\w{{2,20}}?)了?"),
    ("employer", rf"{_ME} (?:works?|working) (?:at|for) (?P<value>{_NAME}){_LATELY}"),
    ("employer", rf"{_WO}在{_SPOT}(?P<value>\w{{2,12}})(?:工作|上班)了?"),
    ("employer", rf"{_WO}(?:跳槽[到去]|入职)了?(?P<value>\w{{2,12}}?)了?"),
    ("name", rf"{_MY}name is (?P<value>{_NAME})"),
    ("name", rf"{_WO_DE}名字[是叫]{_NOT_A_NAME}(?P<value>\w{{2,4}}|{_NAME})"),
    ("manager", rf"{_MY}(?:manager|boss) is (?:now )?(?P<value>{_NAME}){_LATELY}"),
    ("manager", rf"{_WO_DE}(?:老板|经理){_IS}{_NOT_A_NAME}(?P<value>\w{{2,3}}|{_NAME})"),
    ("email", rf"(?:{_MY}email(?: address)? is (?:now )?|{_WO_DE}邮箱{_IS} ?)(?P<value>\S+@\S+)"),
    ("phone", rf"(?:{_MY}phone number is (?:now )?|{_WO_DE}手机号码?{_IS} ?)(?P<value>[\d+() -]+)"),
    ("zone", rf"(?:{_MY}time ?zone is (?:now )?|{_WO_DE}时区{_IS} ?)(?P<value>[\w/+:-]{{2,30}})"),
    ("birthday", rf"{_MY}birthday is (?:on )?(?P<value>(?=.*\d)\S+(?: \S+){{0,2}})"),
    ("birthday", rf"{_WO_DE}生日{_IS} ?(?P<value>[\d年月日号 ./-]+)"),
    ("address", rf"(?:{_MY}address is (?:now )?|{_WO_DE}地址{_IS})(?P<value>(?=.*\d).{{5,80}})"),
    (
        "favourite ",
        rf"{_MY}favou?rite (?P<of>colou?r|food|drink|book|film|movie|band|editor|language) is "
        rf"(?:now )?(?!not |also |always |still |an? |too |very )(?P<value>\w+(?: \w+)?){_LATELY}",
    ),
    ("favourite ", rf"{_WO_DE}最喜欢的(?P<of>\w{{1,3}}){_IS}{_NOT_A_NAME}(?P<value>\w{{1,6}})"),
]
_CITIES = """Beijing Hangzhou Shenzhen Guangzhou Chengdu Nanjing Wuhan Suzhou Tianjin Xi'an Seattle
Boston Austin Munich Hamburg Barcelona Milan Manchester Osaka Delhi Mumbai SanFrancisco 北京 上海
广州 深圳 杭州 成都 南京 武汉 苏州 天津 重庆 西安 长沙 郑州 青岛 厦门 合肥 宁波 济南 昆明 大连 沈阳
福州 无锡 香港 澳门 台北 东京 纽约 伦敦 新加坡"""


class Attribute(NamedTuple):
    name: str
    value: str
    alone: bool
    """The text says nothing else, so replacing it loses nothing."""
    sure: bool
    """False for "I moved to Linux", and for a claim that the rest of its sentence limits."""


def attribute(text: str) -> Attribute | None:
    text = re.sub(
        r"(?i)^(?:now|actually|no)\b[, ]*|^现在|^其实|[.。!！]+$", "", text[:300].replace("’", "'")
    )
    text = re.sub(r",? not \w+(?: \w+)?$|[，,]不是\w+$", "", text)
    clause, *rest = re.split(r", |[;，；。]|\. | (?=and |but )", text, maxsplit=1)
    found = _shapes().fullmatch(clause)
    for name, shape in _SHAPES if found else ():
        if parts := re.fullmatch(shape, clause, re.IGNORECASE):
            said = parts.groupdict()
            place = wording(said.get("place", ""))
            limited = re.search(
                r"(?i)\b(?:but|only|also|too|when|except)\b|[但只也]|有时", "".join(rest)
            )
            sure = not limited and (not place or _is_place(place))
            name += wording(said.get("of", "")).replace("colour", "color")
            return Attribute(name, place or wording(said["value"]), not rest, sure)
    return None


@cache
def _shapes() -> re.Pattern[str]:
    """All of them at once, since nearly every fact has none."""
    unnamed = (re.sub(r"\?P<\w+>", "?:", shape) for _, shape in _SHAPES)
    return re.compile("|".join(unnamed), re.IGNORECASE)


def _is_place(name: str) -> bool:
    return name in _places() or name[:2] in _places() or name.endswith(tuple("省市区县镇国"))


@cache
def _places() -> set[str]:
    from zoneinfo import available_timezones

    zones = (zone.rpartition("/")[2] for zone in available_timezones() if "/" in zone)
    return {wording(name) for name in (*zones, *_CITIES.split()) if len(name.encode()) > 3}
