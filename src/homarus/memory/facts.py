"""Facts: the lines of `MEMORY.md`, `USER.md` and `SOUL.md`."""

from typing import Literal, NamedTuple

from homarus.errors import HomarusError
from homarus.store import clock, items
from homarus.store.home import Workspace
from homarus.store.text import one_line, read_parsed, wording

File = Literal["MEMORY.md", "USER.md", "SOUL.md"]
FILES: tuple[File, ...] = ("MEMORY.md", "USER.md", "SOUL.md")
UNFILED = "Notes"
MAX_CHARACTERS = 10_000


class Fact(NamedTuple):
    file: File
    item: items.Item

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


def in_file(workspace: Workspace, file: File) -> list[Fact]:
    return [Fact(file, item) for item in read_parsed(workspace.root / file, items.parse)]


def all_facts(workspace: Workspace) -> list[Fact]:
    """In file order. Of `SOUL.md`, only the lines that were learned."""
    facts = [fact for file in FILES for fact in in_file(workspace, file)]
    return [fact for fact in facts if fact.file != "SOUL.md" or fact.item.get("id")]


def find(workspace: Workspace, fact_id: str) -> Fact | None:
    return next((f for file in FILES for f in in_file(workspace, file) if f.id == fact_id), None)


def checked_text(text: str) -> str:
    """The text as one line, if it can be a fact."""
    if not wording(text[: MAX_CHARACTERS + 1]):
        raise HomarusError("There is nothing to remember: the text has no words.")
    if len(text) > MAX_CHARACTERS:
        raise HomarusError(
            f"A fact holds at most {MAX_CHARACTERS:,} characters. Use `homarus import` for notes."
        )
    return one_line(text)
