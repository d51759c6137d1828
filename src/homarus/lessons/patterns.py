"""All the words that Homarus knows by heart, in English and Chinese.

What a sentence means is a question for a model. These patterns do three narrow things without
one, and never overrule one:

- A *cue*, such as "remember", has a turn read now and not later.
- A documented *phrasing*, such as "Under 50 words", gets its check. It must cover a whole clause,
  and a rule that holds only sometimes gets none: a missing check costs less than a wrong one.
- A plain *request*, such as "as a table", suspends a check for one turn.

A sentence that they miss waits for a model. Do not add it here.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import date
from functools import lru_cache
from typing import Literal, NamedTuple

from homarus.errors import HomarusError
from homarus.lessons import checks
from homarus.lessons.checks import Check
from homarus.lessons.languages import CODES, NAMES
from homarus.lessons.prose import Prose, contains, fold

MAX_RULE_CHARACTERS = 2000
LONGEST_REQUEST = 4000
"""Of a longer message, only the two ends are read: the middle is pasted."""

Cue = Literal["remember", "standing", "correction", "wish", ""]

_POLITE = r"(?:(?:and|also|ok|okay|now|just|please|(?:can|could|would) you),? |[请你要]|麻烦|帮我)*"
_OPENS = rf"(?:^|(?<=[,;:] )|(?<=[，,：；])){_POLITE}"
_REMEMBER = (
    rf"{_OPENS}(?:(?:remember|keep in mind|note(?= that|:))\b(?! (?:when|how|what|where|who|why)\b)"
    r"(?: (?:that|this)\b)?|(?:[记記]住|[记記]一下|[记記]下来?)(?![了没吗不的]))[:,：，]?"
)
_FROM_NOW_ON = (
    r"\b(?:from now on|going forward|in (?:the )?future(?! of))\b[:,]?"
    rf"|{_OPENS}(?:从现在(?:开始|起)|今[后後]|以[后後])(?![再我的有])[，,：]?"
)
_CUES: dict[Cue, str] = {
    "wish": r"\bI wish you\b|要是你.*就好了",
    "remember": _REMEMBER,
    "standing": rf"{_FROM_NOW_ON}|{_OPENS}(?:(?:always|never) (?!mind)\w|[别別]再|不要再|一律)",
    "correction": (
        r"^(?:no|nope), (?!thanks|thank you|keep going)|\b(?:I (?:already )?(?:told you|said)"
        r"|you keep|that's wrong)\b|^(?:that's |it's |still |way )*too \w+(?:[,.!]|$)"
        rf"|{_OPENS}(?:don't|do not|stop) (?!worry|know|think|mind)\w"
        rf"|{_OPENS}(?:不对[，,。！]|错了|不要(?!紧)|[别別](?![担客急人的])|太\w{{1,3}}了)|说过了?|又来了"
    ),
}
_JUST_NOW = r"\b(?:this time|this once|for now)\b|这次|暂时"
_IS_QUESTION = r"[?？]\W*$|[吗嗎呢]\W*$"
_FORGET = (
    rf"^{_POLITE}(?:forget (?:about |that )?(?!(?:it|that|this|about)\b)|忘掉|忘记(?!了))"
    r"(.{2,200}?)[.!。！]*$"
)
_SAVE_SKILL = (
    r"\b(?:save|keep|turn|make) (?:this|that|it)(?: \w+)? (?:as|into) an? (?:new )?skill\b"
    r"|(?:存|保存|做|整理|沉淀|变)[为成](?:一个)?\s?(?:技能|skill)"
)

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
PROGRAMS = (
    "npm|npx|pnpm|yarn|bun|pip3?|pipenv|poetry|conda|uv|sudo|brew|apt(?:-get)?|docker(?:-compose)?"
    "|podman|git|rm|curl|wget|grep|rg|ripgrep|python[23]?|pytest|cargo|kubectl|terraform|ruff|mypy"
    "|eslint|jest|vitest|sed|chmod|pkill|killall|ssh|mvn|gradle|tox|(?:go|make) (?:test|check)"
)

_QUOTED = r"""(?:"[^"]+"|“[^”]+”|「[^」]+」|‘[^’]+’|`[^`]+`|(?<![a-z])'[^']+'(?![a-z]))"""
_REPLIES = r"(?:repl(?:y|ies)|answers?|responses?|messages?|output)"
_FILLER = (
    rf"\b(?:(?:in|for|from) (?:(?:all|any|of|your|the|every) ){{0,4}}{_REPLIES}(?: to me)?"
    r"|when(?:ever)? (?:you )?(?:repl|answer|respond|talk|writ)(?:y|e|ing|ying)?(?: to| with)? me"
    r"|when (?:you )?(?:repl|answer|respond)(?:y|ing|ying)?(?=[,.]|$)"
    r"|(?:in|for) this (?:project|repo(?:sitory)?)|from (?:now|here) on|going forward"
    r"|in (?:the )?future|please|pls|always|ever|again|any ?more|at all(?: times)?|next time"
    r"|(?:i (?:already |just )?(?:told|asked) you|i said|i want you|you (?:should|must))(?: to)?"
    r"|remember to|make sure to|(?:can|could|would) you|thanks|thank you|with me|just)\b"
    r"|(?:在?你?的?(?:所有的?)?(?:回答|回复))(?:我)?(?:的时候|时|里面?|中)"
    r"|^消息[里中]|在?[这本]个?(?:项目|仓库)[里中]?|从(?:现在|今天?)(?:开始|起|以后)|以后|今后"
    r"|下次|请你?|麻烦你?|记住|记得|一律|一直|永远|始终|总是|务必|一定|必须|千万|谢谢"
)
_NO = (
    r"(?:no(?: more)?|not(?: to)?|never|don'?t|do not|stop|avoid|quit|without|skip|drop"
    r"|(?:leave|cut) out"
    r"|(?:回答|回复|你)?都?(?:不要|别|不准|不许|禁止|不用|不能|不得|勿|避免|不))再? ?"
)
_USE = (
    r"(?:(?:us(?:e|ing)|add(?:ing)?|includ(?:e|ing)|put(?:ting)?|send(?:ing)?|want|like) "
    r"|给我|使用|用|加|带|发|出现){0,2}(?:any |the |任何)? ?"
)
_SAY = r"(?:say(?:ing)?|writ(?:e|ing)|mention(?:ing)?|call(?:ing)? me|说|写|提|叫我) ?"
_SPEAK = r"(?:reply|answer|respond|speak|talk|write|use)(?: to me| me)?"
_OR = r"(?: ?(?:,|、|/|\bn?or\b|\band\b|和|或者?) ?){1,2}"
_UNIT = r"(?P<unit>words?|char(?:acter)?s?|个?字符|个?字|个?单?词)"
_KEEP = (
    rf"(?:(?:keep|limit|make) (?:it|them|(?:(?:all|your|every|each) )*{_REPLIES})"
    rf"(?: short)?(?: to)? |{_REPLIES} (?:must|should) (?:be|stay) "
    rf"|(?:{_SPEAK}|{_REPLIES}|stay)(?: in| with)? "
    r"|(?:每[次条个]|所有)?的?(?:回答|回复)?(?:字数|长度)?都?要?(?:控制在|限制在|保持在|在)? ?)"
)
_AT_MOST = (
    r"(?P<bound>under|below|within|at most|max(?:imum)?(?: of)?|up to|(?:less|fewer) than"
    r"|(?:no|never|not) (?:more|longer) than|(?:never|don'?t|do not) (?:exceed|go over)"
    r"|(?:不要?|别|不能|不得)(?:超过|多于)|最多|少于)"
)
_SUBCOMMAND = r"install|add|push|commit|reset|rebase|test|check|run|-[\w-]+"
_COMMAND = rf"(?:`[^`]+`|(?:{PROGRAMS})(?: (?:{_SUBCOMMAND}))*)"
_PATH = r"(?:`[^`]+`|[\w~*-]*[./][!-~]*)"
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
    rf"|respond|remember|preference|{_REPLIES}|{NAMES}|{'|'.join(FORMATS.values())}"
    r"|对了|另外|还有|规则|注意|格式|语言|回答|回复|简[短洁]|啰嗦|重写|一点|不要|怎么|[你我太长了又用别说过都跟不对错点多的要]"
)
_HINT = (
    rf"""{"|".join(FORMATS.values())}|{NAMES}|(?<![a-z])(?:{PROGRAMS})(?![a-z])|["“「‘`/]|(?<![a-z])'"""
    r"|\.[a-z]|word|char|字|词|force|强|dash|comma|semicolon|exclam|号"
)
"""Every phrasing has one of these. Most rules have none, and a hook has no time to read them."""
_NEGATION = r"\b(?:no|not|never|don'?t|stop|without)\b|(?<![特分区识级])别|不[要用准许]"
_WRITE = r"(?:write|draft|give me|reply|answer|respond|say|explain|translate|\w*[写用译讲说])"
_IN_FORM = (
    r"\b(?:as|in|into|with|use|add|make|give me) (?:an? |some )?|[用做列加带成]一?[个张些点]? ?"
)
_AT_LENGTH = r"\bin (?:\w+ )?(?:detail|depth|full)\b|\bat length\b|详细|展开(?:讲|说|写)"


