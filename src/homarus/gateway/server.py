"""The HTTP application, and starting and stopping it with the schedule and the channels."""

import asyncio
import contextlib
import logging
import os
import socket
from collections.abc import AsyncIterator, Callable, Iterator, Sequence

import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import BaseRoute

from homarus.errors import EXPECTED, HomarusError
from homarus.gateway import arrivals, openai_api, relay
from homarus.gateway.channels.hub import Hub
from homarus.gateway.core import Gateway
from homarus.gateway.protection import Protection, failure
from homarus.gateway.scheduler import Scheduler
from homarus.language import say
from homarus.store import clock, disk, gateway
from homarus.store.gateway import LOCK, STATE_FILE, find
from homarus.store.home import Home

Routes = Callable[[Gateway], Sequence[BaseRoute]]
"""Each route checks its own token or cookie."""
GRACE_SECONDS = 3


def _application(gateway: Gateway, more: Sequence[Routes]) -> Starlette:
    async def refuse(_: Request, error: Exception) -> Response:
        if isinstance(error, HTTPException):
            return failure(error.status_code, error.detail)
        if isinstance(error, ClientDisconnect):
            return failure(400, say("The request was cut short."))
        return failure(relay.status_of(error), gateway.cause(error))

    every = [openai_api.routes, relay.routes, *more]
    browsers = Middleware(
        CORSMiddleware,
        allow_origins=gateway.settings.allow_origins,
        allow_methods=["GET", "POST"],
        allow_headers=["*"],
    )
    return Starlette(
        routes=[route for routes in every for route in routes(gateway)],
        middleware=[Middleware(Protection, gateway), browsers],
        exception_handlers=dict.fromkeys((HTTPException, ClientDisconnect, *EXPECTED), refuse),
    )


class _Server(uvicorn.Server):
    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Signals are left to `serve`: uvicorn would raise them again before we had tidied up."""
        yield


@contextlib.asynccontextmanager
async def running(
    home: Home, routes: Sequence[Routes], host: str = "", port: int | None = None
) -> AsyncIterator[tuple[Gateway, gateway.Running]]:
    """A gateway that answers for as long as the block lasts. Port 0 takes any free one.

    `routes` are those of the other front ends, which it serves beside its own API.
    """
    async with contextlib.AsyncExitStack() as stack:
        try:  # the wait is for a client that is only checking the lock
            stack.enter_context(disk.claim(home.lock_path(LOCK), timeout=0.3))
        except disk.BusyError:
            other = find(home)
            where = say(" at {} (process {})", other.url, other.pid) if other else ""
            raise HomarusError(
                "A gateway is already running on {}{}. Stop it first.", home.root, where
            ) from None
        state_path = home.root / STATE_FILE
        state_path.unlink(missing_ok=True)
        gateway = Gateway(home)
        host = host or gateway.settings.host
        listener = stack.enter_context(
            _listen(host, gateway.settings.port if port is None else port)
        )
        log, warnings = logging.getLogger("homarus"), relay.Warnings()
        log.addHandler(warnings)
        stack.callback(log.removeHandler, warnings)
        config = uvicorn.Config(
            _application(gateway, routes),
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            timeout_graceful_shutdown=GRACE_SECONDS,
        )
        server = _Server(config)
        serving = asyncio.create_task(server.serve([listener]))
        reachable = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        state = {"host": reachable, "port": listener.getsockname()[1], "pid": os.getpid()}
        try:
            disk.replace(state_path, disk.json_line(state | {"started": clock.timestamp()}))
            arrivals.own_up(home)
            gateway.start(Scheduler(gateway).run())
            gateway.start(Hub(gateway).run())
            found = find(home)
            assert found
            yield gateway, found
        finally:
            state_path.unlink(missing_ok=True)
            server.should_exit = True
            await gateway.close()
            await serving
            await gateway.close()  # for a request that came in meanwhile


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=1024)
    except (OSError, OverflowError) as error:
        cause = os.strerror(error.errno) if isinstance(error, OSError) and error.errno else error
        raise HomarusError(
            "Cannot listen on {} port {}: {}. Choose another with --port.", host, port, cause
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # connections inherit it
    return listener
