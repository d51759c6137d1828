"""The learning queue. A turn leaves it only with a valid decision about it, in one transaction.

A turn that only a small model or none has judged is "skimmed": it waits for a capable one.
"""

import json
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple

from homarus.store import records
from homarus.store.disk import parse_record
from homarus.store.evidence import Evidence
from homarus.store.home import Workspace
from homarus.store.names import Source, is_coding
from homarus.store.transaction import Transaction
from homarus.text.strings import clip, one_line

if TYPE_CHECKING:
    from homarus.store.messages import Message

FAILURES_BEFORE_PARKING = 3
REPLY_TOKENS_KEPT = 4000
STEPS_KEPT = 8
STEP_TOKENS = 150

TurnStatus = Literal["pending", "parked", "skimmed", "done"]
Trust = Literal["owner", "import", "client", "forwardable", "edit"]


class QueuedTurn(NamedTuple):
    id: str
    session: str
    """Empty for words that were given to a command, or written in a file."""
    time: str
    text: str
    """What the person typed, without attachments, and with anything pasted marked as such."""
    origin: Trust = "owner"
    """Everything from an untrusted client becomes a proposal. So do the rules in an import, and in
    a message that its channel cannot tell from a forward. An "edit" is no message: its text is a
    file as the owner has changed it."""
    project: str = ""
    previous_turn: str = ""
    previous_reply: str = ""
    """The reply that this turn may be correcting."""
    previous_steps: str = ""
    """What the tools did on the way to that reply, one call a line."""
    stored: str = ""
    """The IDs of what has been stored from it word for word, between spaces."""

    @property
    def is_coding(self) -> bool:
        """Whether it was said to a coding client."""
        return is_coding(self.session)

    def evidence(self, quote: str) -> Evidence:
        return Evidence(quote, self.time, str(Source(self.session, self.id)))

    def after(self, exchange: "Sequence[Message]") -> "QueuedTurn":
        """With the messages of the turn before it as what it may be correcting."""
        from homarus.store.messages import last_reply

        steps = ""
        for call in (call for message in exchange for call in message.tool_calls):
            # Some providers escape Chinese, at six bytes a character.
            plain = json.dumps(parse_record(call.arguments) or call.arguments, ensure_ascii=False)
            steps = with_step(steps, call.name, plain)
        return self._replace(
            previous_turn=exchange[-1].turn if exchange else "",
            previous_reply=last_reply(exchange),
            previous_steps=steps,
        )


_HIDDEN, _ONLY_PARKED = 1, 2
"""The `echo` of a refused turn. The first is hidden just as an echo is."""
_UNTRIED = "status = 'pending' AND failures = 0 AND origin != 'import' AND session != ''"
_INSERT = (
    f"INSERT OR IGNORE INTO queue (agent, status, {', '.join(QueuedTurn._fields)})"
    f" VALUES (?, ?{', ?' * len(QueuedTurn._fields)})"
)


def origin_of(writer: str, may_be_forwarded: bool) -> Trust:
    if writer != "owner":
        return "client"
    return "forwardable" if may_be_forwarded else "owner"


def with_step(steps: str, tool: str, arguments: str) -> str:
    """Add a tool call to `previous_steps`, which keeps the last few."""
    line = clip(one_line(f"{tool} {arguments[:2000]}"), STEP_TOKENS)
    return "\n".join([*steps.splitlines(), line][-STEPS_KEPT:])


def add(workspace: Workspace, turns: Iterable[QueuedTurn], status: TurnStatus = "pending") -> None:
    """Queue turns, redacted. One that was ever queued before is left as it is."""
    redact = workspace.home.redact
    rows = ((workspace.name, status, *_redacted(turn, redact)) for turn in turns)
    with workspace.state.atomic() as connection:
        connection.executemany(_INSERT, rows)


def add_edit(workspace: Workspace, edit: QueuedTurn) -> None:
    """It is due at once. A file that is saved again before it is read makes one edit."""
    same = "status IN ('pending', 'skimmed') AND origin = 'edit'"
    same += " AND (previous_turn, previous_steps) = (?, ?)"
    for earlier in _turns(workspace, same, edit.previous_turn, edit.previous_steps):
        edit = edit._replace(previous_reply=earlier.previous_reply)
        workspace.state.run(
            "DELETE FROM queue WHERE (agent, id) = (?, ?)", workspace.name, earlier.id
        )
    workspace.state.run(_INSERT, workspace.name, "pending", *edit)
    make_due(workspace, edit.id)


def keep_for_later(files: Transaction, turn: QueuedTurn) -> None:
    """Queue a turn as skimmed, along with the change that stores its words as typed."""
    files.also(_INSERT, files.agent, "skimmed", *_redacted(turn, files.redact))


