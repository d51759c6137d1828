"""What a turn tells its front end, and what it may ask."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any, Literal

from homarus.commands import result
from homarus.language import say
from homarus.store.receipts import Receipt


@dataclass(frozen=True)
class Draft:
    """More of the reply as it streams. Checks may still change it: only `Answer` is final."""

    text: str


@dataclass(frozen=True)
class ToolStarted:
    name: str
    arguments: str


@dataclass(frozen=True)
class ToolFinished:
    name: str
    output: str
    failed: bool
    unrun: str = ""
    """Why it did not run, if it did not: "declined", "blocked" by a rule, or "unapproved"."""


@dataclass(frozen=True)
class Notice:
    text: str
    is_passing: bool = False
    """Whether it says only what is going on, and so means nothing once the turn is over."""


@dataclass(frozen=True)
class Answer:
    """The reply, after its checks. It is also sent as an event, before any learning starts."""

    text: str
    turn: str = ""
    notes: dict[str, list[str]] = field(default_factory=dict)
    """The `memories`, `rules` and `skills` that it used; the rules whose slips were `caught` and
    mended, and those still `broken`; the `drafts` that a check changed; and the `fallback` model,
    if one answered. It has no text if its turn gave way to the user's next message."""
    receipts: list[Receipt] = field(default_factory=list)


def fallback_line(notes: dict[str, list[str]]) -> str:
    """To end a reply with, where its reader is shown no notices."""
    return "".join("\n\n" + say("(Answered by {}.)", name) for name in notes.get("fallback", ()))


Event = Draft | ToolStarted | ToolFinished | Notice | Answer | Receipt


@dataclass(frozen=True)
class Approval:
    question: str
    can_remember: bool = False


Verdict = Literal["yes", "always", "no"]


@dataclass(frozen=True)
class Screen:
    """A front end, as a turn sees it. The default shows nothing and can be asked nothing."""

    show: Callable[[Event], None] = lambda _: None
    approve: Callable[[Approval], Awaitable[Verdict]] | None = None
    """Only ever the owner. None when nobody can be asked."""
    live: bool = False
    """Whether it wants `Draft`s."""
    has_written_again: Callable[[], bool] = lambda: False
    """Whether the same person's next message waits. The turn then ends before its next step, and
    the turn of that message carries the work on."""


def to_json(event: Event) -> dict[str, Any]:
    """`type` is the event's class: Draft, ToolStarted, ToolFinished, Notice, Answer or Receipt."""
    return {"type": type(event).__name__, **result.to_json(event)}
