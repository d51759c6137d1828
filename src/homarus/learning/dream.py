"""Dream: learning from everything that is queued, then the wiki, the ledger and the workshop."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import timedelta

from homarus.errors import EXPECTED, explain
from homarus.learning import adoption, rereading, unread, upkeep
from homarus.learning.learn import TURNS_PER_BATCH, batches, learn
from homarus.learning.receipts import Receipt
from homarus.learning.settings import DreamSettings
from homarus.memory import wiki
from homarus.models.client import Budget, Models
from homarus.models.request import CapError
from homarus.recall import index
from homarus.skills import workshop
from homarus.store import clock, files, queue, records
from homarus.store.home import Workspace
from homarus.store.queue import Turn
from homarus.store.text import counted

INTERVAL = timedelta(hours=2)
LABEL = "Dream: "
EMBEDDED_FIRST = 2000
FAILED_BATCHES_BEFORE_STOPPING = 3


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


def has_work(workspace: Workspace) -> bool:
    if queue.count(workspace, "pending"):
        return True
    models = Models(workspace)
    if models.at_hand() and unread.rules_to_read(models):
        return True
    if not models.is_capable():
        return False
    rereading.queue_hand_written(workspace)
    return bool(queue.count(workspace, "skimmed"))


async def dream(
    workspace: Workspace, progress: Callable[[int], None] | None = None, *, model: str = ""
) -> Dream:
    """One run, within its caps. `progress` is told how many turns each batch settled."""
    settings = workspace.settings(DreamSettings)
    models = Models(workspace, model, Budget(settings.max_calls, settings.max_tokens))
    run = Dream()
    with files.claim(workspace.home.lock_path(f"dream-{workspace.name}")):
        most = settings.max_calls * TURNS_PER_BATCH
        turns = queue.pending(workspace, most)
        try:
            await asyncio.to_thread(index.sync, workspace, most=EMBEDDED_FIRST)
            await _learn(models, turns, run, progress)
            if models.is_capable():
                await asyncio.to_thread(rereading.queue_hand_written, workspace)
                await _learn(models, queue.pending(workspace, most, "skimmed"), run, None)
            if models.at_hand():
                async for receipt in unread.write_checks(models):
                    run.receipts.append(receipt)
            await asyncio.to_thread(adoption.propose_changes, workspace)
            await asyncio.to_thread(upkeep.tidy, workspace)
            if models.at_hand():
                run.receipts += map(Receipt, await workshop.run(workspace, models))
        except CapError as cap:
            run.stopped = str(cap)
        except EXPECTED as error:
            run.error = explain(error)
        run.receipts += upkeep.retire_expired(workspace)
        if change := await asyncio.to_thread(wiki.compile_pages, workspace):
            run.receipts.append(Receipt("Updated the wiki", change))
        records.outcome(
            workspace, "dream", inputs=len(turns), outputs=len(run.receipts), error=run.error
        )
    run.pending, run.parked = queue.count(workspace, "pending"), queue.count(workspace, "parked")
    return run


async def _learn(
    models: Models, turns: Sequence[Turn], run: Dream, progress: Callable[[int], None] | None
) -> None:
    failed_batches = 0
    for batch in batches(models, turns):
        learned = await learn(models, "dream", batch, label=LABEL)
        run.receipts += learned.receipts
        run.turns += learned.turns
        if learned.error:
            run.error = f"Dream could not learn from some turns: {learned.error.rstrip('.')}."
        if progress:
            progress(learned.turns)
        failed_batches = failed_batches + 1 if learned.error and not learned.turns else 0
        if failed_batches == FAILED_BATCHES_BEFORE_STOPPING:
            break
