"""`serve`: the gateway, with the web page and the coding clients' routes mounted in it."""

import asyncio
import gc
import logging
import os
import signal
import threading

import click

from homarus.cli.common import (
    command,
    open_workspace,
    printable,
    tell,
)
from homarus.connect import routes as coding
from homarus.gateway import server
from homarus.gateway.core import Gateway
from homarus.language import say
from homarus.store import clock
from homarus.store.gateway import TOKEN, Running
from homarus.store.home import Home
from homarus.web import routes as web
from homarus.web import signin

ROUTES = (coding.routes, web.routes)
SECONDS_TO_STOP = 8


class _Redacting(logging.Formatter):
    """The SDKs' errors and tracebacks can hold a bot's token."""

    def __init__(self, home: Home) -> None:
        super().__init__()
        self.home = home

    def format(self, record: logging.LogRecord) -> str:
        line = f"{clock.at(record.created):%Y-%m-%d %H:%M:%S} {super().format(record)}"
        return printable(self.home.redact(line))


@command("serve")
@click.option("--port", type=click.IntRange(0, 65535), help="Default: 18787; 0 takes any free one.")
@click.option("--host", default="", help="The address to listen on (default: 127.0.0.1).")
def serve_command(port: int | None, host: str) -> None:
    """Run the web page, the HTTP API, the channels and the schedule, until stopped."""
    home, handler = open_workspace().home, logging.StreamHandler()
    handler.setFormatter(_Redacting(home))
    logging.basicConfig(handlers=[handler])
    logging.getLogger("homarus").setLevel(logging.INFO)
    # Reading a large memory makes many small objects, and collecting took a third of the time.
    gc.freeze()
    gc.set_threshold(20_000)
    asyncio.run(_serve(home, host, port))


async def _serve(home: Home, host: str, port: int | None) -> None:
    """Until SIGINT or SIGTERM."""
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    async with server.running(home, ROUTES, host, port) as (gateway, running):
        _announce(gateway, running)
        await stop.wait()
        _limit_the_wait()


def _announce(gateway: Gateway, running: Running) -> None:
    tell(say("Serving {} at {}", gateway.home.root, running.url))
    tell(say("Open the web page: {}", signin.link(gateway, running.url)))
    source = say("your environment") if os.environ.get(TOKEN) else gateway.home.config.env_path
    tell(say("OpenAI clients use {}/v1 with HOMARUS_TOKEN from {}.", running.url, source))


def _limit_the_wait() -> None:
    """A thread in a download cannot be cancelled, and every write survives being cut short."""
    timer = threading.Timer(SECONDS_TO_STOP, os._exit, [0])
    timer.daemon = True
    timer.start()
    logging.getLogger("asyncio").disabled = True  # the Feishu SDK leaves a task behind
