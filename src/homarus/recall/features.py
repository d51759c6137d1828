"""What a candidate, and the conversation around it, has in common with a query.

An answer often lacks the question's words, which are in the message before it.
"""

import math
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from homarus.recall import dates
from homarus.recall.candidates import AROUND, Candidate, cards_of
from homarus.recall.database import PLACE_BITS
from homarus.recall.query import Query
from homarus.recall.traits import ASKS, ENDS_ASKING, NAMES_THINGS, TELLS_TIME

if TYPE_CHECKING:
    from homarus.recall.nearness import Nearness

Day = tuple[int, str]

DAMPING = 2
"""Added to the weight of a question, so that matching one common word is not matching it all."""
TYPICAL_SIZE = 20
SHARE_SCALE, FLAG = 5, 3
"""Bring a share, and a yes or no, to the range of a standard score: one penalty then suits all."""


class Features(NamedTuple):
    keywords: float
    """BM25 for the whole query, in standard deviations, with the extremes drawn in."""
    meaning: float
    """The cosine to the whole query, in standard deviations above the mean."""
    best_passage: float
    """The same for the passage of the query that is nearest."""
    words: float
    """How near in meaning its words come to each word of a question."""
    terms: float
    """The share of a question's terms that it holds."""
    phrases: float
    """The share of a question's pairs of terms that it holds side by side."""
    words_nearby: float
    """For it and its neighbours between them, as is the next."""
    terms_nearby: float
    keywords_that_day: float
    """The best of that day's messages in its conversation."""
    meaning_asked: float
    """Of the message before, if that asks something."""
    speaker_named: float
    day_named: float
    month_named: float
    answers_when: float
    names_things: float
    only_asks: float
    stands_alone: float
    """It is in no dialogue, and so has no neighbours to gain from."""
    is_fact: float
    terms_of_request: float
    """Requests are worded alike whatever they are about, so a shared word says less."""
    meaning_of_card: float
    """What a fact and the requests on its card have on average, beyond its own."""


class OwnMatch(NamedTuple):
    """How one document matches by itself."""

    held: frozenset[str]
    keywords: float
    cosine: float = 0
    meaning: float = 0
    best_passage: float = 0


class Described(NamedTuple):
    candidate: Candidate
    match: OwnMatch
    features: Features


def described(
    database: sqlite3.Connection,
    query: Query,
    found: Sequence[Candidate],
    nearness: "Nearness | None",
) -> Iterator[Described]:
    matches, share = list(_matches(query, found, nearness)), _share_of(query)
    around = _neighbourhoods(found)
    by_words = nearness.word_by_word(database, [c.key for c in found], around) if nearness else {}
    by_card = _card_meanings(cards_of(database, found), nearness) if nearness else {}
    by_day = _best_keywords_by_day(found, matches)
    asking = {c.n: m.best_passage for c, m in zip(found, matches, strict=True) if c.traits & ASKS}
    named_days = _dates_with(filter(dates.is_day, query.dates), found)
    named_months = _dates_with(map(dates.month_of, query.dates), found)
    names = frozenset().union(*query.speakers.values())
    for place, (c, own) in enumerate(zip(found, matches, strict=True)):
        words, words_nearby = by_words.get(place, (own.meaning, own.meaning))
        if c.in_dialogue:
            asked, named = asking.get(c.n - 1, 0), c.speaker in query.speakers
        else:
            asked, named = own.best_passage / 2, not names.isdisjoint(own.held)
        features = Features(
            keywords=own.keywords,
            meaning=own.meaning,
            best_passage=own.best_passage,
            words=words,
            terms=share(own.held),
            phrases=_share_of_pairs(query, c, own.held) if len(own.held) > 1 else 0,
            words_nearby=words_nearby,
            terms_nearby=share(own.held.union(*[matches[near].held for near in around[place]])),
            keywords_that_day=by_day.get(_day_of(c), 0),
            meaning_asked=asked,
            speaker_named=FLAG * named,
            day_named=FLAG * (c.date in named_days),
            month_named=FLAG * (c.date in named_months),
            answers_when=FLAG * query.asks_when * bool(c.traits & TELLS_TIME),
            names_things=c.in_dialogue * bool(c.traits & NAMES_THINGS),
            only_asks=c.in_dialogue * bool(c.traits & ENDS_ASKING),
            stands_alone=FLAG * (not c.in_dialogue),
            is_fact=FLAG * (c.kind == "fact"),
            terms_of_request=c.is_request * share(own.held),
            meaning_of_card=by_card.get(c.n, own.meaning) - own.meaning,
        )
        yield Described(c, own, features)


