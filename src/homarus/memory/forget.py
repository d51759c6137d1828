"""Erasing something from the whole home: files, transcripts, state, index and git history.

Each step replaces whole files, and the fact's own line goes last. A run that is cut short
therefore loses nothing else, and running it again finishes the job.
"""

import dataclasses
import json
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from homarus.errors import HomarusError
from homarus.memory.identifying import identify
from homarus.memory.traces import GONE, Traces, is_distinctive, template_lines
from homarus.recall import index
from homarus.store import files, rewrite
from homarus.store.forgotten import Forgotten
from homarus.store.home import Home, Workspace
from homarus.store.messages import Message
from homarus.store.terms import terms
from homarus.store.text import clip, counted, decode, one_line

_NOT_CONTENT = {
    ".git",
    "cache",
    "locks",
    ".env",
    ".gitignore",
    "config.toml",
    "connections.json",
    "gateway.json",
}
_NOT_TEXT = {
    "id",
    "agent",
    "kind",
    "status",
    "origin",
    "time",
    "date",
    "day",
    "step",
    "tool",
    "turn",
}
_MODELS_WORDS = {
    ("queue", "previous_reply"),
    ("queue", "previous_steps"),
    ("coding_sessions", "previous_reply"),
    ("coding_sessions", "steps"),
    ("receipts", "text"),
    ("steps", "subject"),
    ("steps", "text"),
    ("steps", "old"),
}


@dataclass(frozen=True)
class Plan:
    traces: Traces
    matches: list[tuple[str, str]]
    """Each place, and the text that would go from it."""
    spared: list[str]
    """Codes in it that other entries use too, and which therefore stay."""

    def __str__(self) -> str:
        lines = [f"{place}: {clip(one_line(text), 40)}" for place, text in self.matches[:40]]
        more = [f"… and {len(self.matches) - 40} more"] if len(self.matches) > 40 else []
        spared = [
            f"{code} stays, as another entry uses it; forget it by name." for code in self.spared
        ]
        return "\n".join(lines + more + spared)


@dataclass(frozen=True)
class Erasure:
    matches: int
    remaining: list[str]
    """Where the closing scan still found it."""

    def __str__(self) -> str:
        if self.remaining:
            places = ", ".join(self.remaining)
            return f"Erased, but a scan still finds it in {places}. Edit that by hand."
        places = counted(self.matches, "place")
        return f"Erased from {places}. A scan of the home and its history finds no trace."


def plan(workspace: Workspace, target: str) -> Plan:
    """What forgetting an ID or a text would erase. Changes nothing."""
    home = workspace.home
    home.commit_hand_edits()
    traces, spared = identify(workspace, target.strip())
    matches = []
    for path in _content_files(home):
        place = str(path.relative_to(home.root))
        matches += [(place, text) for text in _cut_path(traces, path)[1]]
    matches += [("state.sqlite", text) for *_, text in _state_cells(home, traces)]
    if not matches and _history_holds(home, traces):
        matches.append(("git history", target))
    return Plan(traces, matches, spared)


def erase(workspace: Workspace, confirmed: Plan) -> Erasure:
    home, traces = workspace.home, confirmed.traces
    with files.lock(home.lock_path("write")), files.lock(home.lock_path("transcripts")):
        home.commit_hand_edits()
        home.journal.mkdir()
        _erase_state(home, traces)
        rewrite.rewrite(
            home.root,
            cut_file=lambda name, data: _cut_bytes(traces, name, data),
            cut_name=traces.cut_name,
            gives_away=traces.echoed_in,
        )
        Forgotten(home.state).add(traces.phrases)
        for path in sorted(
            _content_files(home), key=lambda p: (p.suffix == ".md", p.name.isupper())
        ):
            data, erased = _cut_path(traces, path)
            if erased:
                # Not "Yes.", which would then be left out of every import.
                Forgotten(home.state).add(t for t in erased if len(t) > 40 or traces.echoed_in(t))
                files.replace(path, data, staging=home.journal)
        for path in sorted(_content_paths(home), reverse=True):
            if traces.cut_name(path.name) != path.name:
                path.rename(path.with_name(traces.cut_name(path.name)))
        shutil.rmtree(home.journal)
        home.commit_hand_edits()
        index.erase(home)
        home.state.run("VACUUM")
        home.state.run("PRAGMA wal_checkpoint(TRUNCATE)")
        return Erasure(len(confirmed.matches), _scan(home, traces))


def _content_paths(home: Home) -> Iterator[Path]:
    for top in home.root.iterdir():
        if top.name not in _NOT_CONTENT and not top.name.startswith("state.sqlite"):
            yield from top.rglob("*") if top.is_dir() else [top]


def _content_files(home: Home) -> Iterator[Path]:
    inside = (p for p in _content_paths(home) if ".git" not in p.relative_to(home.root).parts)
    return (p for p in inside if p.is_file() and (p.suffix == ".md" or not p.is_symlink()))


def _cut_path(traces: Traces, path: Path) -> tuple[bytes, list[str]]:
    """A file's new contents, and the texts that went."""
    data = path.read_bytes()
    if "sessions" in path.parts[-4:] and path.suffix == ".jsonl":
        return _cut_transcript(traces, data)
    cut = _cut_bytes(traces, path.name, data)
    if cut == data:
        return data, []
    kept = set(decode(cut, path).text.split("\n"))
    lines = (line for line in decode(data, path).text.split("\n") if line not in kept)
    return cut, [line.partition("<!-- id:")[0] for line in lines] or [path.name]


