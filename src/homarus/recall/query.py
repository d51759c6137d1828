"""A query, taken apart: its terms, its passages, and the questions in it.

A short query is one question. A long one is talk: all of it says what the subject is, and its
last questions say what is wanted. A name or a date counts as such only within a question.
"""

import json
import math
import re
import sqlite3
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from homarus.recall import dates
from homarus.recall.documents import name_of
from homarus.recall.traits import asks, asks_when, is_personal
from homarus.store import clock
from homarus.text.strings import sentences
from homarus.text.terms import is_character, strength, terms

LONGEST_QUESTION = 240
"""In bytes, as are the sizes below: a byte says about as much in Chinese as in English."""
SHORTEST_PASSAGE = 40
MOST_PASSAGES = 12
MOST_QUESTIONS = 3
FEWEST_TERMS = 2
EARLIER_QUESTION = 0.85
"""What a question of a talk counts for, beside the next one."""
MOST_LOOKED_UP = 400
MOST_TERMS = 64
IMAGINED_DOCUMENTS = 30
"""Added to the count, so that a word is not taken for common in a memory of three lines."""
_LABEL = r"(?<![^\s。！？])[<\[【]?([^\W\d]\w{0,11})[>\]】]? ?[:：](?!/)"


class Terms(NamedTuple):
    weights: dict[str, float]
    """The rarity of each term that the index holds, the rarest first."""
    unknown: float
    """The weight of the terms that it does not hold."""

    @property
    def whole(self) -> float:
        return sum(self.weights.values()) + self.unknown


class Question(NamedTuple):
    text: str
    subject: str
    """Without the names of speakers, which are near in meaning to every greeting to them."""
    terms: Terms
    pairs: frozenset[tuple[str, str]]
    """Each two terms that follow one another."""
    prominence: float


class Query(NamedTuple):
    terms: Terms
    passages: list[str]
    """All of it, in pieces that the embedder reads whole."""
    questions: list[Question]
    is_talk: bool
    counts: dict[str, int]
    """In how many documents each term and date occurs."""
    documents: int
    dates: list[str]
    speakers: dict[str, frozenset[str]]
    """Those whom a question names, with the terms of their names."""
    asks_when: bool
    is_personal: bool


def analyse(database: sqlite3.Connection, text: str) -> Query:
    is_talk = len(text.encode()) > LONGEST_QUESTION
    passages, questions = _taken_apart(text) if is_talk else ([text], [text])
    asked = "\n".join(questions)
    tags, asked_terms = dates.named_in(asked, clock.now().date()), terms(asked)
    latest = list(dict.fromkeys(reversed([*terms(text), *asked_terms])))[:MOST_LOOKED_UP]
    # With `IN`, SQLite 3.26 finds only the first term.
    sql = "SELECT value, (SELECT doc FROM vocabulary WHERE term = value) FROM json_each(?)"
    counts = {term: n for term, n in database.execute(sql, (json.dumps([*latest, *tags]),)) if n}
    total = database.execute("SELECT added - removed FROM state").fetchone()[0] + IMAGINED_DOCUMENTS
    speakers = {
        speaker: named
        for (speaker,) in database.execute("SELECT DISTINCT speaker FROM documents")
        if (named := _name_terms(speaker).intersection(asked_terms))
    }
    return Query(
        _weighed(latest, counts, total),
        passages if is_talk else [_without(speakers, text)],
        [
            Question(
                question,
                _without(speakers, question),
                _weighed(dict.fromkeys(terms(question)), counts, total),
                frozenset(pairwise(terms(question))),
                EARLIER_QUESTION**back,
            )
            for back, question in enumerate(reversed(questions))
        ],
        is_talk,
        counts,
        total,
        tags,
        speakers,
        asks_when(asked),
        is_personal(asked) and not is_talk,  # most talk has an "I" and a question somewhere
    )


def _taken_apart(talk: str) -> tuple[list[str], list[str]]:
    """Its passages, and its last questions or else its end."""
    if max(Counter(re.findall(_LABEL, talk)).values(), default=0) > 1:  # who speaks, turn by turn
        talk = re.sub(_LABEL, "\n", talk)
    # A sentence that runs on is taken in parts, or the embedder would not read its end.
    said = [part for one in sentences(talk) for part in re.findall(r"(?s).{1,160}\w{0,15}\W*", one)]
    said = [sentence for sentence in said if sentence.strip()]
    passages = _joined(said, max(SHORTEST_PASSAGE, len(talk.encode()) // MOST_PASSAGES))
    questions = [
        # "What was it called?" needs the sentence before it.
        "".join(said[max(n - (len(terms(sentence)) < FEWEST_TERMS), 0) : n + 1]).strip()
        for n, sentence in enumerate(said)
        if asks(sentence)
    ]
    return passages, questions[-MOST_QUESTIONS:] or _joined(said, SHORTEST_PASSAGE)[-1:]


def _joined(said: list[str], least: int) -> list[str]:
    pieces = [""]
    for sentence in said:
        if len(pieces[-1].encode()) < least:
            pieces[-1] += sentence
        else:
            pieces.append(sentence)
    if len(pieces[-1].encode()) < SHORTEST_PASSAGE / 2:
        pieces[-2:] = ["".join(pieces[-2:])]
    return [piece.strip() for piece in pieces]


def _weighed(asked: Iterable[str], counts: Mapping[str, int], total: int) -> Terms:
    weights = {t: math.log((total + 1) / (counts.get(t, 1) + 0.5)) * strength(t) for t in asked}
    known = sorted((t for t in weights if t in counts), key=weights.__getitem__, reverse=True)
    # Most pairs of characters that the index lacks are not words at all.
    unknown = sum(w for t, w in weights.items() if t not in counts and not is_character(t[1:]))
    return Terms({term: weights[term] for term in known[:MOST_TERMS]}, unknown)


def _without(speakers: Iterable[str], question: str) -> str:
    rest = question
    for word in (word for speaker in speakers for word in name_of(speaker).split()):
        rest = re.sub(rf"(?ai)(?<!\w){re.escape(word)}(?:['’]s)?(?!\w) ?", "", rest)
    return rest if terms(rest) else question


@lru_cache(4096)
def _name_terms(speaker: str) -> frozenset[str]:
    return frozenset(term for term in terms(name_of(speaker)) if not is_character(term))
