"""`chat` and `context`. The agent is imported late: with a gateway running, `-m` needs none."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from homarus.agent import attachments
from homarus.cli import remote
from homarus.cli.common import (
    can_ask,
    command,
    json_option,
    open_workspace,
    read_input,
    show,
    show_json,
    tell,
)
from homarus.store import transcripts
from homarus.store.messages import Attachment
from homarus.store.text import decode

if TYPE_CHECKING:
    from homarus.agent.conversation import Conversation
    from homarus.agent.events import Approval, Verdict
    from homarus.models.request import Request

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
    "--attach", "-a", multiple=True, type=Path, metavar="FILE", help="Attach a text file or image."
)
@json_option
def chat_command(
    message: str | None, session: str, resume: bool, attach: tuple[Path, ...], as_json: bool
) -> None:
    """Talk to the agent, in a new conversation unless one is named."""
    workspace = open_workspace()
    if resume:
        session = next((s for s in transcripts.sessions(workspace) if s.startswith("chat-")), "")
    files = [attachments.from_path(path) for path in attach]
    if message is not None:
        message = (_stdin() if message == "-" else message).strip("\n")
        if remote.send(workspace, session, message, files, as_json):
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

    async def preview() -> "tuple[dict[str, int], list[str], Request]":
        async with agent:
            context, request = await agent.conversation(session).preview(text)
        return context.sizes(), context.left_out, request

    sizes, left_out, request = asyncio.run(preview())
    sizes["messages and framing"] = max(request.tokens() - sum(sizes.values()), 0)
    spoken = [
        ("system", request.system),
        *((m.role, m.with_attached_text()) for m in request.messages),
    ]
    messages = [{"role": role, "content": agent.home.redact(content)} for role, content in spoken]
    if as_json:
        tools = [vars(tool) for tool in request.tools]
        show_json(
            {
                "messages": messages,
                "tools": tools,
                "sections": sizes,
                "tokens": request.tokens(),
                "left_out": left_out,
            }
        )
        return
    for message in messages:
        show(f"──── {message['role']}\n{message['content']}\n")
    show(f"──── tools\n{', '.join(tool.name for tool in request.tools) or 'none'}\n\n──── tokens")
    for name, size in (*sizes.items(), ("total", request.tokens())):
        show(f"{size:7,}  {name}")
    for note in left_out:
        show(f"Left out: {note}")


def _stdin() -> str:
    return decode(read_input(LARGEST_INPUT_MIB), "The input").text


async def _piped(
    conversation: "Conversation",
    lines: list[str],
    files: list[Attachment],
    as_json: bool,
    *,
    ends: bool,
) -> None:
    """Piped lines are a whole conversation. After a single message, another may follow."""
    from homarus.agent import commands
    from homarus.agent.events import Screen
    from homarus.gateway.relay import to_json
    from homarus.learning import quiet

    screen = Screen(
        lambda event: remote.print_event(to_json(event), as_json), confirm if can_ask() else None
    )
    async with conversation.agent:
        for number, line in enumerate(lines, 1):
            answer = await commands.respond(
                conversation, line.strip("\n"), screen, attachments=files
            )
            files, session = [], conversation.session
            if ends and number == len(lines):
                conversation.end()
            answer = await conversation.learn(answer, screen)
            remote.print_event(to_json(answer) | {"type": "Done", "session": session}, as_json)
    quiet.watch_in_background(conversation.agent.workspace)


async def confirm(approval: "Approval") -> "Verdict":
    from prompt_toolkit import PromptSession
    from prompt_toolkit.output import create_output

    tell(approval.question)
    asking: PromptSession[str] = PromptSession(output=create_output(sys.stderr))
    try:
        answer = await asking.prompt_async(
            "[y]es, [a]lways, [N]o: " if approval.can_remember else "[y]es, [N]o: "
        )
    except (EOFError, KeyboardInterrupt):
        return "no"
    verdicts: dict[str, Verdict] = {"y": "yes", "yes": "yes", "a": "always", "always": "always"}
    return verdicts.get(answer.strip().lower(), "no")
