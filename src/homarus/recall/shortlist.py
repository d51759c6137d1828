"""Shortlists of lessons, skills and facts that are about the same thing as a text.

Nearness says that two texts share a subject, never that they agree: a rule and its opposite
are as near as two wordings of one rule.
"""

import math
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from homarus.models import embedder
from homarus.recall.database import rebuilding
from homarus.store.home import Workspace
from homarus.text.terms import terms

if TYPE_CHECKING:
    from homarus.models.embedder_runtime import Vectors


KEYWORD_WEIGHT = 0.15
MOST_NEW_VECTORS = 200
"""For one shortlist. The other texts are compared by keywords, and get theirs in later calls."""
LONGEST_TEXT = 4000


class Match(NamedTuple):
    index: int  # type: ignore[assignment]
    score: float
    cosine: float | None
    """None without the embedder."""
    shared_terms: float
    """From 0 to 1: the share of the shorter text's terms that the other has too."""


@rebuilding
def similar(
    workspace: Workspace, query: str, texts: Sequence[str], limit: int, *, semantic: bool = True
) -> list[Match]:
    """Best first. Without the embedder, texts that share no term with the query are left out."""
    asked = _term_set(query[:LONGEST_TEXT])
    sets = [_term_set(text[:LONGEST_TEXT]) for text in texts]
    shared = [asked & found for found in sets]
    counts = Counter(term for found in shared for term in found)
    rarity = {t: math.log(2 + len(texts) / n) / math.log(2 + len(texts)) for t, n in counts.items()}
    keyword = [
        sum(rarity[term] for term in common) / math.sqrt(len(asked) * len(found)) if common else 0.0
        for common, found in zip(shared, sets, strict=True)
    ]
    order = sorted(range(len(texts)), key=lambda n: -keyword[n])
    cosines: dict[int, float] = {}
    if semantic and texts and query.strip() and (model := embedder.load(workspace)):
        from homarus.recall.vectors import vectors_of

        rows = vectors_of(workspace, model, [texts[n] for n in order], MOST_NEW_VECTORS)
        nearness = (rows @ model.embed_query(query)).tolist()
        cosines = {n: min(near, 1.0) for n, near in zip(order, nearness, strict=True) if near}

    def score(n: int) -> float:
        if n not in cosines:
            return keyword[n]
        return (1 - KEYWORD_WEIGHT) * cosines[n] + KEYWORD_WEIGHT * keyword[n]

    best = sorted((n for n in order if n in cosines or shared[n]), key=score, reverse=True)
    return [
        Match(n, score(n), cosines.get(n), len(shared[n]) / (min(len(asked), len(sets[n])) or 1))
        for n in best[:limit]
    ]


@rebuilding
def vectors(workspace: Workspace, texts: Sequence[str]) -> "Vectors | None":
    """A unit row for each text, or None without the embedder. Never downloads it."""
    model = embedder.load(workspace)
    if model is None:
        return None
    from homarus.recall.vectors import vectors_of

    return vectors_of(workspace, model, texts)


@lru_cache(2**14)
def _term_set(text: str) -> frozenset[str]:
    return frozenset(terms(text))
