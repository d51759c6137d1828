"""What recall searches: which files, and the documents in each."""

import hashlib
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, NamedTuple

from homarus.models.embedder import RecallSettings
from homarus.store import items
from homarus.store.home import Workspace
from homarus.store.messages import Message

Kind = Literal["fact", "log", "summary", "wiki", "chat", "note", "shared"]

LONGEST_TEXT = 6000
"""In characters. A longer message or paragraph is indexed in pieces."""
MOST_OUTSIDE_FILES = 20_000
NOTE_SUFFIXES = (".md", ".markdown", ".txt", ".rst", ".org")
NOT_OWNER = "not the owner"
_SKIPPED_FOLDERS = ("node_modules", "__pycache__", "venv", "site-packages")


class Source(NamedTuple):
    path: str
    kind: Kind
    name: str
    """How a hit names the file."""
    stamp: str
    modified: float


class Document(NamedTuple):
    id: str
    kind: Kind
    text: str
    source: str
    date: str
    speaker: str = ""
    turns: str = ""
    """The turns that it is from or about, between spaces."""
    heading: str = ""
    expires: str = ""
    inferred: bool = False


def kind_tag(kind: str) -> str:
    """Indexed beside the terms, to search among one kind."""
    return f"_{kind}"


def name_of(speaker: str) -> str:
    return "" if speaker in ("user", "assistant") else speaker.partition(" (")[0]


def sources(workspace: Workspace) -> list[Source]:
    """Every file to index."""
    root, home = str(workspace.root), workspace.home
    found = [
        *_file(f"{root}/MEMORY.md", "fact", "MEMORY.md"),
        *_file(f"{root}/USER.md", "fact", "USER.md"),
        *_file(f"{root}/memory/history.jsonl", "summary", "memory/history.jsonl"),
        *(s for s in _walk(f"{root}/wiki", "wiki", "wiki", (".md",)) if s.name != "wiki/index.md"),
        *_walk(f"{root}/memory", "log", "memory", (".md",), without="evidence"),
        *_walk(str(home.shared_context), "shared", "shared-context", NOTE_SUFFIXES),
        *_walk(f"{root}/sessions", "chat", "sessions", (".jsonl",), without="undone"),
    ]
    for setting in workspace.settings(RecallSettings).paths:
        path = (home.root / Path(setting).expanduser()).resolve()
        notes = _walk(str(path), "note", str(path), NOTE_SUFFIXES)
        for number, note in enumerate(_file(str(path), "note", str(path)) or notes):
            if number == MOST_OUTSIDE_FILES:
                break
            # A folder above the home must not open one agent's memory to another.
            if not note.path.startswith(f"{home.root}/"):
                found.append(note)
    return found


def in_markdown(source: Source, text: str, modified: str) -> Iterator[Document]:
    """A fact or a list item is a document, and so is a paragraph."""
    day = re.search(r"\d{4}-\d\d-\d\d", Path(source.path).name)
    date = day[0] if day else modified
    parsed = items.parse(text)
    if source.kind == "wiki":
        parsed = [item for item in parsed if not item.get("id").startswith("w-")]
    kind: Kind = "note" if source.kind == "log" and not day else source.kind
    for item in parsed if kind == "fact" else _paragraphs(parsed, text.split("\n")):
        said = item.get("source")
        for piece in pieces(item.text):
            yield Document(
                item.id("f") if kind == "fact" else item.get("id") or _id("n", source.name, piece),
                kind,
                piece,
                source.name,
                item.get("date")[:10] or date,
                turns=said.rpartition("#")[2] if "#" in said else "",
                heading=item.heading or (title_of(text) if kind != "fact" and not day else ""),
                expires=item.get("expires"),
                inferred=item.get("inferred") == "yes",
            )


def claims_in(page: str) -> list[tuple[str, str]]:
    """The ID and the text of each fact that a wiki page shows."""
    return [(item.get("fact"), item.text) for item in items.parse(page) if item.get("fact")]


