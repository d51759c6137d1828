"""Stored times are ISO 8601 with the local offset, so the first ten characters are the day."""

from datetime import datetime, timedelta


def now() -> datetime:
    return datetime.now().astimezone()


def timestamp() -> str:
    return now().isoformat(timespec="seconds")


def instant() -> str:
    """For things that were said, whose order matters even within a second."""
    return now().isoformat(timespec="milliseconds")


def today() -> str:
    return now().date().isoformat()


def minute(stored: str) -> str:
    return stored[:16].replace("T", " ")


def weekday(stored: str) -> str:
    return f"{datetime.fromisoformat(stored):%A}"


def days_ago(days: int) -> str:
    return (now() - timedelta(days=min(days, 36_500))).date().isoformat()


def parse(stored: str) -> datetime:
    """A stored time or day. One without an offset is local."""
    return datetime.fromisoformat(stored).astimezone()
