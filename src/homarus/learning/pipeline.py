"""The path from queued turns to receipts: read, verify, write checks, confirm and record.

Dream, a cue and the end of a conversation all take it. It comes after the reply, and a failure
here never costs one.
"""

import asyncio
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import ExitStack, asynccontextmanager
from dataclasses import dataclass, field, replace
from functools import partial

from homarus.errors import EXPECTED, explain
from homarus.language import say
from homarus.learning import check_writer, findings, reader, revisions, small_reader, typed_words
from homarus.learning.confirmation import confirm
from homarus.learning.decisions import guarded
from homarus.learning.findings import Finding, Kind, all_known, new_id_for
from homarus.learning.proofs import Proof, Written, prove
from homarus.learning.recorder import record, record_together
from homarus.learning.verifier import Reading, Said
from homarus.learning.work import record_work, with_sound_checks
from homarus.lessons import rules
from homarus.lessons.patterns import cues
from homarus.memory import facts
from homarus.models import screening
from homarus.models.batches import halving
from homarus.models.client import Models
from homarus.models.request import AnswerError, CapError, RefusedError
from homarus.store import disk, queue, records
from homarus.store.evidence import Evidence
from homarus.store.forgotten import Forgotten
from homarus.store.home import Workspace
from homarus.store.queue import QueuedTurn
from homarus.store.receipts import Receipt
from homarus.store.scope import AGENT, Scope
from homarus.store.settings import MemorySettings
from homarus.text import quotes

TURNS_PER_BATCH = 20
BATCH_TOKENS = 8000


@dataclass
class Learned:
    receipts: list[Receipt] = field(default_factory=list)
    turns: int = 0
    """How many left the queue."""
    error: str = ""
    """Why some did not."""


