"""Writing a skill from what really happened.

The model may word the name, the description, the steps and the checks. Code writes the rest,
so the owner's corrections are there word for word whatever the model says.
"""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from homarus.language import is_chinese, say
from homarus.models.client import Models
from homarus.models.request import AnswerError
from homarus.skills.catalog import PRIVATE_MARK
from homarus.skills.labels import task_name
from homarus.skills.tasks import TaskRun
from homarus.skills.uses import Correction
from homarus.store.evidence import Evidence
from homarus.text import items, markdown
from homarus.text.markdown import code_mark
from homarus.text.prompts import prompt
from homarus.text.strings import clip, digest, one_line, wording
from homarus.text.terms import terms

EXAMPLES = 3
SOURCES = 10
_CHINESE_TITLES = {
    "When to use": "适用场景",
    "Steps": "步骤",
    "Calls that worked": "成功的调用",
    "Pitfalls": "注意事项",
    "Verify": "检查",
    "Background": "背景",
    "Sources": "来源",
}
"""Part of a skill's format: a later fix must find its section under either title."""
MAX_STEPS = 10
RUNS_SHOWN = 3


class Material(NamedTuple):
    """What a skill is made from."""

    requests: Sequence[Evidence] = ()
    corrections: Sequence[Correction] = ()
    calls: Sequence[str] = ()
    untrusted: bool = False
    lessons: Sequence[str] = ()
    """The IDs of ledger entries, which are marked when the skill is accepted."""
    notes: Sequence[str] = ()
    """Markdown from those entries."""
    task: str = ""
    subjects: Sequence[str] = ()
    """The owner's own words for the task."""

    @property
    def evidence(self) -> list[Evidence]:
        return [*self.requests, *(correction.evidence for correction in self.corrections)]

    @property
    def words(self) -> str:
        """The owner's, whose language the skill is written in."""
        return " ".join(evidence.quote for evidence in self.evidence)


class Outline(NamedTuple):
    """The part that a model may write."""

    name: str
    description: str
    steps: Sequence[str] = ()
    checks: Sequence[str] = ()
    doubtful: bool = False
    """Written by a small model, which may have turned a correction round."""


def plain_outline(material: Material) -> Outline:
    """From the owner's words alone."""
    first = material.evidence[0].quote
    name = material.task or task_name(first) or f"task-{digest(first)[:6]}"
    quoted = "; ".join(f"“{request}”" for request in _examples(material) or [one_line(first)[:200]])
    return Outline(name, say("Use for requests such as: {}", quoted, about=material.words))


def header_of(name: str, description: str, triggers: Iterable[str] = ()) -> str:
    """Values are written as JSON, which is YAML that no text can break out of."""

    def quoted(text: str) -> str:
        return json.dumps(one_line(text), ensure_ascii=False)

    phrases = ", ".join(dict.fromkeys(filter(None, triggers)))
    metadata = f"metadata:\n  triggers: {quoted(phrases)}\n" if phrases else ""
    return f"---\nname: {name}\ndescription: {quoted(description)}\n{metadata}---\n"


def render(outline: Outline, material: Material) -> str:
    about, title = material.words, _titles(material.words)
    ask = say("Work from the material in the request, and ask for what is missing.", about=about)
    if material.corrections:
        check = say("Check the result against each pitfall above.", about=about)
    else:
        check = say(
            "Check that the result covers all that was asked, and invents nothing.", about=about
        )
    sections = {
        "When to use": [_item(line) for line in _examples(material) or [outline.description]],
        "Steps": [f"{n}. {_item(step)[2:]}" for n, step in enumerate(outline.steps or [ask], 1)],
        "Calls that worked": [_call(call) for call in material.calls],
        "Pitfalls": _pitfalls(material, intro=True),
        "Verify": [_item(line) for line in (*outline.checks, check)],
        "Background": ["\n\n".join(material.notes)] if material.notes else [],
        "Sources": _sources(material),
    }
    parts = [header_of(outline.name, outline.description, material.subjects), f"# {outline.name}\n"]
    for name, lines in sections.items():
        if lines:
            parts.append(f"## {title[name]}\n\n" + "\n".join(lines) + "\n")
    return kept_private("\n".join(parts))


def lacking(text: str, material: Material) -> Material:
    """The corrections and calls that the skill does not hold yet."""
    held = wording(markdown.unescape(text))
    return material._replace(
        corrections=[c for c in material.corrections if wording(c.evidence.quote) not in held],
        calls=[call for call in material.calls if wording(call.partition(": ")[2]) not in held],
    )


def revised(text: str, material: Material) -> str:
    """The skill with the material added, and every line that it had left as it is."""

    def add(title: str, lines: list[str]) -> str:
        present = (name for name in (title, _CHINESE_TITLES[title]) if f"\n## {name}\n" in text)
        heading = next(present, _titles(material.words)[title])
        return items.add(text, lines, heading) if lines else text

    text = text.replace(f"\n{PRIVATE_MARK}\n", "")
    held = wording(markdown.unescape(text))
    text = add("When to use", [_item(r) for r in _examples(material) if wording(r) not in held])
    text = add("Calls that worked", [_call(call) for call in material.calls])
    text = add("Pitfalls", _pitfalls(material, intro=False))
    return kept_private(add("Sources", [s for s in _sources(material) if s not in text]))


def kept_private(text: str) -> str:
    return text if PRIVATE_MARK in text else f"{text.rstrip()}\n\n{PRIVATE_MARK}\n"


def _titles(words: str) -> dict[str, str]:
    return _CHINESE_TITLES if is_chinese(words) else {title: title for title in _CHINESE_TITLES}


def _examples(material: Material) -> list[str]:
    distinct = {wording(request.quote): request.quote for request in material.requests}
    return list(distinct.values())[:EXAMPLES]


def _pitfalls(material: Material, *, intro: bool) -> list[str]:
    lines = {}
    quoted = {c.lesson for c in material.corrections if c.evidence.quote != c.lesson}
    for correction in material.corrections:
        quote, lesson = one_line(correction.evidence.quote), one_line(correction.lesson)
        if correction.evidence.quote in quoted:  # the bare lesson, which another line has whole
            continue
        # "Too long" needs the lesson that was drawn from it; most corrections speak for themselves.
        line = quote if wording(lesson) in wording(quote) else f"“{quote}” ({lesson})"
        lines[wording(quote)] = _item(line)
    order = say(
        "The user's corrections, oldest first. Where two conflict, the later holds.",
        about=material.words,
    )
    opening = [order, ""] if intro and lines else []
    return [*opening, *lines.values()]


def _sources(material: Material) -> list[str]:
    said = (evidence for evidence in material.evidence if evidence.turn)
    chats = sorted({f"{e.date[:10]} {e.session}" for e in said})[-SOURCES:]
    return [
        _item(place) for place in (*chats, *(f"{ref} in .learnings/" for ref in material.lessons))
    ]


def _call(call: str) -> str:
    tool, _, argument = call.partition(": ")
    ticks = code_mark(argument)
    space = " " if "`" in argument else ""
    return f"{_item(tool)}: {ticks}{space}{argument}{space}{ticks}" if argument else _item(tool)


def _item(text: str) -> str:
    return f"- {markdown.escape(one_line(text))}"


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


async def ask_for_outline(
    models: Models, material: Material, runs: Sequence[TaskRun] = (), *, background: bool = True
) -> tuple[Outline, bool]:
    """The outline, and whether the model thinks it worth keeping.

    Without a usable answer, the outline is made of the owner's words.
    """
    plain = plain_outline(material)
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
