"""Importing a dropped file: it arrives in pieces, is imported, and is then learned from."""

import re
import shutil
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from homarus import commands
from homarus.commands.result import Result
from homarus.errors import HomarusError
from homarus.importers import distillation
from homarus.importers.found import Report
from homarus.recall import index
from homarus.store import changes, clock
from homarus.store.history import Change, History
from homarus.store.home import Home, Workspace
from homarus.text.strings import one_line
from homarus.web.markup import paged
from homarus.web.tasks import LongTasks, Task

LARGEST_GIB = 4
CHANGES_SEARCHED = 1000
IMPORT, LEARNING = "import", "learning"


class Brought(NamedTuple):
    report: Report
    cost: distillation.Estimate


def import_(workspace: Workspace, page: str = "1", *, tasks: LongTasks) -> dict[str, Any]:
    is_idle = not (tasks.latest(workspace.name, IMPORT) or _uploads(workspace).exists())
    if is_idle and (last := _last_import(workspace)):
        tasks.start(workspace.name, IMPORT, lambda _: _taken_up(workspace, last))
    bringing, learning = (tasks.latest(workspace.name, name) for name in (IMPORT, LEARNING))
    is_settled = bringing and bringing.result and not (learning and learning.is_running)
    sessions = _brought(workspace, tasks).sessions if is_settled else []
    return {
        "bringing": bringing,
        "learning": learning,
        "learned": paged(distillation.learned(workspace, sessions) if sessions else [], page),
        "proposed": len(distillation.proposed(workspace, sessions)) if sessions else 0,
        "piece": min(tasks.gateway.settings.max_body_mib * 2**19, 8 * 2**20),
    }


def discard_uploads(home: Home) -> None:
    """One that was broken off would keep the owner's chats where `forget` does not look."""
    shutil.rmtree(home.cache / "uploads", ignore_errors=True)


def receive(workspace: Workspace, given: dict[str, str], piece: bytes, tasks: LongTasks) -> None:
    """`given` has the file's `name` and `size`, and the `offset` of this piece."""
    if not all(re.fullmatch(r"\d{1,15}", given.get(name, "")) for name in ("size", "offset")):
        raise HomarusError("The request lacks {}.", "size, offset")
    size, offset = int(given["size"]), int(given["offset"])
    if size > LARGEST_GIB * 2**30:
        raise HomarusError("The page takes up to {} GiB. Use `homarus import`.", LARGEST_GIB)
    folder = _uploads(workspace)
    path = folder / (one_line(re.split(r"[/\\]", given.get("name", ""))[-1]).lstrip(".") or "file")
    if not offset:
        for name in (LEARNING, IMPORT):
            tasks.drop(workspace.name, name)
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(0o700, parents=True)
        path.touch(0o600)
    if not path.exists() or path.stat().st_size != offset or offset + len(piece) > size:
        raise HomarusError("A part of the file went missing. Drop it again.")
    with path.open("ab") as file:
        file.write(piece)
    if offset + len(piece) == size:
        tasks.start(workspace.name, IMPORT, lambda task: _bring_in(workspace, path, task))


def learn(workspace: Workspace, tasks: LongTasks) -> Result[None]:
    sessions, transfer = _brought(workspace, tasks).sessions, commands.transfer
    return tasks.start(
        workspace.name,
        LEARNING,
        lambda task: transfer.learn_from_import(workspace, sessions, lambda _: True, task.progress),
    )


def undo(workspace: Workspace, tasks: LongTasks) -> Result[None]:
    """With what was learned from it."""
    change = _brought(workspace, tasks).change
    tasks.drop(workspace.name, LEARNING)
    undone = commands.history.undo(workspace, change)
    tasks.drop(workspace.name, IMPORT)
    return undone


def _uploads(workspace: Workspace) -> Path:
    return workspace.home.cache / "uploads" / workspace.name


def _bring_in(workspace: Workspace, path: Path, task: Task) -> Result[Brought]:
    def unplaced(text: str) -> str:
        return text.replace(f"{path.parent}/", "")

    try:
        done = commands.transfer.import_from(workspace, path, progress=task.progress)
    except HomarusError as error:
        raise HomarusError(unplaced(str(error))) from None
    finally:
        shutil.rmtree(path.parent, ignore_errors=True)
    # Its meaning is indexed by the upkeep, for which nobody needs to wait.
    index.sync(workspace, embed=False, progress=task.progress)
    cost = distillation.estimate(workspace, done.value.sessions)
    return Result(Brought(done.value, cost), done.text, done.receipts, [*map(unplaced, done.notes)])


def _last_import(workspace: Workspace) -> Change | None:
    """Of chats, unless it was undone. The gateway may have been restarted since."""
    recent = [*islice(History(workspace.home.root).changes(), CHANGES_SEARCHED)]
    own = (c for c in recent if c.agent == workspace.name and c.sessions and not c.undoes)
    last = next(own, None)
    return last if last and last.id not in changes.undone_by(recent) else None


def _taken_up(workspace: Workspace, change: Change) -> Result[Brought]:
    report = Report(change=change.id, sessions=[*change.sessions])
    cost = distillation.estimate(workspace, report.sessions)
    return Result(Brought(report, cost), f"{clock.owners_minute(change.date)} · {change.summary}")


def _brought(workspace: Workspace, tasks: LongTasks) -> Report:
    bringing = tasks.latest(workspace.name, IMPORT)
    if not (bringing and bringing.result):
        raise HomarusError("Drop the file again first. Nothing is imported twice.")
    report: Report = bringing.result.value.report
    return report
