"""Writing a skill from what really happened.

The model may word the name, the description, the steps and the checks. Code writes the rest,
so the owner's corrections are there word for word whatever the model says.
"""

import json
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from homarus.skills import requests
from homarus.skills.document import PRIVATE_MARK
from homarus.skills.uses import Correction
from homarus.store import items
from homarus.store.evidence import Evidence
from homarus.store.text import digest, is_chinese, one_line, slug, wording

EXAMPLES = 3
SOURCES = 10

_CHINESE = {
    "When to use": "适用场景",
    "Steps": "步骤",
    "Calls that worked": "成功的调用",
    "Pitfalls": "注意事项",
    "Verify": "检查",
    "Background": "背景",
    "Sources": "来源",
    "The user's corrections, oldest first. Where two conflict, the later holds.": (
        "用户的纠正，按时间排列；如有冲突，以较新的为准。"
    ),
    "Check the result against each pitfall above.": "对照上面的注意事项逐条检查结果。",
    "Check that the result covers all that was asked, and invents nothing.": (
        "确认结果涵盖了全部要求，且没有编造内容。"
    ),
    "Use for requests such as": "用于此类请求",
    "Work from the material in the request, and ask for what is missing.": (
        "依据请求中的材料完成任务，缺少信息时先询问。"
    ),
}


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

    @property
    def evidence(self) -> list[Evidence]:
        return [*self.requests, *(correction.evidence for correction in self.corrections)]

    def say(self, english: str) -> str:
        """In the owner's language."""
        chinese = is_chinese(" ".join(evidence.quote for evidence in self.evidence))
        return _CHINESE[english] if chinese else english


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
    subject = requests.spelled_out(requests.subject(requests.gist(first)))
    name = skill_name(subject) or f"task-{digest(subject)[:6]}"
    quoted = "; ".join(f"“{request}”" for request in _examples(material) or [one_line(first)[:200]])
    return Outline(name, f"{material.say('Use for requests such as')}: {quoted}")


def skill_name(text: str) -> str:
    return "-".join(slug(re.sub("[^A-Za-z0-9]", " ", text)).split("-")[:5])


def front_matter(name: str, description: str, triggers: Iterable[str] = ()) -> str:
    """Values are written as JSON, which is YAML that no text can break out of."""

    def quoted(text: str) -> str:
        return json.dumps(one_line(text), ensure_ascii=False)

    phrases = ", ".join(dict.fromkeys(filter(None, triggers)))
    metadata = f"metadata:\n  triggers: {quoted(phrases)}\n" if phrases else ""
    return f"---\nname: {name}\ndescription: {quoted(description)}\n{metadata}---\n"


def render(outline: Outline, material: Material) -> str:
    say = material.say
    steps = outline.steps or [
        say("Work from the material in the request, and ask for what is missing.")
    ]
    check = (
        "Check the result against each pitfall above."
        if material.corrections
        else "Check that the result covers all that was asked, and invents nothing."
    )
    sections = {
        "When to use": [_item(request) for request in _examples(material)]
        or [_item(outline.description)],
        "Steps": [f"{n}. {_item(step)[2:]}" for n, step in enumerate(steps, 1)],
        "Calls that worked": [_call(call) for call in material.calls],
        "Pitfalls": _pitfalls(material, intro=True),
        "Verify": [_item(line) for line in (*outline.checks, say(check))],
        "Background": ["\n\n".join(material.notes)] if material.notes else [],
        "Sources": _sources(material),
    }
    subjects = [requests.subject(request) for request in _examples(material)]
    parts = [front_matter(outline.name, outline.description, subjects), f"# {outline.name}\n"]
    parts += [
        f"## {say(title)}\n\n" + "\n".join(lines) + "\n"
        for title, lines in sections.items()
        if lines
    ]
    return kept_private("\n".join(parts))


def lacking(text: str, material: Material) -> Material:
    """The corrections and calls that the skill does not hold yet."""
    held = wording(items.unescape(text))
    return material._replace(
        corrections=[c for c in material.corrections if wording(c.evidence.quote) not in held],
        calls=[call for call in material.calls if wording(call.partition(": ")[2]) not in held],
    )


def revised(text: str, material: Material) -> str:
    """The skill with the material added, and every line that it had left as it is."""

    def add(title: str, lines: list[str]) -> str:
        present = (name for name in (title, _CHINESE[title]) if f"\n## {name}\n" in text)
        return items.add(text, lines, next(present, material.say(title))) if lines else text

    text = text.replace(f"\n{PRIVATE_MARK}\n", "")
    held = wording(items.unescape(text))
    text = add("When to use", [_item(r) for r in _examples(material) if wording(r) not in held])
    text = add("Calls that worked", [_call(call) for call in material.calls])
    text = add("Pitfalls", _pitfalls(material, intro=False))
    return kept_private(add("Sources", [s for s in _sources(material) if s not in text]))


def kept_private(text: str) -> str:
    return text if PRIVATE_MARK in text else f"{text.rstrip()}\n\n{PRIVATE_MARK}\n"


def _examples(material: Material) -> list[str]:
    distinct = {wording(request.quote): request.quote for request in material.requests}
    return list(distinct.values())[:EXAMPLES]


def _pitfalls(material: Material, *, intro: bool) -> list[str]:
    lines = {}
    for correction in material.corrections:
        quote, lesson = one_line(correction.evidence.quote), one_line(correction.lesson)
        # "Too long" needs the lesson that was drawn from it; most corrections speak for themselves.
        line = quote if wording(lesson) in wording(quote) else f"“{quote}” ({lesson})"
        lines[wording(quote)] = _item(line)
    order = "The user's corrections, oldest first. Where two conflict, the later holds."
    opening = [material.say(order), ""] if intro and lines else []
    return [*opening, *lines.values()]


def _sources(material: Material) -> list[str]:
    said = (evidence for evidence in material.evidence if evidence.turn)
    chats = sorted({f"{e.date[:10]} {e.source.rpartition('#')[0]}" for e in said})[-SOURCES:]
    return [
        _item(place) for place in (*chats, *(f"{ref} in .learnings/" for ref in material.lessons))
    ]


def _call(call: str) -> str:
    tool, _, argument = call.partition(": ")
    ticks = "`" * (max(map(len, re.findall("`+", argument)), default=0) + 1)
    space = " " if "`" in argument else ""
    return f"{_item(tool)}: {ticks}{space}{argument}{space}{ticks}" if argument else _item(tool)


def _item(text: str) -> str:
    return f"- {items.escape(one_line(text))}"
