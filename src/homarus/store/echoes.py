"""Turns that repeat a fact. Once it is undone, replaced or forgotten, they must not revive it."""

import re
from collections.abc import Iterator, Sequence

from homarus.store import transcripts
from homarus.store.home import Workspace
from homarus.store.messages import Message, split_turns
from homarus.text.terms import is_character, terms

SHARE_OF_TERMS = 0.5


def values_of(fact: str) -> set[str]:
    """The terms that give a fact away: its names and numbers, and the word that it ends on."""
    words = [term for term in terms(fact) if not is_character(term) or len(terms(fact)) < 3]
    named = re.findall(r"(?<=\w )[A-Z]\w+|\w*\d\w*", fact, re.ASCII)
    return {*words[-1:], *terms(" ".join(named))}


def echoes(turn: Sequence[Message], fact_id: str, fact: str, *, stated: bool = False) -> bool:
    """Whether a reply supplied the fact, if only as "Biscuit." to "What is my dog called?".

    With `stated`, it also counts when the user said it.
    """
    asked, *answers = turn
    question = set(terms(asked.content))
    replies = {term for answer in answers for term in terms(answer.content)}
    supplied = (question | replies) if stated else (replies - question)
    wanted = set(terms(fact))
    used = any(fact_id in answer.notes.get("memories", ()) for answer in answers)
    covered = len(wanted & (question | replies)) > SHARE_OF_TERMS * len(wanted)
    return bool(values_of(fact) & supplied) and (used or covered)


def turns_echoing(
    workspace: Workspace, fact_id: str, fact: str, *, stated: bool = False
) -> Iterator[list[Message]]:
    hints = [
        value[:-1] if value.isalpha() and len(value) > 3 else value for value in values_of(fact)
    ]
    for path in (workspace.root / "sessions").glob("*.jsonl"):
        text = path.read_bytes().decode(errors="replace").casefold()
        if any(hint in text for hint in hints):  # far quicker than reading its messages
            for turn in split_turns([message for _, message in transcripts.read_from(path)]):
                if echoes(turn, fact_id, fact, stated=stated):
                    yield turn