class Phrasing(NamedTuple):
    checks: tuple[Check, ...] = ()
    wanted: tuple[str, ...] = ()
    """The commands that it says to use."""
    whole: bool = False
    """Whether the rule says nothing but that."""


def cue_in(sentence: str) -> Cue:
    plain = sentence.replace("’", "'")
    cue = next((cue for cue, words in _CUES.items() if re.search(words, plain, re.I)), None)
    asks_politely = re.match(r"(?i)(?:can|could|would) you\b", plain)
    if not cue or (is_question(plain) and not asks_politely) or re.search(_JUST_NOW, plain, re.I):
        return ""
    return cue


def is_question(sentence: str) -> bool:
    return re.search(_IS_QUESTION, sentence) is not None


def without_cue(sentence: str) -> str:
    """The sentence without "remember that" or "from now on". Empty if it says no more."""
    text = re.sub(f"{_REMEMBER}|{_FROM_NOW_ON}", "", sentence, flags=re.I)
    text = re.sub(r"[\s,，]*(?:([.。!！])|[?？]?)$", r"\1", text.strip(" ,，:："))
    if not re.search(r"\w", text):
        return ""
    return text[0].upper() + text[1:] if re.match(r"[a-z]+\b(?![./-]\w)", text) else text


def asks_for_skill(sentence: str) -> bool:
    return bool(re.search(_SAVE_SKILL, sentence, re.I) and not re.search(_NEGATION, fold(sentence)))


