"""One page per topic, compiled from facts by code, so that it can invent nothing.

The part of a page between its two markers is generated. The rest is the user's, and stays.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from homarus.errors import HomarusError
from homarus.language import HAN, is_chinese, say
from homarus.memory import facts
from homarus.memory.facts import UNFILED, Fact
from homarus.recall.shortlist import vectors
from homarus.store import clock, evidence, proposals, records
from homarus.store.cache import read_parsed
from homarus.store.disk import read_text
from homarus.store.evidence import TrailStep
from homarus.store.folders import originals
from homarus.store.home import Workspace
from homarus.text import items, markdown
from homarus.text.strings import clip, digest, slug
from homarus.text.terms import terms

ENOUGH_FACTS = 3
MOST_FILED_BY_MEANING = 2000
CLOSE_ENOUGH = 0.3
# Each general topic in English and Chinese, and what it covers.
_GENERAL = {
    ("Family", "家人"): "my wife, husband, children, parents, sister, brother and friends",
    ("Health", "健康"): "my health, allergies, illness, medicine and doctor",
    ("Food", "饮食"): "the food and drinks that I like to eat, cook and drink",
    ("Home", "居住"): "the city, house and apartment where I live",
    ("Work", "工作"): "my job, company, team, manager, customers and projects",
    ("Technology", "技术"): "software, programming languages, databases, servers and computers",
    ("Pets", "宠物"): "my dog, cat and other pets",
    ("Hobbies", "爱好"): "my hobbies: sports, music, books, films and games",
    ("Travel", "旅行"): "my trips, flights, hotels and holidays",
    ("Money", "财务"): "my money, bank, budget, rent and investments",
}
_FUNCTION_CHARACTERS = "的了是在我你他她它们和与及有也都就很不要会把被对从到用个这那每叫"
_NOT_NAMES = re.compile(
    r"(?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)days?|(?:The )?User|喜欢|现在|一[些下起]"
)
START, END = "<!-- generated:start -->", "<!-- generated:end -->"
STALE_AFTER = timedelta(days=180)
QUOTES_SHOWN = 3


def by_topic(workspace: Workspace, facts: Sequence[Fact]) -> dict[str, list[Fact]]:
    """The topics that have enough facts for a page. A fact is in one topic at most."""
    topics: dict[str, list[Fact]] = defaultdict(list)
    titles: dict[str, str] = {}

    def file(title: str, fact: Fact) -> None:
        topics[titles.setdefault(slug(title), title)].append(fact)

    unfiled = []
    for fact in facts:
        if fact.scope.name:  # a page is sent whole, so projects are kept apart
            file(fact.scope.name, fact)
        elif slug(fact.topic) not in ("", slug(UNFILED)):
            file(fact.topic, fact)
        else:
            unfiled.append((fact, _names(fact.text)))
    counts = Counter(name for _, names in unfiled for name in names)
    nameless = []
    for fact, names in unfiled:
        shared = [name for name in names if counts[name] >= ENOUGH_FACTS or slug(name) in titles]
        if shared:
            file(max(shared, key=lambda name: (counts[name], len(name), name)), fact)
        else:
            nameless.append(fact)
    for title, fact in _by_meaning(workspace, nameless[-MOST_FILED_BY_MEANING:]):
        file(title, fact)
    return {title: members for title, members in topics.items() if len(members) >= ENOUGH_FACTS}


def _names(text: str) -> set[str]:
    """Capitalised words and pairs of them, and short runs of Chinese content characters."""
    names = set(re.findall(r"\b[A-Z][A-Za-z0-9]+\b", text, re.ASCII))
    names = {name for name in names if terms(name)}
    pairs = re.findall(r"\b(?=([A-Z]\w+) ([A-Z]\w+))", text, re.ASCII)
    names |= {f"{first} {second}" for first, second in pairs if {first, second} <= names}
    for run in re.findall(f"(?:(?![{_FUNCTION_CHARACTERS}])[{HAN}])+", text[:200]):
        names |= {run[i : i + n] for n in range(2, 7) for i in range(len(run) - n + 1)}
    return {name for name in names if not _NOT_NAMES.fullmatch(name)}


def _by_meaning(workspace: Workspace, facts: Sequence[Fact]) -> list[tuple[str, Fact]]:
    found = vectors(workspace, [*_GENERAL.values(), *(f.text for f in facts)]) if facts else None
    if found is None:
        return []
    closeness = found[len(_GENERAL) :] @ found[: len(_GENERAL)].T
    chinese = is_chinese(" ".join(fact.text for fact in facts))
    titles = [names[chinese] for names in _GENERAL]
    return [
        (titles[int(row.argmax())], fact)
        for fact, row in zip(facts, closeness, strict=True)
        if row.max() >= CLOSE_ENOUGH
    ]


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
        name = markdown.unescape(title[1]) if title else path.stem
        lines = read_parsed(path, items.parse)
        claims = sum(bool(line.get("fact")) for line in lines)
        conflicts = sum(line.get("flag") == "conflict" for line in lines)
        found.append(Page(path.stem, name, claims, conflicts))
    return found


def read(workspace: Workspace, topic: str) -> str:
    """The Markdown of the page with that name or title or, failing that, part of one."""
    wanted = slug(topic)
    matches = [path for path in _paths(workspace) if wanted and wanted in slug(path.stem)]
    if not matches:
        raise HomarusError(
            "There is no page on {!r}. A topic gets one at {} facts; `homarus wiki` lists "
            "the pages.",
            topic,
            ENOUGH_FACTS,
        )
    return workspace.home.redact(read_text(min(matches, key=lambda path: len(path.stem))))


def stale_facts(workspace: Workspace) -> list[str]:
    """The IDs of the facts that the pages flag as not confirmed for long."""
    lines = (item for path in _paths(workspace) for item in read_parsed(path, items.parse))
    return [line.get("for") for line in lines if line.get("flag") == "stale"]


def compile_pages(workspace: Workspace) -> str:
    """Bring every page up to date. Returns the change's ID, or empty if all were."""
    known = [f for f in facts.all_facts(workspace) if not f.expired and f.file != "SOUL.md"]
    grouped = by_topic(workspace, known)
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
    with workspace.transaction(say("Update the wiki")) as files:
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
        before, after = f"{page.rstrip() or f'# {markdown.escape(title)}'}\n\n", "\n"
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


def is_stale(steps: Sequence[TrailStep]) -> bool:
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
