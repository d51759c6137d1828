"""The tests of a text: a reply, a commit message, or what is added to a file."""

import re
from collections import Counter

from homarus.checks import prose
from homarus.checks.check import Check, matches
from homarus.checks.languages import LANGUAGES, is_written_in
from homarus.checks.prose import Prose
from homarus.checks.shell import UNKNOWN
from homarus.store.text import clip, one_line

_MARKS = {
    "no-lists": (prose.LIST_MARK, "a list"),
    "no-tables": (prose.TABLE_RULER, "a table"),
    "no-headings": (prose.HEADING_MARK, "a heading"),
}
_OF_PIECES = ("forbid", "pattern", "no-emoji", *_MARKS)
"""These find pieces that must not be there. The others judge the text as a whole."""
_AROUND = ' \n*_#>"“”「」'
"""Markup and quotation marks, which may stand around an opening or a closing."""


def fault(check: Check, text: Prose, before: Prose | None = None) -> str:
    """What is wrong with the text and was not wrong `before`. Empty if code finds nothing."""
    if check.kind in _OF_PIECES:
        pieces = Counter(_pieces(check, text))
        if pieces and before:
            pieces -= Counter(_pieces(check, before))
        return f"has {next(iter(pieces))}" if pieces else ""
    if any(matches(pattern, text.reply) for pattern in check.all("unless")):
        return ""
    if before and check.kind == "language":
        old = set(before.text.split("\n"))
        added = "\n".join(line for line in text.text.split("\n") if line not in old)
        return _whole_fault(check, Prose(added, raw=True))
    if UNKNOWN in text.reply and check.kind not in ("language", "max-words", "max-chars"):
        return ""  # what it lacks may be in the part that is not known
    problem = _whole_fault(check, text)
    return "" if problem and before and _whole_fault(check, before) else problem


def _pieces(check: Check, text: Prose) -> list[str]:
    exceptions = check.all("unless")
    if check.kind == "pattern":
        found = matches(check.value, text.text)
        lines = (_lines_around(text.text, *one.span()) if exceptions else "" for one in found)
        return [
            f'"{clip(one_line(one[0]), 15)}"'
            for one, line in zip(found, lines, strict=True)
            if not any(matches(pattern, line) for pattern in exceptions)
        ]
    for pattern in exceptions:
        excepted = {_lines_around(text.text, *one.span()) for one in matches(pattern, text.text)}
        kept = (line for line in text.text.split("\n") if line not in excepted)
        text = Prose("\n".join(kept), raw=True)
    if check.kind == "forbid":
        # In inline code, a comma or a dash is syntax and not style.
        searched = text.folded if re.search(r"\w", check.value) else text.without_spans
        return [f'"{check.value}"'] * prose.occurrences(searched, check.value)
    if check.kind == "no-emoji":
        return ["emoji"] * len(text.emoji)
    mark, name = _MARKS[check.kind]
    return [name] * len(re.findall(mark, text.text))


def _lines_around(text: str, start: int, end: int) -> str:
    line_end = text.find("\n", max(end - 1, start))
    return text[text.rfind("\n", 0, start) + 1 : None if line_end < 0 else line_end]


def _whole_fault(check: Check, text: Prose) -> str:
    kind, value = check.kind, check.value
    if kind == "max-words":
        return f"has {text.words} words" if text.words > int(value) else ""
    if kind == "max-chars":
        return f"has {text.characters} characters" if text.characters > int(value) else ""
    if kind == "language":
        return "" if is_written_in(text.text, value) else f"is not in {LANGUAGES[value].name}"
    if kind == "require-emoji":
        return "" if text.emoji else "has no emoji"
    if kind == "require-pattern":
        return "" if matches(value, text.reply) else f"does not match /{value}/"
    whole, wanted = prose.fold(text.reply), prose.fold(value)
    if kind == "starts-with":
        opening = whole.lstrip(_AROUND)[: len(wanted) + 1]
        is_there = opening.startswith(wanted.lstrip(_AROUND)) and prose.contains(opening, value)
        return (
            "" if is_there or whole.startswith(f"{wanted} ") else f'does not start with "{value}"'
        )
    if kind == "ends-with":
        closings = (whole, whole.rstrip(_AROUND), whole.rstrip(f"{_AROUND}.!。"))
        return "" if any(c.endswith(wanted) for c in closings) else f'does not end with "{value}"'
    return "" if prose.contains(whole, value) else f'lacks "{value}"'
