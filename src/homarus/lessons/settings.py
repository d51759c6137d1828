"""The `[lessons]` section of `config.toml`."""

from dataclasses import dataclass
from datetime import timedelta
from typing import ClassVar, Literal

from homarus.store import clock


@dataclass(frozen=True)
class LessonSettings:
    SECTION: ClassVar[str] = "lessons"

    hot_tokens: int = 1500
    judged_checks: Literal["auto", "on", "off"] = "auto"
    """"auto" is on, except with an embedded model."""
    error_days: int = 14
    stale_days: int = 90


def days_ago(days: int) -> str:
    """The day on which a span of these settings began. Any span over a century is a century."""
    return (clock.now() - timedelta(days=min(days, 36500))).date().isoformat()
