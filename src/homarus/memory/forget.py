"""Erasing something from the whole home: files, transcripts, state, index and git history.

Each step replaces whole files, and the fact's own line goes last. A run that is cut short
therefore loses nothing else, and running it again finishes the job.
"""

import dataclasses
import json
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from homarus.errors import HomarusError
from homarus.lessons import ledger, rules
from homarus.memory import claims, facts
from homarus.memory.traces import GONE, Traces, codes
from homarus.recall import index
from homarus.store import evidence, files, rewrite
from homarus.store.forgotten import Forgotten
from homarus.store.home import Home, Workspace
from homarus.store.messages import Message
from homarus.store.text import clip, decode, one_line, wording
from homarus.store.transcripts import read_from

_NOT_CONTENT = {".git", "cache", "locks", ".env", ".gitignore", "config.toml"}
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


@dataclass(frozen=True)
class Plan:
    traces: Traces
    matches: list[tuple[str, str]]
    """Each place, and the text that would go from it."""

    def __str__(self) -> str:
        lines = [f"{place}: {clip(one_line(text), 40)}" for place, text in self.matches[:40]]
        more = [f"… and {len(self.matches) - 40} more"] if len(self.matches) > 40 else []
        return "\n".join(lines + more)


@dataclass(frozen=True)
class Erasure:
    matches: int
    remaining: list[str]
    """Where the closing scan still found it."""

    def __str__(self) -> str:
        if self.remaining:
            places = ", ".join(self.remaining)
            return f"Erased, but a scan still finds it in {places}. Edit that by hand."
        return (
            f"Erased from {self.matches} places. A scan of the home and its history finds no trace."
        )


def plan(workspace: Workspace, target: str) -> Plan:
    """What forgetting an ID or a text would erase. Changes nothing."""
    home = workspace.home
    home.commit_hand_edits()
    traces = _traces(workspace, target.strip())
    matches = []
    for path in _content_files(home):
        place = str(path.relative_to(home.root))
        matches += [(place, text) for text in _cut_path(traces, path)[1]]
    matches += [("state.sqlite", text) for *_, text in _state_cells(home, traces)]
    if not matches and _history_holds(home, traces):
        matches.append(("git history", target))
    return Plan(traces, matches)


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
                Forgotten(home.state).add(erased)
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


def _traces(workspace: Workspace, target: str) -> Traces:
    """The target, every version of the entries that state it, and the words behind those."""
    if len(wording(target).encode()) < 3 or len(target) > facts.MAX_CHARACTERS:
        raise HomarusError("Give the ID, or from 3 to 10,000 characters, of what to forget.")
    texts: dict[str, list[str]] = {}
    quotes: dict[str, list[str]] = {}
    for agent in map(workspace.home.workspace, workspace.home.agents()):
        for entry_id, text in [
            *((fact.id, fact.text) for fact in facts.all_facts(agent)),
            *((rule.id, rule.text) for rule in rules.all_rules(agent)),
            *((entry.id, entry.summary) for entry in ledger.entries(agent)),
        ]:
            if agent.name == workspace.name or entry_id[:2] in ("f-", "r-"):  # ledgers number alike
                texts.setdefault(entry_id, []).append(text)
    current = {entry_id: list(said) for entry_id, said in texts.items()}
    for folder in (workspace.root, workspace.home.global_folder):
        for entry_id, steps in evidence.trails(folder).items():
            texts.setdefault(entry_id, []).extend(step.text for step in steps)
            quotes[entry_id] = [step.evidence.quote for step in steps if step.event != "retired"]
    if target in texts:
        ids, phrases = [target], []
    elif message := _message_with_id(workspace, target):
        return Traces([message, *codes(message)])
    else:
        literal, phrases = Traces([target]), [target]
        # An entry whose earlier version alone states it stays, and loses only that version.
        ids = [i for i, said in texts.items() if any(map(literal.stated_in, current.get(i, said)))]
        if not ids and len(wording(target)) > 5:
            ids = [i for i, said in current.items() if claims.share_of_terms(target, said[0]) == 1]
    # A rule and the lesson that it grew from are one thing, whatever their wordings.
    for entry in ledger.entries(workspace):
        pair = {entry.id, entry.fields.get("rule", "")} & texts.keys()
        ids += pair.difference(ids) if pair.intersection(ids) else ()
    versions = [text for entry_id in ids for text in texts[entry_id]]
    shared = {q for i, said in quotes.items() if i not in ids for q in said}
    phrases += [*versions, *(q for i in ids for q in quotes.get(i, ()) if q not in shared)]
    others = " ".join(said[0] for i, said in current.items() if i not in ids)
    # A short number that another entry also uses, such as a port, is no secret.
    phrases += [c for text in versions for c in codes(text) if len(c) >= 6 or c not in others]
    return Traces(phrases, ids)


def _message_with_id(workspace: Workspace, target: str) -> str:
    """What the user said in the turn that an ID from `recall` names."""
    paths = (workspace.root / "sessions").glob("*.jsonl") if " " not in target else ()
    messages = (message for path in paths for _, message in read_from(path))
    return next((m.content for m in messages if m.turn and target.startswith(m.turn)), "")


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


def _state_cells(home: Home, traces: Traces) -> list[tuple[str, str, int, str]]:
    columns = home.state.run(
        "SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c WHERE"
        " t.type = 'table' AND c.type = 'TEXT' AND t.name NOT IN ('usage', 'forgotten', 'hidden')"
    ).fetchall()
    return [
        (table, column, row, text)
        for table, column in columns
        if column not in _NOT_TEXT
        for row, text in home.state.run(f'SELECT rowid, "{column}" FROM "{table}"').fetchall()
        if isinstance(text, str)
        and (traces.echoed_in if column == "previous_reply" else traces.stated_in)(text)
    ]


def _erase_state(home: Home, traces: Traces) -> None:
    for table, column, row, text in _state_cells(home, traces):
        if table in ("proposals", "stamps", "approvals"):
            home.state.run(f"DELETE FROM {table} WHERE rowid = ?", row)
            continue
        record = files.parse_record(text)
        cut = (
            json.dumps(traces.cut_json(record), ensure_ascii=False)
            if record
            else traces.cut(text, traces.echoed_in)
        )
        home.state.run(f'UPDATE OR REPLACE "{table}" SET "{column}" = ? WHERE rowid = ?', cut, row)


def _history_holds(home: Home, traces: Traces) -> bool:
    return any(
        traces.stated_in(data.decode(errors="replace")) for data in rewrite.contents(home.root)
    )


def _scan(home: Home, traces: Traces) -> list[str]:
    """Look at raw bytes, knowing nothing of the formats that the erasing relied on."""
    # Closing any handle on an open database would drop this process's locks on it.
    database = home.state.path
    paths = [
        p
        for p in home.root.rglob("*")
        if p.is_file() and ".git" not in p.relative_to(home.root).parts
    ]
    texts = {
        str(path.relative_to(home.root)): path.read_bytes() + bytes(path.relative_to(home.root))
        for path in paths
        if not path.name.startswith(database.name)
    }
    texts[database.name] = home.state.connection.serialize()
    found = [
        name for name, data in texts.items() if traces.stated_in(data.decode(errors="replace"))
    ]
    if Path(f"{database}-wal").exists() and Path(f"{database}-wal").stat().st_size:
        found.append("state.sqlite-wal (in use: run this again)")
    return found + ["git history"] * _history_holds(home, traces)
