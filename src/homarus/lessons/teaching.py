"""From the owner's words to a counted lesson, and on the third occasion a rule.

`prepare` asks the model and writes nothing. `apply` asks nothing and writes, under the lock.
"""

import dataclasses
from collections.abc import Sequence
from typing import TYPE_CHECKING

from homarus.errors import HomarusError
from homarus.lessons import ledger, rules, shortlist
from homarus.lessons.checks import KINDS, Check
from homarus.lessons.ledger import Entry
from homarus.lessons.phrasing import MAX_RULE_CHARACTERS, checks_for, is_conditional, verified
from homarus.lessons.promotion import STRIKES
from homarus.lessons.recording import Kind, Outcome, Prepared, Recording, Teaching
from homarus.lessons.rules import Rule
from homarus.lessons.scope import AGENT, GLOBAL, Scope
from homarus.lessons.shortlist import Comparison
from homarus.lessons.stance import confirms_opposite
from homarus.lessons.tidy import upkeep
from homarus.models.request import object_schema
from homarus.store import records
from homarus.store.evidence import said_now
from homarus.store.home import Workspace
from homarus.store.prompts import prompt
from homarus.store.text import clip, new_id, one_line, wording

if TYPE_CHECKING:
    from homarus.models.client import Models
    from homarus.store.transaction import Transaction

__all__ = [
    "Kind",
    "Outcome",
    "Prepared",
    "Teaching",
    "add_rule",
    "apply",
    "correct",
    "prepare",
    "upkeep",
]

_CHECKS_SCHEMA = object_schema(checks={"type": "array", "items": {"type": "string"}})


async def prepare(workspace: Workspace, teaching: Teaching, models: "Models | None") -> Prepared:
    text = one_line(workspace.home.redact(teaching.text))[:MAX_RULE_CHARACTERS]
    teaching = dataclasses.replace(teaching, text=text, scope=teaching.scope.normal())
    known = shortlist.candidates(workspace, teaching.scope, teaching.entry_type)
    alike = shortlist.worded_alike(text, known, ledger.entries(workspace))
    comparison = Comparison(alike.id, complete=True) if alike else None
    comparison = comparison or await shortlist.compare(workspace, text, known, models)
    same = next((one for one in known if one.id == comparison.same), None)
    due = teaching.kind == "rule" or (isinstance(same, Entry) and same.count + 1 >= STRIKES)
    beats: tuple[str, ...] = ()
    if due and teaching.scope != GLOBAL and not isinstance(same, Rule):
        wider = rules.all_rules(workspace, scopes=[GLOBAL, AGENT][: teaching.scope.rank])
        wider = [rule for rule in wider if confirms_opposite(rule.text, text)]
        beats = (await shortlist.compare(workspace, text, wider, models)).opposite
    checks = await _checks(teaching, models if due or isinstance(same, Rule) else None)
    return Prepared(teaching, checks, comparison, frozenset(one.id for one in known), beats)


def apply(files: "Transaction", workspace: Workspace, prepared: Prepared) -> Outcome:
    return Recording(files, workspace, prepared).run()


async def correct(
    workspace: Workspace,
    text: str,
    scope: Scope = AGENT,
    *,
    kind: Kind = "correction",
    source: str = "",
    corrected_turn: str = "",
    corrected_reply: str = "",
    tool: bool = False,
) -> Outcome:
    """Record the owner's words as one occasion. Uses a model only if one is at hand.

    The same `source` never counts twice; without one, each call is an occasion.
    """
    from homarus.models.client import Models

    text = rules.clean(workspace, text)
    said = said_now(text, source or new_id("correct"))
    teaching = Teaching(kind, text, said, scope, corrected_turn, corrected_reply, tool=tool)
    models = Models(workspace)
    prepared = await prepare(workspace, teaching, models if models.at_hand() else None)
    return _commit(workspace, prepared)


def add_rule(
    workspace: Workspace,
    text: str,
    scope: Scope = AGENT,
    checks: Sequence[str] = (),
    *,
    source: str = "",
) -> Outcome:
    """A rule at once, with no model. Checks that are given replace those of its phrasing."""
    text = rules.clean(workspace, text)
    chosen = rules.parse_checks(checks) if checks else checks_for(text)
    teaching = Teaching("rule", text, said_now(text, source or new_id("rules-add")), scope.normal())
    return _commit(workspace, Prepared(teaching, chosen, Comparison(), frozenset()))


def _commit(workspace: Workspace, prepared: Prepared) -> Outcome:
    noun = "Rule" if prepared.teaching.kind == "rule" else "Lesson"
    with workspace.transaction(f"{noun}: {prepared.teaching.text}") as files:
        outcome = apply(files, workspace, prepared)
    return outcome._replace(change=files.id)


async def _checks(teaching: Teaching, models: "Models | None") -> tuple[Check, ...]:
    """From the user's own words only: a model's paraphrase may have lost a condition."""
    words, reply = teaching.evidence.quote, teaching.corrected_reply
    own = wording(teaching.text) in wording(words) and not is_conditional(words)
    if worded := checks_for(words) or (checks_for(teaching.text) if own else ()):
        return worded
    if is_conditional(teaching.text):
        return ()
    found = verified([*checks_for(teaching.text), *teaching.checks], words, reply)
    if found or not (models and reply) or is_conditional(words):
        return found
    samples = (Check(kind, "X" if "{}" in demand else "") for kind, demand in KINDS.items())
    kinds = "\n".join(f"{check}: {KINDS[check.kind].format('X')}" for check in samples)
    try:
        if models.endpoint(background=True).small:
            return ()
        question = f"Reply:\n{clip(reply, 500)}\n\nCorrection:\n{words}"
        instructions = prompt(__file__, "checks", kinds=kinds)
        answer = await models.ask("checks", instructions, question, _CHECKS_SCHEMA)
    except HomarusError as error:
        records.outcome(models.workspace, "checks", inputs=1, error=str(error))
        return ()
    found = verified(answer["checks"] if isinstance(answer["checks"], list) else (), words, reply)
    records.outcome(models.workspace, "checks", inputs=1, outputs=len(found))
    return found
