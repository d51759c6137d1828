"""Erasing a choice from the state, the transcripts, the history and the files, in that order.

Each step replaces whole files, and the entry's own line goes last. A run that is cut short
therefore loses nothing else, and running it again finishes the job.
"""

import re
import shutil
from collections.abc import Iterator, Sequence

from homarus.memory.forgetting import pieces
from homarus.memory.forgetting.chats import transcripts_with
from homarus.memory.forgetting.choosing import Choice
from homarus.memory.forgetting.notes import Cutter
from homarus.memory.forgetting.phrases import Phrases
from homarus.memory.forgetting.pieces import Piece
from homarus.memory.forgetting.places import Place
from homarus.memory.forgetting.records import cut_summaries, cut_transcript
from homarus.memory.forgetting.traces import GONE, Traces
from homarus.recall import index
from homarus.store import files, rewrite
from homarus.store.forgotten import Forgotten
from homarus.store.home import Home
from homarus.store.text import wording
from homarus.store.transcripts import session_of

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


def erase(home: Home, choice: Choice, places: Sequence[Place]) -> str:
    """Needs the write lock. Returns the first commit that held any of it, as it was named then."""
    traces = choice.traces
    cutter = Cutter(traces, _swept_but_present(traces, places))
    home.journal.mkdir()
    _erase_state(home, choice)
    quotes = [quote for listed in traces.said.values() for quote in listed]
    told = [sentence for listed in traces.told.values() for sentence in listed]
    # Not "Yes.", which would then be left out of every import.
    texts = [text for text in (*quotes, *told) if traces.holds(text) or choice.signs.found_in(text)]
    Forgotten(home.state).add([*traces.copies.phrases, *traces.sweep.phrases, *texts, *traces.ids])
    _erase_chats(home, traces, places)
    first = rewrite.rewrite(
        home.root,
        cut_file=cutter.data,
        cut_name=cutter.name,
        gives_away=traces.holds,
    )
    own = {piece.place for piece in choice.meant}
    for place in sorted(places, key=lambda place: place.name in own):
        if place.role in ("notes", "evidence", "skill"):
            data = place.path.read_bytes()
            if (cut := cutter.data(place.name, data)) != data:
                _save(home, place, cut)
            if (name := cutter.name(place.name)) != place.name:
                place.path.rename(home.root / name)
    shutil.rmtree(home.journal)
    home.commit_hand_edits()
    index.erase(home)
    home.state.run("VACUUM")
    home.state.run("PRAGMA wal_checkpoint(TRUNCATE)")
    return first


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


def _swept_but_present(traces: Traces, places: Sequence[Place]) -> set[str]:
    """A line that is in a file today goes only if it was listed."""
    tracked = (
        [place for place in places if "/work/" not in place.name] if traces.sweep.phrases else []
    )
    texts = (text for role in ("notes", "foreign") for _, text in pieces.readable(tracked, role))
    return {line for text in texts for line in text.split("\n") if traces.sweep.found_in(line)}


def _erase_chats(home: Home, traces: Traces, places: Sequence[Place]) -> None:
    """The lock is taken for one file at a time, so that hooks and turns go on recording."""
    changed: list[str] = []
    for place in transcripts_with(places, {*traces.hints, *traces.codes.hints}):
        with files.lock(home.lock_path("transcripts")):
            data = place.path.read_bytes()
            cut, is_changed = cut_transcript(traces, data)
            if cut != data:
                _save(home, place, cut)
        changed += [session_of(place.path)] if is_changed else []
    for place in (place for place in places if place.role == "summaries"):
        with files.lock(home.lock_path("transcripts")):
            data = place.path.read_bytes()
            if (cut := cut_summaries(traces, data, changed)) != data:
                _save(home, place, cut)


def _save(home: Home, place: Place, data: bytes) -> None:
    """What a crash leaves half written is cleared with the journal, if that is on the same disk."""
    is_inside = place.path.resolve().is_relative_to(home.root)
    files.replace(place.path, data, staging=home.journal if is_inside else None)


def _erase_state(home: Home, choice: Choice) -> None:
    traces, run = choice.traces, home.state.run
    for job in (piece for piece in choice.meant if piece.kind == "job"):
        _erase_job(home, job, choice)
    for table in ("queue", "coding_sessions"):
        sql = f"UPDATE {table} SET previous_reply = ? WHERE previous_turn = ?"
        for turn in traces.said:
            run(f"{sql} AND previous_reply != ''", GONE, turn)
    named = re.compile("|".join(map(re.escape, {*traces.turns, *traces.ids})) or "(?!)")
    for table, number, row in cells(home):
        related = set(named.findall(" ".join(row.values())))
        cut = {column: _cut_cell(choice, table, column, row, related) for column in words_in(row)}
        cut = {column: text for column, text in cut.items() if text != row[column]}
        if table in _USELESS_ONCE_CUT and (cut or related & traces.ids):
            run(f"DELETE FROM {table} WHERE rowid = ?", number)
        elif cut:
            assignments = ", ".join(f'"{column}" = ?' for column in cut)
            sql = f"UPDATE OR REPLACE {table} SET {assignments} WHERE rowid = ?"
            run(sql, *cut.values(), number)


def _erase_job(home: Home, job: Piece, choice: Choice) -> None:
    """It goes on with its other sentences, if it was chosen for some words and has any."""
    rest = choice.traces.cut(job.text, Phrases([choice.typed]).found_in, copies=False)
    if rest != job.text and wording(rest.replace(GONE, "")):
        home.state.run(
            "UPDATE jobs SET text = ? WHERE id = ?", rest.replace(GONE, "").strip(), job.id
        )
    else:
        home.state.run("DELETE FROM jobs WHERE id = ?", job.id)
        home.state.run("DELETE FROM job_runs WHERE job = ?", job.id)


def _cut_cell(
    choice: Choice, table: str, column: str, row: dict[str, str], related: set[str]
) -> str:
    """`related` are the turns and entries that go and that the row is about."""
    traces = choice.traces
    if owner := _USERS_WORDS.get((table, column)):
        return traces.cut(row[column], lambda sentence: traces.taught(row[owner], sentence))

    def goes(sentence: str) -> bool:
        is_spoken = any(
            traces.taught(t, sentence) or sentence in traces.told.get(t, ()) for t in related
        )
        return is_spoken or (table not in _AWAITED and choice.signs.found_in(sentence))

    return str(traces.cut_json(row[column], goes))
