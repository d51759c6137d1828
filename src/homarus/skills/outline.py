"""Asking a model for a skill's outline, and keeping only what the runs bear out."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from homarus.models.client import Models
from homarus.models.request import AnswerError
from homarus.skills import draft
from homarus.skills.draft import Material, Outline
from homarus.skills.labels import task_name
from homarus.skills.tasks import TaskRun
from homarus.text.prompts import prompt
from homarus.text.strings import clip, one_line
from homarus.text.terms import terms

MAX_STEPS = 10
RUNS_SHOWN = 3


@dataclass
class OutlineAnswer:
    name: str
    description: str
    steps: list[str]
    checks: list[str]
    reusable: bool


_EXAMPLE = (
    "Request: Make flashcards from this chapter: mitosis has four phases…\n"
    "Correction: one fact per card\n\n"
    "Request: Make flashcards for my Spanish verbs: ser, estar…\n"
    "Correction: shuffle the cards",
    OutlineAnswer(
        "flashcards",
        "Make flashcards from study material.",
        ["Pick out the facts in the material.", "Write one fact per card.", "Shuffle the cards."],
        ["Each card has one fact."],
        reusable=True,
    ),
)


async def ask(
    models: Models, material: Material, runs: Sequence[TaskRun] = (), *, background: bool = True
) -> tuple[Outline, bool]:
    """The outline, and whether the model thinks it worth keeping.

    Without a usable answer, the outline is made of the owner's words.
    """
    plain = draft.plain_outline(material)
    small = models.endpoint(background=background).small
    question = _question(material, runs, small)
    try:
        answer = await models.ask(
            "skills",
            prompt(__file__, "outline"),
            question,
            OutlineAnswer,
            examples=[_EXAMPLE],
            max_tokens=300,
            background=background,
        )
    except AnswerError:
        return plain, True
    name = task_name(answer.name)
    copied = name == _EXAMPLE[1].name and "flashcard" not in question.casefold()
    if copied:
        return plain, True
    description = _borne_out([answer.description], question, small)
    steps = _borne_out(answer.steps, question, small)
    if small:  # it restates the corrections with additions of its own
        said = [set(terms(correction.evidence.quote)) for correction in material.corrections]
        steps = [step for step in steps if not any(s and s <= set(terms(step)) for s in said)]
    outline = Outline(
        material.task or name or plain.name,
        description[0] if description else plain.description,
        steps,
        _borne_out(answer.checks, question, small),
        doubtful=small,
    )
    return outline, small or answer.reusable


def _question(material: Material, runs: Sequence[TaskRun], small: bool) -> str:
    """Tool output is never shown. A small model would take one run's facts for steps."""
    shown = list(runs[-RUNS_SHOWN:])
    parts = [
        "\n".join(
            [
                f"Request: {run.request.quote if small else clip(one_line(run.message), 300)}",
                *(f"Tool call: {call}" for call in run.calls[: 4 if small else 15]),
                *(f"Correction: {clip(one_line(c.evidence.quote), 100)}" for c in run.corrections),
                *([] if small else [f"Final reply: {clip(run.result, 500)}"]),
            ]
        )
        for run in shown
    ]
    others = [c for c in material.corrections if not any(c in run.corrections for run in shown)]
    lessons = [f"Lesson: {clip(one_line(c.evidence.quote), 100)}" for c in others[-12:]]
    return "\n\n".join([*parts, "\n".join(lessons)]).strip()


def _borne_out(lines: Sequence[str], source: str, small: bool) -> list[str]:
    """Without lines that bring a command or address of their own.

    A small model's lines must also be mostly in the source's words, with its numbers.
    """
    known = set(terms(source))
    kept = []
    for line in lines:
        text = clip(re.sub(r"^(\d+[.)、]|[-*]) +", "", one_line(line)), 120)
        exact = re.findall(r"(?<=`)[^` ][^`]*(?=`)|https?://[!-~]*[\w/]", text, re.ASCII)
        exact += re.findall(r"\d+", text) if small else []
        words = set(terms(text))
        grounded = not small or len(words & known) * 2 >= len(words)
        if words and grounded and all(part in source for part in exact):
            kept.append(text)
    return list(dict.fromkeys(kept))[:MAX_STEPS]
