"""Finding words in a text, however they are spaced, hyphenated or capitalised."""

import json
import re
from collections.abc import Iterable, Iterator

_TOKEN = r"\d+(?:[.:/]\d+)*|[A-Za-z]+|[^\W\d_A-Za-z]+|[+#@$€£¥%\u2600-\u27bf\U0001f000-\U0001faff]"
_BETWEEN = r"[\W_]{0,4}?"
SHORTEST_STEM = 6
"""A word this long is found with any ending. A shorter one must stand alone."""


class Phrases:
    def __init__(self, phrases: Iterable[str]) -> None:
        self.phrases = sorted({p.strip() for p in phrases if re.search(_TOKEN, p)}, key=len)[::-1]
        self._patterns = [(_hint(p), re.compile(_pattern(p), re.IGNORECASE)) for p in self.phrases]

    @property
    def hints(self) -> set[str]:
        """In lower case. A text that has none of these has none of the phrases."""
        return {hint for hint, _ in self._patterns}

    def found_in(self, text: str) -> bool:
        return next(self.spans(text), None) is not None

    def spans(self, text: str) -> Iterator[tuple[int, int]]:
        lower = text.lower()
        for hint, pattern in self._patterns:
            if hint in lower:
                yield from (found.span() for found in pattern.finditer(text))

    def clipped_spans(self, text: str) -> Iterator[tuple[int, int]]:
        """Titles and receipts end in "…" where they were cut, which may be inside a phrase."""
        for mark in re.finditer("…", text):
            before = text[: mark.start()]
            for phrase in self.phrases:
                start = before.rfind(phrase[: 16 if " " in phrase else 5], -len(phrase))
                if start >= 0 and phrase.startswith(before[start:]):
                    yield start, mark.end()


def codes(text: str) -> set[str]:
    """Words like a PIN, a password or an address, which give a secret away on their own."""
    found = re.findall(r"(?:\d{3,4} ){2,}\d{3,4}|[\w@.-]+", text, re.ASCII)
    return {
        word
        for word in (word.strip(".-") for word in found)
        if ("@" in word[1:] or (len(word) >= 4 and len(re.findall(r"\d", word)) >= 2))
        and not re.fullmatch(
            r"(19|20)\d\d([-.]\d\d?){0,2}|\d\d?[-.]\d\d?|\d+(0\d|st|nd|rd|th|[ap]m)", word
        )
    }


def unescaped(text: str) -> str:
    """With what the escapes of JSON stand for. A tool call's arguments are JSON within JSON."""

    def plain(found: re.Match[str]) -> str:
        return str(json.loads('"' + re.sub(r"\\+", r"\\", found[0]) + '"'))

    if "\\" not in text:
        return text
    # The text as it is comes too, as "C:\new" has no escape.
    return text + "\n" + re.sub(r"(?:(?<!\\)\\+(?:u[0-9a-fA-F]{4}|[nrt]))+", plain, text)


def is_distinctive(phrase: str) -> bool:
    """False for a short word or a small number, which anything may hold by chance."""
    return not re.fullmatch(r"[A-Za-z]{1,7}|[\d.:-]{1,7}|\d{4}-\d\d-\d\d|[^ -~]{1,2}", phrase)


def _is_long_number(phrase: str) -> bool:
    return re.fullmatch(r"[+(]?(?:\d[ .()-]{0,2}){9,}", phrase) is not None


def _hint(phrase: str) -> str:
    if _is_long_number(phrase):
        return str(re.findall(r"\d+", phrase)[-1][-2:])
    return str(max(re.findall(_TOKEN, phrase), key=lambda token: len(token.encode()))).lower()


def _pattern(phrase: str) -> str:
    if _is_long_number(phrase):
        return "[ .()-]{0,2}".join(re.findall(r"\d", phrase))
    tokens = re.findall(_TOKEN, phrase)
    pattern = _BETWEEN.join(map(re.escape, tokens))
    if re.fullmatch(r"\S+@\S+", phrase):
        return rf"(?<![A-Za-z0-9.]){re.escape(phrase)}(?!\.?[A-Za-z0-9])"
    if re.fullmatch(r"(?=.*\d)(?=.*[A-Za-z])[!-~]{6,}", phrase):  # a code, even within a word
        return pattern + r"(?!\d)" * phrase[-1].isdigit()
    first, last = tokens[0], tokens[-1]
    is_stem = last.isalpha() and len(last) >= SHORTEST_STEM
    before = "(?<![A-Za-z0-9])" if first.isascii() and first[0].isalnum() else ""
    after = "(?![A-Za-z0-9])" if last.isascii() and last[-1].isalnum() and not is_stem else ""
    return before + pattern + after