def asks_to_forget(message: str) -> str:
    """What follows "forget", if the message is no more than that."""
    found = re.match(_FORGET, message.strip(), re.I) if len(message) < 300 else None
    return found[1].strip("\"'“”「」") if found else ""


def stated_end(text: str) -> str:
    """The day in "until 2027-01-15", or empty."""
    day = r"(\d{4})[-/年](\d{1,2})[-/月](\d{1,2})"
    if found := re.search(rf"(?:\buntil |\btill |直到|截止到|截至) ?{day}", text, re.I):
        with suppress(ValueError):
            return date(*map(int, found.groups())).isoformat()
    return ""


@lru_cache(maxsize=4096)
def phrasing(text: str) -> Phrasing:
    """What the documented phrasings in a rule call for."""
    if len(text) > MAX_RULE_CHARACTERS or not re.search(_HINT, text.lower()):
        return Phrasing()
    found: list[Check] = []
    whole = True
    for clause in _clauses(text):
        read = list(_read(clause))
        if not read and re.search(_CONDITION, clause, re.I):
            return Phrasing()
        if not read and not found and not _is_lead_in(clause):
            return Phrasing()
        found += read
        whole = whole and bool(read)
    wanted = tuple(check.value for check in found if check.kind == "wanted")
    return Phrasing(_valid(str(check) for check in found if check.kind != "wanted"), wanted, whole)


