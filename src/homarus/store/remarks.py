"""What the web page showed and no transcript holds: receipts, errors, and slash commands."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from homarus.store.home import Workspace
from homarus.text.strings import clip, storable

LONGEST_TOKENS = 5000
RemarkKind = Literal["command", "output", "receipt", "notice", "error", "stopped"]


class Remark(NamedTuple):
    turn: str
    """The turn that it stands under. Empty before the first."""
    exchange: str
    """That turn again, or else the command that gave it."""
    kind: RemarkKind
    text: str
    change: str = ""
    id: str = ""
    is_undo: bool = False


def keep(workspace: Workspace, session: str, remarks: Iterable[Remark]) -> None:
    for remark in remarks:
        text = storable(clip(workspace.home.redact(remark.text), LONGEST_TOKENS))
        row = (workspace.name, session, *remark._replace(text=text))
        workspace.state.run("INSERT INTO remarks VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", *row)


def in_conversation(workspace: Workspace, session: str) -> list[Remark]:
    """The oldest first."""
    sql = f"SELECT {', '.join(Remark._fields)} FROM remarks WHERE (agent, session) = (?, ?)"
    rows = workspace.state.run(f"{sql} ORDER BY rowid", workspace.name, session)
    return [Remark(*row) for row in rows]