def title_of(text: str) -> str:
    found = re.search(r"^# +(.+)", text[:1000], re.MULTILINE)
    return items.unescape(found[1].partition("<!--")[0].strip()) if found else ""


def in_transcript(record: dict[str, Any], session: str) -> Iterator[Document]:
    message = Message.from_record(record)
    if not message or message.role == "tool" or message.origin == "schedule":
        return
    if message.content.strip(" \n*`.") in ("", "HEARTBEAT_OK"):
        return
    turn, speaker = str(message.turn), str(message.name or message.role)
    if message.role == "user" and message.origin != "owner":
        speaker = f"{message.name or message.origin} ({NOT_OWNER})"
    source, day = f"{session}#{turn}" if turn else session, str(message.time)[:10]
    for piece in pieces(message.content):
        message_id = _id(turn or "m", source, speaker, piece)[:-6]
        yield Document(message_id, "chat", piece, source, day, speaker, turn)


def in_history(record: dict[str, Any]) -> Iterator[Document]:
    summary, turns = record.get("summary"), record.get("turns")
    if record.get("raw") or not isinstance(summary, str):
        return
    source, day = f"summary of {record.get('session', '')}", str(record.get("time", ""))[:10]
    covered = " ".join(map(str, turns)) if isinstance(turns, list) else ""
    for piece in pieces(summary):
        yield Document(_id("s", source, piece), "summary", piece, source, day, turns=covered)


def pieces(text: str) -> Iterator[str]:
    """The text itself, unless it is very long. Cuts fall at line ends or spaces if they can."""
    start = 0
    while len(text) - start > LONGEST_TEXT:
        limit = start + LONGEST_TEXT
        cuts = (text.rfind(mark, limit - LONGEST_TEXT // 2, limit) + 1 for mark in "\n。 ")
        end = next(filter(None, cuts), limit)
        yield text[start:end]
        start = end
    if text[start:].strip():
        yield text[start:]


def _paragraphs(parsed: list[items.Item], lines: list[str]) -> Iterator[items.Item]:
    """Lines that were wrapped by hand, joined again."""
    run: list[items.Item] = []
    for item in [*parsed, None]:
        listed = item and (item.meta or re.match(r"\s*([-*+•|]|\d+[.)])", lines[item.start]))
        if run and (not item or listed or item.start != run[-1].end or len(run) == 8):
            yield run[0]._replace(text=" ".join(line.text for line in run))
            run = []
        if item:
            run.append(item)


def _id(prefix: str, *parts: str) -> str:
    digest = hashlib.sha256("\n".join(parts).encode("utf-8", "replace")).hexdigest()
    return f"{prefix}-{digest[:12]}"


def _file(path: str, kind: Kind, name: str) -> list[Source]:
    return [_source(path, kind, name, Path(path).stat())] if Path(path).is_file() else []


def _source(path: str, kind: Kind, name: str, stat: os.stat_result) -> Source:
    stamp = f"{stat.st_ino}:{stat.st_size}:{stat.st_ctime_ns}"
    return Source(path, kind, name, stamp, stat.st_mtime)


def _walk(
    folder: str, kind: Kind, name: str, suffixes: tuple[str, ...], without: str = ""
) -> Iterator[Source]:
    """Links are not followed: one could lead to a file that is not meant for this agent."""
    try:
        entries = list(os.scandir(folder))
    except OSError:
        return
    for entry in entries:
        if entry.name.startswith(".") or not entry.name.isprintable():
            continue
        if entry.name.lower().endswith(suffixes) and entry.is_file(follow_symlinks=False):
            try:
                yield _source(entry.path, kind, f"{name}/{entry.name}", entry.stat())
            except FileNotFoundError:
                continue
        elif entry.is_dir(follow_symlinks=False) and entry.name not in (without, *_SKIPPED_FOLDERS):
            yield from _walk(entry.path, kind, f"{name}/{entry.name}", suffixes)
