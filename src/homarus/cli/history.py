"""`log` and `undo`."""

from itertools import islice

import click

from homarus.cli.common import command, json_option, open_workspace, show, show_json, tell
from homarus.store import changes


@command("log")
@click.argument("change_id", metavar="[ID]", required=False)
@click.option("--limit", type=click.IntRange(1), help="List only the newest N changes.")
@json_option
def log_command(change_id: str | None, limit: int | None, as_json: bool) -> None:
    """List changes, newest first, or show the diff of one."""
    workspace = open_workspace()
    if change_id:
        diff = changes.diff(workspace, change_id)
        return show_json({"id": change_id, "diff": diff}) if as_json else show(diff)
    listed = list(islice(changes.log(workspace), limit))
    undone = changes.undone_by(listed)
    if as_json:
        return show_json(
            [
                {"id": c.id, "date": c.date, "summary": c.summary, "undone": c.id in undone}
                for c in listed
            ]
        )
    for change in listed:
        mark = " (undone)" if change.id in undone else ""
        show(f"{change.id}  {change.date[:16].replace('T', ' ')}  {change.summary}{mark}")
    return None


@command("undo")
@click.argument("change_id", metavar="ID")
def undo_command(change_id: str) -> None:
    """Revert one change and keep the later ones."""
    undone = changes.undo(open_workspace(), change_id)
    tell(f"{undone} (redo: homarus undo {undone.id})")
