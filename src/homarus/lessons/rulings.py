"""Holding a reply to the rules: check it, send it back twice at most, and say what it still breaks.

`rule_on` is one round of that, and `release` ends it. Homarus's own turns go round in `enforce`.
A coding client goes round once for each time that its stop hook fires.
"""

import re
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import NamedTuple

from homarus.checks.actions import Action
from homarus.checks.check import ORDER_KINDS
from homarus.checks.languages import LANGUAGES
from homarus.checks.prose import REPAIRS, Prose, outside_code
from homarus.errors import HomarusError
from homarus.language import is_chinese, say
from homarus.lessons.guard import Guard, Violation, still_owed
from homarus.lessons.rules import Rule
from homarus.store import records
from homarus.text.prompts import prompt
from homarus.text.strings import clip, wording

MAX_REWRITES = 2
BLANK = "___"

Rewriter = Callable[[str, str], Awaitable[str]]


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
        guard.count("rule-caught", caught)
    if editable and (repaired := _repair(reply, caught)) != reply:
        reply = repaired
        left = violations()
    return Ruling(reply, caught, left, not left or attempt >= MAX_REWRITES)


def release(guard: Guard, left: Sequence[Violation]) -> str:
    """The reply goes out as it is. Returns the notice of what it still breaks, if anything."""
    guard.count_lifted()
    guard.count("rule-noticed", left)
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
