"""From ranked documents to the hits worth sending: nothing twice, and nothing stale as current."""

import re
import sqlite3
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from homarus.recall.database import key_of, span_of
from homarus.recall.documents import Document
from homarus.recall.hits import Hit
from homarus.recall.ranking import Ranked
from homarus.store.terms import is_character, terms
from homarus.store.text import tokens, wording

FACTS_FOR_A_PAGE = 2
RESTATED_SHARE = 0.8
"""A line from a fact's own turn merely states it if the fact has this share of its terms."""
_SELECT = f"SELECT {', '.join(Document._fields)} FROM documents"
_LESSON = re.compile(r"[\d: ]*[A-Za-z ]{1,20} \((LRN|r)-[\w-]+\): ")
_RECEIPT = re.compile(r"[\d: ]*(Remembered: |Already known: |Updated: |(已记住|已经记得|已更新)：)")
_SPOKEN_FILLER = frozenset(terms("remember noted note got ok will user now 记住 记下 用户 请 现在"))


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
        if document.kind == "fact":
            return [Hit.of(document, score)] if self._is_current(document) else []
        if not self.asked and document.kind == "log" and _LESSON.match(document.text):
            return []  # rules reach the prompt by their scope, and only while they are in force
        turns = document.turns.split()
        if self.hidden.intersection(turns) or (turns and self.skip.issuperset(turns)):
            return []
        changed = list(dict.fromkeys(self.outdated[t] for t in turns if t in self.outdated))
        if not changed:
            stated = self._stated_by(document)
            return [Hit.of(fact, score) for fact in stated] or [Hit.of(document, score)]
        current = [fact for fact_id in changed for fact in self._facts("id", fact_id)]
        if not (current or self.asked):
            return []
        shown = current if self.facts_wanted else []
        return [*(Hit.of(fact, score) for fact in shown), Hit.of(document, score - 0.001, True)]

    def _stated_by(self, document: Document) -> list[Document]:
        """The facts that a message or a log line states, if it says no more than they do."""
        if document.kind not in ("chat", "log") or not self.facts_wanted:
            return []
        logged = document.kind == "log" and _RECEIPT.match(document.text)
        words = document.text[logged.end() :] if logged else document.text
        if document.speaker in ("", "user") and (same := self._facts("key", key_of(words))):
            return same
        facts = self._facts("turns", document.turns) if document.turns else []
        if logged or not facts:
            return facts
        said = set(terms(document.text)) - _SPOKEN_FILLER
        said = {t for t in said if (t.isascii() or is_character(t))}
        kept = said.intersection(term for fact in facts for term in terms(fact.text))
        return facts if len(kept) >= RESTATED_SHARE * len(said) else []

    def _facts(self, column: str, value: str | int) -> list[Document]:
        rows = self.database.execute(f"{_SELECT} WHERE kind = 'fact' AND {column} = ?", (value,))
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


def _dated(hit: Hit) -> str:
    return f"- {hit.text} ({hit.date}{', inferred' if hit.inferred else ''})"
