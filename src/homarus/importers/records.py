"""JSON and JSON Lines as a stream of records, whatever their size and encoding."""

import codecs
import io
import json
import re
from collections.abc import Iterator
from itertools import count
from typing import IO, Any

from homarus.errors import HomarusError
from homarus.importers.tree import TreeFile
from homarus.store.disk import parse_record
from homarus.text.encodings import decode, is_damaged_utf8

Record = tuple[str, Any]
"""Its place in the file, and its value. None for one that is broken."""

SAMPLE_BYTES = 4 * 2**20
CHUNK = 2**20
LARGEST_RECORD = 64 * 2**20

_ARRAY = re.compile(r'\s*(?:\{\s*"conversations"\s*:\s*)?\[(?=\s*(?:[{\]]|null|$))')
_BETWEEN = re.compile(r"[\s,]*")
_DECODER = json.JSONDecoder(strict=False)


def read(entry: TreeFile) -> Iterator[Record]:
    """Yields nothing for a file that is not JSON."""
    encoding, head = _sampled(entry)
    lines = head.replace("\r", "\n").split("\n", 100)[:100]
    errors = "replace" if encoding == "utf-16" else "surrogateescape"
    with io.TextIOWrapper(entry.open(), encoding, errors) as stream:
        if _ARRAY.match(head):
            while stream.read(1) not in ("[", ""):
                pass
            yield from _values(entry, stream, in_array=True)
        elif any(line[:1] == "{" and parse_record(line) for line in lines):
            yield from _lines(entry, stream)
        elif head.lstrip().startswith("{"):
            yield from _values(entry, stream, in_array=False)


def _sampled(entry: TreeFile) -> tuple[str, str]:
    """The encoding, and the start of the text."""
    with entry.open() as file:
        sample = file.read(SAMPLE_BYTES)
    if sample.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16", sample.decode("utf-16", "replace")
    encoding = "utf-8-sig"
    if not is_damaged_utf8(sample.decode("utf-8", "replace").rstrip("\ufffd")):
        lines = b"\n".join(line for line in sample.split(b"\n") if not line.isascii())
        encoding = decode(lines[: lines.rfind(b'"') + 1] or lines, entry.path).encoding
    return encoding, sample[:CHUNK].decode(encoding, "replace")


def _lines(entry: TreeFile, stream: IO[str]) -> Iterator[Record]:
    for number in count(1):
        line = stream.readline(LARGEST_RECORD)
        if not line:
            return
        if len(line) == LARGEST_RECORD:
            raise _too_large(entry, f"line {number}")
        if line := line.strip(" \t\n\ufeff,"):
            try:
                line.encode()
                value = _DECODER.decode(line)
            except (ValueError, RecursionError):
                value = None
            yield f"line {number}", value


def _values(entry: TreeFile, stream: IO[str], in_array: bool) -> Iterator[Record]:
    """One value after another, holding no more of the file than the largest of them."""
    held, start, number = "", 0, 1
    while True:
        start = _BETWEEN.match(held, start).end()  # type: ignore[union-attr]
        if in_array and held.startswith("]", start):
            return
        try:
            value, start = _DECODER.raw_decode(held, start)
        except RecursionError:
            raise HomarusError("{} is nested too deeply to be an export.", entry.path) from None
        except ValueError as error:
            cause, at = getattr(error, "msg", str(error)), getattr(error, "pos", 0)
            if len(held) - at > 16 and not cause.startswith("Unterminated"):
                raise HomarusError(
                    "{} is not valid JSON in record {} ({}). Export it again.",
                    entry.path,
                    number,
                    cause,
                ) from None
            held, start = held[start:], 0
            if len(held) >= LARGEST_RECORD:
                raise _too_large(entry, f"record {number}") from None
            if more := stream.read(max(CHUNK, len(held))):
                held += more
            elif held or in_array:
                raise HomarusError(
                    "{} is truncated in record {}. Download it again.", entry.path, number
                ) from None
            else:
                return
        else:
            yield f"record {number}", value
            number += 1


def _too_large(entry: TreeFile, place: str) -> HomarusError:
    return HomarusError(
        "In {}, {} is over {} MiB. Split it.", entry.path, place, LARGEST_RECORD >> 20
    )
