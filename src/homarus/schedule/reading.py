"""A time in words that `phrases` does not know. A model reads it, and code checks the answer."""

import json
from dataclasses import dataclass
from typing import Literal
from zoneinfo import ZoneInfo

from homarus.errors import HomarusError
from homarus.models.client import Models
from homarus.schedule import phrases, timing
from homarus.schedule.timing import Timing
from homarus.store import clock
from homarus.text.prompts import prompt
from homarus.text.strings import clip, one_line


@dataclass
class TimeRead:
    kind: Literal["at", "every", "cron", "none"]
    value: str


async def read(models: Models, written: str, zone: str = "") -> Timing:
    """The owner must be shown the result before it is used."""
    now = clock.now().astimezone(ZoneInfo(clock.zone_name(zone)))

    def parsed(answer: TimeRead) -> Timing:
        if answer.kind == "none":
            raise HomarusError("That cannot be scheduled: {}", clip(one_line(answer.value), 60))
        return timing.parse(now, zone=zone, **{answer.kind: answer.value})

    def problems(answer: TimeRead) -> list[str]:
        try:
            parsed(answer)
        except HomarusError as error:
            return [] if answer.kind == "none" else [str(error)]
        return []

    question = {"now": f"{now:%A %Y-%m-%d %H:%M}", "when": written[: phrases.LONGEST]}
    asked = json.dumps(question, ensure_ascii=False)
    instructions = prompt(__file__, "when")
    return parsed(
        await models.ask("job", instructions, asked, TimeRead, verify=problems, background=False)
    )
