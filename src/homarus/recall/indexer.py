"""Keeping the keyword index equal to the files, by reading only what changed."""

import math
import sqlite3
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from homarus.errors import HomarusError, explain, log, warn_once
from homarus.language import say
from homarus.recall import dates, documents
from homarus.recall.database import identity_of, key_of, opened, span_of
from homarus.recall.documents import Document
from homarus.recall.sources import PASSAGE_ID, SourceFile, Survey, urgency
from homarus.recall.traits import traits_of
from homarus.store import clock, disk, processes
from homarus.store.disk import parse_record, read_text
from homarus.store.home import Workspace
from homarus.store.transcripts import session_of
from homarus.text.documents import check_size, text_of
from homarus.text.paging import passages
from homarus.text.secrets import Redactor
from homarus.text.strings import digest, storable
from homarus.text.terms import terms

Progress = Callable[[str, int, int], None]
"""Takes what is being done, how much of it is done, and how much there is."""

LOCK_SECONDS = 0.4
BYTES_AT_ONCE = 2**19
SEAM_BYTES = 512
DOCUMENT_SECONDS = 1.0
PASSAGES_AT_ONCE = 300

_surveys: dict[Path, tuple[str, Survey]] = {}


def catch_up(
    workspace: Workspace,
    seconds: float = math.inf,
    progress: Progress | None = None,
    *,
    thorough: bool = False,
) -> str:
    """Index what changed: facts first and whatever it takes, then the newest, for `seconds`.

    Unless it is `thorough`, PDF and Office files get a moment at most, and then another process.
    Returns the identity of the index, which is another one if it was erased meanwhile.
    """
    deadline = time.monotonic() + seconds
    with opened(workspace) as database:
        identity = identity_of(database)
        # Taken out until the work is done: other threads must not think that it is.
        surveyed_for, survey = _surveys.pop(workspace.root, (None, None))
        current = survey and surveyed_for == identity and not thorough
        waiting = survey.changes(workspace) if survey and current else None
        if survey is None or waiting is None:
            survey = Survey(workspace)
            _name_unread_documents(database)
            waiting = _changed(database, survey)
    slow = {source for source in waiting if source.is_document()}
    waiting = sorted((source for source in waiting if source not in slow), key=urgency)
    total = len(waiting)
    while waiting and (time.monotonic() < deadline or waiting[-1].kind == "fact"):
        redact = workspace.home.redact
        with opened(workspace) as database:
            pause = time.monotonic() + LOCK_SECONDS
            while waiting and time.monotonic() < pause:
                if _follow(database, waiting[-1], redact):
                    waiting.pop()
        if progress:
            progress("Indexing", total - len(waiting), total)
        if waiting:
            time.sleep(0.005)  # lets a search that waits for the lock go first
    is_done = True
    if slow:
        if thorough:
            _index_documents(workspace, slow, math.inf, progress)
        else:
            is_done = _index_documents_briefly(workspace, slow, deadline)
        with opened(workspace) as database:
            _name_unread_documents(database)
    if is_done and not waiting:
        _surveys[workspace.root] = identity, survey
    return identity


def index_remaining_documents(workspace: Workspace) -> None:
    """In a process that nobody hears, so what it cannot read is named by the next search."""
    with suppress(disk.BusyError), disk.claim(_documents_lock(workspace), timeout=2):
        with opened(workspace) as database:
            changed = _changed(database, Survey(workspace))
        _index_documents(workspace, filter(SourceFile.is_document, changed), math.inf)


def _documents_lock(workspace: Workspace) -> Path:
    return workspace.home.lock_path(f"documents-{workspace.name}")


def _index_documents_briefly(
    workspace: Workspace, sources: Iterable[SourceFile], deadline: float
) -> bool:
    """True if that was all of them."""
    try:
        with disk.claim(_documents_lock(workspace)):
            _index_documents(workspace, sources, min(deadline, time.monotonic() + DOCUMENT_SECONDS))
    except disk.BusyError:  # they are being read
        return False
    except TimeoutError:
        processes.spawn(workspace, "homarus.recall.background")
        return False
    return True


def _index_documents(
    workspace: Workspace,
    sources: Iterable[SourceFile],
    deadline: float,
    progress: Progress | None = None,
) -> None:
    """Raises `TimeoutError` at the deadline. The index is not locked while a file is converted."""
    newest_first = sorted(sources, key=urgency, reverse=True)
    for done, source in enumerate(newest_first, 1):
        found, problem = _read_document(source, workspace.home.redact, deadline)
        while workspace.root.exists():  # a home just deleted stays deleted
            with opened(workspace) as database:
                if _follow_document(database, source, found, problem, workspace.home.redact):
                    break
            _time_left(deadline)
            time.sleep(0.005)
        if progress:
            progress("Indexing", done, len(newest_first))


