"""What is meant, what was made from it, and what merely matches."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from homarus.errors import HomarusError
from homarus.lessons.patterns import cues
from homarus.memory import facts
from homarus.memory.forgetting import chats
from homarus.memory.forgetting.notes import Cutter
from homarus.memory.forgetting.phrases import Phrases, codes
from homarus.memory.forgetting.pieces import Piece
from homarus.memory.forgetting.stock import HISTORY, Stock
from homarus.memory.forgetting.traces import Traces
from homarus.recall import search
from homarus.store.echoes import values_of
from homarus.store.terms import terms
from homarus.store.text import wording

COMMON_FROM = 20
"""A name or a number that this many things have does not give one of them away."""
MOST_ON_THE_SUBJECT = 8


@dataclass(frozen=True)
class Choice:
    typed: str
    """The words that were given. Empty for an ID."""
    meant: list[Piece]
    """Empty if the words fit several things. Those are then the `others`."""
    made: list[Piece]
    """The chats that taught it, and the replies that were made from it."""
    others: list[Piece]
    """What merely matches, by words or by meaning."""
    traces: Traces
    signs: Phrases
    """The texts by which a scan knows it."""


def choose(stock: Stock, target: str, *, every: bool = False, asked_in: str = "") -> Choice:
    """`every` takes all that holds the words. `asked_in` is the turn that asked for this."""
    shortest = 3 if target.isascii() else 2
    if len(wording(target)) < shortest or len(target) > facts.MAX_CHARACTERS:
        raise HomarusError("Give the ID of what to forget, or a word or more of it.")
    if named := stock.named(target):
        return around(stock, named, "", asked_in)
    groups = stock.fitting(target, asked_in)
    fitting = next(filter(None, groups), [])
    if fitting and every:
        rest = (piece for group in groups for piece in group)
        return around(stock, [*fitting, *rest, HISTORY], target, asked_in)
    if fitting and set(fitting) <= set(_with_twins(stock, fitting[:1])):
        return around(stock, fitting, target, asked_in)
    return Choice(target, [], [], _distinct(fitting), Traces([]), Phrases([target]))


def around(stock: Stock, chosen: Sequence[Piece], typed: str = "", asked_in: str = "") -> Choice:
    meant = _with_twins(stock, chosen)
    texts = [text for piece in meant if piece.is_written for text in piece.own_texts]
    signs = Phrases([typed, *texts, *(code for text in texts for code in codes(text))])
    made = _made_from(stock, meant, typed, signs, asked_in)
    turns = {piece.id for piece in made}
    # A model may have proposed it again, in a reply that goes.
    meant += [
        _as_twin(piece)
        for piece in stock.in_state
        if piece not in meant
        and signs.found_in(piece.text)
        and any(s.turn in turns for s in piece.said)
    ]
    gone, ids = [*meant, *made], set(meant)
    staying = [piece for piece in stock.known if piece not in ids]
    others = _others(stock, texts, staying, Traces(gone, staying), signs)
    traces = Traces(gone, [*staying, *others], typed if HISTORY in meant else "")
    return Choice(typed, meant, made, _distinct(others), traces, signs)


def _with_twins(stock: Stock, chosen: Sequence[Piece]) -> list[Piece]:
    """With what is the same thing, and what was learned from the very words that go."""
    meant = dict.fromkeys(chosen)
    spoken = Traces([piece for piece in meant if piece.kind == "chat"])
    meant |= dict.fromkeys(_as_twin(piece) for piece in stock.known if _is_taught(piece, spoken))
    while True:
        whole = [piece for piece in meant if piece.kind != "version"]
        ids, traces = {n for p in whole for n in (p.id, p.linked) if n}, Traces(list(meant))
        twins = [
            piece
            for piece in stock.known
            if piece.linked in ids
            or (piece.id in ids and piece.kind != "lesson")
            or wording(piece.text) in traces.wordings
            or ((piece.kind == "proposal" or not piece.current) and _is_taught(piece, traces))
        ]
        if meant.keys() >= set(twins):
            return list(meant)
        meant |= dict.fromkeys(map(_as_twin, twins))


def _as_twin(piece: Piece) -> Piece:
    return replace(piece, is_copy=True) if piece.kind == "proposal" else piece


def _is_taught(piece: Piece, traces: Traces) -> bool:
    """Whether the words behind it go. A proposal quotes them, and so cannot stay without any."""
    going = [traces.taught(said.turn, said.quote) for said in piece.said]
    return any(going) and (all(going) or piece.kind == "proposal")


def _made_from(
    stock: Stock, meant: Sequence[Piece], typed: str, signs: Phrases, asked_in: str
) -> list[Piece]:
    traces = Traces(meant)
    followed = [piece for piece in meant if piece.is_written]
    # Of a chat, only the words that were named are followed into later replies.
    followed += [replace(piece, text=typed) for piece in meant if piece.kind == "chat" and typed][
        :1
    ]

    named, own = Phrases([typed]), " ".join(t for p in meant if p.is_written for t in p.texts)

    def goes(turn: str, sentence: str) -> bool:
        is_same = wording(cues.without_cue(sentence)) in traces.wordings
        asks = turn == asked_in or (named.found_in(sentence) and _only_asks(sentence, own))
        return is_same or (asks and signs.found_in(sentence)) or traces.taught(turn, sentence)

    values = {value for piece in followed for text in piece.own_texts for value in values_of(text)}
    made = []
    for chat in chats.holding(stock.places, {*traces.hints, *signs.hints, *map(_hint, values)}):
        said = (chats.as_piece(chat, turn[:1], partial(goes, turn[0].turn)) for turn in chat.turns)
        made += [*filter(None, said), *chats.made_from(chat, followed, goes)]
    return [piece for piece in made if piece not in meant]


def _others(
    stock: Stock, texts: Sequence[str], staying: Sequence[Piece], traces: Traces, signs: Phrases
) -> list[Piece]:
    """Those that have the very words come first, then those with a name, then the subject."""
    values = {value for text in texts for value in _telling_terms(text)}
    hints = {*signs.hints, *map(_hint, values)}

    def matches(text: str) -> bool:
        lower = text.lower()
        is_near = any(hint in lower for hint in hints)
        return is_near and (signs.found_in(text) or not values.isdisjoint(terms(text)))

    def is_left(turn: str, sentence: str) -> bool:
        is_gone = traces.taught(turn, sentence) or sentence in traces.told.get(turn, ())
        return not is_gone and matches(sentence)

    turns = [p for p in stock.turns(hints, is_left) if p.said or p.id not in traces.said]
    lines = stock.lines(hints, Cutter(traces).text)
    found = [piece for piece in (*staying, *lines, *turns) if matches(piece.searched)]
    counts = Counter(value for piece in found for value in values.intersection(terms(piece.text)))
    values -= {value for value, count in counts.items() if count >= COMMON_FROM}
    found = [piece for piece in found if matches(piece.searched)]
    found.sort(key=lambda piece: not signs.found_in(piece.searched))
    seen = {*traces.turns, *traces.ids, *(piece.id for piece in found)}
    near = (p for p in _on_the_subject(stock, texts) if p.id not in seen)
    return [*found, *(piece for piece in near if not traces.is_same(piece.text))]


def _on_the_subject(stock: Stock, texts: Sequence[str]) -> list[Piece]:
    """What recall would bring for it."""
    recall = partial(search.search, stock.workspace, limit=MOST_ON_THE_SUBJECT, asked=False)
    hits = {
        hit.id: hit
        for text in list(dict.fromkeys(texts))[:MOST_ON_THE_SUBJECT]
        for hit in recall(text, allows=lambda _: True)
        if not _only_asks(hit.text, " ".join(texts))
    }
    return stock.recalled(hits.values())


def _only_asks(sentence: str, about: str) -> bool:
    """Whether it is a question that adds no word of its own."""
    return bool(about) and cues.is_question(sentence) and set(terms(sentence)) <= set(terms(about))


def _distinct(pieces: Sequence[Piece]) -> list[Piece]:
    """A rule stands for the lesson that it grew from, and an entry for its versions."""
    ids = {piece.id for piece in pieces}
    return [piece for piece in dict.fromkeys(pieces) if piece.linked not in ids]


def _telling_terms(text: str) -> set[str]:
    """Names, long numbers, and the word that it ends on."""
    first = terms(text.partition(" ")[0]) if text[:2].isascii() and text[:2].isupper() else []
    return {t for t in (*values_of(text), *first) if not re.fullmatch(r"\d{1,3}|(?:19|20)\d\d", t)}


def _hint(term: str) -> str:
    """A stem may end otherwise than its word does."""
    return term[:-1] if term.isascii() and term.isalpha() and len(term) > 3 else term
