"""What a shell line would run and touch.

This holds a well-meaning model to the owner's rules. It is no sandbox: a script that the line
starts is not read.
"""

import os
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

MAX_NESTING = 8
MAX_FOLDERS = 64

_TOKEN = re.compile(
    r"""(?P<comment>\#[^\n]*)|(?P<redirect>\d?(?:&>>?|>>|>[&|]?|<<<|<<-?|<&?))"""
    r"""|(?P<end>[;&|()\n`]|\$\()"""
    r"""|(?P<word>(?:'[^']*+'|"(?:[^"\\]|\\.)*+"|\\.|\$(?!\()|[^\s;&|()<>`$\\])++)""",
    re.DOTALL,
)
_QUOTED = re.compile(r"""'([^']*+)'|"((?:[^"\\]|\\.)*+)"|\\(.)""", re.DOTALL)
_HEREDOC = re.compile(r"""(?<!<)<<-?[ \t]*['"\\]?([A-Za-z_]\w*)""")
_KEYWORDS = {"if", "then", "elif", "else", "while", "until", "do", "!", "{"}
_SHELLS = {"sh", "bash", "zsh", "dash", "ksh", "fish"}
# Programs that run their arguments, each with its options that take a value.
_WRAPPERS = {
    "sudo": "ugCp", "doas": "u", "env": "uC", "time": "fo", "nohup": "", "exec": "a", "nice": "n",
    "command": "", "timeout": "ks", "xargs": "InPLd", "watch": "n", "stdbuf": "ioe", "npx": "p",
    "corepack": "", "setsid": "",
}  # fmt: skip
_RUNNERS = r"(?:uv|poetry|pipenv|pdm) run|python[\d.]* -m|(?:pnpm|bundle) exec"
_SPELLINGS = {("npm", "i"): "install", ("pnpm", "i"): "install", ("git", "-f"): "--force"}
_WRITERS = {"rm", "mv", "tee", "touch", "truncate", "chmod", "rmdir", "shred", "unlink"}


class Command(NamedTuple):
    words: tuple[str, ...]
    reads: tuple[str, ...] = ()
    writes: tuple[str, ...] = ()
    """The targets of its redirections."""

    @property
    def program(self) -> str:
        return self.words[0].rpartition("/")[2] if self.words else ""


def parse(line: str, depth: int = 0) -> list[Command]:
    """Every command in the line. A wrapped one appears both with its wrapper and without."""
    commands: list[Command] = []
    words: list[str] = []
    targets: dict[bool, list[str]] = {False: [], True: []}
    redirect = ""
    for token in _TOKEN.finditer(_without_heredocs(line.replace("\\\n", "")) + "\n"):
        if token.lastgroup == "end":
            command = Command(tuple(words), tuple(targets[False]), tuple(targets[True]))
            commands += _unwrapped(command, depth) if any(command) else []
            words, targets, redirect = [], {False: [], True: []}, ""
        elif token.lastgroup == "redirect":
            redirect = token[0]
        elif token.lastgroup == "word":
            word = _QUOTED.sub(lambda part: part[1] or part[2] or part[3] or "", token[0])
            for part in _QUOTED.finditer(token[0]):
                for inner in re.findall(r"(?<!\\)(?:\$\(|`)([^)`]*)", part[2] or ""):
                    commands += _nested(inner, depth)
            if redirect:
                targets[">" in redirect] += [] if "<<" in redirect else [word]
                redirect = ""
            elif words or not (word in _KEYWORDS or re.match(r"\w+=", word)):
                words.append(word)
    return commands


def runs(line: str, prefix: str) -> bool:
    """Whether the line runs the prefix's program and subcommands, with its options anywhere."""
    wanted = parse(prefix)[:1]
    return any(_starts_with(command, start) for start in wanted for command in parse(line))


def paths(line: str, folder: Path, *, changed_only: bool = False) -> Iterator[Path]:
    """What the line's arguments would name, were they paths."""
    for command in parse(line):
        arguments = [word for word in command.words[1:] if not word.startswith("-")]
        in_place = command.program in ("sed", "perl") and "-i" in _options(command)
        if command.program == "cd" and arguments:
            folder = folder / _expanded(arguments[0])
        if changed_only:
            written = arguments if command.program in _WRITERS or in_place else []
            named = [*written, *(arguments[-1:] if command.program == "cp" else [])]
        elif command.program in ("echo", "printf"):
            named = [*command.reads]
        else:
            values = [word.partition("=")[2] for word in command.words[1:] if "=" in word]
            named = [*arguments, *values, *command.reads]
        yield from (folder / _expanded(word) for word in (*named, *command.writes) if word)


