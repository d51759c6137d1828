"""Whether corrections hold: the prompts that were once corrected, asked again with today's memory.

Nothing is stored and no tool is run. A tool call that the model makes is only held to the checks.
"""

import dataclasses
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Literal, NamedTuple

from homarus.agent.conversation import Agent
from homarus.agent.holding import actions_of
from homarus.agent.turn import Turn
from homarus.checks import invocations
from homarus.checks.actions import Action
from homarus.checks.check import COMMAND_KINDS, ORDER_KINDS, PATH_KINDS
from homarus.commands.result import Confirm, Result
from homarus.errors import HomarusError
from homarus.language import counted, say
from homarus.lessons import corrections, judge, ledger, promotion, rules, steps
from homarus.lessons.rules import Rule
from homarus.store import queue
from homarus.store.messages import Message, last_reply
from homarus.store.transcripts import Transcript
from homarus.text.strings import clip, one_line

EARLIER_TURNS = 3
REPLY_TOKENS = 1500

ReplayVerdict = Literal["holds", "caught", "broken", "unknown"]
"""`caught` means that the model slipped, and that a check would have stopped the slip."""


class Case(NamedTuple):
    rule: Rule
    prompt: str
    turn: Turn
    """Prepared, and never answered."""

    @property
    def calls(self) -> int:
        return 1 + self.rule.needs_judgement


class Replayed(NamedTuple):
    case: Case
    verdict: ReplayVerdict
    detail: str = ""
    answer: str = ""
    """What the model said or did this time."""

    def __str__(self) -> str:
        rule, asked = self.case.rule, say("Asked “{}”.", clip(one_line(self.case.prompt), 20))
        verdict = f"{_verdicts()[self.verdict]}: {clip(rule.text, 30)} ({rule.id})"
        return f"{verdict}\n    {asked} {self.detail}".rstrip()

    def to_json(self) -> dict[str, str]:
        shown = {"id": self.case.rule.id, "text": self.case.rule.text, "prompt": self.case.prompt}
        return shown | {"verdict": self.verdict, "detail": self.detail}


async def replay(
    agent: Agent,
    confirm: Confirm,
    *,
    limit: int = 20,
    model: str = "",
    rule_id: str = "",
    on_each: Callable[[str], None],
) -> Result[list[Replayed]]:
    """The newest corrections first, of one rule or of all.

    `confirm` is shown the cost, and `on_each` each verdict.
    """
    only = rule_id and promotion.find(agent.workspace, rule_id).id
    cases = await _cases(agent, limit, model, only)
    if not cases:
        return Result(
            [], notes=[say("No corrected prompt is on record, so there is nothing to replay.")]
        )
    cost = say(
        "Replaying {} costs {} to {}, and about {:,} tokens of input.",
        counted(len(cases), "1 correction", "{:,} corrections"),
        counted(sum(case.calls for case in cases), "1 call", "{:,} calls"),
        cases[0].turn.run.models.endpoint().label,
        sum(case.turn.request().tokens() for case in cases),
    )
    if not confirm(cost):
        return Result([])
    results = []
    for case in cases:
        try:
            results.append(await _replay(case))
        except HomarusError as error:
            results.append(Replayed(case, "unknown", str(error)))
        on_each(str(results[-1]))
    counts = Counter(result.verdict for result in results)
    totals = (f"{words.capitalize()}: {counts[verdict]}" for verdict, words in _verdicts().items())
    return Result(results, "; ".join(totals))


def _verdicts() -> dict[ReplayVerdict, str]:
    return {
        "holds": say("holds"),
        "caught": say("caught by its check"),
        "broken": say("broken"),
        "unknown": say("cannot tell"),
    }


