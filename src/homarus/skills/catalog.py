"""Finding skills, and reading a `SKILL.md` as people really publish them.

A skill is named after its folder. The workspace's beat those in `global/`, which beat the
built-in ones. Headers are cached by file stamp, so an unchanged skill costs one `stat`.

The front matter is read one key at a time, so an unquoted colon in the description costs
neither the description nor the requirements beside it.
"""

import os
import re
import shutil
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeGuard

from homarus.errors import EXPECTED, HomarusError, explain
from homarus.language import say
from homarus.store.cache import kept, kept_on_disk
from homarus.store.disk import parse_record, read_text, stamp
from homarus.store.home import Workspace
from homarus.text import markdown
from homarus.text.strings import digest, one_line
from homarus.text.terms import terms

BUILT_IN = Path(__file__).parent / "builtin"
FILE_NAMES = ("SKILL.md", "skill.md", "Skill.md", "SKILL.MD")
MAX_DEPTH = 6
MAX_SKILL_BYTES = 2**20
Level = Literal["workspace", "global", "built-in"]
PRIVATE_MARK = "<!-- homarus:private (delete this line to allow the skill in group chats) -->"
MAX_DESCRIPTION = 1024
MAX_FIELD = 16_000
MAX_TRIGGERS = 60
_NAMESPACES = ("homarus", "openclaw", "clawdbot", "clawdis", "nanobot")
_SYSTEMS = {"mac": "darwin", "macos": "darwin", "osx": "darwin", "windows": "win32"}
_OWN_COMMENT = re.compile(r" ?<!-- (?:id|homarus):[^<>]* -->")
_TRIGGER_LIST = re.compile(
    r"(?i)(?:trigger(?:s| words| phrases)?(?: on)?|keywords|触发词?|关键词) ?[:：](.+)"
)
_ABOUT = re.compile(r"(?i)#+ *(description|overview|about|描述|简介|概述)")


class Header(NamedTuple):
    """All that is kept of a skill until its body is needed."""

    description: str = ""
    declared_name: str = ""
    triggers: Sequence[str] = ()
    programs: Sequence[str] = ()
    any_program: Sequence[str] = ()
    variables: Sequence[str] = ()
    systems: Sequence[str] = ()
    always_listed: bool = False
    owner_only: bool = False
    """Used only when the owner names it."""
    private: bool = False
    """Holds words from private chats."""
    terms: str = ""
    """Its search terms, kept because working them out for every skill would slow each turn."""
    problem: str = ""
    """What is wrong with the file. The skill still loads if it has a description."""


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
        return body_of(read_text(self.path)).replace("{baseDir}", str(self.path.parent))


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


def broken(workspace: Workspace) -> list[Skill]:
    return [skill for skill in _scan(workspace) if skill.header.problem]


