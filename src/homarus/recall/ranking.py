"""Scoring candidates: a weighted sum of what they, and the conversation around them, match.

An answer often lacks the question's words, which are in the message before it. The weights are
a softmax regression on LoCoMo, MemoryBank and searches for a known message, rounded.
"""

import json
import math
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from operator import mul
from typing import TYPE_CHECKING, NamedTuple

from homarus.recall import dates
from homarus.recall.database import PLACE_BITS
from homarus.recall.documents import WORK, kind_tag, name_of
from homarus.recall.traits import (
    ASKS,
    ENDS_ASKING,
    NAMES_THINGS,
    TELLS_TIME,
    asks_when,
    is_personal,
)
from homarus.store import clock
from homarus.text.terms import is_character, strength, terms

if TYPE_CHECKING:
    from homarus.recall.vectors import Cosines

MOST_TERMS = 24
MOST_POSTINGS = 3000
"""BM25 ranks at most this many matches. Commoner terms only count in the scoring after it."""
IMAGINED_DOCUMENTS = 30
"""Added to the count, so that a word is not taken for common in a memory of three lines."""
FACT_DEPTH = 30
DAMPING = 2
"""Added to the weight of a query, so that matching one common word is not matching it all."""
TYPICAL_SIZE = 20
HIGHEST_MEAN = 0.4
"""In a very small memory, the mean cosine is that of the answer itself."""
POSSIBLE_COSINE = 0.15
# Unasked, a document is sent if it is close by itself, follows one that is, or scores high.
CLOSE_COSINE = {"fact": 0.3, "other": 0.5}
PERSONAL_COSINE = {"fact": 0.22, "other": 0.33}
"""For a question about oneself, which only memory can answer."""
CLOSE_SHARE = {"fact": 0.15, "other": 0.45}
HIGH_SCORE = 7.5
UNKNOWN_PENALTY = 4
"""For a message whose words the index has never seen: it is about something else."""
SPREAD = 7
"""Nothing that scores this far below the best is sent."""


class Query(NamedTuple):
    weights: dict[str, float]
    """The rarity of each of its terms that the index holds, the rarest first."""
    whole_weight: float
    unknown_weight: float
    """The weight of the terms that it does not hold."""
    counts: dict[str, int]
    """In how many documents each term and date occurs."""
    dates: list[str]
    asks_when: bool
    is_personal: bool


class Candidate(NamedTuple):
    n: int
    kind: str
    date: str
    speaker: str
    terms: str
    size: int
    traits: int


def analyse(database: sqlite3.Connection, text: str) -> Query:
    tags, asked = dates.named_in(text, clock.now().date()), list(dict.fromkeys(terms(text)))
    asked = asked if len(asked) <= 200 else asked[:100] + asked[-100:]
    # With `IN`, SQLite 3.26 finds only the first term.
    sql = "SELECT value, (SELECT doc FROM vocabulary WHERE term = value) FROM json_each(?)"
    counts = {term: n for term, n in database.execute(sql, (json.dumps([*asked, *tags]),)) if n}
    total = database.execute("SELECT added - removed FROM state").fetchone()[0] + IMAGINED_DOCUMENTS

    def weight(term: str) -> float:
        return math.log((total + 1) / (counts.get(term, 1) + 0.5)) * strength(term)

    known = sorted((term for term in asked if term in counts), key=weight, reverse=True)
    # Most pairs of characters that the index lacks are not words at all.
    unknown = sum(weight(t) for t in asked if t not in counts and not is_character(t[1:]))
    weights = {term: weight(term) for term in known[:MOST_TERMS]}
    return Query(
        weights,
        sum(weights.values()) + unknown,
        unknown,
        counts,
        tags,
        asks_when(text),
        is_personal(text),
    )