def checks_for(text: str) -> tuple[Check, ...]:
    return phrasing(text).checks


def names(text: str, check: Check) -> bool:
    """Whether the text names what the check is about. That says nothing of for or against."""
    subjects = FORMATS | {"language": NAMES, "max-words": _UNIT, "max-chars": _UNIT}
    if check.kind in subjects:
        return re.search(rf"(?<![a-z])(?:{subjects[check.kind]})(?![a-z])", fold(text)) is not None
    return contains(fold(text), check.value)


def asks_for(message: str, check: Check) -> bool:
    """Whether the message plainly asks for what the check forbids. A mention is no request."""
    kind, value = check
    asked, refused = _requests(message)
    named = rf"""[`"“「']?{re.escape(fold(value))}(?![a-z0-9])"""
    if kind in ("run-after-edit", "require"):
        return contains(refused, value) or (kind != "require" and "tests" in refused)
    if kind.startswith("max-"):
        limit = int(value) / (1 if kind == "max-words" else 5)
        lengths = re.finditer(rf"(?m)^{_WRITE}.*?(?<![\d第])({NUMBER})\+?[ -]?多?{_UNIT}", asked)
        in_words = (number(m[1]) / (5 if _is_characters(m["unit"], kind) else 1) for m in lengths)
        return any(words > limit for words in in_words) or bool(re.search(_AT_LENGTH, asked))
    if kind == "language":
        pattern = rf"(?m)^(?:{_WRITE}.*?(?:\b(?:in|into|to|an?) |(?<![ -~]))|in )({NAMES})"
        codes = {CODES[name] for name in re.findall(pattern, asked)}
        return bool(codes - {value} if codes else re.search("(?m)^(?:translate|翻译)", asked))
    if kind in FORMATS:
        to_list = kind == "no-lists" and re.search(r"(?m)^(?:list |列出|列举)", asked)
        return bool(to_list or re.search(rf"(?:{_IN_FORM})(?:{FORMATS[kind]})(?![a-z])", asked))
    verbs = {"forbid": "say|write|spell|define|说|写", "forbid-command": "run|use|运行|执行|用|跑"}
    return kind in verbs and bool(re.search(rf"(?m)^(?:{verbs[kind]}) ?{named}", asked))


@lru_cache(maxsize=512)
def _requests(message: str) -> tuple[str, str]:
    """The message's own clauses, one a line: those without a negation, and those with one."""
    if len(message) > LONGEST_REQUEST:
        message = f"{message[: LONGEST_REQUEST // 2]}\n{message[-LONGEST_REQUEST // 2 :]}"
    own = re.sub(r'(?m)^ *>.*$|["“「][^"“”「」\n]{25,}["”」]', "", Prose(message).text)
    parts = re.split(r"[;!?。；！？，：\n]|[.:,](?=\s|$)|\b(?:but|and|then)\b", own)
    clauses = [re.sub(rf"^(?:i said |这次|给我)?{_POLITE}", "", fold(part)) for part in parts]
    refused = [clause for clause in clauses if re.search(rf"{_NEGATION}|^skip\b", clause)]
    return "\n".join(clause for clause in clauses if clause not in refused), "\n".join(refused)


def _is_characters(unit: str, kind: str) -> bool:
    """Against a limit in characters, a Chinese character is one."""
    return _length_kind(unit) == "max-chars" or (kind == "max-chars" and "字" in unit)


