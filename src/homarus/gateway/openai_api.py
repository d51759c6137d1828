"""`/v1/models` and `/v1/chat/completions`: each agent is a model for any OpenAI client.

Such a client keeps the history, and sends it again with every message. Only the newest message
is stored and learned from. A history that we answered before continues its transcript; any
other, such as an edited one, is shown to the model and not kept.
"""

import asyncio
import base64
import json
import re
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import Route

from homarus.agent import consolidator
from homarus.agent.conversation import MAX_MESSAGE_CHARACTERS, Conversation
from homarus.agent.events import Answer, Screen
from homarus.errors import HomarusError
from homarus.gateway import relay
from homarus.gateway.core import Gateway
from homarus.gateway.protection import error_json, failure, json_body, require_client
from homarus.language import say
from homarus.lessons import promotion
from homarus.store import clock, messages, names, tokens
from homarus.store.home import DEFAULT_AGENT
from homarus.store.messages import Attachment, Message, Origin, split_turns
from homarus.store.names import new_id
from homarus.store.records import first_sight
from homarus.store.transcripts import Transcript
from homarus.text import strings
from homarus.text.secrets import Redactor
from homarus.text.strings import digest

MOST_MESSAGES = 10_000
RETRY_SECONDS = 600


def routes(gateway: Gateway) -> list[Route]:
    async def models(request: Request) -> Response:
        require_client(request)
        if "name" in request.path_params:
            return JSONResponse(_model(_agent_named(gateway, request.path_params["name"])))
        return JSONResponse({"object": "list", "data": list(map(_model, gateway.home.agents()))})

    async def completions(request: Request) -> Response:
        client = require_client(request)
        exchange = Exchange(gateway, client, await json_body(request))
        watching = gateway.start(exchange.stop_on_hang_up(request))
        try:
            return await (exchange.streamed() if exchange.stream else exchange.whole())
        finally:
            watching.cancel()  # a stream watches for itself once it has begun

    return [
        Route("/v1/models", models),
        Route("/v1/models/{name:path}", models),
        Route("/v1/chat/completions", completions, methods=["POST"]),
    ]


