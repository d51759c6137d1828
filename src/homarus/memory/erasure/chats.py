"""The turns of conversations that give something away, and whether they got it from memory."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from homarus.memory.erasure.phrases import Phrases, codes, is_distinctive, unescaped
from homarus.memory.erasure.pieces import Piece
from homarus.memory.erasure.places import HomeFile
from homarus.store.disk import parse_record
from homarus.store.echoes import SHARE_OF_TERMS, values_of
from homarus.store.evidence import Evidence
from homarus.store.messages import Message, split_turns
from homarus.store.names import Source, is_coding
from homarus.store.transcripts import read_from, session_of
from homarus.text.strings import sentences
from homarus.text.terms import terms

_READ_MEMORY = ("recall", "remember", "forget")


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


def holding(places: Iterable[HomeFile], hints: Iterable[str]) -> Iterator[StoredChat]:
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
        texts += _strings(parse_record(call.arguments) or call.arguments)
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


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _strings(inner)
