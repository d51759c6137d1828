"""The `[lessons]` section of `config.toml`."""

from dataclasses import dataclass
from typing import ClassVar, Literal


@dataclass(frozen=True)
class LessonSettings:
    SECTION: ClassVar[str] = "lessons"

    hot_tokens: int = 1500
    judged_checks: Literal["auto", "on", "off"] = "auto"
    """"auto" is on, except with an embedded model."""
    error_days: int = 14
    stale_days: int = 90
