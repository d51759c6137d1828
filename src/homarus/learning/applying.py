"""Phase two: decisions become changes, and only then do their turns leave the queue."""

import dataclasses
from collections.abc import Mapping, Sequence

from homarus.learning.findings import Decision, Edit
from homarus.lessons import teaching
from homarus.lessons.phrasing import checks_for
from homarus.lessons.scope import Scope
from homarus.lessons.shortlist import Comparison
from homarus.lessons.teaching import Prepared, Teaching
from homarus.memory import claims, facts
from homarus.memory.editing import Receipt, describe
from homarus.memory.operations import Add, Editor, Retire, Supersede
from homarus.models.client import Models
from homarus.skills import workshop
from homarus.store import daily_log, proposals, queue
from homarus.store.evidence import said_now
from homarus.store.home import Workspace
from homarus.store.proposals import Proposal
from homarus.store.queue import Turn
from homarus.store.text import wording

MOST_REPLACED_SHARE = 0.25
ALWAYS_REPLACEABLE = 3
UNTRUSTED = "it came through a client that you have not marked as trusted"


async def apply(
    models: Models, decided: Mapping[Turn, list[Decision]], *, label: str = ""
) -> list[Receipt]:
    """With a `label`, as in Dream, the facts make one change; otherwise each makes its own.

    Safe to repeat after a crash: what a turn has taught already is not counted again.
    """
    workspace, receipts = models.workspace, []
    edits = []
    for turn, decisions in decided.items():
        for decision in decisions:
            if isinstance(decision, Edit):
                edits.append(
                    (
                        turn,
                        Edit(decision.operation, UNTRUSTED)
                        if turn.origin == "client"
                        else decision,
                    )
                )
            elif turn.origin == "client":
                receipts += propose_teaching(workspace, decision, UNTRUSTED)
            else:
                receipts += await _teach(models, turn, decision, label)
    edits = _guarded(workspace, edits)
    groups = [[edit] for edit in edits] if edits and not label else [edits]
    for group in groups:
        receipts += _edit_facts(
            workspace, group, label, list(decided) if group is groups[-1] else []
        )
    return receipts


def propose_teaching(workspace: Workspace, lesson: Teaching, why: str) -> list[Receipt]:
    proposal_id = proposals.propose(
        workspace,
        "teaching",
        about=wording(lesson.text),
        summary=f"Learn “{lesson.text}” as a {lesson.kind.replace('_', ' ')}? Asked because {why}.",
        diff=f"+ {lesson.text}",
        evidence=[lesson.evidence],
        payload={
            "text": lesson.text,
            "kind": lesson.kind,
            "scope": [lesson.scope.kind, lesson.scope.name],
        },
    )
    return [Receipt(f"Waiting in review: {lesson.text}", id=proposal_id)] if proposal_id else []


def accept_teaching(workspace: Workspace, proposal: Proposal, text: str | None) -> str:
    fields = proposal.payload
    said = said_now(text, "review") if text else proposal.evidence[0]
    lesson = Teaching(fields["kind"], text or fields["text"], said, Scope(*fields["scope"]))
    prepared = Prepared(lesson, checks_for(lesson.text), Comparison(), frozenset())
    with workspace.transaction("") as files:
        files.summary = teaching.apply(files, workspace, prepared).receipt
        proposals.mark_accepted(files, proposal.id)
    return files.id


async def _teach(models: Models, turn: Turn, lesson: Teaching, label: str) -> list[Receipt]:
    workspace = models.workspace
    prepared = await teaching.prepare(workspace, lesson, models)
    with workspace.transaction("") as files:
        if not queue.is_pending(workspace, turn.id):
            return []
        outcome = teaching.apply(files, workspace, prepared)
        files.summary = label + outcome.receipt
        files.turns.append(turn.id)
    if files.id and lesson.corrected_turn and lesson.kind != "feature":
        workshop.note_correction(workspace, lesson.corrected_turn, lesson.evidence, lesson.text)
    return [Receipt(outcome.receipt, files.id, outcome.id)]


def _guarded(workspace: Workspace, edits: list[tuple[Turn, Edit]]) -> list[tuple[Turn, Edit]]:
    """A run that would replace or drop much of the memory asks first."""
    replaced = {
        e.operation.fact_id for _, e in edits if isinstance(e.operation, Supersede | Retire)
    }
    if len(replaced) <= ALWAYS_REPLACEABLE:
        return edits
    by_file = (facts.in_file(workspace, file) for file in facts.FILES)
    if all(
        sum(f.id in replaced for f in known) <= MOST_REPLACED_SHARE * len(known)
        for known in by_file
    ):
        return edits
    doubt = f"this run would change {len(replaced)} facts at once"
    return [
        (
            turn,
            dataclasses.replace(edit, doubt=doubt)
            if isinstance(edit.operation, Supersede | Retire)
            else edit,
        )
        for turn, edit in edits
    ]


def _edit_facts(
    workspace: Workspace, edits: Sequence[tuple[Turn, Edit]], label: str, finished: Sequence[Turn]
) -> list[Receipt]:
    results = []
    with workspace.transaction("") as files:
        editor = Editor(files, workspace)
        for turn, edit in edits:
            if queue.is_pending(workspace, turn.id) and not _stored_by_tool(workspace, edit):
                result = editor.apply(edit.operation, reviewed=False, doubt=edit.doubt)
                results.append(result)
                if result.event in ("added", "superseded", "retired"):
                    daily_log.add(files, workspace.root, describe(result), edit.operation.evidence)
        made = [describe(result) for result in results if result.changed]
        files.summary = (
            label + "; ".join(made[:2]) + (f" (and {len(made) - 2} more)" if made[2:] else "")
        )
        queue.finish(files, (turn.id for turn in finished))
    return [
        Receipt(
            describe(result),
            files.id if result.changed else "",
            result.id,
        )
        for result in results
        if result.text
    ]


def _stored_by_tool(workspace: Workspace, edit: Edit) -> bool:
    """The chat model may have called `remember` in this very turn, in other words."""
    add = edit.operation
    return isinstance(add, Add) and any(
        fact.source == add.evidence.source and claims.share_of_terms(add.text, fact.text) >= 0.6
        for fact in facts.all_facts(workspace)
    )
