"""The `[skills]` section of `config.toml`."""

from dataclasses import dataclass
from typing import ClassVar, Literal


@dataclass(frozen=True)
class SkillSettings:
    SECTION: ClassVar[str] = "skills"

    workshop: Literal["off", "propose", "auto"] = "propose"
    unused_days: int = 90
    registry: str = "https://clawhub.ai"
