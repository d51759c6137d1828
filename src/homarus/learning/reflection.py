"""Phase one: a checked decision about each turn of a batch. Nothing is written here."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from homarus.learning import analysis, cues, labelling, words
from homarus.learning.findings import Decision, Finding, InvalidError, decide
from homarus.memory import facts
from homarus.memory.facts import Fact
from homarus.models.client import Models
from homarus.models.request import AnswerError
from homarus.recall.search import search
from homarus.store import queue
from homarus.store.forgotten import Forgotten
from homarus.store.home import Workspace
from homarus.store.queue import Turn

FACTS_SHOWN_WHOLE = 30
"""A memory this small is shown whole; a larger one is searched."""
RELATED_PER_TURN = 4


@dataclass
class Reflection:
    decided: dict[Turn, list[Decision]] = field(default_factory=dict)
    failed: dict[Turn, str] = field(default_factory=dict)


async def reflect(models: Models, purpose: str, turns: Sequence[Turn]) -> Reflection:
    """Raises `ModelError` if the model cannot be asked at all."""
    workspace, reflection = models.workspace, Reflection()
    undone, forgotten = queue.hidden_turns(workspace, echoes=False), Forgotten(workspace.state)
    for turn in turns:
        erased = turn.origin == "import" and turn.text in forgotten
        if turn.id in undone or erased or not words.statements(turn.text):
            reflection.decided[turn] = []
    turns = [turn for turn in turns if turn not in reflection.decided]
    if not turns:
        return reflection
    known = await asyncio.to_thread(_related_facts, workspace, turns)
    small = models.endpoint(background=True).small
    findings: list[Finding] = []
    problem = "the model gave no decision about it"
    if not small:
        earlier = (
            await asyncio.to_thread(_earlier_turns, workspace, turns) if purpose == "dream" else []
        )
        try:
            findings = await analysis.analyse(models, purpose, turns, known, earlier)
        except AnswerError as error:
            problem = str(error)
    for turn in turns:
        _check(reflection, turn, [f for f in findings if f.turn == turn], known, problem)
        if small or _needs_second_look(turn, reflection.decided.get(turn)):
            try:
                labelled = await labelling.label(models, purpose, turn, known)
                _check(reflection, turn, labelled, known, problem)
            except AnswerError as error:
                if small:
                    reflection.failed[turn] = str(error)
    return reflection


def _needs_second_look(turn: Turn, decisions: list[Decision] | None) -> bool:
    """A cue that got no valid answer, or a "remember" that was skipped, gets simple questions."""
    found = cues.found_in(turn)
    return bool(found) if decisions is None else "remember" in found and not decisions


def _check(
    reflection: Reflection,
    turn: Turn,
    findings: list[Finding],
    known: Mapping[str, Fact],
    problem: str,
) -> None:
    """One invented quote discredits everything that the model said about the turn."""
    try:
        if not findings:
            raise InvalidError(problem)
        reflection.decided[turn] = [d for finding in findings for d in decide(finding, known)]
        reflection.failed.pop(turn, None)
    except InvalidError as error:
        reflection.failed[turn] = str(error)


def _related_facts(workspace: Workspace, turns: Sequence[Turn]) -> dict[str, Fact]:
    every = {fact.id: fact for fact in facts.all_facts(workspace)}
    if len(every) > FACTS_SHOWN_WHOLE:
        queries = (words.own_words(turn.text) for turn in turns)
        hits = (h for q in queries for h in search(workspace, q, RELATED_PER_TURN, kinds=("fact",)))
        every = {hit.id: every[hit.id] for hit in hits if hit.id in every}
    return every


def _earlier_turns(workspace: Workspace, turns: Sequence[Turn]) -> list[Turn]:
    """What the owner said on the same subjects in other conversations, to show patterns."""
    found: dict[str, Turn] = {}
    for turn in turns:
        for hit in search(
            workspace,
            words.own_words(turn.text),
            RELATED_PER_TURN + 2,
            asked=False,
            kinds=("chat",),
        ):
            if (said := queue.learned_from(workspace, hit.turn)) and hit.speaker == "user":
                found[hit.turn] = said._replace(text=hit.text)
    return list(found.values())[: 2 * RELATED_PER_TURN + len(turns)]
