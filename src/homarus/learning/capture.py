"""Learning without waiting for Dream: on a cue or a flag, and when a conversation is over.

It comes after the reply, and a failure here never costs one.
"""

from collections.abc import Sequence
from dataclasses import replace

from homarus.errors import EXPECTED, explain
from homarus.learning import known as knowledge
from homarus.learning import words
from homarus.learning.findings import Finding, new_id_for
from homarus.learning.known import Kind
from homarus.learning.learn import batches, learn
from homarus.learning.proving import Proof, Written, prove
from homarus.learning.receipts import Receipt, in_language_of
from homarus.learning.record import record_together
from homarus.lessons import rules
from homarus.lessons.scope import AGENT, Scope
from homarus.memory import facts
from homarus.models.client import Models
from homarus.models.request import CapError
from homarus.store import queue, records
from homarus.store.evidence import Evidence
from homarus.store.home import Workspace
from homarus.store.queue import Turn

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
    if not receipts and was_asked and not taught_by(workspace, turn):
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
    workspace: Workspace,
    kind: Kind,
    text: str,
    said: Evidence,
    scope: Scope = AGENT,
    written: Written | None = None,
) -> Receipt:
    """For a model's own words, which teach only if the owner accepts them."""
    text = facts.checked_text(text) if kind == "fact" else rules.clean(workspace, text)
    proof = prove(text, written or Written()) if kind != "fact" else Proof()
    finding = Finding("add", kind, text, said, "none", scope, new_id=new_id_for(kind))
    return record_together(
        workspace, [replace(finding, checks=proof.checks, proof=proof, doubt="suggested")]
    )


def taught_by(workspace: Workspace, turn: Turn, kind: Kind | None = None) -> list[str]:
    source = turn.evidence("").source
    from_facts = [fact.id for fact in facts.all_facts(workspace) if fact.source == source]
    from_teachings = [k.id for k in knowledge.teachings(workspace) if source in k.counted]
    if kind is None:
        return [*from_facts, *from_teachings]
    return from_facts if kind == "fact" else from_teachings
