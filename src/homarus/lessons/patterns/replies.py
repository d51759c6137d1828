"""The phrasings about a text: its length, language, layout and words."""

import re
from collections.abc import Iterator, Sequence

from homarus.checks.check import Check
from homarus.checks.languages import CODES, NAMES
from homarus.lessons.patterns.words import NO, OR, QUOTED, REPLIES, USE, has_english, whole_clause
from homarus.text.strings import parse_number

FORMATS = {
    "no-emoji": r"emojis?|emoticons?|smileys?|表情(?:符号|包)?",
    "no-lists": r"(?:bullet(?:ed)?|numbered) (?:lists?|points?)|bullets?|lists?|列表|分点|项目符号",
    "no-tables": r"tables?|表格",
    "no-headings": r"head(?:ing|er)s?|小?标题",
}
NUMBER = (
    r"\d[\d,]{0,8}|[一二两三四五六七八九十百千]{1,7}"
    r"|ten|twenty|thirty|forty|fifty|(?:a|one) hundred"
)
MARKS = {
    "—": r"em[- ]?dash(?:es)?|破折号",
    ",": r"commas?|逗号",
    ";": r"semicolons?|分号",
    "!": r"exclamation (?:marks?|points?)|感叹号",
    "“”‘": r"(?:smart|curly) quot(?:es|ation marks)|弯引号",
}
_SAY = r"(?:say(?:ing)?|writ(?:e|ing)|mention(?:ing)?|call(?:ing)? me|说|写|提|叫我) ?"
_SPEAK = r"(?:reply|answer|respond|speak|talk|write|use)(?: to me| me)?"
UNIT = r"(?P<unit>words?|char(?:acter)?s?|个?字符|个?字|个?单?词)"
_KEEP = (
    rf"(?:(?:keep|limit|make) (?:it|them|(?:(?:all|your|every|each) )*{REPLIES})"
    rf"(?: short)?(?: to)? |{REPLIES} (?:must|should) (?:be|stay) "
    rf"|(?:{_SPEAK}|{REPLIES}|stay)(?: in| with)? "
    r"|(?:每[次条个]|所有)?的?(?:回答|回复)?(?:字数|长度)?都?要?(?:控制在|限制在|保持在|在)? ?)"
)
_AT_MOST = (
    r"(?P<bound>under|below|within|at most|max(?:imum)?(?: of)?|up to|(?:less|fewer) than"
    r"|(?:no|never|not) (?:more|longer) than|(?:never|don'?t|do not) (?:exceed|go over)"
    r"|(?:不要?|别|不能|不得)(?:超过|多于)|最多|少于)"
)


def length_kind(unit: str) -> str:
    return "max-chars" if re.search("(?i)char|字符", unit) else "max-words"


def on_text(clause: str) -> Iterator[Check]:
    things = "|".join([*FORMATS.values(), *MARKS.values()])
    found = whole_clause(clause, things, rf"(?:i |{_SPEAK} (?:in plain text )?)?{NO}{USE}(.+)")
    if found and (avoided := _avoided(re.split(OR, found[1], flags=re.I))):
        yield from avoided
    elif found := whole_clause(
        clause,
        "word|char|字|词",
        rf"{_KEEP}?(?:{_AT_MOST} ?)?(?P<n>{NUMBER}) ?{UNIT}"
        r"(?P<tail> (?:or (?:less|fewer)|max(?:imum)?|at most|tops)|[以之]?内|以下)?(?:回答|回复)?",
    ):
        if found["bound"] or found["tail"] or re.match("(?i)limit|keep", clause):
            strict = bool(re.match("(?i)less|fewer|少于", found["bound"] or ""))
            yield Check(length_kind(found["unit"]), str(parse_number(found["n"]) - strict))
    elif found := whole_clause(
        clause,
        NAMES,
        rf"(?:(?:only )?{_SPEAK} (?:only )?(?:in )?|{REPLIES} (?:must|should) be in |in "
        rf"|(?:回答|回复|[跟和]我(?:说话|交流))? ?[都只要]* ?(?:使?用|说|讲))?({NAMES})"
        r"(?: only|(?:来|[跟和]我)?(?:回答|回[复覆]|交流|说话?|沟通|对话|写)我?)?",
    ):
        yield Check("language", CODES[found[1].lower()])
    elif found := whole_clause(
        clause,
        r"""["“「‘`']|word""",
        rf"{NO}(?P<said>{_SAY})?{USE}(?:the )?(?:(?P<named>(?:words?|phrases?|terms?) )?"
        rf"(?P<quoted>{QUOTED}(?:(?:{OR})?{QUOTED})*)(?:这[个些种]?[词字句]话?)?"
        r"|word (?P<bare>[\w-]+))",
    ):
        quoted = re.findall(QUOTED, found["quoted"] or "")
        # What is in backticks is code, and a reply may speak of code that must not be used.
        if found["named"] or found["said"] or not any(phrase[0] == "`" for phrase in quoted):
            phrases = [phrase[1:-1] for phrase in quoted] or [found["bare"]]
            yield from (Check("forbid", phrase.rstrip(".,!。！") or phrase) for phrase in phrases)
    elif found := whole_clause(
        clause,
        r"""["“「‘']""",
        rf"(end|start|begin|sign|finish) (?:(?:every|each|all|your) )+{REPLIES} with ({QUOTED})"
        rf"|每[次条个](?:回答|回复)都?要?(?:以|加上|带上) ?({QUOTED}) ?(结尾|开头)?",
    ):
        where = (found[1] or found[4] or "").lower()
        kind = "starts-with" if where in ("start", "begin", "开头") else "ends-with"
        yield Check(kind if where else "require", (found[2] or found[3])[1:-1])


def _avoided(things: Sequence[str]) -> list[Check]:
    """The checks for a list such as "em dashes, emoji or filler"."""
    found = []
    for thing in filter(None, map(str.strip, things)):
        named = (k for k, words in (FORMATS | MARKS).items() if _is_thing(thing, words))
        if (name := next(named, "")) in FORMATS:
            found.append(Check(name))
        else:
            found += [Check("forbid", mark) for mark in name] or [Check("rest", thing)]
    unknown = [check.value for check in found if check.kind == "rest"]
    is_about_style = any(check.kind in ("forbid", "no-emoji") for check in found)
    # "… or pictures in reports" narrows them all, and "tables or columns" is about a database.
    is_plain = is_about_style and not any(has_english(x) or not x.isascii() for x in unknown)
    return found if is_plain or not unknown else []


def _is_thing(thing: str, words: str) -> bool:
    return re.fullmatch(rf"(?:markdown )?(?:{words})", thing, re.I) is not None
