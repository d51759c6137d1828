"""Which rules cannot both hold, and which of them wins."""

from collections.abc import Sequence

from homarus.lessons.checks import Check
from homarus.lessons.phrasing import checks_for
from homarus.lessons.prose import contains, fold
from homarus.lessons.requests import asks_for
from homarus.lessons.rules import Rule
from homarus.lessons.stance import reverses

_ONE_AT_A_TIME = ("language", "max-words", "max-chars")


def overturns(text: str, checks: Sequence[Check], older: Check) -> bool:
    """Whether a rule with this text and these checks leaves no room for the older check."""
    for check in checks:
        if check.kind == older.kind and check.kind in _ONE_AT_A_TIME:
            return check.value != older.value
        if {check.kind, older.kind} == {"forbid", "require"}:
            required, forbidden = (check, older) if check.kind == "require" else (older, check)
            if contains(fold(required.value), forbidden.value):
                return True
    return older not in checks and asks_for(text, older, standing=True)


def opposes(text: str, checks: Sequence[Check], other_text: str) -> bool:
    """For a lesson, which has only its words."""
    overturned = (overturns(text, checks, check) for check in checks_for(other_text))
    return reverses(text, other_text) or any(overturned)


def remainder(rule: Rule, text: str, checks: Sequence[Check]) -> Rule | None:
    """What is left of a rule beside a stronger one: all of it, its other checks, or nothing."""
    kept = tuple(check for check in rule.checks if not overturns(text, checks, check))
    if kept == rule.checks:
        return None if reverses(text, rule.text) else rule
    kept = tuple(check for check in kept if check.kind != "judged")
    return rule._replace(text=" ".join(c.demand for c in kept), checks=kept) if kept else None


def winners(rules: Sequence[Rule]) -> list[Rule]:
    """The rules in force, from rules given weakest first.

    Within a scope, only what cannot both be obeyed is settled here, for the later rule; two
    limits, say, both hold.
    """
    standing: list[Rule] = []
    for rule in reversed(rules):
        left: Rule | None = rule
        for stronger in standing:
            if left and rule.id in stronger.item.all("beats"):
                left = None
            if left and (stronger.scope != rule.scope or _irreconcilable(stronger, left)):
                left = remainder(left, stronger.text, stronger.checks)
        standing += [left] if left else []
    return standing[::-1]


def _irreconcilable(later: Rule, earlier: Rule) -> bool:
    return reverses(later.text, earlier.text) or any(
        overturns("", later.checks, check)
        for check in earlier.checks
        if check.kind in ("language", "require")
    )
