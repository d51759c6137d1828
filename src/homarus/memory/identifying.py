"""From an ID or a few words to everything that states the same thing, and no more."""

import re
from dataclasses import dataclass, field

from homarus.errors import HomarusError
from homarus.lessons import ledger, rules
from homarus.memory import facts
from homarus.memory.traces import Traces, codes
from homarus.store import evidence, items, rewrite
from homarus.store.echoes import turns_echoing, values_of
from homarus.store.home import Home, Workspace
from homarus.store.terms import terms
from homarus.store.text import wording
from homarus.store.transcripts import read_from


@dataclass
class Entry:
    """A fact, rule or lesson."""

    text: str = ""
    """Empty once it is no longer in force."""
    versions: list[str] = field(default_factory=list)
    quotes: list[str] = field(default_factory=list)
    twin: str = ""
    """A rule and the lesson that it grew from are one thing, whatever their wordings."""


def identify(workspace: Workspace, target: str) -> tuple[Traces, list[str]]:
    """The traces to erase, and the codes that stay because other entries use them."""
    shortest = 3 if target.isascii() else 2
    if len(wording(target)) < shortest or len(target) > facts.MAX_CHARACTERS:
        raise HomarusError("Give the ID of what to forget, or a word or more of it.")
    entries = _entries(workspace)
    if target not in entries and (versions := _in_history(workspace.home, target)):
        entries[target] = Entry(versions=versions)
    if target in entries:
        ids, phrases = [target], []
    elif message := _message_with_id(workspace, target):
        return Traces([message, *codes(message)]), []
    else:
        ids, phrases = _stating(entries, target), [target]
    ids += [entries[i].twin for i in ids if entries[i].twin in entries]
    others = [entry for entry_id, entry in entries.items() if entry_id not in ids]
    shared = {quote for entry in others for quote in entry.quotes}
    # Words name one version. An ID names them all.
    meant = Traces([target]).stated_in if phrases else bool
    said = {i: [entries[i].text, *filter(meant, entries[i].versions)] for i in ids}
    texts = [text for versions in said.values() for text in versions if text]
    phrases += texts
    phrases += [q for i in ids for q in entries[i].quotes if q not in shared and meant(q)]
    found = {code for text in texts for code in codes(text)} - codes(target)
    spared = {c for c in found if any(Traces([c]).stated_in(entry.text) for entry in others)}
    spared -= {code for code in spared if code.casefold() == target.casefold()}
    answers = {
        turn[0].turn: values_of(text)
        for agent in map(workspace.home.workspace, workspace.home.agents())
        for entry_id, versions in said.items()
        for text in versions
        if text and entry_id.startswith("f-")
        for turn in turns_echoing(agent, entry_id, text)
    }
    return Traces([*phrases, *found - spared], ids, answers), sorted(spared)


def _entries(workspace: Workspace) -> dict[str, Entry]:
    entries: dict[str, Entry] = {}
    for agent in map(workspace.home.workspace, workspace.home.agents()):
        entries |= {fact.id: Entry(fact.text) for fact in facts.all_facts(agent)}
        entries |= {rule.id: Entry(rule.text) for rule in rules.all_rules(agent)}
    for lesson in ledger.entries(workspace):  # only this agent's: other tools number theirs alike
        entries[lesson.id] = Entry(lesson.summary, twin=lesson.fields.get("rule", ""))
        if rule := entries.get(entries[lesson.id].twin):
            rule.twin = lesson.id
    for folder in (workspace.root, workspace.home.global_folder):
        for entry_id, steps in evidence.trails(folder).items():
            entry = entries.setdefault(entry_id, Entry())
            entry.versions += [step.text for step in steps]
            entry.quotes += [step.evidence.quote for step in steps if step.event != "retired"]
    return entries


def _stating(entries: dict[str, Entry], words: str) -> list[str]:
    """One whose earlier version alone states the words stays, and loses only that version."""
    literal = Traces([words]).stated_in
    ids = [i for i, e in entries.items() if any(map(literal, [e.text] if e.text else e.versions))]
    wanted = f" {' '.join(terms(words))} "
    if ids or len(terms(words)) < 2:
        return ids
    return [i for i, entry in entries.items() if wanted in f" {' '.join(terms(entry.text))} "]


def _in_history(home: Home, entry_id: str) -> list[str]:
    """The texts of a fact or rule that was undone."""
    if not re.fullmatch(r"[fr]-[0-9a-f]{8}", entry_id):
        return []
    line = re.compile(rf"^.*<!-- id:{entry_id} .*".encode(), re.MULTILINE)
    lines = {found for data in rewrite.contents(home.root) for found in line.findall(data)}
    return [item.text for found in lines for item in items.parse(found.decode(errors="replace"))]


def _message_with_id(workspace: Workspace, target: str) -> str:
    """What the user said in the turn that an ID from `recall` names."""
    paths = (workspace.root / "sessions").glob("*.jsonl") if " " not in target else ()
    messages = (message for path in paths for _, message in read_from(path))
    return next((m.content for m in messages if m.turn and target.startswith(m.turn)), "")
