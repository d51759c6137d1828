"""Turning material into one proposal: a new skill, or an update to the one that is like it."""

import re
from collections.abc import Sequence
from typing import Any

from homarus.language import counted, say
from homarus.skills import acceptance, bundle, catalog, draft, folders
from homarus.skills.acceptance import NEW, UPDATE
from homarus.skills.catalog import Skill
from homarus.skills.draft import Material, Outline
from homarus.skills.uses import Correction
from homarus.store import proposals
from homarus.store.disk import read_text
from homarus.store.evidence import Evidence
from homarus.store.home import Workspace
from homarus.store.proposals import Proposal
from homarus.store.settings import SkillSettings
from homarus.text.strings import wording


def drafted_before(workspace: Workspace, material: Material) -> Proposal | None:
    """A draft from the same words, or for the same kind of request, whatever became of it."""
    drafts = proposals.of_kind(workspace, NEW, "rejected", "accepted", "pending")[::-1]
    said = {wording(evidence.quote) for evidence in material.evidence if not material.requests}
    sources = {request.source for request in material.requests}
    for proposal in drafts:
        is_same_task = material.task and material.task == material_of(proposal).task
        if is_same_task or any(
            e.source in sources or wording(e.quote) in said for e in proposal.evidence
        ):
            return proposal
    return None


def new_skill(
    workspace: Workspace, outline: Outline, material: Material, *, again: str = ""
) -> str:
    """The proposal's ID, or nothing if it was made before. `again` makes it regardless."""
    text = draft.render(outline, material)
    about = " ".join(
        [outline.name, again, *(evidence.source for evidence in material.evidence[:1])]
    )
    payload = {"name": outline.name, "outline": outline}
    summary = say("New skill {}: {}", outline.name, outline.description, about=material.words)
    return _propose(
        workspace, NEW, about, summary, "", text, material, payload, not outline.doubtful
    )


def redraft(workspace: Workspace, pending: Proposal, material: Material) -> str:
    """Bring a waiting draft up to date with the corrections. No model is needed."""
    known = material_of(pending)
    if not _without(material, [known]).corrections:
        return ""
    proposals.close(workspace, pending.id, "stale")
    outline = Outline(*pending.payload["outline"])
    return new_skill(workspace, outline, _joined(known, material), again=pending.id)


def update(workspace: Workspace, skill: Skill, material: Material) -> str:
    """One waiting update a skill, since accepting one would make the others stale."""
    text = read_text(skill.path)
    material = draft.lacking(text, material)
    if not (material.corrections or material.calls or material.requests):
        return ""
    own = [
        proposal
        for proposal in (
            *proposals.of_kind(workspace, UPDATE, "rejected", "accepted", "pending"),
            *proposals.of_kind(workspace, NEW, "accepted"),
        )
        if proposal.payload["name"] == skill.name
    ]
    pending = [proposal for proposal in own if proposal.status == "pending"]
    material = _without(material, [material_of(p) for p in own if p.status != "pending"])
    news = _without(
        material, [material_of(p) for p in pending if not acceptance.is_stale(workspace, p)]
    )
    if not (news.corrections or news.calls or news.requests):
        return ""
    for proposal in pending:
        material = _joined(draft.lacking(text, material_of(proposal)), material)
        proposals.close(workspace, proposal.id, "stale")
    after = draft.revised(text, material)
    count = len(material.corrections)
    what = (
        counted(count, "add 1 correction", "add {:,} corrections")
        if count
        else say("add how it was done lately")
    )
    private_to_agent = skill.level == "workspace" and not folders.is_linked(workspace, skill)
    shared = say(" (shared with every agent)") if skill.level == "global" else ""
    return _propose(
        workspace,
        UPDATE,
        f"{skill.name} {after}",
        say("Update the skill {}{}: {}", skill.name, shared, what),
        text,
        after,
        material,
        acceptance.target(skill),
        private_to_agent and not _has_scripts(skill),
    )


def material_of(proposal: Proposal) -> Material:
    asked, corrections, *rest = proposal.payload["material"]
    return Material(
        [Evidence(*request) for request in asked],
        [Correction(lesson, Evidence(*said), *more) for lesson, said, *more in corrections],
        *rest,
    )


def near_duplicate(workspace: Workspace, request: str, name: str = "") -> Skill | None:
    """The user's skill for this kind of request, or any skill of that name."""
    from homarus.skills import relevance

    skills = catalog.all_skills(workspace)
    own = [skill for skill in skills if skill.level != "built-in"]
    best = relevance.ranked(workspace, request, own, relevance.CANDIDATES)
    return relevance.clear_match(workspace, request, best) or catalog.named(skills, name)


def _propose(
    workspace: Workspace,
    kind: str,
    about: str,
    summary: str,
    before: str,
    after: str,
    material: Material,
    payload: dict[str, Any],
    safe: bool,
) -> str:
    diff = acceptance.diff(payload["name"], before, after)
    added = set(after.split("\n")) - set(before.split("\n"))
    has_commands = any(re.search("`|https?://", line) for line in added)
    automatic = workspace.settings(SkillSettings).workshop == "auto"
    guessed = not all(correction.lesson for correction in material.corrections)
    unattended = automatic and safe and not (material.untrusted or has_commands or guessed)
    if material.untrusted:
        summary = say(
            "{} (it draws on tool output or other outside text: read it closely)", summary
        )
    with workspace.transaction("") as files:
        proposal_id = proposals.propose(
            files,
            workspace,
            kind,
            about=about,
            summary=summary,
            diff=diff,
            evidence=material.evidence,
            payload=payload
            | {
                "text": after,
                "material": material,
                "lessons": material.lessons,
                "auto": unattended,
            },
        )
    return proposal_id or ""


def _has_scripts(skill: Skill) -> bool:
    names = (path.relative_to(skill.root).as_posix() for path in bundle.paths_in(skill.root))
    return bool(bundle.scripts(dict.fromkeys(names, bundle.BundledFile(b""))))


def _without(material: Material, others: Sequence[Material]) -> Material:
    said = {wording(c.evidence.quote) for other in others for c in other.corrections}
    calls = {call for other in others for call in other.calls}
    return material._replace(
        requests=() if any(other.requests for other in others) else material.requests,
        corrections=[c for c in material.corrections if wording(c.evidence.quote) not in said],
        calls=[call for call in material.calls if call not in calls],
    )


def _joined(first: Material, second: Material) -> Material:
    asked = list(dict.fromkeys([*first.requests, *second.requests]))
    second = _without(second, [first])
    return Material(
        asked,
        [*first.corrections, *second.corrections],
        [*first.calls, *second.calls],
        first.untrusted or second.untrusted,
        list(dict.fromkeys([*first.lessons, *second.lessons])),
        list(dict.fromkeys([*first.notes, *second.notes])),
        first.task or second.task,
        list(dict.fromkeys([*first.subjects, *second.subjects])),
    )
