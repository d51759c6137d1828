"""What an agent does, in one form for every tool and client, and the effects that it would have."""

import glob
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from itertools import islice
from pathlib import Path
from typing import Literal, NamedTuple

from homarus.checks import globs, shell
from homarus.checks.invocations import PRINTERS, SEARCHERS, Invocation, call_of
from homarus.checks.shell import UNKNOWN, Command
from homarus.errors import EXPECTED
from homarus.store.disk import read_text

EVERY_BRANCH = "*"
MOST_EXPANDED = 500
ActionKind = Literal["reply", "command", "read", "write", "edit", "delete"]
_REMOVERS = ("rm", "rmdir", "unlink", "shred", "git rm")
_MOVERS = ("mv", "git mv")
_TOUCHERS = ("touch", "truncate", "chmod", "chown")
_NAMING_OPTIONS = r"exclude|ignore|^--(?:message|body|title|glob|regexp)$|^-(?:e|g|i?name|path)$"
"""The value of such an option mentions a file, and does not open it."""


def current_branch(folder: Path) -> str:
    """Empty outside a repository, and on a detached head."""
    for place in (folder, *folder.parents):
        git = place / ".git"
        if git.is_file():  # a worktree or a submodule
            git = place / read_text(git).removeprefix("gitdir:").strip()
        if git.is_dir():
            head = read_text(git / "HEAD").strip()
            return head.removeprefix("ref: refs/heads/") if head.startswith("ref:") else ""
    return ""


def branch_after(call: Invocation, branch: str) -> str:
    """The branch that is current once the command has run."""
    if call.name not in ("git switch", "git checkout") or len(call.operands) < 2:
        return branch
    created = [value for name, value in call.options if name in ("-b", "-B", "-c", "-C")]
    is_file = call.name == "git checkout" and (call.operands[2:] or "." in call.operands[1])
    return created[0] if created else branch if is_file else call.operands[1]


def branches(call: Invocation, branch: str) -> list[str]:
    """A push acts on the branches that it would change. All else acts on the current one."""
    if call.name != "git push":
        return [branch]
    if call.has("--all", "--mirror", "--branches"):
        return [EVERY_BRANCH]
    targets = (spec.lstrip("+").rpartition(":")[2] for spec in call.operands[2:])
    named = [target.removeprefix("refs/heads/") for target in targets]
    if not named and call.has("--tags"):
        return []
    return [branch if name in ("HEAD", "@", UNKNOWN) else name for name in named] or [branch]


def commit_message(call: Invocation, stdin: str, read: Callable[[str], str | None]) -> str | None:
    """None unless the command commits with a message that it gives. `read` gives a file's text."""
    if call.name != "git commit":
        return None
    paragraphs = call.values("--message")
    for name in call.values("--file"):
        # The grammar drops a `-` that stands just before a here-document.
        paragraphs.append(stdin if name in ("-", "", "/dev/stdin") else read(name) or UNKNOWN)
    trailers = [re.sub(r"^([\w-]+)=", r"\1: ", one) for one in call.values("--trailer")]
    if not paragraphs and not trailers:
        return None
    return "\n\n".join([*(paragraphs or [UNKNOWN]), *trailers]).strip()


def prose_of(message: str) -> str:
    """Without its conventional prefix and trailers, which are English in any project."""
    message = re.sub(r"^\s*\[?[A-Za-z]+(?:\([^)\n]*\))?!?[:：\]]\s*", "", message)
    trailer = r"(?im)^(?:\w+(?:-\w+)+: .*|\W*generated with .*|(?:fix|close|ref|resolve)e?s:? #.*)$"
    return re.sub(trailer, "", message).strip()


class Action(NamedTuple):
    kind: ActionKind
    subject: str = ""
    """The shell line or the path."""
    text: str = ""
    """The reply, the file's whole new content, or what an edit puts in."""
    old: str = ""
    """What an edit takes out."""


