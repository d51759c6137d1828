"""Rules that only a model can judge. Once one has been broken, each turn is held to them all."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from homarus.checks.actions import Action
from homarus.checks.check import Check
from homarus.errors import HomarusError
from homarus.lessons.guard import Violation
from homarus.lessons.rules import Rule
from homarus.store import records
from homarus.text.prompts import prompt
from homarus.text.strings import clip, ends, one_line, tokens

if TYPE_CHECKING:
    from homarus.models.client import Models


REPLY_TOKENS = 1500
STEP_TOKENS = 800
STEPS_TOKENS = 4000


@dataclass
class Breach:
    rule: int
    how: str


@dataclass
class Review:
    broken: list[Breach]


async def review(
    models: "Models", rules: Sequence[Rule], message: str, reply: str, done: Sequence[Action]
) -> list[Violation] | None:
    """One call for all the rules. None if the judge fails, or is over its budget."""
    question = {
        "rules": [{"rule": number, "text": rule.text} for number, rule in enumerate(rules, 1)],
        "message": ends(message, 300),
        "steps": _fitting(done),
        "reply": ends(reply, REPLY_TOKENS),
    }
    try:
        asked = json.dumps(question, ensure_ascii=False)
        answer = await models.ask("judge", prompt(__file__, "judge"), asked, Review)
    except HomarusError as error:
        records.outcome(models.workspace, "judge", inputs=1, error=str(error))
        return None
    records.outcome(models.workspace, "judge", inputs=1, outputs=1)
    how = {one.rule: clip(one_line(one.how), 50) for one in answer.broken}
    return [
        Violation(
            rule, Check("judged"), f"does not follow it: {how[n]}", Action("reply", "", reply)
        )
        for n, rule in enumerate(rules, 1)
        if n in how
    ]


def shown(action: Action, most_tokens: int) -> dict[str, str]:
    """As a model is shown it, in the notation of examples."""
    if action.kind == "reply":
        return {"reply": ends(action.text, most_tokens)}
    fields = {"write" if action.kind == "edit" else action.kind: ends(action.subject, most_tokens)}
    return fields | ({"content": ends(action.text, most_tokens)} if action.text else {})


def _fitting(done: Sequence[Action]) -> list[dict[str, str]]:
    """The latest commands and changes."""
    kept, room = [], STEPS_TOKENS
    for step in (shown(action, STEP_TOKENS) for action in reversed(done) if action.kind != "read"):
        if (room := room - tokens(str(step))) >= 0:
            kept.append(step)
    return kept[::-1]
