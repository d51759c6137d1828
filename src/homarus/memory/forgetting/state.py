"""The words in the state database: reading them, and cutting traces out of them."""

import re
from collections.abc import Iterator

from homarus.memory.forgetting.phrases import Phrases
from homarus.memory.forgetting.pieces import Piece
from homarus.memory.forgetting.traces import GONE, Traces
from homarus.store.home import Home
from homarus.store.text import wording

_NO_WORDS = ("usage", "forgotten", "hidden", "stamps", "notes", "jobs", "chats")
_KEYS = (
    "id", "agent", "session", "kind", "status", "origin", "time", "date", "day", "step", "tool",
    "turn", "previous_turn", "corrected", "source", "project",
)  # fmt: skip
_USELESS_ONCE_CUT = ("proposals", "approvals", "receipts", "steps", "adoptions")
_AWAITED = ("proposals", "outbox", "arrivals")
"""Someone waits for these. The other tables only note what is kept elsewhere, or has been done."""
_USERS_WORDS = {("queue", "text"): "id", ("coding_sessions", "prompt"): "turn"}
"""And the column that says whose they are."""


def cells(home: Home) -> Iterator[tuple[str, int, dict[str, str]]]:
    """Each row of the state that may hold words, with its table, its number and its texts."""
    sql = "SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c"
    columns: dict[str, list[str]] = {}
    for table, column in home.state.run(f"{sql} WHERE t.type = 'table' AND c.type = 'TEXT'"):
        if table not in _NO_WORDS:
            columns.setdefault(table, []).append(column)
    for table, names in columns.items():
        listed = ", ".join(f'"{name}"' for name in names)
        for number, *values in home.state.run(f"SELECT rowid, {listed} FROM {table}").fetchall():
            yield table, number, dict(zip(names, map(str, values), strict=True))


def words_in(row: dict[str, str]) -> dict[str, str]:
    return {column: text for column, text in row.items() if text and column not in _KEYS}


def erase(home: Home, traces: Traces, signs: Phrases) -> None:
    run = home.state.run
    for table in ("queue", "coding_sessions"):
        sql = f"UPDATE {table} SET previous_reply = ? WHERE previous_turn = ?"
        for turn in traces.said:
            run(f"{sql} AND previous_reply != ''", GONE, turn)
    named = re.compile("|".join(map(re.escape, {*traces.turns, *traces.ids})) or "(?!)")
    for table, number, row in cells(home):
        related = set(named.findall(" ".join(row.values())))
        cut = {
            column: _cut_cell(traces, signs, table, column, row, related)
            for column in words_in(row)
        }
        cut = {column: text for column, text in cut.items() if text != row[column]}
        if table in _USELESS_ONCE_CUT and (cut or related & traces.ids):
            run(f"DELETE FROM {table} WHERE rowid = ?", number)
        elif cut:
            assignments = ", ".join(f'"{column}" = ?' for column in cut)
            sql = f"UPDATE OR REPLACE {table} SET {assignments} WHERE rowid = ?"
            run(sql, *cut.values(), number)


def erase_job(home: Home, job: Piece, traces: Traces, typed: str) -> None:
    """It goes on with its other sentences, if it was chosen for some words and has any."""
    rest = traces.cut(job.text, Phrases([typed]).found_in, copies=False)
    if rest != job.text and wording(rest.replace(GONE, "")):
        home.state.run(
            "UPDATE jobs SET text = ? WHERE id = ?", rest.replace(GONE, "").strip(), job.id
        )
    else:
        home.state.run("DELETE FROM jobs WHERE id = ?", job.id)
        home.state.run("DELETE FROM job_runs WHERE job = ?", job.id)


def _cut_cell(
    traces: Traces, signs: Phrases, table: str, column: str, row: dict[str, str], related: set[str]
) -> str:
    """`related` are the turns and entries that go and that the row is about."""
    if owner := _USERS_WORDS.get((table, column)):
        return traces.cut(row[column], lambda sentence: traces.taught(row[owner], sentence))

    def goes(sentence: str) -> bool:
        is_spoken = any(
            traces.taught(t, sentence) or sentence in traces.told.get(t, ()) for t in related
        )
        is_delivered = table == "outbox" and traces.was_told(sentence)  # a letter names no turn
        is_noted = table not in _AWAITED and signs.found_in(sentence)
        return is_spoken or is_delivered or is_noted

    return str(traces.cut_json(row[column], goes))
