"""When queued turns are read, short of Dream: once they are due, or their conversation is quiet.

The gateway and the terminal wait for that themselves. A command that is about to exit, such as
`chat -m`, leaves a small process behind to do it, which ends as soon as nothing waits.
"""

import asyncio
import contextlib
from datetime import timedelta
from itertools import groupby
from pathlib import Path

from homarus.errors import EXPECTED
from homarus.store import clock, disk, processes, queue, records
from homarus.store.home import Workspace
from homarus.store.queue import QueuedTurn
from homarus.store.receipts import hold
from homarus.store.settings import DreamSettings, MemorySettings

DREAM_INTERVAL = timedelta(hours=2)
LOOK_SECONDS = 2


def is_dream_due(workspace: Workspace) -> bool:
    oldest = queue.oldest_undreamt(workspace)
    return bool(oldest) and clock.now() - clock.parse(oldest) >= DREAM_INTERVAL


async def catch_up(workspace: Workspace) -> None:
    """All that should have been read by now, where no gateway keeps the schedule."""
    if queue.has_due(workspace):
        await read_due(workspace)
    last = next(iter(records.outcomes(workspace, "dream")), None)
    is_rested = not last or clock.now() - clock.parse(last.time) >= DREAM_INTERVAL
    if is_rested and is_dream_due(workspace):
        from homarus.learning.dream import dream
        from homarus.models.client import Models

        if Models(workspace).at_hand():
            with contextlib.suppress(disk.BusyError):
                await dream(workspace)
            # This process is offline by choice, which must not put off anyone else's download.
            workspace.state.run("DELETE FROM notes WHERE key LIKE 'embedder-failed:%'")


async def read_due(workspace: Workspace) -> None:
    """Nothing is downloaded. With no model, the documented phrasings are learned meanwhile."""
    from homarus.learning import client_reader, pipeline
    from homarus.models.client import Models

    models = Models(workspace)
    if not models.at_hand():
        for turn in queue.take_due(workspace, has_model=False):
            learned = await asyncio.to_thread(client_reader.learn_phrasings, workspace, turn)
            hold(workspace, learned, turn.session)
        return
    turns = sorted(queue.take_due(workspace, has_model=True), key=lambda turn: turn.session)
    for session, due in groupby(turns, lambda turn: turn.session):
        hold(workspace, await pipeline.capture(models, *due), session)


async def watch(workspace: Workspace) -> None:
    """Returns once nothing waits, or the model fails. One watcher serves an agent at a time."""
    # It looks again after freeing the lock, so whoever finds it taken need not wait.
    # What else may fail here, such as a bad setting, is reported by the turn itself and by Dream.
    with contextlib.suppress(*EXPECTED):
        while _is_needed(workspace):
            with disk.claim(_lock_path(workspace)):
                while _is_needed(workspace):
                    if not await _read(workspace, _gone_quiet(workspace)):
                        return
                    await asyncio.sleep(LOOK_SECONDS)


def watch_in_background(workspace: Workspace) -> None:
    with contextlib.suppress(disk.BusyError):
        with disk.claim(_lock_path(workspace)):
            is_needed = _is_needed(workspace)
        if is_needed:
            processes.spawn(workspace, __name__)


def _lock_path(workspace: Workspace) -> Path:
    return workspace.home.lock_path(f"quiet-{workspace.name}")


def _is_needed(workspace: Workspace) -> bool:
    is_on = workspace.root.exists() and workspace.settings(MemorySettings).quiet_minutes
    return bool(is_on and queue.last_untried(workspace))


def _gone_quiet(workspace: Workspace) -> list[list[QueuedTurn]]:
    """The waiting turns of each such conversation. The one that has waited longest is first."""
    seconds, now = workspace.settings(MemorySettings).quiet_minutes * 60, clock.now()
    waiting = (
        queue.untried(workspace, session)
        for session, time in queue.last_untried(workspace).items()
        if abs((now - clock.parse(time)).total_seconds()) >= seconds
    )
    return sorted(filter(None, waiting), key=lambda turns: clock.parse(turns[0].time))


async def _read(workspace: Workspace, conversations: list[list[QueuedTurn]]) -> bool:
    """False if they still wait, because no model can be asked."""
    if not conversations:
        return True
    # Loaded only now, so that the wait itself takes little memory.
    from homarus.learning.pipeline import read_now
    from homarus.models.client import Budget, Models

    limits = workspace.settings(DreamSettings)
    models = Models(workspace, budget=Budget(limits.max_calls, limits.max_tokens))
    if not models.at_hand():
        return False
    for turns in conversations:
        last = turns[-1]
        hold(workspace, await read_now(models, turns), last.session)
        if last in queue.untried(workspace, last.session):
            return False
    return True


if __name__ == "__main__":
    processes.run_spawned(lambda workspace: asyncio.run(watch(workspace)))
