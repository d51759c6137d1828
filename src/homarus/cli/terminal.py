"""The interactive chat: streamed Markdown, tool calls, history and multi-line input."""

import asyncio
import contextlib
import shlex
from pathlib import Path

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import WordCompleter
from prompt_toolkit.history import InMemoryHistory
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.keys import Keys
from prompt_toolkit.patch_stdout import patch_stdout
from rich.console import Console
from rich.live import Live
from rich.markdown import Markdown
from rich.spinner import Spinner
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
from homarus.cli.common import ask_approval, printable
from homarus.cli.first_run import first_run
from homarus.commands import setup
from homarus.errors import EXPECTED, HomarusError, explain
from homarus.language import say
from homarus.learning import watcher
from homarus.models import embedder
from homarus.store import messages, queue, transcripts
from homarus.store.messages import Attachment
from homarus.store.receipts import Receipt
from homarus.text.strings import clip, one_line


class Terminal:
    def __init__(self, conversation: Conversation, attached: list[Attachment]) -> None:
        self.conversation = conversation
        self.workspace = conversation.agent.workspace
        self.attached = attached
        self.console = Console(highlight=False)
        self.draft = ""
        self.live: Live | None = None
        self.pasted: list[str] = []
        self.learning: set[asyncio.Task[object]] = set()
        self.watcher: asyncio.Task[None] | None = None

    def run(self) -> None:
        if setup.is_first_run(self.workspace):
            first_run(self.workspace)
        # One loop for the whole chat keeps MCP servers connected; Ctrl-C cancels only its task.
        with asyncio.Runner() as runner:
            try:
                runner.run(self.conversation.models.ready())
                if transcripts.sessions(self.workspace):  # now there is a past to recall
                    embedder.fetch(self.workspace)
                self._print(
                    say("{} · /help for commands", self.conversation.models.endpoint().label)
                )
                self._replay()
                self._chat(runner)
                self._finish(runner)
                if watcher.is_dream_due(self.workspace):
                    self._print(
                        say("Learning from recent conversations; Ctrl-C leaves it for later.")
                    )
                    self._attempt(runner, "/dream")
            finally:
                runner.run(self.conversation.agent.mcp.close())

    def _chat(self, runner: asyncio.Runner) -> None:
        names = [*slash.NAMES, "once", "attach", "resume", "exit"]
        session: PromptSession[str] = PromptSession(
            history=InMemoryHistory(self._typed_before()),
            key_bindings=_key_bindings(self.pasted),
            completer=WordCompleter([f"/{name}" for name in sorted(names)], sentence=True),
            complete_while_typing=False,
            prompt_continuation="  ",
        )
        while True:
            line = runner.run(self._next_line(session))
            if line in ("/exit", "/quit", "exit", "quit"):
                return
            if line:
                self._attempt(runner, line)

    async def _next_line(self, session: PromptSession[str]) -> str:
        """On the chat's own loop, so that learning goes on while the user types."""
        self.pasted.clear()
        try:
            with patch_stdout(raw=True):
                return (await session.prompt_async("› ")).strip()
        except KeyboardInterrupt:
            return ""
        except EOFError:
            return "/exit"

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

    def _attempt(self, runner: asyncio.Runner, line: str) -> None:
        try:
            if not self._own_command(line):
                runner.run(self._send(line))
        except KeyboardInterrupt:
            self._print(say("Stopped."))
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
            for name in known[:15]:
                header = transcripts.Transcript(self.workspace, name).header()
                self._print(f"{name}  {header.get('title', '')}", "")
        elif session in known:
            self.conversation.end(session)
            self._replay()
        else:
            raise HomarusError("There is no conversation {!r}. /resume lists them.", session)

    async def _send(self, line: str) -> None:
        screen = Screen(self._show, self._approve, live=True)
        attached, self.attached = ([], self.attached) if slash.parse(line) else (self.attached, [])
        self._wait()
        try:
            await slash.respond(
                self.conversation, line, screen, attachments=attached, pasted=self.pasted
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
                return
            case Answer():
                self.draft = ""
                self._settle()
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
        self._wait()

    async def _approve(self, approval: Approval) -> Verdict:
        self._settle()
        return await ask_approval(approval)

    def _wait(self) -> None:
        """Show the draft's latest lines as they stream, or a spinner until there are any."""
        spinner = Spinner("dots", style="dim")

        def view() -> Markdown | Spinner:
            lines = self.draft.split("\n")[-max(self.console.height // 2, 5) :]
            return _markdown("\n".join(lines)) if self.draft else spinner

        if self.live is None:
            self.live = Live(
                console=self.console, get_renderable=view, transient=True, refresh_per_second=10
            )
            self.live.start()

    def _settle(self) -> None:
        if self.live:
            self.live.stop()
        if self.draft.strip():
            self.console.print(_markdown(self.draft))
        self.live, self.draft = None, ""

    def _replay(self) -> None:
        spoken = [
            m for m in self.conversation.transcript.live()[1] if m.role != "tool" and m.content
        ]
        for message in spoken[-6:]:
            mine = message.role == "user"
            self.console.print(
                Text(f"› {printable(message.content)}", "bold")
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


def _key_bindings(pasted: list[str]) -> KeyBindings:
    bindings = KeyBindings()

    @bindings.add("escape", "enter")
    @bindings.add("c-j")
    def new_line(event: KeyPressEvent) -> None:
        event.current_buffer.insert_text("\n")

    @bindings.add(Keys.BracketedPaste)
    def paste(event: KeyPressEvent) -> None:
        pasted.append(event.data.replace("\r\n", "\n").replace("\r", "\n"))
        event.current_buffer.insert_text(pasted[-1])

    return bindings
