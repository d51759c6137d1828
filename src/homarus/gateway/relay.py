"""A turn's events as JSON for a far front end, and the routes that `homarus chat -m` calls."""

import asyncio
import logging
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import aclosing
from contextvars import ContextVar
from pathlib import Path
from typing import Any, get_args

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import Route

from homarus.agent.events import Answer, Approval, Event, Notice, Screen, Verdict, to_json
from homarus.errors import HomarusError
from homarus.gateway.core import FloodError, Gateway
from homarus.gateway.protection import json_body, require_token
from homarus.language import say
from homarus.models.request import ModelError
from homarus.store.disk import json_line
from homarus.store.messages import Attachment
from homarus.store.names import new_id
from homarus.text.strings import digest

PING_SECONDS = 10
_watcher: ContextVar[Callable[[Event], None] | None] = ContextVar("watcher", default=None)


class Warnings(logging.Handler):
    """Shows a warning to whoever sent the turn that gave it, as their own process would."""

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno == logging.WARNING and (show := _watcher.get()):
            show(Notice(record.getMessage()))


def status_of(error: BaseException) -> int:
    if isinstance(error, ModelError) and error.fault in ("filtered", "large", "overflow"):
        return 400  # or the client would send the same message again
    statuses = ((FloodError, 429), (ModelError, 502), (HomarusError, 400))
    return next((status for kind, status in statuses if isinstance(error, kind)), 500)


async def events(
    gateway: Gateway,
    start: Callable[[Screen], asyncio.Task[Answer]],
    *,
    live: bool = False,
    can_approve: bool = False,
) -> AsyncGenerator[dict[str, Any]]:
    """Ends with Done, which holds the whole answer, or Error. Closing it stops the turn.

    An Approval waits for `gateway.decide` with its `id`, and Decided follows it. A Ping fills
    each long silence.
    """
    waiting: asyncio.Queue[dict[str, Any] | None] = asyncio.Queue()
    loop = asyncio.get_running_loop()

    def put(item: dict[str, Any] | None) -> None:
        loop.call_soon_threadsafe(waiting.put_nowait, item)

    def show(event: Event) -> None:
        put(to_json(event))

    async def approve(approval: Approval) -> Verdict:
        question_id = new_id("q")
        put({"type": "Approval", "id": question_id, **vars(approval)})
        verdict = await gateway.verdict(question_id)
        put({"type": "Decided"})
        return verdict

    watching, turn = _watcher.set(show), None
    try:
        try:
            turn = start(Screen(show, approve if can_approve else None, live))
        finally:
            _watcher.reset(watching)
        turn.add_done_callback(lambda _: put(None))
        while event := await _next(waiting):
            yield event
        if turn.cancelled():
            yield {"type": "Error", "status": 503, "text": say("The turn was stopped.")}
        else:
            yield to_json(turn.result()) | {"type": "Done"}
    except Exception as error:
        yield {"type": "Error", "status": status_of(error), "text": gateway.cause(error)}
    finally:
        if turn:
            turn.cancel()


async def _next(waiting: asyncio.Queue[dict[str, Any] | None]) -> dict[str, Any] | None:
    try:
        async with asyncio.timeout(PING_SECONDS):
            return await waiting.get()
    except TimeoutError:
        return {"type": "Ping"}


def routes(gateway: Gateway) -> list[Route]:
    async def chat(request: Request) -> Response:
        require_token(request)
        body = await json_body(request)
        try:  # adding "" refuses anything but text
            agent, session, folder, text = (
                body[name] + "" for name in ("agent", "session", "folder", "text")
            )
            attachments = [Attachment(**fields) for fields in body["attachments"]]
            wanted, can_approve = dict(body["model"]), bool(body["can_approve"])
        except (KeyError, TypeError, ValueError):
            raise HTTPException(409, say("The caller and the gateway differ in version.")) from None
        if any(digest(gateway.home.config.secret(n)) != wanted[n] for n in wanted):
            raise HTTPException(409, say("The gateway runs another model."))
        conversation = gateway.conversation(agent, session, folder=Path(folder))
        if conversation.models.needs_download():  # in the caller's terminal it shows its progress
            raise HTTPException(409, say("The model is not downloaded yet."))

        async def lines() -> AsyncIterator[bytes]:
            happening = events(
                gateway,
                lambda screen: gateway.respond(conversation, text, screen, attachments=attachments),
                can_approve=can_approve,
            )
            async with aclosing(happening):
                async for event in happening:
                    yield json_line(event | {"session": conversation.session})

        return StreamingResponse(lines(), media_type="application/x-ndjson")

    async def approve(request: Request) -> Response:
        require_token(request)
        body = await json_body(request)
        if body.get("verdict") not in get_args(Verdict):
            raise HTTPException(400, say("The verdict must be yes, always or no."))
        return JSONResponse({"open": gateway.decide(str(body.get("id")), body["verdict"])})

    return [
        Route("/api/chat", chat, methods=["POST"]),
        Route("/api/approve", approve, methods=["POST"]),
    ]
