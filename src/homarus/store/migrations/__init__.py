"""Bringing a state database up to date: one numbered script for each version."""

import sqlite3
from collections.abc import Callable
from pathlib import Path

LATEST = 3

ReadFile = Callable[[str], str]
"""The text of a file of the home, by its name there. Empty if there is none."""


def version(connection: sqlite3.Connection) -> int:
    return int(connection.execute("PRAGMA user_version").fetchone()[0])


def upgrade(connection: sqlite3.Connection, read: ReadFile, to: int = LATEST) -> None:
    """Each step happens whole or not at all."""
    for number in range(version(connection) + 1, to + 1):
        (script,) = Path(__file__).parent.glob(f"{number:03}_*.sql")
        with connection:
            connection.executescript(f"BEGIN; {script.read_text('utf-8')}")
            if number == 2:
                from homarus.store.migrations.proposals import as_operations

                as_operations(connection, read)
            connection.execute(f"PRAGMA user_version = {number}")
