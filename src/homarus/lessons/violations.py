"""A broken check, and what the model and the owner are told of it."""

from collections.abc import Sequence
from typing import NamedTuple

from homarus.checks.actions import Action
from homarus.checks.check import Check
from homarus.checks.engine import either
from homarus.lessons.rules import Rule
from homarus.store.text import clip


class Violation(NamedTuple):
    rule: Rule
    check: Check
    problem: str
    """Follows "it"."""
    action: Action

    def __str__(self) -> str:
        what = "reply" if self.action.kind == "reply" else "step"
        rule = f'{self.rule.id}, "{self.rule.text}"'
        return f"The {what} breaks the rule {rule}: it {self.problem} ({self.check})."

    def to_json(self) -> dict[str, str]:
        rule = self.rule
        return {"id": rule.id, "text": rule.text, "check": str(self.check), "problem": self.problem}


def refusal(found: Sequence[Violation]) -> str:
    """Every broken rule at once, so that one more try can keep them all."""
    first = {violation.rule.id: violation for violation in reversed(found)}
    broken = (
        f'the user\'s rule "{rule.text}" ({rule.id}), as it {problem} ({clip(str(check), 40)})'
        for rule, check, problem, _ in reversed(first.values())
    )
    return f"Not run: it breaks {'; and '.join(broken)}. Find a way that keeps the rule."


def still_owed(found: Sequence[Violation]) -> str:
    """What the model must do before it may end the turn."""
    return " ".join(
        f"{'Change' if v.check.kind == 'require-edit' else 'Run'} {either(v.check.value)} now: "
        f'after what you did, the user\'s rule is "{v.rule.text}"'
        for v in found
    )


def notice(found: Sequence[Violation], *, chinese: bool) -> str:
    named = {f'"{clip(v.rule.text, 40)}" ({v.rule.id})': None for v in found}
    opening = (
        "注意：这条回复仍违反规则 " if chinese else "Notice: this reply still breaks the rule "
    )
    return f"[{opening}{', '.join(named)}]"
