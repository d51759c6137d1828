"""The documented phrasings, which get their checks with no model. They are exact, or give none."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from homarus.checks.check import TEXT_KINDS, Check, parse
from homarus.checks.languages import NAMES
from homarus.errors import HomarusError
from homarus.lessons.patterns.replies import FORMATS, MARKS, UNIT, on_text
from homarus.lessons.patterns.tools import PROGRAMS, on_tools, sparing
from homarus.lessons.patterns.words import QUOTED, REPLIES
from homarus.text.strings import contains, fold

MAX_RULE_CHARACTERS = 2000
_FILLER = (
    rf"\b(?:(?:in|for|from) (?:(?:all|any|of|your|the|every) ){{0,4}}{REPLIES}(?: to me)?"
    r"|when(?:ever)? (?:you )?(?:repl|answer|respond|talk|writ)(?:y|e|ing|ying)?(?: to| with)? me"
    r"|when (?:you )?(?:repl|answer|respond)(?:y|ing|ying)?(?=[,.]|$)"
    r"|(?:in|for) this (?:project|repo(?:sitory)?)|from (?:now|here) on|going forward"
    r"|in (?:the )?future|please|pls|always|ever|again|any ?more|at all(?: times)?|next time"
    r"|(?:i (?:already |just )?(?:told|asked) you|i said|i want you|you (?:should|must))(?: to)?"
    r"|remember to|make sure to|(?:can|could|would) you"
    r"|thanks|thank you|with me|(?<!run )(?<!use )just)\b"
    r"|(?:在?你?的?(?:所有的?)?(?:回答|回复))(?:我)?(?:的时候|时|里面?|中)"
    r"|^消息[里中]|在?[这本]个?(?:项目|仓库)[里中]?|从(?:现在|今天?)(?:开始|起|以后)|以后|今后"
    r"|下次|[请請]你?|麻烦你?|记住|记得|一律|一直|永远|始终|总是|务必|一定|必须|千万|谢谢"
)
_COMMIT = (
    r"(?:(?:write |in |在)?(?:(?:all|your|the) )?(?:git )?"
    r"(?:commit (?:messages?|信息)|提交[信消]息)"
    r"(?:里面?|中)?(?: (?:should|must) be(?: written)?)?|in commits)"
)
_EXCEPTION = (
    r"\b(?:unless|except\w*|only|(?:is|are|'s) (?:fine|ok|okay)|allowed|acceptable|you (?:may|can)"
    r"(?!')|(?:may|can) be|this (?:time|once)|for now|today)\b"
    r"|除非|除了|除外|例外|可以|没关系|不限|这次|暂时"
)
_OF_WORK = r"cod(?:e|ing)|commit|\bgit|style|format|lint|doc|test|comment|代码|提交|风格|注释|文档"
_REASON = (
    r"^(?:because|since|as|so|otherwise|it|this|that|these|both|they|you'll|we)\b"
    r"|^(?:因为|否则|这|它|会)"
)
_CONDITION = (
    r"\b(?:if|when(?:ever)?|unless|except|while|during|until|only (?:in|for|on)|but|today|tonight"
    r"|this (?:time|once|one)|for now|sometimes|usually|only$)\b"
    r"|^(?:in|for|on|at|with|to|inside|outside|before|after|apart|other than)\b"
    r"|如果|要是|除非|除了|的话|的时候|时$|[里中]$|^[在给对当但]|除外|例外|仅限|只限|今天|这次|暂时"
)
# What may come before a rule without narrowing it: a label, or a remark on replies in general.
_LEAD_IN = (
    r"no|nope|ok|okay|hey|ugh|wrong|also|and|rule|note|important|format|formatting|style|language"
    r"|length|tone|be|keep|stop|it|them|that|this|that's|it's|is|are|was|you|your|i|the|a|way|much"
    r"|far|too|so|very|more|less|many|long|longer|short|shorter|brief|concise|wordy|verbose|direct"
    r"|simple|clear|plain|text|prose|paragraphs|write|use|using|in|hate|don't|do|not|ramble|rewrite"
    rf"|respond|remember|preference|{REPLIES}|{NAMES}|{'|'.join(FORMATS.values())}"
    r"|对了|另外|还有|规则|注意|格式|语言|回答|回复|简[短洁]|啰嗦|重写|一点|不要|怎么|[你我太长了又用别说过都跟不对错点多的要]"
)
_HINT = (
    rf"""{"|".join(FORMATS.values())}|{NAMES}|(?<![a-z])(?:{PROGRAMS})(?![a-z])|["“「‘`/]|(?<![a-z])'"""
    r"|\.[a-z]|word|char|字|词|force|强|dash|comma|semicolon|exclam|quot|号|run|execut|运行|执行|跑"
    r"|push|commit|推|提交|--|-by|file|folder|directory|目录"
)
"""Every phrasing has one of these. Most rules have none, and a hook has no time to read them."""


class Phrasing(NamedTuple):
    checks: tuple[Check, ...] = ()
    wanted: tuple[str, ...] = ()
    """The commands that it says to use."""
    whole: bool = False
    """Whether the rule says nothing but that."""
    rest: str = ""
    """What else it asks for, which no check covers."""