class Place(NamedTuple):
    """Where an action happens."""

    root: Path
    folder: Path
    files: Mapping[Path, str] | None = None
    """Stands in for the disk, in an example."""
    branch: str | None = None
    """None for the one that is checked out."""

    def current_branch(self) -> str:
        return current_branch(self.folder) if self.branch is None else self.branch

    def exists(self, path: Path) -> bool:
        return os.path.lexists(path) if self.files is None else path in self.files

    def is_folder(self, path: Path) -> bool:
        return self.files is None and os.path.isdir(path)  # noqa: PTH112  (Path.is_dir can raise)

    def read(self, path: Path) -> str | None:
        """None if there is no such file, or it is not text."""
        if self.files is not None:
            return self.files.get(path)
        try:
            return read_text(path) if path.is_file() else None
        except EXPECTED:
            return None


class Execution(NamedTuple):
    command: Command
    branches: Sequence[str]


class Commit(NamedTuple):
    message: str
    branches: Sequence[str]


class Read(NamedTuple):
    path: Path
    branches: Sequence[str]


class FileChange(NamedTuple):
    path: Path
    branches: Sequence[str]
    how: Literal["create", "modify", "delete"]
    before: str = ""
    after: str = UNKNOWN
    """With `before`, the file's text. Where that is not known whole, `UNKNOWN` is in it."""


Effect = Execution | Commit | Read | FileChange


def effects_of(action: Action, place: Place) -> list[Effect]:
    """In the order in which they would happen."""
    return list(_Effects(place).of(action))


def patched(patch: str) -> Iterator[Action]:
    """The files that a patch in Codex's format would change."""
    header = r"(?m)^[ \t]*\*\*\* (Add File|Update File|Delete File): (.+)$"
    parts = re.split(header, patch)[1:]
    for verb, path, body in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        lines = body.split("\n")
        old, new = ("".join(f"{x[1:]}\n" for x in lines if x[:1] in (s, " ")) for s in "-+")
        kind: ActionKind = (
            "write" if verb == "Add File" else "edit" if verb == "Update File" else "delete"
        )
        if moved := re.search(r"(?m)^\*\*\* Move to: (.+)$", body):
            yield Action("delete", path.strip())
            path = moved[1]
        yield Action(kind, path.strip(), new, old)


