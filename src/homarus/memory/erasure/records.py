"""Cutting traces out of transcripts, summaries and the state database."""

import json
import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import partial

from homarus.memory.erasure.phrases import Phrases
from homarus.memory.erasure.pieces import Piece
from homarus.memory.erasure.traces import GONE, Traces
from homarus.store.disk import json_line, parse_record
from homarus.store.home import Home
from homarus.store.messages import Message
from homarus.text.strings import tokens, wording
from homarus.text.terms import terms

SHORT_REPLY = 150
"""In tokens."""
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


def cut_transcript(traces: Traces, data: bytes) -> tuple[bytes, bool]:
    """Also says whether a message has changed, which leaves every summary of it suspect."""
    lines, silenced, is_changed = [], dict[str, bool](), False
    for line in data.splitlines(True):
        record = parse_record(line)
        if record and (message := Message.from_record(record)):
            cut = _without_hidden(traces, _cut_message(traces, message, silenced))
            is_changed = is_changed or cut.with_attached_text() != message.with_attached_text()
            lines.append(line if cut == message else json_line(cut.to_record()))
        elif (record and record.get("type") == "header") or (
            not (is_changed and record) and not traces.holds(line.decode(errors="replace"))
        ):
            lines.append(line)
    header, opening = (parse_record(line) or {} for line in [*lines, b"", b""][:2])
    if header.get("title") and GONE in str(opening.get("content")):
        lines[0] = json_line(header | {"title": GONE})
    return b"".join(lines), is_changed


def cut_summaries(traces: Traces, data: bytes, changed_sessions: Collection[str]) -> bytes:
    """A summary may say it in any words, so it goes whole. The turns themselves are kept."""
    return b"".join(
        line
        for line in data.splitlines(True)
        if (parse_record(line) or {}).get("session") not in changed_sessions
        and not traces.holds(line.decode(errors="replace"))
    )


def _cut_message(traces: Traces, message: Message, silenced: dict[str, bool]) -> Message:
    """`silenced` collects the turns in which the user's words went, and whether that was all.

    The reply to such words may repeat them in any others, so it goes whole. Only a long reply that
    did other work too keeps its sentences on other subjects.
    """
    turn = message.turn
    if turn not in traces.turns:
        return message
    is_reply = message.role == "assistant"

    def goes(sentence: str) -> bool:
        if sentence in traces.told.get(turn, ()):
            return True
        is_on_it = is_reply and not traces.subject.isdisjoint(terms(sentence))
        return turn in silenced and (
            is_on_it or traces.holds(sentence) or traces.codes.found_in(sentence)
        )

    cut = partial(traces.cut, goes=goes, copies=False)
    if message.role == "user":
        content = traces.cut(message.content, lambda s: traces.taught(turn, s), copies=False)
        if content != message.content:
            silenced[turn] = not (wording(content.replace(GONE, "")) or traces.only_instructs)
    elif (
        is_reply and turn in silenced and (silenced[turn] or tokens(message.content) <= SHORT_REPLY)
    ):
        content = message.content and GONE
    else:
        content = cut(message.content)
    attachments = tuple(
        replace(file, name=cut(file.name), text=cut(file.text)) for file in message.attachments
    )
    calls = tuple(
        replace(call, arguments=traces.cut_json(call.arguments, goes, copies=False))
        for call in message.tool_calls
    )
    return replace(message, content=content, attachments=attachments, tool_calls=calls)


def _without_hidden(traces: Traces, message: Message) -> Message:
    """A model's reasoning and its drafts may hold it in any words, and nobody will miss them."""
    if not (message.native or message.notes):
        return message
    hidden = json.dumps([message.native, message.notes.get("drafts")], ensure_ascii=False)
    was_used = traces.ids.intersection(map(str, message.notes.get("memories", ())))
    if (
        message.turn in traces.turns
        or was_used
        or traces.holds(hidden)
        or traces.codes.found_in(hidden)
    ):
        notes = {name: value for name, value in message.notes.items() if name != "drafts"}
        message = replace(message, native={}, notes=notes)
    return replace(message, notes=traces.cut_json(message.notes))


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


def erase_from_state(home: Home, traces: Traces, signs: Phrases) -> None:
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
