"""What every command returns. Each front end has one function that shows it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import date
from typing import Any, Generic, NamedTuple, TypeVar

from homarus.errors import HomarusError
from homarus.store.receipts import Receipt

T = TypeVar("T")

Confirm = Callable[[str], bool]
"""Shows the owner what is about to be done, and says whether they agree."""


class Result(NamedTuple, Generic[T]):
    value: T
    """For programs. `to_json` of it is what `--json` prints."""
    text: str = ""
    """The same, for a person."""
    receipts: Sequence[Receipt] = ()
    """What changed, each with the change that undoes it."""
    notes: Sequence[str] = ()
    """Remarks and warnings beside the result."""
    id: str = ""
    """Of what was made. The command line prints it for scripts, where there is no text."""
    failure: str | None = None
    """Why it counts as failed although it has a result. Empty if the text says so itself."""


def changed(text: str, change: str) -> Result[None]:
    return Result(None, receipts=[Receipt(text, change)])


def noted(text: str) -> Result[None]:
    """For a change to something that has no history, such as a job."""
    return Result(None, notes=[text])


def listed(value: T, lines: Iterable[str], empty: str, notes: Sequence[str] = ()) -> Result[T]:
    text = "\n".join(lines)
    return Result(value, text, notes=notes if text else [*notes, empty])


def to_json(value: Any) -> Any:
    if hasattr(value, "to_json"):
        return value.to_json()
    if hasattr(value, "_asdict"):
        value = value._asdict()
    elif hasattr(value, "__dataclass_fields__"):
        value = vars(value)
    if isinstance(value, Mapping):
        return {key: to_json(inner) for key, inner in value.items()}
    return [to_json(inner) for inner in value] if isinstance(value, list | tuple) else value


def checked_day(written: str) -> str:
    """As YYYY-MM-DD. Empty stays empty."""
    try:
        return written and date(*map(int, written.split("-"))).isoformat()
    except (ValueError, TypeError, OverflowError):
        raise HomarusError("{!r} is not a day. Write it like 2030-03-06.", written) from None


def check_choice(value: str, allowed: Sequence[str]) -> None:
    if value and value not in allowed:
        raise HomarusError("{!r} is not one of {}.", value, ", ".join(allowed))
