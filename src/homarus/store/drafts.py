"""Drafts: files that an agent wrote, so that the owner's changes show, and replies turned down.

A changed file is queued for learning as a turn of its own, with the draft as the reply before it.
"""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from homarus.errors import EXPECTED
from homarus.store import clock, queue
from homarus.store.disk import read_text, stamp
from homarus.store.home import Home, Workspace
from homarus.store.names import new_id
from homarus.store.transaction import Transaction
from homarus.text.likeness import likeness, words_of

MOST_WATCHED = 200
DAYS_WATCHED = 30
LARGEST_BYTES = 200_000
ALIKE = 0.1
"""Even a heavy rewrite has this share of its terms in common with the draft."""


class WrittenFile(NamedTuple):
    path: str
    agent: str
    session: str
    turn: str
    time: str
    stamp: str
    text: str
    edited: bool = False
    """Whether the owner has changed it since."""


def watch(workspace: Workspace, path: Path, session: str, turn: str) -> None:
    """Note a file as the agent has just left it."""
    home = workspace.home
    draft = WrittenFile(str(path), workspace.name, session, turn, clock.instant(), "", "")
    _save(home, _as_it_is(home, draft))
    home.state.run(
        "DELETE FROM drafts WHERE time < ? OR rowid IN"
        " (SELECT rowid FROM drafts ORDER BY time DESC LIMIT -1 OFFSET ?)",
        *(clock.days_ago(DAYS_WATCHED), MOST_WATCHED),
    )


def queue_edits(home: Home) -> None:
    """Queue each change since the last look, for the agent that wrote the file."""
    for draft in _changed(home):
        now = _as_it_is(home, draft)
        is_edit = now.text.split() != draft.text.split()
        is_old = draft.time < clock.days_ago(DAYS_WATCHED)
        if is_edit and (is_old or likeness(words_of(now.text), words_of(draft.text)) < ALIKE):
            now = now._replace(text="")  # it has become another file, which is not ours to read
        is_owners = is_edit and bool(now.text) and not _came_by_git(home, draft)
        with home.state.atomic():
            if draft in _written(home, "path = ?", draft.path):  # or another process was quicker
                _save(home, now._replace(edited=draft.edited or is_edit))
                if is_owners:
                    queue.add_edit(Workspace(home, draft.agent), _as_turn(draft, now.text))


def accept_changes(home: Home) -> None:
    """After a tool has run: whatever has changed meanwhile is not the owner's doing."""
    for draft in _changed(home):
        _save(home, _as_it_is(home, draft))


def latest(workspace: Workspace, most: int) -> list[WrittenFile]:
    """The agent's own, and those that the team shares."""
    shared = f"{workspace.home.shared_context}/"
    return _written(
        workspace.home, "agent = ? OR instr(path, ?) = 1", workspace.name, shared, most=most
    )


def paths(workspace: Workspace) -> dict[str, str]:
    """Of the same files as `latest`, each with the conversation that wrote it."""
    sql = "SELECT path, session FROM drafts WHERE agent = ? OR instr(path, ?) = 1"
    shared = f"{workspace.home.shared_context}/"
    return dict(workspace.state.run(sql, workspace.name, shared).fetchall())


def written_in(workspace: Workspace, turn: str) -> list[WrittenFile]:
    return _written(workspace.home, "turn = ?", turn, most=MOST_WATCHED)


def reject(files: Transaction, rejected_turn: str, in_turn: str) -> None:
    files.also(
        "INSERT OR IGNORE INTO rejected VALUES (?, ?, ?)", files.agent, rejected_turn, in_turn
    )


def rejected(workspace: Workspace) -> set[str]:
    """The turns whose replies were turned down, and the files that still hold such a draft.

    A file is named as recall names it. One that the owner has edited holds their version.
    """
    run, home = workspace.state.run, f"{workspace.home.root}/"
    turns = {turn for (turn,) in run("SELECT previous_turn FROM rejected")}
    sql = (
        "SELECT path FROM drafts WHERE turn IN (SELECT previous_turn FROM rejected) AND NOT edited"
    )
    return turns | {path.removeprefix(home) for (path,) in run(sql)}


def _written(home: Home, condition: str, *parameters: object, most: int = 1) -> list[WrittenFile]:
    sql = f"SELECT * FROM drafts WHERE {condition} ORDER BY time DESC LIMIT ?"
    return [WrittenFile(*row) for row in home.state.run(sql, *parameters, most)]


def _changed(home: Home) -> Iterator[WrittenFile]:
    for path, known in home.state.run("SELECT path, stamp FROM drafts").fetchall():
        if _stamp(path) != known:
            yield from _written(home, "path = ?", path)


def _stamp(path: str) -> str:
    """A file that has become unreadable must not stop every turn."""
    with suppress(OSError):
        return stamp(path)
    return ""


def _as_it_is(home: Home, draft: WrittenFile) -> WrittenFile:
    """One that is missing or empty, as in the middle of being saved, keeps its text."""
    path, now, text = Path(draft.path), _stamp(draft.path), ""
    with suppress(*EXPECTED):
        if path.is_file() and not path.is_symlink() and path.stat().st_size <= LARGEST_BYTES:
            text = home.redact(read_text(path))
    return draft._replace(stamp=now, text=text if text.strip() else draft.text)


def _save(home: Home, draft: WrittenFile) -> None:
    if draft.text:
        home.state.run("INSERT OR REPLACE INTO drafts VALUES (?, ?, ?, ?, ?, ?, ?, ?)", *draft)
    else:
        home.state.run("DELETE FROM drafts WHERE path = ?", draft.path)


def _as_turn(draft: WrittenFile, version: str) -> queue.QueuedTurn:
    return queue.QueuedTurn(
        new_id("t"), draft.session, clock.instant(), version, "edit", previous_turn=draft.turn,
        previous_reply=draft.text, previous_steps=queue.with_step("", "write_file", draft.path),
    )  # fmt: skip


def _came_by_git(home: Home, draft: WrittenFile) -> bool:
    """A pull brings other people's words, and a checkout brings old ones."""
    import pygit2  # slow to load, and most turns find no changed file

    path = Path(draft.path)
    found = None if path.is_relative_to(home.root) else pygit2.discover_repository(path.parent)
    with suppress(pygit2.GitError, KeyError, ValueError):  # not committed
        if found and (repository := pygit2.Repository(found)).workdir:
            name = path.relative_to(repository.workdir).as_posix()
            if repository.status_file(name):
                return False
            commits = (repository[hunk.final_commit_id] for hunk in repository.blame(name))
            since = int(clock.parse(draft.time).timestamp())
            authors = (commit.peel(pygit2.Commit).author for commit in commits)
            own = repository.config.get_multivar("user.email")
            return {author.email for author in authors if author.time >= since} != {*[*own][-1:]}
    return False
