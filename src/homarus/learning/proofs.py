"""Whether the checks that a model wrote may be enforced.

A check must stop its breaking examples, allow its near misses, and leave recent work alone. Each
wording that has been through this is noted, so that Dream does not ask for its checks again.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from itertools import islice
from typing import NamedTuple

from homarus.checks import check as checking
from homarus.checks.actions import Action
from homarus.checks.check import ORDER_KINDS, Check, PatternError
from homarus.checks.engine import Trial
from homarus.errors import HomarusError
from homarus.lessons import corrections, steps
from homarus.lessons.examples import MOST_EXAMPLES, NOWHERE, Example, Examples, stops
from homarus.lessons.patterns.phrasings import phrasing
from homarus.lessons.steps import Step
from homarus.store import queue
from homarus.store.home import Workspace
from homarus.store.names import is_coding
from homarus.store.queue import QueuedTurn
from homarus.store.scope import Scope
from homarus.store.transcripts import Transcript, sessions
from homarus.text.strings import clip, digest, one_line, wording

MOST_CHECKS = 20
RECENT_STEPS = 300
RECENT_SESSIONS = 20
RECENT_TURNS = 10
FEWEST_BLOCKED = 5
MOST_BLOCKED_SHARE = 0.25
CORRECTED_STEPS = 12
_FOR_GOOD = "capable"


@dataclass
class Written:
    """What a model wrote for one rule."""

    item: int = 1
    checks: list[str] = field(default_factory=list)
    breaks: list[Example] = field(default_factory=list)
    keeps: list[Example] = field(default_factory=list)
    corrected: int = 0
    enforced: str = ""
    unchecked: str = ""
    is_rule: bool = True


class Held(NamedTuple):
    """A sound check that waits for the owner."""

    check: Check
    reason: str
    """A key of the reasons in `questions`."""
    blocked: int = 0
    of: int = 0


@dataclass(frozen=True)
class Proof:
    checks: tuple[Check, ...] = ()
    examples: Examples = field(default_factory=Examples)
    unchecked: str = ""
    """The part of the rule that is only asked for."""
    held: tuple[Held, ...] = ()
    problems: tuple[str, ...] = ()
    """What was wrong, in words for the model."""
    is_rule: bool = True
    enforced: str = ""
    """The model's plain words for its checks, if all of them were kept."""


def prove(
    text: str, written: Written, had: Sequence[Check] = (), done: Sequence[Step] = ()
) -> Proof:
    """A check stays if it stops a breaking example and no near miss.

    One that the rule `had` needs no breaking example. `done` is the work that was corrected.
    If no check stays, those of the `text`'s phrasing stand in.
    """
    problems: list[str] = []
    breaks, keeps = (dict(_trials(side, problems)) for side in (written.breaks, written.keeps))
    corrected = _corrected(written.corrected, done, problems)
    kept = []
    for spelled in dict.fromkeys(written.checks[:MOST_CHECKS]):
        try:
            check = checking.parse(spelled)
            _try_check(check, check in had, breaks, keeps, corrected)
            if check.kind != "judged":
                kept.append(check)
        except HomarusError as error:
            problems.append(str(error))
    blocking = [check for check in kept if check.blocks]
    if corrected and blocking and not any(corrected.fault(check) for check in blocking):
        problems.append(f"No check stops action {written.corrected}, which was corrected.")
        kept, blocking = [check for check in kept if check in had or not check.blocks], []
    unchecked = clip(one_line(written.unchecked), 40)
    if not blocking:  # a documented phrasing is exact, and needs no examples
        exact = [c for c in phrasing(text).checks if not any(stops(c, t) for t in keeps.values())]
        kept += exact
        unchecked = phrasing(text).rest if exact else ""
    stopped = [one for one, trial in breaks.items() if any(stops(c, trial) for c in kept)]
    if missed := [one for one in breaks if one not in stopped and blocking]:
        problems += [f"No check stops the breaking example {one}." for one in missed]
        unchecked = unchecked or clip(str(missed[0]), 40)
    examples = Examples(tuple(stopped), tuple(keeps)) if stopped else Examples()
    checks = tuple(dict.fromkeys(kept))
    enforced = "" if problems or not blocking else clip(one_line(written.enforced), 30)
    return Proof(checks, examples, unchecked, (), tuple(problems), written.is_rule, enforced)


