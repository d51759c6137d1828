"""`chat` and `context`. The agent is imported late: with a gateway running, `-m` needs none."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from homarus.cli.common import (
    ask_approval,
    can_ask,
    command,
    emit,
    json_option,
    open_workspace,
    read_input,
    show,
    show_json,
    tell,
    tell_receipt,
)
from homarus.errors import HomarusError
from homarus.language import say
from homarus.store import messages, transcripts
from homarus.store.gateway import DeclinedError, chosen_model, find
from homarus.store.home import Workspace
from homarus.store.messages import Attachment
from homarus.store.receipts import Receipt
from homarus.text.encodings import decode
from homarus.text.strings import clip, one_line

if TYPE_CHECKING:
    from homarus.agent.conversation import Conversation

LARGEST_INPUT_MIB = 8


@command("chat")
@click.option(
    "--message", "-m", help="Send one message and print the reply; - reads it from stdin."
)
@click.option(
    "--session", "-s", default="", metavar="NAME", help="Resume or start this conversation."
)
@click.option("--continue", "-c", "resume", is_flag=True, help="Resume the latest conversation.")
@click.option(
    "--attach",
    "-a",
    multiple=True,
    type=Path,
    metavar="FILE",
    help="Attach a document, text file or image.",
)
@json_option
def chat_command(
    message: str | None, session: str, resume: bool, attach: tuple[Path, ...], as_json: bool
) -> None:
    """Talk to the agent, in a new conversation unless one is named."""
    workspace = open_workspace()
    if resume:
        session = next(iter(transcripts.terminal_chats(workspace)), "")
    files = [messages.from_path(path) for path in attach]
    if message is not None:
        message = (_stdin() if message == "-" else message).strip("\n")
        if _send_to_gateway(workspace, session, message, files, as_json):
            return

    import asyncio

    from homarus.agent.conversation import Agent

    conversation = Agent(workspace.name, home=workspace.home).conversation(session)
    if message is None and can_ask():
        from homarus.cli.terminal import Terminal

        Terminal(conversation, files).run()
    else:
        lines = [*filter(str.strip, _stdin().split("\n"))] if message is None else [message]
        asyncio.run(_piped(conversation, lines, files, as_json, ends=message is None))


@command("context")
@click.argument("text")
@click.option(
    "--session", "-s", default="", metavar="NAME", help="As the next turn of this conversation."
)
@json_option
def context_command(text: str, session: str, as_json: bool) -> None:
    """Show the request that TEXT would send, with tokens by section. Calls no model."""
    import asyncio

    from homarus.agent.conversation import Agent

    workspace = open_workspace()
    agent = Agent(workspace.name, home=workspace.home)

    async def preview() -> None:
        async with agent:
            emit(await agent.conversation(session).preview(text), as_json)

    asyncio.run(preview())


def _stdin() -> str:
    return decode(read_input(LARGEST_INPUT_MIB), say("The input")).text


async def _piped(
    conversation: "Conversation",
    lines: list[str],
    files: list[Attachment],
    as_json: bool,
    *,
    ends: bool,
) -> None:
    """Piped lines are a whole conversation. After a single message, another may follow."""
    from homarus.agent import slash
    from homarus.agent.events import Screen, to_json
    from homarus.learning import watcher

    screen = Screen(
        lambda event: print_event(to_json(event), as_json),
        ask_approval if can_ask() else None,
    )
    async with conversation.agent:
        for number, line in enumerate(lines, 1):
            answer = await slash.respond(conversation, line.strip("\n"), screen, attachments=files)
            files, session = [], conversation.session
            if ends and number == len(lines):
                conversation.end()
            answer = await conversation.learn(answer, screen)
            print_event(to_json(answer) | {"type": "Done", "session": session}, as_json)
    watcher.watch_in_background(conversation.agent.workspace)


def _send_to_gateway(
    workspace: Workspace, session: str, text: str, files: Sequence[Attachment], as_json: bool
) -> bool:
    """False if there is no gateway that will take the message, which is then still unsent."""
    gateway = find(workspace.home)
    if gateway is None:
        return False
    request = {
        "agent": workspace.name,
        "session": session,
        "folder": str(Path.cwd()),
        "text": text,
        "attachments": [vars(file) for file in files],
        "model": chosen_model(),
        "can_approve": can_ask(),
    }
    started = False
    try:
        for event in gateway.stream("/api/chat", request, timeout=600):
            started = True
            if event["type"] == "Approval":
                gateway.call("/api/approve", {"id": event["id"], "verdict": _verdict(event)})
            print_event(event, as_json)
            if event["type"] == "Done":
                return True
    except DeclinedError:
        if started:
            raise
        return False
    raise HomarusError("The gateway stopped before it had answered. Check `homarus status`.")


def print_event(event: dict[str, Any], as_json: bool) -> None:
    """One event of a turn, whether it ran here or there. Only final text goes to stdout."""
    match event["type"]:
        case "Answer" if not as_json:
            show(event["text"])
        case "ToolStarted":
            tell(f"· {event['name']} {clip(one_line(event['arguments']), 30)}")
        case "Receipt":
            tell_receipt(
                Receipt(event["text"], event["change"], is_undo=event.get("is_undo", False))
            )
        case "Notice":
            tell(event["text"])
        case "Done" if as_json:
            show_json({name: value for name, value in event.items() if name != "type"})
        case "Error":
            raise HomarusError(event["text"])


def _verdict(event: dict[str, Any]) -> str:
    import asyncio

    from homarus.agent.events import Approval

    return asyncio.run(ask_approval(Approval(event["question"], event["can_remember"])))
