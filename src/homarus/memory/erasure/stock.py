"""All that a home holds and that can be forgotten, and what an ID or a few words may mean in it."""

import dataclasses
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, pairwise, starmap
from typing import NamedTuple

from homarus.language import Phrase
from homarus.memory.diary import subject_of
from homarus.memory.erasure import cuts, pieces
from homarus.memory.erasure.pieces import GENERATED, HomeFile, Piece
from homarus.memory.erasure.traces import Phrases, codes, is_distinctive, unescaped
from homarus.recall import search
from homarus.recall.hits import Hit
from homarus.store import rewrite
from homarus.store.disk import parse_record
from homarus.store.evidence import Evidence
from homarus.store.forgotten import SHARE_OF_TERMS, values_of
from homarus.store.home import Workspace
from homarus.store.messages import Message, split_turns
from homarus.store.names import DIARY, Source, is_coding
from homarus.store.transcripts import read_from, session_of
from homarus.text import items
from homarus.text.strings import sentences, texts_in, wording
from homarus.text.terms import terms

HISTORY = Piece(
    "history",
    "history",
    Phrase("old lines and copies with these words"),
    Phrase("history and state"),
)
_ID = re.compile(r"[a-z]-[0-9a-f]{8,}(?:-[0-9a-f]+)?")
_READ_MEMORY = ("recall", "remember", "forget")


class Stock:
    """A hint is a lower-case text. Only the files and chats that have one are parsed."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace, self.places = workspace, list(pieces.home_files(workspace.home))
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
            for chat in chats_holding(self.places, hints)
            for turn in chat.turns
            if (piece := as_piece(chat, turn, partial(is_meant, turn[0].turn)))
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
        rows = (text for *_, row in cuts.cells(home) for text in cuts.words_in(row).values())
        old = chain(rows, rewrite.texts(home.root, words.hints))
        yield [HISTORY] if any(words.found_in(pieces.without_format(text)) for text in old) else []

    def diary_of(self, turns: Collection[str]) -> list[Piece]:
        """What a model wrote of these turns in the diary, without the time and the label."""
        return [
            Piece(item.get("id"), "line", subject_of(item.text), place.name)
            for place, text in self._notes
            if f"id:{DIARY}" in text and _has_any(text, turns)
            for item in items.parse(text)
            if item.get("kind") in ("done", "open")
            and Source.parse(item.get("source")).turn in turns
        ]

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


class StoredChat(NamedTuple):
    session: str
    turns: list[list[Message]]


def transcripts_with(places: Iterable[HomeFile], hints: Iterable[str]) -> Iterator[HomeFile]:
    """Those that have any of these lower-case texts, so that the others need not be parsed."""
    wanted = list(hints)
    for place in (place for place in places if place.role == "transcript"):
        text = unescaped(place.path.read_bytes().decode(errors="replace")).lower()
        if any(hint in text for hint in wanted):
            yield place


def chats_holding(places: Iterable[HomeFile], hints: Iterable[str]) -> Iterator[StoredChat]:
    for place in transcripts_with(places, hints):
        messages = [message for _, message in read_from(place.path)]
        opening = [m for m in messages[:1] if m.role != "user"]  # an import may begin so
        first = [Message("user", "", m.turn, m.time) for m in opening]
        yield StoredChat(session_of(place.path), split_turns([*first, *messages]))


def as_piece(
    chat: StoredChat, turn: Sequence[Message], is_meant: Callable[[str], bool]
) -> Piece | None:
    """The turn's sentences that are meant, if there are any."""
    asked = turn[0]
    said = [sentence for sentence in _sentences(asked.content) if is_meant(sentence)]
    rest = (dataclasses.replace(asked, content=""), *turn[1:])
    told = [s for message in rest for s in sentences_of(message) if is_meant(s)]
    return _piece(chat, asked, said, told) if said or told else None


