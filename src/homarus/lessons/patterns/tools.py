"""The phrasings about commands, files and the order of steps."""

import re
from collections.abc import Iterator, Sequence

from homarus.checks import invocations, shell
from homarus.checks.check import Check
from homarus.lessons.patterns.words import NO, OR, USE, has_english, whole_clause

PROGRAMS = (
    "npm|npx|pnpm|yarn|bunx?|deno|pip3?|pipenv|poetry|conda|uvx?|sudo|brew|apt(?:-get)?|podman|git"
    "|docker(?:-compose)?|gh|rm|curl|wget|grep|rg|ripgrep|fd|python[23]?|pytest|cargo|kubectl|helm"
    "|terraform|aws|ruff|mypy|flake8|eslint|prettier|tsc|jest|vitest|sed|awk|chmod|pkill|killall"
    "|ssh|mvn|gradle|tox|rails|gofmt|(?:go|make|just) (?:test|check|build|lint|fmt|format)"
)
"""Words that name a program even with no "run" before them."""
_WORD = r"[A-Za-z\d_./~@:=*+-]+"
_COMMAND = rf"(?:`[^`]+`|{_WORD}(?: (?!n?or\b|and\b){_WORD})*?)"
_FLAG = r"[`\"“]?--?[A-Za-z][\w=:-]*[`\"”]?"
_RUN = r"(?:(?:run(?:ning)?|execut(?:e|ing)) |运行|执行|跑)"
_ADD = r"(?:(?:us(?:e|ing)|pass(?:ing)?|add(?:ing)?) (?:the )?|使?用|加上?|带上?)"
_YOURSELF = r"(?:directly|manually|by hand|yourself|locally|here|直接|手动|自己|擅自)"
_NOT_A_PROGRAM = r"\w+(?:[^su]s|ed|ive|ous|ful)|full|long|slow|heavy|dev|production|unit|e2e|test"


def on_tools(clause: str, about_tools: bool) -> list[Check]:
    """`about_tools` says that the rule names a known program somewhere."""
    clause = " ".join(re.sub(rf"(?i)(?<![a-z`]){_YOURSELF}(?![a-z`])", " ", clause).split())
    return [*_on_git(clause)] or [*_on_commands(clause, about_tools)] or [*_on_files(clause)]


def sparing(check: Check, wanted: Sequence[str]) -> Check:
    """A ban on `python` must leave room for the `uv run python` that is to be used instead."""
    if check.kind != "forbid-command":
        return check
    for line in wanted:
        for command, *_ in invocations.find(check.value, shell.parse(line).commands):
            words = command.wrappers[0].words[: -len(command.words)] if command.wrappers else ()
            check = check.where("unless", " ".join(words) or line)
    return check


def _on_git(clause: str) -> Iterator[Check]:
    branch = r"(?:`[^`]+`|main|master|develop|trunk|[a-z][a-z\d/-]*(?= ?(?:branch|分支)))"
    if found := whole_clause(
        clause,
        "push|commit|推|提交",
        rf"{NO}(?:(?P<force>force[- ]push(?:ing)?|强推|强制推送)|(?P<push>push(?:ing)?|推送?)"
        r"|commit(?:ting)?|提交)(?:代码)?"
        rf"(?: ?(?:(?:on)?to |on |到|至)(?:the )? ?(?P<on>{branch}(?:{OR}{branch}){{0,3}})"
        r" ?(?:branch(?:es)?|分支)?)?",
    ):
        command = "push --force" if found["force"] else "push" if found["push"] else "commit"
        check = Check("forbid-command", f"git {command}")
        listed = [name.strip("`") for name in _listed(found["on"] or "")]
        if found["on"] or found["force"]:
            yield check.where("branch", ",".join(listed)) if found["on"] else check
    elif found := whole_clause(
        clause,
        "-by",
        rf"""{NO}(?:添加|{USE})(?:an? )?[`"“]?((?:[a-z]+-){{1,3}}by):?[`"”]?"""
        rf"(?: lines?| trailers?| ?这?一?行)?(?: (?:to |in )(?:git )?commit(?:s| messages?))?",
    ):
        yield Check("forbid", found[1]).where("in", "commit")


