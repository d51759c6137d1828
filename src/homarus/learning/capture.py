"""Learning from one turn at once, because it held a cue. It never costs the user a reply."""

from homarus.errors import EXPECTED, explain
from homarus.learning import cues, words
from homarus.learning.applying import apply
from homarus.learning.reflection import reflect
from homarus.lessons import teaching
from homarus.lessons.scope import AGENT, Scope
from homarus.memory import claims, facts
from homarus.memory.editing import Receipt, describe
from homarus.memory.operations import Add, Editor
from homarus.models.client import Models
from homarus.models.request import CapError
from homarus.skills import workshop
from homarus.store import daily_log, records
from homarus.store.evidence import said_now
from homarus.store.home import Workspace
from homarus.store.messages import Message
from homarus.store.queue import Turn


async def capture(models: Models, turn: Turn) -> list[Receipt]:
    """What to tell the user. Makes no call for a turn without a cue, which waits for Dream."""
    workspace = models.workspace
    found = cues.found_in(turn)
    if not found:
        return []
    try:
        reflection = await reflect(models, "capture", [turn])
        receipts = await apply(models, reflection.decided) if reflection.decided else []
        error = reflection.failed.get(turn, "")
    except CapError:
        return [Receipt("Not learned yet; it stays queued.")]
    except EXPECTED as failure:
        receipts, error = [], explain(failure)
    records.outcome(workspace, "capture", inputs=1, outputs=len(receipts), error=error)
    if error:
        return [Receipt(f"Not learned yet; it stays queued for `homarus dream`. Cause: {error}")]
    stored = any(fact.source == turn.evidence("").source for fact in facts.all_facts(workspace))
    if not receipts and not stored and "remember" in found:
        return [Receipt("Nothing was stored from that. To store it as it is, use /remember TEXT.")]
    return receipts


async def correct_reply(
    workspace: Workspace, text: str, reply: Message | None, scope: Scope = AGENT
) -> Receipt:
    """A correction that the owner gives as one, by a command or a button."""
    turn, content = (reply.turn, reply.content) if reply else ("", "")
    outcome = await teaching.correct(
        workspace, text, scope, corrected_turn=turn, corrected_reply=content
    )
    if outcome.change and turn:
        workshop.note_correction(workspace, turn, said_now(text, "correct"), text)
    return Receipt(outcome.receipt, outcome.change, outcome.id)


def remember_for_model(workspace: Workspace, text: str, turn: Turn, *, from_owner: bool) -> Receipt:
    """A model's own `remember`: stored if the owner said it in this turn, and else proposed."""
    text = facts.checked_text(text)
    said = [
        s
        for s in words.statements(turn.text)
        if not words.is_question(s) or cues.has_cue(s, after_reply=False)
    ]
    best = max(said, key=lambda statement: claims.share_of_terms(text, statement), default="")
    plain = cues.Statement(best, "").text
    trusted = from_owner and claims.is_supported(text, words.unquoted(" ".join(said)))
    trusted = trusted and claims.keeps_sense(text, plain)
    add = Add(text, turn.evidence(best if trusted else ""))
    with workspace.transaction("") as files:
        doubt = "" if trusted else "a model suggested it, and you did not say it in that turn"
        result = Editor(files, workspace).apply(add, reviewed=False, doubt=doubt)
        files.summary = describe(result)
        if result.event in ("added", "superseded"):
            daily_log.add(files, workspace.root, files.summary, add.evidence)
    return Receipt(files.summary, files.id, result.id)
