"""Rewriting the git history without something, and destroying the objects that held it."""

import dataclasses
import shutil
from collections.abc import Callable, Collection, Iterator
from functools import cache
from pathlib import Path

import pygit2
from pygit2.enums import ObjectType, ReferenceType, SortMode

from homarus.errors import HomarusError
from homarus.language import say
from homarus.store import disk
from homarus.store.history import FORGOTTEN, Change, History
from homarus.text.encodings import decode

Commits = dict[pygit2.Oid, pygit2.Oid]
"""From each commit as it was to the one that it has become."""

_STASHES = "logs/refs/stash"


def obstacle(root: Path) -> str:
    """Why the history cannot be rewritten now without harm to the user's own work, if it cannot."""
    history = History(root)
    if worktrees := history.repository.list_worktrees():
        return say(
            "{} has the git worktree {}, which a rewritten history would break. Nothing "
            "was erased. Use `git worktree remove` or `git worktree prune` first.",
            root,
            ", ".join(worktrees),
        )
    return history.unfinished()


def labels(root: Path) -> dict[str, str]:
    """The user's branches and tags, each with its name and message. No rewrite changes those."""
    repository = pygit2.Repository(str(root / ".git"))
    found = {}
    for reference in repository.references.objects:
        tag = repository.get(reference.target) if reference.type == ReferenceType.DIRECT else None
        message = tag.message if isinstance(tag, pygit2.Tag) else ""
        found[say("the git reference {}", reference.name)] = f"{reference.shorthand}\n{message}"
    return found


def rewrite(
    root: Path,
    cut_file: Callable[[str, bytes], bytes],
    cut_name: Callable[[str], str],
    gives_away: Callable[[str], bool],
) -> str:
    """Needs the write lock. Returns the first commit that was replaced, if one was.

    Every change keeps its ID and date, even one that is left empty. The user's branches, tags and
    stashes move to the new commits.
    """
    repository = pygit2.Repository(str(root / ".git"))

    @cache
    def rewritten(object_id: pygit2.Oid, name: str) -> pygit2.Oid:
        found = repository.get(object_id)
        if isinstance(found, pygit2.Blob):
            cut = cut_file(name, found.data)
            return object_id if cut == found.data else repository.create_blob(cut)
        if not isinstance(found, pygit2.Tree):
            return object_id
        entries = []
        for entry in found:
            path = f"{name}/{entry.name}".removeprefix("/")
            entries.append((renamed(path), rewritten(entry.id, path), entry.filemode))
        if entries == [(entry.name, entry.id, entry.filemode) for entry in found]:
            return object_id
        builder = repository.TreeBuilder()
        for new_entry in entries:
            builder.insert(*new_entry)
        return builder.write()

    @cache
    def renamed(path: str) -> str:
        return cut_name(path).rpartition("/")[2]

    references = [r for r in repository.references.objects if r.type == ReferenceType.DIRECT]
    stashes = _stashes(repository)
    walker = repository.walk(repository.head.target, SortMode.TOPOLOGICAL | SortMode.REVERSE)
    for tip in (
        *(_peeled(repository[r.target]) for r in references),
        *(repository[s[1]] for s in stashes),
    ):
        if isinstance(tip, pygit2.Commit):
            walker.push(tip.id)
    commits: Commits = {}
    # What is written now is only read again, to go into a pack. That is synced.
    pygit2.settings.enable_fsync_gitdir(False)
    try:
        for commit in walker:
            tree, parents = rewritten(commit.tree_id, ""), [commits[p] for p in commit.parent_ids]
            message = _message(repository, commit, tree, parents, gives_away)
            if (tree, parents, message) == (commit.tree_id, commit.parent_ids, commit.message):
                commits[commit.id] = commit.id
            else:
                commits[commit.id] = repository.create_commit(
                    None, commit.author, commit.committer, _with_id(message, commit), tree, parents
                )
        targets = {r.name: _moved(repository, repository[r.target], commits) for r in references}
    finally:
        pygit2.settings.enable_fsync_gitdir(True)
    packs = _pack(repository, [*reversed(commits.values()), *targets.values()])
    for reference in references:
        reference.set_target(targets[reference.name])
    if repository.head_is_detached:
        repository.set_head(commits[repository.head.peel(pygit2.Commit).id])
    _write_stashes(repository, stashes, commits, gives_away)
    repository.index.read_tree(repository.head.peel(pygit2.Commit).tree)
    repository.index.write()
    _keep_only(Path(repository.path), packs)
    _move_notes(repository, commits)
    return next((str(old) for old, new in commits.items() if old != new), "")