def _dates_with(tags: Iterable[str], found: Sequence[Candidate]) -> set[str]:
    wanted = set(tags)
    days = {candidate.date for candidate in found} if wanted else set()
    return {day for day in days if wanted.intersection(dates.tags_of(day))}


def _neighbourhoods(found: Sequence[Candidate]) -> list[list[int]]:
    """For each, its own place and those of its neighbours. It stands in for any that it lacks."""
    places = {candidate.n: place for place, candidate in enumerate(found)}
    return [
        [place, *[places.get(c.n + step, place) if c.in_dialogue else place for step in AROUND]]
        for place, c in enumerate(found)
    ]


def _best_keywords_by_day(found: Sequence[Candidate], matches: list[OwnMatch]) -> dict[Day, float]:
    best: dict[Day, float] = {}
    for candidate, match in zip(found, matches, strict=True):
        if match.keywords > best.get(day := _day_of(candidate), 0):
            best[day] = match.keywords
    return best


def _matches(
    query: Query, found: Sequence[Candidate], nearness: "Nearness | None"
) -> Iterator[OwnMatch]:
    # Squared, or the many ordinary words of a long query would outweigh its few telling ones.
    weights = {term: weight**2 for term, weight in query.terms.weights.items()}
    variance = sum(w**2 * query.counts[term] / query.documents for term, w in weights.items())
    deviation = math.sqrt(variance + DAMPING**2)
    asked = frozenset(weights).union(*(question.terms.weights for question in query.questions))
    spaced = {term: f" {term} " for term in asked}
    for c in found:
        held, keywords = frozenset([term for term in spaced if spaced[term] in c.terms]), 0.0
        for term in sorted(held):  # BM25 with k1 = 1.2, b = 0.4
            count, damping = (
                c.terms.count(spaced[term]),
                0.72 + 0.48 * min(c.size / TYPICAL_SIZE, 8),
            )
            keywords += weights.get(term, 0) * count * 2.2 / (count + damping) / deviation
        keywords = 2 * math.log1p(keywords / 2)  # or one rare word would outweigh all else
        if not nearness:
            yield OwnMatch(held, keywords)
        elif meaning := nearness.of(c.n):
            yield OwnMatch(held, keywords, *meaning)
        else:  # without a vector yet, it is taken to be as near as its keywords suggest
            yield OwnMatch(held, keywords, 0, keywords / 2, keywords / 2)


def _card_meanings(cards: list[list[int]], nearness: "Nearness") -> dict[int, float]:
    means: dict[int, float] = {}
    for card in cards:
        if known := [meaning.whole for meaning in map(nearness.of, card) if meaning]:
            means |= dict.fromkeys(card, sum(known) / len(known))
    return means


def _share_of(query: Query) -> Callable[[frozenset[str]], float]:
    """From some terms to their share of a question, whichever of the query's gives the most."""
    scales = [
        (asked.terms.weights, SHARE_SCALE * asked.prominence / (asked.terms.whole + DAMPING))
        for asked in query.questions
    ]

    @cache
    def share(held: frozenset[str]) -> float:
        return max(math.fsum(weights.get(t, 0) for t in held) * scale for weights, scale in scales)

    return share


def _share_of_pairs(query: Query, candidate: Candidate, held: frozenset[str]) -> float:
    return SHARE_SCALE * max(
        sum(a in held and f" {a} {b} " in candidate.terms for a, b in asked.pairs)
        / (len(asked.pairs) + 1)
        for asked in query.questions
    )


def _day_of(candidate: Candidate) -> Day:
    """One day of one dialogue. Any other document is a group of its own."""
    if candidate.in_dialogue:
        return candidate.n >> PLACE_BITS, candidate.date
    return candidate.n, ""
