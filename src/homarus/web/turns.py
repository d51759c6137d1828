"""Turns under way. Each runs to its end, whether or not a browser is watching.

A turn is a list of parts: the message, then text, tool calls, questions and receipts. A browser
is sent the HTML of each part that has changed, so it can join at any moment. What no transcript
holds is kept as remarks, so that the page can be built again once the turn is over.
"""

import asyncio
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Any

from homarus.agent import slash
from homarus.agent.conversation import Conversation
from homarus.agent.events import Answer, Screen
from homarus.gateway import relay
from homarus.gateway.core import MOST_WAITING, Gateway
from homarus.store import remarks
from homarus.store.disk import json_line
from homarus.store.messages import Message
from homarus.store.remarks import Remark, RemarkKind
from homarus.store.transcripts import Transcript
from homarus.web.markup import render

FRAME_SECONDS = 0.06
Part = dict[str, Any]
ChatKey = tuple[str, str]
"""An agent and one of its conversations."""


@dataclass
class LiveTurn:
    key: ChatKey
    conversation: Conversation
    asked: Message
    parts: list[Part]
    under: str | None = None
    """The stored turn that its remarks stand under, once it has any."""
    done: bool = False

    @property
    def question(self) -> Part | None:
        return self.parts[-1] if self.parts[-1]["type"] == "Approval" else None

    def keep(self, event: Part) -> None:
        """At once, so that a `forget` which follows can erase it."""
        if not (kind := _remark_kind(event)):
            return
        workspace, session, own = self.conversation.agent.workspace, self.key[1], self.asked.turn
        kept = []
        if self.under is None:
            stored = (asked.turn for asked, *_ in Transcript(workspace, session).turns())
            latest = list(islice(stored, MOST_WAITING + 1))
            self.under = own if own in latest else next(iter(latest), "")
            if self.under != own:
                kept = [Remark(self.under, own, "command", slash.for_storing(self.asked.content))]
        about = {name: event[name] for name in ("change", "id", "is_undo") if name in event}
        kept.append(Remark(self.under, own, kind, event["text"], **about))
        remarks.keep(workspace, session, kept)


def _remark_kind(event: Part) -> RemarkKind | None:
    match event:
        case {"type": "Receipt"}:
            return "receipt"
        case {"type": "Answer", "turn": ""}:
            return "output"
        case {"type": "Notice", "is_passing": False}:
            return "notice"
        case {"type": "Error"}:
            return "stopped" if event["status"] == 503 else "error"
    return None


def with_event(parts: list[Part], event: Part) -> list[Part]:
    """Parts are replaced and never altered, so a watcher can tell which it has sent."""
    kind, last = event["type"], parts[-1]
    if kind == "Ping":
        return parts
    if last["type"] in ("Approval", "Waiting"):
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
    return parts if kind in ("Done", "Decided") else [*parts, event]


class LiveTurns:
    def __init__(self, gateway: Gateway) -> None:
        self.gateway = gateway
        self.running: dict[str, LiveTurn] = {}
        self._models: dict[ChatKey, str] = {}
        self._changed = asyncio.Event()

    def of(self, key: ChatKey) -> dict[str, LiveTurn]:
        return {id: turn for id, turn in self.every().items() if turn.key == key}

    def every(self) -> dict[str, LiveTurn]:
        """A copy, as pages are built in threads."""
        return self.running.copy()

    def start(
        self, key: ChatKey, asked: Message, pasted: Sequence[str], notices: Sequence[str]
    ) -> LiveTurn:
        gateway, text, is_message = self.gateway, asked.content, slash.is_message(asked.content)
        gateway.check_room(*key)
        conversation = gateway.conversation(*key)
        conversation.model = self._models.get(key, "")
        turn = LiveTurn(key, conversation, asked, [{"type": "Asked", "message": asked}])
        if gateway.is_busy(*key):
            turn.parts.append({"type": "Waiting", "steers": is_message})

        def respond(screen: Screen) -> asyncio.Task[Answer]:
            screen = replace(screen, has_written_again=partial(gateway.has_written_again, *key))
            options = {"attachments": asked.attachments, "pasted": pasted, "turn_id": asked.turn}
            writer = "page" if is_message else ""
            task = gateway.respond(conversation, text, screen, writer=writer, **options)
            for other in self.of(key).values() if is_message else ():
                if question := other.question:  # as in a chat app, a message declines it
                    gateway.decide(question["id"], "no")
            return task

        async def run() -> None:
            waiting: list[Part] = [
                {"type": "Notice", "text": x, "is_passing": False} for x in notices
            ]
            try:
                async for event in relay.events(gateway, respond, live=True, can_approve=True):
                    # The notices wait for the first event, by when the message is in its place.
                    for one in (*waiting, event) if event["type"] != "Ping" else ():
                        turn.parts, waiting = with_event(turn.parts, one), []
                        turn.keep(one)
                    self._announce()
            finally:
                if conversation.model:  # chosen with /model
                    self._models[key[0], conversation.session] = conversation.model
                del self.running[asked.turn]
                turn.done = True
                self._announce()

        self.running[asked.turn] = turn
        gateway.start(run())
        self._announce()
        return turn

    def watch(self, key: ChatKey, chinese: bool) -> AsyncIterator[bytes]:
        """JSON lines of a conversation's changed parts, by turn and number. The last has `done`.

        `ended` has the turns that are over, each with the conversation to go on in.
        """
        return self._lines(key, chinese, self.of(key))

    async def _lines(
        self, key: ChatKey, chinese: bool, seen: dict[str, LiveTurn]
    ) -> AsyncIterator[bytes]:
        sent: dict[tuple[str, int], Part] = {}

        def html(part: Part) -> str:
            shown = part | {"text": self.gateway.home.redact(part.get("text", ""))}
            return render("turn:part", chinese, part=shown, session=key[1])

        while True:
            changed, seen = self._changed, seen | self.of(key)
            ended = {id: turn.conversation.session for id, turn in seen.items() if turn.done}
            parts: dict[str, dict[int, str]] = {}
            for id, turn in seen.items():
                for number, part in enumerate(turn.parts):
                    if sent.get((id, number)) is not part:
                        sent[id, number] = part
                        parts.setdefault(id, {})[number] = await asyncio.to_thread(html, part)
            seen = {id: turn for id, turn in seen.items() if id not in ended}
            if parts or ended or not seen:
                yield json_line({"parts": parts, "ended": ended, "done": not seen})
            if not seen:
                return
            await asyncio.sleep(FRAME_SECONDS)
            await changed.wait()

    def _announce(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()
