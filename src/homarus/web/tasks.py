"""Long work that a button starts, such as an import. It goes on if the page is left or reloaded."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from homarus.commands.result import Result
from homarus.errors import HomarusError
from homarus.gateway.core import Gateway


@dataclass
class Task:
    step: str = ""
    done: int = 0
    total: int = 0
    lines: list[str] = field(default_factory=list)
    result: Result[Any] | None = None
    error: str = ""

    @property
    def is_running(self) -> bool:
        return self.result is None and not self.error

    def progress(self, step: str, done: int, total: int) -> None:
        self.step, self.done, self.total = step, done, total


class LongTasks:
    """The latest of each name, for each agent. They last as long as the gateway."""

    def __init__(self, gateway: Gateway) -> None:
        self.gateway = gateway
        self._latest: dict[tuple[str, str], Task] = {}
        self._loop = asyncio.get_running_loop()

    def latest(self, agent: str, name: str) -> Task | None:
        return self._latest.get((agent, name))

    def start(self, agent: str, name: str, work: Callable[[Task], Result[Any]]) -> Result[None]:
        """From any thread. The work gets one of its own."""
        self.drop(agent, name)
        task = self._latest[agent, name] = Task()

        def run() -> None:
            try:
                task.result = work(task)
            except Exception as error:
                task.error = self.gateway.cause(error)

        self._loop.call_soon_threadsafe(lambda: self.gateway.start(asyncio.to_thread(run)))
        return Result(None)

    def drop(self, agent: str, name: str) -> None:
        if (task := self.latest(agent, name)) and task.is_running:
            raise HomarusError("That is still under way. Wait for it to end.")
        self._latest.pop((agent, name), None)

    def drop_finished(self) -> None:
        self._latest = {key: task for key, task in self._latest.items() if task.is_running}

    def states(self) -> list[tuple[object, ...]]:
        """These change whenever a page would show something else."""
        every = self._latest.copy().items()
        return [(key, id(t), t.step, t.done, len(t.lines), t.is_running) for key, t in every]

    def any_running(self) -> bool:
        return any(task.is_running for task in self._latest.copy().values())
