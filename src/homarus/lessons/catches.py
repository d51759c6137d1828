"""Each slip that a check caught, with what came in its place. A rule's page shows them."""

from collections.abc import Collection, Iterable
from typing import Literal, NamedTuple

from homarus.checks.actions import Action
from homarus.lessons.steps import TEXT_CHARACTERS, Work
from homarus.store import clock
from homarus.store.home import Workspace
from homarus.text.strings import storable

KEPT = 2000
Sequel = Literal["", "mended", "got past", "allowed"]
"""Empty while nothing has followed. A step that was refused may never be followed up."""
_OPEN = "(agent, session, turn, kind, status) = (?, ?, ?, ?, '')"


class Catch(NamedTuple):
    session: str
    turn: str
    time: str
    kind: Literal["reply", "command", "file"]
    slip: str
    mended: str
    status: Sequel


def note(workspace: Workspace, work: Work, slips: Iterable[tuple[str, Action]]) -> None:
    """Each slip comes with the ID of the rule that it breaks."""
    run = workspace.state.run
    for rule_id, action in dict(slips).items():
        row = (rule_id, work.session, work.turn, clock.timestamp(), _kind(action))
        sql = "INSERT INTO catches VALUES (?, ?, ?, ?, ?, ?, ?, '', '')"
        number = run(sql, workspace.name, *row, _written(workspace, action)).lastrowid or 0
        run("DELETE FROM catches WHERE rowid <= ?", number - KEPT)


def follow_up(
    workspace: Workspace,
    work: Work,
    action: Action,
    broken: Collection[str] = (),
    status: Sequel = "mended",
) -> None:
    """With the next action of its kind that went through, and the rules that this still breaks."""
    key = (workspace.name, work.session, work.turn, _kind(action))
    waiting = workspace.state.run(f"SELECT rowid, id FROM catches WHERE {_OPEN}", *key).fetchall()
    for number, rule_id in waiting:
        sequel = (_written(workspace, action), "got past" if rule_id in broken else status)
        sql = "UPDATE catches SET mended = ?, status = ? WHERE rowid = ?"
        workspace.state.run(sql, *sequel, number)


def of(workspace: Workspace, ids: Collection[str]) -> list[Catch]:
    """Under any of these IDs, the newest first. A rule has those of the lesson that it was."""
    marks = ", ".join("?" * len(ids))
    sql = f"SELECT {', '.join(Catch._fields)} FROM catches WHERE agent = ? AND id IN ({marks})"
    rows = workspace.state.run(f"{sql} ORDER BY rowid DESC", workspace.name, *ids)
    return [Catch(*row) for row in rows]


def _kind(action: Action) -> str:
    return action.kind if action.kind in ("reply", "command") else "file"


def _written(workspace: Workspace, action: Action) -> str:
    whole = "\n".join(filter(None, (action.subject, action.text)))
    return storable(workspace.home.redact(whole[: 2 * TEXT_CHARACTERS])[:TEXT_CHARACTERS])
