"""A rule's own page, which a lesson in force has too."""

import asyncio
from typing import Any

from homarus import commands
from homarus.agent.conversation import Agent
from homarus.agent.replay import replay
from homarus.commands.result import Result
from homarus.lessons import catches, examples, ledger, promotion
from homarus.store.home import Workspace
from homarus.web.markup import paged
from homarus.web.tasks import LongTasks, Task

CATCHES_SHOWN = 10
MOST_REPLAYED = 5


def rule(workspace: Workspace, id: str, page: str = "1", *, tasks: LongTasks) -> dict[str, Any]:
    """The ID of a lesson that has become a rule opens that rule."""
    became = {e.id: e.fields["rule"] for e in ledger.entries(workspace) if e.fields.get("rule")}
    found = promotion.find(workspace, became.get(id, id))
    ids = [found.id, *(lesson for lesson, rule in became.items() if rule == found.id)]
    return {
        "rule": found,
        "record": commands.report.record_of(workspace, found),
        "steps": commands.memory.why(workspace, found.id).value.steps,
        "examples": examples.of(workspace, found.scope, found.id, found.text),
        "failures": examples.test(workspace, found).failures,
        "catches": paged(catches.of(workspace, ids), page, CATCHES_SHOWN),
        "replay": tasks.latest(workspace.name, f"replay {found.id}"),
        "MOST_REPLAYED": MOST_REPLAYED,
    }


def start_replay(workspace: Workspace, rule_id: str, tasks: LongTasks) -> Result[None]:
    async def replayed(task: Task) -> Result[Any]:
        def show_cost(cost: str) -> bool:
            task.lines.append(cost)
            return True

        async with Agent(workspace.name, home=workspace.home) as agent:
            return await replay(
                agent, show_cost, limit=MOST_REPLAYED, rule_id=rule_id, on_each=lambda _: None
            )

    return tasks.start(
        workspace.name, f"replay {rule_id}", lambda task: asyncio.run(replayed(task))
    )
