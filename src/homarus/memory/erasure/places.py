"""What each file of a home is to `forget`, which edits only what Homarus keeps for itself."""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple

from homarus.memory.facts import UNFILED
from homarus.store import folders
from homarus.store.home import TEMPLATES, Home

Role = Literal["notes", "evidence", "transcript", "summaries", "skill", "foreign"]
"""A "skill" is its instructions. Code, working files and outside notes are "foreign"."""

_AGENT = r"(?:removed/c-\w+/)?(?:(?:agents|removed)/[^/]+|global)"
_ROLES: dict[str, Role] = {
    rf"{_AGENT}/work/.*|.*/(?:node_modules|\.venv|\.git)/.*": "foreign",
    r"(?:.*/)?skills/(?:.*/(?:SKILL|skill)|[^/]+)\.md": "skill",
    r"(?:.*/)?skills/.*": "foreign",
    rf"{_AGENT}/sessions/.*\.jsonl": "transcript",
    rf"{_AGENT}/memory/evidence/.*\.jsonl": "evidence",
    rf"{_AGENT}/memory/history[^/]*\.jsonl": "summaries",
    r".*/.*\.(?i:md|markdown|txt)(?:\.(?:bak|orig|old)|~)?": "notes",
}
_ENTRIES = re.compile(
    rf"{_AGENT}/(?:[A-Z]+|rules|memory/facts(?:/.+)?|self-improving/.+|\.learnings/.+)\.md"
)
_FORMAT = re.compile(
    r'<!-- id:[^<>]* -->|"(?:source|event)": "[^"]*"|"\w+": |\d{4}-\d\d-\d\d\S*|^[A-Z]\w+: [\w-]+$',
    re.MULTILINE,
)
_DERIVED = re.compile(r"state\.sqlite.*|\.git|cache|locks")


class HomeFile(NamedTuple):
    name: str
    """In the home."""
    path: Path
    role: Role


@cache
def role_of(name: str) -> Role:
    return next(
        (role for pattern, role in _ROLES.items() if re.fullmatch(pattern, name)), "foreign"
    )


def holds_entries(name: str) -> bool:
    return _ENTRIES.fullmatch(name) is not None


def every(home: Home) -> Iterator[HomeFile]:
    """A linked file is someone's outside note, unless it is the very file of facts or rules."""
    tops = sorted(path for path in home.root.iterdir() if not _DERIVED.fullmatch(path.name))
    yield from (HomeFile(path.name, path, "foreign") for path in tops if path.is_file())
    for name, entry in folders.walk(home.root, tuple(path.name for path in tops)):
        if entry.is_file() and not (entry.is_symlink() and role_of(name) == "foreign"):
            is_outside = entry.is_symlink() and role_of(name) in ("notes", "skill")
            role = "foreign" if is_outside and not holds_entries(name) else role_of(name)
            yield HomeFile(name, Path(entry.path), role)


@cache
def template_lines() -> frozenset[str]:
    """What every home holds, which is nobody's secret."""
    lines = (line for path in TEMPLATES.iterdir() for line in path.read_text("utf-8").split("\n"))
    titles = ("Rules", "Corrections", "Examples", "Learnings", "Errors", "Wiki", "Archive")
    return frozenset([*filter(None, lines), f"## {UNFILED}", *(f"# {title}" for title in titles)])


def without_format(text: str) -> str:
    """A file, a row or a commit message, without what Homarus's templates and formats put there."""
    return _FORMAT.sub("", "\n".join(x for x in text.split("\n") if x not in template_lines()))
