"""The documented phrasings, which get their checks with no model. They are exact, or give none."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from homarus.checks import commands, shell
from homarus.checks.check import TEXT_KINDS, Check, parse
from homarus.checks.languages import CODES, NAMES
from homarus.checks.prose import contains, fold
from homarus.errors import HomarusError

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
MARKS = {
    "—": r"em[- ]?dash(?:es)?|破折号",
    ",": r"commas?|逗号",
    ";": r"semicolons?|分号",
    "!": r"exclamation (?:marks?|points?)|感叹号",
    "“”‘": r"(?:smart|curly) quot(?:es|ation marks)|弯引号",
}
PROGRAMS = (
    "npm|npx|pnpm|yarn|bunx?|deno|pip3?|pipenv|poetry|conda|uvx?|sudo|brew|apt(?:-get)?|podman|git"
    "|docker(?:-compose)?|gh|rm|curl|wget|grep|rg|ripgrep|fd|python[23]?|pytest|cargo|kubectl|helm"
    "|terraform|aws|ruff|mypy|flake8|eslint|prettier|tsc|jest|vitest|sed|awk|chmod|pkill|killall"
    "|ssh|mvn|gradle|tox|rails|gofmt|(?:go|make|just) (?:test|check|build|lint|fmt|format)"
)
"""Words that name a program even with no "run" before them."""

_QUOTED = r"""(?:"[^"]+"|“[^”]+”|「[^」]+」|‘[^’]+’|`[^`]+`|(?<![a-z])'[^']+'(?![a-z]))"""
_REPLIES = r"(?:repl(?:y|ies)|answers?|responses?|messages?|output)"
_FILLER = (
    rf"\b(?:(?:in|for|from) (?:(?:all|any|of|your|the|every) ){{0,4}}{_REPLIES}(?: to me)?"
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
_NO = (
    r"(?:(?:no(?: more)?|not(?: to)?|never|don'?t|do not|stop|avoid|quit|without|skip|drop"
    r"|(?:leave|cut) out)(?![a-z])"
    r"|(?:回答|回复|你)?(?:都|绝对?)?"
    r"(?:不要|别|不准|不许|禁止|严禁|不用|不能|不得|勿|避免|不))再? ?"
)
_USE = (
    r"(?:(?:us(?:e|ing)|add(?:ing)?|includ(?:e|ing)|put(?:ting)?|send(?:ing)?|want|like) "
    r"|给我|使用|用|加|带|发|出现){0,2}(?:any |the |任何)? ?"
)
_SAY = r"(?:say(?:ing)?|writ(?:e|ing)|mention(?:ing)?|call(?:ing)? me|说|写|提|叫我) ?"
_SPEAK = r"(?:reply|answer|respond|speak|talk|write|use)(?: to me| me)?"
_OR = r"(?: ?(?:,|、|/|\bn?or\b|\band\b|和|或者?) ?){1,2}"
UNIT = r"(?P<unit>words?|char(?:acter)?s?|个?字符|个?字|个?单?词)"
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
_WORD = r"[A-Za-z\d_./~@:=*+-]+"
_COMMAND = rf"(?:`[^`]+`|{_WORD}(?: (?!n?or\b|and\b){_WORD})*?)"
_FLAG = r"[`\"“]?--?[A-Za-z][\w=:-]*[`\"”]?"
_RUN = r"(?:(?:run(?:ning)?|execut(?:e|ing)) |运行|执行|跑)"
_ADD = r"(?:(?:us(?:e|ing)|pass(?:ing)?|add(?:ing)?) (?:the )?|使?用|加上?|带上?)"
_YOURSELF = r"(?:directly|manually|by hand|yourself|locally|here|直接|手动|自己|擅自)"
_ENGLISH = (
    r"an?|the|any\w*|all|my|our|your|these|those|this|that|it|them|in|on|at|by|to|for|from|with"
    r"|without|of|as|is|are|if|when|while|before|after|during|unless|until|against|inside|outside"
    r"|only|but|instead|twice|more|too|first|not|out|into|over|code|something|\w{3,}(?:ing|(?<!p)ly)"
)
"""Without backticks, words that hold one of these are a description and no command."""
_NOT_A_PROGRAM = r"\w+(?:[^su]s|ed|ive|ous|ful)|full|long|slow|heavy|dev|production|unit|e2e|test"
_COMMIT = (
    r"(?:(?:write |in |在)?(?:(?:all|your|the) )?(?:git )?"
    r"(?:commit (?:messages?|信息)|提交[信消]息)"
    r"(?:里面?|中)?(?: (?:should|must) be(?: written)?)?|in commits)"
)
_EXCEPTION = (
    r"\b(?:unless|except\w*|only|fine|ok|okay|allowed|acceptable|may|can(?!')|this (?:time|once)"
    r"|for now|today)\b|除非|除了|除外|例外|可以|没关系|不限|这次|暂时"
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
    rf"|respond|remember|preference|{_REPLIES}|{NAMES}|{'|'.join(FORMATS.values())}"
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
        on_tools = bool(found) and not any(check.on_replies for check in found)
        in_reason = on_tools and (in_reason or bool(re.match(_REASON, clause, re.I)))
        # Saying it again, in more words, may be saying where it holds.
        restates = any(check.on_replies and names(clause, check) for check in found)
        narrows = re.search(_EXCEPTION if in_reason else f"{_CONDITION}|{_EXCEPTION}", clause, re.I)
        if not found or narrows or (restates and not _is_lead_in(clause)):
            return Phrasing()
        if not (in_reason or re.match(_REASON, clause, re.I) or _is_lead_in(clause)):
            found.append(Check("rest", re.sub("^(?:or|and) ", "", clause)))
    wanted, rest = ([c.value for c in found if c.kind == kind] for kind in ("wanted", "rest"))
    checks = _valid([_sparing(c, wanted) for c in found if c.kind not in ("wanted", "rest")])
    if len({"commit" in check.places for check in checks if check.places}) > 1:
        return Phrasing()  # which of them is meant for commits?
    return Phrasing(checks, tuple(wanted), whole and not rest, ", ".join(rest))


def checks_for(text: str) -> tuple[Check, ...]:
    return phrasing(text).checks


def checks_under(text: str, heading: str) -> tuple[Check, ...]:
    """For a line of a coding instruction file, where "No semicolons" is seldom about replies."""
    of_replies = re.search(
        rf"(?i){_REPLIES}|respond|communicat|回[答复覆]|沟通|交流", f"{heading} {text}"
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


def _valid(checks: Sequence[Check]) -> tuple[Check, ...]:
    found = []
    for check in checks:
        with suppress(HomarusError):
            found.append(parse(str(check)))
    return tuple(dict.fromkeys(found))


def _sparing(check: Check, wanted: Sequence[str]) -> Check:
    """A ban on `python` must leave room for the `uv run python` that is to be used instead."""
    for line in wanted if check.kind == "forbid-command" else ():
        for command, *_ in commands.find(check.value, shell.parse(line).commands):
            words = command.wrappers[0].words[: -len(command.words)] if command.wrappers else ()
            check = check.where("unless", " ".join(words) or line)
    return check


def _clauses(text: str) -> list[str]:
    """Without filler. Quotations, numbers and lists of things to avoid stay in one piece."""
    quotations: list[str] = []

    def hide(found: re.Match[str]) -> str:
        quotations.append(found[0])
        return f"\0{len(quotations) - 1}\0"

    text = re.sub(r"(?<=\w)’(?=\w)", "'", text.replace("\0", ""))
    text = re.sub(rf"{_QUOTED}|(?<= )\.(?![\w/])", hide, text, flags=re.I)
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


def length_kind(unit: str) -> str:
    return "max-chars" if re.search("(?i)char|字符", unit) else "max-words"


def _read_anywhere(clause: str, about_tools: bool) -> Iterator[Check]:
    """The checks of one clause. Of two more kinds, "wanted" names a command to use instead, and
    "rest" what is asked for beside them."""
    if re.search("(?i)commit|提交", clause) and re.search(_COMMIT, clause, re.I):
        read = list(_on_text(re.sub(_COMMIT, "", clause, flags=re.I).strip()))
        yield from (c.where("in", "commit") if c.kind in TEXT_KINDS else c for c in read)
    clause = " ".join(re.sub(rf"(?i)(?<![a-z`]){_YOURSELF}(?![a-z`])", " ", clause).split())
    on_tools = [*_on_git(clause)] or [*_on_commands(clause, about_tools)] or [*_on_files(clause)]
    yield from on_tools or _on_text(clause)


def _whole(clause: str, hint: str, pattern: str) -> re.Match[str] | None:
    """The hint spares compiling most patterns, which a hook has no time for."""
    return re.fullmatch(pattern, clause, re.I) if re.search(hint, clause, re.I) else None


def _on_text(clause: str) -> Iterator[Check]:
    things = "|".join([*FORMATS.values(), *MARKS.values()])
    found = _whole(clause, things, rf"(?:i |{_SPEAK} (?:in plain text )?)?{_NO}{_USE}(.+)")
    if found and (avoided := _avoided(re.split(_OR, found[1], flags=re.I))):
        yield from avoided
    elif found := _whole(
        clause,
        "word|char|字|词",
        rf"{_KEEP}?(?:{_AT_MOST} ?)?(?P<n>{NUMBER}) ?{UNIT}"
        r"(?P<tail> (?:or (?:less|fewer)|max(?:imum)?|at most|tops)|[以之]?内|以下)?(?:回答|回复)?",
    ):
        if found["bound"] or found["tail"] or re.match("(?i)limit|keep", clause):
            strict = bool(re.match("(?i)less|fewer|少于", found["bound"] or ""))
            yield Check(length_kind(found["unit"]), str(number(found["n"]) - strict))
    elif found := _whole(
        clause,
        NAMES,
        rf"(?:(?:only )?{_SPEAK} (?:only )?(?:in )?|{_REPLIES} (?:must|should) be in |in "
        rf"|(?:回答|回复|[跟和]我(?:说话|交流))? ?[都只要]* ?(?:使?用|说|讲))?({NAMES})"
        r"(?: only|(?:来|[跟和]我)?(?:回答|回[复覆]|交流|说话?|沟通|对话|写)我?)?",
    ):
        yield Check("language", CODES[found[1].lower()])
    elif found := _whole(
        clause,
        r"""["“「‘`']|word""",
        rf"{_NO}(?P<said>{_SAY})?{_USE}(?:the )?(?:(?P<named>(?:words?|phrases?|terms?) )?"
        rf"(?P<quoted>{_QUOTED}(?:(?:{_OR})?{_QUOTED})*)(?:这[个些种]?[词字句]话?)?"
        r"|word (?P<bare>[\w-]+))",
    ):
        quoted = re.findall(_QUOTED, found["quoted"] or "")
        # What is in backticks is code, and a reply may speak of code that must not be used.
        if found["named"] or not any(phrase[0] == "`" for phrase in quoted):
            phrases = [phrase[1:-1] for phrase in quoted] or [found["bare"]]
            yield from (Check("forbid", phrase.rstrip(".,!。！") or phrase) for phrase in phrases)
    elif found := _whole(
        clause,
        r"""["“「‘']""",
        rf"(end|start|begin|sign|finish) (?:(?:every|each|all|your) )+{_REPLIES} with ({_QUOTED})"
        rf"|每[次条个](?:回答|回复)都?要?(?:以|加上|带上) ?({_QUOTED}) ?(结尾|开头)?",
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
    is_plain = is_about_style and not any(_has_english(x) or not x.isascii() for x in unknown)
    return found if is_plain or not unknown else []


def _is_thing(thing: str, words: str) -> bool:
    return re.fullmatch(rf"(?:markdown )?(?:{words})", thing, re.I) is not None


def _on_git(clause: str) -> Iterator[Check]:
    branch = r"(?:`[^`]+`|main|master|develop|trunk|[a-z][a-z\d/-]*(?= ?(?:branch|分支)))"
    if found := _whole(
        clause,
        "push|commit|推|提交",
        rf"{_NO}(?:(?P<force>force[- ]push(?:ing)?|强推|强制推送)|(?P<push>push(?:ing)?|推送?)"
        r"|commit(?:ting)?|提交)(?:代码)?"
        rf"(?: ?(?:(?:on)?to |on |到|至)(?:the )? ?(?P<on>{branch}(?:{_OR}{branch}){{0,3}})"
        r" ?(?:branch(?:es)?|分支)?)?",
    ):
        command = "push --force" if found["force"] else "push" if found["push"] else "commit"
        check = Check("forbid-command", f"git {command}")
        listed = [name.strip("`") for name in _listed(found["on"] or "")]
        if found["on"] or found["force"]:
            yield check.where("branch", ",".join(listed)) if found["on"] else check
    elif found := _whole(
        clause,
        "-by",
        rf"""{_NO}(?:添加|{_USE})(?:an? )?[`"“]?(co-authored-by|signed-off-by):?[`"”]?"""
        rf"(?: lines?| trailers?| ?这?一?行)?(?: (?:to |in )(?:git )?commit(?:s| messages?))?",
    ):
        yield Check("forbid", found[1]).where("in", "commit")


def _on_commands(clause: str, about_tools: bool) -> Iterator[Check]:
    flag, command = (
        rf"(?P<flag>{_FLAG})(?: flag| option| ?参数| ?选项)?",
        f"(?P<command>{_COMMAND})",
    )
    in_chinese = rf"(?:{_RUN}|用)? ?{command} ?(?:时|的时候)? ?"
    banned = (
        rf"{_NO}{_ADD}? ?{flag}(?: (?:with|to|on|in) {command})?",
        rf"{_NO}(?:{_RUN}|use ){command} with (?:the )?{flag}",
        rf"{in_chinese}{_NO}{_ADD} ?{flag}",
    )
    required = (
        rf"{_NO}(?:{_RUN}|use ){command} without (?:the )?{flag}",
        rf"(?:only )?(?:{_RUN}|use ){command} (?:only )?with (?:the )?{flag}",
        rf"{_ADD}{flag} (?:with|to|on|when running) {command}",
        rf"{in_chinese}[都要]* ?(?:加上?|带上?) ?{flag}",
        rf"{_NO}{_RUN} ?不[带加] ?{flag} ?的 ?{command}",
    )
    for pattern in (*banned, *required):
        if found := _whole(clause, r"(?<![a-z])--?[a-z]", pattern):
            option, named = found["flag"].strip('`"“”'), _commands(found["command"] or "", True)
            if named and pattern in required:
                yield Check("forbid-command", named[0]).where("unless", option)
            elif named or (option.startswith("--") and not found["command"]):
                yield Check("forbid-command", f"{named[0] if named else '*'} {option}")
            return
    yield from _on_order(clause) or _on_choice(clause, about_tools)


def _on_order(clause: str) -> list[Check]:
    after_edit = (
        rf"run (?P<command>{_COMMAND}) after (?:(?:every|each|any|you) )?"
        r"(?:code )?(?:edit|chang)\w*"
        r"(?: (?:a |the )?(?:files?|code))?",
        r"(?:每次)?(?:修?改|编辑)完?(?:代码|文件)?之?后 ?[都要]* ?"
        rf"{_RUN}(?:一下|一遍)? ?(?P<command>{_COMMAND})",
    )
    before_git = (
        rf"run (?P<command>{_COMMAND}) before (?:(?:every|each|any|you) )?(?P<git>commit|push)\w*",
        rf"(?:每次)? ?(?P<git>提交|推送|commit|push)(?:代码)? ?之?前 ?[都要先]* ?"
        rf"{_RUN}(?:一下|一遍)? ?(?P<command>{_COMMAND})",
    )
    for pattern in (*after_edit, *before_git):
        found = _whole(clause, "after|before|后|前", pattern)
        if found and (named := _commands(found["command"], True)):
            check = Check("run-after-edit", named[0])
            if pattern in after_edit:
                return [check]
            is_commit = found["git"].lower() in ("commit", "提交")
            return [check.where("before", "git commit" if is_commit else "git push")]
    return []


def _on_choice(clause: str, about_tools: bool) -> list[Check]:
    hint = "run|execut|运行|执行|跑|" + ("." if about_tools else PROGRAMS + "|`.* -")
    use = rf"(?:(?:we |only )?use |prefer |[只要改]?使?用|{_RUN})"
    if found := _whole(
        clause,
        hint,
        rf"(?:{use} ?(?P<wanted>{_COMMAND}) ?"
        rf"(?:instead of |rather than |over |代替|替代|而不是|{_NO})|{_NO})"
        rf"(?:(?P<run>{_RUN})|us(?:e|ing) |使?用)? ?(?P<banned>.+?)(?: ?命令| commands?)?",
    ):
        is_choice = found["wanted"] or re.match(rf"(?i)not |{_NO}(?:use |使?用)|不用", clause)
        banned = _commands(found["banned"], bool(found["run"] or (about_tools and is_choice)))
        wanted = _commands(found["wanted"] or "", True) if banned else []
        return [
            *(Check("wanted", x) for x in wanted),
            *(Check("forbid-command", x) for x in banned),
        ]
    found = _whole(clause, hint, rf"{use} ?({_COMMAND})(?: instead)?")
    return [Check("wanted", name) for name in _commands(found[1], about_tools)] if found else []


def _commands(listed: str, are_run: bool) -> list[str]:
    """All of them, or none. Unless they `are_run`, each must itself look like a command."""
    found = []
    for name in _listed(listed):
        program, _, rest = name.strip("`").partition(" ")
        is_known = re.match(rf"(?i)(?:{PROGRAMS})(?![\w-])", name.strip("`"))
        if "`" in name:
            is_command = (is_known or are_run or " -" in name) and not re.search(
                r"[(<]\w|\w\(", name
            )
        else:
            is_word = re.fullmatch(_NOT_A_PROGRAM, program) or not re.match("[a-z./~]", program)
            is_name = is_known or (are_run and not is_word and not re.search(r"[a-z]{3}s$", rest))
            is_command = is_name and not _has_english(name.replace(" all", " "))
        if not (is_command and re.fullmatch(_COMMAND, name)) or program.startswith("-"):
            return []
        found.append(f"{program.lower() if is_known else program} {rest}".strip())
    return found


def _listed(names: str) -> list[str]:
    """The items of a list of commands or paths. One in backticks stays whole."""
    separator = r"(?: ?(?:,|、|\bn?or\b|\band\b|和|或者?) ?)+"
    pieces = re.split(rf"(?i)(`[^`]+`)|{separator}", names)
    return [piece.strip() for piece in pieces if piece and piece.strip()]


def _has_english(words: str) -> bool:
    return any(re.fullmatch(_ENGLISH, word, re.I) for word in words.split())


def _on_files(clause: str) -> Iterator[Check]:
    if found := _whole(
        clause,
        r"[./`]|file|folder|directory|目录",
        rf"{_NO}(?:(?P<path>touch|read|open|access|碰|动|读取?)|(?P<delete>delete|remove|删除?)"
        r"|(?P<create>create|新建|创建)|(?:hand-)?edit|modify|change|write to|修?改动?|编辑)"
        rf" ?(?:the |anything (?:in|under) |(?:any )?files (?:in|under) )?(?:the )?"
        r"(?P<paths>.+?) ?(?P<noun>(?<= )files?|folder|directory|文件夹?|目录)?"
        r"(?:[下里]的?(?:任何)?文件)?",
    ):
        kind = next((name for name in ("path", "delete", "create") if found[name]), "edit")
        paths = [path.strip("`") for path in _listed(found["paths"])]
        is_path = r"[/*]|^\.|\.[a-z]{1,6}$|[a-z]file$"
        is_type = r"\.(?:\w+\.)?(?:md|py|[jt]sx?|sh|txt)"  # "`.md` files" are those that end so
        is_folder = re.search("(?i)folder|directory|文件夹|目录", found["noun"] or "")
        are_words = all(
            re.fullmatch(r"[\w~*./@-]+", x, re.A) and not _has_english(x) for x in paths
        )
        if are_words and all(is_folder or re.search(is_path, x) for x in paths):
            yield from (
                Check(f"forbid-{kind}", "*" * bool(re.fullmatch(is_type, x)) + x) for x in paths
            )
    elif found := _whole(
        clause,
        "`(?:#|//)",
        rf"{_NO}(?:add(?:ing)? |添?加|新增)? ?(?:any )?(?:new )?(`[^`]+`)(?: comments?)?",
    ):
        yield Check("forbid", found[1].strip("`")).where("in", "*").where("except", "documents")
