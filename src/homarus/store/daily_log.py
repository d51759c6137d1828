"""The daily log, `memory/YYYY-MM-DD.md`."""

from pathlib import Path
from typing import TYPE_CHECKING

from homarus.store import items
from homarus.store.evidence import Evidence
from homarus.store.text import new_id

if TYPE_CHECKING:
    from homarus.store.transaction import Transaction


def add(files: "Transaction", folder: Path, text: str, evidence: Evidence) -> None:
    """Add a line to the log of the day on which the words were said."""
    day, time = evidence.date[:10], evidence.date[11:16]
    line = items.render(f"{time} {text}", [("id", new_id("d")), ("source", evidence.source)])
    files.edit(folder / "memory" / f"{day}.md", lambda log: items.add(log or f"# {day}\n", line))
