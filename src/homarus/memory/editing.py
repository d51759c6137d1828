"""What the owner does to facts directly: remember, edit, retire, and accept a proposal."""

from pathlib import Path
from typing import Any, NamedTuple

from homarus.errors import HomarusError
from homarus.memory import claims, facts
from homarus.memory.operations import Add, Editor, Operation, Reinforce, Result, Retire, Supersede
from homarus.store import items, proposals
from homarus.store.evidence import Evidence, said_now
from homarus.store.home import Workspace
from homarus.store.proposals import Proposal, StaleError
from homarus.store.text import clip, is_chinese

_VERBS = {
    "added": ("Remembered", "已记住"),
    "reinforced": ("Already known", "已经记得"),
    "known": ("Already known", "已经记得"),
    "superseded": ("Updated", "已更新"),
    "retired": ("Removed", "已移除"),
    "declined": (
        "Not stored, as it is in review or was rejected there",
        "未保存：已在 review 中或已被拒绝",
    ),
    "proposed": ("Waiting in review", "等待你在 review 中确认"),
}


class Receipt(NamedTuple):
    """One line that says what was learned, and the change that undoes it."""

    text: str
    change: str = ""
    id: str = ""

    def with_undo(self, command: str) -> str:
        return f"{self.text} ({command} {self.change})" if self.change else self.text


def describe(result: Result) -> str:
    chinese = is_chinese(result.text)
    line = f"{_VERBS[result.event][chinese]}{'：' if chinese else ': '}{clip(result.text, 50)}"
    if result.expires:
        line += f" [{'有效期至' if chinese else 'until'} {result.expires}]"
    if result.replaced not in ("", result.text):
        line += f" [{'原为' if chinese else 'was'}: {clip(result.replaced, 25)}]"
    return line


def remember(
    workspace: Workspace, text: str, *, topic: str = "", until: str = "", source: str = "remember"
) -> Receipt:
    text = facts.checked_text(workspace.home.redact(text))
    add = Add(text, said_now(text, source), topic=topic, expires=until or claims.stated_end(text))
    return _apply(workspace, add)


def edit(workspace: Workspace, fact_id: str, text: str, *, seen: str | None = None) -> Receipt:
    """`seen` is the text that the owner was looking at; a newer one is not overwritten."""
    text = facts.checked_text(text)
    return _apply(workspace, Supersede(fact_id, text, said_now(text, "edit")), seen)


def edit_line(workspace: Workspace, path: Path, line_id: str, text: str, *, seen: str) -> Receipt:
    """A line that is no fact, such as one of a daily log."""
    text = facts.checked_text(text)
    with workspace.transaction(f"Edit a line of {path.name}") as files:
        document = files.read(path)
        same = (
            item for item in items.parse(document) if (item.id("f"), item.text) == (line_id, seen)
        )
        if (line := next(same, None)) is None:
            raise StaleError("That line has changed in the meantime, so nothing was saved.")
        meta = [("id", line_id), *(pair for pair in line.meta if pair[0] != "id")]
        files.write(path, items.replace(document, line, items.render(text, meta)))
    return Receipt(files.summary, files.id)


def retire(workspace: Workspace, fact_id: str) -> Receipt:
    """Remove a fact. Unlike `forget`, it stays in the history."""
    return _apply(workspace, Retire(fact_id, said_now("", "edit")))


def retire_expired(workspace: Workspace) -> list[Receipt]:
    expired = [f for f in facts.all_facts(workspace) if f.expired and not f.item.hand_written]
    return [_apply(workspace, Retire(fact.id, said_now("", "expiry"))) for fact in expired]


def accept(workspace: Workspace, proposal: Proposal, text: str | None) -> str:
    fields: dict[str, Any] = dict(proposal.payload, evidence=proposal.evidence[0])
    kind, old = fields.pop("operation"), fields.pop("old")
    if text is not None:
        fields["text"] = facts.checked_text(text)
    operation: Operation
    if kind == "Add":
        fields["inferred_from"] = tuple(Evidence(*said) for said in fields["inferred_from"])
        operation = Add(**fields)
    else:
        operation = Supersede(**fields) if "text" in fields else Retire(**fields)
    return _apply(workspace, operation, old or None, proposal.id).change


def confirm(workspace: Workspace, proposal: Proposal, text: str | None) -> str:
    """Accept "is this still true?", or answer it with what is true now."""
    fact_id, old = proposal.payload["fact_id"], proposal.payload["text"]
    said = said_now(text or old, "review")
    operation = (
        Supersede(fact_id, facts.checked_text(text), said) if text else Reinforce(fact_id, said)
    )
    return _apply(workspace, operation, old, proposal.id).change


def _apply(
    workspace: Workspace, operation: Operation, seen: str | None = None, proposal_id: str = ""
) -> Receipt:
    with workspace.transaction("") as files:
        editor = Editor(files, workspace)
        if not isinstance(operation, Add):
            fact = editor.find(operation.fact_id)
            if seen is not None and (fact is None or fact.text != seen):
                raise StaleError("That fact has changed in the meantime, so nothing was saved.")
            if fact is None:
                raise HomarusError(f"There is no fact {operation.fact_id!r}.")
        result = editor.apply(operation, reviewed=True)
        if isinstance(operation, Add) and operation.topic:
            editor.refile(result.id, operation.topic)
        files.summary = describe(result)
        if proposal_id:
            proposals.mark_accepted(files, proposal_id)
    return Receipt(files.summary, files.id, result.id)
