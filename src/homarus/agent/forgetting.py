"""Erasing something from within a chat, which only the owner's yes can do."""

import asyncio

from homarus.agent.events import Approval, Screen
from homarus.errors import HomarusError
from homarus.store.home import Workspace


async def ask_and_erase(workspace: Workspace, target: str, screen: Screen) -> str:
    """What to tell the owner. Raises if nothing matches."""
    from homarus.memory import forget  # slow to load, and few turns need it

    plan = await asyncio.to_thread(forget.plan, workspace, target)
    if not plan.matches:
        raise HomarusError("Nothing matches that, so nothing was erased.")
    if screen.approve is None:
        return f"{plan}\nNothing was erased, as nobody can confirm here. Run `homarus forget`."
    if await screen.approve(Approval(f"{plan}\nErase all this? It cannot be undone.")) == "no":
        return "Nothing was erased."
    return str(await asyncio.to_thread(forget.erase, workspace, plan))