def _cut_bytes(traces: Traces, name: str, data: bytes) -> bytes:
    try:
        document = decode(data, name)
    except HomarusError:  # not text; the closing scan names it if it holds a trace
        return data
    cut = traces.cut_file(name, document.text)
    return data if cut == document.text else document.encode(cut)


def _cut_transcript(traces: Traces, data: bytes) -> tuple[bytes, list[str]]:
    """The user's sentences that state it, every reply to them, and any reply that echoes it."""
    lines, erased, turns = [], [], set()
    for line in data.splitlines(True):
        record = files.parse_record(line)
        if record is None:
            torn = line.decode(errors="replace")
            erased += [torn] if traces.stated_in(torn) else []
            lines += [] if traces.stated_in(torn) else [line]
            continue
        message = Message.from_record(record)
        spoken = message is not None and message.role != "assistant"
        cut = traces.cut_json(record, traces.stated_in if spoken else traces.echoed_in)
        if message and not spoken and message.turn in traces.answers:
            cut["content"] = traces.cut(
                cut["content"], partial(_has_any, traces.answers[message.turn])
            )
        if message and message.role == "user" and cut["content"] != message.content:
            turns.add(message.turn)
        elif message and message.role == "assistant" and (cut != record or message.turn in turns):
            calls = tuple(dataclasses.replace(c, arguments="{}") for c in message.tool_calls)
            content = GONE if message.turn in turns and message.content else cut["content"]
            cut = dataclasses.replace(
                message, content=content, tool_calls=calls, native={}, notes={}
            ).to_record()
        if cut != record:
            keys = ("content", "summary", "title", "tool_calls", "attachments", "notes", *record)
            erased.append(str(next(record[key] for key in keys if record.get(key) != cut.get(key))))
        lines.append(line if cut == record else files.json_line(cut))
    return b"".join(lines), erased


def _has_any(wanted: set[str], text: str) -> bool:
    return not wanted.isdisjoint(terms(text))


def _state_cells(home: Home, traces: Traces) -> list[tuple[str, str, int, str]]:
    columns = home.state.run(
        "SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c WHERE"
        " t.type = 'table' AND c.type = 'TEXT' AND t.name "
        "NOT IN ('usage', 'forgotten', 'hidden', 'stamps', 'notes')"
    ).fetchall()
    return [
        (table, column, row, text)
        for table, column in columns
        if column not in _NOT_TEXT
        for row, text in home.state.run(f'SELECT rowid, "{column}" FROM "{table}"').fetchall()
        if isinstance(text, str)
        and (traces.echoed_in if (table, column) in _MODELS_WORDS else traces.stated_in)(text)
    ]


def _erase_state(home: Home, traces: Traces) -> None:
    for turn in traces.answers:
        home.state.run("UPDATE queue SET previous_reply = ? WHERE previous_turn = ?", GONE, turn)
    for table, column, row, text in _state_cells(home, traces):
        if table in ("proposals", "approvals", "receipts", "steps", "adoptions"):
            home.state.run(f"DELETE FROM {table} WHERE rowid = ?", row)
            continue
        record = files.parse_record(text)
        cut = (
            json.dumps(traces.cut_json(record), ensure_ascii=False)
            if record
            else traces.cut(text, traces.echoed_in)
        )
        home.state.run(f'UPDATE OR REPLACE "{table}" SET "{column}" = ? WHERE rowid = ?', cut, row)


def _holds(traces: Traces, data: bytes) -> bool:
    """In raw bytes, less the lines that every home has."""
    text = data.decode(errors="replace")
    lines = (line for line in text.split("\n") if line not in template_lines())
    return traces.stated_in(text) and traces.stated_in("\n".join(lines))


def _history_holds(home: Home, traces: Traces) -> bool:
    return any(_holds(traces, data) for data in rewrite.contents(home.root))


def _scan(home: Home, traces: Traces) -> list[str]:
    """Where any of it is left: as `plan` would find it, and then in raw bytes.

    The raw scan knows nothing of the formats that the erasing relied on. It leaves out common
    words and dates, which those formats use themselves.
    """
    found = [str(p.relative_to(home.root)) for p in _content_files(home) if _cut_path(traces, p)[1]]
    raw = Traces(filter(is_distinctive, traces.phrases))
    for path in home.root.rglob("*"):
        name = path.relative_to(home.root)
        # Closing any handle on an open database would drop this process's locks on it.
        readable = ".git" not in name.parts and not path.name.startswith(home.state.path.name)
        if readable and path.is_file() and _holds(raw, bytes(name) + b"\n" + path.read_bytes()):
            found.append(str(name))
    if _state_cells(home, traces) or _holds(raw, home.state.connection.serialize()):
        found.append(home.state.path.name)
    log = Path(f"{home.state.path}-wal")
    if log.exists() and log.stat().st_size:
        found.append(f"{log.name} (in use: run this again)")
    if _history_holds(home, raw):
        found.append("git history")
    return list(dict.fromkeys(found))
