"""Taking one change out of a text while keeping the changes made since.

A plain three-way merge conflicts on adjacent appends, which is what most changes are. So a
text is a list of units: an item or ledger entry is matched by its ID, any other line by its
words. Where a later change altered the same unit, the later one stays.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from difflib import SequenceMatcher
from itertools import takewhile
from typing import NamedTuple

from homarus.text.markdown import ENTRY_HEADING, entry_spans

_ITEM_ID = re.compile(r"<!-- id:(\S+)")
_COUNT = re.compile(r"(?<=Recurrence-Count: )\d+")


class Unit(NamedTuple):
    text: str
    key: str
    """What identifies the unit from one version to the next."""
    has_id: bool

    @property
    def is_heading(self) -> bool:
        return self.text.startswith("#") and not self.has_id


class Difference(NamedTuple):
    """The positions of some units of one text, and of those that another has in their place."""

    old: range
    new: range


def revert(
    before: str,
    after: str,
    current: str,
    undone_since: Sequence[tuple[str, str]] = (),
    redact: Callable[[str], str] = str,
) -> str:
    """`current` without the step from `before` to `after`.

    `undone_since` holds earlier steps, newest first, that were undone after this one was made:
    what they wrote must not come back. The steps are redacted; `current` may not be.
    """
    has_secrets = redact(current) != current
    now = _units(current, redact if has_secrets else str)
    reversal = _Reversal(*_step(before, after), now, undone_since)
    reversal.restore_edited(redact)
    headings = reversal.remove_added_lines()
    for position in headings:
        reversal.keep_heading_in_use(position)
    reversal.put_back_removed()
    return reversal.text()


class _Reversal:
    """The current text, unit by unit, while one step is being taken out of it."""

    def __init__(
        self, old: list[Unit], new: list[Unit], now: list[Unit], undone: Sequence[tuple[str, str]]
    ) -> None:
        self.old, self.new, self.now = old, new, now
        self.undone = [tuple(map(_by_id, _step(*step))) for step in undone]
        self.differences = _differences(old, new)
        self.places = _places(new, now)
        """Where each unit that the step left is now."""
        self.texts: list[str | None] = [unit.text for unit in now]
        """What becomes of each current unit. None drops it."""
        self.inserted: defaultdict[int, list[str | None]] = defaultdict(list)
        """What comes back, by the current unit that it goes before."""

    def restore_edited(self, redact: Callable[[str], str]) -> None:
        """Give each item and entry that the step wrote its old text, unless it changed since."""
        before, after = _by_id(self.old), _by_id(self.new)
        for position, unit in enumerate(self.now):
            previous, written = before.get(unit.key), after.get(unit.key)
            if written is None or written == previous:
                continue
            is_counted = ENTRY_HEADING.match(unit.text) and _COUNT.search(unit.text)
            if is_counted and unit.text != written:
                self.texts[position] = _revert_entry(previous, written, unit.text)
            elif redact(unit.text) == written:
                self.texts[position] = previous and self._still_standing(unit.key, previous)

    def remove_added_lines(self) -> list[int]:
        """Those without an ID. Returns where the headings among them are."""
        headings = []
        for difference in self.differences:
            for added in difference.new:
                position = self.places.get(added)
                if self.new[added].has_id or position is None:
                    continue
                # The history has no copy of a secret that was typed by hand, so its line stays.
                if self.now[position].key == self.now[position].text:
                    self.texts[position] = None
                    if self.new[added].is_heading:
                        headings.append(position)
        return headings

    def keep_heading_in_use(self, position: int) -> None:
        """A heading that the step added stays, with its blank lines, if others wrote under it."""
        below = range(position + 1, len(self.now))
        section = takewhile(lambda n: not self.now[n].is_heading, below)
        if any((self.texts[n] or "").strip() for n in section):
            for n in range(max(position - 1, 0), min(position + 2, len(self.now))):
                if n == position or not self.now[n].text.strip():
                    self.texts[n] = self.now[n].text

    def put_back_removed(self) -> None:
        """Each goes after the nearest unit above it that is still there."""
        present = _by_id(self.now).keys() | _by_id(self.new).keys()
        for difference in self.differences:
            above = reversed(range(difference.new.start))
            anchor = next((self.places[n] + 1 for n in above if n in self.places), 0)
            lost = (self.new[n] for n in difference.new if n not in self.places)
            was_edited_again = any(unit.text.strip() and not unit.has_id for unit in lost)
            for unit in (self.old[n] for n in difference.old):
                if unit.has_id and unit.key not in present:
                    self.inserted[anchor].append(self._still_standing(unit.key, unit.text))
                elif not (unit.has_id or was_edited_again):
                    self.inserted[anchor].append(unit.text)

    def text(self) -> str:
        lines = []
        for position, text in enumerate([*self.texts, None]):
            lines += [*self.inserted[position], text]
        return "".join(f"{line}\n" for line in lines if line is not None)

    def _still_standing(self, key: str, text: str | None) -> str | None:
        """The text, or what came before it if the step that wrote it has been undone too."""
        for before, after in self.undone:
            if after.get(key) == text:
                text = before.get(key)
        return text


def changed_since(before: str, after: str, current: str) -> list[str]:
    """The current form of each item that the step wrote and a later change altered."""
    old, new = map(_by_id, _step(before, after))
    now = _by_id(_units(current))
    written = (key for key in new if new[key] != old.get(key))
    return [now[key] for key in written if now.get(key) not in (None, new[key], old.get(key))]


def plain_lines(text: str) -> str:
    """The text without its items and entries: its title, headings and preamble."""
    return "".join(f"{unit.text}\n" for unit in _units(text) if not unit.has_id)


def _step(before: str, after: str) -> tuple[list[Unit], list[Unit]]:
    """The units of both sides. A hand-typed line that the step gave an ID has that ID on both."""
    old, new = _units(before), _units(after)
    known = _by_id(old)
    for gone, come in reversed(_differences(old, new)):
        match old[gone.start : gone.stop], new[come.start : come.stop]:
            case [_, *_] as typed, [named] if named.has_id and named.key not in known:
                if all(unit.text.strip() and not unit.has_id for unit in typed):
                    text = "\n".join(unit.text for unit in typed)
                    old[gone.start : gone.stop] = [named._replace(text=text)]
    return old, new


def _units(text: str, redact: Callable[[str], str] = str) -> list[Unit]:
    lines = text.removesuffix("\n").split("\n") if text else []
    entry_ends = {span.start: span.stop for span in entry_spans(lines)}
    units, seen, start = [], Counter[str](), 0
    while start < len(lines):
        end = entry_ends.get(start, start + 1)
        body = "\n".join(lines[start:end])
        if found := (ENTRY_HEADING.match if start in entry_ends else _ITEM_ID.search)(body):
            seen[found[1]] += 1  # real ledgers repeat IDs
            units.append(Unit(body, f"\0{found[1]}#{seen[found[1]]}", True))
        else:
            units.append(Unit(body, redact(body), False))
        start = end
    return units


def _by_id(units: list[Unit]) -> dict[str, str]:
    return {unit.key: unit.text for unit in units if unit.has_id}


def _revert_entry(before: str | None, after: str, current: str) -> str | None:
    """A ledger entry that changed again: revert its other fields, and take back its count."""

    def count(entry: str | None) -> int:
        found = _COUNT.search(entry or "")
        return int(found[0]) if found else int(entry is not None)

    remaining = count(current) - count(after) + count(before)
    if remaining <= 0:
        return None
    if before is not None:
        heading = current.partition("\n")[0]
        bodies = [_COUNT.sub("0", entry.partition("\n")[2]) for entry in (before, after, current)]
        current = f"{heading}\n{revert(bodies[0], bodies[1], bodies[2])}".removesuffix("\n")
    return _COUNT.sub(str(remaining), current, count=1)


def _matches(a: list[Unit], b: list[Unit]) -> list[tuple[int, int, int]]:
    """Runs of equal units as (start in a, start in b, length), ending with an empty one."""
    shortest = min(len(a), len(b))
    head = next((n for n in range(shortest) if a[n].key != b[n].key), shortest)
    middle = SequenceMatcher(None, [u.key for u in a[head:]], [u.key for u in b[head:]])
    return [(0, 0, head), *((i + head, j + head, n) for i, j, n in middle.get_matching_blocks())]


def _places(a: list[Unit], b: list[Unit]) -> dict[int, int]:
    """Where each surviving unit of `a` is in `b`."""
    places = {i + n: j + n for i, j, length in _matches(a, b) for n in range(length)}
    taken = set(places.values())
    moved = {unit.key: j for j, unit in enumerate(b) if j not in taken and unit.text.strip()}
    for i, unit in enumerate(a):
        if i not in places and unit.key in moved:
            places[i] = moved.pop(unit.key)
    return places


def _differences(a: list[Unit], b: list[Unit]) -> list[Difference]:
    differences = []
    a_end = b_end = 0
    for i, j, length in _matches(a, b):
        if (i, j) != (a_end, b_end):
            differences.append(Difference(range(a_end, i), range(b_end, j)))
        a_end, b_end = i + length, j + length
    return differences