def pending(
    workspace: Workspace, limit: int = -1, status: TurnStatus = "pending"
) -> list[QueuedTurn]:
    """Oldest first, except that turns which have failed wait behind the others."""
    order = "ORDER BY failures, julianday(time), rowid LIMIT ?"
    return _turns(workspace, f"status = ? {order}", status, limit)


def untried(workspace: Workspace, session: str) -> list[QueuedTurn]:
    """The turns of a live conversation that no model has been asked about, oldest first."""
    return _turns(workspace, f"session = ? AND {_UNTRIED} ORDER BY julianday(time), rowid", session)


def unread(workspace: Workspace, days: Sequence[str] | None = None) -> list[QueuedTurn]:
    """The owner's latest messages, or those of some days, that no capable model has read."""
    condition = "status IN ('pending', 'skimmed') AND origin IN ('owner', 'forwardable')"
    if days is not None:
        condition += f" AND substr(time, 1, 10) IN ({', '.join('?' * len(days))})"
    order = "AND session != '' ORDER BY rowid DESC LIMIT 200"
    return _turns(workspace, f"{condition} {order}", *days or ())


def last_untried(workspace: Workspace) -> dict[str, str]:
    """For each conversation with such turns, the time of the latest."""
    sql = f"SELECT session, time, max(rowid) FROM queue WHERE agent = ? AND {_UNTRIED}"
    rows = workspace.state.run(f"{sql} GROUP BY session", workspace.name)
    return {session: time for session, time, _ in rows}


def make_due(workspace: Workspace, turn_id: str, cued: str = "") -> None:
    """Have the turn read now. Until then, its `cued` sentences are advice to coding clients."""
    sql = (
        "UPDATE queue SET due = 1, advice = coalesce(nullif(?, ''), advice)"
        " WHERE (agent, id) = (?, ?)"
    )
    workspace.state.run(sql, workspace.home.redact(cued), workspace.name, turn_id)


def take_due(
    workspace: Workspace, *, has_model: bool, edits_only: bool = False
) -> list[QueuedTurn]:
    """Each is given out once to a reader with a model, and before that once to one without."""
    condition = "status = 'pending' AND due > 0" if has_model else "status = 'pending' AND due = 1"
    if edits_only or not has_model:  # no pattern may take a changed file for the owner's orders
        condition += f" AND origin {'=' if edits_only else '!='} 'edit'"
    with workspace.state.atomic():
        turns = _turns(workspace, f"{condition} ORDER BY julianday(time), rowid")
        sql = f"UPDATE queue SET due = ? WHERE agent = ? AND {condition}"
        workspace.state.run(sql, 0 if has_model else 2, workspace.name)
    return turns


def has_due(workspace: Workspace, *, edits_only: bool = False) -> bool:
    condition = "status = 'pending' AND due AND (origin = 'edit' OR NOT ?) LIMIT 1"
    return bool(_turns(workspace, condition, edits_only))


def advice(workspace: Workspace, project: str | None = None) -> dict[str, str]:
    """By turn, the newest first: the cued sentences that no model has read, in a project or all."""
    sql = (
        "SELECT id, advice FROM queue WHERE agent = ? AND status IN ('pending', 'parked')"
        " AND advice != '' AND project IN (coalesce(?, project), '') ORDER BY rowid DESC"
    )
    return dict(workspace.state.run(sql, workspace.name, project).fetchall())


def turn_ids(workspace: Workspace, session: str) -> set[str]:
    sql = "SELECT id FROM queue WHERE agent = ? AND session = ?"
    return {turn for (turn,) in workspace.state.run(sql, workspace.name, session)}


def find(workspace: Workspace, turn_id: str, *statuses: TurnStatus) -> QueuedTurn | None:
    """None once it has another status, as after being decided on. A finished turn has no text."""
    marks = ", ".join("?" * len(statuses))
    return next(
        iter(_turns(workspace, f"id = ? AND status IN ({marks})", turn_id, *statuses)), None
    )


def project_of(workspace: Workspace, turn_id: str) -> str:
    sql = "SELECT project FROM queue WHERE agent = ? AND id = ?"
    row = workspace.state.run(sql, workspace.name, turn_id).fetchone()
    return str(row[0]) if row else ""


def session_of(workspace: Workspace, turn_id: str) -> str:
    sql = "SELECT session FROM queue WHERE agent = ? AND id = ?"
    row = workspace.state.run(sql, workspace.name, turn_id).fetchone()
    return str(row[0]) if row else ""


def count(workspace: Workspace, status: TurnStatus) -> int:
    sql = "SELECT count(*) FROM queue WHERE agent = ? AND status = ?"
    return int(workspace.state.run(sql, workspace.name, status).fetchone()[0])


def waiting_by_day(workspace: Workspace) -> dict[str, int]:
    """How many of the owner's messages of each day nothing has read yet."""
    sql = (
        "SELECT substr(time, 1, 10), count(*) FROM queue WHERE agent = ? AND session != ''"
        " AND status IN ('pending', 'parked') AND origin != 'import' GROUP BY 1"
    )
    return dict(workspace.state.run(sql, workspace.name).fetchall())