async def _cases(agent: Agent, most: int, model: str, only: str) -> list[Case]:
    """The newest first, each with its request built. This calls no model."""
    workspace, found = agent.workspace, list[Case]()
    rule_of = {entry.id: entry.fields.get("rule") for entry in ledger.entries(workspace)}
    lessons = {e.id for e in ledger.entries(workspace, types=["LRN"]) if e.status in ledger.OPEN}
    in_force = lessons | {rule.id for rule in rules.all_rules(workspace)}
    logged = (
        (i.get("lesson"), corrections.reply_of(i)) for i in reversed(corrections.logged(workspace))
    )
    if only:
        in_force = {only}
    for entry_id, (session, turn) in dict.fromkeys((rule_of.get(i) or i, r) for i, r in logged):
        session = session or queue.session_of(workspace, turn)
        if len(found) == most or not (session and entry_id in in_force):
            continue
        if not (exchange := _up_to(Transcript(workspace, session), turn)):
            continue
        *history, asked = exchange
        done = steps.of_turn(workspace, turn)
        folder = done[0].place.folder if done and done[0].place.folder.is_dir() else Path.cwd()
        conversation = dataclasses.replace(
            agent.conversation(folder=folder),
            model=model,
            project=queue.project_of(workspace, turn),
        )
        prepared = await conversation.rehearse(asked.content, history)
        found.append(Case(promotion.find(workspace, entry_id), asked.content, prepared))
    return found


async def _replay(case: Case) -> Replayed:
    turn, run = case.turn, case.turn.run
    request = dataclasses.replace(turn.request(), max_tokens=REPLY_TOKENS)
    answer = (await run.models.complete(request, "replay")).message
    actions = [
        action
        for call in answer.tool_calls
        if call.name in turn.tools
        for action in actions_of(call.name, turn.tools[call.name].arguments(call.arguments))
    ]
    if not answer.tool_calls:
        actions = [Action("reply", text=answer.content)]
    did = "\n".join(filter(None, (part for one in actions for part in (one.subject, one.text))))
    return (await _judged(case, answer.content, actions))._replace(answer=did)


async def _judged(case: Case, reply: str, actions: list[Action]) -> Replayed:
    rule, run = case.rule, case.turn.run
    for action in actions:
        if stopped := [v for v in run.guard.violations(action) if v.rule.id == rule.id]:
            return Replayed(case, "caught", say("It {}.", stopped[0].problem))
    if not any(_bears_on(rule, action) for action in actions):
        return Replayed(
            case, "unknown", say("Its first step does not come to what the rule is about.")
        )
    if rule.needs_judgement:
        found = await judge.review(run.models, [rule], case.prompt, reply, actions)
        if found is None:
            return Replayed(case, "unknown", say("The model that judges it gave no answer."))
        return (
            Replayed(case, "broken", say("It {}.", found[0].problem))
            if found
            else Replayed(case, "holds")
        )
    in_force = [
        check for one in run.guard.selection.enforced if one.id == rule.id for check in one.checks
    ]
    if all(map(run.guard.selection.lifts, in_force)):
        return Replayed(case, "unknown", say("Its checks are not in force for this prompt."))
    return Replayed(case, "holds")


def _bears_on(rule: Rule, action: Action) -> bool:
    """With no tool run, a turn that would take several steps shows only its first."""
    if rule.needs_judgement:
        return action.kind != "read"
    checks = [check for check in rule.checks if check.blocks and check.kind not in ORDER_KINDS]
    if action.kind == "reply":
        return any(check.on_replies for check in checks)
    if action.kind != "command":
        on_files = (
            c for c in checks if c.kind in PATH_KINDS or {*c.places} - {"reply", "code", "commit"}
        )
        return action.kind != "read" and any(on_files)
    is_commit = invocations.runs(action.subject, "git commit")
    return any(c.kind in COMMAND_KINDS or (is_commit and "commit" in c.places) for c in checks)


def _up_to(transcript: Transcript, turn_id: str) -> list[Message]:
    """The prompt of that turn, after what was said in the few turns before it."""
    found: list[Message] = []
    for asked, *answers in transcript.turns():
        if asked.turn == turn_id:
            found = [asked]
        elif found:
            said = [
                Message("user", asked.content),
                Message("assistant", last_reply(answers) or "…"),
            ]
            found = [*said, *found]
            if len(found) > 2 * EARLIER_TURNS:
                break
    return found
