"""Scoring documents against a query."""

import json
import math
import sqlite3
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from homarus.recall import dates
from homarus.recall.documents import Document
from homarus.recall.terms import terms
from homarus.store import clock

if TYPE_CHECKING:
    from homarus.recall.meaning import Cosines


class Ranked(NamedTuple):
    document: Document
    score: float
    relevant: bool


def rank(
    database: sqlite3.Connection,
    query: str,
    depth: int,
    nearness: "Callable[[str], Cosines] | None",
    kinds: Sequence[str] = (),
) -> list[Ranked]:
    tags, rest = dates.named_in(query, clock.now().date())
    asked = list(dict.fromkeys([*terms(rest), *tags]))[:64]
    sql = "SELECT rowid, -rank FROM keywords WHERE keywords MATCH ? ORDER BY rank LIMIT ?"
    match = " OR ".join(f'"{term}"' for term in asked)
    keyword = dict(database.execute(sql, (match, depth)).fetchall()) if asked else {}
    cosines = nearness(query) if nearness else None
    numbers = [*keyword, *(cosines.best(depth) if cosines else ())]
    sql = f"SELECT n, {', '.join(Document._fields)} FROM documents WHERE n IN (SELECT value FROM json_each(?))"
    ranked = []
    for n, *fields in database.execute(sql, (json.dumps(numbers),)):
        cosine = (cosines.of(n) if cosines else 0) or 0
        score = math.log1p(keyword.get(n, 0)) + 3 * cosine
        ranked.append(Ranked(Document(*fields), score, n in keyword or cosine > 0.35))
    return sorted(
        (r for r in ranked if not kinds or r.document.kind in kinds), key=lambda r: -r.score
    )
