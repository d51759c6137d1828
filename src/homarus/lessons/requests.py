"""Whether a message explicitly asks for what a check forbids. Mentioning it is not asking."""

import re
from functools import lru_cache

from homarus.lessons.checks import Check
from homarus.lessons.languages import CODES, NAMES
from homarus.lessons.phrasing import FORMATS, NUMBER, number
from homarus.lessons.prose import Prose, contains, fold

LONGEST_REQUEST = 4000
"""Of a longer message, only the two ends are read: the middle is pasted."""
WORDS_PER_UNIT = {"paragraph": 40, "段": 40, "page": 250, "页": 250}

_NEGATION = (
    r"\b(?:no|not|never|don'?t|stop|avoid|without|instead of|rather than|skip|remove|too|hate)\b"
    r"|(?<![特分区识级])别|不[要用准许能必再是得]|禁止|避免|去掉|无需|勿|太"
)
_ABOUT = (
    r"^(?:why|what(?:'s| is| are| does)|how (?:do|does|to|can i)|is|does|did|i (?:ran|used|read))\b"
    r"|(?<!\bi )\b(?:says|said|suggests|recommends|mentions)\b|为什么|是什么|什么是|[上里]面?[说写]"
)
_AT_LENGTH = (
    r"\bin (?:\w+ )?(?:detail|depth|full)\b|\bat length\b|\belaborate\b|\bas long as (?:you|it)"
    r"|\b(?:long(?:er)?|detailed|in-depth|thorough|full|comprehensive) (?:\w+ )?"
    r"(?:answer|repl|respons|explan|version|essay|article|report|guide|story|descri|analy|account)"
    r"|\bignore the (?:word |length )?limit|详细|详尽|展开(?:讲|说|写)|长一[点些]|长文|不限字数"
)
_PRODUCE = (
    r"(?:\b(?:as|in|into|with|use|using|add|include|make|create|give|show|write|draw|want|need"
    r"|send|put)\b|[用做列画给加带以成来发])"
)
_NOT_A_FORMAT = (
    r"(?:hash|linked|python|database|sql|users?|periodic|http|the|this|that|my|mailing|to-?do)"
    r" (?:tables?|lists?|headers?)|(?:tables?|lists?) (?:for two|in (?:python|sql)|comprehension)"
    r"|\btable tennis"
)


def asks_for(message: str, check: Check) -> bool:
    kind, value = check
    wanted, unwanted = _parts(message)
    if kind == "run-after-edit":
        skips_tests = re.search(r"(?:run|skip).{,9} tests|测试", unwanted)
        return contains(unwanted, value) or bool(skips_tests)
    if kind == "require":
        return contains(unwanted, value) or bool(re.search(r"(?:only|just|只).{,5}json", wanted))
    if kind.startswith("max-"):
        limit = int(value) / (1 if kind == "max-words" else 5)
        lifted = re.search(r"no (?:word|length) limit", unwanted)
        return bool(lifted) or _asks_length(wanted, limit, kind)
    if kind == "language":
        return _asks_language(wanted, value)
    if kind in FORMATS:
        return _asks_format(wanted, kind)
    if kind not in ("forbid", "forbid-command") or not contains(wanted, value):
        return False
    named = rf"""[`"“「']?{re.escape(fold(value))}(?![a-z0-9])"""
    if kind == "forbid":
        saying = r"\b(?:say|write|repeat|spell|define|translate|the (?:word|phrase))|说|写|翻译"
        return re.search(rf"(?:{saying}) ?{named}", wanted) is not None
    running = r"\b(?:run|execute|use|using|with|via|try|do)|运行|执行|用|跑"
    bare = rf"(?m)^{named} (?:install|i|add|run|test|ci|-\S+)\b(?!.*\b(?:fail|is|keeps|broke))"
    return re.search(rf"{bare}|(?:{running}) ?{named}", wanted) is not None


@lru_cache(maxsize=512)
def _parts(message: str) -> tuple[str, str]:
    """The message's own clauses, one a line: what they want, and what follows a negation."""
    if len(message) > LONGEST_REQUEST:
        message = f"{message[: LONGEST_REQUEST // 2]}\n{message[-LONGEST_REQUEST // 2 :]}"
    own = re.sub(r'(?m)^ *>.*$|["“「][^"“”「」\n]{25,}["”」]', "", Prose(message).text)
    wanted, unwanted = [], []
    for part in re.split(r"[;!?。；！？，：\n]|[.:,](?=\s|$)|\bbut\b", own):
        clause = fold(part)
        negation = re.search(_NEGATION, clause)
        start = negation.start() if negation else len(clause)
        unwanted.append(clause[start:])
        if not re.search(_ABOUT, clause) or re.search("how do (?:you|i) say|怎么说", clause):
            wanted.append(clause[:start])
    return "\n".join(wanted).strip(), "\n".join(unwanted)


def _asks_length(wanted: str, limit_in_words: float, kind: str) -> bool:
    units = "word|char|个?字|个?单?词|" + "|".join(WORDS_PER_UNIT)
    for found in re.finditer(rf"(?<![\d第])({NUMBER})\+?[ -]?多?({units})", wanted):
        # Against a limit in characters, a Chinese character is one.
        is_character = found[2] == "char" or (kind == "max-chars" and "字" in found[2])
        words = number(found[1]) * (0.2 if is_character else WORDS_PER_UNIT.get(found[2], 1))
        is_one_paragraph_or_page = found[2] in WORDS_PER_UNIT and number(found[1]) == 1
        if words > limit_in_words + 0.01 and not is_one_paragraph_or_page:
            return True
    return re.search(_AT_LENGTH, wanted) is not None


def _asks_language(wanted: str, code: str) -> bool:
    request = (
        rf"(?m)(?:\b(?:in|into|use|speak|(?:translat|switch|chang|convert).*\bto) |[用成为译说讲]"
        rf"|^(?=\w+(?:回答|回复| please))"
        rf")({NAMES})(?! (?:history|literature|food|cuisine|culture|law|class|cities))"
        rf"|({NAMES})(?: version| translation| word for|版|怎么说|的?(?:邮件|信|翻译|简历))"
    )
    named = {CODES[a or b] for a, b in re.findall(request, wanted)}
    return bool(named - {code}) or (not named and bool(re.search(r"\btranslate\b|翻译", wanted)))


def _asks_format(wanted: str, kind: str) -> bool:
    wanted = re.sub(_NOT_A_FORMAT, "", wanted)
    if kind == "no-lists" and re.search(
        r"(?m)^(?:please |can you |could you )?(?:list|enumerate)\b|列出|列举|分点|逐条|清单",
        wanted,
    ):
        return True
    return (
        re.search(rf"{_PRODUCE}.{{0,24}}(?<![a-z])(?:{FORMATS[kind]})(?![a-z])", wanted) is not None
    )
