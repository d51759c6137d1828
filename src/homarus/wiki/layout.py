"""How a page is arranged: its lead, its sections, and the words of a request that call for it.

A model chooses these, and they are kept in the page and in the wiki's index. The claims
themselves are always the entries' own current words, so a page can invent and outlive nothing.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from homarus.language import is_chinese
from homarus.text import items
from homarus.text.markdown import GENERATED_END, GENERATED_START
from homarus.wiki.members import Member

_HEADINGS = {
    "fact": ("", ""),
    "rule": ("Rules", "规则"),
    "lesson": ("Lessons", "经验"),
    "sample": ("Samples", "范文"),
    "skill": ("Skills", "技能"),
}
"""For entries that no model has placed yet."""


class Cited(NamedTuple):
    """A model's own words, with the versions of the entries that they rest on."""

    text: str
    versions: tuple[str, ...]


class PageLayout(NamedTuple):
    lead: Sequence[Cited] = ()
    headings: Mapping[str, str] = {}
    """By the ID of each entry, in the page's order."""
    triggers: Cited | None = None
    """Between commas."""


def parse(page: str) -> PageLayout:
    """Without the triggers, which the index has."""
    generated = page.partition(GENERATED_START)[2].partition(GENERATED_END)[0]
    lines = items.parse(generated)
    return PageLayout(
        [cited(line) for line in lines if line.get("lead")],
        {entry: line.heading for line in lines if (entry := claimed(line))},
    )


def cited(line: items.Item) -> Cited:
    return Cited(line.text, tuple(line.all("of")))


def claimed(line: items.Item) -> str:
    """The ID of the entry that a line of a page states, if it does."""
    return line.get("fact") or line.get("entry")


def triggers_in(index: str) -> dict[str, items.Item]:
    """By the name of each page that a model has arranged."""
    lines = "\n".join(line for line in index.split("\n") if " page:" in line)
    return {line.get("page"): line for line in items.parse(lines)}


def standing_lead(layout: PageLayout, members: Sequence[Member]) -> list[tuple[Cited, list[str]]]:
    """Each sentence whose entries are all on the page as they were, with their IDs."""
    ids = {member.version: member.id for member in members} if layout.lead else {}
    return [
        (sentence, [ids[version] for version in sentence.versions])
        for sentence in layout.lead
        if sentence.versions and ids.keys() >= set(sentence.versions)
    ]


def sections(layout: PageLayout, members: Sequence[Member]) -> dict[str, list[Member]]:
    """Every member under its heading. Those without one come first."""
    by_id = {member.id: member for member in members}
    chinese = is_chinese(" ".join(member.text for member in members[:20]))
    found: dict[str, list[Member]] = {"": []}
    for entry_id in dict.fromkeys([*layout.headings, *by_id]):
        if member := by_id.get(entry_id):
            heading = layout.headings.get(entry_id, _HEADINGS[member.kind][chinese])
            found.setdefault(heading, []).append(member)
    return {heading: listed for heading, listed in found.items() if listed}
