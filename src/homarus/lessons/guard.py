"""Holding one turn's replies and tool calls to the rules in force, for every agent and client.

A reply is checked, sent back twice at most, and released with a word on what it still breaks.
`rule_on` is one round of that, and `release` ends it. Homarus's own turns go round in `enforce`.
A coding client goes round once for each time that its stop hook fires.
"""

import re
from collections.abc import Awaitable, Callable, Iterable, Sequence
from functools import cache, cached_property, partial
from pathlib import Path
from typing import NamedTuple

from homarus.checks.actions import Action, Effect
from homarus.checks.check import KINDS, ORDER_KINDS, Check, PatternError
from homarus.checks.engine import Trial, either
from homarus.checks.languages import LANGUAGES
from homarus.checks.prose import REPAIRS, Prose, outside_code
from homarus.errors import HomarusError
from homarus.language import is_chinese, say
from homarus.lessons import catches, steps
from homarus.lessons.patterns.requests import is_own_exception
from homarus.lessons.rules import Rule
from homarus.lessons.selection import Selection
from homarus.store import records
from homarus.text.prompts import prompt
from homarus.text.strings import clip, digest, one_line, wording

MAX_REWRITES = 2
BLANK = "___"
Rewriter = Callable[[str, str], Awaitable[str]]


class Violation(NamedTuple):
    rule: Rule
    check: Check
    problem: str
    """Follows "it"."""
    action: Action

    def __str__(self) -> str:
        return say(
            'The reply breaks the rule {}, "{}": it {} ({}).'
            if self.action.kind == "reply"
            else 'The step breaks the rule {}, "{}": it {} ({}).',
            self.rule.id,
            self.rule.text,
            self.problem,
            self.check,
        )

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

    def __init__(
        self, selection: Selection, session: str = "", turn: str = "", begun: Sequence[str] = ()
    ) -> None:
        """`begun` are the turns whose work this one carries on, with the steps that they owe."""
        self._turns = (*begun, turn)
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
    def has_checks(self) -> bool:
        return any(check.blocks for rule in self.selection.enforced for check in rule.checks)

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
            self.catch([] if actions in self.blocked else blocking)
            self.blocked.append(actions)
            return blocking, ""
        self.record(actions, "tried")
        for action in (action for action in actions if action.kind != "read"):
            self.follow_up(action)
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

    def catch(self, found: Sequence[Violation]) -> None:
        self.count("rule-caught", found)
        if found and self.session:
            catches.note(self.workspace, self.work, ((v.rule.id, v.action) for v in found))

    def follow_up(
        self, action: Action, left: Sequence[Violation] = (), status: catches.Sequel = "mended"
    ) -> None:
        """Note what went through after a catch, and what that still breaks."""
        if self.session:
            catches.follow_up(self.workspace, self.work, action, {v.rule.id for v in left}, status)

    def count_allowed(self, found: Sequence[Violation]) -> None:
        """For a call that was blocked, and that the owner then let through."""
        self.follow_up(found[0].action, status="allowed")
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
        if not self.session:
            return []
        turns = self._turns if this_turn else [None]
        return steps.effects([s for t in turns for s in steps.ran(self.workspace, self.session, t)])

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


class Ruling(NamedTuple):
    reply: str
    """As code has repaired it."""
    caught: list[Violation]
    """Before that."""
    left: list[Violation]
    is_final: bool
    """False if the reply is to be sent back."""


def rule_on(guard: Guard, reply: str, attempt: int, *, editable: bool) -> Ruling:
    """Our own reply is `editable`. A client's is not, but the client can take the steps it owes."""

    def violations() -> list[Violation]:
        if not (editable or reply.strip()):
            return guard.owed()
        found = guard.violations(Action("reply", text=reply))
        return [one for one in found if not (editable and one.check.kind in ORDER_KINDS)]

    caught = left = violations()
    if not attempt:
        guard.catch(caught)
    if editable and (repaired := _repair(reply, caught)) != reply:
        reply = repaired
        left = violations()
    return Ruling(reply, caught, left, not left or attempt >= MAX_REWRITES)


def release(guard: Guard, reply: str, left: Sequence[Violation]) -> str:
    """The reply goes out as it is. Returns the notice of what it still breaks, if anything."""
    guard.count_lifted()
    guard.count("rule-noticed", left)
    guard.follow_up(Action("reply", text=reply), left)
    named = ", ".join(dict.fromkeys(f'"{clip(v.rule.text, 40)}" ({v.rule.id})' for v in left))
    message = guard.situation.message
    return named and say("[Notice: this reply still breaks the rule {}]", named, about=message)


