"""Scoring candidates: a weighted sum of what they, and the conversation around them, match.

An answer often lacks the question's words, which are in the message before it. The weights are
a softmax regression on LoCoMo, MemoryBank and searches for a known message, rounded.
"""

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache
from operator import mul
from typing import TYPE_CHECKING, NamedTuple

from homarus.recall import dates
from homarus.recall.candidates import Candidate, Query
from homarus.recall.database import PLACE_BITS
from homarus.recall.documents import name_of
from homarus.recall.terms import is_character, terms
from homarus.recall.traits import ASKS, ENDS_ASKING, NAMES_THINGS, TELLS_TIME

if TYPE_CHECKING:
    from homarus.recall.meaning import Cosines


class Features(NamedTuple):
    keywords: float
    """BM25, as a share of the query's weight."""
    terms_nearby: float
    """The share of the query that it and its neighbours hold between them."""
    terms_that_day: float
    keywords_that_day: float
    meaning: float
    """The cosine, less the mean of all documents."""
    meaning_before: float
    meaning_two_before: float
    meaning_after: float
    meaning_asked: float
    """Of the message before, if that asks something."""
    meaning_that_day: float
    speaker_named: float
    day_named: float
    month_named: float
    answers_when: float
    tells_time: float
    names_things: float
    only_asks: float
    length: float
    is_fact: float


WEIGHTS = Features(
    keywords=4.0,
    terms_nearby=3.6,
    terms_that_day=1.7,
    keywords_that_day=1.4,
    meaning=4.2,
    meaning_before=0.6,
    meaning_two_before=2.1,
    meaning_after=0.7,
    meaning_asked=3.9,
    meaning_that_day=4.0,
    speaker_named=2.7,
    day_named=5.0,
    month_named=4.4,
    answers_when=2.2,
    tells_time=0.3,
    names_things=0.8,
    only_asks=-0.5,
    length=0.1,
    is_fact=1.5,
)
TYPICAL_SIZE = 20
TYPICAL_COSINE = 0.2
RELEVANT_COSINE = {"fact": 0.3, "chat": 0.5}
RELEVANT_SHARE = {"fact": 0.15, "chat": 0.4}
POSSIBLE_COSINE = 0.15
RELEVANT_SPREAD = 8
"""Unasked, nothing that scores this far below the best is sent."""


class Ranked(NamedTuple):
    n: int
    score: float
    relevant: bool
    """Close enough to send unasked."""
    possible: bool
    """It matches in some way."""


class _Match(NamedTuple):
    """How one document matches by itself."""

    held: frozenset[str]
    keywords: float
    cosine: float
    meaning: float
    asks: bool
    close: bool


_NOTHING = _Match(frozenset(), 0, 0, 0, False, False)


def rank(query: Query, found: Sequence[Candidate], cosines: "Cosines | None") -> list[Ranked]:
    """Best first; among equals, the newest."""
    scored = []
    for candidate, features, own, close in described(query, found, cosines):
        score = sum(map(mul, features, WEIGHTS))
        named = features.day_named or (features.month_named and not query.weights)
        possible = bool(features.terms_nearby or named or own.cosine >= POSSIBLE_COSINE or close)
        scored.append((score, candidate.date, candidate.n, close, possible))
    scored.sort(reverse=True)
    floor = max((score for score, _, _, close, _ in scored if close), default=0) - RELEVANT_SPREAD
    return [
        Ranked(n, score, close and score > floor, possible)
        for score, _, n, close, possible in scored
    ]


def described(
    query: Query, found: Sequence[Candidate], cosines: "Cosines | None"
) -> Iterator[tuple[Candidate, Features, _Match, bool]]:
    """Each candidate with its features, its own match, and whether it is close to the query."""
    total = sum(query.weights.values()) + 3

    @lru_cache(None)
    def share(held: frozenset[str]) -> float:
        return sum(query.weights[term] for term in held) / total

    matches = {c.n: _match(query, c, cosines, total) for c in found}
    days: dict[tuple[int, str], list[_Match]] = {}
    for c in found:
        days.setdefault(_day_of(c), []).append(matches[c.n])
    top = max((match.keywords for match in matches.values()), default=0) + 0.05
    by_day = {
        day: (
            share(frozenset().union(*(match.held for match in members))),
            max(match.keywords for match in members) / top,
            max(match.meaning for match in members),
        )
        for day, members in days.items()
    }
    named_days = [f" {tag} " for tag in query.dates if dates.is_day(tag)]
    named_months = [f" {tag} " for tag in {*map(dates.month_of, query.dates)}]
    speakers = {c.speaker: _name_terms(c.speaker).intersection(query.weights) for c in found}
    names = frozenset().union(*speakers.values())
    for c in found:
        own = matches[c.n]
        if c.kind == "chat":
            earlier, before, after = (matches.get(c.n + step, _NOTHING) for step in (-2, -1, 1))
        else:  # it stands alone, and must not lose to a message for that
            earlier = before = after = _NOTHING._replace(meaning=own.meaning / 2, asks=True)
        day_terms, day_keywords, day_meaning = by_day[_day_of(c)]
        on_day = any(tag in c.terms for tag in named_days)
        timed = bool(c.traits & TELLS_TIME)
        features = Features(
            own.keywords,
            share(own.held | earlier.held | before.held | after.held),
            day_terms,
            day_keywords,
            own.meaning,
            before.meaning,
            earlier.meaning,
            after.meaning,
            before.meaning * before.asks,
            day_meaning,
            bool(speakers[c.speaker] if c.kind == "chat" else own.held & names),
            on_day,
            any(tag in c.terms for tag in named_months),
            timed and query.asks_when,
            timed,
            bool(c.traits & NAMES_THINGS),
            bool(c.traits & ENDS_ASKING),
            math.log1p(min(c.size, 2 * TYPICAL_SIZE)),
            c.kind == "fact",
        )
        close = own.close or before.close or (on_day and query.is_question)
        yield c, features, own, close


def _match(query: Query, candidate: Candidate, cosines: "Cosines | None", total: float) -> _Match:
    damping = 0.72 + 0.48 * min(candidate.size / TYPICAL_SIZE, 8)  # BM25 with k1 = 1.2, b = 0.4
    held, keywords, weight, has_word = [], 0.0, 0.0, False
    for term, rarity in query.weights.items():
        if count := candidate.terms.count(f" {term} "):
            held.append(term)
            keywords += rarity * count * 2.2 / (count + damping) / total
            weight += rarity
            has_word = has_word or not is_character(term)
    cosine = cosines.of(candidate.n) if cosines else 0
    usual = min(cosines.mean, 2 * TYPICAL_COSINE) if cosines else 0
    # Without a vector yet, a document is taken to be as near as its keywords suggest.
    meaning = keywords / 2 if cosine is None else cosine - usual
    kind = "fact" if candidate.kind == "fact" else "chat"
    needed = RELEVANT_SHARE[kind] * (1 if has_word else 2)
    close = (cosine or 0) >= RELEVANT_COSINE[kind] or (
        weight > needed * (total - 3 + query.unknown_weight)
    )
    asks = bool(candidate.traits & ASKS)
    return _Match(frozenset(held), keywords, cosine or 0, meaning, asks, close)


def _day_of(candidate: Candidate) -> tuple[int, str]:
    """One day of one conversation. Any other document is a group of its own."""
    if candidate.kind == "chat":
        return candidate.n >> PLACE_BITS, candidate.date
    return candidate.n, ""


@lru_cache(1024)
def _name_terms(speaker: str) -> frozenset[str]:
    return frozenset(term for term in terms(name_of(speaker)) if not is_character(term))
