"""What is already known, as plain values: facts, lessons and rules seen in one way."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from homarus.checks.check import Check
from homarus.lessons import ledger, promotion, rules
from homarus.lessons.ledger import Entry
from homarus.lessons.rules import Rule
from homarus.lessons.scope import Scope
from homarus.memory import facts
from homarus.memory.facts import Fact
from homarus.store import clock, evidence
from homarus.store.home import Workspace

if TYPE_CHECKING:
    from homarus.store.transaction import Transaction

Kind = Literal["fact", "lesson", "rule", "wish"]


@dataclass(frozen=True)
class Known:
    id: str
    kind: Kind
    text: str
    scope: Scope
    date: str = ""
    hand_written: bool = False
    checks: tuple[Check, ...] = ()
    topic: str = ""
    expires: str = ""
    count: int = 1
    """How often it was taught as a lesson."""
    wordings: tuple[str, ...] = ()
    """The other words in which it was taught."""
    rule_text: str = ""
    """For a lesson: the words that its rule would have."""
    counted: frozenset[str] = frozenset()
    """The sources, and the corrected turns, that have counted towards it."""
    checks_given: bool = False
    """Whether its checks were chosen for these words, and did not just come from their phrasing."""
    last_said: str = ""
    """The time of its latest evidence. Set by `with_evidence`."""

    @property
    def state(self) -> dict[str, Any]:
        """What must be unchanged for a proposal about it to stand."""
        return {"text": self.text, "checks": [*map(str, self.checks)], "expires": self.expires}


def everything(workspace: Workspace, files: "Transaction | None" = None) -> list[Known]:
    """With `files`, as that transaction has it."""
    return [*known_facts(workspace, files), *teachings(workspace, files)]


def find(workspace: Workspace, entry_id: str, files: "Transaction | None" = None) -> Known | None:
    found = known_facts(workspace, files, lambda fact: fact.id == entry_id)
    return next((k for k in found or teachings(workspace, files) if k.id == entry_id), None)


def known_facts(
    workspace: Workspace,
    files: "Transaction | None" = None,
    wanted: Callable[[Fact], bool] = lambda _: True,
) -> list[Known]:
    return [
        Known(
            fact.id,
            "fact",
            fact.text,
            fact.scope,
            fact.date,
            fact.item.hand_written,
            topic=fact.topic,
            expires=fact.item.get("expires"),
        )
        for fact in facts.all_facts(workspace, files)
        if wanted(fact) and not fact.id.startswith("r-")  # SOUL.md may hold rules too
    ]


def teachings(workspace: Workspace, files: "Transaction | None" = None) -> list[Known]:
    """The rules, and the lessons that are not rules now. A rule stands for its lesson."""
    found = rules.all_rules(workspace, files)
    entries = [e for e in ledger.entries(workspace, files, ["LRN", "FEAT"]) if not e.problem]
    lesson_of = {entry.fields.get("rule"): entry for entry in entries}
    in_force = {rule.id for rule in found}
    lessons = (
        entry
        for entry in entries
        if entry.status in (*ledger.OPEN, "resolved", "promoted")
        and entry.fields.get("rule") not in in_force
    )
    return [*(_rule(rule, lesson_of.get(rule.id)) for rule in found), *map(_lesson, lessons)]


def with_evidence(workspace: Workspace, known: Known) -> Known:
    """Reading the evidence is slow, so it is done only for what a finding is about."""
    said = [step.evidence for step in evidence.trail(known.scope.folder(workspace), known.id)]
    return dataclasses.replace(
        known,
        counted=known.counted | {one.source for one in said if one.turn},
        last_said=max((one.date for one in said), key=clock.parse, default=""),
    )


def _lesson(entry: Entry) -> Known:
    rule_text, checks = promotion.wording_for_rule(entry)
    occasions = entry.occasions
    return Known(
        entry.id,
        "wish" if entry.type == "FEAT" else "lesson",
        entry.summary,
        entry.scope,
        entry.last_seen,
        hand_written=not occasions,
        checks=checks,
        count=entry.count,
        wordings=tuple(occasion.text for occasion in occasions),
        rule_text=rule_text,
        counted=frozenset(o.get(key) for o in occasions for key in ("source", "corrects")) - {""},
    )


def _rule(rule: Rule, entry: Entry | None) -> Known:
    known = Known(
        rule.id,
        "rule",
        rule.text,
        rule.scope,
        rule.date,
        rule.item.hand_written,
        rule.checks,
        counted=frozenset([rule.item.get("source")]) - {""},
        checks_given=rule.has_chosen_checks,
    )
    if entry is None:
        return known
    lesson = _lesson(entry)
    # Once the rule has been reworded, the lesson's words may ask for something else.
    still_the_same = rule.text in (lesson.text, *lesson.wordings)
    return dataclasses.replace(
        known,
        count=lesson.count,
        wordings=lesson.wordings if still_the_same else (),
        counted=known.counted | lesson.counted,
    )
