"""Cutting traces out of the files that the history tracks, in any of their versions.

A line goes by its ID, or because its words are those and no others.
"""

import re
from functools import cache

from homarus.checks.prose import fenced_lines
from homarus.errors import HomarusError
from homarus.lessons import ledger
from homarus.memory.forgetting.pieces import GENERATED
from homarus.memory.forgetting.places import role_of, template_lines
from homarus.memory.forgetting.traces import GONE, Traces
from homarus.memory.wiki import END, START
from homarus.store import items
from homarus.store.files import json_line, parse_record
from homarus.store.text import decode, digest

_OWNER_KEYS = ("id", "fact", "for", "lesson", "rule")
_HEADING = re.compile(r"(#{1,6}) +(.*)")
_LISTED = re.compile(r"\s*(?:[-*+]|\d+[.)]) ")
_QUOTED = re.compile(r"“(?P<wiki>.*)” \((?:.*#)?(?P<turn>.*)\)$|^\[[\d:]+\] (?P<correction>.*)")

Changes = dict[int, str | None]
"""By the number of a line: what stands in its place, if anything."""


class Cutter:
    def __init__(self, traces: Traces) -> None:
        self.traces = traces
        self._goes = cache(self._line_goes)  # most lines are in many versions

    def name(self, name: str) -> str:
        """A file's name in the home. A wiki page is named after what its facts say."""
        folder, _, file = name.rpartition("/")
        stem = file.removesuffix(".md")
        is_page = folder.endswith("/wiki") and stem != "index"
        is_swept = (
            role_of(name) == "notes" and not stem.isupper() and self.traces.sweep.found_in(stem)
        )
        if is_swept or (is_page and self.traces.tells(stem)):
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
        role, is_page = role_of(name), "/wiki/" in name
        if not (is_page or self.traces.may_be_in(text)):
            return text
        if role == "evidence":
            return "".join(map(self._step, text.splitlines(True)))
        if role == "skill":
            return self._skill(text)
        if role != "notes":
            return text
        is_ledger = ".learnings/" in name
        lines = (self._ledger(text) if is_ledger else text).split("\n")
        near = [n for n, line in enumerate(lines) if is_page or self.traces.may_be_in(line)]
        changes: Changes = {n: None for n in near if self._goes(lines[n], is_page)}
        if not is_ledger and not all(items.has_keys(lines[n]) for n in near):
            self._drop_items(lines, changes)
        if changes:
            self._drop_headings(lines, changes)
        kept = (changes.get(number, line) for number, line in enumerate(lines))
        return "\n".join(line for line in kept if line is not None)

    def _step(self, line: str) -> str:
        traces = self.traces
        if not traces.may_be_in(line):
            return line
        if (step := parse_record(line)) is None:
            return "" if traces.holds(line) else line
        text, quote, source = (str(step.get(key, "")) for key in ("text", "quote", "source"))
        if traces.is_entry(str(step.get("id")), text):
            return ""
        # One sentence may have taught this too. The entry stays, without those words.
        cut = traces.cut(quote, lambda sentence: traces.taught(source.rpartition("#")[2], sentence))
        return line if cut == quote else json_line(step | {"quote": cut}).decode()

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
                    marker = listed[0] if (listed := _LISTED.match(line)) else ""
                    lines[number] = marker + self.traces.cut(line[len(marker) :])
        return "\n".join(lines)

    def _line_goes(self, line: str, is_page: bool) -> bool:
        """What one line shows by itself. An item without keys may depend on the lines above it."""
        traces = self.traces
        if not items.has_keys(line):
            is_item = _LISTED.match(line) and not traces.sweep.found_in(line)
            return not is_item and line not in template_lines() and traces.is_same(line)
        item = items.of_line(line)
        if any(item.get(key) in traces.ids for key in _OWNER_KEYS):
            return True
        if not item.get("id").startswith(GENERATED):
            return traces.is_same(item.text) or any(map(traces.sweep.found_in, item.all("check")))
        link = re.match(r"\[(.*?)\]\(.*?\.md\)", item.text) if is_page else None
        if quote := _QUOTED.search(item.text):
            turn = quote["turn"] or item.get("source").rpartition("#")[2]
            if traces.taught(turn, quote["wiki"] or quote["correction"] or ""):
                return True
        return traces.holds(item.text) or bool(link and traces.tells(link[1]))

    def _drop_items(self, lines: list[str], changes: Changes) -> None:
        """Those that are under a label, or that run over several lines."""
        for item in items.parse("\n".join(lines)):
            first = lines[item.start]
            is_typed = not item.get("id").startswith(GENERATED) and first not in template_lines()
            if item.start in changes or (is_typed and self.traces.is_same(item.text)):
                changes |= dict.fromkeys(range(item.start, item.end))
                # The items that are nested under it must not pass to the one above.
                below = "".join(lines[item.end : item.end + 1])
                if is_typed and _LISTED.match(below) and _indent(below) > _indent(first):
                    changes[item.start] = f"{' ' * _indent(first)}- {GONE}"

    def _drop_headings(self, lines: list[str], changes: Changes) -> None:
        """One that gives it away goes with the last line under it. A title is left as a mark."""
        headings = {n: found for n, line in enumerate(lines) if (found := _HEADING.match(line))}
        for (start, found), end in zip(headings.items(), [*headings, len(lines)][1:], strict=True):
            under = [n for n in range(start + 1, end) if not _is_frame(lines[n])]
            is_empty = all(changes.get(n, "") is None for n in under)
            is_telling = found[2] in self.traces.ids or self.traces.tells(found[2])
            is_emptied = under and is_empty and lines[start] not in template_lines()
            if start not in changes and not (is_emptied and is_telling):
                continue
            if found[1] == "#" or not is_empty:
                changes[start] = f"{found[1]} {GONE}"
            else:
                blank = (n for n in range(max(start - 1, 0), end - 1) if not lines[n].strip())
                changes |= dict.fromkeys([start, *blank])


def _is_frame(line: str) -> bool:
    """Whether it is blank, or is on every wiki page."""
    return line.strip() in ("", START, END) or "](index.md)" in line


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())