def problems(workspace: Workspace) -> list[str]:
    return [
        say("The skill {} {}. Fix or remove it.", skill.file, skill.header.problem)
        for skill in broken(workspace)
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
    if skill := named(_scan(workspace), name):
        raise HomarusError("The skill {} {}. Fix or remove it.", skill.file, skill.header.problem)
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
    path, parser = workspace.home.cache / f"skills-{workspace.name}.json", stamp(__file__)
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
    if path.name not in FILE_NAMES and not split_header(text)[0]:
        return Header()  # a note beside the skills, such as a README
    header = parse_header(text)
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
        wanted = "one of the programs {}" if header.any_program[1:] else "the program {}"
        missing.append(say(wanted, ", ".join(header.any_program)))
    if header.variables:
        missing += [
            say("the variable {}", name) for name in header.variables if not has_variable(name)
        ]
    return tuple(missing)


def split_header(text: str) -> tuple[str, str]:
    """The front matter and the body, without any upload debris around them."""
    lines = re.split(r"\r\n?|\n", text.strip())
    if re.fullmatch(r"-{6,}\w+", lines[0]) and lines[-1] == f"{lines[0]}--" and "" in lines:
        lines = lines[lines.index("") + 1 : -1]
    front, start = markdown.front_matter(lines, lenient=True)
    return front, "\n".join(lines[start:]).strip()


def body_of(text: str) -> str:
    """The instructions, without the comments that Homarus keeps in them."""
    return _OWN_COMMENT.sub("", split_header(text)[1]).strip()


def parse_header(text: str) -> Header:
    front, instructions = split_header(text)
    fields = dict(markdown.fields(front))
    unreadable = []

    def value(key: str) -> Any:
        try:
            return _yaml(fields[key]) if key in fields else None
        except HomarusError:
            unreadable.append(key)
            return None

    metadata = _table(value("metadata"))
    space = next((name for name in _NAMESPACES if name in metadata), "")
    options = metadata | _table(metadata.get(space))
    always = _is_true(options.get("always") or value("always"))
    requires = _table(options.get("requires") or value("requires"))
    # To OpenClaw `always` waives the requirements; to nanobot it keeps the skill in view.
    waived = always and space not in ("", "nanobot")
    requires = {} if waived else requires
    description = _text(fields.get("description", "")) or _opening(instructions)
    in_description = _TRIGGER_LIST.search(description)
    triggers = [
        *_list(options.get("triggers")),
        *(word for key in ("triggers", "trigger", "keywords") for word in _list(value(key))),
        *_list(in_description[1] if in_description else None),
    ]
    systems = [system.lower() for system in _list(options.get("os") or value("os"))]
    problem = (
        say("has YAML that cannot be read under {}", ", ".join(unreadable)) if unreadable else ""
    )
    return Header(
        description=description[:MAX_DESCRIPTION],
        declared_name=_text(fields.get("name", ""))[:200],
        triggers=list(dict.fromkeys(triggers))[:MAX_TRIGGERS],
        programs=_list(requires.get("bins")),
        any_program=_list(requires.get("anyBins")),
        variables=_list(requires.get("env")),
        systems=[_SYSTEMS.get(system, system) for system in systems],
        always_listed=always and not waived,
        owner_only=_is_true(_text(fields.get("disable-model-invocation", ""))),
        private="<!-- homarus:private" in text,
        problem=problem if description else say("has no description and no text to take one from"),
    )


def _yaml(raw: str) -> Any:
    """One field's value, with every scalar as text."""
    if len(raw) > MAX_FIELD:
        raise HomarusError("The field is too long.")
    if as_json := parse_record(raw):
        return as_json
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    try:
        with warnings.catch_warnings(action="ignore"):
            return _table(YAML(typ="base").load(f"field: {raw.expandtabs(2)}")).get("field")
    except (YAMLError, RecursionError, TypeError, ValueError):
        raise HomarusError("The field is not YAML.") from None


def _text(raw: str) -> str:
    """A field that is prose. Unquoted, it is taken as written: `#` and `: ` belong to it."""
    raw = raw.strip()[:MAX_FIELD]
    if raw[:1] in ("'", '"'):
        try:
            quoted = _yaml(raw)
        except HomarusError:
            quoted = raw.strip(raw[0])
        raw = quoted if isinstance(quoted, str) else raw
    text = one_line(re.sub(r"^[>|][-+\d]{0,2}(\s|$)", "", raw))
    return "" if text in ("null", "~") else text


def _opening(instructions: str) -> str:
    """A description for a skill without one: its title and its first paragraph of prose."""
    lines = instructions[:MAX_FIELD].split("\n")
    for fence in reversed(list(markdown.fences(lines))):
        lines[fence.start : fence.end] = [""]
    prose = re.sub(r"(?s)<!--.*?(-->|$)", "", "\n".join(lines))
    titles = [
        t.strip()
        for t in re.findall(r"(?m)^#[ \xa0]+(.+)", prose)
        if t.strip().lower() != "skill.md"
    ]
    about = _ABOUT.search(prose)
    prose = prose[about.end() :].partition("\n")[2] if about else prose
    paragraphs = re.sub(r"(?m)^(#|[-=]{3}|\[?!\[|<).*", "", prose).split("\n\n")
    first = next((paragraph for paragraph in paragraphs if paragraph.strip()), "")
    return one_line(": ".join(filter(None, [*titles[:1], first.strip(" \n>")])))[:400]


def _table(value: Any) -> dict[str, Any]:
    value = parse_record(value) if isinstance(value, str) else value
    return value if isinstance(value, dict) else {}


def _list(value: Any) -> list[str]:
    """From a list, or from one text with commas. An entry may be a table with a `name`."""
    entries = re.split(r"[,;，、；]", value) if isinstance(value, str) else value
    if not isinstance(entries, list):
        return []
    named = (entry.get("name") if isinstance(entry, dict) else entry for entry in entries)
    words = (one_line(name).strip("\"'“”「」 ").rstrip('.。"”') for name in named if _is_text(name))
    return [word for word in words if word]


def _is_text(value: Any) -> TypeGuard[str]:
    return isinstance(value, str) and len(value) <= 200


def _is_true(value: Any) -> bool:
    return value is True or value in ("true", "True", "yes")
