"""What the API, the web page, the channels and the schedule share: agents, and order."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from homarus.agent import slash
from homarus.agent.conversation import Agent, Conversation
from homarus.agent.events import Answer, Event, Screen, Verdict
from homarus.errors import EXPECTED, HomarusError, explain, log
from homarus.gateway import arrivals
from homarus.learning import watcher
from homarus.store import receipts, tokens
from homarus.store.home import Home, Workspace
from homarus.store.names import new_id
from homarus.store.receipts import Receipt
from homarus.store.settings import GatewaySettings

T = TypeVar("T")

MOST_WAITING = 32
APPROVAL_SECONDS = 600


class FloodError(HomarusError):
    """Too much is waiting already."""


class _Place(NamedTuple):
    arrival: str
    """The stored message that the work answers, if any."""
    writer: str
    """Whose message it is, if it may steer their turn before it, and be steered by their next."""


@dataclass
class _Line:
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    tasks: dict[asyncio.Task[Any], _Place] = field(default_factory=dict)


class Gateway:
    def __init__(self, home: Home) -> None:
        self.home = home
        self.settings = home.config.section(GatewaySettings)
        self.token = tokens.own_token(home)
        self.closing = False
        self._agents: dict[str, Agent] = {}
        self._lines: dict[tuple[str, str], _Line] = {}
        self._tasks: set[asyncio.Task[Any]] = set()
        self._questions: dict[str, asyncio.Future[Verdict]] = {}

    def agent(self, name: str) -> Agent:
        self.home.workspace(name)  # it may have been removed since it was cached
        if name not in self._agents:
            self._agents[name] = Agent(name, home=self.home)
        return self._agents[name]

    def conversation(
        self, agent: str, session: str = "", *, folder: Path | None = None, private: bool = True
    ) -> Conversation:
        """Tools work in `folder`, or else in the agent's own `work/`."""
        own = self.agent(agent)
        folder = folder or own.workspace.work_folder()
        conversation = own.conversation(session, folder=folder, private=private)
        # Whoever resumes a group's conversation, the group reads its history again later.
        conversation.started_private = private
        return conversation

    def reply(
        self,
        conversation: Conversation,
        line: str,
        screen: Screen | None = None,
        *,
        turn_id: str = "",
        is_stored: bool = False,
        writer: str = "",
        **options: Any,
    ) -> asyncio.Task[Answer]:
        """Store what a person typed, and answer it once the conversation's earlier turns are done.

        If it `is_stored`, the caller also sees to its end. `writer` is as for `in_order`, and
        `options` are those of `slash.respond`. Follow it with `learn`.
        """
        workspace, session = conversation.agent.workspace, conversation.session
        self.check_room(workspace.name, session)
        turn_id, private = turn_id or new_id("t"), conversation.private
        if not is_stored:
            arrivals.accept(workspace, session, turn_id, line, private=private, **options)

        async def turn() -> Answer:
            if not slash.is_command(line, options.get("origin", "owner")):
                await conversation.models.download()
            return await slash.respond(conversation, line, screen, turn_id=turn_id, **options)

        return self.in_order(workspace.name, session, turn, "" if is_stored else turn_id, writer)

    def learn(
        self, conversation: Conversation, answer: Answer, screen: Screen | None = None
    ) -> asyncio.Task[Answer]:
        """Outside the conversation's line, so that its next turn does not wait for this."""

        async def learning() -> Answer:
            try:
                return await conversation.learn(answer, screen)
            finally:
                self.watch(conversation.agent.workspace)

        return self.start(learning())

    def learn_unwatched(self, conversation: Conversation) -> None:
        """For a caller that has gone. The owner gets the receipts with their next reply."""

        def keep(event: Event) -> None:
            if isinstance(event, Receipt):
                receipts.hold(conversation.agent.workspace, [event], conversation.session)

        self.learn(conversation, Answer(""), Screen(keep))

    def respond(
        self, conversation: Conversation, line: str, screen: Screen | None = None, **options: Any
    ) -> asyncio.Task[Answer]:
        """`reply`, and then `learn`."""
        replying = self.reply(conversation, line, screen, **options)

        async def both() -> Answer:
            return await self.learn(conversation, await replying, screen)

        return self.start(both())

    def watch(self, workspace: Workspace) -> None:
        """See to it that the agent's waiting turns are read once their conversation goes quiet."""
        if not self.closing:
            self.start(watcher.watch(workspace))

    def check_room(self, agent: str, session: str) -> None:
        if len(self._lines.get((agent, session), _Line()).tasks) >= MOST_WAITING:
            raise FloodError(
                "{} messages wait in this conversation. Let it catch up.", MOST_WAITING
            )

    def in_order(
        self,
        agent: str,
        session: str,
        work: Callable[[], Awaitable[T]],
        arrival: str = "",
        writer: str = "",
    ) -> asyncio.Task[T]:
        """Work on one conversation runs in the order of these calls; other work runs beside it.

        `arrival` is the stored message that the work answers. With a `writer`, it counts for
        `has_written_again`.
        """
        self.check_room(agent, session)
        line = self._lines.setdefault((agent, session), _Line())

        async def in_turn() -> T:
            async with line.lock:
                return await work()

        def leave(task: asyncio.Task[T]) -> None:
            if arrival and not task.cancelled():  # an error is an answer too
                arrivals.answered(self.home, arrival)
            elif arrival and not self.closing:  # or else the next gateway owns up to it
                self.shelve(agent, session, arrival)
            del line.tasks[task]
            if not line.tasks:
                del self._lines[agent, session]

        task = self.start(in_turn())
        line.tasks[task] = _Place(arrival, writer)
        task.add_done_callback(leave)
        return task

    def has_written_again(self, agent: str, session: str) -> bool:
        """Whether the message that is next in line is from the writer of the one in hand."""
        tasks = self._lines.get((agent, session), _Line()).tasks
        writers = [place.writer for task, place in tasks.items() if not task.done()]
        return len(writers) > 1 and writers[0] == writers[1] != ""

    def is_busy(self, agent: str, session: str) -> bool:
        return (agent, session) in self._lines

    def shelve(self, agent: str, session: str, arrival: str) -> None:
        """Put a message into its conversation unanswered, after the turns that are before it."""
        lock = self._lines[agent, session].lock

        async def in_turn() -> None:
            async with lock:
                arrivals.put_aside(self.home, arrival)

        self.start(in_turn())

    def cancel(self, agent: str, session: str) -> bool:
        """Stop a conversation's turn and those that wait. False if there was none."""
        tasks = self._lines.get((agent, session), _Line()).tasks
        stopped = [place.arrival for task, place in tasks.items() if task.cancel()]
        for arrival in filter(None, stopped):  # now, or the next message would get ahead of them
            self.shelve(agent, session, arrival)
        return bool(stopped)

    def start(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """A task that `close` cancels."""
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def verdict(self, question_id: str) -> Verdict:
        """Wait for `decide`. Silence is a no."""
        self._questions[question_id] = asyncio.get_running_loop().create_future()
        try:
            async with asyncio.timeout(APPROVAL_SECONDS):
                return await self._questions[question_id]
        except TimeoutError:
            return "no"
        finally:
            del self._questions[question_id]

    def decide(self, question_id: str, verdict: Verdict) -> bool:
        """False if no such question is open."""
        question = self._questions.get(question_id)
        if question is None or question.done():
            return False
        question.set_result(verdict)
        return True

    def cause(self, error: Exception) -> str:
        """The sentence for a failure that must not take the gateway down. A bug is logged."""
        if not isinstance(error, EXPECTED):
            log.error("Unexpected failure", exc_info=error)
        return self.home.redact(explain(error))

    async def close(self) -> None:
        self.closing = True
        while self._tasks:
            for task in self._tasks:
                task.cancel()
            await asyncio.wait(self._tasks)
        for agent in self._agents.values():
            await agent.mcp.close()
