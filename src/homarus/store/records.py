"""What happened: daily counts for `report`, and the outcome of each step for `doctor`."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from homarus.store import clock
from homarus.store.home import Workspace

OUTCOMES_KEPT = 200


class Count(NamedTuple):
    subject: str
    day: str
    amount: int


class Outcome(NamedTuple):
    time: str
    inputs: int
    outputs: int
    error: str
    """Empty for a success."""


def count(
    workspace: Workspace, kind: str, subjects: Iterable[str] = ("",), amount: int = 1
) -> None:
    """Add to today's count of, say, the kind "rule-loaded" for each rule ID in `subjects`."""
    day = clock.today()
    with workspace.state.atomic() as connection:
        connection.executemany(
            "INSERT INTO counters VALUES (?, ?, ?, ?, ?)"
            " ON CONFLICT DO UPDATE SET count = count + excluded.count",
            [(workspace.name, kind, subject, day, amount) for subject in subjects],
        )


def counts(workspace: Workspace, kind: str) -> list[Count]:
    sql = "SELECT subject, day, count FROM counters WHERE agent = ? AND kind = ? ORDER BY day"
    return [Count(*row) for row in workspace.state.run(sql, workspace.name, kind)]


def totals(workspace: Workspace, kind: str) -> Counter[str]:
    """By subject, over all days."""
    sql = "SELECT subject, sum(count) FROM counters WHERE agent = ? AND kind = ? GROUP BY subject"
    return Counter(dict(workspace.state.run(sql, workspace.name, kind).fetchall()))


def outcome(
    workspace: Workspace, step: str, *, inputs: int = 0, outputs: int = 0, error: str = ""
) -> None:
    """Record one run of a step such as "capture", "dream", "wiki" or "compaction"."""
    row = (workspace.name, step, clock.timestamp(), inputs, outputs, workspace.home.redact(error))
    with workspace.state.atomic() as connection:
        connection.execute("INSERT INTO outcomes VALUES (?, ?, ?, ?, ?, ?)", row)
        connection.execute(
            "DELETE FROM outcomes WHERE rowid IN (SELECT rowid FROM outcomes"
            " WHERE agent = ? AND step = ? ORDER BY rowid DESC LIMIT -1 OFFSET ?)",
            (workspace.name, step, OUTCOMES_KEPT),
        )


def outcomes(workspace: Workspace, step: str) -> list[Outcome]:
    """Newest first."""
    sql = "SELECT time, inputs, outputs, error FROM outcomes WHERE agent = ? AND step = ?"
    rows = workspace.state.run(f"{sql} ORDER BY rowid DESC", workspace.name, step)
    return [Outcome(*row) for row in rows]
