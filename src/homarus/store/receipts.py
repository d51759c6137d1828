"""Receipts: the line that tells the owner what changed, and how to undo it."""

from collections.abc import Iterable
from typing import NamedTuple

from homarus.language import say
from homarus.store.home import Workspace

MOST_HELD = 30


class Receipt(NamedTuple):
    """One line that says what was learned, and the change that undoes it."""

    text: str
    change: str = ""
    id: str = ""
    """Of the fact, lesson, rule or proposal."""

    is_undo: bool = False
    """Whether the change took another out of force, so that undoing it is a redo."""

    def with_undo(self, command: str) -> str:
        return f"{self.text} ({command} {self.change})" if self.change else self.text


def hold(workspace: Workspace, receipts: Iterable[Receipt], session: str = "") -> None:
    """Keep receipts that nobody was there to see, for the owner's next private conversation."""
    rows = [(workspace.name, session, one.text, one.change, one.id) for one in receipts]
    if rows:
        with workspace.state.atomic() as connection:
            connection.executemany("INSERT INTO receipts VALUES (?, ?, ?, ?, ?)", rows)


def take_held(workspace: Workspace, session: str | None = None) -> list[Receipt]:
    """Those of one conversation, or all. Each is given out once."""
    where, mine = "WHERE agent = ?1 AND (?2 IS NULL OR session = ?2)", (workspace.name, session)
    if not workspace.state.run(f"SELECT 1 FROM receipts {where}", *mine).fetchone():
        return []
    with workspace.state.atomic() as connection:
        rows = connection.execute(f"SELECT text, change, id FROM receipts {where}", mine).fetchall()
        connection.execute(f"DELETE FROM receipts {where}", mine)
    held = [Receipt(*row) for row in rows]
    if len(held) <= MOST_HELD:
        return held
    earlier = say("{} earlier receipts are left out. See `homarus log`.", len(held) - MOST_HELD)
    return [Receipt(earlier), *held[-MOST_HELD:]]
