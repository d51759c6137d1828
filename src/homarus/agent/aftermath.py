"""What follows a reply: learning from the turn if it should not wait, and telling the owner."""

import asyncio
from typing import NamedTuple

from homarus.agent.run import Flags
from homarus.errors import EXPECTED, explain
from homarus.learning import words
from homarus.learning.receipts import Receipt
from homarus.lessons.patterns import cues
from homarus.models.client import Models
from homarus.store import queue
from homarus.store.queue import Turn


class Answered(NamedTuple):
    turn: Turn
    flags: Flags
    private: bool


async def learn_from(models: Models, answered: Answered) -> list[Receipt]:
    """An ordinary turn makes no call here. It waits until its conversation is over."""
    turn, flags, private = answered
    statements = words.statements(turn.text)
    # A cue in pasted text teaches nothing, but the owner who meant it must be told so.
    is_cued = words.cues_in(turn.text if statements else words.unmarked(turn.text))
    receipts = []
    if flags.teaches or is_cued:
        from homarus.learning import capture  # slow to load, and most turns need none of it

        receipts = await capture.capture(models, turn)
        if not receipts:
            receipts = [
                await asyncio.to_thread(
                    capture.propose, models.workspace, "fact", text, turn.evidence("")
                )
                for text in flags.suggested
            ]
    may_draft = turn.origin != "client" and private
    if may_draft and any(cues.asks_for_skill(words.unquoted(s.quote)) for s in statements):
        receipts.append(await _draft_skill(models, turn.session))
    return _for_audience(receipts, private)


async def learn_from_ended(models: Models, session: str, private: bool) -> list[Receipt]:
    waiting = queue.untried(models.workspace, session)
    if not (waiting and models.at_hand()):
        return []
    from homarus.learning import capture

    return _for_audience(await capture.read_now(models, waiting), private)


def _for_audience(receipts: list[Receipt], private: bool) -> list[Receipt]:
    """A receipt may name the private fact that was replaced."""
    return receipts if private else [Receipt("Noted.", r.change) for r in receipts if r.change]


async def _draft_skill(models: Models, session: str) -> Receipt:
    from homarus.skills import workshop

    try:
        return Receipt(await workshop.save_now(models.workspace, session, models))
    except EXPECTED as error:
        return Receipt(f"No skill was drafted. Cause: {explain(error)}")
