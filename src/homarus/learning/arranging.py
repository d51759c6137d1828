"""Having a capable model arrange the wiki's pages whose entries have changed, in Dream."""

import asyncio
import json
from collections.abc import Sequence
from dataclasses import dataclass

from homarus.language import say
from homarus.models.client import Models
from homarus.models.request import AnswerError
from homarus.store.home import Workspace
from homarus.store.receipts import Receipt
from homarus.text.prompts import prompt
from homarus.text.strings import clip, digest, one_line, slug
from homarus.text.terms import is_character, terms
from homarus.wiki import pages
from homarus.wiki.layout import Cited, PageLayout
from homarus.wiki.members import Member, all_members
from homarus.wiki.topics import by_page

PAGES_PER_DREAM = 10
ENTRIES_SHOWN = 60
ENTRY_TOKENS = 80
LEAD_SENTENCES = 3
SENTENCE_TOKENS = 80
MOST_TRIGGERS = 20


@dataclass
class LeadSentence:
    text: str
    cites: list[int]


@dataclass
class PageSection:
    heading: str
    entries: list[int]


@dataclass
class Arrangement:
    lead: list[LeadSentence]
    sections: list[PageSection]
    triggers: list[str]


async def arrange_pages(models: Models) -> list[Receipt]:
    """Pages with something to follow on them come before those that only have facts."""
    workspace, model = models.workspace, models.label(background=True)
    grouped = await asyncio.to_thread(lambda: by_page(workspace, all_members(workspace)))
    changed = [
        (title, members)
        for title, members in grouped.items()
        if workspace.state.note(_key(workspace, title)) not in (s := _state(members), s + model)
        or not pages.path_of(workspace, title).exists()
    ]
    changed.sort(key=lambda page: all(member.kind == "fact" for member in page[1]))
    layouts, states, receipts = {}, {}, []
    try:
        for title, members in changed[:PAGES_PER_DREAM]:
            try:
                layouts[title] = await _layout(models, title, members)
                states[title] = _state(members)
            except AnswerError:  # it stays as code has laid it out, until another model is asked
                states[title] = _state(members) + model
                receipts.append(Receipt(say("{} could not arrange the page {}.", model, title)))
    finally:  # a cap must not waste the pages before it
        based_on = {title: grouped[title] for title in layouts}
        change = ""
        if layouts:
            change = await asyncio.to_thread(pages.compile_pages, workspace, layouts, based_on)
        for title, state in states.items():
            workspace.state.set_note(_key(workspace, title), state)
    if change:
        receipts.append(Receipt(say("Arranged in the wiki: {}", ", ".join(layouts)), change))
    return receipts


def _key(workspace: Workspace, title: str) -> str:
    return f"arranged:{workspace.name}:{digest(slug(title))[:16]}"


def _state(members: Sequence[Member]) -> str:
    return digest(" ".join(sorted(member.id + member.version for member in members)))[:16]


async def _layout(models: Models, title: str, members: Sequence[Member]) -> PageLayout:
    room = min(ENTRIES_SHOWN, models.endpoint(background=True).window // (2 * ENTRY_TOKENS))
    shown = sorted(members, key=lambda m: (m.kind != "fact", m.date), reverse=True)[:room]
    numbered = dict(enumerate(shown, 1))
    entries = [
        {"entry": n, "kind": member.kind, "text": clip(member.text, ENTRY_TOKENS)}
        for n, member in numbered.items()
    ]
    question = json.dumps({"title": title, "entries": entries}, ensure_ascii=False)
    answer = await models.ask(
        "wiki", prompt(__file__, "arrange"), question, Arrangement, max_tokens=1500
    )
    lead = [
        Cited(clip(text, SENTENCE_TOKENS), tuple({numbered[n].version: n for n in one.cites}))
        for one in answer.lead
        if (text := one_line(one.text)) and one.cites and numbered.keys() >= set(one.cites)
    ]
    headings = {
        numbered[n].id: clip(one_line(section.heading), 10)
        for section in answer.sections
        for n in section.entries
        if n in numbered
    }
    return PageLayout(lead[:LEAD_SENTENCES], headings, _triggers([*answer.triggers, title], shown))


def _triggers(words: Sequence[str], members: Sequence[Member]) -> Cited:
    """They rest on the entries whose words they share, and are forgotten with any of those."""
    tidy = (clip(slug(word).replace("-", " "), 10) for word in words)
    text = ", ".join(
        list(dict.fromkeys(word for word in tidy if len(word.encode()) > 1))[:MOST_TRIGGERS]
    )
    own = {term for term in terms(text) if not is_character(term)}
    return Cited(text, tuple(m.version for m in members if not own.isdisjoint(terms(m.text))))
