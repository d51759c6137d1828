"""All that a home holds and that can be forgotten, and what an ID or a few words may mean in it."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import partial
from itertools import chain, pairwise, starmap

from homarus.memory.erasure import chats, pieces, places, records
from homarus.memory.erasure.phrases import Phrases
from homarus.memory.erasure.pieces import GENERATED, Piece
from homarus.recall import search
from homarus.recall.hits import Hit
from homarus.store import rewrite
from homarus.store.home import Workspace
from homarus.text import items
from homarus.text.strings import wording
from homarus.text.terms import terms

HISTORY = Piece("history", "history", "old lines and copies with these words", "history and state")

_ID = re.compile(r"[a-z]-[0-9a-f]{8,}(?:-[0-9a-f]+)?")


class Stock:
    """A hint is a lower-case text. Only the files and chats that have one are parsed."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace, self.places = workspace, list(places.every(workspace.home))
        self.entries = pieces.entries(workspace, self.places)
        self.in_state = list(pieces.in_state(workspace.home))
        self.known = [*self.entries, *self.in_state]
        self._notes = list(pieces.readable(self.places, "notes"))

    def lines(
        self, hints: Collection[str] = ("",), cut: Callable[[str, str], str] = lambda _, text: text
    ) -> list[Piece]:
        """The lines that are no entry, as `cut` leaves each file."""
        entries = {(piece.place, piece.text) for piece in self.entries}
        ids = {piece.id for piece in self.entries}  # a backup or a conflicted copy has them too
        found = (
            piece
            for place, text in self._notes
            if _has_any(text, hints)
            for piece in pieces.lines(place.name, cut(place.name, text))
            if (piece.place, piece.text) not in entries and piece.id not in ids
        )
        return list(dict.fromkeys(found))

    def turns(self, hints: Iterable[str], is_meant: Callable[[str, str], bool]) -> list[Piece]:
        """`is_meant` takes a turn's ID and one of its sentences."""
        return [
            piece
            for chat in chats.holding(self.places, hints)
            for turn in chat.turns
            if (piece := chats.as_piece(chat, turn, partial(is_meant, turn[0].turn)))
        ]

    def named(self, target: str) -> list[Piece]:
        """By its own ID, or by that of a copy, such as a line of the log or of the wiki."""
        if found := [
            piece for piece in self.known if target in (piece.id, piece.id.partition("~")[0])
        ]:
            own = f"agents/{self.workspace.name}/"  # other tools number their lessons alike
            return [piece for piece in found if piece.place.startswith(own)] or found
        if not _ID.fullmatch(target):
            return []
        turn = "-".join(target.split("-")[:2])
        return (
            self._originals([target], lambda item: item.get("id") == target)
            or [
                piece
                for piece in self.lines()
                if target in (piece.id, items.id_of(piece.text, "f"))
            ]
            or self.turns([turn], lambda own, _: own == turn)
            or self.recalled(search.by_id(self.workspace, [target]).values())
        )

    def fitting(self, target: str, asked_in: str) -> Iterator[list[Piece]]:
        """What the words may mean, in groups, the likeliest first."""
        words, whole = Phrases([target]), wording(target)
        lines = [*self.lines(words.hints), *self.in_state]
        yield [piece for piece in (*self.entries, *lines) if wording(piece.text) == whole]
        holding = [piece for piece in self.entries if words.found_in(piece.searched)]
        yield [piece for piece in holding if piece.current]
        yield holding
        # Words that taught an earlier version name that version, and not its entry.
        versioned = {piece.linked for piece in self.entries if piece.kind == "version"}
        yield [
            piece
            for piece in self.entries
            if piece.id not in versioned and any(words.found_in(s.quote) for s in piece.said)
        ]
        if len(stems := terms(target)) > 1:
            phrase = f" {' '.join(stems)} "
            yield [piece for piece in self.entries if phrase in f" {' '.join(terms(piece.text))} "]
        # Most of a copy, such as the log's "Remembered: I keep bees", names what it was made from.
        yield self._originals(
            words.hints,
            lambda item: words.found_in(item.text) and 2 * len(whole) > len(wording(item.text)),
        )
        turns = self.turns(
            words.hints, lambda turn, text: turn != asked_in and words.found_in(text)
        )
        rest = [*(piece for piece in lines if words.found_in(piece.searched)), *turns]
        yield [p for p in rest if p.kind in ("line", "job") or (p.kind == "chat" and p.said)]
        yield rest
        pairs = (pair for pair in pairwise(lines) if pair[0].place == pair[1].place)
        apart = (pair for pair in pairs if not any(words.found_in(one.text) for one in pair))
        yield [both for both in starmap(pieces.joined, apart) if words.found_in(both.text)]
        home = self.workspace.home
        rows = (text for *_, row in records.cells(home) for text in records.words_in(row).values())
        old = chain(rows, rewrite.texts(home.root, words.hints))
        yield [HISTORY] if any(words.found_in(places.without_format(text)) for text in old) else []

    def recalled(self, hits: Iterable[Hit]) -> list[Piece]:
        found = []
        for hit in hits:
            if hit.kind == "chat":
                found += self.turns([hit.turn], partial(_is_in_hit, hit))
            elif hit.kind == "fact":
                found += [piece for piece in self.entries if piece.id == hit.id]
            else:
                lines = self.lines(Phrases([hit.text]).hints)
                found += [p for p in lines if p.place.endswith(hit.source) and p.text in hit.text]
        return found

    def _originals(
        self, hints: Collection[str], is_meant: Callable[[items.Item], bool]
    ) -> list[Piece]:
        """What the lines that Homarus generated were copied from, or else those lines."""
        found = []
        for place, text in self._notes:
            parsed = items.parse(text) if _has_any(text, hints) else []
            for item in (i for i in parsed if i.get("id").startswith(GENERATED) and is_meant(i)):
                named = {value for _, value in item.meta} | set(re.findall(r"\((\S+)\)", item.text))
                owners = [piece for piece in self.entries if piece.id in named]
                owners = owners or [piece for piece in self.entries if _is_logged_by(piece, item)]
                found += owners or [Piece(item.get("id"), "line", item.text, place.name)]
        return list(dict.fromkeys(found))


def _is_logged_by(piece: Piece, line: items.Item) -> bool:
    """A line of the daily log has no ID of its fact, but the same source and the same words."""
    is_from_there = line.get("source") in (said.source for said in piece.said)
    is_quoted = is_from_there and any(wording(text) in wording(line.text) for text in piece.texts)
    return is_quoted and piece.kind != "version"


def _is_in_hit(hit: Hit, turn: str, sentence: str) -> bool:
    return turn == hit.turn and sentence in hit.text


def _has_any(text: str, hints: Iterable[str]) -> bool:
    lower = text.lower()
    return any(hint in lower for hint in hints)
