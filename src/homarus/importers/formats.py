"""Recognising a file of chats by its shape, and reading it."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import Any

from homarus.errors import HomarusError
from homarus.importers import agents, exports, plain, records
from homarus.importers.found import MALFORMED, BrokenError, ImportedMessage, Note, Report, time_of
from homarus.importers.records import Record
from homarus.importers.tree import TreeFile
from homarus.store.messages import Message

Reader = Callable[[dict[str, Any]], Iterable[ImportedMessage | Note]]

PLAIN, SAVED, HOMARUS = "JSON Lines", "saved", "Homarus"
RECORDS_TO_RECOGNISE = 100


class ManifestError(HomarusError):
    pass


def read(
    entry: TreeFile, session_keys: dict[str, str], report: Report
) -> tuple[str, Iterator[ImportedMessage | Note]] | None:
    """The name of the format and what the file holds. None if it is of no known format."""
    stream, head = _expanded(records.read(entry)), []
    for place, record in islice(stream, RECORDS_TO_RECOGNISE):
        head.append((place, record))
        if isinstance(record, dict) and (known := _recognise(record, entry, session_keys)):
            report.saw(known[0])
            return known[0], _contents(entry, chain(head, stream), known[1], report)
    if len(head) == 1 and _is_manifest(head[0][1]):
        raise ManifestError(
            "{} is a Claude.ai manifest: it holds links, and no data. "
            "Download the ZIP files that it links to, and import those.",
            entry.path,
        )
    return None


def _expanded(stream: Iterator[Record]) -> Iterator[Record]:
    for place, record in stream:
        listed = record.get("conversations") if isinstance(record, dict) else None
        if isinstance(listed, list):
            yield from ((f"record {n}", inner) for n, inner in enumerate(listed, 1))
        else:
            yield place, record


def _recognise(
    record: dict[str, Any], entry: TreeFile, session_keys: dict[str, str]
) -> tuple[str, Reader] | None:
    keys, kind = {key.strip().lower() for key in record}, record.get("type")
    if isinstance(record.get("mapping"), dict):
        if exports.is_deepseek(record):
            return "DeepSeek", exports.deepseek
        return "ChatGPT", exports.chatgpt
    if "chat_messages" in keys:
        return "Claude.ai", exports.claude
    if keys & {"conversations_memory", "project_memories"}:
        return "Claude.ai", exports.claude_memories
    if "uuid" in keys and keys & {"prompt_template", "docs"}:
        return "Claude.ai", exports.claude_project
    if record.get("_type") == "metadata":
        return "nanobot", agents.Nanobot(entry.path.stem.replace("_", ":", 1))
    if kind == "header" and {"version", "created"} <= keys:
        return HOMARUS, _Homarus(entry.path.stem)
    if kind in ("session_meta", "response_item", "event_msg"):
        return "Codex", agents.Codex()
    if (kind == "session" and "id" in keys) or (kind == "message" and "message" in keys):
        return "OpenClaw", agents.OpenClaw(session_keys)
    if kind and (keys & {"sessionid", "leafuuid"} or (kind == "user" and "message" in keys)):
        return "Claude Code", agents.claude_code
    if {"role", "content"} <= keys or _holds_messages(record):
        return PLAIN, plain.record
    return None


def _holds_messages(record: dict[str, Any]) -> bool:
    messages = record.get("messages")
    return isinstance(messages, list) and any(isinstance(m, dict) and "role" in m for m in messages)


def _is_manifest(record: Any) -> bool:
    keys = {"data_files", "export_url", "download_url", "total_files"}
    text = json.dumps(record)[:100_000]
    return any(f'"{key}"' in text for key in keys) or bool(re.search(r'\.zip["?]', text))


def _contents(
    entry: TreeFile, stream: Iterable[Record], reader: Reader, report: Report
) -> Iterator[ImportedMessage | Note]:
    for place, record in stream:
        try:
            if not isinstance(record, dict):
                raise BrokenError("it is not a whole JSON object")
            yield from list(reader(record))
        except MALFORMED as error:
            cause = error if isinstance(error, BrokenError) else "a field is missing or wrong"
            report.skip(f"{entry.path} {place}", cause)


class _Homarus:
    """Another home's transcript. Its turns keep their IDs, which its facts cite."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __call__(self, record: dict[str, Any]) -> Iterator[ImportedMessage]:
        found = Message.from_record(record)
        if found and found.role != "tool":
            time = time_of(found.time)
            name, turn = str(found.name), str(found.turn)
            yield ImportedMessage(
                self.name, found.role, found.content, time, name, found.origin, turn
            )
