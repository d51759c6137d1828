"""Conversations that OpenClaw, nanobot and Hermes keep in SQLite.

Only the tables of messages are read. These files can hold credentials too.
"""

import io
import shutil
import sqlite3
import tempfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

import pyzstd

from homarus.errors import HomarusError
from homarus.importers.agents import Nanobot, OpenClaw, message
from homarus.importers.found import MALFORMED, BrokenError, ImportedMessage, Report
from homarus.importers.records import LARGEST_RECORD
from homarus.importers.tree import TreeFile
from homarus.language import say
from homarus.store.disk import parse_record

MessageRow = tuple[str, Callable[[], Iterator[ImportedMessage]]]
"""Its place, and how to read it."""


def is_database(entry: TreeFile) -> bool:
    with entry.open() as file:
        return file.read(16) == b"SQLite format 3\0"


@contextmanager
def read(
    entry: TreeFile, log: TreeFile | None, report: Report
) -> Iterator[tuple[str, Iterator[ImportedMessage]]]:
    """Whose it is, and its messages. From a copy: opening a database can write beside it."""

    def messages(rows: Iterable[MessageRow]) -> Iterator[ImportedMessage]:
        for place, reader in rows:
            try:
                yield from list(reader())
            except (*MALFORMED, EOFError, zlib.error, pyzstd.ZstdError):
                report.skip(f"{entry.path} {place}", say("the record is damaged"))

    with tempfile.TemporaryDirectory() as folder:
        for part, name in ((entry, "copy"), (log, "copy-wal")):
            if part:
                with part.open() as source, Path(folder, name).open("wb") as copy:
                    shutil.copyfileobj(source, copy)
        try:
            with closing(sqlite3.connect(Path(folder, "copy"))) as database:
                database.row_factory = sqlite3.Row
                database.text_factory = lambda data: data.decode("utf-8", "replace")
                name, rows = _recognise(database)
                if name:
                    report.saw(name)
                yield name, messages(rows)
        except sqlite3.DatabaseError as error:
            raise HomarusError("{} is truncated or damaged ({}).", entry.path, error) from None


def _recognise(database: sqlite3.Connection) -> tuple[str, Iterable[MessageRow]]:
    sql = "SELECT t.name || '.' || c.name FROM sqlite_master t, pragma_table_info(t.name) c"
    columns = {name for (name,) in database.execute(f"{sql} WHERE t.sql LIKE 'CREATE TABLE%'")}
    if "transcript_events.event_json" in columns:
        return "OpenClaw", _openclaw(database, "session_windows.session_key" in columns)
    if "messages.record" in columns:
        sql = "SELECT session_key, position, record FROM messages ORDER BY session_key, position"
        return "nanobot", (
            (f"{key} message {position}", partial(_nanobot, key, record))
            for key, position, record in database.execute(sql)
        )
    if {"messages.session_id", "messages.role", "messages.timestamp", "sessions.source"} <= columns:
        sql = (
            "SELECT m.rowid, session_id, role, content, timestamp, source FROM messages m"
            " LEFT JOIN sessions s ON s.id = session_id ORDER BY session_id, m.rowid"
        )
        return "Hermes", (
            (f"message {number}", partial(message, str(chat), role, content, time, str(source)))
            for number, chat, role, content, time, source in database.execute(sql)
        )
    return "", ()


def _openclaw(database: sqlite3.Connection, has_keys: bool) -> Iterator[MessageRow]:
    sql = "SELECT session_id, session_key FROM session_windows"
    reader = OpenClaw({chat: str(key) for chat, key in database.execute(sql)} if has_keys else {})

    def event(row: sqlite3.Row) -> Iterator[ImportedMessage]:
        text = row["event_json"]
        if text is None:
            packed = dict(row)["event_zstd"]
            text = pyzstd.ZstdFile(io.BytesIO(packed)).read(LARGEST_RECORD)
        reader.chat = str(row["session_id"])
        return reader(_parsed(text))

    for row in database.execute("SELECT * FROM transcript_events ORDER BY session_id, seq"):
        yield f"{row['session_id']} event {row['seq']}", partial(event, row)


def _nanobot(key: str, record: str | bytes) -> Iterator[ImportedMessage]:
    if isinstance(record, bytes):  # archived
        record = zlib.decompressobj().decompress(record, LARGEST_RECORD)
    return Nanobot(key)(_parsed(record))


def _parsed(text: str | bytes) -> dict[str, object]:
    if (record := parse_record(text)) is None:
        raise BrokenError
    return record
