"""The lines that Homarus writes on a wiki page and in the index. Each has an ID of its own."""

import re
from collections.abc import Iterator, Mapping, Sequence
from urllib.parse import quote

from homarus.language import is_chinese
from homarus.store.evidence import Trails
from homarus.text import items, markdown
from homarus.text.strings import clip, digest, slug
from homarus.wiki.layout import Cited, PageLayout, sections, standing_lead
from homarus.wiki.members import Member

QUOTES_SHOWN = 3
Flags = Mapping[str, tuple[str, str]]
"""By an entry's ID: the kind of warning, and its words."""


def name_of(title: str) -> str:
    return "index-topic" if slug(title) == "index" else slug(title)


def body(
    title: str,
    grouped: Mapping[str, Sequence[Member]],
    layout: PageLayout,
    trails: Trails,
    flags: Flags,
) -> list[str]:
    members, lines = grouped[title], []
    for sentence, ids in standing_lead(layout, members):
        lead = _item(sentence.text, title, ("lead", "yes"), *_resting_on(sentence))
        lines += [lead, "  " + _item(", ".join(ids), lead, *_resting_on(sentence))]
    for heading, listed in sections(layout, members).items():
        lines += [""] * bool(lines or heading)
        lines += [f"## {markdown.escape(heading)}", ""] if heading else []
        lines += (line for member in listed for line in _claim(member, trails, flags))
    said_here = " ".join(member.text for member in members).casefold()
    related = [other for other in grouped if other != title and other.casefold() in said_here]
    links = (_link(other, "related") for other in related)
    return [*lines, "", *links, _item("[All topics](index.md)", title)]


def index(grouped: Mapping[str, Sequence[Member]], layouts: Mapping[str, PageLayout]) -> list[str]:
    """It has all that a turn needs to choose a page, so that no page is read in vain."""
    lines = []
    for title, members in sorted(grouped.items()):
        only_facts = all(member.kind == "fact" for member in members)
        lines.append(_link(title, f"{len(members)} {'facts' if only_facts else 'entries'}"))
        if triggers := layouts.get(title, PageLayout()).triggers:
            scopes = sorted({("scope", str(m.scope)) for m in members if m.scope.name})
            keys = (("page", name_of(title)), *scopes, *_resting_on(triggers))
            lines.append("  " + _item(triggers.text, title, *keys))
    return lines


def _claim(member: Member, trails: Trails, flags: Flags) -> Iterator[str]:
    def note(words: str, *meta: tuple[str, str]) -> str:
        return "  " + _item(words, member.id, ("for", member.id), *meta)

    yield _item(member.text, member.id, ("fact" if member.kind == "fact" else "entry", member.id))
    steps = trails.get(member.id, [])
    steps = [step for step in steps if step.text == member.text or member.kind != "fact"]
    chinese = is_chinese(member.text)
    for said in [step.evidence for step in steps[-QUOTES_SHOWN:]]:
        is_inferred = member.inferred or said.inferred
        how = (("said", "你说"), ("inferred from", "推断自"))[is_inferred][chinese]
        yield note(
            f"{member.id}, {said.date[:10]}, {how}: “{clip(said.quote, 60)}” ({said.source})"
        )
    if not steps and member.file:
        yield note(f"{member.id}, written by you in {member.file}")
    elif not steps:
        yield "  " + _item(member.id, member.id, ("of", member.version))
    if member.id in flags:
        kind, words = flags[member.id]
        yield note(f"⚠ {words}", ("flag", kind))


def _resting_on(words: Cited) -> list[tuple[str, str]]:
    """By these keys, `forget` knows the line for a copy in other words."""
    return [("of", version) for version in words.versions]


def _link(title: str, note: str) -> str:
    label = re.sub(r"[\[\]\\]", " ", title)
    return _item(f"[{label}]({quote(name_of(title))}.md), {note}", title)


def _item(text: str, owner: str, *meta: tuple[str, str]) -> str:
    return items.render(text, [("id", f"w-{digest(owner + text)[:8]}"), *meta])
