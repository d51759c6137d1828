"""What a request says about skills, within a budget that does not grow with their number."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from homarus.errors import EXPECTED, explain, log
from homarus.language import say
from homarus.models import embedder
from homarus.skills import catalog, uses
from homarus.skills.catalog import Skill
from homarus.store.home import Workspace
from homarus.text.prompts import prompt
from homarus.text.strings import clip

FEW_BYTES = 1200
"""Up to this size, all of the user's skills are listed in the stable prompt."""
TURN_BYTES = 5000
BODY_BYTES = 4400
NAMES_BYTES = 700
LEAST_BYTES = 1000
CONSIDERED = 80


class Listing(NamedTuple):
    stable: str
    """For the system prompt. It changes only when the skills do."""
    for_turn: str
    loaded: list[str]


def offered(workspace: Workspace, *, private: bool) -> list[Skill]:
    """The skills that can be used here."""
    skills = catalog.all_skills(workspace)
    return [skill for skill in skills if skill.available and (private or not skill.header.private)]


def searchable(workspace: Workspace, *, private: bool) -> list[Skill]:
    """Those that a model may find for itself."""
    return [skill for skill in offered(workspace, private=private) if not skill.header.owner_only]


def line(skill: Skill) -> str:
    return f"- {skill.name}: {skill.description}"


def for_turn(
    workspace: Workspace,
    message: str,
    *,
    tools: bool,
    private: bool = True,
    turn: str = "",
    beside: str = "",
) -> Listing:
    """`beside` is a playbook. It shows what the work is, so fewer skills are listed on a guess."""
    skills = offered(workspace, private=private)
    built_in = [skill for skill in skills if skill.level == "built-in"]
    own = [skill for skill in skills if skill.level != "built-in"]
    listed = [skill for skill in own if not skill.header.owner_only]
    pinned = _fitting(map(line, listed), FEW_BYTES)
    few = len(pinned) == len(listed)
    if not few:
        pinned = _fitting((line(s) for s in listed if s.header.always_listed), FEW_BYTES)
    lines = [*map(line, built_in), *pinned]
    stable = prompt(__file__, "listing", skills="\n".join(lines)) if tools else ""
    if not own:
        return Listing(stable, "", [])

    from homarus.skills import relevance

    room = TURN_BYTES - _size("".join(pinned))
    all_fit = len(_fitting(map(line, listed), room - NAMES_BYTES)) == len(listed)
    if tools and not all_fit:
        embedder.fetch(workspace)  # keywords alone would choose badly among so many
    best = relevance.ranked(workspace, message, listed, CONSIDERED)
    match = relevance.invoked(message, own) or relevance.clear_match(workspace, message, best)
    section, loaded = _matched(match, min(BODY_BYTES, room), tools) if match else ("", [])
    uses.count_use(workspace, loaded, turn)
    if tools and not few:
        rest = [skill for skill in listed if skill not in best] if all_fit else []
        others = [s for s in (*best, *rest) if s is not match and line(s) not in pinned]
        left = room - _size(section)
        relevant = _relevant(others, listed, max(left - _size(beside), min(left, LEAST_BYTES)))
        section = f"{relevant}\n\n{section}".strip()
    return Listing(stable, section, loaded)


def _matched(skill: Skill, room: int, tools: bool) -> tuple[str, list[str]]:
    try:
        body = skill.instructions()
    except EXPECTED as error:
        log.warning(say("The skill {} was not loaded: {}", skill.name, explain(error)))
        return "", []
    if _size(body) > room:
        if tools:
            return f"This skill fits the request, so load it first:\n{line(skill)}", []
        # A model without tools cannot read on. The corrections are what it must not miss.
        found = re.search(r"(?ms)^## (Pitfalls|注意事项)$.*?(?=^## |\Z)", body)
        pitfalls = clip(found[0], room // 6) if found else ""
        start = clip(body.replace(found[0], "") if found else body, (room - _size(pitfalls)) // 4)
        body = f"{start}\n\n{pitfalls}".strip()
    return prompt(__file__, "loaded", name=skill.name, body=body), [skill.name]


def _relevant(skills: Sequence[Skill], everything: Sequence[Skill], room: int) -> str:
    """The best with whole descriptions, and as many others as fit by name."""
    heading = f"Of your {len(everything)} skills these may apply; `skill` can search the rest."
    room -= _size(heading) + 20
    described = _fitting(map(line, skills), room - min(NAMES_BYTES, room // 4))
    shown = {skill.name for skill in skills[: len(described)]}
    rest = dict.fromkeys(s.name for s in (*skills, *everything) if s.name not in shown)
    names = _fitting(rest, room - _size("\n".join(described)))
    return "\n".join([heading, *described, f"Also: {', '.join(names)}" if names else ""]).strip()


def _fitting(lines: Iterable[str], room: int) -> list[str]:
    fitting = []
    for text in lines:
        room -= _size(text) + 2
        if room < 0:
            break
        fitting.append(text)
    return fitting


def _size(text: str) -> int:
    """In bytes as sent, where JSON escapes quotes and line ends."""
    return len(text.encode("utf-8", "replace")) + sum(map(text.count, '\n"\\'))
