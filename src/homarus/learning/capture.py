"""Learning without waiting for Dream: on a cue or a flag, and when a conversation is over.

It comes after the reply, and a failure here never costs one.
"""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from homarus.errors import EXPECTED, explain
from homarus.learning import known as knowledge
from homarus.learning import small, words
from homarus.learning.findings import Finding, new_id_for
from homarus.learning.known import Kind
from homarus.learning.learn import batches, by_origin, learn
from homarus.learning.receipts import Receipt, in_language_of
from homarus.learning.record import record_together
from homarus.lessons import patterns, rules
from homarus.lessons.scope import AGENT, Scope
from homarus.memory import facts
from homarus.models.client import Models
from homarus.models.request import CapError
from homarus.store import queue, records
from homarus.store.evidence import Evidence
from homarus.store.home import Workspace
from homarus.store.queue import Turn
from homarus.store.text import wording

_NOTHING = (
    "Nothing was stored from that. To store it as it is, use /remember TEXT or /rules add TEXT.",
    "这句话没有保存任何内容。要原样保存，请用 /remember 内容 或 /rules add 内容。",
)
_NOT_YET = (
    "Not learned yet; it stays queued for `homarus dream`. Cause: {}",
    "还没有学到，已留给 `homarus dream`。原因：{}",
)


async def capture(models: Models, turn: Turn) -> list[Receipt]:
    """Read a turn now, after those that wait before it in its conversation."""
    workspace = models.workspace
    if not queue.find(workspace, turn.id, "pending"):
        return []
    earlier = [t for t in queue.untried(workspace, turn.session) if t.time < turn.time]
    if models.endpoint(background=True).small:  # each would be a slow call of its own
        earlier = []
    receipts = await read_now(models, [*earlier, turn])
    was_asked = words.cues_in(words.unmarked(turn.text)) & {"remember", "standing"}
    if not receipts and was_asked and not _taught_by(workspace, turn):
        return [Receipt(in_language_of(turn.text, _NOTHING))]
    return receipts


async def read_now(models: Models, turns: Sequence[Turn]) -> list[Receipt]:
    """What to tell the owner, a failure included."""
    receipts: list[Receipt] = []
    error = ""
    try:
        for batch in batches(models, turns):
            learned = await learn(models, "capture", batch)
            receipts, error = [*receipts, *learned.receipts], error or learned.error
    except CapError as cap:
        return [*receipts, Receipt(in_language_of(turns[-1].text, _NOT_YET).format(cap))]
    except EXPECTED as failure:
        error = explain(failure)
    if turns:
        workspace = models.workspace
        records.outcome(workspace, "capture", inputs=len(turns), outputs=len(receipts), error=error)
    if error:
        receipts.append(Receipt(in_language_of(turns[-1].text, _NOT_YET).format(error)))
    return receipts


def propose(
    workspace: Workspace, kind: Kind, text: str, said: Evidence, scope: Scope = AGENT
) -> Receipt:
    """For a model's own words, which teach only if the owner accepts them."""
    text = facts.checked_text(text) if kind == "fact" else rules.clean(workspace, text)
    checks = patterns.checks_for(text) if kind != "fact" else ()
    finding = Finding("add", kind, text, said, "none", scope, new_id=new_id_for(kind))
    return record_together(workspace, [replace(finding, checks=checks, doubt="suggested")])


async def vouch(models: Models, turn: Turn, kind: Kind, quote: str) -> str:
    """Another program's model says that these words of a turn teach. Returns what came of that.

    A capable model of our own reads the turn. Otherwise the owner's own sentence is stored.
    Empty if the turn taught nothing.
    """
    workspace = models.workspace
    if models.at_hand() and not models.endpoint(background=True).small:
        receipts = await capture(models, turn)
        if any(receipt.id for receipt in receipts):
            return "\n".join(receipt.text for receipt in receipts)
    if taught := _taught_by(workspace, turn, kind):
        return f"Already recorded from that prompt, as {', '.join(taught)}."
    statements = words.plain_statements(turn.text)
    holding = (s for s in statements if wording(quote) in wording(s.quote))
    statement = next(holding, None)
    unread = queue.find(workspace, turn.id, "pending", "skimmed")
    if not (unread and statement) or patterns.is_question(statement.quote):
        return ""
    finding = by_origin(workspace, turn, small.as_typed(turn, statement, kind))
    return (await asyncio.to_thread(record_together, workspace, [finding], unread)).text


def _taught_by(workspace: Workspace, turn: Turn, kind: Kind | None = None) -> list[str]:
    source = turn.evidence("").source
    from_facts = [fact.id for fact in facts.all_facts(workspace) if fact.source == source]
    from_teachings = [k.id for k in knowledge.teachings(workspace) if source in k.counted]
    if kind is None:
        return [*from_facts, *from_teachings]
    return from_facts if kind == "fact" else from_teachings
