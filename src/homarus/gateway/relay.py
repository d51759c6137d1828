"""A turn's events as JSON objects, for a front end at the far end of a connection."""

import asyncio
import logging
from collections.abc import AsyncGenerator, Callable
from contextvars import ContextVar
from typing import Any

from homarus.agent.events import Answer, Approval, Event, Notice, Screen, Verdict
from homarus.errors import HomarusError
from homarus.gateway.core import FloodError, Gateway
from homarus.learning.receipts import Receipt
from homarus.models.request import ModelError
from homarus.store.text import new_id

PING_SECONDS = 10

_watcher: ContextVar[Callable[[Event], None] | None] = ContextVar("watcher", default=None)


class Warnings(logging.Handler):
    """Shows a warning to whoever sent the turn that gave it, as their own process would."""

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno == logging.WARNING and (show := _watcher.get()):
            show(Notice(record.getMessage()))


def status_of(error: BaseException) -> int:
    statuses = ((FloodError, 429), (ModelError, 502), (HomarusError, 400))
    return next((status for kind, status in statuses if isinstance(error, kind)), 500)


def to_json(event: Event) -> dict[str, Any]:
    """`type` is the event's class: Draft, ToolStarted, ToolFinished, Notice, Answer or Receipt."""
    fields = event._asdict() if isinstance(event, Receipt) else dict(vars(event))
    if isinstance(event, Answer):
        fields["receipts"] = [receipt._asdict() for receipt in event.receipts]
    return {"type": type(event).__name__, **fields}


async def events(
    gateway: Gateway,
    start: Callable[[Screen], asyncio.Task[Answer]],
    *,
    live: bool = False,
    can_approve: bool = False,
) -> AsyncGenerator[dict[str, Any]]:
    """Ends with Done, which holds the whole answer, or Error. Closing it stops the turn.

    An Approval waits for `gateway.decide` with its `id`. A Ping fills each long silence.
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
        return await gateway.verdict(question_id)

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
            yield {"type": "Error", "status": 503, "text": "The turn was stopped."}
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
