"""Rewriting the git history without something, and destroying the objects that held it."""

import dataclasses
import shutil
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path

import pygit2
from pygit2.enums import ObjectType, ReferenceType, SortMode

from homarus.store.history import Change


def rewrite(
    root: Path,
    cut_file: Callable[[str, bytes], bytes],
    cut_name: Callable[[str], str],
    gives_away: Callable[[str], bool],
) -> None:
    """Every change keeps its ID and date, even one that is left empty. Needs the write lock."""
    repository = pygit2.Repository(str(root / ".git"))

    @cache
    def rewritten(object_id: pygit2.Oid, name: str) -> pygit2.Oid:
        found = repository.get(object_id)
        if isinstance(found, pygit2.Blob):
            cut = cut_file(name, found.data)
            return object_id if cut == found.data else repository.create_blob(cut)
        if not isinstance(found, pygit2.Tree):
            return object_id
        builder = repository.TreeBuilder()
        for entry in found:
            name = entry.name or ""
            builder.insert(cut_name(name), rewritten(entry.id, name), entry.filemode)
        return builder.write()

    references = [r for r in repository.references.objects if r.type == ReferenceType.DIRECT]
    walker = repository.walk(repository.head.target, SortMode.TOPOLOGICAL | SortMode.REVERSE)
    for reference in references:
        walker.push(reference.peel(pygit2.Commit).id)
    commits: dict[pygit2.Oid, pygit2.Oid] = {}
    for commit in walker:
        tree, change, message = rewritten(commit.tree_id, ""), Change.of(commit), commit.message
        parents = [commits[parent] for parent in commit.parent_ids]
        emptied = bool(parents) and repository[parents[0]].peel(pygit2.Commit).tree_id == tree
        # A clipped summary may end with the start of the secret.
        clipped = "…" in change.summary and tree != commit.tree_id
        if gives_away(message) or clipped or (emptied and tree != commit.tree_id):
            sessions = tuple(map(cut_name, change.sessions))
            message = dataclasses.replace(
                change, summary="(forgotten)", sessions=sessions
            ).message()
        elif f"Change: {change.id}" not in message:
            message += f"\nChange: {change.id}\n"
        commits[commit.id] = repository.create_commit(
            None, commit.author, commit.committer, message, tree, parents
        )
    for reference in references:
        reference.set_target(commits[reference.peel(pygit2.Commit).id])
    repository.index.read_tree(repository.head.peel(pygit2.Commit).tree)
    repository.index.write()
    _keep_only(repository, list(commits.values()))


def contents(root: Path) -> Iterator[bytes]:
    """Every object in the repository, reachable or not, unpacked. Of a commit, its message."""
    repository = pygit2.Repository(str(root / ".git"))
    for object_id in repository.odb:
        kind, data = repository.odb.read(object_id)[:2]
        yield data.partition(b"\n\n")[2] if kind == ObjectType.COMMIT else data


def _keep_only(repository: pygit2.Repository, commits: list[pygit2.Oid]) -> None:
    """libgit2 has no gc. The new pack is in place before anything old is removed."""
    git = Path(repository.path)
    fresh = git / "homarus-journal" / "pack"
    fresh.mkdir(parents=True, exist_ok=True)
    builder = pygit2.PackBuilder(repository)
    for commit in reversed(commits):
        builder.add_recur(commit)
    builder.write(fresh)
    packs = git / "objects" / "pack"
    packs.mkdir(exist_ok=True)
    kept = [file.replace(packs / file.name) for file in sorted(fresh.iterdir(), reverse=True)]
    for old in sorted(set(packs.iterdir()) - set(kept)):
        old.unlink()
    for folder in (*git.glob("objects/??"), *git.glob("objects/info/*/"), git / "logs"):
        shutil.rmtree(folder, ignore_errors=True)
    for name in ("COMMIT_EDITMSG", "ORIG_HEAD", "objects/info/commit-graph", "objects/info/packs"):
        (git / name).unlink(missing_ok=True)
