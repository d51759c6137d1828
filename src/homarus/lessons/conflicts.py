"""Which rules cannot both hold, and which of them wins."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby

from homarus.lessons.checks import Check
from homarus.lessons.phrasing import checks_for, is_conditional
from homarus.lessons.prose import contains, fold
from homarus.lessons.requests import asks_for
from homarus.lessons.rules import Rule
from homarus.lessons.stance import reverses, subject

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
    if older in checks or older.kind in ("language", "require", "run-after-edit"):
        return False
    # "Use emoji" overturns a ban; "use emoji in commit messages" does not.
    return asks_for(text, older) and not is_conditional(text)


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


def tightens(text: str, other_text: str) -> bool:
    """Whether the words only set a lower limit, which keeps the other's limit too."""
    limits = {c.kind: int(c.value) for c in checks_for(other_text) if c.kind.startswith("max-")}
    return any(c.kind in limits and int(c.value) < limits[c.kind] for c in checks_for(text))


def overruled(advice: str, stronger: Sequence[str]) -> bool:
    about, has_checks = subject(advice), bool(checks_for(advice))
    return any(
        opposes(text, checks_for(text), advice) and not tightens(advice, text)
        for text in stronger
        if has_checks or subject(text) == about
    )


def winners(rules: Sequence[Rule]) -> list[Rule]:
    """The rules in force, from rules given weakest first.

    Within a scope, only what cannot both be obeyed is settled here, for the later rule; two
    limits, say, both hold.
    """
    standing: list[Rule] = []
    for _, in_scope in groupby(reversed(rules), lambda rule: rule.scope):
        stronger = list(standing)
        beaten = {rule_id for rule in stronger for rule_id in rule.item.all("beats")}
        later: defaultdict[object, list[Rule]] = defaultdict(list)
        for rule in in_scope:
            keys = {subject(rule.text), *(c.kind for c in rule.checks if c.kind == "language")}
            left = None if rule.id in beaten else rule
            for other in (*stronger, *(other for key in keys for other in later[key])):
                if left and (other.scope != rule.scope or _irreconcilable(other, left)):
                    left = remainder(left, other.text, other.checks)
            if left:
                standing.append(left)
                for key in keys:
                    later[key].append(left)
    return standing[::-1]


def other_language(checks: Sequence[Check], others: Sequence[Check]) -> bool:
    codes = [{c.value for c in found if c.kind == "language"} for found in (checks, others)]
    return all(codes) and codes[0] != codes[1]


def _irreconcilable(later: Rule, earlier: Rule) -> bool:
    return reverses(later.text, earlier.text) or other_language(later.checks, earlier.checks)
