"""What makes two folders the same repository: a remote, or git data that they share."""

import re
from pathlib import Path
from typing import NamedTuple

import pygit2

from homarus.store.text import read_text

MOST_CLONES_OF_CLONES = 8
_ADDRESS = re.compile(r"(?!file:)(?=[^/]*:)(?:[\w+]+://)?(?:[^/]*@)?([^/:]+)(?::\d+(?=/))?[:/](.+)")
"""The host and the path, which are the same over HTTPS and SSH."""


class Checkout(NamedTuple):
    root: Path
    keys: tuple[str, ...]
    """Its git data, then that of each local repository that it was cloned from, then the remote."""
    main: Path
    """The folder that it is a worktree of, or itself. A bare repository is none."""
    origin: Path | None = None
    """The working folder that it was cloned from, if that is on this machine."""
    repository: pygit2.Repository | None = None

    @property
    def commit(self) -> str:
        if self.repository is None or self.repository.head_is_unborn:
            return ""
        return str(self.repository.head.target)

    def has(self, commit: str) -> bool:
        return self.repository is not None and commit in self.repository

    @property
    def title(self) -> str:
        """For a new project. The worktrees of a bare repository are named after branches."""
        data = Path(self.keys[0])
        if self.main != self.root or not (self.root / ".git").is_file() or "modules" in data.parts:
            return self.main.name
        return data.parent.name if data.name.startswith(".") else data.name.removesuffix(".git")


def is_remote(key: str) -> bool:
    return not key.startswith("/")


def at(root: Path) -> Checkout:
    if not (root / ".git").exists():
        return Checkout(root, (str(root),), root)
    link = read_text(root / ".git") if (root / ".git").is_file() else ".git"
    own = (root / link.removeprefix("gitdir:").strip()).resolve()
    data, repository = _shared_data(own), _opened(root)
    is_worktree = data != own and data.name == ".git"
    keys, origin, source = [str(data)], None, repository
    while source and len(keys) <= MOST_CLONES_OF_CLONES and (url := _remote_of(source)):
        if remote := _ADDRESS.fullmatch(url):
            keys.append(f"{remote[1]}/{remote[2].strip('/').removesuffix('.git')}".lower())
            break
        path = (Path(source.workdir or source.path) / url.removeprefix("file://")).resolve()
        if (cloned := _opened(path)) is None:
            keys.append(str(path if path.suffix == ".git" else path / ".git"))
            break
        source, key = cloned, str(_shared_data(Path(cloned.path).resolve()))
        if key in keys:  # each is the other's remote
            break
        keys.append(key)
        origin = origin or (Path(cloned.workdir).resolve() if cloned.workdir else None)
    return Checkout(root, tuple(keys), data.parent if is_worktree else root, origin, repository)


def _opened(path: Path) -> pygit2.Repository | None:
    try:
        return pygit2.Repository(str(path), pygit2.enums.RepositoryOpenFlag.NO_SEARCH)
    except pygit2.GitError:
        return None


def _shared_data(own: Path) -> Path:
    return own.parents[1] if own.parent.name == "worktrees" else own


def _remote_of(repository: pygit2.Repository) -> str:
    urls = {remote.name: remote.url or "" for remote in repository.remotes}
    return urls.get("origin") or next(iter(urls.values()), "")
