"""The one way to write: lock, commit hand edits, splice, replace, commit.

New contents are staged beside a journal. Once the journal's plan is in place the change has
happened: whoever opens the home next finishes it. Before that, nothing has changed.
"""

import dataclasses
import json
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pygit2

from homarus.errors import HomarusError
from homarus.store import files, folders
from homarus.store.history import Change, History, new_change, trackable_files
from homarus.store.secrets import Redactor
from homarus.store.text import Document, clip, decode, read_bytes, stamp

if TYPE_CHECKING:
    from homarus.store.home import Home


class Transaction:
    """Edits that land together when the `with` block ends, or not at all.

    Never `await` or call a model inside the block: every other writer waits for it.
    """

    def __init__(self, home: "Home", history: History, summary: str, agent: str) -> None:
        self.home = home
        self.history = history
        self.summary = summary
        self.agent = agent
        self.turns: list[str] = []
        """Turns that taught this change. Undoing it hides them from recall."""
        self.sessions: list[str] = []
        """Conversations that this change imported. Undoing it sets them aside."""
        self.undoes = ""
        self.accepts = ""
        """The proposal that this change applies. Undoing it makes that wait again."""
        self.id = ""
        """After the block: the ID of the change, or empty if nothing changed."""
        self._redact = home.redact
        self._stamps: dict[Path, str] = {}
        self._originals: dict[Path, bytes | None] = {}
        self._documents: dict[Path, Document] = {}
        self._edits: dict[Path, str | bytes | None] = {}
        self._executable: set[Path] = set()
        self._statements: list[tuple[str, tuple[object, ...]]] = []
        self._moves: list[tuple[str, str]] = []
        self._relocations: list[tuple[str, str]] = []

    @property
    def edited(self) -> set[Path]:
        return set(self._edits)

    def read(self, path: Path) -> str:
        """The text with this transaction's edits. A missing file reads as empty."""
        edit = self._edits.get(path, self._document(path).text)
        return decode(edit, path).text if isinstance(edit, bytes) else edit or ""

    def read_bytes(self, path: Path) -> bytes | None:
        """The file as this transaction would leave it. None if there would be no file."""
        return self._contents(path) if path in self._edits else self._original(path)

    def write(self, path: Path, text: str) -> None:
        """Saved in the file's own encoding and line ends, with new lines redacted."""
        self._document(path)
        self._edits[path] = text

    def edit(self, path: Path, splice: Callable[[str], str]) -> None:
        self.write(path, splice(self.read(path)))

    def write_bytes(self, path: Path, data: bytes, *, executable: bool = False) -> None:
        """Exactly these bytes, as for a skill's scripts. See `redacted_copy` for private files."""
        self._original(path)
        self._edits[path] = data
        if executable:
            self._executable.add(path)

    def delete(self, path: Path) -> None:
        self._original(path)
        self._edits[path] = None

    def move(self, source: Path, target: Path) -> None:
        """Move a file that is outside the history, such as a transcript, as part of the change."""
        self._moves.append((self._relative(source), self._relative(target)))

    def relocate(self, source: Path, target: Path) -> None:
        """Move a file or a folder with all that it holds. Undoing the change moves it back."""
        if target.is_symlink() or target.is_file() or any(target.glob("*")):
            raise HomarusError(f"{target} is in the way, so nothing was changed. Move it first.")
        self._relocations.append((self._relative(source), self._relative(target)))

    def also(self, sql: str, *parameters: object) -> None:
        """Update `state.sqlite` as part of the change. After a crash it may run twice."""
        self._statements.append((sql, parameters))

    def _original(self, path: Path) -> bytes | None:
        if path not in self._originals:
            self._stamps[path] = stamp(path)
            self._originals[path] = read_bytes(path)
        return self._originals[path]

    def _document(self, path: Path) -> Document:
        if path not in self._documents:
            self._documents[path] = decode(self._original(path) or b"", path)
        return self._documents[path]

    def _relative(self, path: Path) -> str:
        if ".." in path.parts or not path.is_relative_to(self.home.root):
            raise HomarusError(f"{path} is outside the home folder, so it was not changed.")
        return path.relative_to(self.home.root).as_posix()

    def _contents(self, path: Path) -> bytes | None:
        edit = self._edits[path]
        if not isinstance(edit, str):
            return edit
        document = self._documents[path]
        # A secret that the user typed into the file stays; we never add one.
        typed = set(document.text.split("\n"))
        runs = groupby(edit.split("\n"), typed.__contains__)
        parts = ("\n".join(run) if kept else self._redact("\n".join(run)) for kept, run in runs)
        return document.encode("\n".join(parts))

    def _would_be_lost(self, path: Path, original: bytes, new: bytes | None) -> bool:
        """Whether lines go that the history lacks, or has only with a secret struck out."""
        staying = set((new or b"").splitlines())
        going = [line for line in original.splitlines() if line not in staying]
        if not going:
            return False
        sql = "SELECT 1 FROM stamps WHERE (path, stamp) = (?, ?)"
        if not self.home.state.run(sql, self._relative(path), self._stamps[path]).fetchone():
            return True
        return not set(redacted_copy(original, self._redact).splitlines()).issuperset(going)

    def _stage(self) -> dict[str, Any] | None:
        contents = {path: self._contents(path) for path in self._edits}
        contents = {path: data for path, data in contents.items() if data != self._originals[path]}
        recorded = bool(contents or self._relocations or self.sessions or self.undoes)
        if not (recorded or self._statements or self._moves):
            return None
        # A commit now would bury the user's conflict, and aborting theirs would drop our change.
        if recorded and (cause := self.history.unfinished()):
            raise HomarusError(cause)
        change = dataclasses.replace(
            new_change(clip(self._redact(self.summary), 60)),
            agent=self.agent,
            turns=tuple(dict.fromkeys(self.turns)),
            sessions=tuple(self.sessions),
            undoes=self.undoes,
            accepts=self.accepts,
            moves=tuple(self._relocations),
        )
        self.home.journal.mkdir(exist_ok=True)
        for number, (path, data) in enumerate(contents.items()):
            if data is not None:
                mode = path.stat().st_mode & 0o777 if path.exists() else 0o600
                mode |= 0o100 if path in self._executable else 0
                files.write_synced(self.home.journal / str(number), data, mode)
        for path in contents:
            if stamp(path) != self._stamps[path]:
                raise HomarusError(f"{path} was edited at the same moment. Try again.")
        for path, data in contents.items():
            if (original := self._originals[path]) and self._would_be_lost(path, original, data):
                copy = exact_copies(self.home, change.id) / self._relative(path)
                files.replace(copy, original, mode=path.stat().st_mode & 0o700)
        return {
            "change": dataclasses.asdict(change) if recorded else None,
            "files": [[self._relative(path), data is not None] for path, data in contents.items()],
            "moves": self._moves,
            "statements": self._statements,
        }


