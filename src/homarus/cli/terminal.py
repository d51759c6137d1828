"""The interactive chat: streamed Markdown, tool calls, history and multi-line input."""

import asyncio
import contextlib
import shlex
from collections.abc import Sequence
from pathlib import Path

from prompt_toolkit.patch_stdout import patch_stdout
from rich.console import Console
from rich.markdown import Markdown
from rich.text import Text

from homarus.agent import slash
from homarus.agent.conversation import Conversation
from homarus.agent.events import (
    Answer,
    Approval,
    Draft,
    Event,
    Notice,
    Screen,
    ToolFinished,
    ToolStarted,
    Verdict,
)
from homarus.cli.common import printable
from homarus.cli.first_run import first_run
from homarus.cli.prompt import MARK, Prompt, TypedLine
from homarus.commands import setup
from homarus.errors import EXPECTED, HomarusError, explain
from homarus.language import say
from homarus.learning import watcher
from homarus.models import embedder
from homarus.store import conversations, messages, queue, transcripts
from homarus.store.messages import Attachment
from homarus.store.receipts import Receipt
from homarus.text.strings import clip, one_line

_EXITS = ("/exit", "/quit", "exit", "quit")
_OWN_COMMANDS = ("attach", "resume")


class Terminal:
    def __init__(self, conversation: Conversation, attached: list[Attachment]) -> None:
        self.conversation = conversation
        self.workspace = conversation.agent.workspace
        self.attached = attached
        self.console = Console(highlight=False)
        self.draft = ""
        names = sorted([*slash.NAMES, "once", "attach", "resume", "exit"])
        self.prompt = Prompt(
            [f"/{name}" for name in names],
            self._typed_before(),
            self._drafted,
            lambda line: self._print(line, "bold"),
        )
        self.learning: set[asyncio.Task[object]] = set()
        self.watcher: asyncio.Task[None] | None = None

    def run(self) -> None:
        if setup.is_first_run(self.workspace):
            first_run(self.workspace)
        # One loop for the whole chat keeps MCP servers connected.
        with asyncio.Runner() as runner:
            try:
                runner.run(self.conversation.models.ready())
                if transcripts.sessions(self.workspace):  # now there is a past to recall
                    embedder.fetch(self.workspace)
                self._print(
                    say("{} · /help for commands", self.conversation.models.endpoint().label)
                )
                self._replay()
                runner.run(self._chat())
                self._finish(runner)
                if watcher.is_dream_due(self.workspace):
                    self._print(
                        say("Learning from recent conversations; Ctrl-C leaves it for later.")
                    )
                    with contextlib.suppress(KeyboardInterrupt):
                        runner.run(self._attempt(TypedLine("/dream")))
            finally:
                runner.run(self.conversation.agent.mcp.close())

    async def _chat(self) -> None:
        with patch_stdout(raw=True):
            listening = asyncio.create_task(self.prompt.listen())
            try:
                while (line := await self.prompt.next_line()).text not in _EXITS:
                    await self.prompt.attend(turn := asyncio.create_task(self._attempt(line)))
                    if turn.cancelled():
                        self._print(say("Stopped."))
                    else:
                        turn.result()
            finally:
                listening.cancel()
                await asyncio.wait([listening])

    def _has_written_again(self) -> bool:
        if not self.prompt.waiting:
            return False
        text = self.prompt.waiting[0].text
        is_own = text in _EXITS or (slash.parse(text) or ("",))[0] in _OWN_COMMANDS
        return slash.is_message(text) and not is_own

    def _finish(self, runner: asyncio.Runner) -> None:
        async def learn() -> None:
            await asyncio.gather(*self.learning)
            self.conversation.end()
            await self._learn()

        if self.conversation.session in queue.last_untried(self.workspace):
            self._print(say("Learning from this conversation; Ctrl-C leaves it for later."))
        with contextlib.suppress(KeyboardInterrupt):
            runner.run(learn())

    async def _learn(self) -> None:
        try:
            await self.conversation.learn(Answer(""), Screen(self._tell))
        except EXPECTED as error:
            self._print(explain(error), "red")

    def _tell(self, event: Event) -> None:
        if isinstance(event, Receipt):
            self._print(event.with_undo("/undo"), "green")

    async def _attempt(self, line: TypedLine) -> None:
        try:
            if not self._own_command(line.text):
                await self._send(*line)
        except (*EXPECTED, ValueError) as error:
            self._print(explain(error), "red")

    def _own_command(self, line: str) -> bool:
        name, rest = slash.parse(line) or ("", "")
        if name == "attach":
            self.attached += [messages.from_path(Path(p).expanduser()) for p in shlex.split(rest)]
            self._print(
                say("Attached: {}", ", ".join(a.name for a in self.attached) or say("nothing"))
            )
        elif name == "resume":
            self._resume(rest)
        else:
            return False
        return True

    def _resume(self, session: str) -> None:
        known = transcripts.sessions(self.workspace)
        if not session:
            for name in conversations.by_kind(self.workspace).get("chat", [])[:15]:
                self._print(f"{name}  {conversations.described(self.workspace, name).title}", "")
        elif session in known:
            self.conversation.end(session)
            self._replay()
        else:
            raise HomarusError("There is no conversation {!r}. /resume lists them.", session)

    async def _send(self, line: str, pasted: Sequence[str]) -> None:
        screen = Screen(self._show, self._approve, True, self._has_written_again)
        attached: list[Attachment] = []
        try:
            if slash.is_message(line):
                attached, self.attached = self.attached, []
                await self.conversation.models.download()  # or the prompt would hear no Ctrl-C
            await slash.respond(
                self.conversation, line, screen, attachments=attached, pasted=pasted
            )
        finally:
            self._settle()
        task = asyncio.create_task(self._learn())
        self.learning.add(task)
        task.add_done_callback(self.learning.discard)
        if self.watcher is None or self.watcher.done():
            self.watcher = asyncio.create_task(watcher.watch(self.workspace))
        if line == "/help":
            self._print(
                say("/attach FILE: send a document, text file or image with the next message"), ""
            )
            self._print(say("/resume [NAME]: list conversations, or go back to one"), "")
            self._print(
                say(
                    "/exit: leave (or Ctrl-D). "
                    "Alt-Enter starts a new line, and Ctrl-C stops a turn."
                ),
                "",
            )

    def _show(self, event: Event) -> None:
        match event:
            case Draft():
                self.draft += event.text
            case Answer():
                self.draft = ""
                self.console.print(
                    _markdown(event.text) if event.turn else Text(printable(event.text))
                )
            case ToolStarted():
                self._settle()
                self._print(f"· {event.name} {clip(one_line(event.arguments), 40)}", "cyan")
            case ToolFinished():
                self._print(
                    f"  {clip(one_line(event.output), 40)}", "red" if event.failed else "dim"
                )
            case Receipt():
                self._tell(event)
            case Notice():
                self._print(event.text, "yellow")

    async def _approve(self, approval: Approval) -> Verdict:
        self._settle()
        self._print(approval.question, "")
        return await self.prompt.ask(approval)

    def _drafted(self) -> str:
        """The draft's latest lines, with their colours."""
        if not self.draft:
            return ""
        lines = self.draft.split("\n")[-(most := max(self.console.height // 2, 5)) :]
        with self.console.capture() as drawn:
            self.console.print(_markdown("\n".join(lines)))
        return "\n".join(drawn.get().split("\n")[-most:])

    def _settle(self) -> None:
        draft, self.draft = self.draft, ""
        if draft.strip():
            self.console.print(_markdown(draft))

    def _replay(self) -> None:
        spoken = [
            m for m in self.conversation.transcript.live()[1] if m.role != "tool" and m.content
        ]
        for message in spoken[-6:]:
            mine = message.role == "user"
            self.console.print(
                Text(f"{MARK}{printable(message.content)}", "bold")
                if mine
                else _markdown(message.content)
            )

    def _typed_before(self) -> list[str]:
        """From transcripts, so that no history file holds a secret or something forgotten."""
        recent = transcripts.terminal_chats(self.workspace)[:10]
        messages = (
            m for s in reversed(recent) for m in transcripts.Transcript(self.workspace, s).live()[1]
        )
        return [message.content for message in messages if message.role == "user"]

    def _print(self, text: str, style: str = "dim") -> None:
        self.console.print(Text(printable(text), style))


def _markdown(text: str) -> Markdown:
    return Markdown(printable(text), hyperlinks=False)
