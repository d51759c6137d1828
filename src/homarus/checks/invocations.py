"""Whether a command is the one that a check names, however it is spelled.

A check names a program, its subcommands and arguments in their order, and options in any order.
`*` is a wildcard, `a | b` is a pipeline, and `a || b` is either of the two.
"""

import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from homarus.checks import shell
from homarus.checks.shell import Command

PRINTERS = ("echo", "printf")
SEARCHERS = ("grep", "egrep", "fgrep", "rg", "ag", "git grep")

_NO_SUBCOMMANDS = ("rm", "cp", "mv", "cat", "chmod", "chown", "ls", "kill", "pkill", "make", "find")
_GIT_VALUED = ("-C", "-c", "--git-dir", "--work-tree", "--namespace")
_SCRIPT_RUNNERS = ("npm", "pnpm", "yarn")
_SPELLINGS = {
    "git": {"-f": "--force"},
    "git add": {"-A": "--all", "-u": "--update", "./": ".", "-p": "--patch", "-i": "--interactive"},
    "git commit": {"-n": "--no-verify", "-a": "--all", "-m": "--message", "-F": "--file",
                   "-s": "--signoff", "-S": "--gpg-sign"},
    "git push": {"-d": "--delete", "-u": "--set-upstream", "-n": "--dry-run"},
    "git rebase": {"-i": "--interactive"},
    "rm": {"-r": "--recursive", "-R": "--recursive", "-f": "--force"},
    "sed": {"-i": "--in-place", "-n": "--quiet"},
    "npm": {"i": "install", "add": "install", "t": "test", "-g": "--global", "-D": "--save-dev"},
    "pnpm": {"i": "install", "t": "test", "-g": "--global", "-D": "--save-dev"},
}  # fmt: skip
_TEXT_OPTIONS = ("--message", "--file", "--body", "--title")
"""What follows one of these is its value, whatever it looks like."""


class Invocation(NamedTuple):
    """A command's words, with each option in one spelling."""

    program: str
    options: tuple[tuple[str, str], ...]
    """Each with its value, or else with the word after it, which may be one."""
    operands: tuple[str, ...]
    first: int
    """How many of the operands may be the subcommand, as those before may be options' values."""

    @property
    def name(self) -> str:
        return (
            " ".join([self.program, *self.operands[:1]]) if self.program == "git" else self.program
        )

    def has(self, *options: str) -> bool:
        return any(name in options for name, _ in self.options)

    def values(self, option: str) -> list[str]:
        return [value for name, value in self.options if name == option]


@lru_cache(maxsize=4096)
def call_of(command: Command) -> Invocation:
    program, words = command.program, list(command.words[1:])
    while program == "git" and words[1:] and words[0].startswith("-"):
        del words[: 2 if words[0] in _GIT_VALUED else 1]
    name = " ".join([program, *words[:1]])
    spellings = _SPELLINGS.get(program, {}) | _SPELLINGS.get(name, {})
    options: list[tuple[str, str]] = []
    operands: list[str] = []
    first, after_option = 0, False
    while words:
        word = words.pop(0)
        if word == "--":
            options.append((word, ""))
            operands += words
            break
        if not re.match(r"--?[^\s-]", word):
            operands.append(spellings.get(word, word))
            first = first or (0 if after_option else len(operands))
            after_option = False
            continue
        for option, value in _options(word, spellings):
            if option in _TEXT_OPTIONS and value is None:
                value = words.pop(0) if words else ""
            options.append((option, "".join(words[:1]) if value is None else value))
            after_option = value is None
    if name == "git push" and any(operand.startswith("+") for operand in operands):
        options.append(("--force", ""))
    return Invocation(program, tuple(options), tuple(operands), first or len(operands))


def _options(word: str, spellings: dict[str, str]) -> Iterator[tuple[str, str | None]]:
    """`-rf` is itself, for programs such as `find`, and also each of its letters."""
    option, equals, value = word.partition("=")
    if word.startswith("--") or len(word) == 2:
        yield spellings.get(option, option), value if equals else None
        return
    yield option, value
    for end, letter in enumerate(re.split("[^A-Za-z]", word[1:])[0], 2):
        option = spellings.get(f"-{letter}", f"-{letter}")
        if option in _TEXT_OPTIONS:
            yield option, word[end:] or None
            return
        yield option, None