@contextmanager
def transaction(home: "Home", summary: str, agent: str) -> Iterator[Transaction]:
    with files.lock(home.lock_path("write")):
        folders.check_links(home.root)
        plan_path = home.journal / "plan.json"
        try:
            history = History(home.root)
            if home.journal.exists():
                history.clear_leftovers()
                if plan_path.exists():
                    _carry_out(home, history, json.loads(plan_path.read_bytes()))
                shutil.rmtree(home.journal)
            if not history.unfinished():
                _commit_hand_edits(home, history)
            edits = Transaction(home, history, summary, agent)
            yield edits
            if plan := edits._stage():
                files.replace(plan_path, files.json_line(plan))
                _carry_out(home, history, plan)
                plan_path.unlink()
                edits.id = plan["change"]["id"] if plan["change"] else ""
        except pygit2.GitError as error:
            cause = f"The history in {home.root} cannot be written: {error}"
            kept = "; the change is kept for the next command" if plan_path.exists() else ""
            raise HomarusError(f"{cause}{kept}.") from None
        finally:
            if not plan_path.exists():
                shutil.rmtree(home.journal, ignore_errors=True)


def _carry_out(home: "Home", history: History, plan: dict[str, Any]) -> None:
    """Safe to repeat from any point."""
    for number, (name, exists) in enumerate(plan["files"]):
        path, staged = home.root / name, home.journal / str(number)
        if not exists:
            path.unlink(missing_ok=True)
            _remove_empty_folders(path.parent, home.root)
        elif staged.exists():
            path.parent.mkdir(0o700, parents=True, exist_ok=True)
            shutil.move(staged, path.resolve())
    for source, target in plan["moves"]:
        files.move(home.root / source, home.root / target)
    if plan["change"]:
        change, head = Change(**plan["change"]), history.head()
        names = [name for name, _ in plan["files"]]
        for source, target in change.moves:
            files.move(home.root / source, home.root / target)
            _remove_empty_folders((home.root / source).parent, home.root)
        if change.moves:
            names += _edited(home)
        if head is None or Change.of(head).id != change.id:
            _commit(home, history, names, change, empty=True)
    with home.state.atomic() as connection:
        for sql, parameters in plan["statements"]:
            connection.execute(sql, parameters)


def _commit_hand_edits(home: "Home", history: History) -> None:
    if history.head() is None:
        home.state.run("DELETE FROM stamps")
        _commit(home, history, [".gitignore"], new_change("Create the home"), empty=True)
    if edited := _edited(home):
        names = ", ".join(Path(name).name for name in edited[:3])
        more = f" and {len(edited) - 3} more" if len(edited) > 3 else ""
        _commit(home, history, edited, new_change(f"Edit by hand: {names}{more}"), empty=False)


def _edited(home: "Home") -> list[str]:
    """The files that are not as they were last committed."""
    known = dict(home.state.run("SELECT path, stamp FROM stamps").fetchall())
    present = {name: stamp(f"{home.root}/{name}") for name in trackable_files(home.root)}
    gone = [name for name in known if name not in present and not (home.root / name).exists()]
    return sorted([*gone, *(name for name in present if known.get(name) != present[name])])


def _commit(home: "Home", history: History, names: list[str], change: Change, empty: bool) -> None:
    home.journal.mkdir(exist_ok=True)  # tells the next process to clear git's locks, should we die
    redact = home.redact
    stamps = {name: stamp(home.root / name) for name in names}
    contents = {
        name: redacted_copy((home.root / name).read_bytes(), redact) if stamps[name] else None
        for name in names
    }
    history.commit(contents, change, empty=empty)
    with home.state.atomic() as connection:
        connection.executemany("INSERT OR REPLACE INTO stamps VALUES (?, ?)", stamps.items())
        connection.execute("DELETE FROM stamps WHERE stamp = ''")


def exact_copies(home: "Home", change_id: str) -> Path:
    """The folder that has, for undo, what a change took out and the history could not keep."""
    return home.root / "removed" / change_id


def redacted_copy(data: bytes, redact: Redactor) -> bytes:
    try:
        document = decode(data)
    except HomarusError:  # not text as a whole, but keys are ASCII
        return redact(data.decode("latin-1")).encode("latin-1")
    redacted = redact(document.text)
    return data if redacted == document.text else document.encode(redacted)


def _remove_empty_folders(folder: Path, root: Path) -> None:
    while folder.parent != root and folder.is_dir() and not folder.is_symlink():
        if any(folder.iterdir()):
            return
        folder.rmdir()
        folder = folder.parent