def matches(path: Path, glob: str, folder: Path) -> bool:
    """Whether the path, or a folder above it, matches. A relative glob may match at any depth."""
    glob = _expanded(glob).removeprefix("./").removeprefix("**/").removesuffix("/**").rstrip("/")
    globs = {glob.casefold(), glob.replace("/**/", "/").casefold()}
    named = str(folder / _expanded(str(path)))[:4096]
    for spelled in {os.path.normpath(named), os.path.realpath(named)}:
        parts = spelled.casefold().split("/", MAX_FOLDERS)
        # Where the working folder happens to be kept says nothing about the files in it.
        outside = len(folder.parts) - 1 if Path(spelled).is_relative_to(folder) else 1
        starts = [0] if glob.startswith("/") else range(outside, len(parts))
        spans = ("/".join(parts[a:b]) for a in starts for b in range(a + 1, len(parts) + 1))
        if any(fnmatchcase(span, wanted) for span in spans for wanted in globs):
            return True
    return False


def _expanded(word: str) -> str:
    word = re.sub(r"^\$\{?HOME\b\}?", "~", word.replace("\0", ""))
    return os.path.expanduser(word)  # noqa: PTH111  (Path raises for an unknown user)


def _without_heredocs(line: str) -> str:
    """A here-document is data, unless a shell reads it."""
    kept, closing = [], ""
    for part in line.split("\n"):
        if closing:
            closing = "" if part.strip() == closing else closing
            continue
        kept.append(part)
        if (found := _HEREDOC.search(part)) and not _SHELLS & set(part.split()):
            closing = found[1]
    return "\n".join(kept)


def _nested(line: str, depth: int) -> list[Command]:
    return parse(line, depth + 1) if depth < MAX_NESTING else []


def _unwrapped(command: Command, depth: int) -> list[Command]:
    program, rest = command.program, command.words[1:]
    if program == "eval":
        return [command, *_nested(" ".join(rest), depth)]
    if program in _SHELLS:
        flag = next((n for n, word in enumerate(rest) if re.fullmatch(r"-\w*c", word)), len(rest))
        return [command, *_nested(" ".join(rest[flag + 1 : flag + 2]), depth)]
    if program == "find" and "-exec" in rest:
        rest = rest[rest.index("-exec") + 1 :]
    elif rest and re.fullmatch(_RUNNERS, f"{program} {rest[0]}"):
        rest = rest[1:]
    elif program not in _WRAPPERS or (program == "command" and "-v" in rest[:1]):
        return [command]
    start = 0
    while start < len(rest) and re.match(r"-|\w+=|[\d.]+[smh]?$", rest[start]):
        word = rest[start]
        start += 2 if len(word) == 2 and word[1] in _WRAPPERS.get(program, "") else 1
    deeper = rest[start:] and depth < MAX_NESTING
    return [command, *(_unwrapped(Command(rest[start:]), depth + 1) if deeper else [])]


def _spelled(command: Command) -> list[str]:
    return [_SPELLINGS.get((command.program, word), word) for word in command.words[1:]]


def _options(command: Command) -> set[str]:
    options = set()
    for word in _spelled(command):
        if word.startswith("--"):
            options.add(word.partition("=")[0])
        elif word.startswith("-"):
            options |= {f"-{letter}" for letter in word[1:]}
    return options


def _starts_with(command: Command, prefix: Command) -> bool:
    versioned = re.fullmatch(rf"{re.escape(prefix.program)}(\.exe|\.cmd|@.*)?", command.program)
    is_pip = prefix.program == "pip" and command.program.startswith("pip3")
    if not (versioned or is_pip) or not _options(prefix) <= _options(command):
        return False
    wanted = [word for word in _spelled(prefix) if not word.startswith("-")]
    after_option = False
    for word in _spelled(command):
        if wanted and word == wanted[0]:
            del wanted[0]
        elif wanted and not word.startswith("-") and not after_option:
            return False
        after_option = word.startswith("-") and "=" not in word
    return not wanted