def find(named: str, commands: Sequence[Command]) -> Iterator[list[Command]]:
    """Each run of commands that is the named one: several for a pipeline, and otherwise one."""
    for stages in _alternatives(named):
        for start, command in enumerate(commands):
            if not _is_named(command, stages[0]):
                continue
            run = [command]
            for later in islice(commands, start + 1, None):
                if len(run) == len(stages):
                    break
                wanted, before = stages[len(run)], stages[len(run) - 1]
                in_line = wanted.pipeline != before.pipeline or later.pipeline == run[-1].pipeline
                if in_line and _is_named(later, wanted):
                    run.append(later)
            if len(run) == len(stages):
                yield run


def runs(line: str, named: str) -> bool:
    return any(find(named, shell.parse(line).commands))


def is_excepted(run: Sequence[Command], exception: str) -> bool:
    """Whether a command of the run, or one that wraps it, is the exception or has its options."""
    involved = [one for command in run for one in (*command.wrappers, command)]
    return any(find(exception, involved))


@lru_cache(maxsize=1024)
def _alternatives(named: str) -> list[list[Command]]:
    parts = (part.strip() for part in named.split("||"))
    lines = (shell.parse(f"* {part}" if part.startswith("-") else part) for part in parts)
    stages = ([c for c in line.commands if c.words and not c.wrappers] for line in lines)
    return [commands for commands in stages if commands]


def _is_named(command: Command, named: Command) -> bool:
    if not _is_program(command.program, named.program):
        return False
    call = call_of(command)
    if named.program == "*":
        if call.name in (*PRINTERS, *SEARCHERS):
            return False
        # Its options are spelled as this command's own are.
        own = (
            call.name.split() if named.words[1:2] and named.words[1][:1] == "-" else [call.program]
        )
        named = named._replace(words=(*own, *named.words[1:]))
    wanted = call_of(named)
    has_redirects = (bool(named.writes) <= bool(command.writes)) and (
        bool(named.appends) <= bool(command.appends)
    )
    return has_redirects and _has_options(call, named) and _has_operands(call, wanted)


@lru_cache(maxsize=4096)
def _is_program(program: str, named: str) -> bool:
    """`python` names `python3` and `python3.12` too, but `python3` does not name `python`."""
    if named.startswith(("python", "pip")) and program.startswith(named):
        return not program.removeprefix(named).strip("0123456789.")
    return _fits(program, named)


def _fits(word: str, name: str) -> bool:
    """Most names have no wildcard, and a hook has no time to compile each as a pattern."""
    return word == name or ("*" in name and fnmatchcase(word, name))


def _has_options(call: Invocation, named: Command) -> bool:
    present = {name for name, _ in call.options}
    spelled = present | {f"{name}={value}" for name, value in call.options}
    spellings = _SPELLINGS.get(call.program, {}) | _SPELLINGS.get(call.name, {})
    for word in named.words[1:]:
        if not re.match(r"--?[^\s-]|--$", word):
            continue
        word = spellings.get(word, word)
        letters = {spellings.get(f"-{letter}", f"-{letter}") for letter in word[1:]}
        is_bundle = re.fullmatch("-[A-Za-z]{2,3}", word) and letters <= present
        if not (is_bundle or any(_fits(option, word) for option in spelled)):
            return False
    return True


def _has_operands(call: Invocation, wanted: Invocation) -> bool:
    return any(
        _in_order(operands, names, call.program in _NO_SUBCOMMANDS, call.first)
        for operands in _script_spellings(call)
        for names in _script_spellings(wanted)
    )


def _script_spellings(call: Invocation) -> list[tuple[str, ...]]:
    """`pnpm run build` is `pnpm build`."""
    operands = call.operands
    if (
        call.program in _SCRIPT_RUNNERS
        and "run" in operands[: call.first]
        and operands[-1] != "run"
    ):
        return [operands, tuple(word for word in operands if word != "run")]
    return [operands]


def _in_order(operands: Sequence[str], names: Sequence[str], anywhere: bool, first: int) -> bool:
    """A plain first word is a subcommand, so `git push` does not name `git stash push`."""
    is_subcommand = names and not anywhere and re.fullmatch(r"[a-z][\w:-]*", names[0])
    if is_subcommand and names[0] not in operands[:first]:
        return False
    remaining = iter(operands)
    return all(any(_is_operand(word, name) for word in remaining) for name in names)


def _is_operand(word: str, name: str) -> bool:
    """A package is the same with a version after it, and a path with a slash."""
    bare = re.sub(r"(?<=.)(?:@|[=<>~]=)[^/]*$", "", word)
    spellings = (word, bare, word.removeprefix("./").removesuffix("/"))
    name = name.removeprefix("./").removesuffix("/") or name
    # A lone `*`, as in `rm -rf *`, is itself.
    return name in spellings or (name != "*" and any(_fits(one, name) for one in spellings))