def made_from(
    chat: StoredChat, meant: Sequence[Piece], goes: Callable[[str, str], bool]
) -> Iterator[Piece]:
    """The sentences of replies and tool results that have what is meant from memory.

    `goes` says whether a user's sentence in a turn is among the words that taught it.
    """
    clues = [_Clue(piece, text) for piece in meant for text in piece.own_texts]
    given: list[str] = []
    """What the conversation has had from the user and from tools, apart from that."""
    was_taught = False
    for turn in chat.turns:
        asked, found = turn[0], []
        own = sentences_of(asked)
        given += [sentence for sentence in own if not goes(asked.turn, sentence)]
        was_taught = was_taught or any(goes(asked.turn, sentence) for sentence in own)
        for message in turn[1:]:
            spoken = sentences_of(message)
            if message.role == "tool":
                is_memory = message.name in _READ_MEMORY
                copies = [s for s in spoken if any(c.is_copy(s, is_memory) for c in clues)]
                given += [] if is_memory else [s for s in spoken if s not in copies]
                found += copies
                continue
            for clue in clues:
                may_have_it = was_taught or (clue.was_known(chat, turn) and clue.is_subject(turn))
                found += clue.supplied(spoken, given, may_have_it)
        if found:
            yield _piece(chat, asked, [], list(dict.fromkeys(found)))


def sentences_of(message: Message) -> list[str]:
    texts = [message.content, *(x for file in message.attachments for x in (file.name, file.text))]
    for call in message.tool_calls:
        texts += texts_in(parse_record(call.arguments) or call.arguments)
    return [sentence for text in texts for sentence in _sentences(text)]


class _Clue:
    """One wording of what is meant."""

    def __init__(self, piece: Piece, text: str) -> None:
        self.piece, self.text = piece, Phrases([text])
        self.unique = Phrases(filter(is_distinctive, [text, *codes(text)]))
        self.terms = set(terms(text))
        # A reply that follows a rule has its words, and gives nothing away by that.
        self.values = set() if piece.kind in ("rule", "lesson") else values_of(text)

    def is_copy(self, sentence: str, is_memory: bool) -> bool:
        if is_memory:
            return self.unique.found_in(sentence) or self.text.found_in(sentence)
        return f"<!-- id:{self.piece.id} " in sentence or (
            self.text.found_in(sentence) and "<!-- id:" in sentence
        )

    def was_known(self, chat: StoredChat, turn: Sequence[Message]) -> bool:
        """Whether the model had it, or a chat that taught it, when it answered."""
        own = (self.piece.id, self.piece.linked, *(said.turn for said in self.piece.said))
        used = (one for message in turn for one in message.notes.get("memories", ()))
        if any(str(one).startswith(tuple(filter(None, own))) for one in used):
            return True
        since = min((said.date[:19] for said in self.piece.said), default="")
        return is_coding(chat.session) and turn[0].time >= since  # hooks keep no notes

    def is_subject(self, turn: Sequence[Message]) -> bool:
        """Whether the exchange has most of its words, and not only a name that is in it."""
        spoken = " ".join(message.content for message in turn if message.role != "tool")
        return len(self.terms.intersection(terms(spoken))) > SHARE_OF_TERMS * len(self.terms)

    def supplied(self, spoken: list[str], given: list[str], may_have_it: bool) -> list[str]:
        """Those of a reply's sentences that bring it up, when nothing else in the chat has."""
        exact = [sentence for sentence in spoken if self.unique.found_in(sentence)]
        if exact and any(map(self.unique.found_in, given)):
            exact = []
        telling = (
            [s for s in spoken if self.values.intersection(terms(s))]
            if exact or may_have_it
            else []
        )
        new = self.values.difference(*map(terms, given)) if telling else set()
        return [*exact, *(sentence for sentence in telling if new.intersection(terms(sentence)))]


def _piece(chat: StoredChat, asked: Message, said: list[str], told: list[str]) -> Piece:
    source, place = str(Source(chat.session, asked.turn)), f"{chat.session}, {asked.time[:10]}"
    quotes = tuple(Evidence(sentence, asked.time, source) for sentence in said)
    return Piece(asked.turn, "chat", " ".join(said or told), place, said=quotes, told=tuple(told))


def _sentences(text: str) -> list[str]:
    return [sentence.strip() for sentence in sentences(text) if sentence.strip()]
