"""Storing, changing and retiring facts. None needs a model, and `remember` uses one if it can."""

from dataclasses import replace
from pathlib import Path

from homarus.commands.result import Result, changed, checked_day
from homarus.errors import HomarusError
from homarus.language import say
from homarus.learning import owner
from homarus.learning.findings import Known
from homarus.learning.operations import AddFact, Edit, Refile, Retire, Rewrite, SetCard
from homarus.lessons.patterns import cues
from homarus.memory import facts
from homarus.store.evidence import said_now
from homarus.store.home import Workspace
from homarus.store.names import new_id
from homarus.store.proposals import StaleError
from homarus.store.receipts import Receipt
from homarus.store.scope import AGENT, Scope
from homarus.text import items


def remember(
    workspace: Workspace,
    text: str,
    scope: Scope = AGENT,
    *,
    topic: str = "",
    until: str = "",
    replaces: str | None = None,
    always: bool = False,
) -> Result[dict[str, str]]:
    """With `replaces`, the fact keeps its place unless a project or the global scope is named."""
    if scope.kind == "domain":
        raise HomarusError("A fact is personal, of one project or global. File it with --topic.")
    if replaces is not None:
        moved_to = None if scope == AGENT else scope
        return edit_fact(
            workspace, replaces, text, moved_to, topic=topic, until=until, always=always
        )
    text = facts.checked_text(workspace.home.redact(text))
    last_day = checked_day(until) or cues.stated_end(text)
    command = replace(
        owner.finding_of("fact", text, scope, "remember"),
        topic=topic,
        expires=last_day,
        always="owner" if always else "",
    )
    return _stored(owner.teach(workspace, command))


def edit_fact(
    workspace: Workspace,
    fact_id: str,
    text: str,
    scope: Scope | None = None,
    *,
    topic: str = "",
    until: str = "",
    always: bool = False,
    seen: str | None = None,
) -> Result[dict[str, str]]:
    """It keeps its ID, unless it moves to another `scope`.

    `seen` is the text that the owner was looking at; a newer one is not overwritten.
    """
    from homarus.learning.review import last_day_after

    text = facts.checked_text(workspace.home.redact(text))
    said = said_now(text, "edit")

    def edits(fact: Known) -> list[Edit]:
        last_day = checked_day(until) or last_day_after(fact.text, fact.expires, text)
        is_moved = scope is not None and scope != fact.scope
        fact_id = new_id("f") if is_moved else fact.id
        marked = [SetCard(fact_id, said, None, "owner")] if always else []
        if scope and is_moved:
            added = AddFact(fact_id, said, text, scope, topic=topic, expires=last_day)
            return [Retire(fact.id, said), added, *marked]
        moved = [Refile(fact.id, said, topic)] if topic else []
        return [*moved, Rewrite(fact.id, said, text, expires=last_day), *marked]

    return _stored(owner.edit(workspace, "fact", fact_id, edits, None if seen is None else [seen]))


def retire_fact(workspace: Workspace, fact_id: str) -> Result[dict[str, str]]:
    """Unlike with `forget`, it stays in the history."""
    return _stored(owner.retire(workspace, "fact", fact_id))


def edit_line(
    workspace: Workspace, path: Path, line_id: str, text: str, *, seen: str
) -> Result[None]:
    """A line that is no fact, such as one of a daily log."""
    text = facts.checked_text(text)
    with workspace.transaction(say("Edit a line of {}", path.name)) as files:
        document = files.read(path)
        same = (
            item for item in items.parse(document) if (item.id("f"), item.text) == (line_id, seen)
        )
        if (line := next(same, None)) is None:
            raise StaleError("That line has changed in the meantime, so nothing was saved.")
        meta = [("id", line_id), *(pair for pair in line.meta if pair[0] != "id")]
        files.write(path, items.rewrite(document, line, text, meta))
    return changed(files.summary, files.id)


def _stored(receipt: Receipt) -> Result[dict[str, str]]:
    return Result({"id": receipt.id, "change": receipt.change}, receipts=[receipt], id=receipt.id)