def corrected_work(workspace: Workspace, turn: QueuedTurn) -> list[Step]:
    """What the agent did in the turn before, ending with its reply."""
    done = steps.of_turn(workspace, turn.previous_turn)
    if turn.previous_turn and turn.previous_reply:
        place = done[-1].place if done else NOWHERE
        done.append(Step(Action("reply", text=turn.previous_reply), place))
    return done[-CORRECTED_STEPS:]


def too_wide(
    workspace: Workspace, text: str, scope: Scope, checks: Sequence[Check], corrected_turn: str
) -> list[Held]:
    """The checks that would have blocked much of the work that the owner lately accepted."""

    @cache
    def accepted(on_replies: bool) -> list[Trial]:
        objected_to = {corrected_turn, *corrections.corrected_turns(workspace)}
        project = scope.name if scope.kind == "project" else ""
        work = (
            _replies(workspace, project)
            if on_replies
            else steps.recent(workspace, project, RECENT_STEPS)
        )
        return [Trial(step.action, step.place) for step in work if step.turn not in objected_to]

    held = []
    for check in checks:
        # These say just what the owner did, or apply only to requests that are not on record.
        is_literal = check in phrasing(text).checks or (
            check.kind == "language" and check.on_replies
        )
        is_for_some = scope.kind == "domain" or check.all("domain") or check.kind in ORDER_KINDS
        if is_literal or is_for_some or not check.blocks:
            continue
        trials = accepted(check.on_replies)
        try:
            blocked = [trial.action.kind == "command" for trial in trials if trial.fault(check)]
        except PatternError:
            continue
        alike = sum((trial.action.kind == "command") in blocked for trial in trials)
        if len(blocked) >= max(FEWEST_BLOCKED, MOST_BLOCKED_SHARE * alike):
            held.append(Held(check, "too wide", len(blocked), alike))
    return held


def _trials(examples: Sequence[Example], problems: list[str]) -> Iterator[tuple[Example, Trial]]:
    for example in examples[:MOST_EXAMPLES]:
        try:
            yield example, example.trial()
        except HomarusError as error:
            problems.append(str(error))


def _corrected(number: int, done: Sequence[Step], problems: list[str]) -> Trial | None:
    if not 0 < number <= len(done):
        if number:
            problems.append(f'"corrected" is {number}, which is no action.')
        return None
    action, place, _ = done[number - 1]
    return Trial(action, place, "", lambda _: steps.effects(done[: number - 1]))


def _try_check(
    check: Check,
    is_old: bool,
    breaks: dict[Example, Trial],
    keeps: dict[Example, Trial],
    corrected: Trial | None,
) -> None:
    if not check.blocks:
        return
    for example, trial in keeps.items():
        if stops(check, trial):
            raise HomarusError("The check {} stops {}, which keeps the rule.", check, example)
    stops_one = [trial for trial in breaks.values() if stops(check, trial)]
    # Tried in any case, so that a pattern which is too slow on it costs only this check.
    stops_corrected = corrected and corrected.fault(check)
    if not (is_old or stops_one or stops_corrected):
        raise HomarusError("The check {} stops none of the breaking examples.", check)
    if not (is_old or keeps):
        raise HomarusError("The check {} has no near miss to show what it allows.", check)


def _replies(workspace: Workspace, project: str) -> list[Step]:
    """Outside a project, a check on replies does not reach a coding client's."""
    found = []
    for session in sessions(workspace)[:RECENT_SESSIONS]:
        if not project and is_coding(session):
            continue
        for *_, last in islice(Transcript(workspace, session).turns(), RECENT_TURNS):
            if last.role == "assistant" and project in ("", queue.project_of(workspace, last.turn)):
                found.append(Step(Action("reply", text=last.content), NOWHERE, last.turn))
    return found


def fails(trial: Trial, checks: Sequence[Check]) -> bool:
    with suppress(PatternError):
        return any(map(trial.fault, checks))
    return False


def mark_read(workspace: Workspace, text: str, *, only_by: str = "") -> None:
    """`only_by` names a model that is small, or gave no answer. Another may try again."""
    workspace.state.set_note(_key(workspace, text), only_by or _FOR_GOOD)


def is_read(workspace: Workspace, text: str, model: str = _FOR_GOOD) -> bool:
    return workspace.state.note(_key(workspace, text)) in (_FOR_GOOD, model)


def _key(workspace: Workspace, text: str) -> str:
    return f"checks-written:{workspace.name}:{digest(wording(text))[:16]}"
