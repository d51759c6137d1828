"""Erasing something from within a chat, which only the owner's yes can do."""

import asyncio

from homarus.agent.events import Approval, Screen
from homarus.store.home import Workspace

MOST_QUESTIONS = 8
"""About other matches. Those that are left are listed with their IDs afterwards."""


async def ask_and_erase(workspace: Workspace, target: str, screen: Screen, turn: str = "") -> str:
    """What to tell the owner. `turn` is the one that asked for it. Raises if nothing matches."""
    from homarus.memory import forget  # slow to load, and few turns need it

    shown = await asyncio.to_thread(forget.preview, workspace, target, asked_in=turn)
    if screen.approve is None:
        return f"{shown}\nNothing was erased, as nobody can confirm here. Run `homarus forget`."
    if (
        shown.meant
        and await screen.approve(Approval(f"{shown}\nErase it? It cannot be undone.")) == "no"
    ):
        return "Nothing was erased."
    question = "Erase this too?" if shown.meant else "That fits several things. Erase this one?"
    ticked = [
        piece.id
        for piece in shown.others[:MOST_QUESTIONS]
        if await screen.approve(Approval(f"{question}\n{forget.described(piece)}")) != "no"
    ]
    if not (shown.meant or ticked):
        return f"{shown}\nNothing was erased."
    erasure = await asyncio.to_thread(
        forget.forget, workspace, target, ticked=ticked, seen=shown.seen, asked_in=turn
    )
    return str(erasure)
