"""What a search returns, with nothing twice and nothing stale as current, and how it reads."""

import re
import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from typing import NamedTuple

from homarus.recall.database import key_of, span_of
from homarus.recall.documents import Document
from homarus.recall.ranking import Ranked
from homarus.recall.sources import SourceKind
from homarus.store.names import Source
from homarus.text.strings import clip, one_line, sentences, tokens, wording
from homarus.text.terms import is_character, terms

FACTS_FOR_A_PAGE = 2
RESTATED_SHARE = 0.8
"""A line from a fact's own turn merely states it if the fact has this share of its terms."""
_SELECT = f"SELECT {', '.join(Document._fields)} FROM documents"
_SPOKEN_FILLER = frozenset(terms("remember noted note got ok will user now 记住 记下 用户 请 现在"))


class Hit(NamedTuple):
    id: str
    text: str
    source: str
    date: str
    score: float
    kind: SourceKind
    speaker: str = ""
    turn: str = ""
    outdated: bool = False
    """It states something that has changed since."""
    inferred: bool = False
    heading: str = ""
    rejected: bool = False
    """It is a draft that the owner turned down or rewrote."""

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

    def to_json(self) -> dict[str, object]:
        fields = {name: value for name, value in self._asdict().items() if name != "heading"}
        return fields | {"source": self.marked_source()}

    def marked_source(self) -> str:
        marks = ["outdated: this has changed since"] if self.outdated else []
        marks += ["rejected draft"] if self.rejected else []
        marks += ["inferred"] if self.inferred else []
        return f"{self.source} ({'; '.join(marks)})" if marks else self.source


def render(hits: Iterable[Hit]) -> str:
    """One line for each hit. No stored text can start a line or close a tag around them."""
    lines = []
    for hit in hits:
        source = hit._replace(source=Source.parse(hit.source).session or hit.source).marked_source()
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
    # A sentence that runs on is taken in parts, or it would not fit.
    parts = [part for one in sentences(text) for part in re.findall(r"(?s).{1,120}\S{0,20}", one)]
    found = [asked.intersection(terms(part)) for part in parts]

    def worth(start: int) -> tuple[int, int]:
        covered, room = set[str](), max_tokens
        for n in range(start, len(parts)):
            if (room := room - tokens(parts[n])) < 0:
                break
            covered |= found[n]
        return len(covered), len(found[start])

    start = max(range(len(parts)), key=worth, default=0)
    rest = "".join(parts[start:])
    return clip("…" + rest if start else rest, max_tokens)


