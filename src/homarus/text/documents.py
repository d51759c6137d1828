"""PDF and Office files as text, for every way in.

Each is converted by `converter.py` in a process of its own. The libraries are native code, and a
crash, a hang or a hunger for memory must end there. PDFium is not thread-safe either.
"""

import json
import re
import sys
import threading
from collections.abc import Callable, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

from homarus.errors import HomarusError, log
from homarus.language import Phrase, say
from homarus.text import limits
from homarus.text.encodings import decode

SUFFIXES = (
    ".pdf", ".doc", ".docx", ".docm", ".xls", ".xlsx", ".xlsm", ".xlsb", ".ppt", ".pptx", ".pptm",
    ".ppsx", ".odt", ".ods", ".odp", ".rtf", ".epub",
)  # fmt: skip
START_BYTES = 1024
"""How much of a file `is_document` needs."""
TEXTS_KEPT = 8
_SIGNATURE = (
    rb"(?s)(?:\xef\xbb\xbf)?\s*%PDF-\d|\{\\rtf|\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"
    # A ZIP, by the name of its first member.
    rb"|PK\x03\x04.{26}(?:\[Content_Types\]|_rels/|docProps/|customXml/|mimetype"
    rb"|(?:word|xl|ppt)/[\w/.]*\.xml)"
)

_converted: dict[bytes, dict[str, Any]] = {}
"""The latest few by a hash of their bytes, so that reading on does not convert a file again."""
_converting = threading.Semaphore(4)
_keeping = threading.Lock()


class DocumentError(HomarusError):
    """It names only the file and the cause, so whoever sent the file may be told."""


def is_listed(name: str) -> bool:
    """Whether a file in a folder is named like one. Office marks an open file with "~$NAME"."""
    return name.lower().endswith(SUFFIXES) and not name.startswith("~$")


def is_document(start: bytes, name: object = "") -> bool:
    """By content. The name counts only for what is not text either, and so is a damaged one."""
    start = start[:START_BYTES]
    is_binary = b"\0" in start and not start.startswith((b"\xff\xfe", b"\xfe\xff"))
    is_named = is_listed(str(name)) and (is_binary or not start or b"\n%PDF-" in start)
    return is_named or re.match(_SIGNATURE, start) is not None


def is_document_file(path: Path) -> bool:
    with path.open("rb") as file:
        return is_document(file.read(START_BYTES), path.name)


def check_size(name: object, size: int) -> None:
    if size > limits.FILE_BYTES:
        raise _over(name, say("{} MiB", limits.FILE_BYTES >> 20))


def text_of(
    data: bytes,
    name: object,
    tell: Callable[[str], object] | None = None,
    patience: float = limits.SECONDS,
) -> str:
    """Of a document or a text file. It blocks, so call it in a thread.

    `tell` hears of scanned pages, which the text names too. A `patience` below the limit ends in
    `TimeoutError`, which is no fault of the file.
    """
    if not is_document(data, name):
        return decode(data, name).text
    check_size(name, len(data))
    if not data:
        raise _refusal(name, "empty")
    found = _outcome(data, patience)
    if "fault" in found:
        raise _refusal(name, found["fault"])
    if not found["scans"]:
        return str(found["text"])
    remark = Phrase(
        "{} is partly a scan. These pages have no text layer, and are not read: {}.",
        name,
        _ranges(found["scans"]),
    )
    if tell:
        tell(say("{}", remark))
    return f"[{remark}]\n\n{found['text']}"


def _outcome(data: bytes, patience: float) -> dict[str, Any]:
    import hashlib  # a hook loads this module with recall, and seldom meets a new document
    import subprocess

    key = hashlib.sha256(data).digest()
    if found := _converted.get(key):
        return found
    try:
        with _converting:
            done = subprocess.run(
                [sys.executable, "-P", "-m", "homarus.text.converter"],
                input=data,
                capture_output=True,
                timeout=min(patience, limits.SECONDS),
                check=False,
            )
    except subprocess.TimeoutExpired:
        if patience < limits.SECONDS:
            raise TimeoutError from None
        return {"fault": "time"}
    if done.returncode:
        log.debug("The converter ended with %s: %r", done.returncode, done.stderr[-500:])
        return {"fault": "crash"}
    outcome: dict[str, Any] = json.loads(done.stdout)
    with _keeping:
        _converted[key] = outcome
        if len(_converted) > TEXTS_KEPT:
            del _converted[next(iter(_converted))]
    return outcome


def _refusal(name: object, fault: limits.Fault) -> DocumentError:
    match fault:
        case "scan":
            return DocumentError(
                "{} is a scan or holds only pictures: it has no text layer. Run OCR on it first.",
                name,
            )
        case "locked":
            return DocumentError("{} is locked with a password. Save a copy without one.", name)
        case "empty":
            return DocumentError("{} is empty: it holds no text.", name)
        case "damaged":
            return DocumentError(
                "{} is damaged, or is no kind of document that can be read. Save it again.", name
            )
        case "crash":
            return DocumentError(
                "{} crashed its reader: it is damaged, or takes over {} GiB of memory. "
                "Save it again, or split it.",
                name,
                limits.MEMORY_BYTES >> 30,
            )
        case "pages":
            return _over(name, say("{:,} pages", limits.PAGES))
        case "unpacked":
            return _over(name, say("{} MiB when unpacked", limits.UNPACKED_BYTES >> 20))
        case "text":
            return _over(name, say("{} MiB of text", limits.TEXT_BYTES >> 20))
        case "structure":
            return _over(name, say("too many cells or elements"))
        case "time":
            return _over(name, say("{} seconds to read", limits.SECONDS))


def _over(name: object, limit: str) -> DocumentError:
    return DocumentError("{} is over the limit for a document ({}). Split it.", name, limit)


def _ranges(numbers: Sequence[int]) -> str:
    """As in "2, 5-9"."""
    runs = ([n for _, n in run] for _, run in groupby(enumerate(numbers), lambda x: x[1] - x[0]))
    return ", ".join(f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs)
