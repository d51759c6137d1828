"""The process that `documents.py` starts: a file on its input, and JSON on its output.

A library is imported only for the kind of file that needs it.
"""

import io
import json
import re
import resource
import sys
import unicodedata
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import count
from typing import TYPE_CHECKING, Any

from homarus.text import limits

if TYPE_CHECKING:
    from python_calamine import CalamineWorkbook

STAMP_CHARACTERS = 40
"""A scanner's app may put this much text on a page, such as its own name."""
_OLE = b"\xd0\xcf\x11\xe0"
_SLIDE = "HomarusSlideStartsHere"
_SLIDE_STARTS = {
    r"ppt/slides/[^/]+\.xml": (
        rb"<p:spTree\b[^>]*>",
        f"<p:sp><p:txBody><a:p><a:r><a:t>{_SLIDE}</a:t></a:r></a:p></p:txBody></p:sp>",
    ),
    r"content\.xml": (
        rb"(?=<draw:page[\s/>])",
        f"<draw:page><draw:frame><draw:text-box><text:p>{_SLIDE}</text:p></draw:text-box>"
        "</draw:frame></draw:page>",
    ),
}
"""By the name of a part: where a slide starts in it, and a text box to put there."""


class _FaultError(Exception):
    def __init__(self, fault: limits.Fault) -> None:
        self.fault = fault


def convert(data: bytes) -> dict[str, Any]:
    """Has `text` and the numbers of the pages that are `scans`, or else a `fault`."""
    scans: list[int] = []
    try:
        is_pdf = b"%PDF-" in data[:1024] and not data.startswith((b"PK", _OLE, b"{"))
        text = _joined(_pdf(data, scans) if is_pdf else _office(data))
    except _FaultError as error:
        return {"fault": error.fault}
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError):
        return {"fault": "damaged"}
    if not re.search(r"(?m)^(?!\[(?:Page|Slide|Sheet) .*\]$).*\S", text):
        return {"fault": "scan" if scans or b"/media/image" in data else "empty"}
    return {"text": text, "scans": scans}


def _joined(pieces: Iterable[str]) -> str:
    text = bytearray()
    for piece in pieces:
        text += f"{piece}\n".encode(errors="replace")
        if len(text) > limits.TEXT_BYTES:
            raise _FaultError("text")
    return text.replace(b"\0", b"").decode().strip()


def _pdf(data: bytes, scans: list[int]) -> Iterator[str]:
    import pypdfium2
    from pypdfium2 import raw

    try:
        pdf = pypdfium2.PdfDocument(data)
        if len(pdf) > limits.PAGES:
            raise _FaultError("pages")
        for number, page in enumerate(pdf, 1):
            text = _tidied(page.get_textpage().get_text_bounded())
            is_scan = _is_scan(page, text)
            scans += [number] if is_scan else []
            yield f"[Page {number}{': a scan, not read' if is_scan else ''}]\n{text}\n"
            page.close()
    except pypdfium2.PdfiumError as error:
        is_locked = error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY)
        raise _FaultError("locked" if is_locked else "damaged") from None


def _tidied(text: str) -> str:
    """PDFium marks a word that a line's end divided, and fonts give radicals for characters."""
    text = text.replace("\r\n", "\n").replace("\x02", "").strip()
    return re.sub("[\u2f00-\u2fd5]", lambda found: unicodedata.normalize("NFKC", found[0]), text)


def _is_scan(page: Any, text: str) -> bool:
    from pypdfium2.raw import FPDF_PAGEOBJ_IMAGE, FPDF_PAGEOBJ_TEXT

    if not text:
        return any(drawn.type != FPDF_PAGEOBJ_TEXT for drawn in page.get_objects())
    if len(text) > STAMP_CHARACTERS:
        return False
    boxes = (image.get_bounds() for image in page.get_objects([FPDF_PAGEOBJ_IMAGE]))
    covered = sum((right - left) * (top - bottom) for left, bottom, right, top in boxes)
    return bool(covered > 0.7 * page.get_width() * page.get_height())


