"""Checks that cannot both hold, and which rule wins. Code compares checks, never meanings."""

from collections.abc import Sequence
from itertools import groupby

from homarus.lessons.checks import Check
from homarus.lessons.patterns import phrasing
from homarus.lessons.prose import contains, fold
from homarus.lessons.rules import Rule

ONE_AT_A_TIME = ("language", "max-words", "max-chars")


def clashing(text: str, checks: Sequence[Check], others: Sequence[Check]) -> list[Check]:
    """Those of the other checks for which a rule with this text and these checks leaves no room."""
    return [other for other in others if _leaves_no_room(text, checks, other)]


def merged(older: Sequence[Check], newer: Sequence[Check]) -> tuple[Check, ...]:
    """All of both, except that a new limit or language takes the place of the old one."""
    replaced = {check.kind for check in newer if check.kind in ONE_AT_A_TIME}
    return tuple(dict.fromkeys([*(c for c in older if c.kind not in replaced), *newer]))


def is_one_check(text: str, checks: Sequence[Check]) -> bool:
    """Whether the rule says nothing but its one check, so that nothing else goes with it."""
    said = phrasing(text)
    return said.whole and len(checks) == 1 and said.checks == tuple(checks)


def overruled(advice: str, rule: Rule) -> bool:
    """A lower limit than the rule's keeps the rule too, and so is no conflict."""
    limits = {c.kind: int(c.value) for c in rule.checks if c.kind.startswith("max-")}
    lost = clashing(rule.text, rule.checks, phrasing(advice).checks)
    return any(c.kind not in limits or int(c.value) > limits[c.kind] for c in lost)


def winners(rules: Sequence[Rule]) -> list[Rule]:
    """The rules in force, from rules given weakest first.

    A narrower scope wins. Within a scope the later language wins, and two limits both hold.
    """
    standing: list[Rule] = []
    for _, in_scope in groupby(reversed(rules), lambda rule: rule.scope):
        stronger = list(standing)
        beaten = {rule_id for rule in stronger for rule_id in rule.item.all("beats")}
        language: list[Check] = []
        for rule in in_scope:
            lost = [
                c for other in stronger for c in clashing(other.text, other.checks, rule.checks)
            ]
            lost += clashing("", language, rule.checks)
            kept = tuple(check for check in rule.checks if check not in lost)
            nothing_left = lost and not kept and phrasing(rule.text).whole
            if rule.id not in beaten and not nothing_left:
                standing.append(rule._replace(checks=kept))
                language += [check for check in kept if check.kind == "language"]
    return standing[::-1]


def _leaves_no_room(text: str, checks: Sequence[Check], other: Check) -> bool:
    for check in checks:
        if check.kind == other.kind and check.kind in ONE_AT_A_TIME:
            return check.value != other.value
        if {check.kind, other.kind} == {"forbid", "require"}:
            required, forbidden = (check, other) if check.kind == "require" else (other, check)
            if contains(fold(required.value), forbidden.value):
                return True
    return other.kind == "forbid-command" and other.value in phrasing(text).wanted