@dataclass(frozen=True)
class Chooser:
    database: sqlite3.Connection
    today: str
    outdated: Mapping[str, str]
    """From a turn to the fact that has changed since."""
    hidden: frozenset[str]
    skip: frozenset[str]
    """Facts and turns that the reader already has."""
    asked: bool
    facts_wanted: bool = True
    rejected: Set[str] = frozenset()
    """Turns and files, as `drafts.rejected` has them."""

    def hits(self, ranked: Sequence[Ranked]) -> Iterator[Hit]:
        """Best first, except that a current fact comes before whatever it replaced."""
        seen: set[tuple[str, str]] = set()
        for found in ranked:
            row = self.database.execute(f"{_SELECT} WHERE n = ?", (found.n,)).fetchone()
            for hit in self._standing_for(Document(*row), found.score):
                said = (hit.speaker, wording(hit.text[:2000]) or hit.text)
                if said not in seen and hit.id not in self.skip:
                    seen.add(said)
                    yield hit

    def with_pages(self, hits: Sequence[Hit], page_tokens: int) -> list[Hit]:
        """Several facts of one wiki page become that page, at the place of the first."""
        sql = "SELECT file, page, title FROM claims WHERE fact = ? AND text = ?"
        page_of = {
            hit.id: page
            for hit in hits
            if hit.kind == "fact"
            and (page := self.database.execute(sql, (hit.id, hit.text)).fetchone())
        }
        result = list(hits)
        for page, count in Counter(page_of.values()).items():
            if count >= FACTS_FOR_A_PAGE:
                parts = [h for h in hits if page_of.get(h.id) == page or h.source == page[1]]
                result[result.index(parts[0])] = self._page(page, parts, page_tokens)
                result = [hit for hit in result if hit not in parts]
        return result

    def _standing_for(self, document: Document, score: float) -> list[Hit]:
        if document.kind == "fact" and document.records:
            return [Hit.of(fact, score) for fact in self._facts("id", document.records)]
        if document.kind == "fact":
            return [Hit.of(document, score)] if self._is_current(document) else []
        turns = document.turns.split()
        if self.hidden.intersection(turns) or (turns and self.skip.issuperset(turns)):
            return []
        if (
            document.turns if document.speaker == "assistant" else document.source
        ) in self.rejected:
            return [Hit.of(document, score)._replace(rejected=True)] if self.asked else []
        changed = list(dict.fromkeys(self.outdated[t] for t in turns if t in self.outdated))
        if not changed:
            if stated := self._stated_by(document):
                return [Hit.of(fact, score) for fact in stated]
            # A rule that is in the log reaches the prompt by its scope, and only while in force.
            return [Hit.of(document, score)] if self.asked or not document.records else []
        current = [fact for fact_id in changed for fact in self._facts("id", fact_id)]
        if not (current or self.asked):
            return []
        shown = current if self.facts_wanted else []
        return [*(Hit.of(fact, score) for fact in shown), Hit.of(document, score - 0.001, True)]

    def _stated_by(self, document: Document) -> list[Document]:
        """The facts that a message or a log line states, if it says no more than they do."""
        if document.kind not in ("chat", "log") or not self.facts_wanted:
            return []
        if document.records and (named := self._facts("id", document.records)):
            return [fact for fact in named if _is_quoted_in(fact, document)]
        if document.speaker in ("", "user") and (same := self._facts("key", key_of(document.text))):
            return same
        facts = self._facts("turns", document.turns) if document.turns else []
        if document.records or not facts:
            return [fact for fact in facts if _is_quoted_in(fact, document)]
        said = set(terms(document.text)) - _SPOKEN_FILLER
        said = {t for t in said if (t.isascii() or is_character(t))}
        kept = said.intersection(term for fact in facts for term in terms(fact.text))
        return facts if len(kept) >= RESTATED_SHARE * len(said) else []

    def _facts(self, column: str, value: str | int) -> list[Document]:
        # The + keeps SQLite from the index on `records`, where every fact has the same value.
        sql = f"{_SELECT} WHERE kind = 'fact' AND {column} = ? AND +records = ''"
        rows = self.database.execute(sql, (value,))
        return [fact for fact in map(Document._make, rows) if self._is_current(fact)]

    def _is_current(self, fact: Document) -> bool:
        return not fact.expires or fact.expires >= self.today

    def _page(self, page: tuple[int, str, str], parts: list[Hit], room: int) -> Hit:
        """What was found, then as much of the rest as fits. A claim must still equal its fact."""
        file, name, title = page
        sql = "SELECT fact, text FROM claims WHERE file = ?"
        claims = self.database.execute(sql, (file,)).fetchall()
        notes = self.database.execute(f"{_SELECT} WHERE n BETWEEN ? AND ?", span_of(file))
        rest = [
            *map(Document._make, notes),
            *(f for fact, text in claims for f in self._facts("id", fact) if f.text == text),
        ]
        lines = {part.id: _dated(part) for part in parts}
        for document in rest:
            line = _dated(Hit.of(document, 0))
            if document.id not in lines and document.id not in self.skip:
                if (room := room - tokens(line) - 1) < 0:
                    break
                lines[document.id] = line
        text, date = "\n".join([f"{title}:", *lines.values()]), max(part.date for part in parts)
        return Hit(name.removesuffix(".md"), text, name, date, parts[0].score, "wiki")


def _is_quoted_in(fact: Document, line: Document) -> bool:
    """The log may have cut a long fact short."""
    return wording(fact.text[:60]) in wording(line.text)


def _dated(hit: Hit) -> str:
    return f"- {hit.text} ({hit.date}{', inferred' if hit.inferred else ''})"
