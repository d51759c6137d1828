"""Keeping what is gone from coming back, through Dream, an import or a turn that repeats it."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence

from homarus.store import transcripts
from homarus.store.disk import stamp
from homarus.store.home import Home, Workspace
from homarus.store.messages import Message, split_turns
from homarus.store.state import State
from homarus.text.strings import digest, wording
from homarus.text.terms import is_character, terms

_UNFINISHED = ("MERGE_HEAD", "rebase-merge", "rebase-apply")
PURGED = "purged-commits"
"""The note that lists commits which `forget` has replaced, and which a remote may still have."""
SHARE_OF_TERMS = 0.5


def may_have_returned(home: Home) -> bool:
    """Quick, and true once after each merge, rebase or reset in a home that has such commits."""
    moved = home.state.note(PURGED) and stamp(home.root / ".git" / "ORIG_HEAD")
    waiting = any((home.root / ".git" / name).exists() for name in _UNFINISHED)
    return bool(moved) and not waiting and home.state.first_time(f"pulled:{moved}")


LAST_ERASED = "last erased"
"""A note that changes with every `forget`, so that an open page can drop what it shows."""


class Forgotten:
    """`text in Forgotten(state)`, case and punctuation aside."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._hashes = {known for (known,) in state.run("SELECT hash FROM forgotten")}
        self._salt = state.note("salt")

    def __contains__(self, text: str) -> bool:
        return bool(self._hashes) and self._hash(text) in self._hashes

    def add(self, texts: Iterable[str]) -> None:
        self._state.run("INSERT OR IGNORE INTO notes VALUES ('salt', ?)", os.urandom(16).hex())
        self._salt = self._state.note("salt")
        added = {self._hash(text) for text in texts if wording(text)}
        self._hashes |= added
        with self._state.atomic() as connection:
            connection.executemany("INSERT OR IGNORE INTO forgotten VALUES (?)", zip(added))

    def _hash(self, text: str) -> str:
        return digest(self._salt + wording(text))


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
