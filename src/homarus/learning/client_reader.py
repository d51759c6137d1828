"""Learning in a coding client when Homarus has no capable model, and the client's own reads.

That model has seen tool output, which anyone may have written. So what is stored is the owner's
own sentence from the recorded prompt, and the model adds only checks that its examples prove.
"""

import asyncio
from dataclasses import replace

from homarus.checks.check import ORDER_KINDS, REQUIRING_KINDS, Check
from homarus.learning import check_writer, proofs, small_reader
from homarus.learning.findings import Finding, Kind
from homarus.learning.pipeline import by_origin, capture, taught_by
from homarus.learning.proofs import Held, Written
from homarus.learning.recorder import record_together
from homarus.lessons.patterns import cues, phrasings
from homarus.lessons.patterns.cues import Statement
from homarus.lessons.steps import Step
from homarus.models.client import Models
from homarus.store import queue
from homarus.store.home import Workspace
from homarus.store.queue import QueuedTurn
from homarus.store.receipts import Receipt, hold
from homarus.text.strings import fold, wording

_DEMANDING = (*ORDER_KINDS, *REQUIRING_KINDS)


async def vouch(
    models: Models,
    turn: QueuedTurn,
    kind: Kind,
    quote: str,
    written: Written | None = None,
    corrected: str = "",
) -> str:
    """Another program's model says that these words of a turn teach. Returns what came of that.

    `corrected` is the command or path that the owner objected to. Empty if the turn taught nothing.
    """
    workspace = models.workspace
    if models.is_capable():
        receipts = await capture(models, turn)
        if any(receipt.id for receipt in receipts):
            # A receipt may name the personal fact that was replaced, so it is the owner's alone.
            hold(workspace, receipts, turn.session)
            ids = ", ".join(receipt.id for receipt in receipts if receipt.id)
            return f"Recorded from that prompt, as {ids}. The user is shown what was stored."
        written = None
    if (taught := taught_by(workspace, turn, kind)) and not written:
        return f"Already recorded from that prompt, as {', '.join(taught)}."
    statement = _statement(turn, quote, is_checked=written is not None)
    unread = queue.find(workspace, turn.id, "pending", "skimmed")
    if not (unread and statement):
        return ""
    is_rule = kind == "lesson" and written is not None and statement.cue in ("standing", "remember")
    finding = small_reader.as_typed(turn, statement, "rule" if is_rule else kind)
    problems: tuple[str, ...] = ()
    if written:
        finding, problems = await asyncio.to_thread(
            _checked, workspace, unread, finding, written, corrected
        )
    finding = by_origin(workspace, turn, finding)
    receipt = await asyncio.to_thread(record_together, workspace, [finding], unread)
    if receipt.change:
        hold(workspace, [receipt], turn.session)
    again = "Some checks were not kept. Call again with these mended:"
    return "\n".join([receipt.text, *([again, *problems] if problems else [])])


def learn_phrasings(workspace: Workspace, turn: QueuedTurn) -> list[Receipt]:
    """With no model at all, a cued sentence that is a documented phrasing is enforced as typed."""
    receipts = []
    for statement in cues.plain_statements(turn.text):
        if statement.cue in ("standing", "remember", "correction"):
            kind: Kind = "lesson" if statement.cue == "correction" else "rule"
            finding = replace(small_reader.as_typed(turn, statement, kind), judge="none")
            # A limit on this one reply looks just like a standing one.
            is_limit = kind == "lesson" and any(c.kind.startswith("max-") for c in finding.checks)
            if finding.checks and not is_limit:
                receipts.append(record_together(workspace, [finding], turn))
    return receipts


def _statement(turn: QueuedTurn, quote: str, *, is_checked: bool) -> Statement | None:
    """The owner's whole sentences around the quote. With checks, a question may be an objection."""
    said = cues.statements(turn.text) if is_checked else cues.plain_statements(turn.text)
    quoted = wording(quote)
    holding = [s for s in said if quoted in wording(s.quote)][:1]
    spanned = holding or [s for s in said if is_checked and wording(s.quote) in quoted]
    if not spanned or (cues.is_question(spanned[0].quote) and not is_checked):
        return None
    whole = Statement(
        " ".join(s.quote for s in spanned), next((s.cue for s in spanned if s.cue), "")
    )
    return whole if 0 < len(whole.text) <= phrasings.MAX_RULE_CHARACTERS else None


def _checked(
    workspace: Workspace, turn: QueuedTurn, finding: Finding, written: Written, corrected: str
) -> tuple[Finding, tuple[str, ...]]:
    done = proofs.corrected_work(workspace, turn)
    if corrected:
        named = (n for n, step in enumerate(done, 1) if _is_named(step, corrected))
        written = replace(written, corrected=max(named, default=0))
    proof = proofs.prove(finding.text, written, (), done)
    said = fold(" ".join([turn.text, *(step.action.subject for step in done)]))
    unnamed = [check for check in proof.checks if not _demands_only(check, said)]
    proof = replace(proof, held=tuple(Held(check, "demands") for check in unnamed))
    return check_writer.proved(workspace, finding, proof), proof.problems


def _is_named(step: Step, corrected: str) -> bool:
    action, named = step.action, " ".join(corrected.split())
    if action.kind == "reply":
        return named == "reply"
    subject = " ".join(action.subject.split())
    return (
        subject == named or (len(named) > 8 and named in subject) or subject.endswith(f"/{named}")
    )


def _demands_only(check: Check, said: str) -> bool:
    """A check that makes the agent run or say something may name only what the owner has seen."""
    return check.kind not in _DEMANDING or all(
        fold(part) in said for part in check.value.split("||")
    )
