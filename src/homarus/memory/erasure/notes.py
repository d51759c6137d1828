"""Cutting traces out of the files that the history tracks, in any of their versions.

A line goes by its ID, or because its words are those and no others.
"""

import json
import re
from collections.abc import Collection
from functools import cache, partial

from homarus.errors import HomarusError
from homarus.lessons import ledger
from homarus.memory.erasure import pieces
from homarus.memory.erasure.pieces import GENERATED
from homarus.memory.erasure.places import holds_entries, role_of, template_lines, without_format
from homarus.memory.erasure.traces import GONE, Traces
from homarus.memory.wiki import END, START
from homarus.store.disk import parse_record
from homarus.store.names import Source
from homarus.text import items
from homarus.text.encodings import decode
from homarus.text.markdown import fenced_lines, opening_mark
from homarus.text.strings import digest, wording

_OWNER_KEYS = ("id", "fact", "for", "lesson", "rule", "entry")
_HEADING = re.compile(r"(#{1,6}) +(.*)")
_LISTED = re.compile(r"\s*(?:[-*+]|\d+[.)]) ")
_QUOTED = re.compile(r"“(?P<wiki>.*)” \((?:.*#)?(?P<turn>.*)\)$|^\[[\d:]+\] (?P<correction>.*)")

Changes = dict[int, str | None]
"""By the number of a line: what stands in its place, if anything."""


