"""What changed, for a person: a change in words, a diff by file, and a slip beside its mending."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from pathlib import PurePosixPath
from typing import Literal, NamedTuple

from markupsafe import Markup

from homarus.errors import HomarusError
from homarus.lessons import corrections, examples, ledger
from homarus.store.history import Edits
from homarus.store.home import CARDS
from homarus.text import items
from homarus.text.encodings import decode

MOST_COMPARED = 500
"""Words. Beyond them, all that lies between the first and the last difference is marked."""
WORDS_BEFORE = 60
_BOOKKEEPING = (".jsonl", CARDS, corrections.FILE, examples.FILE, "wiki/index.md")
_COMMENT = re.compile(r" ?<!--.*?-->")


class Altered(NamedTuple):
    file: str
    event: Literal["added", "removed", "superseded", "reinforced", "status", "file"]
    text: str
    was: str = ""


def in_words(edits: Edits) -> Iterator[Altered]:
    """Entries by their IDs and words. Records that only repeat them are left to the diff."""
    for name, versions in edits.items():
        if name.endswith(_BOOKKEEPING):
            continue
        try:
            before, after = (decode(data or b"").text for data in versions)
        except HomarusError:
            yield Altered(name, "file", "")
            continue
        if ".learnings" in PurePosixPath(name).parts:
            yield from _of_lessons(name, before, after)
        else:
            yield from _of_lines(name, before, after)


def _of_lessons(name: str, before: str, after: str) -> Iterator[Altered]:
    old = {entry.ref: entry for entry in ledger.parse(before)}
    for entry in ledger.parse(after):
        if (was := old.pop(entry.ref, None)) is None:
            yield Altered(name, "added", entry.summary)
        elif was.summary != entry.summary:
            yield Altered(name, "superseded", entry.summary, was.summary)
        elif was.status != entry.status:
            yield Altered(name, "status", entry.summary, entry.status)
        elif was.count < entry.count:
            yield Altered(name, "reinforced", entry.summary)
    yield from (Altered(name, "removed", entry.summary) for entry in old.values())


def _of_lines(name: str, before: str, after: str) -> Iterator[Altered]:
    def only_in(text: str, other: str) -> dict[str, str]:
        """By ID, or else by their words."""
        shared, found = set(other.split("\n")), {}
        for line in (line for line in text.split("\n") if line not in shared):
            item = items.of_line(line) if items.has_keys(line) else None
            words = item.text if item else without_marks(line)
            if words and not (line.startswith("#") or (item and is_wikis_own(item))):
                found[item.get("id") if item else words] = words
        return found

    old, new = only_in(before, after), only_in(after, before)
    kept = set(old.values()) & set(new.values())
    for key, text in new.items():
        if text not in kept:
            was = old.pop(key, "")
            if was or not key.startswith("d-"):  # the daily log's line about this very change
                yield Altered(name, "superseded" if was else "added", text, was)
    yield from (Altered(name, "removed", text) for text in old.values() if text not in kept)


def is_wikis_own(line: items.Item) -> bool:
    """A quote or a link, which a page puts around its entries."""
    return line.get("id").startswith("w-") and not any(map(line.get, ("fact", "entry", "lead")))


def without_marks(line: str) -> str:
    """Without its bullet, and the comment that has its ID."""
    return _COMMENT.sub("", line).strip().removeprefix("- ")


def diff_files(diff: str) -> list[tuple[str, list[str]]]:
    """Each file's name and its lines. A diff that names no file has one part, with no name."""
    found = []
    for part in filter(None, re.split(r"(?m)^(?=diff --git )", diff)):
        head, hunk, rest = part.partition("\n@@")
        named = part.startswith(("diff --git ", "--- "))
        name = re.findall(r"(?m)^(?:---|\+\+\+) \"?(?:[ab]/)?(?!/dev/null)(.*?)\"?\t?$", head)
        lines = (hunk.lstrip() + rest if named and hunk else part).rstrip("\n").split("\n")
        found.append((_unquoted(name[-1]) if named and name else "", lines))
    return found


def _unquoted(name: str) -> str:
    """Git writes each byte of a Chinese file name in octal."""
    raw = re.sub(rb"\\([0-3][0-7]{2})", lambda found: bytes([int(found[1], 8)]), name.encode())
    return raw.decode(errors="replace")


def side_by_side(before: str, after: str) -> tuple[Markup, Markup]:
    """Both texts, with what only one of them has marked."""
    old, new = (re.findall(r"(?s)[A-Za-z\d]+|.", text) for text in (before, after))
    start = in_common(old, new)
    end = in_common(old[start:][::-1], new[start:][::-1])
    one, other = old[start : len(old) - end], new[start : len(new) - end]
    spans = [(False, one, other)]
    if max(len(one), len(other)) <= MOST_COMPARED:
        found = SequenceMatcher(None, one, other).get_opcodes()
        spans = [(tag == "equal", one[a:b], other[c:d]) for tag, a, b, c, d in found]
    head, tail = old[:start], old[len(old) - end :]
    if len(head) > WORDS_BEFORE and (one or other):  # or the difference would be out of sight
        head = ["…", *head[-WORDS_BEFORE:]]
    spans = [(True, head, head), *spans, (True, tail, tail)]
    return (
        Markup().join(_marked(words, "" if is_same else "del") for is_same, words, _ in spans),
        Markup().join(_marked(words, "" if is_same else "ins") for is_same, _, words in spans),
    )


def in_common(one: Sequence[str], other: Sequence[str]) -> int:
    """The length of what both begin with."""
    differing = (n for n, pair in enumerate(zip(one, other, strict=False)) if pair[0] != pair[1])
    return next(differing, min(len(one), len(other)))


def _marked(words: list[str], tag: str) -> Markup:
    return Markup("<{0}>{1}</{0}>" if tag and words else "{1}").format(tag, "".join(words))