def _office(data: bytes) -> Iterator[str]:
    import anydoc

    if data.startswith(b"PK"):
        members = zipfile.ZipFile(io.BytesIO(data)).infolist()
        if sum(member.file_size for member in members) > limits.UNPACKED_BYTES:
            raise _FaultError("unpacked")
        names = {member.filename for member in members}
        if any(member.flag_bits & 1 for member in members) or "encrypted-package" in names:
            raise _FaultError("locked")
    # A locked .docx, .xlsx or .pptx is an OLE file of no known kind. Read as one, it says so.
    kind = anydoc.format_from_bytes(data) or "docx"
    if kind in ("xlsx", "ods") and (book := _workbook(data)):
        yield from _sheets(book)
        return
    try:
        marked = _with_slide_starts(data) if kind in ("pptx", "odp") else data
        text = anydoc.to_markdown_bytes(marked, kind, ocr="reject")
    except anydoc.EncryptedError:
        raise _FaultError("locked") from None
    except anydoc.ResourceLimitError:
        raise _FaultError("structure") from None
    except anydoc.ConvertError:
        raise _FaultError("damaged") from None
    numbers = count(1)
    text = re.sub(f"(?m)^.*{_SLIDE}.*$", lambda _: f"[Slide {next(numbers)}]", text)
    # Markdown's escapes would hide a secret from redaction, and words from a search.
    yield re.sub(r"\\([\\`*_\[\]<>#~$&!])", r"\1", text)


def _with_slide_starts(data: bytes) -> bytes:
    """anydoc runs slides together, so each is given a first line that tells them apart."""
    packed, marked = zipfile.ZipFile(io.BytesIO(data)), io.BytesIO()
    with zipfile.ZipFile(marked, "w") as copy:
        for name in dict.fromkeys(packed.namelist()):
            part = packed.read(name)
            for names, (start, box) in _SLIDE_STARTS.items():
                if re.fullmatch(names, name):
                    part = re.sub(start, rb"\g<0>" + box.encode(), part)
            copy.writestr(name, part)
    return marked.getvalue()


def _workbook(data: bytes) -> "CalamineWorkbook | None":
    """anydoc refuses a long sheet, but only it can say why a workbook does not open."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        return CalamineWorkbook.from_filelike(io.BytesIO(data))
    except CalamineError:
        return None


def _sheets(book: "CalamineWorkbook") -> Iterator[str]:
    import python_calamine as calamine

    try:
        for number, sheet in enumerate(book.sheets_metadata):
            if sheet.typ != calamine.SheetTypeEnum.WorkSheet:
                continue
            is_shown = sheet.visible == calamine.SheetVisibleEnum.Visible
            yield f"\n[Sheet {number + 1}: {sheet.name}{'' if is_shown else ' (hidden)'}]"
            cells = book.get_sheet_by_index(number, load_merged_cells=False)
            for row in cells.iter_rows(preserve_errors=True):
                if row.count("") < len(row):
                    values = (x.value if isinstance(x, calamine.CellError) else x for x in row)
                    yield f"| {' | '.join(map(_cell, values)).rstrip('| ')} |"
    except calamine.CalamineError as error:
        raise _FaultError("structure" if "limit" in str(error) else "damaged") from None


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.0f}" if value.is_integer() else f"{value:.15g}"
    return " ".join(str(value).replace("|", "\\|").split())


if __name__ == "__main__":
    for limit, most in (
        (resource.RLIMIT_AS, limits.MEMORY_BYTES),
        (resource.RLIMIT_CPU, 2 * limits.SECONDS),  # for when the caller has been killed
        (resource.RLIMIT_CORE, 0),
    ):
        with suppress(ValueError):  # it is lower already, or macOS will not have it
            resource.setrlimit(limit, (most, most))
    json.dump(convert(sys.stdin.buffer.read()), sys.stdout)