class Cutter:
    def __init__(self, traces: Traces, present: Collection[str] = ()) -> None:
        """A sweep takes the lines that are not `present`, which only the history still has."""
        self.traces, self._present = traces, present
        self._goes, self._step = cache(self._keyed_goes), cache(self._cut_step)  # in many versions

    def name(self, name: str) -> str:
        """A file's name in the home. A wiki page or a note is named after what it says."""
        folder, _, file = name.rpartition("/")
        stem = file.removesuffix(".md")
        is_page = folder.endswith("/wiki") and stem != "index" and self.traces.tells(stem)
        is_note = role_of(name) == "notes" and not holds_entries(name)
        if is_page or (is_note and self.traces.sweep.found_in(stem)):
            return f"{folder}/forgotten-{digest(stem)[:4]}.md"
        return name

    def data(self, name: str, data: bytes) -> bytes:
        try:
            document = decode(data)
        except HomarusError:  # not text; the closing scan names it if it holds a trace
            return data
        cut = self.text(name, document.text)
        return data if cut == document.text else document.encode(cut)

    def text(self, name: str, text: str) -> str:
        role, is_page, is_ledger = role_of(name), "/wiki/" in name, ".learnings/" in name
        if role == "skill":
            return self._skill(text)
        if role == "notes" and is_ledger and self.traces.near(text):
            text = self._ledger(text)
        near = range(text.count("\n") + 1) if is_page else self.traces.near(text)
        if not near or (role == "foreign" and "/skills/" in f"/{name}"):
            return text
        lines, changes = text.split("\n"), Changes()
        if role == "evidence":
            changes = {n: self._step(lines[n]) for n in near}
        elif role == "notes":
            changes = {n: None for n in near if self._goes(lines[n], is_page)}
            if not is_ledger and any(_is_typed(lines[n]) for n in near):
                self._drop_typed(name, lines, changes)
        if role != "evidence" and not is_ledger:
            changes |= {n: None for n in near if n not in changes and self._is_swept(lines[n])}
        if changes and role == "notes":
            self._drop_headings(lines, changes)
        for number in sorted(changes, reverse=True):
            new = changes[number]
            lines[number : number + 1] = [] if new is None else [new]
        return "\n".join(lines)

    def _is_swept(self, line: str) -> bool:
        is_past = line not in self._present and line not in template_lines()
        return is_past and self.traces.sweep.found_in(without_format(line))

    def _cut_step(self, line: str) -> str | None:
        traces = self.traces
        if (step := parse_record(line)) is None:
            return None if traces.holds(line) else line
        text, quote, source = (str(step.get(key, "")) for key in ("text", "quote", "source"))
        if traces.is_entry(str(step.get("id")), text):
            return None
        # One sentence may have taught this too. The entry stays, without those words.
        turn = Source.parse(source).turn
        cut = traces.cut(quote, lambda sentence: traces.taught(turn, sentence))
        return line if cut == quote else json.dumps(step | {"quote": cut}, ensure_ascii=False)

    def _ledger(self, text: str) -> str:
        lines = text.split("\n")
        for entry in reversed(ledger.parse(text)):
            if self.traces.is_entry(entry.id, entry.summary):
                ledger.cut_out(lines, entry)
        # An entry that was closed quotes the words that ended it.
        return "\n".join(self.traces.cut(x) if x.startswith("- **Notes**") else x for x in lines)

    def _skill(self, text: str) -> str:
        """The workshop and `skills extract` copy words into a skill. No other skill is touched."""
        if "<!-- homarus:private" not in text and not any(i in text for i in self.traces.ids):
            return text
        lines = text.split("\n")
        fenced = fenced_lines(lines)
        for number, line in enumerate(lines):
            if number not in fenced and self.traces.holds(line):
                if key := re.match(r"\w+: ", line):  # front matter must stay valid
                    lines[number] = f'{key[0]}"{GONE}"'
                else:
                    lines[number] = self.traces.cut_words(line)  # the owner may have added to it
        return "\n".join(lines)

    def _keyed_goes(self, line: str, is_page: bool) -> bool:
        traces = self.traces
        if not items.has_keys(line):
            return False
        item = items.of_line(line)
        if not item.get("id").startswith(GENERATED):
            return traces.is_entry(item.get("id"), item.text)
        if any(item.get(key) in traces.ids for key in _OWNER_KEYS):
            return True
        link = re.match(r"\[(.*?)\]\(.*?\.md\)", item.text) if is_page else None
        if quote := _QUOTED.search(item.text):
            turn = quote["turn"] or Source.parse(item.get("source")).turn or item.get("source")
            if traces.taught(turn, quote["wiki"] or quote["correction"] or ""):
                return True
        return traces.holds(item.text) or bool(link and traces.tells(link[1]))

    def _drop_typed(self, name: str, lines: list[str], changes: Changes) -> None:
        """Items that have no ID or run over several lines, and what is part of no item."""
        is_line = partial(self.traces.is_line, name)
        typed, rest = pieces.split_lines(lines)
        for item in typed:
            if item.start in changes or (not item.meta and is_line(item.heading, item.text)):
                changes |= dict.fromkeys(range(item.start, item.end))
                # The items that are nested under it must not pass to the one above.
                first, below = lines[item.start], "".join(lines[item.end : item.end + 1])
                if _LISTED.match(below) and _indent(below) > _indent(first):
                    changes[item.start] = f"{' ' * _indent(first)}- {GONE}"
        changes |= {n: None for n, line in rest.items() if is_line("", pieces.shown(line))}
        for block in (
            item for item in items.parse("\n".join(lines)) if opening_mark(lines[item.start])
        ):
            if is_line(block.heading, block.text):  # in a file of facts, the whole block is one
                changes |= dict.fromkeys(range(block.start, block.end))
        for number, line in enumerate(lines):
            if number in changes:
                continue
            for part in items.hidden_in(line):
                if is_line("", part):
                    line = line.replace(f" {part}", "").replace(part, "")
                    changes[number] = line if wording(line) else None

    def _drop_headings(self, lines: list[str], changes: Changes) -> None:
        """One that gives it away goes with the last line under it. A title is left as a mark."""
        starts = (n for n, line in enumerate(lines) if line[:1] == "#")
        headings = {n: found for n in starts if (found := _HEADING.match(lines[n]))}
        for (start, found), end in zip(headings.items(), [*headings, len(lines)][1:], strict=True):
            under = range(start + 1, end)
            is_empty = all(changes.get(n, "") is None or _is_frame(lines[n]) for n in under)
            is_telling = found[2] in self.traces.ids or self.traces.tells(found[2])
            is_emptied = (
                is_empty
                and any(n in changes for n in under)
                and lines[start] not in template_lines()
            )
            if start not in changes and not (is_emptied and is_telling):
                continue
            if found[1] == "#" or not is_empty:
                changes[start] = f"{found[1]} {GONE}"
            else:
                blank = (n for n in range(max(start - 1, 0), end - 1) if not lines[n].strip())
                changes |= dict.fromkeys([start, *blank])


def _is_typed(line: str) -> bool:
    return not items.has_keys(line) or not line.startswith("- ") or bool(items.hidden_in(line))


def _is_frame(line: str) -> bool:
    """Whether it is blank, or is on every wiki page."""
    return line.strip() in ("", START, END) or "](index.md)" in line


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())
