"""Fetching the few hundred documents that are worth scoring, at a cost that does not grow."""

import json
import math
import sqlite3
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from homarus.recall import dates
from homarus.recall.documents import WORK, kind_tag
from homarus.recall.traits import asks_when, is_personal
from homarus.store import clock
from homarus.store.terms import is_character, strength, terms

if TYPE_CHECKING:
    from homarus.recall.meaning import Cosines

MOST_TERMS = 24
MOST_POSTINGS = 3000
"""BM25 ranks at most this many matches. Commoner terms only count in the scoring after it."""
IMAGINED_DOCUMENTS = 30
"""Added to the count, so that a word is not taken for common in a memory of three lines."""
FACT_DEPTH = 30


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
    sql = "SELECT term, doc FROM vocabulary WHERE term IN (SELECT value FROM json_each(?))"
    counts = dict(database.execute(sql, (json.dumps([*asked, *tags]),)).fetchall())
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
