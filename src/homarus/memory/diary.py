"""The diary: what was done and decided, which files were made, and what is still open.

Its lines stand in the daily log, `memory/YYYY-MM-DD.md`, among the records of what was learned.
"""

import re
from collections.abc import Iterable, Iterator, Sequence, Set
from datetime import date
from itertools import groupby
from typing import Literal, NamedTuple

from homarus.language import is_chinese
from homarus.store import clock, evidence, queue
from homarus.store.cache import read_or_warn
from homarus.store.evidence import Evidence
from homarus.store.folders import originals
from homarus.store.home import Workspace
from homarus.store.names import DIARY, Source
from homarus.store.transaction import Transaction
from homarus.text import items, quotes
from homarus.text.strings import clip, digest, one_line, tokens

LINE_TOKENS = 80
DAYS_OPEN = 30
"""After that, an item that nobody has closed is no longer listed as open."""
MOST_OPEN = 12
LATEST_LINES = 6
LineKind = Literal["done", "files", "open", "closed"]
_LABELS = {
    "done": ("", ""),
    "files": ("Wrote ", "写了 "),
    "open": ("Open: ", "待办："),
    "closed": ("Settled: ", "已了结："),
}


class DiaryLine(NamedTuple):
    id: str
    date: str
    text: str
    """It starts with the time, if Homarus wrote it."""
    kind: str
    """A `LineKind`, "asked" for a message that no capable model has read, or else "note"."""
    source: str = ""
    closes: str = ""

    def __str__(self) -> str:
        return f"- {self.date} {self.text}"

    @property
    def turn(self) -> str:
        return Source.parse(self.source).turn


def subject_of(line: str) -> str:
    """Of a line that Homarus wrote: its words without the time, and without the label "Open"."""
    return line.partition(" ")[2].removeprefix(_LABELS["open"][0]).removeprefix(_LABELS["open"][1])


def write(
    files: Transaction,
    workspace: Workspace,
    kind: LineKind,
    text: str,
    said: Evidence,
    closes: str = "",
    about: str = "",
) -> None:
    """Under the day of `said`. Writing the same line again changes nothing."""
    text = clip(one_line(text), LINE_TOKENS * (2 if kind == "files" else 1))
    line_id = DIARY + digest(f"{said.source} {kind} {text if kind != 'done' else ''}")[:8]
    meta = [("id", line_id), ("source", said.source), ("kind", kind), ("closes", closes)]
    if text and line_id not in files.read(evidence.log_path(workspace.root, said)):
        line = _LABELS[kind][is_chinese(about or text)] + text + (f" (“{about}”)" if about else "")
        evidence.log_line(files, workspace.root, line, meta, said)


def of_days(workspace: Workspace, days: Iterable[date]) -> list[DiaryLine]:
    wanted = sorted({day.isoformat() for day in days})
    return _with_unread(workspace, wanted) if wanted else []


def latest(workspace: Workspace) -> list[DiaryLine]:
    """Where the work stands: the last lines, however long ago, and all that is open."""
    unread = {turn.time[:10] for turn in queue.unread(workspace)}
    lines: list[DiaryLine] = []
    for day in sorted({*_days(workspace), *unread}, reverse=True)[:DAYS_OPEN]:
        lines[:0] = (line for line in _with_unread(workspace, [day]) if line.kind != "open")
        if len(lines) >= LATEST_LINES:
            break
    return [*lines[-LATEST_LINES:], *still_open(workspace)]


def still_open(workspace: Workspace) -> list[DiaryLine]:
    since = clock.days_ago(DAYS_OPEN)
    lines = [line for day in _days(workspace) if day >= since for line in _written(workspace, day)]
    closed = {line.id if re.match(r"\[[xX]\]", line.text) else line.closes for line in lines}
    found = [line for line in lines if line.kind == "open" and line.id not in closed]
    return _visible(workspace, found)[-MOST_OPEN:]


def fitting(lines: Sequence[DiaryLine], room: int, skip: Set[str]) -> list[DiaryLine]:
    """The last that fit, without those of the turns in `skip`."""
    kept = []
    for line in reversed(lines):
        if not (line.turn and line.turn in skip) and (size := tokens(f"{line}\n")) <= room:
            kept.append(line)
            room -= size
    return kept[::-1]


def _days(workspace: Workspace) -> list[str]:
    return [path.stem for path in originals(workspace.root / "memory", "????-??-??.md")]


def _written(workspace: Workspace, day: str) -> list[DiaryLine]:
    """With what the owner wrote there, and without the records of what was learned."""
    return [
        DiaryLine(i.id("n"), day, i.text, i.get("kind", "note"), i.get("source"), i.get("closes"))
        for i in read_or_warn(workspace.root / "memory" / f"{day}.md", items.parse)
        if not i.get("id").startswith("d-")
    ]


def _with_unread(workspace: Workspace, days: Sequence[str]) -> list[DiaryLine]:
    written = [line for day in days for line in _written(workspace, day)]
    noted = {line.turn for line in written}
    unread = [line for line in _unread(workspace, days) if line.turn not in noted]
    lines = _visible(workspace, [*written, *unread])
    return sorted(lines, key=lambda line: (line.date, line.text[:5] if line.source else ""))


def _unread(workspace: Workspace, days: Sequence[str]) -> Iterator[DiaryLine]:
    """Until a capable model has read a conversation, its first and last message stand for it."""
    turns = sorted(queue.unread(workspace, days), key=lambda turn: (turn.session, turn.time))
    for _, group in groupby(turns, lambda turn: (turn.session, turn.time[:10])):
        first, *rest = group
        for turn in (first, *rest[-1:]):
            if words := clip(one_line(quotes.own_words(turn.text)), LINE_TOKENS // 2):
                text = f"{turn.time[11:16]} {('Asked: ', '提出：')[is_chinese(words)]}{words}"
                yield DiaryLine("", turn.time[:10], text, "asked", turn.evidence("").source)


def _visible(workspace: Workspace, lines: list[DiaryLine]) -> list[DiaryLine]:
    hidden = queue.hidden_turns(workspace) if lines else set()
    return [line for line in lines if line.turn not in hidden]
