"""Recognising the traces of something that is to be forgotten, and cutting them out of text."""

import json
import re
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from typing import Any
from urllib.parse import unquote

from homarus.memory.facts import UNFILED
from homarus.store import items
from homarus.store.files import parse_record
from homarus.store.home import TEMPLATES
from homarus.store.terms import terms
from homarus.store.text import sentences

GONE = "[forgotten]"
_ENTRY = re.compile(r"^(?=## \[[A-Z]+-[\w-]+\])", re.MULTILINE)
_META = re.compile(r"<!-- id:[^<>]* -->")
_STRUCTURE = {
    "type",
    "role",
    "id",
    "event",
    "time",
    "date",
    "created",
    "turn",
    "turns",
    "origin",
    "outdates",
}
_DATED_NAME = re.compile(r"(?:chat-)?\d{4}-?\d\d(?:-?\d\d)?(?:-\d{6}-\w{4})?")


def codes(text: str) -> set[str]:
    """Words like a PIN, a password or an address, which give the secret away on their own."""
    words = (word.strip(".-") for word in re.findall(r"[\w@.-]+", text, re.ASCII))
    return {
        word
        for word in words
        if ("@" in word[1:] or (len(word) >= 4 and len(re.findall(r"\d", word)) >= 2))
        and not re.fullmatch(
            r"(19|20)\d\d([-.]\d\d?){0,2}|\d\d?[-.]\d\d?|\d+(0\d|st|nd|rd|th|[ap]m)", word
        )
    }


