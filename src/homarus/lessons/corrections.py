"""`self-improving/corrections.md`: every occurrence, in the user's words, under its day."""

from collections import Counter

from homarus.store.cache import read_parsed
from homarus.store.evidence import Evidence
from homarus.store.home import Workspace
from homarus.store.names import Source, new_id
from homarus.store.transaction import Transaction
from homarus.text import items
from homarus.text.strings import clip

FILE = "self-improving/corrections.md"


def add(
    files: Transaction,
    workspace: Workspace,
    said: Evidence,
    kind: str,
    lesson_id: str,
    corrected_turn: str,
) -> None:
    reply = corrected_turn and str(Source(said.session, corrected_turn))
    meta = {"id": new_id("k"), "date": said.date[:10], "kind": kind, "lesson": lesson_id}
    line = items.render(
        f"[{said.date[11:16]}] {clip(said.quote, 500)}",
        [*meta.items(), ("source", said.source), ("reply", reply)],
    )
    files.edit(
        workspace.root / FILE,
        lambda document: items.add(document or "# Corrections\n", line, said.date[:10]),
    )


def quotes(files: Transaction, workspace: Workspace, lesson_id: str) -> dict[str, str]:
    """The user's words for one lesson, by source."""
    lines = (line for line in files.read(workspace.root / FILE).split("\n") if lesson_id in line)
    return {i.get("source"): i.text.partition("] ")[2] for i in items.parse("\n".join(lines))}


def logged(workspace: Workspace) -> list[items.Item]:
    """Each has its `lesson`, and in `reply` the turn that was corrected, if that is known."""
    return read_parsed(workspace.root / FILE, items.parse)


def corrected_turns(workspace: Workspace) -> set[str]:
    return {reply_of(item).turn for item in logged(workspace)} - {""}


def reply_of(correction: items.Item) -> Source:
    """The reply that was corrected. After a command, only its turn is known."""
    stored = Source.parse(correction.get("reply"))
    return stored if stored.turn else Source("", correction.get("reply"))


def by_day(workspace: Workspace) -> Counter[str]:
    """How often the owner had to correct the agent."""
    return Counter(
        i.get("date") for i in logged(workspace) if i.get("kind") in ("correction", "knowledge_gap")
    )
