"""Turns under way. Each runs to its end, whether or not a browser is watching.

A turn is a list of parts: the message, then text, tool calls, questions and receipts. A browser
is sent the HTML of each part that has changed, so it can join at any moment.
"""

import asyncio
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from homarus.agent.conversation import Conversation
from homarus.gateway import relay
from homarus.gateway.core import Gateway
from homarus.store.disk import json_line
from homarus.store.messages import Attachment
from homarus.store.names import new_id
from homarus.web.markup import render

FRAME_SECONDS = 0.06
Part = dict[str, Any]


@dataclass
class LiveTurn:
    key: tuple[str, str]
    """The agent and the conversation."""
    conversation: Conversation
    parts: list[Part]
    done: bool = False
    changed: asyncio.Event = field(default_factory=asyncio.Event)

    @property
    def stored(self) -> int:
        """How many parts a page that is loaded now takes from the transcript."""
        return len(self.parts) - (self.parts[-1]["type"] in ("Draft", "Approval"))


def with_event(parts: list[Part], event: Part) -> list[Part]:
    """Parts are replaced and never altered, so a watcher can tell which it has sent."""
    kind, last = event["type"], parts[-1]
    if kind == "Ping":
        return parts
    if last["type"] == "Approval":
        parts = [*parts[:-1], {"type": "Gone"}]
    if kind == "Draft" and last["type"] == "Draft":
        return [*parts[:-1], event | {"text": last["text"] + event["text"]}]
    if kind == "Answer":  # checks may have changed the draft since the last tool call
        tools = max((n for n, part in enumerate(parts) if "arguments" in part), default=0)
        drafts = [n for n, part in enumerate(parts) if n > tools and part["type"] == "Draft"]
        parts = [{"type": "Gone"} if n in drafts else part for n, part in enumerate(parts)]
    if kind == "ToolFinished":
        at = max(n for n, part in enumerate(parts) if part["type"] == "ToolStarted")
        return [*parts[:at], parts[at] | event, *parts[at + 1 :]]
    return parts if kind == "Done" else [*parts, event]


class LiveTurns:
    def __init__(self, gateway: Gateway) -> None:
        self.gateway = gateway
        self.running: dict[str, LiveTurn] = {}
        self._models: dict[tuple[str, str], str] = {}

    def start(
        self,
        agent: str,
        session: str,
        text: str,
        files: Sequence[Attachment],
        pasted: Sequence[str],
        remarks: Sequence[str],
    ) -> LiveTurn:
        gateway, turn_id = self.gateway, new_id("w")
        conversation = gateway.conversation(agent, session)
        conversation.model = self._models.get((agent, session), "")
        parts: list[Part] = [{"type": "Asked", "text": text, "attachments": files}]
        parts += [{"type": "Notice", "text": remark} for remark in remarks]
        if not text.startswith("/") and conversation.models.needs_download():
            parts.append({"type": "Download"})
        turn = self.running[turn_id] = LiveTurn((agent, session), conversation, parts)

        async def run() -> None:
            try:
                async for event in relay.events(
                    gateway,
                    lambda screen: gateway.respond(
                        conversation, text, screen, attachments=files, pasted=pasted
                    ),
                    live=True,
                    can_approve=True,
                ):
                    turn.parts = with_event(turn.parts, event)
                    turn.changed.set()
                    turn.changed = asyncio.Event()
            finally:
                if conversation.model:  # chosen with /model
                    self._models[agent, conversation.session] = conversation.model
                del self.running[turn_id]
                turn.done = True
                turn.changed.set()

        gateway.start(run())
        return turn

    async def watch(self, turn: LiveTurn, chinese: bool, start: int = 0) -> AsyncIterator[bytes]:
        """JSON lines of the changed parts by number. The last has `done`."""
        sent: dict[int, Part] = {}

        def html(part: Part) -> str:
            shown = part | {"text": self.gateway.home.redact(part.get("text", ""))}
            return render("turn:part", chinese, part=shown, session=turn.key[1])

        while True:
            changed, done, session = turn.changed, turn.done, turn.conversation.session
            fresh = {n: p for n, p in enumerate(turn.parts) if n >= start and sent.get(n) is not p}
            sent |= fresh
            parts = {n: await asyncio.to_thread(html, part) for n, part in fresh.items()}
            yield json_line({"parts": parts, "session": session, "done": done})
            if done:
                return
            await asyncio.sleep(FRAME_SECONDS)
            await changed.wait()