def oldest_time(workspace: Workspace, or_since: str = "") -> str:
    """Of the turns that are pending, or that came after a time, whatever became of them."""
    sql = (
        "SELECT time FROM queue WHERE agent = ? AND (status = 'pending'"
        " OR (session != '' AND julianday(time) > julianday(?))) ORDER BY julianday(time) LIMIT 1"
    )
    row = workspace.state.run(sql, workspace.name, or_since).fetchone()
    return str(row[0]) if row else ""


def oldest_undreamt(workspace: Workspace) -> str:
    """The time of a turn. One that has been read still has to reach the wiki and the workshop."""
    last = next(iter(records.outcomes(workspace, "dream")), None)
    return oldest_time(workspace, or_since=last.time if last else "1970-01-01")


def finish(files: Transaction, turn_id: str) -> None:
    files.also(
        "UPDATE queue SET status = 'done', text = '', previous_reply = '', previous_steps = '',"
        " advice = '', error = '' WHERE agent = ? AND id = ?",
        files.agent,
        turn_id,
    )
    files.also("DELETE FROM hidden WHERE (turn, change) = (?, 'refused')", turn_id)


def refuse(workspace: Workspace, turn_id: str, error: str, *, hides: bool = True) -> None:
    """Park a turn whose words a provider refuses. If hidden, it is so until a model reads it."""
    with workspace.state.atomic():
        sql = "INSERT OR REPLACE INTO hidden VALUES (?, 'refused', ?)"
        workspace.state.run(sql, turn_id, _HIDDEN if hides else _ONLY_PARKED)
        fail(workspace, [turn_id], error, times=FAILURES_BEFORE_PARKING)


def refused_turns(workspace: Workspace) -> set[str]:
    sql = "SELECT turn FROM hidden WHERE change = 'refused' AND echo = ?"
    return {turn for (turn,) in workspace.state.run(sql, _HIDDEN)}


def count_refused(workspace: Workspace) -> int:
    sql = (
        "SELECT count(*) FROM queue JOIN hidden ON turn = id"
        " WHERE (agent, status, change) = (?, 'parked', 'refused')"
    )
    return int(workspace.state.run(sql, workspace.name).fetchone()[0])


def without_refused(workspace: Workspace, messages: "Sequence[Message]") -> "list[Message]":
    refused = refused_turns(workspace)
    return [message for message in messages if message.turn not in refused]


def set_aside(files: Transaction, turn_id: str) -> None:
    """Keep the turn, as skimmed, for a capable model."""
    sql = "UPDATE queue SET status = 'skimmed', failures = 0 WHERE agent = ? AND id = ?"
    files.also(sql, files.agent, turn_id)


def note_stored(files: Transaction, turn_id: str, entry_id: str) -> None:
    sql = "UPDATE queue SET stored = stored || ' ' || ?1 WHERE agent = ?2 AND id = ?3"
    files.also(f"{sql} AND NOT instr(stored, ?1)", entry_id, files.agent, turn_id)


def fail(workspace: Workspace, turn_ids: Iterable[str], error: str, times: int = 1) -> None:
    """Count a failure against each turn, and park those that keep failing."""
    for turn_id in turn_ids:
        workspace.state.run(
            "UPDATE queue SET failures = failures + ?1, error = ?2,"
            " status = CASE WHEN failures + ?1 >= ?3 THEN 'parked' ELSE status END"
            " WHERE agent = ?4 AND id = ?5 AND status IN ('pending', 'skimmed')",
            times,
            workspace.home.redact(error),
            FAILURES_BEFORE_PARKING,
            workspace.name,
            turn_id,
        )


def retry_parked(workspace: Workspace) -> int:
    sql = "UPDATE queue SET status = 'pending', failures = 0 WHERE agent = ? AND status = 'parked'"
    return workspace.state.run(sql, workspace.name).rowcount


def hidden_turns(workspace: Workspace, *, echoes: bool = True) -> set[str]:
    """Turns whose lessons were undone, replies that repeated those, and turns that were refused."""
    return {
        turn for (turn,) in workspace.state.run("SELECT turn FROM hidden WHERE echo <= ?", echoes)
    }


def _redacted(turn: QueuedTurn, redact: Callable[[str], str]) -> QueuedTurn:
    return turn._replace(
        text=redact(turn.text),
        previous_reply=clip(redact(turn.previous_reply), REPLY_TOKENS_KEPT),
        previous_steps=redact(turn.previous_steps),
    )


def _turns(workspace: Workspace, condition: str, *parameters: object) -> list[QueuedTurn]:
    sql = f"SELECT {', '.join(QueuedTurn._fields)} FROM queue WHERE agent = ? AND {condition}"
    return [QueuedTurn(*row) for row in workspace.state.run(sql, workspace.name, *parameters)]
