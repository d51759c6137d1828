"""Facts: one line each, in the file of their scope.

Personal facts are in `MEMORY.md`, `USER.md` and `SOUL.md`. Each project has a file of its own,
and one more holds the facts that every agent knows.
"""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from homarus.errors import HomarusError
from homarus.lessons.scope import AGENT, GLOBAL, Scope, file_of
from homarus.store import clock, items
from homarus.store.folders import originals
from homarus.store.home import GLOBAL_FACTS, PROJECT_FACTS, Workspace
from homarus.store.text import one_line, read_parsed, slug, wording

if TYPE_CHECKING:
    from homarus.store.transaction import Transaction

File = Literal["MEMORY.md", "USER.md", "SOUL.md"]
FILES: tuple[File, ...] = ("MEMORY.md", "USER.md", "SOUL.md")
UNFILED = "Notes"
ABOUT_WORK = ("How I work", "工作方式")
"""Personal facts under this heading are given to coding clients too."""
MAX_CHARACTERS = 10_000


class Fact(NamedTuple):
    path: Path
    item: items.Item
    scope: Scope = AGENT

    @property
    def file(self) -> str:
        return self.path.name

    @property
    def id(self) -> str:
        return self.item.id("f")

    @property
    def text(self) -> str:
        return self.item.text

    @property
    def topic(self) -> str:
        return self.item.heading

    @property
    def date(self) -> str:
        return self.item.get("date")

    @property
    def source(self) -> str:
        return self.item.get("source")

    @property
    def inferred(self) -> bool:
        return bool(self.item.get("inferred"))

    @property
    def expired(self) -> bool:
        last_day = self.item.get("expires")
        return bool(last_day) and last_day < clock.today()


def path_of(workspace: Workspace, scope: Scope, file: File = "MEMORY.md") -> Path:
    if scope == GLOBAL:
        return workspace.home.root / GLOBAL_FACTS
    if scope.kind != "project":
        return workspace.root / file
    return file_of(workspace.root / PROJECT_FACTS, scope.name)


def scope_of(file: str) -> Scope:
    """Of the facts in a file, by the name that recall gives it."""
    folder, _, name = file.rpartition("/")
    if folder == PROJECT_FACTS:
        return Scope("project", slug(name.removesuffix(".md")))
    return GLOBAL if file == GLOBAL_FACTS else AGENT


def is_about_work(topic: str) -> bool:
    return wording(topic) in map(wording, ABOUT_WORK)


def added(document: str, lines: str | Sequence[str], topic: str) -> str:
    """With these lines. No file ends under `ABOUT_WORK`, or whatever is appended would be work."""

    def closed(text: str) -> str:
        last = re.findall(r"^#{2,6} +(.*)", text, re.MULTILINE)[-1:]
        return f"{text.rstrip()}\n\n## {UNFILED}\n" if last and is_about_work(last[0]) else text

    return closed(items.add(document if topic else closed(document), lines, topic))


def all_facts(workspace: Workspace, files: "Transaction | None" = None) -> list[Fact]:
    """In file order, personal ones first. With `files`, as that transaction has them.

    Of `SOUL.md`, only the lines that were learned.
    """
    folder = workspace.root / PROJECT_FACTS
    edited = files.edited if files else set()
    projects = sorted({*originals(folder), *(path for path in edited if path.parent == folder)})
    places = [
        *((workspace.root / file, AGENT) for file in FILES),
        (path_of(workspace, GLOBAL), GLOBAL),
        *((path, Scope("project", slug(path.stem))) for path in projects),
    ]
    found = []
    for path, scope in places:
        if files and path in edited:
            lines = items.parse(files.read(path))
        else:
            lines = read_parsed(path, items.parse)
        is_soul = scope == AGENT and path.name == "SOUL.md"
        found += [Fact(path, item, scope) for item in lines if item.get("id") or not is_soul]
    return found


def find(workspace: Workspace, fact_id: str) -> Fact | None:
    return next((fact for fact in all_facts(workspace) if fact.id == fact_id), None)


def checked_text(text: str) -> str:
    """The text as one line, if it can be a fact."""
    if not wording(text[: MAX_CHARACTERS + 1]):
        raise HomarusError("There is nothing to remember: the text has no words.")
    if len(text) > MAX_CHARACTERS:
        raise HomarusError(
            f"A fact holds at most {MAX_CHARACTERS:,} characters. Use `homarus import` for notes."
        )
    return one_line(text)