def texts(root: Path, hints: Collection[str]) -> Iterator[str]:
    """Every object, reachable or not, that has one of these lower-case texts. Of a commit, its
    message. Tags are among the `labels`."""
    if not hints:
        return
    repository = pygit2.Repository(str(root / ".git"))
    for object_id in repository.odb:
        kind, data = repository.odb.read(object_id)[:2]
        if kind == ObjectType.TAG:
            continue
        if kind == ObjectType.TREE:
            data = "\n".join(e.name or "" for e in repository[object_id].peel(pygit2.Tree)).encode()
        elif kind != ObjectType.BLOB:
            data = data.partition(b"\n\n")[2]
        try:
            text = decode(data).text
        except HomarusError:
            text = data.decode(errors="replace")
        if any(map(text.lower().__contains__, hints)):
            yield text


def _message(
    repository: pygit2.Repository,
    commit: pygit2.Commit,
    tree: pygit2.Oid,
    parents: list[pygit2.Oid],
    gives_away: Callable[[str], bool],
) -> str:
    change, is_ours = Change.of(commit), "\nChange: " in commit.message
    if not is_ours:
        return f"{FORGOTTEN}\n" if gives_away(commit.message) else commit.message
    was_empty = bool(parents) and commit.parents[0].tree_id == commit.tree_id
    is_empty = bool(parents) and repository[parents[0]].peel(pygit2.Commit).tree_id == tree
    if gives_away(change.summary) or (is_empty and not was_empty):
        return dataclasses.replace(change, summary=FORGOTTEN).message()
    return commit.message


def _with_id(message: str, commit: pygit2.Commit) -> str:
    """A commit that the user made is known by its hash, which is about to change."""
    trailer = f"\nChange: {Change.of(commit).id}\n"
    return message if trailer in message else f"{message.rstrip()}\n{trailer}"


def _peeled(found: pygit2.Object) -> pygit2.Object:
    return _peeled(found.get_object()) if isinstance(found, pygit2.Tag) else found


def _moved(repository: pygit2.Repository, found: pygit2.Object, commits: Commits) -> pygit2.Oid:
    """An annotated tag keeps its name, its author and its message."""
    if not isinstance(found, pygit2.Tag):
        return commits.get(found.id, found.id)
    target = _moved(repository, found.get_object(), commits)
    data = found.read_raw().replace(str(found.target).encode(), str(target).encode(), 1)
    return repository.odb.write(ObjectType.TAG, data)


def _move_notes(repository: pygit2.Repository, commits: Commits) -> None:
    """`git notes` files a note under the hash of its commit."""
    for name in [name for name in repository.references if name.startswith("refs/notes/")]:
        author = repository.references[name].peel(pygit2.Commit).author
        for note in list(repository.notes(name)):
            if (new := commits.get(note.annotated_id, note.annotated_id)) != note.annotated_id:
                repository.create_note(note.message, author, author, str(new), name, True)
                note.remove(author, author, name)


def _stashes(repository: pygit2.Repository) -> list[list[str]]:
    """Git keeps all but the newest in a log alone: the commit before, its own, and the rest."""
    log = Path(repository.path, _STASHES)
    lines = log.read_text("utf-8", "surrogateescape").splitlines() if log.exists() else []
    return [line.split(" ", 2) for line in lines]


def _write_stashes(
    repository: pygit2.Repository,
    stashes: list[list[str]],
    commits: Commits,
    gives_away: Callable[[str], bool],
) -> None:
    lines, before = [], "0" * 40
    for _, own, rest in stashes:
        author, _, title = rest.partition("\t")
        commit = str(commits[pygit2.Oid(hex=own)])
        lines.append(f"{before} {commit} {author}\t{FORGOTTEN if gives_away(title) else title}\n")
        before = commit
    if lines:
        disk.replace(
            Path(repository.path, _STASHES), "".join(lines).encode("utf-8", "surrogateescape")
        )


def _pack(repository: pygit2.Repository, wanted: list[pygit2.Oid]) -> list[Path]:
    """libgit2 has no gc, so what stays goes into a new pack before anything old is removed."""
    git = Path(repository.path)
    fresh, packs = git / "homarus-journal" / "pack", git / "objects" / "pack"
    fresh.mkdir(parents=True, exist_ok=True)
    builder = pygit2.PackBuilder(repository)
    for object_id in wanted:
        builder.add_recur(object_id)
    builder.write(fresh)
    packs.mkdir(exist_ok=True)
    return [file.replace(packs / file.name) for file in sorted(fresh.iterdir(), reverse=True)]


def _keep_only(git: Path, packs: list[Path]) -> None:
    for old in sorted(set((git / "objects" / "pack").iterdir()) - set(packs)):
        old.unlink()
    for folder in (*git.glob("objects/??"), *git.glob("objects/info/*/"), git / "rr-cache"):
        shutil.rmtree(folder, ignore_errors=True)
    logs = (path for path in git.glob("logs/**/*") if path.is_file() and path != git / _STASHES)
    names = (
        "COMMIT_EDITMSG",
        "ORIG_HEAD",
        "FETCH_HEAD",
        "objects/info/commit-graph",
        "objects/info/packs",
    )
    for path in (*logs, *(git / name for name in names)):
        path.unlink(missing_ok=True)
