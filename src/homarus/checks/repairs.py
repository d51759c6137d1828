"""The repairs that code may make to a reply. Where a mark might carry meaning, it makes none."""

import re
from collections.abc import Callable

from homarus.checks.prose import CODE_SPAN, HEADING_MARK, LIST_MARK, emoji_spans, outside_code

_SIGNS = (
    "[\u2000-\u2639\u263b-\u2727\u2729-\u2763\u2765-\u2bff\U0001f000-\U0001f2ff"
    "\U0001f500-\U0001f53d\U0001f7e0-\U0001f7f0👍👎🚫🚨🛑💯👈👉👆👇]"
)
"""Ticks, crosses, suits, arrows, digits, flags and coloured dots, which say something."""
_AFTER_A_LINK = r"(?i)(?:[:：=|/→—-]|\b(?:is|are|was|as|use|means|with|an?|the|i)|[是为用像我])\W*$"
"""What follows these words is the point of the sentence, as in "the symbol is 🎉"."""


def without_emoji(reply: str) -> str:
    return outside_code(reply, lambda text: "\n".join(map(_line_without_emoji, text.split("\n"))))


def without_list_marks(reply: str) -> str:
    """Each item becomes a paragraph, or Markdown would run them together."""

    def strip(text: str) -> str:
        marks = list(re.finditer(LIST_MARK, text))
        numbers = [int(found[0]) for m in marks if (found := re.search(r"\d+", m[0]))]
        # A mark may be a sign or a rank, and an indent says which item another belongs to.
        may_be_signs = any("+" in m[0] or re.match(r"[\d$¥€£.]", text[m.end() :]) for m in marks)
        is_counting = len(numbers) != 1 and numbers == list(range(1, len(numbers) + 1))
        if may_be_signs or not is_counting or len({m[1] for m in marks}) > 1:
            return text
        lines: list[str] = []
        for line in text.split("\n"):
            plain = re.sub(LIST_MARK, "", line)
            lines += ["", plain] if plain != line and lines and lines[-1].strip() else [plain]
        return "\n".join(lines)

    return outside_code(reply, strip)


def without_heading_marks(reply: str) -> str:
    """In "# of users" and "# 1", the mark is a word."""
    mark = HEADING_MARK.replace("^", r"^(?! {0,3}# +[a-z\d])", 1)
    return outside_code(reply, lambda text: re.sub(mark, "", text))


REPAIRS: dict[str, Callable[[str], str]] = {
    "no-emoji": without_emoji,
    "no-lists": without_list_marks,
    "no-headings": without_heading_marks,
}


def _line_without_emoji(line: str) -> str:
    """Only ornaments go: those that open the line, or that close or follow a sentence."""
    spans = emoji_spans(re.sub(CODE_SPAN, lambda code: "_" * len(code[0]), line))
    symbols = [line[start:end] for start, end in spans]
    is_rating = len(set(symbols)) < len(symbols)
    if (
        not spans
        or is_rating
        or "|" in line
        or re.search(_SIGNS, "".join(symbols).replace("\u200d", ""))
    ):
        return line
    ends = [0, *(end for _, end in spans)]
    pieces = [line[a:b] for a, b in zip(ends, [*(s for s, _ in spans), len(line)], strict=True)]
    kept = pieces[0]
    for number, after in enumerate(pieces[1:], 1):
        rest = "".join(pieces[number:])
        opens = not re.search(r"[^\W\d]", kept) and re.match(r"[\s*]*(?!is |means )\w", rest)
        follows = re.search(r"[.!?。！？～~][\s*]*$", kept)
        closes = re.match(r"[\s*]*(?:[.!,。！，]|$)", rest) and re.search(r"\w", kept)
        if not (opens or follows or (closes and not re.search(_AFTER_A_LINK, kept))):
            return line
        kept = kept.rstrip(" ") + after.lstrip(" ") if closes else kept + _joined(kept, after)
    return kept


def _joined(before: str, after: str) -> str:
    return after.lstrip(" ") if not before or before[-1] in " *" else after
