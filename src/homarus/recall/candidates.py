"""The few hundred documents that are worth scoring."""

import json
import sqlite3
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from homarus.recall.documents import WORK, kind_tag
from homarus.recall.query import Query, Terms

if TYPE_CHECKING:
    from homarus.recall.nearness import Nearness

MOST_POSTINGS = 3000
"""BM25 ranks at most this many matches. Commoner terms only count in the scoring after it."""
FACT_DEPTH = 30
AROUND = (-2, -1, 1, 2)
"""Where a message's neighbours are."""
_SELECT = """
    SELECT n, kind, date, speaker, terms, size, traits, key, kind = 'fact' AND records != '',
    kind = 'chat' AND EXISTS (
        SELECT 1 FROM documents WHERE n BETWEEN own.n - 2 AND own.n + 2 AND speaker != own.speaker
    )
    FROM documents AS own WHERE n IN (SELECT value FROM json_each(?))
"""
_CARDS = """
    SELECT fact.n, request.n FROM documents AS fact CROSS JOIN documents AS request
    WHERE fact.kind = 'fact' AND request.kind = 'fact' AND request.records = fact.id
    AND fact.id IN (
        SELECT coalesce(nullif(records, ''), id) FROM documents
        WHERE n IN (SELECT value FROM json_each(?))
    )
"""


class Candidate(NamedTuple):
    n: int
    kind: str
    date: str
    speaker: str
    terms: str
    size: int
    traits: int
    key: int
    is_request: bool
    """It is on the index card of a fact, and stands for that fact."""
    in_dialogue: bool
    """Someone else speaks beside it. Otherwise, what is next to it may be about anything."""


def gather(
    database: sqlite3.Connection,
    query: Query,
    nearness: "Nearness | None",
    depth: int,
    kinds: Sequence[str],
    for_work: bool = False,
) -> list[Candidate]:
    """The best by keywords and by meaning, with the messages around the very best."""
    numbers: set[int] = set()
    # Facts are looked for apart as well, or years of chat would crowd them out.
    for among, count in [(kinds, depth)] if kinds else [((), depth), (("fact",), FACT_DEPTH)]:
        lists = _by_keywords(database, query, query.terms, count, among)
        if query.is_talk:
            lists += _by_keywords(database, query, query.questions[0].terms, count // 2, among)
        if nearness:
            lists.append(nearness.best(count, among))
        for best in lists:
            numbers.update(best)
            if not among or "chat" in among:
                numbers.update(n + step for n in best[: count // 2] for step in AROUND)
    if for_work:
        numbers.update(*_by_keywords(database, query, query.terms, depth, [WORK]))
    rows = database.execute(_SELECT, (json.dumps(sorted(numbers)),))
    return [Candidate(*row) for row in rows if not kinds or row[1] in kinds]


def cards_of(database: sqlite3.Connection, found: Sequence[Candidate]) -> list[list[int]]:
    """For each fact among them that has an index card, its number and those of its requests."""
    facts = json.dumps([candidate.n for candidate in found if candidate.kind == "fact"])
    cards: dict[int, list[int]] = {}
    for fact, request in database.execute(_CARDS, (facts,)):
        cards.setdefault(fact, [fact]).append(request)
    return list(cards.values())


def _by_keywords(
    database: sqlite3.Connection, query: Query, wanted: Terms, count: int, kinds: Sequence[str]
) -> list[list[int]]:
    asked = [term for term in (*wanted.weights, *query.dates) if term in query.counts]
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
