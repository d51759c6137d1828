"""Merging another workspace's Markdown into this one's. Lines are added; none is changed."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from homarus.lessons import ledger
from homarus.memory import facts
from homarus.text import items, markdown
from homarus.text.markdown import fenced_lines
from homarus.text.strings import wording

IsGone = Callable[[str], bool]
"""Whether a text was forgotten."""

DEEPEST = 6

_LIST_MARK = re.compile(r"\s*(?:[-*+•]|\d+[.)])\s")
_TEMPLATE_PROSE = re.compile(
    r"(?i)(?=.*(?:(?<![a-z])(?:your?|this|here|add|fill|update)|[你您此]|这里|更新|填写))"
    r"[*_][^*_]+[*_]$|.*(?:this file|此文件|本文件|to help personalize|building a dossier"
    r"|add project-specific instructions)"
)
_DOCS_LINK = re.compile(r"\[[^\[\]]*\]\(/[^()]*\)")
_OBSERVED = re.compile(r"<!-- observed: (\d{4}-\d\d-\d\d)(?: \| status: (\w+))?")
_DREAMING = re.compile(r"<!-- openclaw:dreaming:\w+:(start|end) -->")


class Claim(NamedTuple):
    item: items.Item
    day: str
    """When the source says that it was observed, if it does."""


def statements(text: str, *, has_todos: bool) -> list[Claim]:
    """The facts of a `MEMORY.md` or `USER.md`, without what is left of its template.

    Without `has_todos`, an empty checkbox is an option that was not chosen.
    """
    if re.search(r"^§ *$", text, re.MULTILINE):  # Hermes: an entry may span lines
        entries = re.split(r"^§ *$", text, flags=re.MULTILINE)
        text = "\n".join(f"- {' '.join(entry.split())}" for entry in entries)
    lines, found = text.split("\n"), []
    headings = [heading for heading, block in _blocks(text) for _ in block.split("\n")]
    filled = {item.start for item in items.parse(text, foreign=True)}
    for item in items.parse(text):
        line, heading = lines[item.start], headings[item.start]
        above = "\n".join(lines[max(item.start - 2, 0) : item.start]).rstrip().rpartition("\n")[2]
        observed = _OBSERVED.match(above.lstrip())
        is_filled = item.start in filled or (has_todos and "[ ]" in line)
        superseded = observed and observed[2] == "superseded"
        if superseded or not is_filled or (not item.meta and _is_template(line, item)):
            continue
        words = re.sub(r" ?\[score=[^\[\]]*\]$", "", item.text)
        heading = "" if heading.startswith("Promoted From Short-Term") else heading
        item = item._replace(text=words, heading=markdown.unescape(items.for_prompt(heading)))
        found.append(Claim(item, observed[1] if observed else ""))
    return _told_apart(found)


def _told_apart(found: list[Claim]) -> list[Claim]:
    """The same words under "Alice" and under "Bob" are two facts, so each takes its heading."""
    places = {(item.heading, wording(item.text)) for item, _ in found if item.heading}
    counts = Counter(words for _, words in places)
    return [
        Claim(item._replace(text=f"{item.heading}: {item.text}"), day)
        if item.heading and not item.meta and counts[wording(item.text)] > 1
        else Claim(item, day)
        for item, day in found
    ]


def _is_template(line: str, item: items.Item) -> bool:
    if _DOCS_LINK.fullmatch(item.text):
        return True
    return not _LIST_MARK.match(line) and bool(_TEMPLATE_PROSE.match(item.text[:300]))


def merged_text(ours: str, theirs: str, is_gone: IsGone) -> str:
    """`ours` with the lines and fenced blocks that it lacks, each under its own heading."""
    blocks = list(_blocks(without_forgotten(theirs, is_gone)))
    if not any(wording(items.for_prompt(block)) for _, block in blocks if block[:1] != "#"):
        return ours
    if not ours.strip():
        return "\n".join(block for _, block in blocks).strip("\n") + "\n"
    placed = {(wording(heading), _key(path)) for heading, path in _nested(_blocks(ours))}
    known = {key for _, key in placed}
    counts = Counter(key for _, key in {(h, _key(path)) for h, path in _nested(blocks) if h})
    sections: dict[str, list[str]] = {}
    last: tuple[str, ...] = ()
    for heading, path in _nested(blocks):
        section, block, key = sections.setdefault(heading, []), path[-1], _key(path)
        # Words that stand under several headings mean something else under each.
        is_known = (
            (wording(heading), key) in placed if heading and counts[key] > 1 else key in known
        )
        if not block.strip():
            if section and section[-1]:
                section.append("")
        elif re.match(r"#{1,6} ", block):
            last = ()
        elif key[-1] and not is_known:
            section += [line for n, line in enumerate(path, 1) if path[:n] != last[:n]]
            last = path
        elif not key[-1] and block[0] == "|" and section and section[-1][:1] == "|":
            section.append(block)  # the line under a table's header
    lines = {h: "\n".join(new).rstrip().split("\n") for h, new in sections.items() if new}
    return with_sections(ours, lines)


def with_sections(document: str, sections: dict[str, list[str]]) -> str:
    """Add lines under their headings. New headings are appended at once, however many."""
    present = {wording(heading) for heading, _ in _blocks(document)} | {""}
    appended = []
    for heading, lines in sections.items():
        if wording(heading) in present:
            document = facts.added(document, lines, heading)
        else:
            appended.append(items.add("", lines, heading))
    return "\n".join([document.rstrip("\n") + "\n", *appended]) if appended else document


def without_forgotten(text: str, is_gone: IsGone) -> str:
    """What was under a forgotten heading or item goes too, or it would pass for another's."""
    kept, gone_level = [], 0
    for _, path in _nested(_blocks(text)):
        gone = any(is_gone(block.partition("<!-- id:")[0]) for block in path)
        heading = re.match(r"(#{1,6}) ", path[-1])
        if heading and (not gone_level or len(heading[1]) <= gone_level):
            gone_level = len(heading[1]) if gone else 0
        if not (gone or gone_level):
            kept.append(path[-1])
    return "\n".join(kept)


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
    """Each line, or whole fenced block, with the headings above it. A title is no heading."""
    lines = text.split("\n")
    fenced = fenced_lines(lines)
    above: dict[int, str] = {}
    start, titled = 0, False
    while start < len(lines):
        end = start + 1
        while start in fenced and end in fenced:
            end += 1
        if found := re.match(r" {0,3}(#{1,6})[ \t]+(.*)", lines[start]):
            level = len(found[1])
            above = {outer: name for outer, name in above.items() if outer < level}
            if level > 1 or titled:
                above[level] = found[2].strip()
            titled = True
        yield ": ".join(above.values()), "\n".join(lines[start:end])
        start = end


def _nested(blocks: Iterable[tuple[str, str]]) -> Iterator[tuple[str, tuple[str, ...]]]:
    """Each block after the lines that it is indented under, without which it says too little."""
    parents: list[str] = []
    for heading, block in blocks:
        if block.strip():
            parents = [line for line in parents if _indent(line) < _indent(block)][:DEEPEST]
        yield heading, (*parents, block)
        if _LIST_MARK.match(block):
            parents.append(block)


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _key(path: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(wording(items.for_prompt(block)) for block in path)
