"""What follows a reply: learning from the turn, drafting a skill, or erasing what was asked."""

import asyncio
from typing import NamedTuple

from homarus import commands
from homarus.agent.events import Approval, Screen
from homarus.agent.run import Flags
from homarus.errors import EXPECTED, explain
from homarus.language import say
from homarus.learning import revisions
from homarus.lessons.patterns import cues
from homarus.models.client import Models
from homarus.store import queue
from homarus.store.home import Workspace
from homarus.store.queue import QueuedTurn
from homarus.store.receipts import Receipt
from homarus.text import quotes

MOST_QUESTIONS = 8
"""About other matches. Those that are left are listed with their IDs afterwards."""


class Answered(NamedTuple):
    turn: QueuedTurn
    flags: Flags
    private: bool


async def learn_from(models: Models, answered: Answered) -> list[Receipt]:
    """An ordinary turn makes no call here. It waits until its conversation is over."""
    turn, flags, private = answered
    statements = cues.statements(turn.text)
    # A cue in pasted text teaches nothing, but the owner who meant it must be told so.
    is_cued = cues.cues_in(turn.text if statements else quotes.unmarked(turn.text))
    receipts = []
    if flags.teaches or is_cued or await asyncio.to_thread(_may_be_a_rewrite, models, turn):
        from homarus.learning import pipeline  # slow to load, and most turns need none of it

        receipts = await pipeline.capture(models, turn)
        if not receipts:
            receipts = [
                await asyncio.to_thread(
                    pipeline.propose, models.workspace, "fact", text, turn.evidence("")
                )
                for text in flags.suggested
            ]
    may_draft = turn.origin != "client" and private
    if may_draft and any(cues.asks_for_skill(quotes.unquoted(s.quote)) for s in statements):
        receipts.append(await _draft_skill(models, turn))
    return _for_audience(receipts, private)


async def learn_from_ended(models: Models, session: str, private: bool) -> list[Receipt]:
    waiting = queue.untried(models.workspace, session)
    if not (waiting and models.at_hand()):
        return []
    from homarus.learning import pipeline

    return _for_audience(await pipeline.read_now(models, waiting), private)


def _may_be_a_rewrite(models: Models, turn: QueuedTurn) -> bool:
    return bool(revisions.find(models.workspace, turn, anywhere=False)) and models.is_capable()


def _for_audience(receipts: list[Receipt], private: bool) -> list[Receipt]:
    """A receipt may name the private fact that was replaced."""
    return receipts if private else [Receipt(say("Noted."), r.change) for r in receipts if r.change]


async def _draft_skill(models: Models, turn: QueuedTurn) -> Receipt:
    from homarus.skills import workshop

    try:
        return await workshop.save_now(models, turn.session, turn.id)
    except EXPECTED as error:
        return Receipt(say("No skill was drafted. Cause: {}", explain(error)))


async def ask_and_erase(workspace: Workspace, target: str, screen: Screen, turn: str = "") -> str:
    """What to tell the owner. `turn` is the one that asked for it. Raises if nothing matches."""
    memory = commands.memory
    shown = (
        await asyncio.to_thread(memory.preview_forgetting, workspace, target, asked_in=turn)
    ).value
    if screen.approve is None:
        return say(
            "{}\nNothing was erased, as nobody can confirm here. Run `homarus forget`.", shown
        )
    whether = Approval(f"{shown}\n{say('Erase it? It cannot be undone.')}")
    if shown.meant and await screen.approve(whether) == "no":
        return say("Nothing was erased.")
    question = say(
        "Erase this too?" if shown.meant else "That fits several things. Erase this one?"
    )
    ticked = [
        piece.id
        for piece in shown.others[:MOST_QUESTIONS]
        if await screen.approve(Approval(f"{question}\n{piece}")) != "no"
    ]
    if not (shown.meant or ticked):
        return f"{shown}\n{say('Nothing was erased.')}"
    erasure = await asyncio.to_thread(
        memory.forget, workspace, target, ticked=ticked, seen=shown.seen, asked_in=turn
    )
    return erasure.text
