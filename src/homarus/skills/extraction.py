"""From lessons in the ledger to a skill, with links both ways."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from homarus.errors import HomarusError
from homarus.language import say
from homarus.lessons import ledger
from homarus.lessons.ledger import Entry
from homarus.recall.shortlist import similar
from homarus.skills import draft, folders
from homarus.skills.draft import Material, Outline
from homarus.skills.labels import task_name
from homarus.skills.uses import Correction
from homarus.store.evidence import Evidence
from homarus.store.home import Workspace
from homarus.store.transaction import Transaction
from homarus.text import markdown
from homarus.text.strings import clip, one_line
from homarus.text.terms import terms

SEVERAL = 3
MOST_LESSONS = 12
RELATED_MEANING = 0.6


class Extraction(NamedTuple):
    name: str
    path: Path
    text: str
    lessons: Sequence[str]


def plan(workspace: Workspace, entry_id: str, name: str = "") -> Extraction:
    """The skill for a lesson and those related to it. Needs no chat model, and writes nothing."""
    entry = ledger.find(workspace, entry_id)
    if entry.status == ledger.IN_SKILL:
        raise HomarusError(
            "{} is already in {}.", entry.ref, entry.fields.get("skill-path", "a skill")
        )
    others = [
        other for other in _usable(workspace) if (other.ref, other.path) != (entry.ref, entry.path)
    ]
    chosen = {other.ref: other for other in (entry, *_linked(entry, others))}
    for match in similar(workspace, entry.summary, [o.summary for o in others], MOST_LESSONS):
        if (match.cosine or 0) >= RELATED_MEANING or match.shared_terms >= 0.6:
            chosen.setdefault(others[match.index].ref, others[match.index])
    entries = list(chosen.values())[:MOST_LESSONS]
    name = (
        name
        or task_name(entry.fields.get("pattern-key", ""))
        or task_name(" ".join(word for word in entry.summary.split() if terms(word)))
        or task_name(entry.id)
    )
    path = folders.free_place(workspace, name) / "SKILL.md"
    material = material_of(entries)
    steps = dict.fromkeys(_action(lesson) or lesson.summary for lesson in entries)
    outline = Outline(
        name, clip(" ".join(_sentence(e.summary) for e in entries[:3]), 150), list(steps)
    )
    return Extraction(name, path, draft.render(outline, material), material.lessons)


def apply(workspace: Workspace, extraction: Extraction) -> str:
    with workspace.transaction(
        say("Add skill {} from {}", extraction.name, extraction.lessons[0])
    ) as files:
        folders.free_place(workspace, extraction.name)
        files.write(extraction.path, extraction.text)
        mark_promoted(files, workspace, extraction.lessons, extraction.name)
    return files.id


def mark_promoted(files: Transaction, workspace: Workspace, refs: Sequence[str], name: str) -> None:
    for entry in ledger.entries(workspace, files):
        # Other agents still need a global lesson, and do not have this skill.
        if entry.ref in refs and (
            entry.path.is_relative_to(workspace.root) or entry.ref == refs[0]
        ):
            ledger.update(files, entry, {"Status": ledger.IN_SKILL, "Skill-Path": f"skills/{name}"})


def own_lessons(workspace: Workspace) -> list[Entry]:
    """Those of this agent's that a skill could be made of."""
    return [entry for entry in _usable(workspace) if entry.path.is_relative_to(workspace.root)]


def gathered(entries: Sequence[Entry], task_of: Mapping[str, str]) -> Iterator[Material]:
    """Groups of several lessons that someone has linked, or that are about one task."""
    # Homarus links any errors that are alike. A link that a person wrote means more.
    linked = (e for e in entries if e.fields.get("see also") and not e.occasions)
    groups = [("", [entry, *_linked(entry, entries)]) for entry in linked]
    for task in dict.fromkeys(task_of.values()):
        groups.append((task, [entry for entry in entries if task_of.get(entry.ref) == task]))
    taken: set[str] = set()
    for task, members in groups:
        group = [entry for entry in members if entry.ref not in taken][-MOST_LESSONS:]
        if len(group) >= SEVERAL:
            taken.update(entry.ref for entry in members)
            yield material_of(group)._replace(task=task)


def material_of(entries: Sequence[Entry]) -> Material:
    corrections, notes = [], []
    for entry in entries:
        said = [
            Evidence(o.text, o.get("date") or entry.last_seen, o.get("source") or entry.ref)
            for o in entry.occasions[-2:]
        ]
        for evidence in said or [Evidence(entry.summary, entry.last_seen, entry.ref)]:
            corrections.append(Correction(entry.summary, evidence))
        kinds = ["error", "context", "suggested action", "suggested fix", "resolution"]
        # Details that are occasions are among the corrections already.
        parts = [entry.sections.get(kind, "") for kind in (kinds if said else ["details", *kinds])]
        if written := [part for part in parts if part and one_line(part) != _action(entry)]:
            notes.append("\n\n".join([f"### {entry.ref}", *written]))
    from_owner = all(entry.type == "LRN" and entry.occasions for entry in entries)
    return Material((), corrections, (), not from_owner, [entry.ref for entry in entries], notes)


def _usable(workspace: Workspace) -> list[Entry]:
    """An error counts only with its fix: "X is broken" may be untrue by tomorrow."""
    return [
        entry
        for entry in ledger.entries(workspace, types=("LRN", "ERR"))
        if entry.status not in (ledger.IN_SKILL, "wont_fix")
        and not entry.problem
        and (entry.type == "LRN" or entry.sections.get("suggested fix"))
    ]


def _linked(entry: Entry, others: Sequence[Entry]) -> list[Entry]:
    """By See Also in either direction, or by Pattern-Key."""
    key, links = entry.fields.get("pattern-key"), entry.fields.get("see also", "")
    return [
        other
        for other in others
        if other.ref != entry.ref
        and (
            other.id in links
            or entry.id in other.fields.get("see also", "")
            or (key and key == other.fields.get("pattern-key"))
        )
    ]


def _action(entry: Entry) -> str:
    """What to do, if the entry says it in one paragraph. Anything longer is kept as it is."""
    text = entry.sections.get("suggested action") or entry.sections.get("suggested fix", "")
    has_code = any(markdown.fences(text.split("\n")))
    return "" if has_code or re.search(r"\n\s*([-*\n]|\d+\.)", text) else one_line(text)


def _sentence(text: str) -> str:
    return text if text.endswith((".", "。", "!", "！")) else f"{text}."