async def enforce(guard: Guard, reply: str, rewrite: Rewriter) -> Ruling:
    """The last ruling, with what was caught in any draft."""
    caught: list[Violation] = []
    for attempt in range(MAX_REWRITES + 1):
        ruling = rule_on(guard, reply, attempt, editable=True)
        reply, caught = ruling.reply, [*caught, *ruling.caught]
        if ruling.is_final:
            break
        try:
            rewritten = (await rewrite(*_request(reply, ruling.left, attempt))).strip()
        except HomarusError as error:
            records.outcome(guard.workspace, "rewrite", inputs=1, error=str(error))
            break
        if rewritten and (BLANK in reply or BLANK not in rewritten):
            reply = rewritten
    return ruling._replace(caught=caught)


def _repair(text: str, found: Sequence[Violation]) -> str:
    """A check with an exception may allow some of what a repair would take."""
    kinds = {v.check.kind for v in found if "reply" in v.check.places and not v.check.all("unless")}
    for kind, mend in REPAIRS.items():
        if kind in kinds and mend(text).strip():
            text = mend(text).strip("\n")
    return text


def sending_back(found: Sequence[Violation], to_review: Sequence[Rule], attempt: int) -> str:
    """What a coding client's model is told at its stop."""
    owed = [violation for violation in found if violation.check.kind in ORDER_KINDS]
    in_reply = [violation for violation in found if violation not in owed]
    told = [
        still_owed(owed),
        *map(str, in_reply),
        _instruction(in_reply, attempt) if in_reply else "",
    ]
    if to_review:
        listed = " ".join(f"({number}) {rule.text}" for number, rule in enumerate(to_review, 1))
        told.append(prompt(__file__, "self_review", rules=listed))
    return " ".join(filter(None, told))


def _instruction(found: Sequence[Violation], attempt: int) -> str:
    demands = dict.fromkeys(_demand(violation, attempt) for violation in found)
    return prompt(__file__, "rewrite", demands=" ".join(demands))


def _request(draft: str, found: Sequence[Violation], attempt: int) -> tuple[str, str]:
    """The draft to show the model, and what to ask of it.

    A weak model copies whatever it is shown, so the second attempt hides the forbidden words.
    """
    words = [v for v in found if v.check.kind == "forbid" and wording(v.check.value)]
    if not (attempt and words):
        return draft, _instruction(found, attempt)
    for violation in words:
        whole = rf"(?i)(?<![a-z]){re.escape(violation.check.value)}(?![a-z])"
        draft = outside_code(draft, partial(re.sub, whole, BLANK))
    others = [_demand(violation, attempt) for violation in found if violation not in words]
    demands = " ".join([f"Put other words in place of each {BLANK}, or leave it out.", *others])
    return draft, prompt(__file__, "rewrite", demands=demands)


def _demand(violation: Violation, attempt: int) -> str:
    """Worded as the instructions that small models are trained to follow."""
    kind, value, _ = violation.check
    if kind in ("max-words", "max-chars"):
        # Models count badly, so they are asked for well under the limit, and in sentences.
        aim = max(int(value) * 2 // (3 + attempt), 1)
        sentences = aim // (15 if kind == "max-words" else 90)
        shape = f"at most {sentences} sentences" if sentences > 1 else "one short sentence"
        unit = "words" if kind == "max-words" else "characters"
        if is_chinese(Prose(violation.action.text).text):
            return f"Your response should be {shape}. 请用中文，不超过{aim}个字。"
        return f"Your response should be {shape}, with less than {aim} {unit}."
    if kind == "language":
        name = LANGUAGES[value].name
        demand = f"Your ENTIRE response should be in {name}, no other language is allowed."
        in_chinese = f" 请用{LANGUAGES[value].chinese_name}回答。"
        return demand + in_chinese if value.startswith("zh") else demand
    if kind == "forbid":
        # All of the rule's words, or the model swaps one for the next.
        banned = " or ".join(f'"{c.value}"' for c in violation.rule.checks if c.kind == kind)
        return f"Do not include {banned} in your response. Use other words."
    if kind == "require":
        return f'{violation.rule.text} Your response must include the exact words "{value}".'
    if kind in ("no-emoji", "no-lists", "no-tables", "no-headings"):
        shape = kind.replace("-", " ")
        return f"Use {shape}. Write plain sentences, and say in words whatever a mark stood for."
    return f'It {violation.problem}, against my rule: "{violation.rule.text}"'
