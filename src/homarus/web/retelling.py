"""Showing a stored message in the reader's language, such as a change's summary or a job's error.

Such a message was worded when it was made, perhaps in the background and for nobody. Its template
is recognised by its fixed words. This is for display alone: no decision rests on it.
"""

import re
from functools import cache, lru_cache
from string import Formatter
from typing import Literal, NamedTuple

from homarus.language import translations

LONGEST = 1500
DEEPEST = 5
"""Of messages within messages."""
MOST_CLAUSES = 6
"""That one template is tried against."""
TELLING_BYTES = 20
"""So many fixed words are ours, and no coincidence in the owner's own text."""
Trust = Literal["whole", "part", "labels", "none"]
"""A line of ours starts with a message. Its later clauses may be the owner's words."""
_BREAK = re.compile(r"(\n+ *| (?=[(（])| \[|\] ?|; |；|(?<=[.?)]) |(?<=[。？]) ?)")
_WRAPPERS = ("Undo: {}", "Redo: {}", "Dream: {}", "Enforced: {}.")
"""What these hold is a whole message of ours."""


class _Wording(NamedTuple):
    fixed: tuple[str, ...]
    """The words around its fields."""
    fields: tuple[int, ...]
    translation: str
    wraps: bool

    @property
    def size(self) -> int:
        return len("".join(self.fixed).strip().encode())


class _Found(NamedTuple):
    rank: tuple[bool, int]
    """Whether it opens with fixed words, and how many it has in all."""
    retold: str


def retold(stored: str, chinese: bool, *, is_ours: bool = True) -> str:
    """Unless it `is_ours`, it may be anyone's text, and only our whole sentences in it change."""
    lines = stored.split("\n") if stored[LONGEST:] else [stored]
    return "\n".join(x if x[LONGEST:] else _retold(x, chinese, is_ours, DEEPEST) for x in lines)


@lru_cache(4096)
def _retold(text: str, chinese: bool, is_ours: bool, depth: int) -> str:
    """Clause by clause. A message may take up several."""
    parts = _BREAK.split(text)
    clauses, gaps, told, start = parts[::2], [*parts[1::2], ""], [], 0
    likely = [wording for hint, wording in _wordings(chinese) if hint in text]
    while start < len(clauses):
        opens_line = not start or gaps[start - 1].startswith("\n")
        trust: Trust = "none" if not is_ours else "whole" if opens_line else "labels"
        best, end = _Found((False, 0), clauses[start]), start + 1
        for last in range(start, min(start + MOST_CLAUSES, len(clauses))):
            run = "".join(parts[2 * start : 2 * last + 1])
            found = _message(run, likely, trust, chinese, depth)
            if found and found.rank > best.rank:
                best, end = found, last + 1
        needs_space = best.rank[1] and not chinese and "".join(clauses[end:])
        told += [best.retold, gaps[end - 1] or (" " if needs_space else "")]
        start = end
    return "".join(told)


def _message(
    text: str, likely: list[_Wording], trust: Trust, chinese: bool, depth: int
) -> _Found | None:
    """If the whole text is one message of ours."""
    found = []
    for wording in likely if depth else ():
        if (values := _values(wording.fixed, text)) is None:
            continue
        if _is_sure(wording, values, trust):
            told = [_retold(value, chinese, wording.wraps, depth - 1) for value in values]
        else:  # it counts only if all that it holds is ours too, or is a number or a path
            told = [_as_part(value, likely, chinese, depth - 1) for value in values]
            if not (told and all(told)):
                continue
        by_field = dict(zip(wording.fields, told, strict=True))
        (first, *rest), fields = _parsed(wording.translation)
        filled = "".join(by_field[n] + words for n, words in zip(fields, rest, strict=True))
        found.append(_Found((bool(wording.fixed[0]), wording.size), first + filled))
    return max(found, default=None)


def _as_part(value: str, likely: list[_Wording], chinese: bool, depth: int) -> str:
    if re.fullmatch(r"[!-~]*[\d/_`][!-~]*", value):
        return value
    found = _message(value, likely, "part", chinese, depth)
    return found.retold if found else ""


def _is_sure(wording: _Wording, values: list[str], trust: Trust) -> bool:
    opening = wording.fixed[0]
    if wording.size >= TELLING_BYTES:
        return bool(opening) or not _BREAK.search(values[0])
    if trust == "none":
        return not values and bool(re.search(r"\d", opening))
    if trust == "labels" and not values:  # a word such as "and" is anyone's
        return opening.endswith((".", "。", ")", "）"))
    is_labelled = bool(re.search(r"\w(?:: |：| “)", opening))
    return not values or is_labelled or (trust == "whole" and len(opening.strip().encode()) > 4)


def _values(fixed: tuple[str, ...], text: str) -> list[str] | None:
    """What stands between the fixed words, if the text has them."""
    first, *rest = fixed
    if not (text.startswith(first) and text.endswith(fixed[-1])):
        return None
    values, position = [], len(first)
    for number, words in enumerate(rest, 1):
        end = len(text) - len(words) if number == len(rest) else text.find(words, position + 1)
        if end < position:
            return None
        values.append(text[position:end])
        position = end + len(words)
    return values if position == len(text) else None


@cache
def _wordings(chinese: bool) -> list[tuple[str, _Wording]]:
    """Those of the other language, each with its longest fixed words."""
    found = []
    for english, translated in translations().items():
        source, target = (english, translated) if chinese else (translated, english)
        source, target = source.strip(), target.strip()
        fixed, fields = _parsed(source)
        is_whole = set(_parsed(target)[1]) <= set(fields)
        if (
            is_whole
            and source != target
            and re.search(r"[^\W\d]{2}|[^\x00-\x7f\W]", "".join(fixed))
        ):
            found.append(
                (max(fixed, key=len), _Wording(fixed, fields, target, english in _WRAPPERS))
            )
    return found


def _parsed(template: str) -> tuple[tuple[str, ...], tuple[int, ...]]:
    fixed, fields = [""], list[int]()
    for words, name, *_ in Formatter().parse(template):
        fixed[-1] += words
        if name is not None:
            fields.append(int(name) if name.isdecimal() else len(fields))
            fixed.append("")
    return tuple(fixed), tuple(fields)