def _time_left(deadline: float) -> float:
    if (left := deadline - time.monotonic()) <= 0:
        raise TimeoutError
    return left


def _read_document(
    source: SourceFile, redact: Redactor, deadline: float
) -> tuple[list[Document], str]:
    """Its passages, and what the owner should be told about it."""
    path, remarks = Path(source.path), list[str]()
    try:
        check_size(path, path.stat().st_size)
        text = text_of(path.read_bytes(), path, remarks.append, _time_left(deadline))
    except (HomarusError, OSError) as error:
        _time_left(deadline)  # if that is why it failed, the file is not to blame
        return [], say("{} Until then, recall leaves it out.", explain(error))
    found = [
        Document(
            f"{PASSAGE_ID}{digest(source.name + one)[:12]}",
            "note",
            one,
            source.name,
            "",
            heading=path.stem,
        )
        for one in passages(redact(text))
    ]
    return found, "".join(remarks)


def _follow_document(
    database: sqlite3.Connection,
    source: SourceFile,
    found: list[Document],
    problem: str,
    redact: Redactor,
) -> bool:
    """Add its next passages. True once all are in. `seam` says of which version they are."""
    number, version = _number(database, source), key_of(source.stamp)
    sql = "SELECT count, seam, stamp FROM files WHERE number = ?"
    count, seam, stamp = database.execute(sql, (number,)).fetchone()
    if stamp == source.stamp:  # another process was quicker
        return True
    if seam != version:
        _drop(database, number)
        number, count = _number(database, source), 0
    day = clock.at(source.modified).date().isoformat()
    _add(database, number, found[count : count + PASSAGES_AT_ONCE], redact, day)
    finished: bool = count + PASSAGES_AT_ONCE >= len(found)
    database.execute(
        "UPDATE files SET seam = ?, stamp = ?, problem = ? WHERE number = ?",
        (version, *((source.stamp, problem) if finished else ("", "")), number),
    )
    return finished


def _name_unread_documents(database: sqlite3.Connection) -> None:
    """Once, and not once in each process, as a folder may hold many scans for good.

    No other file with a problem has a seam.
    """
    untold = "problem != '' AND seam != 0"
    for (problem,) in database.execute(f"SELECT problem FROM files WHERE {untold}").fetchall():
        log.warning(problem)
    database.execute(f"UPDATE files SET problem = '' WHERE {untold}")


def _changed(database: sqlite3.Connection, survey: Survey) -> list[SourceFile]:
    """Drop the files that are gone, and return those to read."""
    present = {source.path: source for source in survey.sources}
    known = database.execute("SELECT path, stamp, number, problem FROM files").fetchall()
    for path, stamp, number, problem in known:
        source = present.get(path)
        if source and source.stamp == stamp:
            del present[path]
            _warn(problem, stamp)
        elif not source:
            _drop(database, number)
    return list(present.values())


def _follow(database: sqlite3.Connection, source: SourceFile, redact: Redactor) -> bool:
    """Read a file, or the next part of a long one. True once it is all read."""
    problem = ""
    try:
        if source.kind not in ("chat", "summary"):
            _follow_markdown(database, source, redact)
        elif not _follow_lines(database, source, redact):
            return False
    except FileNotFoundError:
        return True
    except (HomarusError, OSError) as error:
        _drop(database, _number(database, source))
        _warn(problem := explain(error), source.stamp)
    database.execute(
        "UPDATE files SET stamp = ?, problem = ? WHERE number = ?",
        (source.stamp, problem, _number(database, source)),
    )
    return True


def _follow_markdown(database: sqlite3.Connection, source: SourceFile, redact: Redactor) -> None:
    text, number = read_text(Path(source.path)), _number(database, source)
    if "PRIVATE KEY" in text:  # spans lines, and so documents
        text = redact(text)
    day = clock.at(source.modified).date().isoformat()
    # An undated line keeps the day on which it was first seen, so its date is not compared.
    wanted = {_fingerprint(found): found for found in documents.in_markdown(source, text, "")}
    sql = "SELECT fingerprint, n FROM documents WHERE n BETWEEN ? AND ?"
    for fingerprint, n in database.execute(sql, span_of(number)).fetchall():
        if wanted.pop(fingerprint, None) is None:
            _remove(database, n, n)
    _add(database, number, wanted.values(), redact, day)
    if source.kind == "wiki":
        page = (number, source.name, redact(documents.title_of(text)))
        database.execute("DELETE FROM claims WHERE file = ?", (number,))
        database.executemany(
            "INSERT INTO claims VALUES (?, ?, ?, ?, ?)",
            [(*page, fact, redact(claim)) for fact, claim in documents.claims_in(text)],
        )


