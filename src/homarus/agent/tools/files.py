"""Reading, writing, listing and searching files."""

import asyncio
import difflib
import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Annotated

from homarus.agent.run import Run
from homarus.agent.tools import access, reading
from homarus.agent.tools.tool import tool
from homarus.errors import HomarusError
from homarus.language import say
from homarus.store import disk
from homarus.store.disk import read_bytes
from homarus.text import documents
from homarus.text.encodings import TextFile, decode
from homarus.text.secrets import REDACTED
from homarus.text.strings import clip

MOST_ENTRIES = 300
MOST_MATCHES = 100
MOST_FILES_SEARCHED = 20_000
LARGEST_SEARCHED = 2 * 2**20


@tool()
async def read_file(
    run: Run, path: str, line: Annotated[int, "first line, from 1"] = 1, offset: int = 0
) -> str:
    """Read a text, PDF or Office file."""
    return await asyncio.to_thread(reading.paged, run, await _text(run, path), offset, line=line)


@tool()
async def write_file(run: Run, path: str, content: str) -> str:
    """Create or replace a text file."""
    target = access.resolve(run, path)
    if access.check(run, target, writing=True) == "prompt" and target.exists():
        raise HomarusError("{} cannot be replaced whole. Use remember, or edit_file.", path)
    old = _document(target) if target.exists() else TextFile("")
    if REDACTED in content and run.workspace.home.redact(old.text) != old.text:
        raise HomarusError("{} holds a secret that this would overwrite. Use edit_file.", path)
    return await _save(run, target, old, content)


@tool()
async def edit_file(
    run: Run, path: str, old: Annotated[str, "exact text, found once"], new: str
) -> str:
    """Replace one passage of a text file."""
    target = access.resolve(run, path)
    if access.check(run, target, writing=True) == "dotfile":
        await _readable(run, path)  # even "not found" would tell what the file holds
    document = _document(target)
    # Only what the model has seen is searched, or a guess that matched would tell a secret.
    redact = run.workspace.home.redact
    seen = redact(document.text)
    if (found := seen.count(old) if old else 0) != 1:
        raise HomarusError("The old text must occur once in {}; it occurs {} times.", path, found)
    before, _, after = seen.partition(old)
    secrets = _struck_out(document.text, seen)
    first, inside = before.count(REDACTED), old.count(REDACTED)
    is_whole = first + inside + after.count(REDACTED) == len(secrets)
    if secrets and (not is_whole or new.count(REDACTED) not in (0, inside)):
        raise HomarusError("Keep each {} of the old text in the new one, or none.", REDACTED)
    if secrets and not new.count(REDACTED):
        del secrets[first : first + inside]
    text = _filled_in(before + new + after, secrets)
    if redact(text) != redact(before + new + after):
        raise HomarusError("This would uncover a secret. Keep the name before each {}.", REDACTED)
    return await _save(run, target, document, text)


@tool()
async def list_dir(run: Run, path: str = ".") -> str:
    """List a folder."""
    names = sorted(p.name + "/" * p.is_dir() for p in (await _readable(run, path)).iterdir())
    more = f"\n[{len(names) - MOST_ENTRIES} more]" if names[MOST_ENTRIES:] else ""
    return "\n".join(names[:MOST_ENTRIES]) + more


@tool()
async def search_files(
    run: Run, query: Annotated[str, "plain text, any case"], path: str = ".", glob: str = "*"
) -> str:
    """Find file names and lines that hold a text."""
    root, query = await _readable(run, path), query.casefold()
    if root.is_dir() or (root.is_file() and not documents.is_document_file(root)):
        found = _matches(run, root, query, glob)
    else:
        found = _matching_lines(run, path, await _text(run, path), query)
    matches = await asyncio.to_thread(list, islice(found, MOST_MATCHES))
    return "\n".join(matches) or "No matches."


async def _readable(run: Run, path: str) -> Path:
    target = access.resolve(run, path)
    if access.check(run, target, writing=False) == "dotfile":
        await run.require_approval(
            say("Read the hidden file {}?", target), tool="read_file", subject=str(target)
        )
    return target


