"""Checking a reply, mending it, and saying so when it could not be mended."""

from collections.abc import Awaitable, Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from homarus.errors import HomarusError
from homarus.lessons.checks import REPAIRS, Check, fault
from homarus.lessons.prose import Prose
from homarus.lessons.rules import Rule
from homarus.store import records
from homarus.store.prompts import prompt
from homarus.store.text import clip

if TYPE_CHECKING:
    from homarus.models.client import Models

MAX_REWRITES = 2

Rewrite = Callable[[str, str], Awaitable[str]]

_JUDGE_SCHEMA = {
    "type": "object",
    "properties": {"breaks": {"type": "boolean"}},
    "required": ["breaks"],
    "additionalProperties": False,
}


class Violation(NamedTuple):
    rule: Rule
    check: Check
    problem: str

    def __str__(self) -> str:
        return f'The reply breaks rule {self.rule.id}, "{self.rule.text}": it {self.problem} ({self.check}).'

    def to_json(self) -> dict[str, str]:
        rule = self.rule
        return {"id": rule.id, "text": rule.text, "check": str(self.check), "problem": self.problem}


class Enforced(NamedTuple):
    text: str
    """With the notice, if there is one."""
    caught: list[str]
    """The text of each rule that a draft broke."""
    notice: str


def violations(rules: Sequence[Rule], text: str) -> list[Violation]:
    reply = Prose(text)
    problems = {check: fault(check, reply) for check in {c for r in rules for c in r.checks}}
    return [Violation(r, c, problems[c]) for r in rules for c in r.checks if problems[c]]


def repair(text: str, found: Sequence[Violation]) -> str:
    """Make the repairs that cannot change the meaning, unless they would leave nothing."""
    for kind, mend in REPAIRS.items():
        if any(violation.check.kind == kind for violation in found) and mend(text).strip():
            text = mend(text).strip("\n")
    return text


async def judged(
    rules: Sequence[Rule], message: str, text: str, models: "Models"
) -> list[Violation]:
    """A judge that fails, or is over its budget, blocks nothing."""
    found = []
    for rule in rules:
        question = (
            f"Rule: {rule.text}\n\nMessage:\n{clip(message, 300)}\n\nReply:\n{clip(text, 1500)}"
        )
        try:
            answer = await models.ask(
                "judge", prompt(__file__, "judge"), question, _JUDGE_SCHEMA, max_tokens=12
            )
        except HomarusError as error:
            records.outcome(models.workspace, "judge", inputs=1, error=str(error))
            break
        records.outcome(models.workspace, "judge", inputs=1, outputs=1)
        if answer["breaks"] is True:
            found.append(Violation(rule, Check("judged"), "does not follow it"))
    return found


def instruction(found: Sequence[Violation], attempt: int) -> str:
    demands = dict.fromkeys(_demand(violation, attempt) for violation in found)
    return prompt(__file__, "rewrite", demands=" ".join(demands))


def notice(found: Sequence[Violation], *, chinese: bool) -> str:
    named = {f'"{clip(v.rule.text, 40)}" ({v.rule.id})': None for v in found}
    opening = (
        "注意：这条回复仍违反规则 " if chinese else "Notice: this reply still breaks the rule "
    )
    return f"[{opening}{', '.join(named)}]"


def _demand(violation: Violation, attempt: int) -> str:
    check = violation.check
    if check.kind in ("judged", "pattern"):
        return f'It {violation.problem}, against my rule: "{violation.rule.text}"'
    return f"It {violation.problem}. {check.demand}"
