"""From lessons in the ledger to a skill, with links both ways."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from homarus.errors import HomarusError
from homarus.lessons import ledger
from homarus.lessons.ledger import Entry
from homarus.recall.similar import similar, vectors
from homarus.skills import draft, manage
from homarus.skills.draft import Material, Outline
from homarus.skills.uses import Correction
from homarus.store.evidence import Evidence
from homarus.store.home import Workspace
from homarus.store.terms import is_character, terms
from homarus.store.text import clip, one_line

if TYPE_CHECKING:
    from homarus.store.transaction import Transaction

SEVERAL = 3
MOST_LESSONS = 12
RELATED_MEANING = 0.6
ONE_TOPIC = 0.45

_PROMOTED = "promoted_to_skill"
_GENERAL = frozenset(
    terms(
        "always never use user prefer want reply answer response message write say keep make put"
        " add first last instead avoid include need ask word short long file command run error"
        " emoji bullet point list table heading markdown tone english chinese 中文 英文 表格 列表"
        " 不要 不用 使用 用户 回答 回复 以后 每次 必须 应该 需要 先写 不能 时候 要先 里面"
    )
)


class Extraction(NamedTuple):
    name: str
    path: Path
    text: str
    lessons: Sequence[str]


def plan(workspace: Workspace, entry_id: str, name: str = "") -> Extraction:
    """The skill for a lesson and those related to it. Needs no chat model, and writes nothing."""
    entry = ledger.find(workspace, entry_id)
    if entry.status == _PROMOTED:
        raise HomarusError(
            f"{entry.ref} is already in {entry.fields.get('skill-path', 'a skill')}."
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
        or draft.skill_name(entry.fields.get("pattern-key", ""))
        or draft.skill_name(" ".join(word for word in entry.summary.split() if terms(word)))
        or draft.skill_name(entry.id)
    )
    path = manage.free_place(workspace, name) / "SKILL.md"
    material = material_of(entries)
    steps = dict.fromkeys(_action(lesson) or lesson.summary for lesson in entries)
    outline = Outline(
        name, clip(" ".join(_sentence(e.summary) for e in entries[:3]), 150), list(steps)
    )
    return Extraction(name, path, draft.render(outline, material), material.lessons)


def apply(workspace: Workspace, extraction: Extraction) -> str:
    with workspace.transaction(
        f"Add skill {extraction.name} from {extraction.lessons[0]}"
    ) as files:
        manage.free_place(workspace, extraction.name)
        files.write(extraction.path, extraction.text)
        mark_promoted(files, workspace, extraction.lessons, extraction.name)
    return files.id


def mark_promoted(
    files: "Transaction", workspace: Workspace, refs: Sequence[str], name: str
) -> None:
    for entry in ledger.entries(workspace, files):
        # Other agents still need a global lesson, and do not have this skill.
        if entry.ref in refs and (
            entry.path.is_relative_to(workspace.root) or entry.ref == refs[0]
        ):
            ledger.update(files, entry, {"Status": _PROMOTED, "Skill-Path": f"skills/{name}"})


def gathered(workspace: Workspace) -> Iterator[Material]:
    """Groups of several lessons that are linked, or that name the same thing."""
    entries = [e for e in _usable(workspace) if e.path.is_relative_to(workspace.root)]
    by_topic: dict[tuple[str, ...], list[Entry]] = defaultdict(list)
    for entry in entries:
        words = [w for w in terms(entry.summary) if not is_character(w) and not w.isdigit()]
        for topic in dict.fromkeys([*pairwise(words), *zip(words)]):
            if _GENERAL.isdisjoint(topic):
                by_topic[topic].append(entry)
    candidates = [
        # The runtime links any related lessons; a link that someone wrote means more.
        (not entry.occasions, [entry, *_linked(entry, entries)])
        for entry in entries
        if entry.fields.get("see also")
    ]
    topics = sorted(by_topic, key=lambda topic: (-len(topic), -len(by_topic[topic])))
    candidates += [(len(topic) > 1, by_topic[topic]) for topic in topics]
    taken: set[str] = set()
    for sure, members in candidates:
        group = [entry for entry in members if entry.ref not in taken][-MOST_LESSONS:]
        if len(group) >= SEVERAL and (sure or _share_a_topic(workspace, group)):
            taken.update(entry.ref for entry in members)
            yield material_of(group)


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
        if entry.status not in (_PROMOTED, "wont_fix")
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


def _share_a_topic(workspace: Workspace, group: Sequence[Entry]) -> bool:
    """One shared word is too little to go by, unless the meanings are near too."""
    rows = vectors(workspace, [entry.summary for entry in group])
    return rows is not None and float((rows @ rows.T).min()) >= ONE_TOPIC


def _action(entry: Entry) -> str:
    """What to do, if the entry says it in one paragraph. Anything longer is kept as it is."""
    text = entry.sections.get("suggested action") or entry.sections.get("suggested fix", "")
    return "" if re.search(r"```|\n\s*([-*\n]|\d+\.)", text) else one_line(text)


def _sentence(text: str) -> str:
    return text if text.endswith((".", "。", "!", "！")) else f"{text}."