def batches(models: Models, turns: Sequence[QueuedTurn]) -> Iterator[list[QueuedTurn]]:
    """A small model's turns go one by one, so that a cap wastes none of its slow work."""
    if not turns:
        return
    endpoint = models.endpoint(background=True)
    room = 0 if endpoint.small else min(endpoint.window // 4, BATCH_TOKENS)
    batch: list[QueuedTurn] = []
    used = 0
    for turn in turns:
        size = reader.size_of(turn)
        if batch and (used + size > room or len(batch) == TURNS_PER_BATCH):
            yield batch
            batch, used = [], 0
        batch.append(turn)
        used += size
    yield batch


async def learn(models: Models, purpose: str, batch: Sequence[QueuedTurn]) -> Learned:
    """Learn from one batch of queued turns. A bad answer counts against its turns.

    Raises `ModelError` if the model cannot be asked at all, which counts against none. In Dream
    the facts make one change; otherwise each finding makes its own. A batch that the provider
    refuses is halved, until the turn that it refuses stands alone.
    """

    async def together(part: Sequence[QueuedTurn]) -> list[Learned]:
        return [await _learn_together(models, purpose, part)]

    parts = await halving(together, batch, partial(_set_aside, models))
    return Learned(
        [receipt for part in parts for receipt in part.receipts],
        sum(part.turns for part in parts),
        next((part.error for part in parts if part.error), ""),
    )


async def _set_aside(models: Models, turn: QueuedTurn, refusal: RefusedError) -> Learned:
    said = quotes.for_reading(turn.text)
    if refusal.fault != "filtered" and not await screening.culprits(
        models, refusal, said, background=True
    ):
        queue.fail(models.workspace, [turn.id], str(refusal))
        return Learned(error=str(refusal))
    # What only the background model refuses stays in the conversation, and in recall.
    hides = models.label() == models.label(background=True)
    queue.refuse(models.workspace, turn.id, str(refusal), hides=hides)
    told = say("One turn is parked, and nothing is learned from it: {}", refusal, about=turn.text)
    return Learned([Receipt(told)])


async def _learn_together(models: Models, purpose: str, batch: Sequence[QueuedTurn]) -> Learned:
    workspace = models.workspace
    async with _one_reader(workspace):
        is_small = models.endpoint(background=True).small
        waiting: tuple[queue.TurnStatus, ...] = ("pending",) if is_small else ("pending", "skimmed")
        turns = [now for turn in batch if (now := queue.find(workspace, turn.id, *waiting))]
        to_read = await asyncio.to_thread(_worth_reading, workspace, turns, is_small)
        reading = await read(models, purpose, to_read)
        for turn_id, error in reading.failed.items():
            queue.fail(workspace, [turn_id], error)
        decided = {t: reading.findings.get(t.id, []) for t in turns if t.id not in reading.failed}
        skimmed = {said.turn.id for said in to_read if is_small}
        work = {turn: reading.work[turn.id] for turn in decided if turn.id in reading.work}
        kept = await asyncio.to_thread(record_work, workspace, work)
        receipts = await asyncio.to_thread(record, workspace, decided, skimmed, purpose == "dream")
    return Learned([*receipts, *kept], len(decided), next(iter(reading.failed.values()), ""))


async def read(models: Models, purpose: str, batch: Sequence[Said]) -> Reading:
    """Verified findings, each marked with whatever keeps it from being applied unasked."""
    reading = Reading()
    try:
        if batch and not models.endpoint(background=True).small:
            reading = await _read_and_confirm(models, purpose, batch)
        else:
            # What an edit means waits for a capable model.
            for said in (said for said in batch if not _is_only_an_edit(said)):
                reading.findings[said.turn.id] = await small_reader.read(models, purpose, said)
    except AnswerError as error:
        if isinstance(error, RefusedError) and purpose != "command":
            raise
        return Reading(failed={said.turn.id: str(error) for said in batch})
    for turn, *_ in batch:
        if turn.session and turn.id in reading.findings:
            found = reading.findings[turn.id]
            reading.findings[turn.id] = [by_origin(models.workspace, turn, f) for f in found]
    return reading


def by_origin(workspace: Workspace, turn: QueuedTurn, finding: Finding) -> Finding:
    """The finding with the doubts that come from where it was said, and from the settings."""
    doubt = finding.doubt
    if turn.origin == "client":
        doubt = "untrusted"
    elif turn.origin == "forwardable" and not _only_adds_knowledge(finding):
        doubt = "forwardable"
    elif finding.kind == "fact" and finding.action != "repeat":
        doubt = "mode" if workspace.settings(MemorySettings).mode == "propose" else doubt
    return replace(finding, doubt=doubt, imported=turn.origin == "import")


def _only_adds_knowledge(finding: Finding) -> bool:
    """Unlike a preference, which is sent with every message much as a rule is."""
    is_plain_fact = finding.kind == "fact" and finding.file == "MEMORY.md"
    return is_plain_fact and not finding.changes_target


async def _read_and_confirm(models: Models, purpose: str, batch: Sequence[Said]) -> Reading:
    reading = await reader.read(models, purpose, batch)
    read_well = [said for said in batch if said.turn.id in reading.findings]
    pairs = [
        (_as_corrected(said, finding), finding)
        for said, findings in typed_words.reconciled(read_well, reading.findings)
        for finding in findings
    ]
    checked = await check_writer.with_checks(models.finishing(), pairs)
    pairs = [
        (turn, with_sound_checks(finding, reading.work[turn.id].judged))
        for (turn, _), finding in zip(pairs, checked, strict=True)
    ]
    findings = await confirm(models.finishing(), purpose, pairs)
    if any(finding.changes_target for finding in findings):
        findings = guarded(findings, len(all_known(models.workspace)))
    reading.findings = {said.turn.id: [] for said in read_well}
    for (turn, _), finding in zip(pairs, findings, strict=True):
        reading.findings[turn.id].append(finding)
    return reading


def _as_corrected(said: Said, finding: Finding) -> QueuedTurn:
    """What an edit corrects is its draft, which need not be the reply before it."""
    if not (said.revision and finding.evidence.inferred):
        return said.turn
    draft = said.revision.draft
    reply = "" if draft.file else draft.text  # a file is among that turn's steps
    return said.turn._replace(previous_turn=draft.turn, previous_reply=reply)


def _is_only_an_edit(said: Said) -> bool:
    turn = said.turn
    return turn.origin == "edit" or bool(turn.session and not quotes.own_words(turn.text))


def _worth_reading(workspace: Workspace, turns: Sequence[QueuedTurn], is_small: bool) -> list[Said]:
    """Not what was undone or forgotten, nor a message with nothing of the owner's in it."""
    undone, forgotten = queue.hidden_turns(workspace, echoes=False), Forgotten(workspace.state)
    worth = [
        turn
        for turn in turns
        if turn.id not in undone and not (turn.origin == "import" and turn.text in forgotten)
    ]
    found = (
        said._replace(
            revision=revisions.find(workspace, said.turn, anywhere=not is_small),
            before=revisions.before(workspace, said.turn),
        )
        for said in typed_words.with_what_was_stored(workspace, worth)
    )
    return [said for said in found if said.revision or not _is_only_an_edit(said)]


@asynccontextmanager
async def _one_reader(workspace: Workspace) -> AsyncIterator[None]:
    """Each reading must see what the one before it stored, in this process or another."""
    with ExitStack() as held:
        while True:
            try:
                held.enter_context(disk.claim(workspace.home.lock_path(f"read-{workspace.name}")))
                break
            except disk.BusyError:
                await asyncio.sleep(0.05)
        yield


async def capture(models: Models, *due: QueuedTurn) -> list[Receipt]:
    """Read some turns of one conversation now, after those that wait before them."""
    workspace = models.workspace
    turns = [turn for turn in due if queue.find(workspace, turn.id, "pending")]
    if not turns:
        return []
    last = turns[-1]
    if not models.endpoint(background=True).small:  # there, each would be a slow call of its own
        earlier = (t for t in queue.untried(workspace, last.session) if t.time < last.time)
        turns = list({turn.id: turn for turn in (*earlier, *turns)}.values())
    receipts = await read_now(models, turns)
    was_asked = last.origin != "edit" and cues.cues_in(quotes.unmarked(last.text)) & {
        "remember",
        "standing",
    }
    if not receipts and was_asked and not taught_by(workspace, last):
        nothing = say(
            "Nothing was stored from that. "
            "To store it as it is, use /remember TEXT or /rules add TEXT.",
            about=last.text,
        )
        return [Receipt(nothing)]
    return receipts


async def read_now(models: Models, turns: Sequence[QueuedTurn]) -> list[Receipt]:
    """What to tell the owner, a failure included."""
    receipts: list[Receipt] = []
    error = ""
    try:
        for batch in batches(models, turns):
            learned = await learn(models, "capture", batch)
            receipts, error = [*receipts, *learned.receipts], error or learned.error
    except CapError as cap:
        return [*receipts, _not_yet(turns[-1], cap)]
    except EXPECTED as failure:
        error = explain(failure)
    if turns:
        workspace = models.workspace
        records.outcome(workspace, "capture", inputs=len(turns), outputs=len(receipts), error=error)
    if error:
        receipts.append(_not_yet(turns[-1], error))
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


def taught_by(workspace: Workspace, turn: QueuedTurn, kind: Kind | None = None) -> list[str]:
    source = turn.evidence("").source
    from_facts = [fact.id for fact in facts.all_facts(workspace) if fact.source == source]
    from_teachings = [k.id for k in findings.known_teachings(workspace) if source in k.counted]
    if kind is None:
        return [*from_facts, *from_teachings]
    return from_facts if kind == "fact" else from_teachings


def _not_yet(turn: QueuedTurn, cause: object) -> Receipt:
    return Receipt(
        say(
            "Not learned yet; it stays queued for `homarus dream`. Cause: {}",
            cause,
            about=turn.text,
        )
    )