def gather(
    database: sqlite3.Connection,
    query: Query,
    cosines: "Cosines | None",
    depth: int,
    kinds: Sequence[str],
    for_work: bool = False,
) -> list[Candidate]:
    """The best by keywords and by meaning, with the messages around the very best."""
    numbers: set[int] = set()
    # Facts are looked for apart as well, or years of chat would crowd them out.
    for among, count in [(kinds, depth)] if kinds else [((), depth), (("fact",), FACT_DEPTH)]:
        by_meaning = cosines.best(count, among) if cosines else []
        for best in (*_by_keywords(database, query, count, among), by_meaning):
            numbers.update(best)
            if not among or "chat" in among:
                numbers.update(n + step for n in best[: count // 2] for step in (-2, -1, 1, 2))
    if for_work:
        numbers.update(n for best in _by_keywords(database, query, depth, [WORK]) for n in best)
    sql = f"SELECT {', '.join(Candidate._fields)} FROM documents"
    rows = database.execute(
        f"{sql} WHERE n IN (SELECT value FROM json_each(?))", (json.dumps(sorted(numbers)),)
    )
    return [Candidate(*row) for row in rows if not kinds or row[1] in kinds]


def _by_keywords(
    database: sqlite3.Connection, query: Query, count: int, kinds: Sequence[str]
) -> list[list[int]]:
    asked = [term for term in (*query.weights, *query.dates) if term in query.counts]
    rare: list[str] = []
    common: list[str] = []
    postings = 0
    for term in sorted(asked, key=query.counts.__getitem__):
        postings += query.counts[term]
        (rare if postings <= MOST_POSTINGS else common).append(term)

    def matching(expression: str, order: str, limit: int) -> list[int]:
        if kinds:
            expression += f" AND {_joined(map(kind_tag, kinds), 'OR')}"
        sql = f"SELECT rowid FROM keywords WHERE keywords MATCH ? ORDER BY {order} LIMIT ?"
        return [n for (n,) in database.execute(sql, (expression, limit))]

    found = [matching(_joined(rare, "OR"), "rank", count)] if rare else []
    for together in range(min(len(common), 3), 0, -1):
        if newest := matching(_joined(common[:together], "AND"), "rowid DESC", count):
            return [*found, newest[: count // 4] if rare else newest]
    return found


def _joined(words: Iterable[str], operator: str) -> str:
    """Terms hold no quotes, so a quoted one is never an operator."""
    return "(" + f" {operator} ".join(f'"{word}"' for word in words) + ")"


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
    is_fact: float


WEIGHTS = Features(
    keywords=3.8,
    terms_nearby=3.4,
    terms_that_day=1.9,
    keywords_that_day=1.4,
    meaning=4.2,
    meaning_before=0.6,
    meaning_two_before=2.0,
    meaning_after=0.6,
    meaning_asked=4.0,
    meaning_that_day=4.0,
    speaker_named=2.7,
    day_named=4.8,
    month_named=4.3,
    answers_when=2.2,
    tells_time=0.2,
    names_things=0.7,
    only_asks=-0.5,
    is_fact=1.5,
)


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
    high = HIGH_SCORE + UNKNOWN_PENALTY * query.unknown_weight / (query.whole_weight or 1)
    scored = []
    for candidate, features, own, close in described(query, found, cosines):
        score = sum(map(mul, features, WEIGHTS))
        dated = features.day_named or (features.month_named and not query.weights)
        possible = bool(features.terms_nearby or dated or own.cosine >= POSSIBLE_COSINE or close)
        relevant = close or (score > high and candidate.kind == "chat")
        scored.append((score, candidate.date, candidate.n, relevant, possible))
    scored.sort(reverse=True)
    floor = next((score for score, _, _, relevant, _ in scored if relevant), 0) - SPREAD
    return [
        Ranked(n, s, relevant and s > floor, possible) for s, _, n, relevant, possible in scored
    ]


def described(
    query: Query, found: Sequence[Candidate], cosines: "Cosines | None"
) -> Iterator[tuple[Candidate, Features, _Match, bool]]:
    """Each candidate with its features, its own match, and whether it is close to the query."""
    total = sum(query.weights.values()) + DAMPING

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
            c.kind == "fact",
        )
        close = own.close or before.close or (on_day and query.is_personal)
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
    usual = min(cosines.mean, HIGHEST_MEAN) if cosines else 0
    # Without a vector yet, a document is taken to be as near as its keywords suggest.
    meaning = keywords / 2 if cosine is None else cosine - usual
    kind = "fact" if candidate.kind == "fact" else "other"
    needed = CLOSE_SHARE[kind] * (1 if has_word else 1.5)
    needed /= 2 if query.is_personal else 1
    floors = PERSONAL_COSINE if query.is_personal else CLOSE_COSINE
    close = (cosine or 0) >= floors[kind] or weight > needed * query.whole_weight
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
