"""Merging another workspace's Markdown into this one's. Lines are added; none is changed."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from homarus.lessons import ledger
from homarus.lessons.prose import fenced_lines
from homarus.store import items
from homarus.store.text import wording

IsGone = Callable[[str], bool]
"""Whether a text was forgotten."""

_LIST_MARK = re.compile(r"\s*(?:[-*+•]|\d+[.)])\s")
_TEMPLATE_PROSE = re.compile(
    r"(?i)[*_][^*_]+[*_]$|.*(?:this file|此文件|本文件|to help personalize|building a dossier"
    r"|add project-specific instructions)"
)
_DOCS_LINK = re.compile(r"\[[^\[\]]*\]\(/[^()]*\)")
_OBSERVED = re.compile(r"<!-- observed: (\d{4}-\d\d-\d\d)(?: \| status: (\w+))?")
_DREAMING = re.compile(r"<!-- openclaw:dreaming:\w+:(start|end) -->")


class Statement(NamedTuple):
    item: items.Item
    day: str
    """When the source says that it was observed, if it does."""


def statements(text: str) -> Iterator[Statement]:
    """The facts of a `MEMORY.md` or `USER.md`, without what is left of its template."""
    if re.search(r"^§ *$", text, re.MULTILINE):  # Hermes: an entry may span lines
        entries = re.split(r"^§ *$", text, flags=re.MULTILINE)
        text = "\n".join(f"- {' '.join(entry.split())}" for entry in entries)
    lines = text.split("\n")
    for item in items.parse(text, foreign=True):
        line = lines[item.start]
        observed = _OBSERVED.search("\n".join(lines[max(item.start - 1, 0) : item.start]))
        superseded = observed and observed[2] == "superseded"
        if superseded or (not item.meta and _is_template(line, item)):
            continue
        words = re.sub(r" ?\[score=[^\[\]]*\]$", "", item.text)
        heading = "" if item.heading.startswith("Promoted From Short-Term") else item.heading
        yield Statement(item._replace(text=words, heading=heading), observed[1] if observed else "")


def _is_template(line: str, item: items.Item) -> bool:
    if _DOCS_LINK.fullmatch(item.text):
        return True
    return not _LIST_MARK.match(line) and bool(_TEMPLATE_PROSE.match(item.text[:300]))


def merged_text(ours: str, theirs: str, is_gone: IsGone) -> str:
    """`ours` with the lines and fenced blocks that it lacks, each under its own heading."""
    blocks = [(h, b) for h, b in _blocks(theirs) if not is_gone(b.partition("<!-- id:")[0])]
    if not any(wording(items.for_prompt(block)) for _, block in blocks if block[:1] != "#"):
        return ours
    if not ours.strip():
        return "\n".join(block for _, block in blocks).strip("\n") + "\n"
    known = {wording(items.for_prompt(block)) for _, block in _blocks(ours)} | {""}
    sections: dict[str, list[str]] = {}
    for heading, block in blocks:
        section = sections.setdefault(heading, [])
        if not block.strip():
            if section and section[-1]:
                section.append("")
        elif not re.match(r"#{1,6} ", block) and wording(items.for_prompt(block)) not in known:
            section.append(block)
    lines = {h: "\n".join(new).rstrip().split("\n") for h, new in sections.items() if new}
    return with_sections(ours, lines)


def with_sections(document: str, sections: dict[str, list[str]]) -> str:
    """Add lines under their headings. New headings are appended at once, however many."""
    present = {wording(heading) for heading, _ in _blocks(document)} | {""}
    appended = []
    for heading, lines in sections.items():
        if wording(heading) in present:
            document = items.add(document, lines, heading)
        else:
            appended.append(items.add("", lines, heading))
    return "\n".join([document.rstrip("\n") + "\n", *appended]) if appended else document


def without_generated(text: str) -> str:
    """Without the blocks in which OpenClaw repeats old notes."""
    parts = _DREAMING.split(text)
    marks = ["end", *parts[1::2]]
    return "".join(part for mark, part in zip(marks, parts[::2], strict=True) if mark == "end")


def tasks(text: str) -> str:
    """What a `HEARTBEAT.md` asks for. A template asks for nothing, and must cost no model call."""
    if active := re.search(r"^## Active Tasks *$", text, re.MULTILINE):
        text = re.split(r"\n## ", text[active.end() :])[0]
    kept = []
    for _, block in _blocks(items.for_prompt(text)):
        only_comments = block.startswith("```") and not re.search(r"(?m)^[^#`\n]", block)
        if not only_comments and not _DOCS_LINK.fullmatch(_LIST_MARK.sub("", block, 1)):
            kept.append(block)
    return "\n".join(kept)


def merged_ledger(ours: str, theirs: str, is_gone: IsGone) -> str:
    """An ID alone does not identify an entry: every ledger counts from 001 each day."""
    known = {(entry.id, wording(entry.summary)) for entry in ledger.parse(ours)}
    entries = ledger.parse(theirs)
    new = [e for e in entries if (e.id, wording(e.summary)) not in known and not is_gone(e.summary)]
    if not entries:  # kept in some other layout
        return merged_text(ours, theirs, is_gone)
    if not ours.strip() and new == entries:
        return theirs
    if not new:
        return ours
    return "\n\n".join([ours.strip() or "# Learnings", *(e.text.strip() for e in new)]) + "\n"


def _blocks(text: str) -> Iterator[tuple[str, str]]:
    """Each line, or whole fenced block, with the heading above it. A title is no heading."""
    lines = text.split("\n")
    fenced = fenced_lines(lines)
    heading, start, titled = "", 0, False
    while start < len(lines):
        end = start + 1
        while start in fenced and end in fenced:
            end += 1
        if found := re.match(r"(#{1,6}) +(.*)", lines[start]):
            heading = found[2].strip() if len(found[1]) > 1 or titled else ""
            titled = True
        yield heading, "\n".join(lines[start:end])
        start = end
