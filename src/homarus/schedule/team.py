"""Correcting every agent at once."""

from homarus.learning import owner
from homarus.learning.receipts import Receipt
from homarus.lessons.scope import GLOBAL
from homarus.store import shared
from homarus.store.home import Workspace


def feedback(workspace: Workspace, text: str) -> list[Receipt]:
    """Logged for the team to read, and counted as a global lesson, so that it can become a rule."""
    learned = owner.correct(workspace, text, GLOBAL)
    change = shared.add_feedback(workspace.home, text)
    return [learned, Receipt(f"Added to {shared.FEEDBACK_LOG}.", change)]
