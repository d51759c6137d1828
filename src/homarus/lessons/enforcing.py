"""Checking a reply, mending it, and saying so when it could not be mended."""

import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from homarus.errors import HomarusError
from homarus.lessons.checks import REPAIRS, Check, fault
from homarus.lessons.languages import LANGUAGES
from homarus.lessons.prose import Prose, outside_code
from homarus.lessons.rules import Rule
from homarus.store import records
from homarus.store.prompts import prompt
from homarus.store.text import clip, is_chinese, wording

if TYPE_CHECKING:
    from homarus.models.client import Models

MAX_REWRITES = 2
BLANK = "___"

Rewrite = Callable[[str, str], Awaitable[str]]


class Violation(NamedTuple):
    rule: Rule
    check: Check
    problem: str
    chinese: bool = False
    """Whether the reply is in Chinese."""

    def __str__(self) -> str:
        rule = f'{self.rule.id}, "{self.rule.text}"'
        return f"The reply breaks the rule {rule}: it {self.problem} ({self.check})."

    def to_json(self) -> dict[str, str]:
        rule = self.rule
        return {"id": rule.id, "text": rule.text, "check": str(self.check), "problem": self.problem}


@dataclass
class Judgement:
    breaks: bool


class Enforced(NamedTuple):
    text: str
    """With the notice, if there is one."""
    caught: list[str]
    """The text of each rule that a draft broke."""
    notice: str


def violations(rules: Sequence[Rule], text: str) -> list[Violation]:
    reply = Prose(text)
    problems = {check: fault(check, reply) for check in {c for r in rules for c in r.checks}}
    chinese = any(problems.values()) and is_chinese(reply.text)
    return [Violation(r, c, problems[c], chinese) for r in rules for c in r.checks if problems[c]]


def repair(text: str, found: Sequence[Violation]) -> str:
    """Make the repairs that cannot change the meaning, unless they would leave nothing."""
    for kind, mend in REPAIRS.items():
        if any(violation.check.kind == kind for violation in found) and mend(text).strip():
            text = mend(text).strip("\n")
    return text


async def judged(
    rules: Sequence[Rule], message: str, text: str, models: "Models"
) -> list[Violation]:
    """A judge that fails, or is over its budget, blocks nothing."""
    found = []
    for rule in rules:
        question = (
            f"Rule: {rule.text}\n\nMessage:\n{clip(message, 300)}\n\nReply:\n{clip(text, 1500)}"
        )
        try:
            answer = await models.ask(
                "judge", prompt(__file__, "judge"), question, Judgement, max_tokens=12
            )
        except HomarusError as error:
            records.outcome(models.workspace, "judge", inputs=1, error=str(error))
            break
        records.outcome(models.workspace, "judge", inputs=1, outputs=1)
        if answer.breaks:
            found.append(Violation(rule, Check("judged"), "does not follow it"))
    return found


def instruction(found: Sequence[Violation], attempt: int) -> str:
    demands = dict.fromkeys(_demand(violation, attempt) for violation in found)
    return prompt(__file__, "rewrite", demands=" ".join(demands))


def request(draft: str, found: Sequence[Violation], attempt: int) -> tuple[str, str]:
    """The draft to show the model, and what to ask of it.

    A weak model copies whatever it is shown, so the second attempt hides the forbidden words.
    """
    words = [v for v in found if v.check.kind == "forbid" and wording(v.check.value)]
    if not (attempt and words):
        return draft, instruction(found, attempt)
    for violation in words:
        whole = rf"(?i)(?<![a-z]){re.escape(violation.check.value)}(?![a-z])"
        draft = outside_code(draft, partial(re.sub, whole, BLANK))
    others = [_demand(violation, attempt) for violation in found if violation not in words]
    demands = " ".join([f"Put other words in place of each {BLANK}, or leave it out.", *others])
    return draft, prompt(__file__, "rewrite", demands=demands)


def notice(found: Sequence[Violation], *, chinese: bool) -> str:
    named = {f'"{clip(v.rule.text, 40)}" ({v.rule.id})': None for v in found}
    opening = (
        "注意：这条回复仍违反规则 " if chinese else "Notice: this reply still breaks the rule "
    )
    return f"[{opening}{', '.join(named)}]"


def _demand(violation: Violation, attempt: int) -> str:
    """Worded as the instructions that small models are trained to follow."""
    kind, value = violation.check
    if kind in ("max-words", "max-chars"):
        # Models count badly, so they are asked for well under the limit, and in sentences.
        aim = max(int(value) * 2 // (3 + attempt), 1)
        sentences = aim // (15 if kind == "max-words" else 90)
        shape = f"at most {sentences} sentences" if sentences > 1 else "one short sentence"
        unit = "words" if kind == "max-words" else "characters"
        if violation.chinese:
            return f"Your response should be {shape}. 请用中文，不超过{aim}个字。"
        return f"Your response should be {shape}, with less than {aim} {unit}."
    if kind == "language":
        name = LANGUAGES[value].name
        demand = f"Your ENTIRE response should be in {name}, no other language is allowed."
        return f"{demand} 请用中文回答。" if value == "zh" else demand
    if kind == "forbid":
        # All of the rule's words, or the model swaps one for the next.
        banned = " or ".join(f'"{c.value}"' for c in violation.rule.checks if c.kind == kind)
        return f"Do not include {banned} in your response. Use other words."
    if kind == "require":
        return f'{violation.rule.text} Your response must include the exact words "{value}".'
    if kind in ("judged", "pattern"):
        return f'It {violation.problem}, against my rule: "{violation.rule.text}"'
    return f"{violation.check.demand} Write plain sentences."
