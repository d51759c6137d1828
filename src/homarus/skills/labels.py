"""Asking a model what the owner's messages do: which ask for work, and for what task."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from homarus.language import say
from homarus.models.batches import halving
from homarus.models.client import Models
from homarus.models.request import AnswerError, RefusedError
from homarus.skills.relevance import gist
from homarus.store.names import Source
from homarus.text.prompts import prompt
from homarus.text.strings import clip, ends, one_line, slug, wording

ITEMS_PER_CALL = 40
MESSAGE_TOKENS = 120
REPLY_TOKENS = 30
REQUEST_TOKENS = 40


class Unlabelled(NamedTuple):
    """A message or, with no session, a lesson."""

    source: Source
    time: str
    text: str
    reply: str = ""
    before: str = ""
    """The owner's message before it, if that has its label already."""


@dataclass
class TaskLabel:
    item: int
    kind: Literal["request", "amendment", "detail", "giving-up", "other"]
    task: str = ""
    request: str = ""
    subject: str = ""


@dataclass
class TaskLabels:
    items: list[TaskLabel]


@dataclass
class ShortLabel:
    kind: Literal["request", "amendment", "giving-up", "other"]
    subject: str
    task: str


_EXAMPLES = [
    ("Make flashcards from this chapter", ShortLabel("request", "flashcards", "flashcards")),
    ("How tall is Mount Fuji?", ShortLabel("other", "", "")),
    ("One fact per card, please", ShortLabel("amendment", "", "")),
    ("帮我算一下这个月的报销单", ShortLabel("request", "报销单", "expense claim")),
    ("Thanks, see you tomorrow", ShortLabel("other", "", "")),
    ("总额放在第一行", ShortLabel("amendment", "", "")),
    ("Time for the expense claim again", ShortLabel("request", "expense claim", "expense claim")),
    ("算了，不弄了", ShortLabel("giving-up", "", "")),
    ("Lesson: Flashcards show no hints", ShortLabel("request", "Flashcards", "flashcards")),
    ("Lesson: Do not apologise", ShortLabel("other", "", "")),
    ("我妹妹住在成都", ShortLabel("other", "", "")),
]


async def label(
    models: Models, batch: Sequence[Unlabelled], tasks: Sequence[str], *, background: bool
) -> list[TaskLabel]:
    """One for each item. `tasks` are the names in use. Raises `ModelError`."""

    async def ask(part: Sequence[Unlabelled]) -> list[TaskLabel]:
        if models.endpoint(background=background).small:
            return [await _ask_small(models, one, background) for one in part]
        return await _ask(models, part, tasks, background)

    async def refused(_: Unlabelled, error: RefusedError) -> TaskLabel:
        if error.is_outage:
            raise error
        return TaskLabel(1, "other")

    labels = await halving(ask, batch, refused)
    return [_verified(given, one.text) for given, one in zip(labels, batch, strict=True)]


def task_name(text: str) -> str:
    """As a skill may be named."""
    return "-".join(slug(re.sub("[^A-Za-z0-9]", " ", text)).split("-")[:5])


async def _ask(
    models: Models, batch: Sequence[Unlabelled], tasks: Sequence[str], background: bool
) -> list[TaskLabel]:
    chats = list(dict.fromkeys(one.source.session for one in batch))

    def item(number: int, one: Unlabelled) -> dict[str, object]:
        if not one.source.session:
            return {"item": number, "lesson": clip(one.text, MESSAGE_TOKENS)}
        said = {
            "before": clip(one.before, REPLY_TOKENS),
            "user": ends(one.text, MESSAGE_TOKENS),
            "reply": clip(one.reply, REPLY_TOKENS),
        }
        place: dict[str, object] = {"item": number, "chat": chats.index(one.source.session) + 1}
        return place | {name: text for name, text in said.items() if text}

    def left_out(answer: TaskLabels) -> list[str]:
        answered = {label.item for label in answer.items}
        return [f"Item {n} is left out." for n in range(1, len(batch) + 1) if n not in answered]

    question = {"tasks": tasks, "items": [item(n, one) for n, one in enumerate(batch, 1)]}
    answer = await models.ask(
        "skills",
        prompt(__file__, "label"),
        json.dumps(question, ensure_ascii=False),
        TaskLabels,
        verify=left_out,
        background=background,
    )
    if left_out(answer):
        raise AnswerError(say("The model left some messages out of its answer."))
    by_number = {label.item: label for label in answer.items}
    return [by_number[number] for number in range(1, len(batch) + 1)]


async def _ask_small(models: Models, one: Unlabelled, background: bool) -> TaskLabel:
    """It is shown no material, which it would take for the task."""
    text = gist(one.text) if one.source.session else f"Lesson: {clip(one.text, REQUEST_TOKENS)}"
    if not text:
        return TaskLabel(1, "other")
    answer = await models.ask(
        "skills", prompt(__file__, "label_one"), text, ShortLabel,
        examples=_EXAMPLES, max_tokens=40, background=background,
    )  # fmt: skip
    return TaskLabel(1, answer.kind, answer.task, subject=answer.subject)


def _verified(label: TaskLabel, text: str) -> TaskLabel:
    """What goes into a skill as the owner's words must be theirs."""
    if label.kind != "request" or not task_name(label.task):
        return TaskLabel(label.item, "other" if label.kind == "request" else label.kind)

    def own(words: str) -> str:
        is_theirs = wording(words) and wording(words) in wording(text)
        return clip(one_line(words), REQUEST_TOKENS) if is_theirs else ""

    request = own(label.request) or gist(text)
    return replace(label, task=task_name(label.task), request=request, subject=own(label.subject))
