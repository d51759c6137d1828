"""What a reading says of the work itself: the diary, a title, and what became of a draft."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

from homarus.checks.actions import Action
from homarus.checks.engine import Trial
from homarus.language import is_chinese, say
from homarus.learning.findings import Finding
from homarus.learning.proofs import fails
from homarus.learning.revisions import SHORTEST_TOKENS, EarlierDraft
from homarus.lessons import domains
from homarus.lessons.examples import NOWHERE
from homarus.memory import diary, samples
from homarus.store import conversations, drafts, queue
from homarus.store.home import Workspace
from homarus.store.queue import QueuedTurn
from homarus.store.receipts import Receipt
from homarus.store.scope import Scope
from homarus.store.transaction import Transaction
from homarus.text.strings import tokens

Fate = Literal["approved", "rewritten", "rejected"]


class JudgedDraft(NamedTuple):
    draft: EarlierDraft
    fate: Fate
    piece: str
    """The text that the owner stands behind, if there is one."""
    scope: Scope
    triggers: tuple[str, ...]


class WorkDone(NamedTuple):
    did: str = ""
    left_open: Sequence[str] = ()
    closes: Sequence[diary.DiaryLine] = ()
    judged: JudgedDraft | None = None
    title: str = ""
    """For the turn's conversation."""


def with_sound_checks(finding: Finding, judged: JudgedDraft | None) -> Finding:
    """Of a lesson from an edit: without any check that the owner's own version would fail.

    Nor one that a reply with no piece in it would fail, or every reply would need a sign-off.
    """
    f = finding
    if not (f.evidence.inferred and judged and judged.piece):
        return f
    actions = (
        Action("reply", text=judged.piece),
        Action("write", judged.draft.file or "draft.md", judged.piece),
        Action("reply", text="好的。" if is_chinese(judged.piece) else "Done."),
    )
    trials, had = [Trial(one, NOWHERE) for one in actions], f.target.checks if f.target else ()
    kept = tuple(c for c in f.checks if c in had or not any(fails(t, [c]) for t in trials))
    if kept == f.checks or not f.proof:
        return replace(f, checks=kept)
    proof = replace(f.proof, checks=kept, examples=f.proof.examples.passed_by(kept), enforced="")
    return replace(f, checks=kept, proof=proof)


def record_work(workspace: Workspace, read: Mapping[QueuedTurn, WorkDone]) -> list[Receipt]:
    """The diary is a change of its own, so that undoing a lesson or a sample leaves it be."""
    # Nobody can vouch for what a stranger or another program says of the work.
    noted = {
        t: work for t, work in read.items() if any(work) and t.origin not in ("client", "import")
    }
    if not noted:
        return []
    with workspace.transaction(say("Write the diary")) as files:
        for turn, work in noted.items():
            if _is_unchanged(workspace, turn):
                _note(files, workspace, turn, work)
    kept = (
        _keep_sample(workspace, turn, work.judged) for turn, work in noted.items() if work.judged
    )
    return [receipt for receipt in kept if receipt]


def _is_unchanged(workspace: Workspace, turn: QueuedTurn) -> bool:
    """False once `forget` has cut words out of it, which the model may have repeated."""
    return queue.find(workspace, turn.id, "pending", "skimmed") == turn


def _note(files: Transaction, workspace: Workspace, turn: QueuedTurn, work: WorkDone) -> None:
    said = turn.evidence("")
    if work.title:
        conversations.set_title(workspace, turn.session, work.title, by_owner=False)
    diary.write(files, workspace, "done", work.did, said)
    for line in work.closes:
        diary.write(files, workspace, "closed", diary.subject_of(line.text), said, line.id)
    for text in work.left_open:
        diary.write(files, workspace, "open", text, said)
    if work.judged and work.judged.fate != "approved":
        drafts.reject(files, work.judged.draft.turn, turn.id)


def _keep_sample(workspace: Workspace, turn: QueuedTurn, judged: JudgedDraft) -> Receipt | None:
    draft, fate, piece, scope, triggers = judged
    is_owners = turn.origin in ("owner", "edit") and not turn.is_coding
    if fate == "rejected" or not (is_owners and scope.name) or tokens(piece) < SHORTEST_TOKENS:
        return None
    told = say("Kept as a sample of {}: {}", scope.name, samples.title_of(piece), about=piece)
    with workspace.transaction(told) as files:
        said, name = turn.evidence(""), draft.turn + draft.file
        if _is_unchanged(workspace, turn) and samples.store(
            files, workspace, scope, piece, fate, said, name
        ):
            domains.add_triggers(files, workspace, scope, triggers)
    return Receipt(workspace.home.redact(told), files.id) if files.id else None
