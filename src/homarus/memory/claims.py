"""What code can tell about a statement without a model: its subject, its values, its end."""

import re
from datetime import date, timedelta

from homarus.store.terms import terms
from homarus.store.text import wording

_ME = r"(?:I|(?:the )?user)(?:'m|'ve| am| have| is| has)?(?: now| just| recently| currently)?"
_MY = r"(?:my|(?:the )?user's)"
_WO = r"(?:我|用户)(?:现在|目前|最近|已经|刚刚?|又|今年|去年|上个?(?:月|周|星期)|后来)*"
_NAMED = r"(?-i:[A-Z])"

# Things of which a person has one at a time, so that a new value replaces the old one.
_ATTRIBUTES = {
    "home": rf"{_ME} (?:(?:lives?|living|based) in|(?:moved|relocated)(?: from \w+)? to) {_NAMED}"
    rf"|{_WO}(?:住在|定居在?|(?:从\w{{2,6}})?搬家?[到去]了?)(?!\w*(?:酒店|宾馆|楼|层|附近|旁边))",
    "employer": rf"{_ME} (?:works?|working) (?:at|for) {_NAMED}"
    rf"|{_WO}(?:在(?!家)\w{{2,12}}(?:工作|上班)了?$|跳槽[到去]了?|入职了?)",
    "name": rf"{_MY} name is |我的名字[是叫]|我叫(?![了你他她])\w{{2,4}}$",
}
_OWNED = re.compile(
    rf"{_MY} (?:new |current )?((?:favou?rite \w+)|(?:\w+ ){{0,2}}"
    r"(?:birthday|address|phone number|email|time ?zone|manager|boss|job title|salary)) is "
    r"|我(?:现在)?的?新?(最喜欢的\w{1,4}?|\w{0,4}?(?:生日|地址|手机号|邮箱|时区|老板|职位))(?:是"
    r"|改成|换成)",
    re.IGNORECASE,
)
_NEGATION = re.compile(
    r"\b(?:no|not|never|none|without|stop(?:ped)?|quit|avoid|dont|cannot)\b|n['’]t\b|[不没别勿]"
    r"|戒了",
    re.IGNORECASE,
)
_DAYS_AHEAD = {
    r"\b(?:today|tonight|tomorrow)\b|今天|今晚|明天|后天": 2,
    r"\b(?:this|next) (?:week(?:end)?|\w{3,6}day)\b|[这本下]个?(?:周|星期)": 14,
    r"\b(?:this|next) month\b|[这本下]个?月": 62,
}


def attribute(text: str) -> str:
    """The single-valued thing that the text states, such as "home". Empty for most texts."""
    text = re.sub(r"^(?:now|actually|no)\b[, ]*|^现在|^其实|[.。!！]+$", "", text, flags=re.I)
    text = text.replace("’", "'")
    if owned := _OWNED.match(text):
        return wording(owned[1] or owned[2])
    return next((name for name, says in _ATTRIBUTES.items() if re.match(says, text, re.I)), "")


def clauses(text: str) -> int:
    """Roughly how many things the text says. Replacing it with fewer would lose one."""
    said = re.sub(r",? not \w+|[，,]不是\w+", "", text)
    parts = re.split(r"[,;，；、。]|\. | (?:and|but|with|because) |和|跟", said)
    return sum(bool(terms(part)) for part in parts)


def is_negated(text: str) -> bool:
    return _NEGATION.search(text) is not None


def without_negation(text: str) -> str:
    fillers = r"(?i)\b(?:do|does|did)(?:n['’]t)?\b|\b(?:longer|any ?more)\b|再|已经"
    return _NEGATION.sub("", re.sub(fillers, "", text))


def values(text: str) -> set[str]:
    """Numbers, addresses and names: what a paraphrase must not change."""
    found = re.findall(r"\d+|[\w-]+\.[a-z]{2,}\b|(?<=[\w,] )[A-Z][A-Za-z]+", text, re.ASCII)
    return {value.casefold() for value in found} - {"user"}


def share_of_terms(text: str, source: str) -> float:
    """How much of what the text says is in the source, from 0 to 1."""
    own = set(terms(re.sub(r"(?i)\b(?:the )?user(?:'s)?\b|用户", " ", text)))
    return len(own & set(terms(source))) / len(own) if own else 0.0


def is_supported(text: str, source: str) -> bool:
    """Whether the text restates the source and adds nothing of its own."""
    folded = source.casefold()
    return share_of_terms(text, source) >= 0.7 and all(value in folded for value in values(text))


def stated_end(text: str) -> str:
    """The day in "until 2027-01-15", or empty."""
    day = r"(\d{4})[-/年](\d{1,2})[-/月](\d{1,2})"
    found = re.search(rf"(?:\buntil |\btill |直到|截止到|截至){day}", text, re.IGNORECASE)
    try:
        return date(*map(int, found.groups())).isoformat() if found else ""
    except ValueError:
        return ""


def implied_end(text: str, said: date) -> str:
    """A day by which "tomorrow" or "next week" has passed, or empty."""
    if re.search(r"\b(?:from|starting|since|as of)\b|开始|[天周月]起", text, re.IGNORECASE):
        return ""
    days = [ahead for words, ahead in _DAYS_AHEAD.items() if re.search(words, text, re.IGNORECASE)]
    return (said + timedelta(max(days))).isoformat() if days and not attribute(text) else ""
