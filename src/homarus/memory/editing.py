"""The only edits that a fact's line undergoes, each with its evidence. No model rewrites a file."""

from collections.abc import Sequence
from pathlib import Path

from homarus.lessons.scope import AGENT, Scope
from homarus.memory import facts
from homarus.memory.facts import Fact, File
from homarus.store import evidence, items
from homarus.store.echoes import turns_echoing, values_of
from homarus.store.evidence import Evidence, Step
from homarus.store.home import Workspace
from homarus.store.proposals import StaleError
from homarus.store.terms import terms
from homarus.store.text import wording
from homarus.store.transaction import Transaction

_REWRITTEN_KEYS = ("id", "date", "source", "expires", "inferred")


def add(
    files: Transaction,
    workspace: Workspace,
    step: Step,
    scope: Scope,
    file: File,
    *,
    topic: str = "",
    expires: str = "",
    inferred_from: Sequence[Evidence] = (),
) -> None:
    meta = [*_keys(step.id, step.evidence, expires), ("inferred", "yes" if inferred_from else "")]
    if scope == AGENT and file == "MEMORY.md":
        topic = topic or facts.UNFILED
    title = "" if scope == AGENT else f"# Facts for {scope.name or 'every agent'}\n"
    line = items.render(step.text, meta)
    files.edit(
        facts.path_of(workspace, scope, file), lambda old: facts.added(old or title, line, topic)
    )
    earlier = [step._replace(evidence=said) for said in inferred_from]
    evidence.record(files, scope.folder(workspace), *earlier, step)


def rewrite(
    files: Transaction, workspace: Workspace, fact: Fact, text: str, said: Evidence, expires: str
) -> None:
    """It keeps its ID, and `why` shows both versions."""
    others = [pair for pair in fact.item.meta if pair[0] not in _REWRITTEN_KEYS]
    meta = [*_keys(fact.id, said, expires), *others]
    files.edit(fact.path, lambda document: items.rewrite(document, fact.item, text, meta))
    _record_end(files, workspace, fact, Step(fact.id, "superseded", text, said))


def remove(files: Transaction, workspace: Workspace, fact: Fact, said: Evidence) -> None:
    """Unlike `forget`, it stays in the history."""
    files.edit(fact.path, lambda document: items.replace(document, fact.item, None))
    _record_end(files, workspace, fact, Step(fact.id, "retired", fact.text, said))


def refile(files: Transaction, fact: Fact, topic: str) -> None:
    if wording(fact.topic) != wording(topic):
        document = files.read(fact.path)
        lines = document.split("\n")[fact.item.start : fact.item.end]
        files.write(fact.path, facts.added(items.replace(document, fact.item, None), lines, topic))


def edit_line(workspace: Workspace, path: Path, line_id: str, text: str, *, seen: str) -> str:
    """A line that is no fact, such as one of a daily log. Returns the change's ID."""
    text = facts.checked_text(text)
    with workspace.transaction(f"Edit a line of {path.name}") as files:
        document = files.read(path)
        same = (
            item for item in items.parse(document) if (item.id("f"), item.text) == (line_id, seen)
        )
        if (line := next(same, None)) is None:
            raise StaleError("That line has changed in the meantime, so nothing was saved.")
        meta = [("id", line_id), *(pair for pair in line.meta if pair[0] != "id")]
        files.write(path, items.rewrite(document, line, text, meta))
    return files.id


def _keys(fact_id: str, said: Evidence, expires: str) -> list[tuple[str, str]]:
    return [
        ("id", fact_id),
        ("date", said.date[:10]),
        ("source", said.source),
        ("expires", expires),
    ]


def _record_end(files: Transaction, workspace: Workspace, fact: Fact, step: Step) -> None:
    folder = fact.scope.folder(workspace)
    if fact.item.hand_written:  # so that `why` still shows this version afterwards
        written = Evidence(fact.text, step.evidence.date, fact.file)
        evidence.record(files, folder, Step(fact.id, "added", fact.text, written))
    new = step.text if step.event == "superseded" else ""
    repeats = _turns_repeating(workspace, fact, new, step.evidence)
    evidence.record(files, folder, step._replace(outdates=repeats))


def _turns_repeating(workspace: Workspace, old: Fact, new: str, said: Evidence) -> tuple[str, ...]:
    """Other chats that hold the old version and not the new, so that recall can mark them."""
    gone, come = values_of(old.text) - set(terms(new)), values_of(new) - set(terms(old.text))
    if not gone:
        return ()
    found = []
    for turn in turns_echoing(workspace, old.id, old.text, stated=True):
        spoken = {term for message in turn for term in terms(message.content)}
        if gone & spoken and not come & spoken and turn[0].turn != said.turn:
            found.append(turn[0].turn)
    return tuple(found)
