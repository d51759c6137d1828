"""Recognising a file of chats by its shape, and reading it.

The exports of ChatGPT, DeepSeek and Claude.ai are read here, and so are the formats that people
write themselves. The transcripts of other agents are read in `agents`.
"""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import Any, Literal

from homarus.errors import HomarusError
from homarus.importers import agents, records
from homarus.importers.found import (
    MALFORMED,
    BrokenError,
    ImportedMessage,
    Json,
    Note,
    Report,
    text_of,
    time_of,
)
from homarus.importers.records import Record
from homarus.importers.tree import TreeFile
from homarus.language import say
from homarus.store.messages import Message
from homarus.text.markdown import fenced_lines
from homarus.text.strings import one_line, slug

Reader = Callable[[dict[str, Any]], Iterable[ImportedMessage | Note]]
PLAIN, SAVED, HOMARUS = "JSON Lines", "saved", "Homarus"
RECORDS_TO_RECOGNISE = 100
_MARKED = re.compile(r" ?\ue200([^\ue200\ue201]*)\ue201")
_OLDER_CITATION = re.compile(
    r"[\ue200-\ue20f]|【[^【】†]{1,40}†[^【】]{0,200}】|:contentReference\[oaicite:\d+\]\{index=\d+\}"
)
_USER = ("user", "human", "you", "me", "prompt", "用户", "我", "你")
_ASSISTANT = (
    "assistant", "ai", "bot", "model", "agent", "response", "chatgpt", "gpt", "claude", "deepseek",
    "gemini", "copilot", "cursor", "kimi", "qwen", "homarus", "助手", "助理", "ai助手", "豆包",
)  # fmt: skip
_NOT_DIALOGUE = ("system", "developer", "tool", "function")
_TIME = r"[\[(]?(\d{4}[-/.]\d\d?[-/.]\d\d?(?:[ T]\d\d?:\d\d(?::\d\d)?Z?)?)[\])]?"
_LABEL = re.compile(
    rf"(?:{_TIME} )?(?P<mark>#{{1,6}} |[-*] )?(?:[^\w\s*>|`\"'(\[-]{{1,4}} )?(?P<bold>\*\*|__)?"
    rf"(?P<who>{'|'.join([*_USER, *_ASSISTANT, 'system', 'tool'])})(?: said|说)?(?:\*\*|__)?"
    rf"(?: ?{_TIME})?(?:\*\*|__)? ?(?:(?P<colon>[:：])(?:\*\*|__)?|$)",
    re.IGNORECASE,
)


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
        if is_deepseek(record):
            return "DeepSeek", deepseek
        return "ChatGPT", chatgpt
    if "chat_messages" in keys:
        return "Claude.ai", claude
    if keys & {"conversations_memory", "project_memories"}:
        return "Claude.ai", claude_memories
    if "uuid" in keys and keys & {"prompt_template", "docs"}:
        return "Claude.ai", claude_project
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
        return PLAIN, json_line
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
                raise BrokenError(say("it is not a whole JSON object"))
            yield from list(reader(record))
        except MALFORMED as error:
            cause = error if isinstance(error, BrokenError) else say("a field is missing or wrong")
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


def chatgpt(conversation: Json) -> Iterator[ImportedMessage]:
    chat = str(conversation.get("conversation_id") or conversation.get("id") or "")
    time = time_of(conversation.get("create_time"))
    teaches = not conversation.get("is_do_not_remember")
    for message in _branch(conversation):
        role, content = message["author"]["role"], message.get("content") or {}
        time, metadata = time_of(message.get("create_time")) or time, message.get("metadata") or {}
        kind = content.get("content_type", "text")
        if kind == "user_editable_context":
            yield from _instructions(content, time)
        elif (
            role in ("user", "assistant")
            and kind in ("text", "multimodal_text")
            and message.get("recipient") in (None, "all")
            and not metadata.get("is_visually_hidden_from_conversation")
        ):
            parts = [_spoken(part) for part in content.get("parts") or ()]
            yield ImportedMessage(chat, role, _uncited(text_of(parts)), time, teaches=teaches)


