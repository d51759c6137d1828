"""Dream: learning from everything that is queued, then the wiki, the ledger and the workshop."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from typing import ClassVar

from homarus.errors import EXPECTED, explain
from homarus.learning import words
from homarus.learning.applying import apply
from homarus.learning.reflection import reflect
from homarus.lessons import teaching
from homarus.memory import editing, wiki
from homarus.memory.editing import Receipt
from homarus.models.client import Budget, Models
from homarus.models.request import CapError
from homarus.recall import index
from homarus.skills import workshop
from homarus.store import clock, files, queue, records
from homarus.store.home import Workspace
from homarus.store.queue import Turn
from homarus.store.text import counted, tokens

INTERVAL = timedelta(hours=2)
LABEL = "Dream: "
EMBEDDED_FIRST = 2000
TURNS_PER_BATCH = 20
FAILED_BATCHES_BEFORE_STOPPING = 3


@dataclass(frozen=True)
class DreamSettings:
    SECTION: ClassVar[str] = "dream"

    max_calls: int = 60
    max_tokens: int = 200_000


@dataclass
class Dream:
    """What one run did."""

    turns: int = 0
    """How many left the queue."""
    receipts: list[Receipt] = field(default_factory=list)
    error: str = ""
    stopped: str = ""
    """The cap that ended the run early, which is no failure."""
    pending: int = 0
    parked: int = 0

    def __str__(self) -> str:
        lines = [receipt.with_undo("undo:") for receipt in self.receipts]
        done = (
            f"Learned from {counted(self.turns, 'turn')}."
            if self.turns
            else ""
            if self.pending
            else "Nothing is queued."
        )
        waiting = f"{counted(self.pending, 'turn')} still queued." if self.pending else ""
        parked = (
            f"{counted(self.parked, 'turn')} parked; `dream --retry` tries again."
            if self.parked
            else ""
        )
        return "\n".join([*lines, " ".join(filter(None, (done, waiting, parked, self.stopped)))])


def is_due(workspace: Workspace) -> bool:
    oldest = queue.oldest_time(workspace)
    return bool(oldest) and clock.now() - clock.parse(oldest) >= INTERVAL


async def dream(
    workspace: Workspace, progress: Callable[[int], None] | None = None, *, model: str = ""
) -> Dream:
    """One run, within its caps. `progress` is told how many turns each batch settled."""
    settings = workspace.settings(DreamSettings)
    models = Models(workspace, model, Budget(settings.max_calls, settings.max_tokens))
    run = Dream()
    with files.claim(workspace.home.lock_path(f"dream-{workspace.name}")):
        turns = queue.pending(workspace, settings.max_calls * TURNS_PER_BATCH)
        try:
            await asyncio.to_thread(index.sync, workspace, most=EMBEDDED_FIRST)
            await _learn(models, turns, run, progress)
            if models.at_hand():
                await teaching.upkeep(workspace, models)
                run.receipts += map(Receipt, await workshop.run(workspace, models))
        except CapError as cap:
            run.stopped = str(cap)
        except EXPECTED as error:
            run.error = explain(error)
        run.receipts += editing.retire_expired(workspace)
        if change := await asyncio.to_thread(wiki.compile_pages, workspace):
            run.receipts.append(Receipt("Updated the wiki", change))
        records.outcome(
            workspace, "dream", inputs=len(turns), outputs=len(run.receipts), error=run.error
        )
    run.pending, run.parked = queue.count(workspace, "pending"), queue.count(workspace, "parked")
    return run


async def learn_now(models: Models, turns: Sequence[Turn]) -> Dream:
    """Learn from these turns alone, as compaction does before it sets them aside."""
    run = Dream()
    await _learn(models, turns, run, None)
    return run


async def _learn(
    models: Models, turns: Sequence[Turn], run: Dream, progress: Callable[[int], None] | None
) -> None:
    """A bad answer counts against its turns. An outage raises, and counts against none."""
    failed_batches = 0
    for batch in _batches(models, turns):
        reflection = await reflect(models, "dream", batch)
        if reflection.decided:
            run.receipts += await apply(models, reflection.decided, label=LABEL)
            run.turns += len(reflection.decided)
        for turn, error in reflection.failed.items():
            queue.fail(models.workspace, [turn.id], error)
            run.error = f"Dream could not learn from some turns: {error.rstrip('.')}."
        if progress:
            progress(len(reflection.decided))
        failed_batches = 0 if reflection.decided else failed_batches + 1
        if failed_batches == FAILED_BATCHES_BEFORE_STOPPING:
            break


def _batches(models: Models, turns: Sequence[Turn]) -> Iterator[list[Turn]]:
    """A small model's turns go one by one, so that a cap wastes none of its slow work."""
    if not turns:
        return
    endpoint = models.endpoint(background=True)
    room = 0 if endpoint.small else min(endpoint.window // 5, 6000)
    batch: list[Turn] = []
    used = 0
    for turn in turns:
        size = tokens(words.own_words(turn.text)) + min(tokens(turn.previous_reply), 150) + 20
        if batch and (used + size > room or len(batch) == TURNS_PER_BATCH):
            yield batch
            batch, used = [], 0
        batch.append(turn)
        used += size
    yield batch
