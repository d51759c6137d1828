"""A text without its code blocks, and the measures of it that checks need."""

import re
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import groupby

from homarus.language import HAN, is_chinese
from homarus.text.markdown import CODE_SPAN, fenced_lines
from homarus.text.strings import fold

LIST_MARK = (
    r"(?m)^([ \t>]*)(?:[-*+][ \t]+(?![-* \t]*$)|[•●·][ \t]*|\d{1,3}(?:[.)][ \t]+|[、）](?!\d)))"
)
HEADING_MARK = r"(?m)^ {0,3}#{1,6}[ \t]+(?=\S)|(?<=\S)\n {0,3}={3,}[ \t]*$"
TABLE_RULER = r"(?m)^(?=[^\n]*\|)(?=[^\n]*-)[ \t|:-]{3,}$"
_SIGNS = (
    "[\u2000-\u2639\u263b-\u2727\u2729-\u2763\u2765-\u2bff\U0001f000-\U0001f2ff"
    "\U0001f500-\U0001f53d\U0001f7e0-\U0001f7f0👍👎🚫🚨🛑💯👈👉👆👇]"
)
"""Ticks, crosses, suits, arrows, digits, flags and coloured dots, which say something."""
_AFTER_A_LINK = r"(?i)(?:[:：=|/→—-]|\b(?:is|are|was|as|use|means|with|an?|the|i)|[是为用像我])\W*$"
"""What follows these words is the point of the sentence, as in "the symbol is 🎉"."""


class Prose:
    """Each measure is taken once. In a `raw` text, such as source code, nothing is exempt."""

    def __init__(self, reply: str, *, raw: bool = False) -> None:
        self.reply, self.raw = reply, raw
        parts = [(False, reply.replace("\r\n", "\n"))] if raw else list(_parts(reply))
        self.text = "\n".join(part for is_code, part in parts if not is_code)
        self.code = "\n".join(part for is_code, part in parts if is_code)

    @cached_property
    def without_spans(self) -> str:
        """Folded, and without inline code."""
        return self.folded if self.raw else re.sub(CODE_SPAN, " ", self.folded)

    @cached_property
    def folded(self) -> str:
        return fold(self.text)

    @cached_property
    def words(self) -> int:
        """As Chinese writers count: each character is one, and so is each foreign word."""
        unmarked = re.sub(LIST_MARK, "", self.text)
        spaced, characters = re.subn(f"[{HAN}\u3040-\u30ff]", " ", unmarked)
        pieces = re.split(r"[\s|—–，。、；：！？]+", spaced)
        return characters + sum(any(map(str.isalnum, piece)) for piece in pieces)

    @cached_property
    def characters(self) -> int:
        """Spaces count, except in Chinese."""
        return len(("" if is_chinese(self.text) else " ").join(self.text.split()))

    @cached_property
    def emoji(self) -> list[str]:
        text = self.text if self.raw else re.sub(CODE_SPAN, " ", self.text)
        return [text[start:end] for start, end in emoji_spans(text)]


def without_quotations(text: str, message: str) -> str:
    """The text without what it quotes from the user's message. The marks stay."""
    if not message:
        return text
    said = fold(message)

    def emptied(quotation: re.Match[str]) -> str:
        mark, words = quotation.group(1, 2) if quotation[1] else quotation.group(3, 4)
        inner = fold(words).strip('“”「」".。')
        is_theirs = inner and inner in said
        return quotation[0].replace(mark + words, mark, 1) if is_theirs else quotation[0]

    return re.sub(r'(?m)^( *>)(.+)$|(["“「『])([^"“”「」『』\n]{1,600})["”」』]', emptied, text)


def outside_code(reply: str, change: Callable[[str], str]) -> str:
    return "\n".join(part if is_code else change(part) for is_code, part in _parts(reply))


def _parts(reply: str) -> Iterator[tuple[bool, str]]:
    """Runs of lines, each with whether it is a code block, fenced or indented."""
    lines = reply.replace("\r\n", "\n").split("\n")
    code = fenced_lines(lines)
    in_list = False
    for number, line in enumerate(lines):
        if line.startswith(("    ", "\t")):
            opens = number > 0 and (not lines[number - 1].strip() or number - 1 in code)
            if opens and not in_list:
                code.add(number)
        elif line.strip() and number not in code:
            in_list = line[0] == " " or re.match(LIST_MARK, line) is not None
    for is_code, numbers in groupby(range(len(lines)), code.__contains__):
        yield is_code, "\n".join(lines[number] for number in numbers)


def emoji_spans(text: str) -> list[tuple[int, int]]:
    """Signs such as © and ↔ are emoji only when they ask to be drawn as one."""
    spans = []
    for run in re.finditer("[^\\s]?[\u20e3\u231a-\u2bff\ufe0f\u200d\U0001f000-\U000e007f]+", text):
        import emoji

        for found in emoji.emoji_list(run[0]):
            symbol = found["emoji"]
            drawn = emoji.EMOJI_DATA[symbol]["status"] <= emoji.STATUS["fully_qualified"]
            if drawn or len(symbol) > 1 or symbol >= "\u2600":
                spans.append((run.start() + found["match_start"], run.start() + found["match_end"]))
    return spans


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
