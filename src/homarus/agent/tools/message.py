"""Sending something to the owner, to a paired chat, or to a shared file's queue."""

import asyncio
from typing import Annotated

from homarus.agent.run import Run
from homarus.agent.tools import access
from homarus.agent.tools.tool import tool
from homarus.errors import HomarusError
from homarus.language import say
from homarus.schedule import chats, outbox
from homarus.store import team
from homarus.store.transaction import redacted_copy

LONGEST_TEXT = 100_000
LARGEST_FILE = 20 * 2**20


@tool()
async def message(
    run: Run,
    text: str,
    to: Annotated[str, "a paired chat or a shared-context file; default: the owner"] = "",
    file: Annotated[str, "a file to send along"] = "",
) -> str:
    """Send a message apart from your reply."""
    workspace, name = run.workspace, to.removeprefix("shared-context/")
    if not (text.strip() or file) or len(text) > LONGEST_TEXT:
        raise HomarusError("A message needs a text of 1 to {:,} characters.", LONGEST_TEXT)
    if writer := team.writers(workspace.home).get(name):
        if file:
            raise HomarusError("A post to {} is text only.", name)
        await asyncio.to_thread(team.post, workspace, name, text)
        return f"Posted; {writer} merges it into {name}."
    address = run.reply_to if to in ("", "owner") else to
    chat = chats.find(workspace.home, address) if address else chats.of_owner(workspace)
    file_name, data = _attached(run, file) if file else ("", b"")
    if chat is None:
        outbox.post(workspace, f"{text}\n{access.resolve(run, file) if file else ''}".strip())
        return "No chat is paired, so it is in the owner's inbox: `homarus jobs inbox`."
    if not chat.private:  # this conversation has seen private memory
        question = say("Send this to {} ({}), where others can read it?", chat.name, chat.address)
        await run.require_approval(f"{question}\n{text}\n{file}".strip())
    outbox.post(workspace, text, chat.address, private=chat.private, file_name=file_name, file=data)
    return f"Queued for {chat.name}; the gateway delivers it."


def _attached(run: Run, file: str) -> tuple[str, bytes]:
    path = access.resolve(run, file)
    if access.check(run, path, writing=False) != "free":
        raise HomarusError("{} is a hidden file, and is not sent.", file)
    if not path.is_file() or not 0 < path.stat().st_size <= LARGEST_FILE:
        raise HomarusError("{} must be a file of 1 byte to {} MiB.", file, LARGEST_FILE >> 20)
    return path.name, redacted_copy(path.read_bytes(), run.workspace.home.redact)