def number(written: str) -> int:
    if written[0].isdigit():
        return int(written.replace(",", ""))
    if written.isascii():
        tens = ("ten", "twenty", "thirty", "forty", "fifty")
        return 10 * (tens.index(written.lower()) + 1) if written.lower() in tens else 100
    total, digit, unit = 0, 0, 10
    for character in written.replace("两", "二"):
        if character in "十百千":
            unit = 10 ** ("十百千".index(character) + 1)
            total, digit = total + (digit or 1) * unit, 0
        else:
            digit = "一二三四五六七八九".index(character) + 1
    return total + digit * unit // 10  # 一百五 is 150


def _is_lead_in(clause: str) -> bool:
    return not re.sub(rf"(?i)(?<![a-z])(?:{_LEAD_IN})(?![a-z'])|\W", "", clause)


def _valid(written: Iterable[str]) -> tuple[Check, ...]:
    found = []
    for text in written:
        try:
            found.append(checks.parse(text))
        except HomarusError:
            continue
    return tuple(dict.fromkeys(found))


def _clauses(text: str) -> list[str]:
    """Without filler. Quotations, numbers and lists of things to avoid stay in one piece."""
    quotations: list[str] = []

    def hide(found: re.Match[str]) -> str:
        quotations.append(found[0])
        return f"\0{len(quotations) - 1}\0"

    text = re.sub(_QUOTED, hide, re.sub(r"(?<=\w)’(?=\w)", "'", text.replace("\0", "")), flags=re.I)
    text = re.sub(_FILLER, " ", text.replace("**", ""), flags=re.I)
    listed = "|".join(FORMATS.values())
    breaks = (
        rf"[;!?；！？。，：()（）]|[.:](?=\s|$)|\s[-—–]+\s"
        rf"|,(?!\d| ?(?:or |and )?(?:\0|(?:{listed})\b))"
        r"|\b(?:and|but) (?=no\b|not\b|never|don|do not|keep|use|reply|answer|stop|avoid|under)"
        r"|也(?=[不别])"
    )
    parts = (" ".join(part.split()).strip(" ,") for part in re.split(breaks, text, flags=re.I))
    bare = (re.sub(r" ?[了吧啊哦呀]+$|^都 ?", "", part) for part in parts)
    return [re.sub("\0(\\d+)\0", lambda m: quotations[int(m[1])], part) for part in bare if part]


def _length_kind(unit: str) -> str:
    return "max-chars" if re.search("(?i)char|字符", unit) else "max-words"


