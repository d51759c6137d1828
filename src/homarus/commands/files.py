"""The files that an agent has written: listing, reading, and saving the owner's edits."""

import mimetypes
import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Literal, NamedTuple

from homarus.commands.result import Result, noted
from homarus.errors import HomarusError
from homarus.language import say
from homarus.store import clock, disk, drafts
from homarus.store.home import Workspace
from homarus.store.messages import IMAGE_TYPES
from homarus.store.proposals import StaleError
from homarus.text import documents
from homarus.text.encodings import decode
from homarus.text.secrets import REDACTED, SHORTEST_SECRET

MOST_LISTED = 5000
LARGEST_READ = 2**20
"""Of a text file that is shown or edited."""
_SKIPPED = ("node_modules", "__pycache__")


class WorkFile(NamedTuple):
    name: str
    """As `find` takes it: inside `work/`, starting with `shared-context/`, or else absolute."""
    path: Path
    size: int
    time: str
    stamp: str

    @property
    def image_type(self) -> str:
        """Empty for SVG, which can hold a script."""
        guessed = mimetypes.guess_type(self.name)[0] or f"image/{self.path.suffix[1:].lower()}"
        return guessed if guessed in IMAGE_TYPES else ""


class Opened(NamedTuple):
    file: WorkFile
    kind: Literal["text", "document", "image", "other"]
    text: str = ""
    locked: str = ""
    """Why it is not shown, or cannot be edited."""


def list_files(workspace: Workspace) -> Result[list[WorkFile]]:
    """The newest first."""
    roots = _roots(workspace)
    paths = [path for root in roots.values() for path in islice(_visible(root), MOST_LISTED)]
    paths += [path for path in _watched(workspace) if path.is_file()]
    found = {path: _described(roots, path) for path in paths}
    return Result(sorted(found.values(), key=lambda file: file.time, reverse=True))


def find(workspace: Workspace, name: str, session: str = "") -> WorkFile:
    """In its working folder or the shared one, or wherever else its own tools have written.

    A relative name is first taken as the `session`, which may have worked elsewhere, wrote it.
    """
    roots, watched, given = _roots(workspace), _watched(workspace), Path(name)
    if name.isprintable() and given.parts:
        own = [p for p, s in watched.items() if s == session and str(p).endswith(f"/{given}")]
        shared = [workspace.home.root / given] if given.parts[0] in roots else []
        for path in (*own, roots[""] / given, *shared):
            real = Path(os.path.realpath(path.expanduser() if name[:2] == "~/" else path))
            if _may_open(workspace, roots, real) or (real in watched and real.is_file()):
                return _described(roots, real)
    raise HomarusError("{} is not among the files that this agent has written.", name)


def open_file(workspace: Workspace, name: str, session: str = "") -> Result[Opened]:
    file = find(workspace, name, session)
    if file.image_type:
        return Result(Opened(file, "image"))
    try:
        if documents.is_document_file(file.path):
            documents.check_size(file.name, file.size)
            text = documents.text_of(file.path.read_bytes(), file.name)
            return Result(Opened(file, "document", _without_keys(workspace, text)))
        if file.size > LARGEST_READ:
            raise HomarusError(
                "It is over {} MiB, so it can only be downloaded.", LARGEST_READ >> 20
            )
        text = decode(file.path.read_bytes(), file.name).text
    except HomarusError as error:
        return Result(Opened(file, "other", locked=str(error)))
    if (shown := _without_keys(workspace, text)) != text:
        locked = say("It holds a stored key, which is hidden, so it cannot be edited here.")
        return Result(Opened(file, "text", shown, locked))
    return Result(Opened(file, "text", text))


def save_file(workspace: Workspace, name: str, text: str, *, seen: str) -> Result[None]:
    """The difference is queued for learning. `seen` is the stamp of the file as it was opened."""
    file, kind, _, locked = open_file(workspace, name).value
    if kind != "text" or locked:
        raise HomarusError("{} cannot be edited here.", name)
    if file.stamp != seen:
        raise StaleError("{} has changed in the meantime, so nothing was saved.", name)
    if file.path not in _watched(workspace) and file.path.is_relative_to(_roots(workspace)[""]):
        drafts.watch(workspace, file.path, "", "")  # a command wrote it, or it is an old one
    # Not in a transaction, where it would count as a change of ours and teach nothing.
    disk.replace(file.path, decode(file.path.read_bytes(), name).encode(text))
    drafts.queue_edits(workspace.home)
    return noted(say("Saved {}.", name))


def _roots(workspace: Workspace) -> dict[str, Path]:
    shared = workspace.home.shared_context
    return {"": workspace.work_folder().resolve(), shared.name: shared.resolve()}


def _watched(workspace: Workspace) -> dict[Path, str]:
    """Each with the conversation that wrote it. One that has become a link is left out."""
    shared = workspace.home.shared_context
    paths = {Path(path): session for path, session in drafts.paths(workspace).items()}
    return {
        path.resolve(): session
        for path, session in paths.items()
        if not path.is_symlink() and (path.is_relative_to(shared) or path.resolve() == path)
    }


def _may_open(workspace: Workspace, roots: dict[str, Path], path: Path) -> bool:
    root = next((root for root in roots.values() if path.is_relative_to(root)), None)
    if root is None or any(part[0] == "." for part in path.relative_to(root).parts):
        return False
    keys = workspace.home.config.env_path
    return os.path.isfile(path) and not (keys.exists() and path.samefile(keys))  # noqa: PTH113


def _visible(root: Path) -> Iterator[Path]:
    for folder, folders, names in os.walk(root):
        folders[:] = [name for name in folders if name[0] != "." and name not in _SKIPPED]
        paths = (Path(folder, name) for name in names if name[0] != "." and name.isprintable())
        yield from (path for path in paths if not path.is_symlink() and path.is_file())


def _described(roots: dict[str, Path], path: Path) -> WorkFile:
    inside = (
        Path(p, path.relative_to(root)) for p, root in roots.items() if path.is_relative_to(root)
    )
    status = path.stat()
    time = clock.at(status.st_mtime).isoformat()
    return WorkFile(str(next(inside, path)), path, status.st_size, time, disk.stamp(path))


def _without_keys(workspace: Workspace, text: str) -> str:
    """Only the home's own. What merely looks like a key is part of the owner's file."""
    for key in workspace.home.config.all_secrets():
        text = text.replace(key, REDACTED) if len(key) >= SHORTEST_SECRET else text
    return text