class Exchange:
    """One request and its answer."""

    def __init__(self, gateway: Gateway, client: str, body: dict[str, Any]) -> None:
        agent = _agent_named(gateway, body.get("model", DEFAULT_AGENT))
        if body.get("n") not in (None, 1):
            raise HomarusError("An agent gives one answer, so n must be 1.")
        instructions, messages = _read(gateway.home.redact, body.get("messages"))
        *history, self.asked = messages
        self.gateway, self.stream = gateway, bool(body.get("stream"))
        options = body.get("stream_options")
        self.wants_usage = isinstance(options, dict) and options.get("include_usage")
        self.prompt_tokens = strings.tokens(instructions) + sum(m.tokens() for m in messages)
        created = int(clock.now().timestamp())
        self.head = {"id": names.new_id("chatcmpl"), "created": created, "model": agent}
        scope = f"{client} {body.get('user', '')}"
        self.conversation = resume(gateway, agent, scope, instructions, history)
        self.origin: Origin = "owner" if tokens.is_trusted(gateway.home, client) else "client"
        if self.conversation.is_repeat(self.asked):
            self.origin = "other"  # answered again, but it teaches and commands nothing

    async def stop_on_hang_up(self, request: Request) -> None:
        await request.receive()  # the body is read, so only a disconnect is left to come
        self.gateway.cancel(self.conversation.agent.workspace.name, self.conversation.session)

    async def whole(self) -> Response:
        events = relay.events(self.gateway, partial(self._start, self.gateway.reply))
        *_, last = [event async for event in events]
        if last["type"] == "Error":
            return failure(last["status"], last["text"])
        self.gateway.learn_unwatched(self.conversation)
        reply = _reply(last)
        self.conversation.answered(self.asked, reply)
        message = {"role": "assistant", "content": reply}
        choice = {"index": 0, "message": message, "finish_reason": "stop"}
        answer = {"object": "chat.completion", "choices": [choice], "usage": self._usage(reply)}
        body = json.dumps(self.head | answer | {"receipts": last["receipts"]})
        return Response(body, media_type="application/json")

    async def streamed(self) -> Response:
        # Sent text cannot be taken back, so a reply that checks might change is held until then.
        every_rule = promotion.with_enforced_lessons(self.conversation.agent.workspace)
        checked = any(check.on_replies for r in every_rule for check in r.checks)
        events = relay.events(
            self.gateway, partial(self._start, self.gateway.respond), live=not checked
        )
        first = await anext(events)
        while first["type"] == "Notice":
            first = await anext(events)
        if first["type"] == "Error":
            await events.aclose()
            return failure(first["status"], first["text"])
        headers = {"cache-control": "no-cache", "x-accel-buffering": "no"}
        return StreamingResponse(self._chunks(first, events), 200, headers, "text/event-stream")

    async def _chunks(
        self, event: dict[str, Any], rest: AsyncGenerator[dict[str, Any]]
    ) -> AsyncIterator[str]:
        sent = draft = ""
        async with aclosing(rest):
            yield self._chunk({"role": "assistant", "content": ""})
            while event["type"] != "Error":
                # The answer is redacted, and must still be known as the draft that was sent.
                shown = self.gateway.home.redact(draft) if event["type"] == "Answer" else draft
                if piece := _next_piece(event, sent, shown):
                    yield self._chunk({"content": piece})
                sent += piece
                if event["type"] == "Done":
                    break
                if event["type"] in ("Draft", "ToolStarted"):
                    draft = draft + event["text"] if event["type"] == "Draft" else ""
                elif event["type"] == "Ping":
                    yield ": still working\n\n"
                event = await anext(rest)
        if event["type"] == "Error":
            yield f"data: {json.dumps(error_json(event['status'], event['text']))}\n\n"
            return
        self.conversation.answered(self.asked, sent)
        yield self._chunk({}, "stop", receipts=event["receipts"])
        if self.wants_usage:
            yield self._chunk({}, choices=[], usage=self._usage(sent))
        yield "data: [DONE]\n\n"

    def _start(
        self, respond: Callable[..., asyncio.Task[Answer]], screen: Screen
    ) -> asyncio.Task[Answer]:
        asked = self.asked
        return respond(
            self.conversation,
            asked.content,
            screen,
            attachments=asked.attachments,
            origin=self.origin,
        )

    def _chunk(self, delta: dict[str, str], finish: str | None = None, **more: Any) -> str:
        choices = [{"index": 0, "delta": delta, "finish_reason": finish}]
        chunk = self.head | {"object": "chat.completion.chunk", "choices": choices} | more
        return f"data: {json.dumps(chunk)}\n\n"

    def _usage(self, reply: str) -> dict[str, int]:
        """Estimated, and of this exchange alone. `homarus status` has what the agent spent."""
        counts = {"prompt_tokens": self.prompt_tokens, "completion_tokens": strings.tokens(reply)}
        return counts | {"total_tokens": sum(counts.values())}


def _next_piece(event: dict[str, Any], sent: str, draft: str) -> str:
    """What to stream for an event. `draft` is what was sent since the last tool call."""
    gap = "\n\n" if sent else ""
    if event["type"] == "Draft":
        return str(event["text"] if draft else gap + event["text"])
    if event["type"] == "Answer":
        final: str = event["text"]
        if draft and final.strip().startswith(draft.strip()):
            return final.strip().removeprefix(draft.strip())
        return gap + final
    return _reply(event) if event["type"] == "Done" and not sent else ""


def _reply(done: dict[str, Any]) -> str:
    """A slash command may answer with a receipt alone."""
    return str(done["text"] or "\n".join(receipt["text"] for receipt in done["receipts"]))


def _model(agent: str) -> dict[str, Any]:
    return {"id": agent, "object": "model", "created": 0, "owned_by": "homarus"}


def _agent_named(gateway: Gateway, model: object) -> str:
    agents = gateway.home.agents()
    name = DEFAULT_AGENT if model == "homarus" else str(model).removeprefix("homarus/")
    if model in agents:
        return str(model)
    if name in agents:
        return name
    raise HTTPException(
        404,
        say("There is no agent {!r}. Use one of: {}.", strings.clip(name, 20), ", ".join(agents)),
    )


def _read(redact: Redactor, sent: object) -> tuple[str, list[Message]]:
    """The client's instructions, and the conversation. Its own tool calls are left out."""
    if not isinstance(sent, list) or not all(isinstance(entry, dict) for entry in sent):
        raise HomarusError('messages must be a list such as [{"role": "user", "content": "Hi"}].')
    if len(sent) > MOST_MESSAGES:
        raise HTTPException(413, say("A request holds at most {:,} messages.", MOST_MESSAGES))
    instructions, messages = [], []
    for entry in sent:
        role, (words, files) = entry.get("role"), _content(entry.get("content"))
        if len(words) > MAX_MESSAGE_CHARACTERS:
            raise HTTPException(
                413, say("A message holds at most {:,} characters.", MAX_MESSAGE_CHARACTERS)
            )
        if role in ("system", "developer"):
            instructions.append(redact(words))
        elif role in ("user", "assistant"):
            messages.append(Message(role, redact(words), origin="client", attachments=files))
        elif role not in ("tool", "function"):
            raise HomarusError("A message's role must be system, developer, user or assistant.")
    if not messages or messages[-1].role != "user":
        raise HomarusError("The last message must be the user's.")
    return "\n\n".join(instructions), messages


