"""A text without its code blocks, and the measures of it that checks need."""

import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import groupby

from homarus.store.text import CJK, HAN, is_chinese

LIST_MARK = (
    r"(?m)^([ \t>]*)(?:[-*+][ \t]+(?![-* \t]*$)|[•●·][ \t]*|\d{1,3}(?:[.)][ \t]+|[、）](?!\d)))"
)
HEADING_MARK = r"(?m)^ {0,3}#{1,6}[ \t]+(?=\S)|(?<=\S)\n {0,3}={3,}[ \t]*$"
TABLE_RULER = r"(?m)^(?=[^\n]*\|)(?=[^\n]*-)[ \t|:-]{3,}$"
CODE_SPAN = r"``[^\n]+?``|`[^`\n]+`"

_FENCE = re.compile(r"[ \t>]*(?:(?:[-*+]|\d+[.)]) +)?(`{3,}(?=[^`]*$)|~{3,})")
_UNSPACED = f"{CJK}\u0e00-\u0e7f"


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


def fold(text: str) -> str:
    """For comparing: one case, one width, one kind of space and of apostrophe."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().replace("’", "'").split())


def contains(folded: str, phrase: str) -> bool:
    return occurrences(folded, phrase) > 0


def occurrences(folded: str, phrase: str) -> int:
    """How often the phrase occurs, as whole words in scripts that have them."""
    phrase, count = fold(phrase), 0
    start = folded.find(phrase) if phrase else -1
    while start >= 0:
        end = start + len(phrase)
        joined_before = _in_word(phrase[0]) and _in_word(folded[start - 1 : start])
        joined_after = _in_word(phrase[-1]) and _in_word(folded[end : end + 1])
        count += not (joined_before or joined_after)
        start = folded.find(phrase, start + 1)
    return count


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


def fenced_lines(lines: Sequence[str]) -> set[int]:
    """The lines of closed code fences. An unclosed one hides nothing."""
    inside: set[int] = set()
    start, fence = 0, ""
    for number, line in enumerate(lines):
        if not fence and (found := _FENCE.match(line)):
            start, fence = number, found[1]
        elif fence and (mark := line.strip(" \t\r>")).startswith(fence) and len(set(mark)) == 1:
            inside.update(range(start, number + 1))
            fence = ""
    return inside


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


def _in_word(character: str) -> bool:
    return character.isalnum() and not re.match(f"[{_UNSPACED}]", character)