class Traces:
    def __init__(
        self,
        phrases: Iterable[str],
        ids: Iterable[str] = (),
        answers: Mapping[str, set[str]] | None = None,
    ) -> None:
        self.answers = answers or {}
        """Turns whose reply gave it away in other words, and the terms that did so."""
        self.phrases = sorted({phrase.strip(" .。!！") for phrase in phrases} - {""})
        self.ids = frozenset(ids)
        self._literal = re.compile("|".join(map(_pattern, self.phrases)) or "(?!)", re.IGNORECASE)
        self._term_sets = [found for p in self.phrases if len(found := set(terms(p))) >= 2]
        self.markdown_line = cache(self._markdown_line)

    def stated_in(self, text: str) -> bool:
        return self._literal.search(text) is not None or bool(self._clipped_starts(text))

    def _clipped_starts(self, text: str) -> list[str]:
        """Titles and log lines end in "…" where they were cut, which may be inside a phrase."""
        found = []
        for before in text.split("…")[:-1]:
            for phrase in self.phrases:
                start = before.rfind(phrase[: 16 if " " in phrase else 5], -len(phrase))
                if start >= 0 and phrase.startswith(before[start:]):
                    found.append(f"{before[start:]}…")
        return found

    def echoed_in(self, text: str) -> bool:
        """Also true for a rewording. For text that a model wrote, never for the user's own."""
        if self.stated_in(text):
            return True
        said = (set(terms(sentence)) for sentence in sentences(text)) if self._term_sets else ()
        return any(len(wanted & s) >= 0.8 * len(wanted) for s in said for wanted in self._term_sets)

    def cut(self, text: str, holds: Callable[[str], bool] | None = None) -> str:
        """The text with a mark in place of each sentence that holds a trace."""
        holds = holds or self.stated_in
        if not holds(text):
            return text
        marked = self._literal.sub(GONE, text)  # first, for a phrase that spans sentences
        for start in self._clipped_starts(marked):
            marked = marked.replace(start, GONE)
        return "".join(
            GONE + sentence[len(sentence.rstrip()) :]
            if GONE in sentence or holds(sentence)
            else sentence
            for sentence in sentences(marked)
        )

    def cut_json(self, value: Any, holds: Callable[[str], bool] | None = None) -> Any:
        if isinstance(value, dict):
            return {k: v if k in _STRUCTURE else self.cut_json(v, holds) for k, v in value.items()}
        if isinstance(value, list | tuple):
            return [self.cut_json(item, holds) for item in value]
        if isinstance(value, str) and value.startswith("{") and (inner := parse_record(value)):
            cut = self.cut_json(list(inner.items()), holds)  # a tool call's arguments
            return (
                value
                if cut == [*map(list, inner.items())]
                else json.dumps(dict(cut), ensure_ascii=False)
            )
        return self.cut(value, holds) if isinstance(value, str) else value

    def cut_name(self, name: str) -> str:
        stem, dot, suffix = name.rpartition(".") if "." in name else (name, "", "")
        ours = stem.isupper() or stem in _LAYOUT or _DATED_NAME.fullmatch(stem)
        if ours or not self.stated_in(unquote(stem)):
            return name
        return f"forgotten-{sum(stem.encode()) % 10_000}{dot}{suffix}"

    def cut_file(self, name: str, text: str) -> str:
        """Any file but a transcript. Lines without a trace stay as they are."""
        if name.endswith(".jsonl"):
            holds = self.echoed_in if name == "history.jsonl" else self.stated_in
            return "".join(self._json_line(line, holds) for line in text.splitlines(True))
        kept = []
        for block in _ENTRY.split(text):
            entry = re.match(r"## \[([\w-]+)\].*?(?:\n---\r?\n|\Z)", block, re.DOTALL)
            summary = re.search(r"^### Summary\s+(.*)", entry[0] if entry else "", re.MULTILINE)
            gone = entry and (entry[1] in self.ids or (summary and self.stated_in(summary[1])))
            rest = block[entry.end() :] if entry and gone else block
            kept += [self.markdown_line(line) for line in re.findall(r".*\n|.+", rest)]
        return self.cut("".join(kept), self._spans_lines)

    def _spans_lines(self, text: str) -> bool:
        return any("\n" in found[0] for found in self._literal.finditer(text))

    def _markdown_line(self, line: str) -> str:
        if meta := _META.search(line):
            values = [unquote(word.partition(":")[2]) for word in meta[0].split()]
            checks = " ".join(unquote(w) for w in meta[0].split() if w.startswith("check:"))
            text = items.unescape(line.replace(meta[0], ""))
            return (
                "" if self.ids.intersection(values) or self.stated_in(f"{text} {checks}") else line
            )
        ours = line.strip() in template_lines() or _DATED_NAME.fullmatch(line.strip("# \n"))
        if ours or not self.stated_in(items.unescape(line)):
            return line
        rest = self.cut(items.unescape(line))
        return rest if re.search(r"[^\W\d]", rest.replace(GONE, "")) else ""

    def _json_line(self, line: str, holds: Callable[[str], bool]) -> str:
        record = parse_record(line)
        if record is None:
            return "" if self.stated_in(line) else line
        if isinstance(record.get("id"), str) and record["id"] in self.ids:
            return ""
        cut = self.cut_json(record, holds)
        return line if cut == record else json.dumps(cut, ensure_ascii=False) + "\n"


_LAYOUT = {"agents", "global", "main", "memory", "evidence", "sessions", "skills", "wiki", "index"}


@cache
def template_lines() -> frozenset[str]:
    """What every home holds, which is nobody's secret."""
    lines = (line for path in TEMPLATES.iterdir() for line in path.read_text("utf-8").split("\n"))
    return frozenset([*filter(None, lines), f"## {UNFILED}"])


def is_distinctive(phrase: str) -> bool:
    """False for a common word or a small number, which the home's own structure may hold too."""
    return not re.fullmatch(r"[A-Za-z]{1,9}|[\d.:-]{1,7}|\d{4}-\d\d-\d\d", phrase)


def _pattern(phrase: str) -> str:
    """Any spacing and case. Ordinary words and small numbers must stand alone: not "category"
    for "cat"."""
    if re.fullmatch(r"(?:\d[ -]?){9,}", phrase):
        return "[ -]?".join(re.findall(r"\d", phrase))
    words = re.split(r"[\s-]+", phrase)
    pattern = r"[\s*_`-]+".join(map(re.escape, filter(None, words))) or re.escape(phrase)
    if re.fullmatch(r"[A-Za-z]{1,7}|[\d.:-]+|[ -~]* [ -~]*", phrase):
        return rf"(?<![A-Za-z0-9]){pattern}(?![A-Za-z0-9])"
    return pattern
