"""The one path from words to memory: read, verify, decide, apply.

Chat, hooks, MCP, commands and imports all take it. A turn leaves the queue in the transaction that
applies the last of its findings, so a crash at any point loses nothing and counts nothing twice.
"""

import asyncio
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import ExitStack, asynccontextmanager
from dataclasses import dataclass, field, replace

from homarus.learning import known as knowledge
from homarus.learning import reader, rereading, small, words, writing
from homarus.learning.confirm import confirm
from homarus.learning.decide import guarded
from homarus.learning.findings import Finding
from homarus.learning.receipts import Receipt
from homarus.learning.record import record
from homarus.learning.settings import MemorySettings
from homarus.learning.verify import Reading, Said
from homarus.models.client import Models
from homarus.models.request import AnswerError
from homarus.store import files, queue
from homarus.store.forgotten import Forgotten
from homarus.store.home import Workspace
from homarus.store.queue import Turn

TURNS_PER_BATCH = 20
BATCH_TOKENS = 8000


@dataclass
class Learned:
    receipts: list[Receipt] = field(default_factory=list)
    turns: int = 0
    """How many left the queue."""
    error: str = ""
    """Why some did not."""


def batches(models: Models, turns: Sequence[Turn]) -> Iterator[list[Turn]]:
    """A small model's turns go one by one, so that a cap wastes none of its slow work."""
    if not turns:
        return
    endpoint = models.endpoint(background=True)
    room = 0 if endpoint.small else min(endpoint.window // 4, BATCH_TOKENS)
    batch: list[Turn] = []
    used = 0
    for turn in turns:
        size = reader.size_of(turn)
        if batch and (used + size > room or len(batch) == TURNS_PER_BATCH):
            yield batch
            batch, used = [], 0
        batch.append(turn)
        used += size
    yield batch


async def learn(models: Models, purpose: str, batch: Sequence[Turn], *, label: str = "") -> Learned:
    """Learn from one batch of queued turns. A bad answer counts against its turns.

    Raises `ModelError` if the model cannot be asked at all, which counts against none. With a
    `label`, as in Dream, the facts make one change; otherwise each finding makes its own.
    """
    workspace = models.workspace
    async with _one_reader(workspace):
        is_small = models.endpoint(background=True).small
        waiting: tuple[queue.Status, ...] = ("pending",) if is_small else ("pending", "skimmed")
        turns = [now for turn in batch if (now := queue.find(workspace, turn.id, *waiting))]
        to_read = await asyncio.to_thread(_worth_reading, workspace, turns)
        reading = await read(models, purpose, to_read)
        for turn_id, error in reading.failed.items():
            queue.fail(workspace, [turn_id], error)
        decided = {t: reading.findings.get(t.id, []) for t in turns if t.id not in reading.failed}
        skimmed = {said.turn.id for said in to_read if is_small}
        receipts = await asyncio.to_thread(record, workspace, decided, skimmed, label)
    return Learned(receipts, len(decided), next(iter(reading.failed.values()), ""))


async def read(models: Models, purpose: str, batch: Sequence[Said]) -> Reading:
    """Verified findings, each marked with whatever keeps it from being applied unasked."""
    reading = Reading()
    try:
        if batch and not models.endpoint(background=True).small:
            reading = await _read_and_confirm(models, purpose, batch)
        else:
            for said in batch:
                reading.findings[said.turn.id] = await small.read(models, purpose, said)
    except AnswerError as error:
        return Reading(failed={said.turn.id: str(error) for said in batch})
    for turn, *_ in batch:
        if turn.session and turn.id in reading.findings:
            found = reading.findings[turn.id]
            reading.findings[turn.id] = [by_origin(models.workspace, turn, f) for f in found]
    return reading


def by_origin(workspace: Workspace, turn: Turn, finding: Finding) -> Finding:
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
        (said.turn, finding)
        for said, findings in rereading.reconciled(read_well, reading.findings)
        for finding in findings
    ]
    checked = await writing.with_checks(models.finishing(), pairs)
    pairs = [(turn, finding) for (turn, _), finding in zip(pairs, checked, strict=True)]
    findings = await confirm(models.finishing(), purpose, pairs)
    if any(finding.changes_target for finding in findings):
        findings = guarded(findings, len(knowledge.everything(models.workspace)))
    reading.findings = {said.turn.id: [] for said in read_well}
    for (turn, _), finding in zip(pairs, findings, strict=True):
        reading.findings[turn.id].append(finding)
    return reading


def _worth_reading(workspace: Workspace, turns: Sequence[Turn]) -> list[Said]:
    """Not what was undone or forgotten, nor a message with no word of the owner's in it."""
    undone, forgotten = queue.hidden_turns(workspace, echoes=False), Forgotten(workspace.state)
    worth = [
        turn
        for turn in turns
        if turn.id not in undone
        and not (turn.origin == "import" and turn.text in forgotten)
        and (not turn.session or words.own_words(turn.text))
    ]
    return rereading.with_what_was_stored(workspace, worth)


@asynccontextmanager
async def _one_reader(workspace: Workspace) -> AsyncIterator[None]:
    """Each reading must see what the one before it stored, in this process or another."""
    with ExitStack() as held:
        while True:
            try:
                held.enter_context(files.claim(workspace.home.lock_path(f"read-{workspace.name}")))
                break
            except files.BusyError:
                await asyncio.sleep(0.05)
        yield
