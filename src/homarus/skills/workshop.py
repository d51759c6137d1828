"""The workshop: skills drafted from repeated work, fixed after corrections, archived when unused.

It only ever makes proposals. In the mode `auto` it then accepts those that rest on nothing but
the owner's words, as the owner would in `review`.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime, timedelta

from homarus.errors import EXPECTED, HomarusError, explain
from homarus.language import say
from homarus.lessons.ledger import Entry
from homarus.models.client import Models
from homarus.models.request import CapError, ModelError
from homarus.skills import acceptance, catalog, draft, extraction, folders, offers, outline, uses
from homarus.skills.catalog import Skill
from homarus.skills.draft import Material
from homarus.skills.tasks import TaskRun, Tasks
from homarus.store import clock, proposals, queue, records
from homarus.store.evidence import Evidence
from homarus.store.home import Workspace
from homarus.store.receipts import Receipt
from homarus.store.settings import SkillSettings

DRAFTS_PER_RUN = 3
MOST_WAITING = 20
MOST_CALLS = 12


async def run(workspace: Workspace, models: Models) -> list[Receipt]:
    """With nothing new it calls no model and changes nothing."""
    if _is_off(workspace):
        return []
    before = {proposal.id for proposal in proposals.with_status(workspace)}
    read, error = 0, ""
    try:
        corrections = uses.corrections(workspace)
        _close_stale(workspace, corrections)
        _propose_fixes(workspace, corrections)
        _offer_archiving(workspace)
        tasks, lessons = Tasks(workspace), extraction.own_lessons(workspace)
        with suppress(CapError):  # what has its labels can still be weighed
            read = await tasks.catch_up(models, lessons)
        drafted = 0
        for material, runs in _new_material(workspace, tasks, lessons):
            if drafted >= DRAFTS_PER_RUN or _waiting(workspace, acceptance.NEW) >= MOST_WAITING:
                break
            if _merge(workspace, material, runs) is None:
                drafted += 1
                planned, reusable = await outline.ask(models, material, runs)
                if reusable:
                    _propose(workspace, planned, material)
    except CapError:
        pass  # what was not weighed waits for the next run
    except EXPECTED as failure:
        error = explain(failure)
    made = [
        p for p in proposals.with_status(workspace) if p.id not in before or p.payload.get("auto")
    ]
    receipts = [_settle(workspace, proposal) for proposal in made]
    if read or made or error:
        records.outcome(workspace, "skills", inputs=read, outputs=len(made), error=error)
    if error:
        receipts.append(Receipt(say("The skill workshop stopped, and will try again: {}", error)))
    return receipts


async def save_now(models: Models, session: str, asked_in: str) -> Receipt:
    """Draft a skill from the last task of a conversation, as its turn `asked_in` has asked."""
    workspace = models.workspace
    if _is_off(workspace):
        raise HomarusError('The workshop is off. Set workshop = "propose" under [skills].')
    last = await Tasks(workspace).last_run(models, session, asked_in)
    if last is None:
        raise HomarusError("There is no finished task of yours in this private conversation.")
    runs = [last]
    material = _material(runs)
    proposal_id = _merge(workspace, material, runs, asked=True)
    if proposal_id is None:
        try:
            planned, _ = await outline.ask(models, material, runs, background=False)
        except ModelError:
            planned = draft.plain_outline(material)
        proposal_id = _propose(workspace, planned, material, again=clock.timestamp())
    records.outcome(workspace, "skills", inputs=1, outputs=int(bool(proposal_id)))
    if not proposal_id:
        return Receipt(
            say("A skill, or a proposal in `homarus review`, already holds all of this.")
        )
    return _settle(workspace, proposals.find_pending(workspace, proposal_id))


def note_correction(
    workspace: Workspace, corrected_turn: str, evidence: Evidence, text: str
) -> None:
    """Count a correction against the skills used in that turn, and propose it as a fix to them."""
    uses.count_correction(workspace, corrected_turn, evidence, text)
    if (used := uses.used_in(workspace, corrected_turn)) and not _is_off(workspace):
        _propose_fixes(workspace, [c for c in uses.corrections(workspace) if c.skill in used])


def _is_off(workspace: Workspace) -> bool:
    return workspace.settings(SkillSettings).workshop == "off"


def _waiting(workspace: Workspace, kind: str) -> int:
    return len(proposals.of_kind(workspace, kind, "pending"))


def _new_material(
    workspace: Workspace, tasks: Tasks, lessons: Sequence[Entry]
) -> Iterator[tuple[Material, list[TaskRun]]]:
    for runs in tasks.ripe():
        yield _material(runs), runs
    for material in extraction.gathered(lessons, tasks.of_lessons()):
        group = f"skills-ledger:{workspace.name}:{' '.join(material.lessons)}"
        if not workspace.state.note(group):
            yield material, []
            workspace.state.set_note(group, "weighed")


def _material(runs: Sequence[TaskRun]) -> Material:
    """Of the calls, those that belong to the procedure: the ones that more than one run made."""
    made = Counter(call for run in runs for call in dict.fromkeys(run.calls))
    calls = [call for call, count in made.items() if count >= min(len(runs), 2)]
    return Material(
        [run.request for run in runs],
        [correction for run in runs for correction in run.corrections],
        calls[:MOST_CALLS],
        any(run.untrusted for run in runs),
        task=runs[0].task,
        subjects=list(dict.fromkeys(run.subject.casefold() for run in runs if run.subject)),
    )


def _merge(
    workspace: Workspace, material: Material, runs: Sequence[TaskRun], *, asked: bool = False
) -> str | None:
    """Add to the draft or skill that exists for this task. None if a new skill is called for.

    What the owner turned down stays so, unless the owner has now `asked` for it.
    """
    skills = catalog.all_skills(workspace)
    if before := offers.drafted_before(workspace, material):
        if before.status == "pending":
            return offers.redraft(workspace, before, material)
        if before.status == "accepted" and (skill := catalog.named(skills, before.payload["name"])):
            news = material if asked else material._replace(calls=())
            return offers.update(workspace, skill, news)
        if not asked:
            return ""
    used = Counter(name for run in runs for name in uses.used_in(workspace, run.turns[0]))
    for name, count in used.most_common():
        skill = catalog.named(skills, name)
        if skill and skill.level != "built-in" and count * 2 > len(runs):
            news = material._replace(requests=(), calls=material.calls if asked else ())
            return offers.update(workspace, skill, news)
    skill = offers.near_duplicate(workspace, material.evidence[0].quote, material.task)
    if skill and skill.level == "built-in":
        return None
    return offers.update(workspace, skill, material) if skill else None


def _propose(
    workspace: Workspace, planned: draft.Outline, material: Material, again: str = ""
) -> str:
    """The outline may show a likeness that the requests did not."""
    if skill := offers.near_duplicate(workspace, planned.description, planned.name):
        if skill.level != "built-in":
            return offers.update(workspace, skill, material)
        planned = planned._replace(name=f"my-{planned.name}")
    for before in proposals.of_kind(workspace, acceptance.NEW, "pending", "rejected"):
        if before.payload["name"] == planned.name and before.status == "pending":
            return offers.redraft(workspace, before, material)
        if before.payload["name"] == planned.name and not again:
            return ""
    return offers.new_skill(workspace, planned, material, again=again)


def _settle(workspace: Workspace, proposal: proposals.Proposal) -> Receipt:
    if proposal.payload.get("auto") and workspace.settings(SkillSettings).workshop == "auto":
        try:
            change = acceptance.HANDLERS[proposal.kind](workspace, proposal, None).change
        except EXPECTED as error:
            return Receipt(say("Not applied ({}): {}", proposal.id, explain(error)))
        return Receipt(proposal.summary, change)
    return Receipt(say("{} (proposed as {}; see `homarus review`)", proposal.summary, proposal.id))


def _close_stale(workspace: Workspace, corrections: Sequence[uses.Correction]) -> None:
    """Also those that hold a correction which has been undone since."""
    hidden = queue.hidden_turns(workspace)
    standing = {correction.evidence for correction in corrections}
    for proposal in proposals.with_status(workspace):
        ours = proposal.kind in (acceptance.NEW, acceptance.UPDATE)
        held = offers.material_of(proposal).corrections if ours else ()
        undone = any(
            c.evidence.turn in hidden or (c.corrected and c.evidence not in standing) for c in held
        )
        if undone or acceptance.is_stale(workspace, proposal):
            proposals.close(workspace, proposal.id, "stale")


def _propose_fixes(workspace: Workspace, corrections: Sequence[uses.Correction]) -> None:
    by_skill = defaultdict(list)
    for correction in corrections:
        by_skill[correction.skill].append(correction)
    if not by_skill.keys() - {""}:
        return
    for skill in catalog.all_skills(workspace):
        if skill.name in by_skill:
            offers.update(workspace, skill, Material(corrections=by_skill[skill.name]))


def _offer_archiving(workspace: Workspace) -> None:
    days, tallies = workspace.settings(SkillSettings).unused_days, uses.tallies(workspace)
    room = MOST_WAITING - _waiting(workspace, acceptance.ARCHIVE)
    for skill in catalog.all_skills(workspace):
        if not days or room <= 0 or skill.level != "workspace":
            continue
        tally = tallies.get(skill.name, uses.Tally())
        last = _last_touched(skill, tally)
        if clock.now() - last > timedelta(days) and not folders.is_linked(workspace, skill):
            with workspace.transaction("") as files:
                offered = proposals.propose(
                    files,
                    workspace,
                    acceptance.ARCHIVE,
                    about=f"{skill.name} {tally.last_used}",
                    summary=say("Archive the skill {}: unused since {:%Y-%m-%d}", skill.name, last),
                    diff=f"-skills/{skill.name}\n+skills/.archive/{skill.name}",
                    evidence=(),
                    payload=acceptance.target(skill) | {"uses": tally.uses},
                )
            room -= bool(offered)


def _last_touched(skill: Skill, tally: uses.Tally) -> datetime:
    # A copied file may keep its old time of modification, but not its time of change.
    changed = datetime.fromtimestamp(skill.path.stat().st_ctime, clock.now().tzinfo)
    return max(changed, clock.parse(tally.last_used)) if tally.last_used else changed
