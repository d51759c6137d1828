"""Starting and stopping: the lock, the port, the state file and the background services."""

import asyncio
import contextlib
import logging
import os
import signal
import socket
from collections.abc import AsyncIterator, Callable, Iterator

import uvicorn

from homarus.errors import HomarusError
from homarus.gateway import app, arrivals, client, relay
from homarus.gateway.channels.hub import Hub
from homarus.gateway.core import Gateway
from homarus.gateway.scheduler import Scheduler
from homarus.store import clock, files
from homarus.store.home import Home

GRACE_SECONDS = 3


class _Server(uvicorn.Server):
    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Signals are left to `serve`: uvicorn would raise them again before we had tidied up."""
        yield


@contextlib.asynccontextmanager
async def running(
    home: Home, host: str = "", port: int | None = None
) -> AsyncIterator[tuple[Gateway, client.Running]]:
    """A gateway that answers for as long as the block lasts. Port 0 takes any free one."""
    async with contextlib.AsyncExitStack() as stack:
        try:  # the wait is for a client that is only checking the lock
            stack.enter_context(files.claim(home.lock_path(client.LOCK), timeout=0.3))
        except files.BusyError:
            other = client.find(home)
            where = f" at {other.url} (process {other.pid})" if other else ""
            raise HomarusError(
                f"A gateway is already running on {home.root}{where}. Stop it first."
            ) from None
        state_path = home.root / client.STATE_FILE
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
            app.build(gateway),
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
            files.replace(state_path, files.json_line(state | {"started": clock.timestamp()}))
            arrivals.own_up(home)
            gateway.start(Scheduler(gateway).run())
            gateway.start(Hub(gateway).run())
            found = client.find(home)
            assert found
            yield gateway, found
        finally:
            state_path.unlink(missing_ok=True)
            server.should_exit = True
            await gateway.close()
            await serving
            await gateway.close()  # for a request that came in meanwhile


async def serve(
    home: Home,
    host: str,
    port: int | None,
    started: Callable[[Gateway, client.Running], None],
    stopping: Callable[[], None],
) -> None:
    """Until SIGINT or SIGTERM."""
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    async with running(home, host, port) as (gateway, found):
        started(gateway, found)
        await stop.wait()
        stopping()


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=1024)
    except (OSError, OverflowError) as error:
        cause = os.strerror(error.errno) if isinstance(error, OSError) and error.errno else error
        raise HomarusError(
            f"Cannot listen on {host} port {port}: {cause}. Choose another with --port."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # connections inherit it
    return listener