def _read(clause: str) -> Iterator[Check]:
    """The checks of one clause. The kind "wanted" names a command to use, and bans nothing."""

    def whole(hint: str, pattern: str) -> re.Match[str] | None:
        # The hint spares compiling most patterns, which a hook has no time for.
        return re.fullmatch(pattern, clause, re.I) if re.search(hint, clause, re.I) else None

    listed = "|".join(FORMATS.values())
    one = rf"(?:markdown )?(?:{listed})"
    if whole(listed, rf"(?:i |{_SPEAK} (?:in plain text )?)?{_NO}{_USE}{one}(?:{_OR}{one})*"):
        yield from (Check(kind) for kind, name in FORMATS.items() if re.search(name, clause, re.I))
    elif found := whole(
        "word|char|字|词",
        rf"{_KEEP}?(?:{_AT_MOST} ?)?(?P<n>{NUMBER}) ?{_UNIT}"
        r"(?P<tail> (?:or (?:less|fewer)|max(?:imum)?|at most|tops)|[以之]?内|以下)?(?:回答|回复)?",
    ):
        if found["bound"] or found["tail"] or re.match("(?i)limit|keep", clause):
            strict = bool(re.match("(?i)less|fewer|少于", found["bound"] or ""))
            yield Check(_length_kind(found["unit"]), str(number(found["n"]) - strict))
    elif found := whole(
        NAMES,
        rf"(?:(?:only )?{_SPEAK} (?:only )?(?:in )?|{_REPLIES} (?:must|should) be in |in "
        rf"|(?:回答|回复|[跟和]我(?:说话|交流))? ?[都只要]* ?(?:使?用|说|讲))?({NAMES})"
        r"(?: only|(?:来|[跟和]我)?(?:回答|回复|交流|说话?|沟通|对话)我?)?",
    ):
        yield Check("language", CODES[found[1].lower()])
    elif found := whole(
        PROGRAMS + "|(?:run|运行|执行).*`",
        rf"(?:(?:(?:we )?use|prefer|使?用) ?(?P<wanted>{_COMMAND}) ?"
        rf"(?:instead of |rather than |over |代替|替代|而不是|{_NO})|{_NO})"
        rf"(?:(?:us(?:e|ing)|run(?:ning)?) |使?用|运行|执行)? ?"
        rf"(?P<banned>{_COMMAND}(?:{_OR}{_COMMAND})*)(?: 命令| commands?)?",
    ):
        yield from _commands("wanted", found["wanted"] or "")
        yield from _commands("forbid-command", found["banned"])
    elif whole("force|强", rf"{_NO}(?:force[- ]push(?:ing)?|强推|强制推送)"):
        yield Check("forbid-command", "git push --force")
    elif found := whole(
        "after|后",
        rf"run ({_COMMAND}) after (?:(?:every|each|any|you) )?(?:code )?(?:edit|chang)\w*"
        r"(?: (?:a |the )?(?:files?|code))?"
        rf"|(?:每次)?(?:修?改|编辑)完?(?:代码|文件)?之?后 ?[都要]* ?"
        rf"(?:运行|跑|执行)(?:一下|一遍)? ?({_COMMAND})",
    ):
        yield Check("run-after-edit", (found[1] or found[2]).strip("`"))
    elif found := whole(
        r"[./`]",
        rf"{_NO}(?:(?P<any>touch|read|open|access|碰|动|读取?)"
        rf"|edit|modify|change|write to|修?改|编辑)"
        rf" ?(?:the |anything (?:in|under) |files (?:in|under) )?({_PATH})"
        r" ?(?:files?|folder|directory|文件夹?|目录)?",
    ):
        yield Check("forbid-path" if found["any"] else "forbid-edit", found[2].strip("`"))
    elif found := whole(
        r"""["“「‘`']|word""",
        rf"{_NO}(?:{_SAY}|{_USE})(?:the )?(?:(?:(?:words?|phrases?|terms?) )?"
        rf"({_QUOTED}(?:(?:{_OR})?{_QUOTED})*)(?:这[个些种]?[词字句]话?)?|word ([\w-]+))",
    ):
        phrases = [found[2]] if found[2] else [q[1:-1] for q in re.findall(_QUOTED, found[1])]
        yield from (Check("forbid", phrase.rstrip(".,!。！") or phrase) for phrase in phrases)
    elif found := whole(
        "dash|comma|semicolon|exclam|号",
        rf"{_NO}{_USE}(?:(em[- ]?dash(?:es)?|破折号)|(commas?|逗号)|(semicolons?|分号)"
        r"|(exclamation (?:marks?|points?)|感叹号))",
    ):
        yield Check("forbid", "—,;!"[(found.lastindex or 1) - 1])
    elif found := whole(
        r"""["“「‘']""",
        rf"(?:end|start|begin|sign|finish) (?:(?:every|each|all|your) )+{_REPLIES} with ({_QUOTED})"
        rf"|每[次条个](?:回答|回复)都?要?(?:以|加上|带上) ?({_QUOTED}) ?(?:结尾|开头)?",
    ):
        yield Check("require", (found[1] or found[2])[1:-1])
    elif found := whole(
        PROGRAMS, rf"(?:(?:we |only )?use|prefer|[只要改]?使?用) ?({_COMMAND})(?: instead| here)?"
    ):
        yield from _commands("wanted", found[1])


def _commands(kind: str, listed: str) -> Iterator[Check]:
    for name in re.findall(_COMMAND, listed, re.I):
        yield Check(kind, name.strip("`") if "`" in name else name.lower())
