"""The wiki's files: reading them, and bringing them up to date with the entries.

The part of a page between its two markers is generated. The rest is the user's, and stays.
"""

from collections.abc import Mapping, Sequence
from datetime import timedelta
from itertools import permutations
from pathlib import Path
from typing import NamedTuple

from homarus.errors import HomarusError
from homarus.language import say
from homarus.recall.documents import title_of
from homarus.store import clock, evidence, proposals, records
from homarus.store.cache import read_or_warn, read_parsed
from homarus.store.disk import read_text
from homarus.store.evidence import TrailStep
from homarus.store.folders import originals
from homarus.store.home import Workspace
from homarus.text import items, markdown
from homarus.text.markdown import GENERATED_END, GENERATED_START
from homarus.text.strings import slug
from homarus.wiki import layout, markup
from homarus.wiki.layout import PageLayout
from homarus.wiki.members import Member, all_members
from homarus.wiki.topics import ENOUGH_ENTRIES, by_page

STALE_AFTER = timedelta(days=180)


class Page(NamedTuple):
    name: str
    title: str
    claims: int
    conflicts: int


def pages(workspace: Workspace) -> list[Page]:
    summaries = {path.stem: read_parsed(path, _summary) for path in _paths(workspace)}
    return [Page(name, title or name, *counts) for name, (title, *counts) in summaries.items()]


def _summary(page: str) -> tuple[str, int, int]:
    """Its title, and how many entries and conflicts it has. Only the lines' keys are read."""
    keys = items.keys_in(page)
    claims = sum(" fact:" in one or " entry:" in one for one in keys)
    return title_of(page), claims, sum(" flag:conflict" in one for one in keys)


def path_of(workspace: Workspace, title: str) -> Path:
    return workspace.root / "wiki" / f"{markup.name_of(title)}.md"


def read(workspace: Workspace, topic: str) -> str:
    """The Markdown of the page with that name or title or, failing that, part of one."""
    wanted = slug(topic)
    matches = [path for path in _paths(workspace) if wanted and wanted in slug(path.stem)]
    if not matches:
        raise HomarusError(
            "There is no page on {!r}. A topic gets one at {} entries; `homarus wiki` lists "
            "the pages.",
            topic,
            ENOUGH_ENTRIES,
        )
    return workspace.home.redact(read_text(min(matches, key=lambda path: len(path.stem))))


def stale_facts(workspace: Workspace) -> list[str]:
    """The IDs of the facts that the pages flag as not confirmed for long."""
    return [fact for path in _paths(workspace) for fact in read_parsed(path, _flagged_stale)]


def _flagged_stale(page: str) -> list[str]:
    lines = items.parse(page) if "stale" in page else []  # most pages need no parsing
    return [line.get("for") for line in lines if line.get("flag") == "stale"]


def arranged_for(workspace: Workspace, title: str) -> set[str]:
    """The versions of the entries that a model had before it when it arranged the page."""
    path = path_of(workspace, title)
    line = read_or_warn(path.with_name("index.md"), layout.triggers_in).get(path.stem)
    return set(line.all("of")) if line and path.exists() else set()


def compile_pages(workspace: Workspace, new_layouts: Mapping[str, PageLayout] = {}) -> str:
    """Bring every page up to date. Returns the change's ID, or empty if all were.

    A page keeps its layout, unless it is given a new one and still has all that this rests on.
    """
    known = all_members(workspace)
    grouped = by_page(workspace, known)
    trails = evidence.trails(workspace.home.global_folder) | evidence.trails(workspace.root)
    flags = _flags(workspace, known, trails)
    index = workspace.root / "wiki" / "index.md"
    with workspace.transaction(say("Update the wiki")) as files:
        if known != all_members(workspace):  # changed or forgotten while the lock was free
            return ""
        triggers, layouts, bodies = layout.triggers_in(files.read(index)), {}, {}
        for title, members in grouped.items():
            path = path_of(workspace, title)
            if not _is_text(path):
                continue
            line = triggers.get(path.stem) if path.exists() else None
            kept = layout.parse(files.read(path))._replace(triggers=line and layout.cited(line))
            new = new_layouts.get(title)
            is_sound = (
                new and new.triggers and {m.version for m in members} >= {*new.triggers.versions}
            )
            layouts[title] = new if new and is_sound else kept
            bodies[path] = (title, markup.body(title, grouped, layouts[title], trails, flags))
        bodies[index] = ("Wiki", markup.index(grouped, layouts))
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
    return [
        path
        for path in originals(workspace.root / "wiki")
        if path.name != "index.md" and _is_text(path)
    ]


def _is_text(path: Path) -> bool:
    """One that cannot be read is named, and is never overwritten."""
    return bool(read_or_warn(path, len)) or not (path.exists() and path.stat().st_size)


def _spliced(page: str, title: str, body: list[str]) -> str:
    """The page with a new generated part. Empty if neither that nor a note is left."""
    before, start, rest = page.partition(GENERATED_START)
    _, end, after = rest.partition(GENERATED_END)
    if start and not end:  # the user removed a marker, so keep whatever is not ours
        after = "\n" + "".join(x for x in rest.splitlines(True) if "<!-- id:w-" not in x)
    if not body:
        notes = (before + after.lstrip("\n")) if start else page
        return notes if not start or items.parse(notes) else ""
    if not start:
        before, after = f"{page.rstrip() or f'# {markdown.escape(title)}'}\n\n", "\n"
    return "\n".join([before + GENERATED_START, *body, GENERATED_END + after])


def is_stale(steps: Sequence[TrailStep]) -> bool:
    return bool(steps) and all(
        clock.now() - clock.parse(s.evidence.date) > STALE_AFTER for s in steps
    )


def _flags(workspace: Workspace, known: Sequence[Member], trails: evidence.Trails) -> markup.Flags:
    """Facts that are old, and pairs between which the owner has yet to decide in `review`."""
    stale = (m for m in known if m.kind == "fact" and is_stale(trails.get(m.id, [])))
    flags = {fact.id: ("stale", "Not confirmed for six months.") for fact in stale}
    texts = {member.id: member.text for member in known if member.kind == "fact"}
    for proposal in proposals.with_status(workspace):
        base = proposal.payload["base"] if "choices" in proposal.payload else {}
        if len(base) == 2 and all(texts.get(i) == was["text"] for i, was in base.items()):
            for one, other in permutations(base):
                flags[one] = ("conflict", f"Conflicts with: {base[other]['text']}")
    return flags
