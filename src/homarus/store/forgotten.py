"""Salted hashes of erased texts, so that Dream and imports do not bring them back."""

import os
from collections.abc import Iterable

from homarus.store.disk import stamp
from homarus.store.home import Home
from homarus.store.state import State
from homarus.text.strings import digest, wording

_UNFINISHED = ("MERGE_HEAD", "rebase-merge", "rebase-apply")
PURGED = "purged-commits"
"""The note that lists commits which `forget` has replaced, and which a remote may still have."""


def may_have_returned(home: Home) -> bool:
    """Quick, and true once after each merge, rebase or reset in a home that has such commits."""
    moved = home.state.note(PURGED) and stamp(home.root / ".git" / "ORIG_HEAD")
    waiting = any((home.root / ".git" / name).exists() for name in _UNFINISHED)
    return bool(moved) and not waiting and home.state.first_time(f"pulled:{moved}")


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
