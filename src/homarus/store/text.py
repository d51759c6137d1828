"""Reading, measuring and comparing text, in Chinese and English alike."""

import codecs
import os
import re
import unicodedata
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from homarus.errors import HomarusError

T = TypeVar("T")

HAN = "\u3400-\u9fff\uf900-\ufaff"
CJK = HAN + "\u3040-\u30ff\uac00-\ud7af"
MAX_FILE_BYTES = 64 * 2**20
ENCODINGS = {
    "utf-16-le": "UTF-16",
    "utf-16-be": "UTF-16",
    "gb18030": "GBK (GB18030)",
    "cp932": "Shift-JIS (cp932)",
    "cp1252": "cp1252",
}
ENCODING_LOG = "homarus-encodings"

_MEANINGFUL = (
    r"[^\W_]+|(?<=\d)[.:/-](?=\d)|(?<![\w-])-(?=\d)"
    r"|[+#<>=$€£¥%\u2600-\u27bf\U0001f000-\U0001faff]"
)
_SENTENCE_END = (
    r"(?<=\n)|(?<=[。！？；])(?![。！？”」）\n])"
    r"|(?<=[.!?] )(?<!\b[A-Z]\. )(?<!\b(?:Mr|Ms|Dr|St|vs)\. )(?<!\b(?:Mrs|e\.g|i\.e|a\.m|p\.m)\. )"
)
_parsed: dict[tuple[Path, Callable[[str], Any]], tuple[str, Any]] = {}


class Document(NamedTuple):
    """A file's text with "\\n" line ends, and how to save it the way its owner did."""

    text: str
    encoding: str = "utf-8"
    newline: str = "\n"
    bom: str = ""
    name: str = "The file"
    damaged: bytes = b""
    """The file, if it is UTF-8 with stray bytes. Its text has U+FFFD in their place."""

    def encode(self, text: str) -> bytes:
        """Lines that are as they were keep their bytes."""
        saved = self.bom + text.replace("\n", self.newline)
        if self.encoding != "utf-8":
            try:
                return saved.encode(self.encoding)
            except UnicodeEncodeError as error:
                raise HomarusError(
                    f"{self.name} is read as {ENCODINGS[self.encoding]}, which cannot hold "
                    f"“{saved[error.start]}”, so it was not changed. Save it as UTF-8."
                ) from None
        data = saved.encode("utf-8", "replace")
        for line in self.damaged.splitlines():
            if (read := line.decode(errors="replace").encode()) != line:
                data = data.replace(read, line, 1)
        return data


def decode(data: bytes, name: object = "") -> Document:
    """A file with a `name` is reported on `ENCODING_LOG` if it is not plain UTF-8."""
    text = data.decode(errors="replace")
    document = Document(text, name=str(name or "The text"))
    if stray := text.count("\ufffd") - data.count("\ufffd".encode()):
        if is_damaged_utf8(text):
            document = document._replace(damaged=data)
        else:
            from charset_normalizer import from_bytes

            match = from_bytes(data, cp_isolation=["utf_16", "gb18030", "cp932", "cp1252"]).best()
            if match is None:
                raise _not_text(document.name)
            encoding = match.encoding
            if encoding == "utf_16":
                encoding = "utf-16-be" if data.startswith(codecs.BOM_UTF16_BE) else "utf-16-le"
            text, document = "\ufeff" * match.bom + str(match), document._replace(encoding=encoding)
    if "\0" in text:
        raise _not_text(document.name)
    if stray and name:
        import logging

        logging.getLogger(ENCODING_LOG).info("%s", encoding_remark(document))
    if text.startswith("\ufeff"):
        text, document = text[1:], document._replace(bom="\ufeff")
    # A file with mixed line ends keeps them, so that an edit changes no other byte.
    if "\r\n" in text and text.count("\r\n") == text.count("\n"):
        return document._replace(text=text.replace("\r\n", "\n"), newline="\r\n")
    if "\r" in text and "\n" not in text:
        return document._replace(text=text.replace("\r", "\n"), newline="\r")
    return document._replace(text=text)


def is_damaged_utf8(replaced: str) -> bool:
    """Stray bytes among as many good characters are damage, and not another encoding."""
    stray = replaced.count("\ufffd")
    # Two bytes of GBK or Shift-JIS often pass for a character between Latin-1 and Vietnamese.
    return stray <= len(
        re.findall("[\xa0-\u017f\u0400-\u045f\u1e00-\ufffc\U0001f000-\U0001faff]", replaced)
    )


