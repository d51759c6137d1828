"""Listing and undoing changes."""

import json
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from homarus.errors import HomarusError
from homarus.store import clock, items, proposals
from homarus.store.echoes import turns_echoing
from homarus.store.history import Change, Edits, History
from homarus.store.home import Workspace
from homarus.store.revert import changed_since, plain_lines, revert
from homarus.store.secrets import REDACTED, Redactor
from homarus.store.text import clip, decode
from homarus.store.transaction import Transaction, exact_copies, redacted_copy
from homarus.store.transcripts import Transcript


class Undone(NamedTuple):
    id: str
    """Of the undo, which is a change too."""
    summary: str
    kept: list[str]
    """Lines that the change wrote and a later one altered. They stay as they are now."""
    redacted: list[str]
    """Files that lack a secret, which was deleted by hand and was never in the history."""

    def __str__(self) -> str:
        said = [self.summary]
        if lines := ", ".join(f"“{clip(text, 30)}”" for text in self.kept):
            said.append(f"But {lines} stays, as it was changed since. Undo that change too.")
        if names := ", ".join(self.redacted):
            said.append(f"The history keeps no secrets, so {names} has {REDACTED} in place of one.")
        return ". ".join(said)


def log(workspace: Workspace) -> Iterator[Change]:
    """This agent's changes and the home's own, newest first."""
    workspace.home.commit_hand_edits()
    changes = History(workspace.home.root).changes()
    return (change for change in changes if change.agent in ("", workspace.name))


def diff(workspace: Workspace, change_id: str) -> str:
    history = History(workspace.home.root)
    return history.diff(history.find(change_id))


def undone_by(changes: Iterable[Change]) -> dict[str, str]:
    """From newest-first changes: the ID of each that is undone now, and of what undid it."""
    undone: dict[str, str] = {}
    for change in changes:
        if change.undoes and change.id not in undone:
            undone[change.undoes] = change.id
    return undone


def undo(workspace: Workspace, change_id: str) -> Undone:
    """Revert one change and keep the later ones. The undo is a change too, and can be undone."""
    with workspace.transaction("") as files:
        history = files.history
        change = history.find(change_id)
        changes = list(history.changes())
        undone = undone_by(changes)
        if change.id in undone:
            raise HomarusError(f"{change.id} is already undone, by {undone[change.id]}.")
        if change == changes[-1] or change.summary.startswith("Add agent"):
            raise HomarusError(f"{change.id} set up the home or an agent; use `agents remove`.")
        position = changes.index(change)
        later = {c.id for c in changes[:position]}
        undone_since = [
            history.edits(c) for c in changes[position + 1 :] if undone.get(c.id) in later
        ]
        for learned in _learned_from_import(workspace, change, changes[:position], undone):
            for name, (before, after) in history.edits(learned).items():
                _revert_file(files, workspace.home.root / name, before, after, [])
        kept, redacted = _revert_files(files, change, undone_since)
        files.summary, files.undoes = f"Undo: {change.summary}", change.id
        files.agent = change.agent
        original, is_undo = _original(change, {c.id: c for c in changes})
        _hide_sources(files, original, hide=is_undo)
        if original.accepts:
            proposals.mark(files, original.accepts, "pending" if is_undo else "accepted")
    return Undone(files.id, files.summary, kept, redacted)


def _revert_files(
    files: Transaction, change: Change, undone_since: list[Edits]
) -> tuple[list[str], list[str]]:
    """Returns the lines that stay, and the files that come back without a secret."""
    root, redact = files.home.root, files.home.redact
    edits, programs = files.history.edits(change), files.history.programs_before(change)
    for source, target in change.moves:
        if (root / target).exists():
            files.relocate(root / target, root / source)
            moved = (f"{source}/", f"{target}/")
            edits = {name: pair for name, pair in edits.items() if not f"{name}/".startswith(moved)}
    copies = exact_copies(files.home, change.id)
    exact = {str(p.relative_to(copies)): p for p in copies.rglob("*") if p.is_file()}
    kept, redacted = [], []
    for name in {*edits, *exact}:
        path, (before, after) = root / name, edits.get(name, (None, None))
        current = files.read_bytes(path)
        with_secrets = [current] if current else []
        if name in exact:
            with_secrets.insert(0, exact[name].read_bytes())
            before = redacted_copy(with_secrets[0], redact)
        kept += _lines_changed_since(files, path, before, after)
        earlier = [later[name] for later in undone_since if name in later]
        _revert_file(files, path, before, after, earlier)
        if (result := files.read_bytes(path)) is not None and result != current:
            result = _unredacted(result, with_secrets, redact)
            runs = name in programs or (name in exact and os.access(exact[name], os.X_OK))
            files.write_bytes(path, result, executable=runs)
            mark = REDACTED.encode()
            is_by_hand = not change.agent and not change.undoes
            if is_by_hand and result.count(mark) > (current or b"").count(mark):
                redacted.append(name)
    return kept, redacted


