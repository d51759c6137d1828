"""One page per topic, compiled from facts by code, so that it can invent nothing.

The part of a page between its two markers is generated. The rest is the user's, and stays.
"""

import re
from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from homarus.errors import HomarusError
from homarus.memory import facts, topics
from homarus.memory.facts import Fact
from homarus.store import clock, evidence, items, proposals, records
from homarus.store.evidence import Step
from homarus.store.folders import originals
from homarus.store.home import Workspace
from homarus.store.text import clip, digest, read_parsed, read_text, slug

START, END = "<!-- generated:start -->", "<!-- generated:end -->"
STALE_AFTER = timedelta(days=180)
QUOTES_SHOWN = 3


class Page(NamedTuple):
    name: str
    title: str
    claims: int
    conflicts: int


def pages(workspace: Workspace) -> list[Page]:
    found = []
    for path in _paths(workspace):
        text = read_text(path)
        title = re.search(r"^# (.+)", text, re.MULTILINE)
        name = items.unescape(title[1]) if title else path.stem
        found.append(Page(path.stem, name, text.count(" fact:f-"), text.count(" flag:conflict")))
    return found


def read(workspace: Workspace, topic: str) -> str:
    """The Markdown of the page with that name or title or, failing that, part of one."""
    wanted = slug(topic)
    matches = [path for path in _paths(workspace) if wanted and wanted in slug(path.stem)]
    if not matches:
        raise HomarusError(
            f"There is no page on {topic!r}. A topic gets one at {topics.ENOUGH_FACTS} facts; "
            "`homarus wiki` lists the pages."
        )
    return workspace.home.redact(read_text(min(matches, key=lambda path: len(path.stem))))


def stale_facts(workspace: Workspace) -> list[str]:
    """The IDs of the facts that the pages flag as not confirmed for long."""
    lines = (item for path in _paths(workspace) for item in read_parsed(path, items.parse))
    return [line.get("for") for line in lines if line.get("flag") == "stale"]


def compile_pages(workspace: Workspace) -> str:
    """Bring every page up to date. Returns the change's ID, or empty if all were."""
    known = [f for f in facts.all_facts(workspace) if not f.expired and f.file != "SOUL.md"]
    grouped = topics.group(workspace, known)
    trails = evidence.trails(workspace.home.global_folder) | evidence.trails(workspace.root)
    conflicts = _conflicts(workspace, known)
    stale = [
        fact
        for members in grouped.values()
        for fact in members
        if is_stale(trails.get(fact.id, []))
    ]
    flags = {fact.id: ("stale", "Not confirmed for six months.") for fact in stale}
    for older, newer in conflicts:
        flags[older.id] = ("conflict", f"Conflicts with: {newer.text}")
        flags[newer.id] = ("conflict", f"Conflicts with: {older.text}")
    folder = workspace.root / "wiki"
    with workspace.transaction("Update the wiki") as files:
        # A fact may have been changed or forgotten while the lock was free.
        if known != [
            f for f in facts.all_facts(workspace) if not f.expired and f.file != "SOUL.md"
        ]:
            return ""
        bodies = {
            folder / f"{_name(title)}.md": (title, _body(title, grouped, trails, flags))
            for title in grouped
        }
        index = [
            _link(title, f"{len(members)} facts") for title, members in sorted(grouped.items())
        ]
        bodies[folder / "index.md"] = ("Wiki", index)
        for path in {*bodies, *_paths(workspace)}:
            title, body = bodies.get(path, ("", []))
            if page := _spliced(files.read(path), title, body):
                files.write(path, page)
            else:
                files.delete(path)
    if files.id:
        records.outcome(workspace, "wiki", inputs=len(known), outputs=len(grouped))
    return files.id


def _paths(workspace: Workspace) -> list[Path]:
    return [path for path in originals(workspace.root / "wiki") if path.name != "index.md"]


def _name(title: str) -> str:
    return "index-topic" if slug(title) == "index" else slug(title)


def _spliced(page: str, title: str, body: list[str]) -> str:
    """The page with a new generated part. Empty if neither that nor a note is left."""
    before, start, rest = page.partition(START)
    _, end, after = rest.partition(END)
    if start and not end:  # the user removed a marker, so keep whatever is not ours
        after = "\n" + "".join(x for x in rest.splitlines(True) if "<!-- id:w-" not in x)
    if not body:
        notes = (before + after.lstrip("\n")) if start else page
        return notes if not start or items.parse(notes) else ""
    if not start:
        before, after = f"{page.rstrip() or f'# {items.escape(title)}'}\n\n", "\n"
    return "\n".join([before + START, *body, END + after])


def _body(
    title: str,
    grouped: dict[str, list[Fact]],
    trails: evidence.Trails,
    flags: dict[str, tuple[str, str]],
) -> list[str]:
    lines = []
    for fact in grouped[title]:
        lines.append(_item(fact.text, fact.id, ("fact", fact.id)))
        steps = [step for step in trails.get(fact.id, []) if step.text == fact.text]
        for said in [step.evidence for step in steps[-QUOTES_SHOWN:]]:
            how = "inferred from" if fact.inferred else "said"
            words = f"{said.date[:10]}, {how}: “{clip(said.quote, 60)}” ({said.source})"
            lines.append("  " + _item(words, fact.id, ("for", fact.id)))
        if not steps:
            lines.append("  " + _item(f"written by you in {fact.file}", fact.id, ("for", fact.id)))
        if fact.id in flags:
            kind, words = flags[fact.id]
            lines.append("  " + _item(f"⚠ {words}", fact.id, ("for", fact.id), ("flag", kind)))
    said_here = " ".join(fact.text for fact in grouped[title]).casefold()
    related = [other for other in grouped if other != title and other.casefold() in said_here]
    return [
        *lines,
        "",
        *(_link(other, "related") for other in related),
        _item("[All topics](index.md)", title),
    ]


def _link(title: str, note: str) -> str:
    label = re.sub(r"[\[\]\\]", " ", title)
    return _item(f"[{label}]({quote(_name(title))}.md), {note}", title)


def _item(text: str, owner: str, *meta: tuple[str, str]) -> str:
    return items.render(text, [("id", f"w-{digest(owner + text)[:8]}"), *meta])


def is_stale(steps: Sequence[Step]) -> bool:
    return bool(steps) and all(
        clock.now() - clock.parse(s.evidence.date) > STALE_AFTER for s in steps
    )


def _conflicts(workspace: Workspace, known: Sequence[Fact]) -> list[tuple[Fact, Fact]]:
    """The pairs of facts between which the owner has yet to decide in `review`."""
    by_id = {fact.id: fact for fact in known}
    pairs = []
    for proposal in proposals.with_status(workspace):
        base = proposal.payload["base"] if "choices" in proposal.payload else {}
        both = [by_id[i] for i in base if i in by_id and by_id[i].text == base[i]["text"]]
        if len(both) == 2:
            pairs.append((both[0], both[1]))
    return pairs
