"""Reading a conversation's waiting turns once it has gone quiet.

The gateway and the terminal wait for that themselves. A command that is about to exit, such as
`chat -m`, leaves a small process behind to do it, which ends as soon as nothing waits.
"""

import asyncio
import contextlib
import os
import sys
from pathlib import Path

from homarus.errors import EXPECTED
from homarus.learning import receipts
from homarus.learning.settings import DreamSettings, MemorySettings
from homarus.store import clock, files, processes, queue
from homarus.store.home import Home, Workspace
from homarus.store.queue import Turn

LOOK_SECONDS = 2


async def watch(workspace: Workspace) -> None:
    """Returns once nothing waits, or the model fails. One watcher serves an agent at a time."""
    # It looks again after freeing the lock, so whoever finds it taken need not wait.
    # What else may fail here, such as a bad setting, is reported by the turn itself and by Dream.
    with contextlib.suppress(*EXPECTED):
        while _is_needed(workspace):
            with files.claim(_lock_path(workspace)):
                while _is_needed(workspace):
                    if not await _read(workspace, _gone_quiet(workspace)):
                        return
                    await asyncio.sleep(LOOK_SECONDS)


def watch_in_background(workspace: Workspace) -> None:
    with contextlib.suppress(files.BusyError):
        with files.claim(_lock_path(workspace)):
            is_needed = _is_needed(workspace)
        if is_needed:
            processes.spawn(workspace, __name__)


def _lock_path(workspace: Workspace) -> Path:
    return workspace.home.lock_path(f"quiet-{workspace.name}")


def _is_needed(workspace: Workspace) -> bool:
    is_on = workspace.root.exists() and workspace.settings(MemorySettings).quiet_minutes
    return bool(is_on and queue.last_untried(workspace))


def _gone_quiet(workspace: Workspace) -> list[list[Turn]]:
    """The waiting turns of each such conversation. The one that has waited longest is first."""
    seconds, now = workspace.settings(MemorySettings).quiet_minutes * 60, clock.now()
    waiting = (
        queue.untried(workspace, session)
        for session, time in queue.last_untried(workspace).items()
        if abs((now - clock.parse(time)).total_seconds()) >= seconds
    )
    return sorted(filter(None, waiting), key=lambda turns: clock.parse(turns[0].time))


async def _read(workspace: Workspace, conversations: list[list[Turn]]) -> bool:
    """False if they still wait, because no model can be asked."""
    if not conversations:
        return True
    # Loaded only now, so that the wait itself takes little memory.
    from homarus.learning.capture import read_now
    from homarus.models.client import Budget, Models

    limits = workspace.settings(DreamSettings)
    models = Models(workspace, budget=Budget(limits.max_calls, limits.max_tokens))
    if not models.at_hand():
        return False
    for turns in conversations:
        last = turns[-1]
        receipts.hold(workspace, await read_now(models, turns), last.session)
        if last in queue.untried(workspace, last.session):
            return False
    return True


if __name__ == "__main__":
    os.nice(10)
    if Path(os.environ["HOMARUS_HOME"], "agents").exists():  # a home just deleted stays deleted
        asyncio.run(watch(Home().workspace(sys.argv[1])))