def encoding_remark(document: Document) -> str:
    """Empty for plain UTF-8."""
    if document.damaged:
        line = document.text.partition("\ufffd")[0].count("\n") + 1
        return f"{document.name} is read as UTF-8, but has a stray byte in line {line}."
    if document.encoding == "utf-8":
        return ""
    taken = ENCODINGS[document.encoding]
    return (
        f"{document.name} is not UTF-8, and is read as {taken}. If that is wrong, save it as UTF-8."
    )


def _not_text(name: str) -> HomarusError:
    return HomarusError(
        f"{name} is not text in UTF-8, UTF-16, GBK, Shift-JIS or cp1252. Save it as UTF-8."
    )


def read_bytes(path: Path) -> bytes | None:
    """None if the file does not exist."""
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise HomarusError(f"{path} is over {MAX_FILE_BYTES >> 20} MiB. Split it.")
        return path.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return None


def read_text(path: Path) -> str:
    """A missing file reads as empty."""
    return decode(read_bytes(path) or b"", path).text


def stamp(path: str | Path) -> str:
    """Changes whenever the file does. Empty if there is no file."""
    try:
        stat = os.stat(path)  # noqa: PTH116  (scans pass thousands of plain strings)
    except (FileNotFoundError, NotADirectoryError):
        return ""
    return f"{stat.st_ino}:{stat.st_size}:{stat.st_mtime_ns}:{stat.st_ctime_ns}"


def read_parsed(path: Path, parse: Callable[[str], T]) -> T:
    """`parse(read_text(path))`, kept until the file changes. Callers must not alter the result."""
    current = stamp(path)
    known = _parsed.get((path, parse))
    if known is None or known[0] != current:
        known = _parsed[path, parse] = (current, parse(read_text(path)))
    result: T = known[1]
    return result


def tokens(text: str) -> int:
    """An estimate from UTF-8 bytes. Counting characters would halve Chinese."""
    return (len(text.encode("utf-8", "replace")) + 3) // 4


def clip(text: str, max_tokens: int) -> str:
    """The start of the text, with an ellipsis if any was cut."""
    if tokens(text) <= max_tokens:
        return text
    return (
        text.encode("utf-8", "replace")[: max(max_tokens * 4 - 3, 0)].decode(errors="ignore") + "…"
    )


def ends(text: str, max_tokens: int) -> str:
    """The start and the end of the text, with an ellipsis between them if any was cut."""
    if tokens(text) <= max_tokens:
        return text
    data, half = text.encode("utf-8", "replace"), max_tokens * 2
    return f"{data[:half].decode(errors='ignore')} […] {data[-half:].decode(errors='ignore')}"


def one_line(text: str) -> str:
    return " ".join(re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", " ", text).split())


def json_line(value: object) -> str:
    """JSON that `one_line` leaves as it is."""
    import json

    written = json.dumps(value, ensure_ascii=False)
    return re.sub(r"(?<= ) |[^\S ]|[\x7f-\x9f]", lambda found: f"\\u{ord(found[0]):04x}", written)


def wording(text: str) -> str:
    """Equal for texts that differ only in case, spacing and punctuation.

    Marks that change a meaning stay: "1.5" is not "15", and "C++" is not "C#".
    """
    folded = unicodedata.normalize("NFKC", text).casefold()
    return "".join(re.findall(_MEANINGFUL, folded))


def is_chinese(text: str) -> bool:
    """Whether to answer this text in Chinese. English terms are common inside Chinese."""
    return len(re.findall(f"[{HAN}]", text)) > len(re.findall("[A-Za-z]+", text))


def sentences(text: str) -> list[str]:
    """Pieces that join to the text again. A line's end also ends a sentence."""
    return [piece for piece in re.split(_SENTENCE_END, text) if piece]


def storable(text: str) -> str:
    """Without the lone surrogates that JSON can carry and UTF-8 cannot."""
    return text.encode("utf-8", "replace").decode()


def digest(text: str) -> str:
    import hashlib  # a hook that needs no digest should not pay for loading it

    return hashlib.sha256(text.encode("utf-8", "replace")).hexdigest()


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def slug(text: str) -> str:
    """A file name for a title, in any script. Empty if the title has no letter or digit."""
    return "-".join(re.findall(r"[^\W_]+", text.casefold()))[:60].strip("-")


def new_id(prefix: str) -> str:
    return f"{prefix}-{os.urandom(4).hex()}"
