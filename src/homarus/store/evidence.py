"""The words behind each fact, lesson and rule, in `memory/evidence/YYYY-MM.jsonl`.

The trail is in the history with the Markdown, so undo and forget cover it. It is split by
month so that a commit rewrites little.
"""

import json
import re
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Literal, NamedTuple

from homarus.store import clock
from homarus.store.cache import read_parsed
from homarus.store.disk import parse_record
from homarus.store.folders import originals
from homarus.store.names import Source, new_id
from homarus.store.transaction import Transaction
from homarus.text import items

TrailEvent = Literal["added", "reinforced", "superseded", "retired", "promoted", "outdated"]
"""An "outdated" step is an older statement that came to light after a newer one."""


class Evidence(NamedTuple):
    quote: str
    date: str
    source: str
    """`SESSION#TURN` for something said, or else the command or file that it came from."""
    inferred: bool = False
    """Whether the quote is a change that the owner made to a draft, and no words of theirs."""

    def to_json(self) -> dict[str, object]:
        return {name: value for name, value in self._asdict().items() if value is not False}

    @property
    def session(self) -> str:
        return Source.parse(self.source).session

    @property
    def turn(self) -> str:
        return Source.parse(self.source).turn


class TrailStep(NamedTuple):
    """One event in the life of a fact, lesson or rule, with its text from then on."""

    id: str
    event: TrailEvent
    text: str
    evidence: Evidence
    outdates: tuple[str, ...] = ()
    """Turns that repeat the version which this step ended."""


Trails = dict[str, list[TrailStep]]


def said_now(quote: str, source: str) -> Evidence:
    return Evidence(quote, clock.instant(), source)


def record(files: Transaction, folder: Path, *steps: TrailStep) -> None:
    """Add to the trail of a workspace, or of the `global` folder."""
    lines = [
        json.dumps(
            {"id": step.id, "event": step.event, "text": step.text, **step.evidence.to_json()}
            | ({"outdates": step.outdates} if step.outdates else {}),
            ensure_ascii=False,
        )
        for step in steps
    ]
    path = folder / "memory" / "evidence" / f"{clock.today()[:7]}.jsonl"
    files.write(path, "\n".join([*filter(None, files.read(path).split("\n")), *lines, ""]))
    files.turns += [step.evidence.turn for step in steps if step.evidence.turn]


def trail(folder: Path, entry_id: str) -> list[TrailStep]:
    """In the order recorded."""
    return [step for month in _months(folder, parse) for step in month.get(entry_id, ())]


def trails(folder: Path) -> Trails:
    every: Trails = {}
    for month in _months(folder, parse):
        for entry_id, steps in month.items():
            every.setdefault(entry_id, []).extend(steps)
    return every


def outdated_turns(folder: Path) -> dict[str, str]:
    """Turns that stated a version of something that has changed since, and its ID."""
    outdated: dict[str, str] = {}
    for entry_id in {changed for month in _months(folder, _changed) for changed in month}:
        steps = trail(folder, entry_id)
        ends = [n for n, step in enumerate(steps) if step.event in ("superseded", "retired")]
        earlier = [*steps[: max(ends, default=0)], *(s for s in steps if s.event == "outdated")]
        turns = [*(s.evidence.turn for s in earlier), *(t for s in steps for t in s.outdates)]
        outdated |= dict.fromkeys(filter(None, turns), entry_id)
    return outdated


def _months(folder: Path, read: Callable[[str], Trails]) -> list[Trails]:
    paths = originals(folder / "memory" / "evidence", "*.jsonl")
    return [read_parsed(path, read) for path in paths]


def parse(text: str) -> Trails:
    steps: Trails = {}
    for step in filter(None, map(_step_in, text.split("\n"))):
        steps.setdefault(step.id, []).append(step)
    return steps


@lru_cache(2**15)  # a month's file is parsed again after each line that it gains
def _step_in(line: str) -> TrailStep | None:
    found = parse_record(line)
    if not (found and found.keys() >= {"id", "event", "text", "quote", "date", "source"}):
        return None
    evidence = Evidence(found["quote"], found["date"], found["source"], "inferred" in found)
    outdates = tuple(found.get("outdates", ()))
    return TrailStep(found["id"], found["event"], found["text"], evidence, outdates)


def _changed(text: str) -> Trails:
    marked = re.compile('"event": "(?:superseded|retired|outdated)"').search
    return parse("\n".join(filter(marked, text.split("\n"))))


def add_to_log(
    files: Transaction, folder: Path, entry_id: str, text: str, evidence: Evidence
) -> None:
    """Record in the daily log that something was learned."""
    meta = [("id", new_id("d")), ("source", evidence.source), ("entry", entry_id)]
    log_line(files, folder, text, meta, evidence)


def log_line(files: Transaction, folder: Path, text: str, meta: items.Meta, said: Evidence) -> None:
    """Add a line to the log of the day on which the words were said."""
    line, title = items.render(f"{said.date[11:16]} {text}", meta), f"# {said.date[:10]}\n"
    files.edit(log_path(folder, said), lambda log: items.add(log or title, line))


def log_path(folder: Path, said: Evidence) -> Path:
    return folder / "memory" / f"{said.date[:10]}.md"
