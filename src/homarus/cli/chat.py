"""`chat` and `context`."""

import asyncio
import sys
from pathlib import Path

import click

from homarus.agent import attachments, commands
from homarus.agent.conversation import Agent, Conversation
from homarus.agent.events import Answer, Approval, Event, Notice, Screen, ToolStarted, Verdict
from homarus.cli.common import agent_name, can_ask, command, json_option, show, show_json, tell
from homarus.memory.editing import Receipt
from homarus.models.request import Request
from homarus.store import transcripts
from homarus.store.messages import Attachment
from homarus.store.text import clip, one_line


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
    agent = Agent(agent_name())
    if resume:
        session = next(
            (s for s in transcripts.sessions(agent.workspace) if s.startswith("chat-")), ""
        )
    conversation = agent.conversation(session)
    files = [attachments.from_path(path) for path in attach]
    if message is None and can_ask():
        from homarus.cli.terminal import Terminal

        Terminal(conversation, files).run()
    elif message is None:
        asyncio.run(
            _piped(conversation, [line for line in sys.stdin if line.strip()], files, as_json)
        )
    else:
        asyncio.run(
            _piped(conversation, [sys.stdin.read() if message == "-" else message], files, as_json)
        )


@command("context")
@click.argument("text")
@click.option(
    "--session", "-s", default="", metavar="NAME", help="As the next turn of this conversation."
)
@json_option
def context_command(text: str, session: str, as_json: bool) -> None:
    """Show the request that TEXT would send, with tokens by section. Calls no model."""
    agent = Agent(agent_name())

    async def preview() -> tuple[dict[str, int], list[str], Request]:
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


async def _piped(
    conversation: Conversation, lines: list[str], files: list[Attachment], as_json: bool
) -> None:
    """Only final text goes to stdout."""

    def print_event(event: Event) -> None:
        match event:
            case Answer() if not as_json:
                show(event.text)
            case ToolStarted():
                tell(f"· {event.name} {clip(one_line(event.arguments), 30)}")
            case Receipt():
                tell(event.with_undo("undo: homarus undo"))
            case Notice():
                tell(event.text)

    screen = Screen(print_event, confirm if can_ask() else None)
    async with conversation.agent:
        for line in lines:
            answer = await commands.respond(
                conversation, line.strip("\n"), screen, attachments=files
            )
            files = []
            if as_json:
                receipts = [receipt._asdict() for receipt in answer.receipts]
                show_json(vars(answer) | {"session": conversation.session, "receipts": receipts})


async def confirm(approval: Approval) -> Verdict:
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
