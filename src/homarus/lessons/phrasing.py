"""From a rule's words to its checks.

A clause gets a check only if a known phrasing covers all of it, and a rule that holds only
sometimes gets none: a missing check costs less than one that blocks what the owner wanted.
"""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache

from homarus.errors import HomarusError
from homarus.lessons import checks, commands
from homarus.lessons.checks import Check
from homarus.lessons.languages import CODES, NAMES
from homarus.lessons.prose import Prose, contains, fold

MAX_RULE_CHARACTERS = 2000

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


@lru_cache(maxsize=4096)
def checks_for(text: str) -> tuple[Check, ...]:
    """The checks that common phrasings of a rule, in English or Chinese, plainly call for."""
    if len(text) > MAX_RULE_CHARACTERS or not re.search(_HINT, text.lower()):
        return ()
    found: list[Check] = []
    for clause in _clauses(text):
        read = list(_read(clause))
        if not read and re.search(_CONDITION, clause, re.I):
            return ()
        if not read and not found and not _is_lead_in(clause):
            return ()
        found += read
    return _valid(str(check) for check in found if check.kind != "preferred")


def is_conditional(text: str) -> bool:
    """Whether the rule may hold only in some places or at some times."""
    if len(text) > MAX_RULE_CHARACTERS:
        return True
    place = (
        rf"\b(?:in|for|on|inside) (?!{NAMES}|under|at most|fewer|less|\d)\w|\w[里中时](?![文间])"
    )
    bare = (re.sub(_QUOTED, "_", clause) for clause in _clauses(text))
    return any(re.search(f"{_CONDITION}|{place}", clause, re.I) for clause in bare)


def verified(proposed: Iterable[object], words: str, corrected_reply: str) -> tuple[Check, ...]:
    """The model's checks that the user's own words support and that the corrected reply fails."""
    if is_conditional(words):
        return ()
    reply = Prose(corrected_reply)

    def fails(check: Check) -> bool:
        if check.kind == "forbid-command":
            shown = re.findall(r"[^`\n]+", corrected_reply)
            return any(commands.runs(line.removeprefix("$ "), check.value) for line in shown)
        if check.kind in ("forbid-path", "forbid-edit"):
            return check.value in corrected_reply
        return bool(corrected_reply and checks.fault(check, reply))

    return tuple(c for c in _valid(map(str, proposed)) if _supported(c, fold(words)) and fails(c))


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


def _supported(check: Check, words: str) -> bool:
    kind, value = check
    unwanted = (
        r"\b(?:no|not|never|don'?t|stop|avoid|without|hate|drop|enough)\b|[不别禁勿]|去掉|讨厌"
    )
    if kind.startswith("max-"):
        lengths = re.finditer(rf"({NUMBER}) ?-?{_UNIT}", words)
        return any(number(m[1]) == int(value) and _length_kind(m["unit"]) == kind for m in lengths)
    if kind == "language":
        wanted = (clause for clause in _clauses(words) if not re.search(unwanted, clause))
        return any(CODES[name] == value for c in wanted for name in re.findall(NAMES, c))
    against = " ".join(clause for clause in _clauses(words) if re.search(unwanted, clause))
    if kind in FORMATS:
        return re.search(FORMATS[kind], against) is not None
    if kind in ("forbid", "require"):  # named as a word, and not just spoken of
        named = rf"""(?:["“「‘'`]|{_SAY}|word |phrase |with ){re.escape(fold(value))}"""
        return bool(re.search(named, words)) and contains(against, value) == (kind == "forbid")
    return kind.startswith("forbid-") and contains(against, value)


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
    """The checks of one clause. A "preferred" one marks a clause that is understood and free."""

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
        rf"(?:(?:(?:we )?use|prefer|使?用) ?{_COMMAND} ?"
        rf"(?:instead of |rather than |over |代替|替代|而不是|{_NO})|{_NO})"
        rf"(?:(?:us(?:e|ing)|run(?:ning)?) |使?用|运行|执行)? ?"
        rf"({_COMMAND}(?:{_OR}{_COMMAND})*)(?: 命令| commands?)?",
    ):
        names = re.findall(_COMMAND, found[1], re.I)
        yield from (Check("forbid-command", n.strip("`") if "`" in n else n.lower()) for n in names)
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
    elif whole(PROGRAMS, rf"(?:(?:we |only )?use|prefer|[只要改]?使?用) ?{_COMMAND}(?: instead)?"):
        yield Check("preferred")