def _unredacted(data: bytes, versions: list[bytes], redact: Redactor) -> bytes:
    """With the secrets that these versions of the file have, and the history has not."""
    for version in versions:
        masked = redacted_copy(version, redact)
        if masked == data:
            return version
        unchanged = set(masked.splitlines())
        for line in version.splitlines():
            if line not in unchanged:
                data = data.replace(redacted_copy(line, redact), line, 1)
    return data


def _original(change: Change, by_id: dict[str, Change]) -> tuple[Change, bool]:
    """The change at the start of a chain of undos, and whether one more takes it out of force."""
    is_undo = True
    while change.undoes in by_id:
        change, is_undo = by_id[change.undoes], not is_undo
    return change, is_undo


def _lines_changed_since(
    files: Transaction, path: Path, before: bytes | None, after: bytes | None
) -> list[str]:
    if path.suffix != ".md":
        return []
    old, new = (decode(data or b"", path).text for data in (before, after))
    lines = changed_since(old, new, files.home.redact(files.read(path)))
    return [i.text for i in items.parse("\n".join(lines)) if i.get("id")[:2] in ("f-", "r-")]


def _learned_from_import(
    workspace: Workspace, change: Change, later: list[Change], undone: dict[str, str]
) -> list[Change]:
    """The later changes that an import's conversations alone taught. They go with it."""
    sql = "SELECT id FROM queue WHERE agent = ? AND session IN (SELECT value FROM json_each(?))"
    rows = workspace.state.run(sql, change.agent, json.dumps(change.sessions))
    imported = {turn for (turn,) in rows}
    return [c for c in later if c.turns and c.id not in undone and imported.issuperset(c.turns)]


def _revert_file(
    files: Transaction,
    path: Path,
    before: bytes | None,
    after: bytes | None,
    earlier: list[tuple[bytes | None, bytes | None]],
) -> None:
    current, redact = files.read_bytes(path), files.home.redact
    if current is None:
        if after is None and before is not None:
            files.write_bytes(path, before)
        return
    is_unchanged = after in (current, redacted_copy(current, redact))
    if before is None and is_unchanged:
        files.delete(path)
        return
    if is_unchanged and before is not None and not earlier:
        files.write_bytes(path, before)
        return

    if path.suffix not in (".md", ".jsonl") and None in (before, after):
        return

    def text(data: bytes | None) -> str:
        return decode(data or b"", path).text

    if after is None:  # the file was deleted, and has been started again since
        kept = "" if path.suffix == ".jsonl" else plain_lines(text(before))
        files.write(path, revert(text(before), kept, text(current), (), redact))
    elif before is None and path.suffix != ".jsonl":
        # Without its first version, a later edit of a page or script would be a fragment.
        if (kept := plain_lines(text(after))).strip() != text(after).strip():
            files.write(path, revert(kept, text(after), text(current), (), redact))
    else:
        steps = [(text(b), text(a)) for b, a in earlier]
        files.write(path, revert(text(before), text(after), text(current), steps, redact))


def _hide_sources(files: Transaction, change: Change, *, hide: bool) -> None:
    """Keep an undone change's turns out of recall, or let them back in when it is redone."""
    if not hide:
        files.also("DELETE FROM hidden WHERE change = ?", change.id)
    for turn in change.turns if hide else ():
        files.also("INSERT OR IGNORE INTO hidden VALUES (?, ?, 0)", turn, change.id)
    for fact in _facts_written(files.history, change) if hide and not change.sessions else ():
        workspace = Workspace(files.home, change.agent)
        for asked, *_ in turns_echoing(workspace, fact.get("id"), fact.text):
            if clock.parse(asked.time or change.date) >= clock.parse(change.date):
                files.also("INSERT OR IGNORE INTO hidden VALUES (?, ?, 1)", asked.turn, change.id)
    for session in change.sessions:
        path = Transcript(Workspace(files.home, change.agent), session).path
        aside = path.parent / "undone" / change.id / path.name
        if hide:
            files.move(path, aside)
            files.also("DELETE FROM queue WHERE agent = ? AND session = ?", change.agent, session)
        elif not path.exists():
            files.move(aside, path)


def _facts_written(history: History, change: Change) -> list[items.Item]:
    added = [line[1:] for line in history.diff(change).split("\n") if line.startswith("+- ")]
    return [item for item in items.parse("\n".join(added)) if item.get("id")[:2] == "f-"]
