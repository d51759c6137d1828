"""Turning material into one proposal: a new skill, or an update to the one that is like it."""

import re
from collections.abc import Sequence
from typing import Any

from homarus.skills import bundle, catalog, draft, manage, requests, review
from homarus.skills.catalog import Skill
from homarus.skills.draft import Material, Outline
from homarus.skills.review import NEW, UPDATE
from homarus.skills.settings import SkillSettings
from homarus.skills.uses import Correction
from homarus.store import proposals
from homarus.store.evidence import Evidence
from homarus.store.home import Workspace
from homarus.store.proposals import Proposal, Status
from homarus.store.text import counted, read_text, wording


def earlier(workspace: Workspace, kind: str, *statuses: Status) -> list[Proposal]:
    found = (p for status in statuses for p in proposals.with_status(workspace, status))
    return [proposal for proposal in found if proposal.kind == kind]


def drafted_before(workspace: Workspace, material: Material) -> Proposal | None:
    """A draft from the same words, or for the same kind of request, whatever became of it."""
    drafts = earlier(workspace, NEW, "rejected", "accepted", "pending")[::-1]
    said = {wording(evidence.quote) for evidence in material.evidence if not material.requests}
    for proposal in drafts:
        quotes = {wording(evidence.quote) for evidence in proposal.evidence}
        if set(material.requests) & set(proposal.evidence) or said & quotes:
            return proposal
    asked = [(request.quote, p) for p in drafts for request in material_of(p).requests[:3]]
    if not (asked and material.requests):
        return None
    position = requests.nearest(workspace, material.requests[0].quote, [text for text, _ in asked])
    return None if position is None else asked[position][1]


def new_skill(
    workspace: Workspace, outline: Outline, material: Material, *, again: str = ""
) -> str:
    """The proposal's ID, or nothing if it was made before. `again` makes it regardless."""
    text = draft.render(outline, material)
    about = " ".join(
        [outline.name, again, *(evidence.source for evidence in material.evidence[:1])]
    )
    payload = {"name": outline.name, "outline": outline}
    summary = f"New skill {outline.name}: {outline.description}"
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
            *earlier(workspace, UPDATE, "rejected", "accepted", "pending"),
            *earlier(workspace, NEW, "accepted"),
        )
        if proposal.payload["name"] == skill.name
    ]
    pending = [proposal for proposal in own if proposal.status == "pending"]
    material = _without(material, [material_of(p) for p in own if p.status != "pending"])
    news = _without(
        material, [material_of(p) for p in pending if not review.is_stale(workspace, p)]
    )
    if not (news.corrections or news.calls or news.requests):
        return ""
    for proposal in pending:
        material = _joined(draft.lacking(text, material_of(proposal)), material)
        proposals.close(workspace, proposal.id, "stale")
    after = draft.revised(text, material)
    count = len(material.corrections)
    what = f"add {counted(count, 'correction')}" if count else "add how it was done lately"
    private_to_agent = skill.level == "workspace" and not manage.is_linked(workspace, skill)
    shared = " (shared with every agent)" if skill.level == "global" else ""
    return _propose(
        workspace,
        UPDATE,
        f"{skill.name} {after}",
        f"Update the skill {skill.name}{shared}: {what}",
        text,
        after,
        material,
        review.target(skill),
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
    from homarus.skills import matching

    skills = catalog.all_skills(workspace)
    own = [skill for skill in skills if skill.level != "built-in"]
    best = matching.ranked(workspace, request, own, matching.CANDIDATES)
    return matching.clear_match(workspace, request, best) or catalog.named(skills, name)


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
    diff = review.diff(payload["name"], before, after)
    has_commands = re.search(r"(?m)^\+.*(`|https?://)", diff) is not None
    automatic = workspace.settings(SkillSettings).workshop == "auto"
    guessed = not all(correction.lesson for correction in material.corrections)
    unattended = automatic and safe and not (material.untrusted or has_commands or guessed)
    warning = " (it draws on tool output or other outside text: read it closely)"
    with workspace.transaction("") as files:
        proposal_id = proposals.propose(
            files,
            kind,
            about=about,
            summary=summary + warning if material.untrusted else summary,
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
    return bool(bundle.scripts(dict.fromkeys(names, bundle.File(b""))))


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
    )
