"""Taking one change out of a text while keeping the changes made since.

A plain three-way merge conflicts on adjacent appends, which is what most changes are. So a
text is a list of units: an item or ledger entry is matched by its ID, any other line by its
words. Where a later change altered the same unit, the later one stays.
"""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

_ITEM_ID = re.compile(r"<!-- id:(\S+)")
_ENTRY = re.compile(r"## \[([A-Z]+-[\w-]+)\]")
_COUNT = re.compile(r"(?<=Recurrence-Count: )\d+")


class Unit(NamedTuple):
    text: str
    key: str
    """What identifies the unit from one version to the next."""
    has_id: bool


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
    masked = redact(current)
    old, new = _step(before, after)
    now = _units(current, redact if masked != current else str)
    old_texts, new_texts = _by_id(old), _by_id(new)
    earlier = [tuple(map(_by_id, _step(*step))) for step in undone_since]

    def restored(unit: Unit) -> str | None:
        text: str | None = unit.text
        for earlier_before, earlier_after in earlier:
            if unit.has_id and earlier_after.get(unit.key) == text:
                text = earlier_before.get(unit.key)
        return text

    result: list[str | None] = [unit.text for unit in now]
    for position, unit in enumerate(now):
        written = new_texts.get(unit.key)
        if unit.has_id and written is not None and written != old_texts.get(unit.key):
            previous = old_texts.get(unit.key)
            if _COUNT.search(unit.text) and _ENTRY.match(unit.text) and unit.text != written:
                result[position] = _revert_entry(previous, written, unit.text)
            elif redact(unit.text) == written:
                result[position] = previous and restored(unit._replace(text=previous))

    place = _places(new, now)
    present = {unit.key for unit in now if unit.has_id}
    inserts: dict[int, list[str | None]] = {}
    headings = []
    for old_from, old_to, new_from, new_to in _differences(old, new):
        added = [n for n in range(new_from, new_to) if not new[n].has_id]
        altered_since = any(n not in place and new[n].text.strip() for n in added)
        for n in added:
            # The history has no copy of a secret that was typed by hand, so its line stays.
            if n in place and now[place[n]].key == now[place[n]].text:
                result[place[n]] = None
                if new[n].text.startswith("#"):
                    headings.append(place[n])
        anchor = next((place[n] + 1 for n in range(new_from - 1, -1, -1) if n in place), 0)
        inserts.setdefault(anchor, []).extend(
            restored(unit)
            for unit in old[old_from:old_to]
            if (
                unit.key not in present and unit.key not in new_texts
                if unit.has_id
                else not altered_since
            )
        )
    for position in headings:
        if _heads_something(now, result, position):
            for n in range(max(position - 1, 0), min(position + 2, len(now))):
                if n == position or not now[n].text.strip():
                    result[n] = now[n].text
    lines = []
    for position, text in enumerate([*result, None]):
        lines += [*inserts.get(position, ()), text]
    return "".join(f"{line}\n" for line in lines if line is not None)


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
    for old_from, old_to, new_from, new_to in reversed(_differences(old, new)):
        match old[old_from:old_to], new[new_from:new_to]:
            case [_, *_] as typed, [named] if named.has_id and named.key not in known:
                if all(unit.text.strip() and not unit.has_id for unit in typed):
                    text = "\n".join(unit.text for unit in typed)
                    old[old_from:old_to] = [named._replace(text=text)]
    return old, new


def _units(text: str, redact: Callable[[str], str] = str) -> list[Unit]:
    units = []
    seen: Counter[str] = Counter()
    lines = text.removesuffix("\n").split("\n") if text else []
    start = 0
    while start < len(lines):
        end = start + 1
        found = _ENTRY.match(lines[start])
        if found:
            while (
                end < len(lines)
                and lines[end - 1].strip() != "---"
                and not _ENTRY.match(lines[end])
            ):
                end += 1
        else:
            found = _ITEM_ID.search(lines[start])
        body = "\n".join(lines[start:end])
        if found:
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


def _differences(a: list[Unit], b: list[Unit]) -> list[tuple[int, int, int, int]]:
    differences = []
    a_end = b_end = 0
    for i, j, length in _matches(a, b):
        if (i, j) != (a_end, b_end):
            differences.append((a_end, i, b_end, j))
        a_end, b_end = i + length, j + length
    return differences


def _heads_something(units: list[Unit], result: list[str | None], heading: int) -> bool:
    for position in range(heading + 1, len(units)):
        if units[position].text.startswith("#") and not units[position].has_id:
            return False
        if (result[position] or "").strip():
            return True
    return False
