"""Formats that people write themselves: JSON Lines, and chats saved as Markdown or text."""

import re
from collections.abc import Iterator
from typing import Any, Literal

from homarus.importers.found import BrokenError, ImportedMessage, text_of, time_of
from homarus.text.markdown import fenced_lines
from homarus.text.strings import one_line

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


def record(fields: dict[str, Any]) -> Iterator[ImportedMessage]:
    """One message, or a conversation with its `messages`."""
    fields = {key.strip().lower(): value for key, value in fields.items()}
    if isinstance(fields.get("messages"), list):
        shared = {"session": fields.get("session") or fields.get("id")}
        for message in fields["messages"]:
            yield from record(shared | {"timestamp": fields.get("timestamp")} | message)
        return
    written = str(fields.get("role") or "").strip().lower()
    if written in _NOT_DIALOGUE:
        return
    if not (role := _role(written)):
        raise BrokenError('its role is not "user" or "assistant"')
    if "content" not in fields:
        raise BrokenError("it has no content")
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
