"""A file, a folder or a ZIP as one list of files. Nothing is unpacked, and nothing is written."""

import io
import os
import re
import stat
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import datetime
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple

from homarus.errors import HomarusError
from homarus.language import say
from homarus.store import clock
from homarus.store.disk import MAX_FILE_BYTES
from homarus.text import documents
from homarus.text.encodings import decode

MOST_FILES = 200_000
MOST_BYTES = 32 * 2**30
HIGHEST_RATIO = 500
"""Text packs to a tenth or so. Only a ZIP made to fill a disk packs like this."""

_CONTENT = re.compile(r"\.md$|\.jsonl$|^conversations.*\.json$")
_CLUTTER = frozenset({"__MACOSX", "__pycache__", "node_modules", ".venv", "venv", ".DS_Store"})


class TreeFile(NamedTuple):
    path: PurePosixPath
    """Starts with the name of the folder or the ZIP, which may say what the files are."""
    size: int
    modified: float
    executable: bool
    open: Callable[[], IO[bytes]]

    def read(self) -> bytes:
        if self.size > MAX_FILE_BYTES:
            raise HomarusError("{} is over {} MiB. Split it.", self.path, MAX_FILE_BYTES >> 20)
        with self.open() as file:
            return file.read()

    def text(self) -> str:
        text = decode(self.read(), self.path).text
        return text.replace("\r\n", "\n").replace("\r", "\n").replace("\xa0", " ")

    def is_document(self) -> bool:
        with self.open() as file:
            return documents.is_document(file.read(documents.START_BYTES), self.path)


@contextmanager
def opened(path: Path) -> Iterator[list[TreeFile]]:
    """The files in order of path. An export that comes as several ZIPs has them opened too."""
    if not path.exists():
        raise HomarusError("There is no file or folder {}.", path)
    if not (path.is_dir() or path.is_file()):
        raise HomarusError("{} is a pipe or a device. Save it as a file and import that.", path)
    path = path.resolve()
    try:
        with ExitStack() as archives:
            top = PurePosixPath(path.name or "root")
            if path.is_dir():
                found = list(_walk(path, top))
            elif _is_zip(entry := _on_disk(path, top)):
                found = _unpacked(entry, archives)
            else:
                found = [entry._replace(path=(path.parent.name or "root") / top)]
            if not any(_CONTENT.search(entry.path.name) for entry in found):
                for entry in [e for e in found if e.path.suffix == ".zip"]:
                    found.remove(entry)
                    found += _unpacked(entry, archives)
            yield sorted(found, key=lambda entry: entry.path)
    except (zipfile.BadZipFile, zlib.error, EOFError, UnicodeDecodeError) as error:
        raise HomarusError(
            "{} is a truncated or damaged ZIP ({}). Download it again.", path.name, error
        ) from None


def _is_zip(entry: TreeFile) -> bool:
    with entry.open() as file:
        is_packed = file.read(4) in (b"PK\x03\x04", b"PK\x05\x06")
    return (is_packed and not entry.is_document()) or entry.path.suffix == ".zip"


def _on_disk(path: Path, name: PurePosixPath) -> TreeFile:
    status = path.stat()
    runs = bool(status.st_mode & stat.S_IXUSR)
    return TreeFile(name, status.st_size, status.st_mtime, runs, lambda: path.open("rb"))


def _walk(root: Path, top: PurePosixPath) -> Iterator[TreeFile]:
    """Links are left alone: one could lead anywhere. Of a repository, only its mark is listed."""
    count = 0
    for parent, folders, names in os.walk(root):
        place = top / Path(parent).relative_to(root)
        if ".git" in folders:
            yield TreeFile(place / ".git", 0, 0, False, io.BytesIO)
        folders[:] = [n for n in folders if n not in (*_CLUTTER, ".git") and n.isprintable()]
        for name in names:
            path = Path(parent, name)
            if name.isprintable() and path.is_file() and not path.is_symlink():
                yield _on_disk(path, place / name)
        if (count := count + len(names)) > MOST_FILES:
            raise HomarusError("{} holds over {:,} files. Import a part of it.", root, MOST_FILES)


def _unpacked(entry: TreeFile, archives: ExitStack) -> list[TreeFile]:
    def refused(cause: str) -> HomarusError:
        return HomarusError("{} {}, so nothing was imported.", entry.path, cause)

    try:
        archive = archives.enter_context(zipfile.ZipFile(archives.enter_context(entry.open())))
    except NotImplementedError as error:
        raise refused(say("is a kind of ZIP that cannot be read ({})", error)) from None
    members = [member for member in archive.infolist() if not member.filename.endswith("/")]
    size = sum(member.file_size for member in members)
    if len(members) > MOST_FILES:
        raise refused(say("is too large: it holds over {:,} files", MOST_FILES))
    if size > MOST_BYTES or size > max(MAX_FILE_BYTES, HIGHEST_RATIO * entry.size):
        raise refused(
            say("is too large: its {:,} bytes unpack to {:,} MiB", entry.size, size >> 20)
        )
    found = []
    for member in members:
        name, mode = PurePosixPath(_name_of(member)), member.external_attr >> 16
        if name.is_absolute() or ".." in name.parts:
            raise refused(say("has a path that leaves its folder ({!r})", member.filename))
        if member.flag_bits & 1:
            raise refused(say("has a password. Unpack it and import the folder"))
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise refused(say("has an unusual compression. Unpack it and import the folder"))
        if stat.S_ISLNK(mode) or not str(name).isprintable() or _CLUTTER.intersection(name.parts):
            continue
        runs, read = bool(mode & stat.S_IXUSR), partial(archive.open, member)
        time = _time_of(member) or entry.modified
        found.append(TreeFile(entry.path / name, member.file_size, time, runs, read))
    return found


def _name_of(member: zipfile.ZipInfo) -> str:
    """macOS and Chinese Windows write names in their own encoding without saying so."""
    name = member.filename
    if not member.flag_bits & 0x800 and not name.isascii():
        raw = name.encode("cp437", "replace")
        name = raw.decode("utf-8", "replace")
        name = raw.decode("gb18030", "replace") if "\ufffd" in name else name
    return name.replace("\\", "/")


def _time_of(member: zipfile.ZipInfo) -> float:
    try:
        return clock.local(datetime(*member.date_time)).timestamp()  # noqa: DTZ001
    except ValueError:
        return 0
