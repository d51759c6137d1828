"""How many parameters a model has, by its GGUF file or by its name. 0 means unknown."""

import math
import mmap
import re
import struct
from pathlib import Path

_IN_NAME = re.compile(
    r"""(?<![a-z\d])(?<!\d\.)  # not the A3B of 30B-A3B, which counts only the active experts
    (?: (?:(?P<experts>\d+)x|e)? (?P<billions>(?<=-)\d_\d|\d+(?:\.\d+)?)b  # 8x7b, e4b, 1_6b, 1.7b
      | (?P<millions>\d{2,3})m  # 135M, but not 1M, which is a window
    )(?![a-z\d])""",
    re.IGNORECASE | re.VERBOSE,
)
_STRING, _ARRAY = 8, 9
_WIDTHS = {0: 1, 1: 1, 2: 2, 3: 2, 4: 4, 5: 4, 6: 4, 7: 1, 10: 8, 11: 8, 12: 8}
"""In bytes, of GGUF's other types of value."""
_LOOKUP_TABLE = b"per_layer_token_embd.weight"
"""Gemma's E models leave it out of their stated size, because it does no computing."""


def from_name(name: str) -> int:
    sizes = [0.0]
    for found in _IN_NAME.finditer(name):
        if found["millions"]:
            sizes.append(int(found["millions"]) * 1e6)
        else:
            billions = float(found["billions"].replace("_", "."))
            sizes.append(int(found["experts"] or 1) * billions * 1e9)
    return round(max(sizes))


def from_file(path: Path) -> int:
    """Adds up the tensors' shapes. They come after the vocabulary, so keep the result.

    `gguf.GGUFReader` would import numpy and take seconds to build an array for every token.
    """
    try:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            return _Header(data).parameters()
    except (OSError, ValueError, KeyError, OverflowError, RecursionError, struct.error):
        return 0  # loading it will say what is wrong


class _Header:
    def __init__(self, data: mmap.mmap) -> None:
        self.data = data

    def parameters(self) -> int:
        if self.data.read(4) != b"GGUF" or self._number("<I") not in (2, 3):
            return 0
        tensors, settings = self._number(), self._number()
        for _ in range(settings):
            key, kind = self._string(), self._number("<I")
            if key != b"split.count":
                self._skip(kind, 1)
            elif int.from_bytes(self.data.read(_WIDTHS[kind]), "little") > 1:
                return 0  # the other tensors are in other files
        total = 0
        for _ in range(tensors):
            name, dimensions = self._string(), self._number("<I")
            if dimensions > 4:
                return 0
            shape = [self._number() for _ in range(dimensions)]
            self.data.seek(12, 1)  # its type and its offset
            if name != _LOOKUP_TABLE:
                total += math.prod(shape)
        return total

    def _number(self, layout: str = "<Q") -> int:
        number: int = struct.unpack(layout, self.data.read(struct.calcsize(layout)))[0]
        return number

    def _string(self) -> bytes:
        return self.data.read(self._number())

    def _skip(self, kind: int, count: int) -> None:
        if kind == _STRING:
            for _ in range(count):
                self.data.seek(self._number(), 1)
        elif kind == _ARRAY:
            for _ in range(count):
                self._skip(self._number("<I"), self._number())
        else:
            self.data.seek(_WIDTHS[kind] * count, 1)
