"""The approvals that the owner gave with "always"."""

from typing import NamedTuple

from homarus.store.home import Workspace

_THIS_ONE = "(agent, tool, subject) = (?, ?, ?)"


class Allowance(NamedTuple):
    tool: str
    subject: str
    """A command, a path, or whatever else the tool asked about."""


def remember(workspace: Workspace, tool: str, subject: str) -> None:
    sql = "INSERT OR IGNORE INTO approvals VALUES (?, ?, ?)"
    workspace.state.run(sql, workspace.name, tool, subject)


def is_remembered(workspace: Workspace, tool: str, subject: str) -> bool:
    sql = f"SELECT 1 FROM approvals WHERE {_THIS_ONE}"
    return bool(workspace.state.run(sql, workspace.name, tool, subject).fetchone())


def remembered(workspace: Workspace) -> dict[int, Allowance]:
    """By number, the newest first."""
    sql = "SELECT rowid, tool, subject FROM approvals WHERE agent = ? ORDER BY rowid DESC"
    return {n: Allowance(*rest) for n, *rest in workspace.state.run(sql, workspace.name)}


def revoke(workspace: Workspace, allowance: Allowance) -> None:
    workspace.state.run(f"DELETE FROM approvals WHERE {_THIS_ONE}", workspace.name, *allowance)