def deepseek(conversation: Json) -> Iterator[ImportedMessage]:
    chat, time = str(conversation.get("id") or ""), time_of(conversation.get("inserted_at"))
    for message in _branch(conversation):
        time = time_of(message.get("inserted_at")) or time
        for fragment in message.get("fragments") or ():
            if fragment.get("type") == "REQUEST":
                yield ImportedMessage(chat, "user", text_of(fragment["content"]), time)
            elif fragment.get("type") == "RESPONSE":
                text = re.sub(r"\[(?:citation|reference):\d+\]", "", text_of(fragment["content"]))
                yield ImportedMessage(chat, "assistant", text, time)


def claude(conversation: Json) -> Iterator[ImportedMessage]:
    chat, time = str(conversation.get("uuid") or ""), time_of(conversation.get("created_at"))
    for message in _claude_branch(conversation):
        time = time_of(message.get("created_at")) or time
        text = text_of(message.get("content")) or text_of(message.get("text"))
        if message["sender"] == "human":
            yield ImportedMessage(chat, "user", text, time)
        elif message["sender"] == "assistant":
            yield ImportedMessage(chat, "assistant", text, time)


def _claude_branch(conversation: Json) -> list[Json]:
    """Only newer exports name each message's parent."""
    messages = conversation["chat_messages"] or []
    nodes = {
        m.get("uuid"): {"message": m, "parent": m.get("parent_message_uuid")} for m in messages
    }
    roots = [node for node in nodes.values() if node["parent"] not in nodes]
    if len(nodes) < len(messages) or None in nodes:
        return messages
    for root in roots:
        if root["message"]["sender"] != "human" or not str(root["parent"]).startswith("00000000"):
            return messages
        root["parent"] = None
    leaf = conversation.get("current_leaf_message_uuid")
    return _branch({"mapping": nodes, "current_node": leaf})


def claude_memories(record: Json) -> Iterator[Note]:
    """Claude wrote these, not the user, so they are notes."""
    yield Note("claude-memory.md", text_of(record.get("conversations_memory")))
    for project, memory in (record.get("project_memories") or {}).items():
        yield Note(f"claude-memory-{slug(project)}.md", text_of(memory))


def claude_project(record: Json) -> Iterator[Note]:
    name = one_line(str(record.get("name") or record["uuid"]))
    about = text_of([record.get("description"), record.get("prompt_template")])
    yield Note(f"claude-{slug(name)}.md", about and f"# {name}\n\n{about}")
    for document in record.get("docs") or ():
        title = slug(str(document.get("filename")))
        yield Note(
            f"claude-{slug(name)}/{title or 'document'}.md", text_of(document.get("content"))
        )


def is_deepseek(conversation: Json) -> bool:
    return "inserted_at" in conversation or any("fragments" in m for m in _messages(conversation))


def _messages(conversation: Json) -> Iterator[Json]:
    if not isinstance(conversation["mapping"], dict):
        raise BrokenError(say("its mapping is not an object"))
    nodes = conversation["mapping"].values()
    return (node["message"] for node in nodes if node and node.get("message"))


def _branch(conversation: Json) -> list[Json]:
    """The messages as the user last saw them. Other branches are edits and regenerations."""
    in_file_order = list(_messages(conversation))
    nodes = {key: node for key, node in conversation["mapping"].items() if node}
    parents = {child: key for key, node in nodes.items() for child in node.get("children") or ()}
    parents |= {key: node["parent"] for key, node in nodes.items() if node.get("parent")}
    if not parents:
        return in_file_order

    def written(key: str) -> str:
        message = nodes[key].get("message") or {}
        return max(
            time_of(message.get(name)) for name in ("create_time", "inserted_at", "created_at")
        )

    key = conversation.get("current_node")
    if key not in nodes:
        inner = set(parents.values())
        key = max((k for k in reversed(nodes) if k not in inner), key=written, default="")
    path: dict[str, Json | None] = {}
    while key is not None:
        if key not in nodes or key in path:
            # A missing root is harmless. A missing link in the middle would lose what is above it.
            missing = sum(parent not in nodes for parent in parents.values())
            if missing != 1 or nodes.keys() - parents.keys():
                return in_file_order
            break
        path[key] = nodes[key].get("message")
        key = parents.get(key)
    return [message for message in reversed(path.values()) if message]