def _content(content: Any) -> tuple[str, tuple[Attachment, ...]]:
    parts: Any = [{"type": "text", "text": content}] if isinstance(content, str) else content or []
    words, files = [], []
    try:
        for part in parts:
            if part["type"] == "image_url":
                files.append(_from_url("", part["image_url"]["url"]))
            elif part["type"] == "file":
                files.append(_from_url(part["file"]["filename"], part["file"]["file_data"]))
            else:
                words.append(strings.storable(part["text"]))
    except (AttributeError, KeyError, TypeError, ValueError):
        raise HomarusError(
            "A message's content must be text, or parts of the type text, image_url or file."
        ) from None
    return "\n".join(words), tuple(files)


def _from_url(name: str, url: str) -> Attachment:
    found = re.match(r"data:[\w.+-]+/([\w.+-]+);base64,", url)
    if not found:
        raise HomarusError("Send images and files as base64 data: URLs; links are not fetched.")
    return messages.from_bytes(name or f"image.{found[1]}", base64.b64decode(url[found.end() :]))


class _WithUnstored(Transcript):
    def __init__(self, conversation: "Resent") -> None:
        super().__init__(conversation.agent.workspace, conversation.session)
        self.conversation = conversation

    def live(self) -> tuple[str, list[Message]]:
        summary, stored = super().live()
        earlier = [] if summary else self.conversation.earlier
        return summary, [*self.conversation.instructions, *earlier, *stored]


@dataclass
class Resent(Conversation):
    scope: str = ""
    """Keeps equal histories of different clients and users apart."""
    history: list[Message] = field(default_factory=list)
    unstored: int = 0
    """How many of the history's first messages are not in the transcript."""
    earlier: list[Message] = field(default_factory=list)
    """Those of them that fit."""
    instructions: list[Message] = field(default_factory=list)

    @property
    def transcript(self) -> Transcript:
        return _WithUnstored(self)

    def is_repeat(self, asked: Message) -> bool:
        """True for a retry or a "regenerate". With no history, only a recent one can be told."""
        key = _key(self.scope, [*self.history, asked])
        return not first_sight(self.agent.home, key, 0 if self.history else RETRY_SECONDS)

    def answered(self, asked: Message, reply: str) -> None:
        """Expect the history back with this exchange added."""
        workspace = self.agent.workspace
        replied = Message("assistant", workspace.home.redact(reply))
        key = _key(self.scope, [*self.history, asked, replied])
        row = (workspace.name, key, self.session, self.unstored, clock.now().timestamp())
        workspace.state.run("INSERT INTO threads VALUES (?, ?, ?, ?, ?)", *row)


def resume(
    gateway: Gateway, agent: str, scope: str, instructions: str, history: list[Message]
) -> Resent:
    plain = gateway.conversation(agent)
    scope = f"{agent} {scope}"
    # Taken, not read: a second request with this history is a branch, and starts its own.
    taken = gateway.home.state.run(
        "DELETE FROM threads WHERE rowid = (SELECT rowid FROM threads WHERE hash = ?)"
        " RETURNING session, unstored",
        _key(scope, history),
    ).fetchall()
    session, unstored = taken[0] if taken else (new_id("api"), len(history))
    room = consolidator.prompt_budget(plain.models.endpoint().window) // 2
    turns = split_turns(history[:unstored])
    kept = turns[consolidator.first_kept(turns, room, room) :]
    told = Message("user", instructions, origin="client", name="the app's instructions")
    return Resent(
        plain.agent,
        session,
        plain.folder,
        True,
        scope=scope,
        history=history,
        unstored=unstored,
        earlier=[message for turn in kept for message in turn],
        instructions=[told] if instructions else [],
    )


def _key(scope: str, messages: Sequence[Message]) -> str:
    said = [(m.role, m.content.strip(), [a.data for a in m.attachments]) for m in messages]
    return digest(json.dumps([scope, said]))
