"""Scoring candidates by a weighted sum of their features, and judging which to send unasked."""

import sqlite3
from collections.abc import Iterator, Sequence
from operator import mul
from typing import TYPE_CHECKING, NamedTuple

from homarus.recall.candidates import Candidate
from homarus.recall.features import Described, described
from homarus.recall.query import Query
from homarus.recall.weights import weights_for
from homarus.text.terms import is_character

if TYPE_CHECKING:
    from homarus.recall.nearness import Nearness

POSSIBLE_COSINE = 0.15
# Unasked, a document is sent if it is close by itself, follows one that is, or scores high.
CLOSE_COSINE = {"fact": 0.3, "other": 0.5}
PERSONAL_COSINE = {"fact": 0.22, "other": 0.33}
"""For a question about oneself, which only memory can answer."""
CLOSE_SHARE = {"fact": 0.15, "other": 0.45}
HIGH_SCORE = 5
UNKNOWN_PENALTY = 7
"""For a message whose words the index has never seen: it is about something else."""
SPREAD, FACT_SPREAD = 8, 4.5
"""Nothing is sent that scores this far below the best, nor a fact this far below the best fact."""


class Ranked(NamedTuple):
    n: int
    score: float
    relevant: bool
    """Close enough to send unasked."""
    possible: bool
    """It matches in some way."""


def rank(
    database: sqlite3.Connection,
    query: Query,
    found: Sequence[Candidate],
    nearness: "Nearness | None",
) -> list[Ranked]:
    """Best first; among equals, the newest."""
    weights = weights_for(talk=query.is_talk, meaning=nearness is not None)
    high = HIGH_SCORE + UNKNOWN_PENALTY * query.terms.unknown / (query.terms.whole or 1)
    everything = list(described(database, query, found, nearness))
    close = {one.candidate.n for one in everything if _is_close(query, one)}
    scored = []
    for candidate, match, features in everything:
        score, is_chat = sum(map(mul, features, weights)), candidate.kind == "chat"
        near = candidate.n in close or (candidate.in_dialogue and candidate.n - 1 in close)
        dated = features.day_named or (features.month_named and not query.terms.weights)
        relevant = bool(
            near or (is_chat and score > high) or (features.day_named and query.is_personal)
        )
        possible = bool(
            near or match.held or features.terms_nearby or dated or match.cosine >= POSSIBLE_COSINE
        )
        scored.append((candidate, Ranked(candidate.n, score, relevant and possible, possible)))
    scored.sort(key=lambda pair: (pair[1].score, pair[0].date, pair[0].n), reverse=True)
    return list(_without_stragglers(scored))


def _without_stragglers(scored: list[tuple[Candidate, Ranked]]) -> Iterator[Ranked]:
    """What is far behind the best is not relevant after all."""
    best = next((one.score for _, one in scored if one.relevant), 0)
    best_fact = next((one.score for c, one in scored if one.relevant and c.kind == "fact"), 0)
    for candidate, one in scored:
        behind_facts = candidate.kind == "fact" and one.score <= best_fact - FACT_SPREAD
        behind = behind_facts or one.score <= best - SPREAD
        yield one._replace(relevant=False) if behind and one.relevant else one


def _is_close(query: Query, one: Described) -> bool:
    kind, held = "fact" if one.candidate.kind == "fact" else "other", one.match.held
    if one.match.cosine >= (PERSONAL_COSINE if query.is_personal else CLOSE_COSINE)[kind]:
        return True
    if not held:
        return False
    needed = CLOSE_SHARE[kind] * (1.5 if all(map(is_character, held)) else 1)
    needed /= 2 if query.is_personal else 1
    return any(
        sum(terms.weights.get(term, 0) for term in held) > needed * terms.whole
        for terms in (query.terms, *(asked.terms for asked in query.questions if query.is_talk))
    )
