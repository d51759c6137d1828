"""The `[memory]` and `[dream]` sections of `config.toml`."""

from dataclasses import dataclass
from typing import ClassVar, Literal


@dataclass(frozen=True)
class MemorySettings:
    SECTION: ClassVar[str] = "memory"

    mode: Literal["auto", "propose"] = "auto"
    quiet_minutes: float = 3
    """After how long a conversation counts as over. With 0, its turns wait for Dream."""


@dataclass(frozen=True)
class DreamSettings:
    SECTION: ClassVar[str] = "dream"

    max_calls: int = 60
    max_tokens: int = 200_000