class _Effects:
    """Follows a shell line as it changes the folder, the branch and files."""

    def __init__(self, place: Place) -> None:
        self.place, self.folder = place, place.folder
        self.branch = place.current_branch()
        self.written: dict[Path, str] = {}

    def of(self, action: Action) -> Iterator[Effect]:
        path = self._path(action.subject) if action.kind != "command" else self.folder
        if action.kind == "command":
            for command in shell.parse(action.subject).commands:
                yield from self._of_command(command)
        elif action.kind == "read":
            yield Read(path, [self.branch])
        elif action.kind == "delete":
            yield FileChange(path, [self.branch], "delete")
        elif action.kind == "write":
            yield self._write(path, action.text)
        elif action.kind == "edit":
            yield self._edit(path, action.old, action.text)

    def _of_command(self, command: Command) -> Iterator[Effect]:
        call = call_of(command)
        yield from (Read(path, [self.branch]) for path in self._opened(command, call))
        if not command.wrappers or command.pipeline != command.wrappers[-1].pipeline:
            yield from self._redirections(command)
        yield from self._changes(command, call)
        yield Execution(command, branches(call, self.branch))
        message = commit_message(call, command.stdin, lambda name: self._text(self._path(name)))
        if message is not None:
            yield Commit(message, [self.branch])
        self.branch = branch_after(call, self.branch)
        if call.program in ("cd", "pushd") and call.operands:
            self.folder = self._path(call.operands[0])

    def _opened(self, command: Command, call: Invocation) -> Iterator[Path]:
        """What the command's words would name, were they paths."""
        words = list(command.reads)
        if call.name not in (*PRINTERS, "git check-ignore"):
            named = {value for name, value in call.options if re.search(_NAMING_OPTIONS, name)}
            operands = call.operands[call.program == "git" :]
            if call.name in SEARCHERS and not call.has("-e", "-f", "--regexp"):
                named |= {*[word for word in operands if not word.isdigit()][:1]}
            values = (word.partition("=")[2] for word in command.words[1:])
            words += [word for word in (*operands, *values) if word not in named]
        return self._paths(words, command)

    def _redirections(self, command: Command) -> Iterator[FileChange]:
        yield from (self._write(self._path(name), command.output) for name in command.writes)
        yield from (self._append(self._path(name), command.output) for name in command.appends)

    def _changes(self, command: Command, call: Invocation) -> Iterator[Effect]:
        operands = call.operands[call.program == "git" :]
        if call.name in _REMOVERS and not call.has("--cached"):
            yield from (
                FileChange(p, [self.branch], "delete") for p in self._paths(operands, command)
            )
        elif call.name in (*_MOVERS, "cp", "ln", "install") and len(operands) > 1:
            target = self._path(operands[-1])
            into = operands[2:] or operands[-1].endswith("/") or self.place.is_folder(target)
            for source in self._paths(operands[:-1], command):
                yield self._touch(target / source.name if into else target)
                if call.name in _MOVERS:
                    yield FileChange(source, [self.branch], "delete")
        elif call.name in _TOUCHERS:
            touched = operands[call.name.startswith("ch") :]  # the first is a mode or an owner
            yield from map(self._touch, self._paths(touched, command))
        elif call.name == "tee":
            save = self._append if call.has("-a", "--append") else self._write
            yield from (save(path, command.stdin) for path in self._paths(operands, command))
        elif call.name in ("sed", "perl") and call.has("--in-place", "-i"):
            script, *files = [word for word in operands if word] or [""]
            swap = re.match(r"(?s)[\d,$]*s(.)(.*?)(?<!\\)\1(.*?)(?<!\\)\1", script)
            old, new = swap.group(2, 3) if swap else ("", "")
            yield from (self._edit(path, old, new) for path in self._paths(files, command))
        elif call.name in ("apply_patch", "applypatch"):
            for action in patched("".join(operands) or command.stdin):
                yield from self.of(action)

    def _write(self, path: Path, text: str) -> FileChange:
        change = self._touch(path)._replace(before=self._text(path) or "", after=text)
        self.written[path] = text
        return change

    def _append(self, path: Path, text: str) -> FileChange:
        return self._write(path, (self._text(path) or "") + text)

    def _edit(self, path: Path, old: str, new: str) -> FileChange:
        whole = self._text(path)
        if whole is not None and old and old in whole:
            return self._write(path, whole.replace(old, new, 1))
        return FileChange(path, [self.branch], "modify", old, f"{new}\n{UNKNOWN}")

    def _touch(self, path: Path) -> FileChange:
        exists = path in self.written or self.place.exists(path)
        return FileChange(path, [self.branch], "modify" if exists else "create")

    def _text(self, path: Path) -> str | None:
        return self.written[path] if path in self.written else self.place.read(path)

    def _path(self, word: str) -> Path:
        return globs.located(word, self.folder)

    def _paths(self, words: Sequence[str], command: Command) -> Iterator[Path]:
        """With wildcards expanded, as the shell would. `.env*` also counts as `.env`."""
        for word in words:
            if not word or "\n" in word or word.startswith("/dev/"):
                continue
            yield (path := self._path(word))
            if re.search(r"[*?\[]", word) and word not in command.quoted:
                stem = path.name.replace("*", "")
                if re.match(r"[^*?]", path.name) and fnmatchcase(stem, path.name):
                    yield path.with_name(stem) if stem.strip(".") else path
                if self.place.files is None:
                    found = glob.iglob(str(path))  # noqa: PTH207  (as the shell: no hidden files)
                    yield from map(Path, islice(found, MOST_EXPANDED))
