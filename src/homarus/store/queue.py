"""The learning queue. A turn leaves it only with a valid decision about it, in one transaction."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Literal, NamedTuple

from homarus.store.evidence import Evidence
from homarus.store.home import Workspace
from homarus.store.text import clip

if TYPE_CHECKING:
    from homarus.store.transaction import Transaction

FAILURES_BEFORE_PARKING = 3
REPLY_TOKENS_KEPT = 4000

Status = Literal["pending", "parked", "done"]


class Turn(NamedTuple):
    id: str
    session: str
    time: str
    text: str
    """What the person typed, without attachments."""
    origin: Literal["owner", "import", "client"] = "owner"
    """Rules from imports, and everything from untrusted clients, become proposals."""
    project: str = ""
    previous_turn: str = ""
    previous_reply: str = ""
    """The reply that this turn may be correcting."""

    def evidence(self, quote: str) -> Evidence:
        return Evidence(quote, self.time, f"{self.session}#{self.id}")


def add(workspace: Workspace, turns: Iterable[Turn]) -> None:
    """Queue turns, redacted. One that was ever queued before is left as it is."""
    redact = workspace.home.redact
    rows = (
        (
            workspace.name,
            *turn._replace(
                text=redact(turn.text),
                previous_reply=clip(redact(turn.previous_reply), REPLY_TOKENS_KEPT),
            ),
        )
        for turn in turns
    )
    with workspace.state.atomic() as connection:
        connection.executemany(
            f"INSERT OR IGNORE INTO queue (agent, {', '.join(Turn._fields)})"
            f" VALUES (?{', ?' * len(Turn._fields)})",
            rows,
        )


def pending(workspace: Workspace, limit: int = -1) -> list[Turn]:
    """Oldest first, except that turns which have failed wait behind the others."""
    rows = workspace.state.run(
        f"SELECT {', '.join(Turn._fields)} FROM queue WHERE agent = ? AND status = 'pending'"
        " ORDER BY failures, julianday(time), rowid LIMIT ?",
        workspace.name,
        limit,
    )
    return [Turn(*row) for row in rows]


def is_pending(workspace: Workspace, turn_id: str) -> bool:
    """False once it has been decided on, forgotten, or had what it taught undone."""
    row = workspace.state.run(
        "SELECT 1 FROM queue WHERE agent = ? AND id = ? AND status = 'pending'",
        workspace.name,
        turn_id,
    ).fetchone()
    return row is not None


def learned_from(workspace: Workspace, turn_id: str) -> Turn | None:
    """A trusted turn that has left the queue, without its text. Others may never teach."""
    row = workspace.state.run(
        f"SELECT {', '.join(Turn._fields)} FROM queue"
        " WHERE agent = ? AND id = ? AND status = 'done' AND origin != 'client'",
        workspace.name,
        turn_id,
    ).fetchone()
    return Turn(*row) if row else None


def count(workspace: Workspace, status: Status) -> int:
    sql = "SELECT count(*) FROM queue WHERE agent = ? AND status = ?"
    return int(workspace.state.run(sql, workspace.name, status).fetchone()[0])


def oldest_time(workspace: Workspace) -> str:
    sql = "SELECT time FROM queue WHERE agent = ? AND status = 'pending' ORDER BY julianday(time)"
    row = workspace.state.run(f"{sql} LIMIT 1", workspace.name).fetchone()
    return str(row[0]) if row else ""


def finish(files: "Transaction", turn_ids: Iterable[str]) -> None:
    for turn_id in turn_ids:
        files.also(
            "UPDATE queue SET status = 'done', text = '', previous_reply = '', error = ''"
            " WHERE agent = ? AND id = ?",
            files.agent,
            turn_id,
        )


def fail(workspace: Workspace, turn_ids: Iterable[str], error: str) -> None:
    """Count a failure against each turn, and park those that keep failing."""
    for turn_id in turn_ids:
        workspace.state.run(
            "UPDATE queue SET failures = failures + 1, error = ?,"
            " status = CASE WHEN failures + 1 >= ? THEN 'parked' ELSE status END"
            " WHERE agent = ? AND id = ? AND status = 'pending'",
            workspace.home.redact(error),
            FAILURES_BEFORE_PARKING,
            workspace.name,
            turn_id,
        )


def retry_parked(workspace: Workspace) -> int:
    sql = "UPDATE queue SET status = 'pending', failures = 0 WHERE agent = ? AND status = 'parked'"
    return workspace.state.run(sql, workspace.name).rowcount


def hidden_turns(workspace: Workspace, *, echoes: bool = True) -> set[str]:
    """Turns whose lessons were undone, and replies that repeated those: never recalled unasked."""
    return {
        turn for (turn,) in workspace.state.run("SELECT turn FROM hidden WHERE echo <= ?", echoes)
    }
