"""The data exports of ChatGPT, DeepSeek and Claude.ai. A record is a whole conversation."""

import re
from collections.abc import Iterator
from typing import Any

from homarus.importers.found import BrokenError, ImportedMessage, Json, Note, text_of, time_of
from homarus.text.strings import one_line, slug

_MARKED = re.compile(r" ?\ue200([^\ue200\ue201]*)\ue201")
_OLDER_CITATION = re.compile(
    r"[\ue200-\ue20f]|【[^【】†]{1,40}†[^【】]{0,200}】|:contentReference\[oaicite:\d+\]\{index=\d+\}"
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
        raise BrokenError("its mapping is not an object")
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
