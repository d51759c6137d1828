"""A long text in parts that each fit a number of tokens, and that join to the text again."""

import re
from collections.abc import Iterator, Sequence

from homarus.text.strings import good_cut

PASSAGE_TOKENS = 250
_MARK = r"(?m)^(\[(?:Page|Slide|Sheet) \d.*\])$"


def part_at(text: str, offset: int, room: int) -> str:
    """From a character on, as much as fits. It ends with a line or a sentence if it can."""
    size = max(room, 1) * 4
    fits = len(text[offset : offset + size].encode(errors="replace")[:size].decode(errors="ignore"))
    part = text[offset : offset + fits]
    return part if offset + fits >= len(text) else part[: good_cut(part)]


def shares(sizes: Sequence[int], room: int) -> list[int]:
    """Equal shares of the room, except that what a small one leaves goes to the larger."""
    given = [0] * len(sizes)
    for done, place in enumerate(sorted(range(len(sizes)), key=sizes.__getitem__)):
        given[place] = min(sizes[place], room // (len(sizes) - done))
        room -= given[place]
    return given


def passages(text: str) -> Iterator[str]:
    """For searching: single lines, each led by the mark of its page, slide or sheet."""
    marks_and_bodies = ["", *re.split(_MARK, text)]
    for mark, body in zip(marks_and_bodies[::2], marks_and_bodies[1::2], strict=True):
        offset = 0
        while part := part_at(body, offset, PASSAGE_TOKENS):
            offset += len(part)
            if part.strip():
                yield " ".join(f"{mark} {part}".split())
