"""What a search returns, and how a model reads it."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from homarus.recall.documents import Document
from homarus.recall.sources import Kind
from homarus.store.terms import terms
from homarus.store.text import clip, one_line, tokens


class Hit(NamedTuple):
    id: str
    text: str
    source: str
    date: str
    score: float
    kind: Kind
    speaker: str = ""
    turn: str = ""
    outdated: bool = False
    """It states something that has changed since."""
    inferred: bool = False
    heading: str = ""

    @staticmethod
    def of(document: Document, score: float, outdated: bool = False) -> "Hit":
        turn = "" if document.kind == "summary" else document.turns
        shown = (document.id, document.text, document.source, document.date, round(score, 3))
        return Hit(
            *shown,
            document.kind,
            document.speaker,
            turn,
            outdated,
            bool(document.inferred),
            document.heading,
        )

    def marked_source(self) -> str:
        marks = ["outdated: this has changed since"] if self.outdated else []
        marks += ["inferred"] if self.inferred else []
        return f"{self.source} ({'; '.join(marks)})" if marks else self.source


def render(hits: Iterable[Hit]) -> str:
    """One line for each hit. No stored text can start a line or close a tag around them."""
    lines = []
    for hit in hits:
        source = hit._replace(source=hit.source.partition("#")[0]).marked_source()
        speaker = f"{hit.speaker}: " if hit.speaker else ""
        line = one_line(f"- [{hit.date or 'undated'}, {source}] {speaker}{hit.text}")
        lines.append(re.sub(r"<(?=\s?/)", "&lt;", line))
    return "\n".join(lines)


def cost(hit: Hit) -> int:
    return tokens(render([hit])) + 1


def excerpt(text: str, query: str, max_tokens: int) -> str:
    """The text or, if it is too long, the part that has most of the query's terms."""
    if tokens(text) <= max_tokens:
        return text
    asked = set(terms(query))
    sentences = re.findall(r"[^\n.!?。！？]{1,120}[^\s.!?。！？]{0,20}[\n.!?。！？]*", text)
    found = [asked.intersection(terms(sentence)) for sentence in sentences]

    def worth(start: int) -> tuple[int, int]:
        covered, room = set[str](), max_tokens
        for n in range(start, len(sentences)):
            if (room := room - tokens(sentences[n])) < 0:
                break
            covered |= found[n]
        return len(covered), len(found[start])

    start = max(range(len(sentences)), key=worth, default=0)
    rest = "".join(sentences[start:])
    return clip("…" + rest if start else rest, max_tokens)
