"""The transcripts of other agents. A record is one event, so each reader keeps some state."""

from collections.abc import Iterator
from typing import Any

from homarus.importers.found import ImportedMessage, Json, blocks_of, text_of, time_of
from homarus.importers.injected import answered, below_open_files, typed


def message(
    chat: str, role: Any, content: Any, time: Any, key: str = ""
) -> Iterator[ImportedMessage]:
    """`key` is the source's name for the conversation, which may show that nobody was there."""
    if role == "user":
        text, origin = typed(text_of(content), key)
        yield ImportedMessage(chat, "user", text, time_of(time), origin=origin)
    elif role == "assistant":
        yield ImportedMessage(chat, "assistant", answered(text_of(content)), time_of(time))


def claude_code(record: Json) -> Iterator[ImportedMessage]:
    not_dialogue = ("isMeta", "isSidechain", "isCompactSummary", "isApiErrorMessage")
    if record.get("type") not in ("user", "assistant") or any(map(record.get, not_dialogue)):
        return
    sender = record.get("origin") or {}
    automatic = "from" in sender or sender.get("kind") in ("task-notification", "coordinator")
    chat, content = str(record.get("sessionId") or ""), record["message"]["content"]
    for said in message(chat, record["type"], content, record.get("timestamp")):
        # A resumed session starts with a copy of the old one, under the same message IDs.
        same = f"{record['uuid']} {said.time}" if record.get("uuid") else ""
        origin = "schedule" if automatic else said.origin
        yield said._replace(id=same, folder=str(record.get("cwd") or ""), origin=origin)


class Codex:
    """The dialogue is written twice: as items for the model, and as events for the screen."""

    def __init__(self) -> None:
        self.session: Json = {}
        self.last: tuple[str, str, str] | None = None

    def __call__(self, record: Json) -> Iterator[ImportedMessage]:
        payload, channel = record.get("payload", record), str(record.get("type"))
        if channel == "session_meta":
            self.session = self.session or payload
        if not isinstance(payload, dict) or isinstance(self.session.get("source"), dict):
            return  # another agent, not a person, prompts a subagent
        role, content = self._spoken(channel, payload)
        chat = str(self.session.get("id") or "")
        for said in message(chat, role, content, record.get("timestamp")):
            if not said.text or said.origin == "schedule":
                continue
            if self.last and self.last[1:] == (said.role, said.text) and self.last[0] != channel:
                self.last = None
                continue
            self.last = (channel, said.role, said.text)
            yield said._replace(folder=str(self.session.get("cwd") or ""))

    @staticmethod
    def _spoken(channel: str, payload: Json) -> tuple[str, Any]:
        roles = {"usermessage": "user", "agentmessage": "assistant"}
        if channel == "event_msg":
            event = payload["item"] if payload.get("type") == "item_completed" else payload
            role = roles.get(str(event.get("type")).lower().replace("_", ""), "")
            blocks = blocks_of(event.get("message") or event.get("content")) if role else []
        elif payload.get("type") == "message":
            role, blocks = payload["role"], blocks_of(payload["content"])
        else:
            return "", None
        if role == "user":
            wrapped = (b for b in blocks if b.startswith("<") and b.rstrip().endswith(">"))
            injected = {*wrapped, *(b for b in blocks if typed(b)[1] == "schedule")}
            blocks = [below_open_files(b) for b in blocks if b not in injected]
        return role, blocks


class OpenClaw:
    def __init__(self, keys: dict[str, str]) -> None:
        self.keys = keys
        """By session ID, such as `agent:main:telegram:group:5`."""
        self.chat = ""

    def __call__(self, record: Json) -> Iterator[ImportedMessage]:
        if record.get("type") == "session":
            self.chat = str(record.get("id") or "")
        elif record.get("type") == "message":
            inner, key = record["message"], self.keys.get(self.chat, "")
            if (inner.get("provenance") or {}).get("kind") in ("inter_session", "internal_system"):
                key = "system"
            time = record.get("timestamp") or inner.get("timestamp")
            if inner.get("model") != "delivery-mirror":
                yield from message(self.chat, inner["role"], inner.get("content"), time, key)


class Nanobot:
    def __init__(self, key: str) -> None:
        self.key = key

    def __call__(self, record: Json) -> Iterator[ImportedMessage]:
        if "_type" in record:
            self.key = str(record.get("key") or self.key)
            return
        marks = ("_hidden_history", "_automation_turn", "_cron_turn", "_command", "injected_event")
        if record.get("_command") and record["role"] != "user":
            return
        key = "system" if any(map(record.get, (*marks, "_session_message"))) else self.key
        yield from message(
            self.key, record["role"], record.get("content"), record.get("timestamp"), key
        )
