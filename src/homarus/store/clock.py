"""Stored times are ISO 8601 with the local offset, so the first ten characters are the day."""

from datetime import datetime


def now() -> datetime:
    return datetime.now().astimezone()


def timestamp() -> str:
    return now().isoformat(timespec="seconds")


def today() -> str:
    return now().date().isoformat()


def parse(stored: str) -> datetime:
    """A stored time or day. One without an offset is local."""
    return datetime.fromisoformat(stored).astimezone()
