"""Grouping facts by topic: by their heading, else by a name that they share, else by meaning."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from homarus.memory.facts import UNFILED, Fact
from homarus.recall.similar import vectors
from homarus.store.home import Workspace
from homarus.store.terms import terms
from homarus.store.text import HAN, is_chinese, slug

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


def group(workspace: Workspace, facts: Sequence[Fact]) -> dict[str, list[Fact]]:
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
