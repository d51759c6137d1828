"""Listing changes, and undoing them."""

from itertools import islice

from homarus.commands.result import Result
from homarus.errors import HomarusError
from homarus.language import say
from homarus.store import changes, clock
from homarus.store.history import History
from homarus.store.home import Workspace


def list_changes(workspace: Workspace, limit: int | None = None) -> Result[list[dict[str, object]]]:
    """The newest first."""
    found = list(islice(changes.newest_first(workspace), limit))
    undone = changes.undone_by(found)
    records = [
        {"id": c.id, "date": c.date, "summary": c.summary, "undone": c.id in undone} for c in found
    ]
    mark = say(" (undone)")
    lines = (
        f"{c.id}  {clock.minute(c.date)}  {c.summary}{mark if c.id in undone else ''}"
        for c in found
    )
    return Result(records, "\n".join(lines))


def show_change(workspace: Workspace, change_id: str) -> Result[dict[str, str]]:
    history = History(workspace.home.root)
    diff = history.diff(history.find(change_id))
    return Result({"id": change_id, "diff": diff}, diff)


def undo(workspace: Workspace, change_id: str) -> Result[None]:
    """Revert one change and keep the later ones."""
    return Result(None, receipts=[changes.undo(workspace, change_id)])


def show_dream(workspace: Workspace, change_id: str = "") -> Result[dict[str, str]]:
    """The diff of Dream's latest change, or of another."""
    shown = show_change(workspace, change_id or _latest_dream(workspace))
    return shown._replace(text=f"{shown.value['id']}\n{shown.text}")


def undo_dream(workspace: Workspace, change_id: str = "") -> Result[dict[str, str]]:
    """Revert Dream's latest change, or another, and show the diff."""
    receipt = changes.undo(workspace, change_id or _latest_dream(workspace))
    return show_change(workspace, receipt.change)._replace(receipts=[receipt])


def _latest_dream(workspace: Workspace) -> str:
    every = list(changes.newest_first(workspace))
    undone = changes.undone_by(every)
    for change in every:
        if change.by == "dream" and change.id not in undone:
            return change.id
    raise HomarusError("Dream has no change in force yet.")
