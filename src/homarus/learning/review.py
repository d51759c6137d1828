"""One inbox for everything that awaits the owner."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from homarus.errors import HomarusError
from homarus.learning import adoption, operations, upkeep
from homarus.learning import known as knowledge
from homarus.learning.apply import apply
from homarus.learning.known import Known
from homarus.learning.operations import AddFact, AddRule, Edit, Rewrite
from homarus.learning.receipts import Receipt, describe, headline
from homarus.learning.rewording import reworded
from homarus.skills import review as skills
from homarus.store import proposals
from homarus.store.evidence import said_now
from homarus.store.history import History
from homarus.store.home import Workspace
from homarus.store.proposals import Proposal, StaleError
from homarus.store.text import wording

SIDES = ("newer", "older", "both")
_FROM_WORDS = ("fact", "teaching", "rule", "lesson-conflict")


def waiting(workspace: Workspace) -> list[Proposal]:
    """Those whose base has changed are closed, and not shown."""
    adoption.propose_changes(workspace)
    upkeep.propose(workspace)
    pending = proposals.with_status(workspace)
    known = knowledge.everything(workspace) if pending else []
    by_id = {entry.id: entry for entry in known}
    for proposal in pending:
        if _changed(proposal.payload.get("base", {}) if _is_ours(proposal) else {}, by_id):
            proposals.close(workspace, proposal.id, "stale")
    return proposals.with_status(workspace)


def sides(proposal: Proposal) -> list[str]:
    """For a conflict, what `accept` may keep other than the newer side."""
    return list(proposal.payload.get("choices", ()))


def accept(
    workspace: Workspace,
    proposal_id: str,
    text: str | None = None,
    *,
    keep: str = "newer",
    until: str = "",
) -> Receipt:
    """Apply a proposal, in the owner's own words if they give any, or settle it for one side."""
    proposal = proposals.find_pending(workspace, proposal_id)
    if keep != "newer" and keep not in sides(proposal):
        raise HomarusError(f"Proposal {proposal_id} has no side {keep!r} to keep.")
    try:
        if _is_ours(proposal):
            return _apply(workspace, proposal, _edits(workspace, proposal, text, keep, until))
        change = skills.HANDLERS[proposal.kind](workspace, proposal, text)
    except StaleError:
        proposals.close(workspace, proposal_id, "stale")
        raise
    summary = History(workspace.home.root).find(change).summary if change else "Accepted."
    return Receipt(summary, change, proposal_id)


def reject(workspace: Workspace, proposal_id: str) -> None:
    """Nothing changes, so both sides of a conflict stay. It is not asked again."""
    proposals.close(workspace, proposals.find_pending(workspace, proposal_id).id, "rejected")


def show(proposal: Proposal) -> str:
    said = (f"  “{e.quote}” ({e.date[:10]}, {e.source})" for e in proposal.evidence if e.quote)
    lines = [f"{proposal.id} [{proposal.kind}] {proposal.summary}", proposal.diff, *said]
    if others := sides(proposal):
        lines.append(f"  Or accept it with --keep {' or --keep '.join(others)}.")
    return "\n".join(lines)


def _is_ours(proposal: Proposal) -> bool:
    return proposal.kind not in skills.HANDLERS


def _edits(
    workspace: Workspace, proposal: Proposal, text: str | None, keep: str, until: str
) -> list[Edit]:
    payload = proposal.payload
    edits = operations.from_json(
        payload["operations"] if keep == "newer" else payload["choices"][keep]
    )
    if proposal.kind not in _FROM_WORDS:  # the owner's decision is all the evidence that there is
        said = said_now(payload.get("text") or "Decided in review.", "review")
        edits = [replace(edit, evidence=said) for edit in edits]
    if text is not None:
        edits = reworded(workspace, edits, payload.get("text", ""), text)
    if until:
        edits = [
            replace(e, expires=until) if isinstance(e, AddFact | Rewrite) else e for e in edits
        ]
    return edits


def _apply(workspace: Workspace, proposal: Proposal, edits: Sequence[Edit]) -> Receipt:
    with workspace.transaction("") as files:
        proposals.find_pending(workspace, proposal.id)  # again, now that nobody else can decide
        known = knowledge.everything(workspace, files)
        if changed := _changed(proposal.payload["base"], {entry.id: entry for entry in known}):
            raise StaleError(
                f"“{changed}” has changed since this was proposed, so nothing was done."
            )
        for edit in edits:
            if isinstance(edit, AddFact | AddRule) and _is_there(edit, known):
                raise StaleError(f"“{edit.text}” is there already, so nothing was done.")
        if not edits:  # keeping things as they are must last, as a rejection does
            proposals.mark(files, proposal.id, "rejected")
            return Receipt("Kept as it is.", id=proposal.id)
        outcomes = apply(files, workspace, edits)
        files.summary = describe(outcomes)
        proposals.mark_accepted(files, proposal.id)
    return Receipt(files.summary, files.id, headline(outcomes).id)


def _changed(base: Mapping[str, Mapping[str, Any]], known: Mapping[str, Known]) -> str:
    """The text that an entry had, if it is no longer as it was."""
    for entry_id, was in base.items():
        entry = known.get(entry_id)
        if entry is None or not was.items() <= (entry.state | {"date": entry.date}).items():
            return str(was["text"])
    return ""


def _is_there(new: AddFact | AddRule, known: Sequence[Known]) -> bool:
    kind = "fact" if isinstance(new, AddFact) else "rule"
    alike = (entry for entry in known if (entry.kind, entry.scope) == (kind, new.scope))
    return any(wording(entry.text) == wording(new.text) for entry in alike)
