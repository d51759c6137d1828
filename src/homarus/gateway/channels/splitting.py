"""Cutting a long message into pieces that each stand alone."""

import re

LONGEST_PIECE = 4000
"""In UTF-16 units. Telegram takes 4,096, and a Feishu card 30 KB even if each unit is escaped."""
_FENCE = re.compile(
    r"^ {0,3}(`{3,9}(?=[^`\n]*$)|~{3,9})([\w+#.-]{0,30})(.*)", re.MULTILINE | re.ASCII
)
_ROOM_FOR_FENCE = 10


def first_piece(text: str) -> tuple[str, str]:
    """A piece and the rest. A code block that is cut is closed, and opened again in the rest."""
    if len(_head(text, LONGEST_PIECE)) == len(text):
        return text, ""
    head = _head(text, LONGEST_PIECE - _ROOM_FOR_FENCE)
    cuts = (
        at + len(mark)
        for mark in ("\n\n", "\n", "。", ". ", " ")
        if (at := head.rfind(mark, len(head) // 2)) > 0
    )
    cut = next(cuts, len(head))
    piece, rest = text[:cut], text[cut:]
    opening = None
    for fence in _FENCE.finditer(piece):
        if opening is None:
            opening = fence
        elif fence[1].startswith(opening[1]) and not (fence[2] + fence[3]).strip():
            opening = None
    if opening is None:
        return piece, rest
    return piece.removesuffix("\n") + f"\n{opening[1]}", f"{opening[1]}{opening[2]}\n{rest}"


def _head(text: str, units: int) -> str:
    """Half of an emoji at the end is left out."""
    return text[:units].encode("utf-16-le", "replace")[: units * 2].decode("utf-16-le", "ignore")