@lru_cache(maxsize=4096)
def phrasing(text: str) -> Phrasing:
    """What the documented phrasings in a rule call for."""
    if len(text) > MAX_RULE_CHARACTERS or not re.search(_HINT, text.lower()):
        return Phrasing()
    clauses = _clauses(text)
    about_tools = re.search(rf"(?i)(?:use|prefer|not|of|用) ?`?(?:{PROGRAMS})(?![\w-])", text, re.A)
    found: list[Check] = []
    whole, in_reason = True, False
    for clause in clauses:
        read = list(_read_anywhere(clause, bool(about_tools)))
        found += read
        whole = whole and bool(read)
        if read or (not found and _is_lead_in(clause) and not re.search(_CONDITION, clause, re.I)):
            continue
        after_tools = bool(found) and not any(check.on_replies for check in found)
        in_reason = after_tools and (in_reason or bool(re.match(_REASON, clause, re.I)))
        # Saying it again, in more words, may be saying where it holds.
        restates = any(check.on_replies and names(clause, check) for check in found)
        narrows = re.search(_EXCEPTION if in_reason else f"{_CONDITION}|{_EXCEPTION}", clause, re.I)
        if not found or narrows or (restates and re.search(r"\b(?:in|for|on)\b|[里中在]", clause)):
            return Phrasing()
        if not (in_reason or re.match(_REASON, clause, re.I) or _is_lead_in(clause)):
            found.append(Check("rest", re.sub("^(?:or|and) ", "", clause)))
    wanted, rest = ([c.value for c in found if c.kind == kind] for kind in ("wanted", "rest"))
    checks = _valid([sparing(c, wanted) for c in found if c.kind not in ("wanted", "rest")])
    if len({"commit" in check.places for check in checks if check.places}) > 1:
        return Phrasing()  # which of them is meant for commits?
    return Phrasing(checks, tuple(wanted), whole and not rest, ", ".join(rest))


def checks_for(text: str) -> tuple[Check, ...]:
    return phrasing(text).checks


def checks_under(text: str, heading: str) -> tuple[Check, ...]:
    """For a line of a coding instruction file, where "No semicolons" is seldom about replies."""
    of_replies = re.search(
        rf"(?i){REPLIES}|respond|communicat|回[答复覆]|沟通|交流", f"{heading} {text}"
    )
    of_work = re.search(_OF_WORK, heading, re.I)
    return tuple(
        check
        for check in checks_for(text)
        if of_replies or not check.on_replies or not (of_work or check.value in (",", ";"))
    )


def names(text: str, check: Check) -> bool:
    """Whether the text names what the check is about. That says nothing of for or against."""
    subjects = FORMATS | {"language": NAMES, "max-words": UNIT, "max-chars": UNIT}
    if check.kind in subjects:
        return re.search(rf"(?<![a-z])(?:{subjects[check.kind]})(?![a-z])", fold(text)) is not None
    return contains(fold(text), check.value)


def _is_lead_in(clause: str) -> bool:
    return not re.sub(rf"(?i)(?<![a-z])(?:{_LEAD_IN})(?![a-z'])|\W", "", clause)


def _valid(checks: Sequence[Check]) -> tuple[Check, ...]:
    found = []
    for check in checks:
        with suppress(HomarusError):
            found.append(parse(str(check)))
    return tuple(dict.fromkeys(found))


def _clauses(text: str) -> list[str]:
    """Without filler. Quotations, numbers and lists of things to avoid stay in one piece."""
    quotations: list[str] = []

    def hide(found: re.Match[str]) -> str:
        quotations.append(found[0])
        return f"\0{len(quotations) - 1}\0"

    text = re.sub(r"(?<=\w)’(?=\w)", "'", text.replace("\0", ""))
    text = re.sub(r"""(?i)(\brun |运行 ?|执行 ?)["“']([ -~]+?)["”']""", r"\1`\2`", text)
    text = re.sub(rf"{QUOTED}|(?<= )\.(?![\w/])", hide, text, flags=re.I)
    text = re.sub(_FILLER, " ", text.replace("**", ""), flags=re.I)
    text = re.sub(r"(?i)(\brun|运行|执行) ?[:：]", r"\1 ", text)
    listed = "|".join([*FORMATS.values(), *MARKS.values()])
    breaks = (
        rf"[;!?；！？。，：()（）]|[.:](?=\s|$)|\s[-—–]+\s"
        r"|\s*[—–]+\s*|\s(?=because |since |as it |so )"
        rf"|,(?!\d| ?(?:or |and )?(?:\0|(?:{listed})\b)| or (?:{PROGRAMS})\b"
        rf"| (?:{PROGRAMS})\b[^.;]* or )"
        r"|\b(?:and|but) (?=no\b|not\b|never|don|do not|keep|use|reply|answer|stop|avoid|under)"
        r"|也(?=[不别])|(?=因为)"
    )
    parts = (" ".join(part.split()).strip(" ,") for part in re.split(breaks, text, flags=re.I))
    bare = (re.sub(r" ?[了吧啊哦呀]+$|^都 ?", "", part) for part in parts)
    return [re.sub("\0(\\d+)\0", lambda m: quotations[int(m[1])], part) for part in bare if part]


def _read_anywhere(clause: str, about_tools: bool) -> Iterator[Check]:
    """The checks of one clause. Of two more kinds, "wanted" names a command to use instead, and
    "rest" what is asked for beside them."""
    if re.search("(?i)commit|提交", clause) and re.search(_COMMIT, clause, re.I):
        read = list(on_text(re.sub(_COMMIT, "", clause, flags=re.I).strip()))
        yield from (c.where("in", "commit") if c.kind in TEXT_KINDS else c for c in read)
    yield from on_tools(clause, about_tools) or on_text(clause)
