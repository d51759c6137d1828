"""Finding skills. The workspace's beat those in `global/`, which beat the built-in ones.

A skill is named after its folder. Headers are cached by file stamp, in the process and on
disk, so an unchanged skill costs one `stat`.
"""

import os
import shutil
import sys
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any, Literal, NamedTuple

from homarus.errors import EXPECTED, HomarusError, explain
from homarus.language import say
from homarus.skills import document
from homarus.skills.document import Header
from homarus.store.cache import kept, kept_on_disk
from homarus.store.disk import read_text, stamp
from homarus.store.home import Workspace
from homarus.text.strings import digest
from homarus.text.terms import terms

BUILT_IN = Path(__file__).parent / "builtin"
FILE_NAMES = ("SKILL.md", "skill.md", "Skill.md", "SKILL.MD")
MAX_DEPTH = 6
MAX_SKILL_BYTES = 2**20

Level = Literal["workspace", "global", "built-in"]


class Skill(NamedTuple):
    name: str
    file: str
    level: Level
    header: Header
    missing: tuple[str, ...]
    """The programs, variables or system that it needs and that are not here."""

    @property
    def description(self) -> str:
        return self.header.description

    @property
    def available(self) -> bool:
        return not self.missing

    @property
    def path(self) -> Path:
        """Its `SKILL.md`, or its one file."""
        return Path(self.file)

    @property
    def root(self) -> Path:
        """Its folder, or its one file."""
        return self.path.parent if self.path.name in FILE_NAMES else self.path

    def instructions(self) -> str:
        return document.body(read_text(self.path)).replace("{baseDir}", str(self.path.parent))


def folder(workspace: Workspace, level: Level = "workspace") -> Path:
    if level == "built-in":
        return BUILT_IN
    return (workspace.root if level == "workspace" else workspace.home.global_folder) / "skills"


def all_skills(workspace: Workspace) -> list[Skill]:
    """Gated skills included. A broken one is left out, and `problems` names it."""
    winners: dict[str, Skill] = {}
    for skill in _scan(workspace):
        if skill.description:
            winners.setdefault(skill.name.casefold(), skill)
    return list(winners.values())


def problems(workspace: Workspace) -> list[str]:
    return [
        say("The skill {} {}. Fix or remove it.", skill.file, skill.header.problem)
        for skill in _scan(workspace)
        if skill.header.problem
    ]


def named(skills: list[Skill], name: str) -> Skill | None:
    """By its name, or else by the name in its front matter."""
    wanted = name.strip().casefold()
    exact = (skill for skill in skills if skill.name.casefold() == wanted)
    declared = (skill for skill in skills if skill.header.declared_name.casefold() == wanted)
    return (next(exact, None) or next(declared, None)) if wanted else None


def find(workspace: Workspace, name: str, *, broken_too: bool = False) -> Skill:
    if skill := named(_scan(workspace) if broken_too else all_skills(workspace), name):
        return skill
    if broken := named(_scan(workspace), name):
        raise HomarusError("The skill {} {}. Fix or remove it.", broken.file, broken.header.problem)
    raise HomarusError("There is no skill named {!r}. `homarus skills list` lists them.", name)


def _scan(workspace: Workspace) -> list[Skill]:
    levels: tuple[Level, ...] = ("workspace", "global", "built-in")
    found = [
        (level, *one) for level in levels for one in _skill_files(str(folder(workspace, level)))
    ]
    headers = _headers(workspace, {file: stamped for _, _, file, stamped in found})
    has_program = cache(lambda name: shutil.which(name) is not None)
    has_variable = cache(lambda name: bool(workspace.home.config.secret(name)))
    return [
        Skill(name, file, level, headers[file], _missing(headers[file], has_program, has_variable))
        for level, name, file, _ in found
    ]


def _headers(workspace: Workspace, stamps: dict[str, str]) -> dict[str, Header]:
    """By file. Only those that have changed are read, or all once their parser has."""
    path, parser = workspace.home.cache / f"skills-{workspace.name}.json", stamp(document.__file__)
    keys = {file: f"{file} {stamped} {parser}" for file, stamped in stamps.items()}
    all_keys = digest("\n".join(keys.values()))

    def read(earlier: dict[str, Any] | None) -> dict[str, Any]:
        known = earlier or {}
        return {key: known.get(key) or _read_header(Path(file)) for file, key in keys.items()}

    def load() -> dict[str, Header]:
        rows = kept_on_disk(path, all_keys, read)
        return {file: Header(*rows[key]) for file, key in keys.items()}

    return kept(path, all_keys, load)


def _read_header(path: Path) -> Header:
    try:
        if not path.is_file() or path.stat().st_size > MAX_SKILL_BYTES:
            return Header(problem=say("is not a file of at most {} MiB", MAX_SKILL_BYTES >> 20))
        text = read_text(path)
    except EXPECTED as error:
        cause = explain(error).replace(str(path), "it").partition(". ")[0].rstrip(".")
        return Header(problem=say("cannot be read: {}", cause))
    if path.name not in FILE_NAMES and not document.split(text)[0]:
        return Header()  # a note beside the skills, such as a README
    header = document.parse(text)
    name = path.parent.name if path.name in FILE_NAMES else path.stem
    words = terms(" ".join([name, header.description, *header.triggers]))
    return header._replace(terms=" ".join(dict.fromkeys(words)))


def _skill_files(root: str) -> Iterator[tuple[str, str, str]]:
    """Name, file and stamp. Folders without a skill are searched, as in `@owner/slug/`."""
    names: set[str] = set()
    searched: set[str] = set()
    groups = [(root, 1)]
    for group, depth in groups:
        try:
            entries = sorted(os.listdir(group))  # noqa: PTH208  (plain strings are much quicker)
        except OSError:
            continue
        for entry in entries:
            if entry[0] == "." or entry == "node_modules" or not entry.isprintable():
                continue
            path, name = f"{group}/{entry}", entry
            file, stamped = _main_file(path)
            if not stamped and depth == 1 and entry.lower().endswith(".md"):
                file, stamped, name = path, _stamp(path), entry[:-3]
            if stamped:
                yield (path[len(root) + 1 :] if name in names else name), file, stamped
                names.add(name)
            elif depth < MAX_DEPTH and (real := os.path.realpath(path)) not in searched:
                searched.add(real)
                groups.append((path, depth + 1))


def _main_file(path: str) -> tuple[str, str]:
    for name in FILE_NAMES:
        if stamped := _stamp(file := f"{path}/{name}"):
            return file, stamped
    return "", ""


def _stamp(file: str) -> str:
    try:
        return stamp(file)
    except OSError:  # reading it will fail too, and name the cause
        return "unreadable"


def _missing(
    header: Header, has_program: Callable[[str], bool], has_variable: Callable[[str], bool]
) -> tuple[str, ...]:
    missing = []
    if header.systems and sys.platform not in header.systems:
        missing.append(say("the system {}", " or ".join(header.systems)))
    if header.programs:
        missing += [
            say("the program {}", name) for name in header.programs if not has_program(name)
        ]
    if header.any_program and not any(map(has_program, header.any_program)):
        missing.append(say("one of the programs {}", ", ".join(header.any_program)))
    if header.variables:
        missing += [
            say("the variable {}", name) for name in header.variables if not has_variable(name)
        ]
    return tuple(missing)