async def _text(run: Run, path: str) -> str:
    """Of a file, or else of the attachment that has this address or name."""
    is_on_disk = access.resolve(run, path).exists()
    if not is_on_disk and (file := await asyncio.to_thread(reading.attached, run, path)):
        return file.text
    target = await _readable(run, path)
    if target.is_file() and documents.is_document_file(target):
        documents.check_size(path, target.stat().st_size)
        return await asyncio.to_thread(lambda: documents.text_of(target.read_bytes(), path))
    return _document(target).text


def _struck_out(text: str, seen: str) -> list[str]:
    """What each mark in the redacted text stands for."""
    first, *rest = seen.split(REDACTED)
    found, start = [], len(first)
    for number, piece in enumerate(rest, 1):
        end = len(text) - len(piece) if number == len(rest) else text.find(piece, start + 1)
        found.append(text[start:end])
        start = end + len(piece)
    return found


def _filled_in(seen: str, secrets: list[str]) -> str:
    pieces = seen.split(REDACTED, len(secrets))
    return "".join(piece + secret for piece, secret in zip(pieces, [*secrets, ""], strict=True))


def _document(path: Path) -> TextFile:
    if not path.is_file():
        raise HomarusError("{} is not a file.", path)
    if path.stat().st_size and documents.is_document_file(path):
        raise HomarusError("{} is a document, which text would destroy. Write a new file.", path)
    return decode(read_bytes(path) or b"", path)


async def _save(run: Run, path: Path, old: TextFile, text: str) -> str:
    if access.check(run, path, writing=True) != "free":
        diff = difflib.unified_diff(old.text.split("\n"), text.split("\n"), lineterm="", n=1)
        await run.require_approval("\n".join([say("Change {}?", path), *islice(diff, 2, None)]))
    if (_document(path).text if path.exists() else "") != old.text:
        raise HomarusError("{} changed in the meantime. Read it again.", path)
    is_scratch = path.is_relative_to(run.workspace.root / "work")
    if path.is_relative_to(run.workspace.home.root) and not is_scratch:
        with run.workspace.transaction(say("Write {}", path.name)) as change:
            change.write(path, text)
    else:
        disk.replace(path, old.encode(text), mode=0o666)
    return f"Wrote {path}."


def _matches(run: Run, root: Path, query: str, glob: str) -> Iterator[str]:
    unsearched = []
    for path in islice(_visible_files(root), MOST_FILES_SEARCHED):
        try:
            if (
                not path.match(glob or "*")
                or access.check(run, access.real(run, path), writing=False) != "free"
            ):
                continue
            is_document = path.is_file() and documents.is_document_file(path)
            is_searched = not is_document and path.stat().st_size <= LARGEST_SEARCHED
            text = _document(path).text if is_searched else ""
        except (HomarusError, OSError, RuntimeError):  # out of bounds, unreadable or not text
            continue
        name = os.path.relpath(path, run.folder)
        if query in path.name.casefold():
            yield name
        unsearched += [name] if is_document else []
        yield from _matching_lines(run, name, text, query)
    if unsearched:
        names = clip(", ".join(unsearched), 100)
        yield f"[{len(unsearched)} documents are searched only if given as the path: {names}]"


def _matching_lines(run: Run, name: str, text: str, query: str) -> Iterator[str]:
    if query in text.casefold():
        lines = enumerate(run.workspace.home.redact(text).split("\n"), 1)
        yield from (
            f"{name}:{n}: {clip(line.strip(), 60)}" for n, line in lines if query in line.casefold()
        )


def _visible_files(root: Path) -> Iterator[Path]:
    if root.is_file():
        yield root
    for folder, folders, names in os.walk(root):
        folders[:] = sorted(
            f for f in folders if f[0] != "." and f not in ("node_modules", "__pycache__")
        )
        yield from (Path(folder, name) for name in sorted(names))
