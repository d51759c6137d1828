"""How near documents are to a query in meaning: as wholes, and word by word.

One vector blurs a message that says several things. So each word of a question is also matched
with the message's nearest word, as the embedder read both in their sentences.
"""

import json
import sqlite3
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from homarus.models.embedder_runtime import Embedder, Vectors
from homarus.recall.query import IMAGINED_DOCUMENTS, Query
from homarus.recall.vectors import KINDS, Matrix, loaded
from homarus.store.home import Workspace

USUAL_MEAN, USUAL_DEVIATION = 0.15, 0.12
"""Of the cosines of imagined documents. In a very small memory, the mean is the answer's own."""
DOCUMENTS_AT_ONCE = 16


class QueryVectors(NamedTuple):
    parts: Vectors
    """A unit row for the whole, then for each question, then for each passage."""
    words: list[Vectors]
    """For each question, a unit row a word."""


class Meaning(NamedTuple):
    cosine: float
    """To the whole query, or to a question in it if that is nearer."""
    whole: float
    """In standard deviations above the mean of all documents, as is the next."""
    best_passage: float


def embedded(model: Embedder, query: Query) -> QueryVectors:
    passages = [model.embed_query(passage) for passage in query.passages]
    sizes = [len(passage.encode()) for passage in query.passages]
    whole = (np.linspace(0.5, 1, len(sizes)) * sizes).astype(np.float32) @ np.array(passages)
    parts = [whole / max(float(np.linalg.norm(whole)), 1e-9)]
    if query.is_talk:
        parts += [*(model.embed_query(asked.text) for asked in query.questions), *passages]
    words = [model.read_query(asked.subject).words for asked in query.questions]
    return QueryVectors(np.array(parts), words)


def measured(
    workspace: Workspace, database: sqlite3.Connection, query: Query, vectors: QueryVectors
) -> "Nearness":
    with loaded(workspace, database) as matrix:
        return Nearness(matrix, query, vectors)


class Nearness:
    """Of one query to every document that has a vector."""

    def __init__(self, matrix: Matrix, query: Query, vectors: QueryVectors) -> None:
        self._matrix, self._kinds = matrix, matrix.kinds
        self._query, self._words = query, vectors.words
        cosines = matrix.cosines(vectors.parts)
        total = cosines.shape[1] + IMAGINED_DOCUMENTS
        means = (cosines.sum(axis=1) + IMAGINED_DOCUMENTS * USUAL_MEAN) / total
        above = cosines - means[:, None]
        squares = (above**2).sum(axis=1) + IMAGINED_DOCUMENTS * USUAL_DEVIATION**2
        deviations = np.sqrt(squares / total)
        scores = above / deviations[:, None]
        self._deviation = float(deviations[0])
        self._cosines = cosines[: 1 + len(query.questions)].max(axis=0)
        self._whole, self._best_passage = scores[0], scores.max(axis=0)

    def best(self, count: int, kinds: Sequence[str]) -> list[int]:
        """Nearest first, among these kinds if any are given."""
        wanted = np.array([not kinds or kind in kinds for kind in KINDS])
        rows, far = np.flatnonzero(wanted[self._kinds]), -self._whole - self._best_passage
        if len(rows) > count:
            rows = rows[np.argpartition(far[rows], count)[:count]]
        return [self._matrix.numbers[row] for row in rows[np.argsort(far[rows])]]

    def of(self, n: int) -> Meaning | None:
        row = self._matrix.rows.get(n, len(self._whole))
        if row >= len(self._whole):
            return None
        return Meaning(self._cosines.item(row), self._whole.item(row), self._best_passage.item(row))

    def word_by_word(
        self, database: sqlite3.Connection, keys: list[int], around: list[list[int]]
    ) -> dict[int, tuple[float, float]]:
        """By place in `keys`, how well a text holds a question's words: alone, and with others.

        `around` has equally many places for each text. One without a vector is left out.
        """
        sql = "SELECT key, signs FROM words WHERE key IN (SELECT value FROM json_each(?))"
        signs = dict(database.execute(sql, (json.dumps(keys),)).fetchall())
        known = [place for place, key in enumerate(keys) if key in signs]
        if not known:
            return {}
        asked, rows = np.concatenate(self._words), {key: row for row, key in enumerate(signs)}
        own = np.full((len(keys), len(asked)), -1, np.float32)
        own[known] = _nearest(asked, list(signs.values()))[[rows[keys[place]] for place in known]]
        both = np.stack([own, own[around].max(axis=1)])[:, known]
        ends = np.cumsum([len(words) for words in self._words])[:-1]
        scores = []
        for question, columns in zip(self._query.questions, np.split(both, ends, 2), strict=True):
            means = columns.mean(axis=2)
            usual = np.sort(means[0])[len(known) // 4]  # candidates are nearer than most texts
            scores.append((means - usual) * question.prominence / self._deviation)
        return dict(zip(known, map(tuple, np.max(scores, axis=0).T.tolist()), strict=True))


def _nearest(asked: Vectors, signs: list[bytes]) -> Vectors:
    """For each document and each asked word, the cosine to the document's nearest word."""
    dimensions = asked.shape[1]
    width = -(-dimensions // 8)
    columns, parts = np.ascontiguousarray(asked.T), []
    for start in range(0, len(signs), DOCUMENTS_AT_ONCE):
        block = signs[start : start + DOCUMENTS_AT_ONCE]
        packed = np.frombuffer(b"".join(block), np.uint8).reshape(-1, width)
        bits = np.unpackbits(packed, axis=1, count=dimensions).astype(np.float32)
        firsts = np.cumsum([0, *(len(one) // width for one in block[:-1])])
        parts.append(np.maximum.reduceat(bits @ columns, firsts))
    # A bit stands for -1 or 1, which is twice the bit less one.
    cosines: Vectors = (2 * np.concatenate(parts) - asked.sum(axis=1)) / dimensions**0.5
    return cosines