def _follow_lines(database: sqlite3.Connection, source: SourceFile, redact: Redactor) -> bool:
    number, path = _number(database, source), Path(source.path)
    sql = "SELECT offset, seam, stamp FROM files WHERE number = ?"
    offset, seam, stamp = database.execute(sql, (number,)).fetchone()
    if stamp == source.stamp:  # another process was quicker
        return True
    with path.open("rb") as file:
        same_size = stamp.split(":")[:2] == source.stamp.split(":")[:2]
        if offset and (same_size or seam != _seam(file, offset, source)):  # edited, not appended to
            _drop(database, number)
            number, offset = _number(database, source), 0
        file.seek(offset)
        lines = file.readlines(BYTES_AT_ONCE)
        finished = not file.read(1)
        if lines and not lines[-1].endswith(b"\n") and parse_record(lines[-1]) is None:
            lines.pop()  # still being written
        offset += sum(map(len, lines))
        seam = _seam(file, offset, source)
    session = session_of(path)
    found = (
        document
        for record in filter(None, map(parse_record, lines))
        for document in (
            documents.in_transcript(record, session)
            if source.kind == "chat"
            else documents.in_history(record)
        )
    )
    _add(database, number, found, redact, "")
    sql = "UPDATE files SET offset = ?, seam = ?, stamp = '' WHERE number = ?"
    database.execute(sql, (offset, seam, number))
    return finished


def _seam(file: BinaryIO, offset: int, source: SourceFile) -> int:
    start = file.seek(max(offset - SEAM_BYTES, 0))
    return key_of(source.stamp.partition(":")[0].encode() + file.read(offset - start))


def _number(database: sqlite3.Connection, source: SourceFile) -> int:
    row = database.execute("SELECT number FROM files WHERE path = ?", (source.path,)).fetchone()
    sql = "INSERT INTO files (path) VALUES (?)"
    return int(row[0] if row else database.execute(sql, (source.path,)).lastrowid or 0)


def _add(
    database: sqlite3.Connection, number: int, found: Iterable[Document], redact: Redactor, day: str
) -> None:
    (count,) = database.execute("SELECT count FROM files WHERE number = ?", (number,)).fetchone()
    rows, keywords = [], []
    for n, document in enumerate(found, span_of(number)[0] + count):
        stored = document._replace(
            text=redact(document.text),
            heading=document.heading and redact(document.heading),
            date=document.date or day,
        )
        stored = Document._make(map(_storable, stored))
        words = terms(f"{stored.text} {stored.heading} {documents.name_of(stored.speaker)}")
        tagged = " ".join(["", *words, *dates.tags_of(stored.date), *documents.tags_of(stored), ""])
        hashes = (key_of(stored.text), _fingerprint(document) if day else 0)
        rows.append((n, *hashes, len(words), traits_of(stored.text, words), tagged, *stored))
        keywords.append((n, tagged))
    database.executemany(f"INSERT INTO documents VALUES (?, NULL{', ?' * 16})", rows)
    database.executemany("INSERT INTO keywords (rowid, terms) VALUES (?, ?)", keywords)
    database.execute("UPDATE files SET count = count + ? WHERE number = ?", (len(rows), number))
    database.execute("UPDATE state SET added = added + ?", (len(rows),))


def _storable(field: object) -> object:
    return storable(field) if isinstance(field, str) and not field.isascii() else field


def _fingerprint(document: Document) -> int:
    return key_of("\n".join(map(str, document)))


def _remove(database: sqlite3.Connection, first: int, last: int) -> None:
    database.execute(
        "INSERT INTO keywords (keywords, rowid, terms)"
        " SELECT 'delete', n, terms FROM documents WHERE n BETWEEN ? AND ?",
        (first, last),
    )
    gone = database.execute("DELETE FROM documents WHERE n BETWEEN ? AND ?", (first, last))
    database.execute("UPDATE state SET removed = removed + ?", (gone.rowcount,))


def _drop(database: sqlite3.Connection, number: int) -> None:
    _remove(database, *span_of(number))
    database.execute("DELETE FROM claims WHERE file = ?", (number,))
    database.execute("DELETE FROM files WHERE number = ?", (number,))


def _warn(problem: str, stamp: str) -> None:
    if problem:
        warn_once(say("{} Until then, recall leaves it out.", problem), stamp)