def _spoken(part: Any) -> Any:
    is_voice = isinstance(part, dict) and part.get("content_type") == "audio_transcription"
    return part.get("text") if is_voice else part


def _instructions(content: Json, time: str) -> Iterator[ImportedMessage]:
    """Every conversation repeats them. Each line is kept once, as something that the user said."""
    for field in ("user_profile", "user_instructions"):
        wrapped = text_of(content.get(field))
        # ChatGPT puts the marks on the same line as the words, so they are no Markdown fence.
        typed = "\n".join(wrapped.split("```")[1::2]) or wrapped
        for line in typed.splitlines():
            yield ImportedMessage(
                "custom-instructions", "user", line.strip(), time, id="instructions"
            )


def _uncited(text: str) -> str:
    def visible(marked: re.Match[str]) -> str:
        """Of an entity or a link, the name is part of the sentence."""
        name = re.match(
            r'entity\ue202\["[^"]*", ?"([^"]*)"|(?:url|link)\ue202([^\ue202]*)', marked[1]
        )
        return marked[0].partition("\ue200")[0] + (name[1] or name[2] or "") if name else ""

    if text.isascii() and "oaicite" not in text:
        return text
    return _OLDER_CITATION.sub("", _MARKED.sub(visible, text)).strip()


def json_line(fields: dict[str, Any]) -> Iterator[ImportedMessage]:
    """One message, or a conversation with its `messages`."""
    fields = {key.strip().lower(): value for key, value in fields.items()}
    if isinstance(fields.get("messages"), list):
        shared = {"session": fields.get("session") or fields.get("id")}
        for message in fields["messages"]:
            yield from json_line(shared | {"timestamp": fields.get("timestamp")} | message)
        return
    written = str(fields.get("role") or "").strip().lower()
    if written in _NOT_DIALOGUE:
        return
    if not (role := _role(written)):
        raise BrokenError(say('its role is not "user" or "assistant"'))
    if "content" not in fields:
        raise BrokenError(say("it has no content"))
    time = time_of(stamp := fields.get("timestamp"))
    session, name = (fields.get(key) for key in ("session", "name"))
    chat = "" if session is None else one_line(str(session))
    said = ImportedMessage(
        chat, role, text_of(fields["content"]), time, one_line(str(name or ""))[:80]
    )
    yield said._replace(unread_time=one_line(str(stamp))[:40]) if stamp and not time else said


def saved_chat(text: str, file_name: str) -> list[ImportedMessage]:
    """Empty unless both sides speak. Only labels in the style of the first one count as such."""
    lines = text.split("\n")
    fenced = fenced_lines(lines)
    labels = [
        (n, found)
        for n, line in enumerate(lines)
        if n not in fenced
        and (found := _LABEL.match(line.rstrip()))
        and (found["colon"] or found["mark"] or found["bold"])
    ]
    labels = [(n, found) for n, found in labels if _style(found) == _style(labels[0][1])]
    if not {_role(found["who"].lower()) for _, found in labels} >= {"user", "assistant"}:
        return []
    dated = re.search(_TIME, "\n".join([file_name, *lines[: labels[0][0]]]))
    time, chat = time_of(dated[1]) if dated else "", []
    ends = [*(n for n, _ in labels[1:]), len(lines)]
    for (start, found), end in zip(labels, ends, strict=True):
        time = time_of(found[1] or found[5]) or time
        body = "\n".join([lines[start][found.end() :], *lines[start + 1 : end]]).strip()
        if role := _role(found["who"].lower()):
            chat.append(ImportedMessage("", role, body.removesuffix("---").strip(), time))
    return chat


def _style(label: re.Match[str]) -> tuple[str, bool]:
    return (label["mark"] or "")[:1], bool(label["bold"])


def _role(written: str) -> Literal["user", "assistant"] | None:
    return "user" if written in _USER else "assistant" if written in _ASSISTANT else None
