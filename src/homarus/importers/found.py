"""What readers of outside formats yield, and the helpers that they share."""

import re
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Literal, NamedTuple

from homarus.store.messages import Origin

PLACES_KEPT = 20


class Said(NamedTuple):
    """One message. Readers leave out whatever no person typed and no assistant answered."""

    chat: str
    """The source's own key for the conversation, if it has one."""
    role: Literal["user", "assistant"]
    text: str
    time: str = ""
    name: str = ""
    origin: Origin = "owner"
    id: str = ""
    """Only where the source repeats one message in several conversations."""
    project: str = ""
    teaches: bool = True


class Note(NamedTuple):
    """Text to keep and search. It never teaches."""

    name: str
    text: str


class BrokenError(Exception):
    """A record that is skipped and counted."""


MALFORMED = (BrokenError, AttributeError, KeyError, TypeError, ValueError)
"""What reading a record of the wrong shape raises."""


@dataclass
class Report:
    formats: list[str] = field(default_factory=list)
    conversations: int = 0
    messages: int = 0
    known: int = 0
    """Messages that were here already."""
    forgotten: int = 0
    left_out: int = 0
    """Scheduled prompts, their replies, and text that a program put in the user's mouth."""
    files: list[str] = field(default_factory=list)
    skipped: int = 0
    problems: list[str] = field(default_factory=list)
    """The place and the cause of the first few that were skipped."""
    remarks: list[str] = field(default_factory=list)
    change: str = ""
    restored: bool = False
    sessions: list[str] = field(default_factory=list)
    """Every conversation of this source that the agent now has, new or not."""

    def saw(self, format_name: str) -> None:
        if format_name not in self.formats:
            self.formats.append(format_name)

    def skip(self, place: object, cause: object) -> None:
        self.skipped += 1
        if len(self.problems) < PLACES_KEPT:
            self.problems.append(str(cause) if str(place) in str(cause) else f"{place}: {cause}")


def time_of(value: Any) -> str:
    """A stored time from ISO 8601, year-first dates, or epoch seconds or milliseconds; else ""."""
    try:
        if isinstance(value, str) and re.fullmatch(r"\d{9,13}(\.\d*)?", value):
            value = float(value)
        if isinstance(value, str):
            moment = datetime.fromisoformat(_as_iso(value.strip()))
        elif isinstance(value, int | float) and value > 10**8:
            moment = datetime.fromtimestamp(value / 1000 if value > 10**11 else value, UTC)
        else:
            return ""
        return moment.astimezone().isoformat(timespec="seconds")
    except (ValueError, OverflowError, OSError):
        return ""


def _as_iso(text: str) -> str:
    found = re.match(r"(\d{4}) ?[-/.年] ?(\d\d?) ?[-/.月] ?(\d\d?)日?[ Tt]*(.*)", text[:60])
    if not found:
        return text
    time = re.sub(r"^(?=\d:)", "0", re.sub(r" ?(UTC|GMT|z)$", "Z", found[4])).replace(" ", "")
    day = f"{found[1]}-{found[2]:0>2}-{found[3]:0>2}"
    return f"{day}T{time}" if time else day


def blocks_of(content: Any) -> list[str]:
    """The text of a string or of a list of blocks. Tool calls, results and thoughts have none."""
    if content is None or isinstance(content, str):
        return [content or ""]
    if not isinstance(content, list):
        raise BrokenError("its content is not text")
    kinds = ("text", "input_text", "output_text")
    texts = []
    for block in content:
        is_text = isinstance(block, dict) and str(block.get("type", "text")).lower() in kinds
        texts.append(block.get("text") if is_text else block)
    return [text for text in texts if isinstance(text, str)]


def text_of(content: Any) -> str:
    return "\n\n".join(filter(None, blocks_of(content)))