def _on_commands(clause: str, about_tools: bool) -> Iterator[Check]:
    flag = rf"(?P<flag>{_FLAG})(?: flag| option| ?参数| ?选项)?"
    command = f"(?P<command>{_COMMAND})"
    in_chinese = rf"(?:{_RUN}|用)? ?{command} ?(?:时|的时候)? ?"
    banned = (
        rf"{NO}{_ADD}? ?{flag}(?: (?:with|to|on|in|when) {command})?",
        rf"{NO}(?:{_RUN}|use |(?=commit|push)){command} with (?:the )?{flag}",
        rf"{in_chinese}{NO}{_ADD} ?{flag}",
    )
    required = (
        rf"{NO}(?:{_RUN}|use ){command} without (?:the )?{flag}",
        rf"(?:only )?(?:{_RUN}|use ){command} (?:only )?with (?:the )?{flag}",
        rf"{_ADD}{flag} (?:with|to|on|when running) {command}",
        rf"{in_chinese}[都要]* ?(?:加上?|带上?) ?{flag}",
        rf"{NO}{_RUN} ?不[带加] ?{flag} ?的 ?{command}",
    )
    for pattern in (*banned, *required):
        if found := whole_clause(clause, r"(?<![a-z])--?[a-z]", pattern):
            spelled = re.sub(r"^(commit|push)(?:t?ing)?$", r"git \1", found["command"] or "")
            option, named = found["flag"].strip('`"“”'), _commands(spelled, True)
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
        found = whole_clause(clause, "after|before|后|前", pattern)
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
    if found := whole_clause(
        clause,
        hint,
        rf"(?:{use} ?(?P<wanted>{_COMMAND}) ?"
        rf"(?:instead of |rather than |over |代替|替代|而不是|{NO})|{NO})"
        rf"(?:(?P<run>{_RUN})|us(?:e|ing) |使?用)? ?(?P<banned>.+?)(?: ?命令| commands?)?",
    ):
        is_choice = found["wanted"] or re.match(rf"(?i)not |{NO}(?:use |使?用)|不用", clause)
        banned = _commands(found["banned"], bool(found["run"] or (about_tools and is_choice)))
        wanted = _commands(found["wanted"] or "", True) if banned else []
        return [
            *(Check("wanted", x) for x in wanted),
            *(Check("forbid-command", x) for x in banned),
        ]
    found = whole_clause(clause, hint, rf"{use} ?({_COMMAND})(?: instead)?")
    return [Check("wanted", name) for name in _commands(found[1], about_tools)] if found else []


def _commands(listed: str, are_run: bool) -> list[str]:
    """All of them, or none. Unless they `are_run`, each must itself look like a command."""
    found = []
    for name in _listed(listed):
        program, _, rest = name.strip("`").partition(" ")
        is_known = re.match(rf"(?i)(?:{PROGRAMS})(?![\w-])", name.strip("`"))
        if "`" in name:
            is_code = re.search(r"[(<]\w|\w\(", name)
            is_command = (is_known or are_run or " -" in name) and not is_code
        else:
            is_word = re.fullmatch(_NOT_A_PROGRAM, program) or not re.match("[a-z./~]", program)
            is_name = is_known or (are_run and not is_word and not re.search(r"[a-z]{3}s$", rest))
            is_command = is_name and not has_english(name.replace(" all", " "))
        if not (is_command and re.fullmatch(_COMMAND, name)) or program.startswith("-"):
            return []
        found.append(f"{program.lower() if is_known else program} {rest}".strip())
    return found


def _listed(names: str) -> list[str]:
    """The items of a list of commands or paths. One in backticks stays whole."""
    separator = r"(?: ?(?:,|、|\bn?or\b|\band\b|和|或者?) ?)+"
    pieces = re.split(rf"(?i)(`[^`]+`)|{separator}", names)
    return [piece.strip() for piece in pieces if piece and piece.strip()]


def _on_files(clause: str) -> Iterator[Check]:
    if found := whole_clause(
        clause,
        r"[./`]|file|folder|directory|目录",
        rf"{NO}(?:(?P<path>touch|read|open|access|碰|动|读取?)|(?P<delete>delete|remove|删除?)"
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
        one_word = r"(?a:[\w~*./@-]+)|[\w~*./@-]+\.[a-z]{1,6}"
        are_words = all(re.fullmatch(one_word, x) and not has_english(x) for x in paths)
        if are_words and all(is_folder or re.search(is_path, x) for x in paths):
            yield from (
                Check(f"forbid-{kind}", "*" * bool(re.fullmatch(is_type, x)) + x) for x in paths
            )
    elif found := whole_clause(
        clause,
        "`(?:#|//)",
        rf"{NO}(?:add(?:ing)? |添?加|新增)? ?(?:any )?(?:new )?(`[^`]+`)(?: comments?)?",
    ):
        yield Check("forbid", found[1].strip("`")).where("in", "*").where("except", "documents")
