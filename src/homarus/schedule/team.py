"""Correcting every agent at once."""

import asyncio

from homarus.lessons import teaching
from homarus.lessons.scope import GLOBAL
from homarus.memory.editing import Receipt
from homarus.store import shared
from homarus.store.home import Workspace


async def feedback(workspace: Workspace, text: str) -> list[Receipt]:
    """Logged for the team to read, and counted as a global lesson, so that it can become a rule."""
    outcome = await teaching.correct(workspace, text, GLOBAL)
    change = await asyncio.to_thread(shared.add_feedback, workspace.home, text)
    return [
        Receipt(outcome.receipt, outcome.change, outcome.id),
        Receipt(f"Added to {shared.FEEDBACK_LOG}.", change),
    ]
