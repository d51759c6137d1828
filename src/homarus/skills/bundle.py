"""A skill's files in memory, read from a folder or a ZIP and checked before any is written."""

import hashlib
import io
import os
import re
import stat
import unicodedata
import zipfile
import zlib
from collections.abc import Iterable
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from homarus.errors import HomarusError
from homarus.language import say
from homarus.skills.catalog import FILE_NAMES
from homarus.store.transaction import Transaction

MAX_BYTES = 50 * 2**20
MAX_FILES = 2000
MAX_DEPTH = 16

_CLUTTER = frozenset(
    {".git", ".clawhub", ".clawdhub", ".env", ".venv", ".DS_Store"}
    | {"__MACOSX", "__pycache__", "node_modules"}
)
_SCRIPT = re.compile(
    r"(?i)(^|/)(scripts|bin|hooks)/"
    r"|\.(py|sh|bash|zsh|fish|[cm]?js|ts|rb|pl|php|lua|go|ps1|bat|cmd|exe|jar|applescript)$"
)


class BundledFile(NamedTuple):
    data: bytes
    executable: bool = False


Bundle = dict[str, BundledFile]
"""By path inside the skill."""


def main_file(bundle: Bundle) -> str:
    return next(name for name in FILE_NAMES if name in bundle)


def scripts(bundle: Bundle) -> list[str]:
    return sorted(
        name
        for name, file in bundle.items()
        if file.executable or file.data.startswith((b"#!", b"\x7fELF")) or _SCRIPT.search(name)
    )


def fingerprint(bundle: Bundle) -> str:
    lines = (f"{name}:{hashlib.sha256(bundle[name].data).hexdigest()}" for name in sorted(bundle))
    return hashlib.sha256("\n".join(lines).encode()).hexdigest()


def paths_in(root: Path) -> list[Path]:
    """Files and links, without version control, installed dependencies and secrets."""
    found = []
    for parent, folders, names in os.walk(root):
        folders[:] = sorted(set(folders) - _CLUTTER)
        links = [name for name in folders if Path(parent, name).is_symlink()]
        found += [Path(parent, name) for name in sorted({*names, *links} - _CLUTTER)]
        if len(found) > MAX_FILES:
            break
    return found


def from_folder(root: Path) -> Bundle:
    """A lone Markdown file reads as a folder with that file as its `SKILL.md`."""
    if root.is_file():
        paths = {FILE_NAMES[0]: root}
    else:
        paths = {path.relative_to(root).as_posix(): path for path in paths_in(root)}
    stats = {name: path.lstat() for name, path in paths.items()}
    _check([(name, s.st_mode, s.st_size) for name, s in stats.items()], root)
    return {
        name: BundledFile(path.read_bytes(), bool(stats[name].st_mode & stat.S_IXUSR))
        for name, path in paths.items()
    }


def from_zip(data: bytes, label: object, inside: str = "") -> Bundle:
    """The skill in an archive. `inside` chooses a folder, by the end of its path."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            entries = [(_safe_name(info.filename, label), info) for info in archive.infolist()]
            entries = [
                (name, info)
                for name, info in entries
                if not info.filename.endswith(("/", "\\")) and _CLUTTER.isdisjoint(name.split("/"))
            ]
            top = skill_folder((name for name, _ in entries), label, inside)
            chosen = [(name[len(top) :], info) for name, info in entries if name.startswith(top)]
            _check([(n, info.external_attr >> 16, info.file_size) for n, info in chosen], label)
            return {name: _extract(archive, info) for name, info in chosen}
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
        raise _refused(label, say("is not a ZIP archive that can be read ({})", error)) from None


def skill_folder(names: Iterable[str], label: object, inside: str = "") -> str:
    """The prefix of the one skill among these paths."""
    folders = [
        name.removesuffix(leaf) for name in names if (leaf := name.split("/")[-1]) in FILE_NAMES
    ]
    if inside := inside.strip("/").removeprefix("./").removesuffix("SKILL.md").strip("/."):
        folders = [folder for folder in folders if f"/{folder}".endswith(f"/{inside}/")]
    if not folders:
        raise _refused(label, say("has no SKILL.md{}", f" in {inside}" if inside else ""))
    top = min(folders, key=len)
    if not inside and not all(folder.startswith(top) for folder in folders):
        listed = ", ".join(sorted(folder.rstrip("/") for folder in folders)[:12])
        raise HomarusError("{} holds several skills ({}). Choose one with --path.", label, listed)
    return top


def write(files: Transaction, root: Path, bundle: Bundle) -> None:
    for name, file in bundle.items():
        files.write_bytes(root / name, file.data, executable=file.executable)


def _extract(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> BundledFile:
    if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError(say("its compression is not deflate"))  # the others inflate without bound
    with archive.open(info) as file:
        data = file.read(info.file_size + 1)
    return BundledFile(
        data, bool(info.external_attr >> 16 & stat.S_IXUSR) or data.startswith(b"#!")
    )


def _safe_name(name: str, label: object) -> str:
    path = PurePosixPath(name.replace("\\", "/"))
    if path.is_absolute() or ".." in path.parts or re.match(r"[A-Za-z]:", name):
        raise _refused(label, say("has a path that leaves its folder ({!r})", name))
    return path.as_posix()


def _check(entries: list[tuple[str, int, int]], label: object) -> None:
    """From each file's name, mode and size."""
    if len(entries) > MAX_FILES:
        raise _refused(label, say("has over {:,} files", MAX_FILES))
    if sum(size for _, _, size in entries) > MAX_BYTES:
        raise _refused(label, say("is over {} MiB", MAX_BYTES >> 20))
    taken: dict[str, bool] = {}
    for name, mode, _ in entries:
        if stat.S_IFMT(mode) not in (0, stat.S_IFREG):
            raise _refused(label, say("has a link or special file ({!r})", name))
        parts = unicodedata.normalize("NFC", name).casefold().split("/")
        too_long = len(parts) > MAX_DEPTH or len(name.encode(errors="replace")) > 250
        if too_long or not name.isprintable() or ".git" in parts or name == ".":
            raise _refused(label, say("has a path that cannot be written ({!r})", name[:60]))
        for depth in range(1, len(parts) + 1):
            key, is_file = "/".join(parts[:depth]), depth == len(parts)
            if key in taken and (is_file or taken[key]):
                raise _refused(label, say("has two files at one path ({!r})", name))
            taken[key] = is_file


def _refused(label: object, cause: str) -> HomarusError:
    return HomarusError("{} {}, so nothing was written.", label, cause)
