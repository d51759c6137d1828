"""`serve` and `pair`."""

import logging
import os
import threading
from typing import TYPE_CHECKING

import click

from homarus.cli.common import (
    command,
    json_option,
    open_workspace,
    printable,
    show,
    show_json,
    show_list,
    tell,
)
from homarus.gateway import tokens
from homarus.gateway.client import Running
from homarus.schedule import chats
from homarus.store.home import Home

if TYPE_CHECKING:
    from homarus.gateway.core import Gateway

SECONDS_TO_STOP = 8


class _Redacting(logging.Formatter):
    """The SDKs' errors and tracebacks can hold a bot's token."""

    def __init__(self, home: Home) -> None:
        super().__init__("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S")
        self.home = home

    def format(self, record: logging.LogRecord) -> str:
        return printable(self.home.redact(super().format(record)))


@command("serve")
@click.option("--port", type=click.IntRange(0, 65535), help="Default: 18787; 0 takes any free one.")
@click.option("--host", default="", help="The address to listen on (default: 127.0.0.1).")
def serve_command(port: int | None, host: str) -> None:
    """Run the web page, the HTTP API, the channels and the schedule, until stopped."""
    import asyncio

    from homarus.gateway.server import serve

    home, handler = open_workspace().home, logging.StreamHandler()
    handler.setFormatter(_Redacting(home))
    logging.basicConfig(handlers=[handler])
    logging.getLogger("homarus").setLevel(logging.INFO)
    asyncio.run(serve(home, host, port, _announce, _limit_the_wait))


def _announce(gateway: "Gateway", running: Running) -> None:
    from homarus.web import signin

    tell(f"Serving {gateway.home.root} at {running.url}")
    tell(f"Open the web page: {signin.link(gateway, running.url)}")
    source = "your environment" if os.environ.get("HOMARUS_TOKEN") else gateway.home.config.env_path
    tell(f"OpenAI clients use {running.url}/v1 with HOMARUS_TOKEN from {source}.")


def _limit_the_wait() -> None:
    """A thread in a download cannot be cancelled, and every write survives being cut short."""
    timer = threading.Timer(SECONDS_TO_STOP, os._exit, [0])
    timer.daemon = True
    timer.start()
    logging.getLogger("asyncio").disabled = True  # the Feishu SDK leaves a task behind


@command("pair")
@click.argument("code", required=False)
@click.option("--owner", is_flag=True, help="This chat is you: it sees memory, teaches, approves.")
@click.option("--client", metavar="NAME", help="Print a token for an API client instead.")
@click.option("--trust", is_flag=True, help="With --client: what it sends teaches without review.")
@click.option("--remove", is_flag=True, help="Shut out the chat with this address, or the client.")
@json_option
def pair_command(
    code: str | None, owner: bool, client: str | None, trust: bool, remove: bool, as_json: bool
) -> None:
    """Admit the chat that was given CODE, and route it to --agent. With no CODE, list them.

    A paired chat's address in place of CODE routes it anew.
    """
    workspace = open_workspace()
    home = workspace.home
    if (code and client) or (trust and not client) or (owner and not code):
        raise click.UsageError("Write `pair CODE [--owner]` or `pair --client NAME [--trust]`.")
    if client and remove:
        tokens.revoke(home, client)
        tell(f"The token of {client} no longer works.")
    elif client:
        token = tokens.admit(home, client, trusted=trust)
        show_json({"client": client, "token": token, "trusted": trust}) if as_json else show(token)
        tell(f"What {client} teaches {'is learned at once' if trust else 'waits in review'}.")
    elif remove:
        tell(f"Removed {chats.unpair(home, code or '').address}.")
    elif code:
        chat = chats.pair(workspace, code, owner=owner)
        said = f"Paired {chat.name} ({chat.address}) as {chat.role}, with the agent {chat.agent}."
        show_json(_row(chat)) if as_json else tell(said)
    else:
        _list(home, as_json)


def _row(chat: chats.Chat) -> dict[str, str]:
    role = chat.role or "waiting"
    return {"address": chat.address, "role": role, "agent": chat.agent, "name": chat.name}


def _list(home: Home, as_json: bool) -> None:
    """Codes are not shown: only the person who was sent one can prove that it is theirs."""
    rows = [_row(chat) for chat in chats.known(home)]
    for name in tokens.clients(home):
        role = "trusted client" if tokens.is_trusted(home, name) else "client"
        rows.append({"address": "api", "role": role, "agent": "", "name": name})
    lines = ("{address:24} {role:15} {agent:10} {name}".format(**row) for row in rows)
    show_list(
        as_json, rows, lines, "Nobody is paired. Write to the bot, and it answers with a code."
    )
