"""Holding one turn's replies and tool calls to the rules in force, for every agent and client."""

from collections.abc import Iterable, Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

from homarus.checks.actions import Action, Effect
from homarus.checks.check import KINDS, ORDER_KINDS, Check, PatternError
from homarus.checks.engine import Trial, either
from homarus.language import say
from homarus.lessons import steps
from homarus.lessons.patterns.requests import is_own_exception
from homarus.lessons.rules import Rule
from homarus.lessons.selection import Selection
from homarus.store import records
from homarus.text.strings import clip, digest, one_line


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


class Guard:
    """Without a `session`, it knows of no earlier step and records none."""

    def __init__(self, selection: Selection, session: str = "", turn: str = "") -> None:
        self.selection, self.workspace = selection, selection.workspace
        self.situation, self.session, self.turn = selection.situation, session, turn
        self.problems: list[str] = []
        """Checks that could not be applied, by name. They block nothing."""
        self.reminded: set[str] = set()
        """The IDs of the rules that have been sent again in this turn."""
        self.blocked: list[Sequence[Action]] = []
        """Each tool call that was refused, as often as it was."""
        self._lifted: list[Violation] = []
        """What only the owner's request has let through, since that was last counted."""

    @property
    def has_reply_checks(self) -> bool:
        return any(check.on_replies for rule in self.selection.enforced for check in rule.checks)

    @cached_property
    def work(self) -> steps.Work:
        place = steps.place_of(self.workspace, self.situation.folder or Path.cwd())
        return steps.Work(self.session, self.turn, self.situation.project, place)

    def violations(self, action: Action) -> list[Violation]:
        """For a reply, these include the steps that the turn still owes."""
        found = self._faults(self._trial(action))
        return [violation for violation in found if violation.check.blocks]

    def owed(self) -> list[Violation]:
        """The steps that must come before the turn may end."""
        return self._faults(self._trial(Action("reply")), ORDER_KINDS)

    def before(self, actions: Sequence[Action]) -> tuple[list[Violation], str]:
        """Why a tool call may not run or, if it may, what the model should be reminded of."""
        trials = [self._trial(action) for action in actions]
        found = [v for trial in trials for v in self._faults(trial)]
        blocking = [violation for violation in found if violation.check.blocks]
        for trial in trials:
            self._report_unparsed(trial)
        if blocking and steps.use_allowance(self.workspace, self.work.project, actions[0]):
            self.count_allowed(blocking)
            blocking = []
        if blocking:
            self.record(actions[:1], "blocked")
            self.count("rule-caught", [] if actions in self.blocked else blocking)
            self.blocked.append(actions)
            return blocking, ""
        self.record(actions, "tried")
        self.count_lifted()
        return [], self._reminder(violation for violation in found if not violation.check.blocks)

    def record(self, actions: Sequence[Action], status: steps.StepStatus) -> None:
        if self.session and self.situation.private:
            steps.record(self.workspace, self.work, actions, status)

    def record_loaded(self, unsent: Iterable[Rule]) -> None:
        in_force = {rule.id for rule in (*self.selection.rules, *self.selection.enforced)}
        if loaded := in_force - {rule.id for rule in unsent}:
            records.count(self.workspace, "rule-loaded", loaded)

    def count(self, kind: str, found: Iterable[Violation]) -> None:
        if rule_ids := {violation.rule.id for violation in found}:
            records.count(self.workspace, kind, rule_ids)

    def count_allowed(self, found: Sequence[Violation]) -> None:
        """For a call that was blocked, and that the owner then let through."""
        self.count("rule-allowed", found)
        self._count_overridden(found)

    def _count_overridden(self, found: Sequence[Violation]) -> None:
        if found:
            keys = {override_key(violation.rule.id, violation.check) for violation in found}
            records.count(self.workspace, "check-overridden", keys)

    def count_lifted(self) -> None:
        """Asking for a table is no override, and nor is a request that the rule makes room for."""

        def is_override(violation: Violation) -> bool:
            is_reply, message = violation.action.kind == "reply", self.situation.message
            return self.situation.once or not (
                is_reply or is_own_exception(message, violation.check)
            )

        lifted, self._lifted = self._lifted, []
        self._count_overridden([*filter(is_override, lifted)])

    def _trial(self, action: Action) -> Trial:
        return Trial(action, self.work.place, self.situation.message, cache(self._history))

    def _history(self, this_turn: bool) -> list[Effect]:
        turn = self.turn if this_turn else None
        return steps.effects(steps.ran(self.workspace, self.session, turn)) if self.session else []

    def _faults(self, trial: Trial, kinds: Sequence[str] = KINDS) -> list[Violation]:
        found: list[Violation] = []
        for rule in self.selection.enforced:
            for check in (check for check in rule.checks if check.kind in kinds):
                try:
                    if not (problem := trial.fault(check)):
                        continue
                    violation = Violation(rule, check, problem, trial.action)
                    if not self.selection.lifts(check):
                        found.append(violation)
                    elif check.blocks:
                        self._lifted.append(violation)
                except PatternError as error:
                    cause = f" {error}" if self.situation.private else ""
                    self._report(say("A check of {} was not applied.", rule.id) + cause)
        return found

    def _report(self, problem: str) -> None:
        if problem not in self.problems:
            self.problems.append(problem)

    def _reminder(self, found: Iterable[Violation]) -> str:
        due = {v.rule.id: v.rule.text for v in found if v.rule.id not in self.reminded}
        self.reminded |= due.keys()
        title = "These rules of the user's apply to this step. If it strays from one, mend that:"
        return "\n".join([title, *(f"- {text}" for text in due.values())]) if due else ""

    def _report_unparsed(self, trial: Trial) -> None:
        checks = (check for rule in self.selection.enforced for check in rule.checks)
        if any(not check.on_replies for check in checks) and not trial.is_parsed:
            line = clip(one_line(self.workspace.home.redact(trial.action.subject[:1000])), 20)
            self._report(say("The shell line `{}` could not be parsed and checked whole.", line))


def override_key(rule_id: str, check: Check) -> str:
    return f"{rule_id} {digest(str(check))[:8]}"
