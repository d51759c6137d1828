"""The chain from a message to a fact, a wiki page, a rule and a skill, link by link."""

from collections import Counter
from collections.abc import Callable
from typing import Any

from homarus.errors import EXPECTED, explain
from homarus.lessons import ledger, promotion, rules
from homarus.memory import facts, topics, wiki
from homarus.skills import catalog, tasks
from homarus.store import clock, proposals, queue, records
from homarus.store.home import Workspace
from homarus.store.text import counted, slug

BARREN_INPUTS = 50
"""So much input in a row with no output is worth a look, though it may be only small talk."""

Link = dict[str, Any]


def links(workspace: Workspace) -> list[Link]:
    """Each has `last_success`, `backlog`, `without_output`, `error` and `broken`.

    `working` says whether it has had enough material yet, and `note` what it has or needs.
    """
    readers: dict[str, Callable[[Workspace], Link]] = {
        "capture": _capture,
        "dream": _dream,
        "wiki": _wiki,
        "rule": _rule,
        "skill": _skill,
    }
    found = []
    for name, read in readers.items():
        try:
            link = read(workspace)
        except EXPECTED as error:
            link = _link(workspace, name, 0, False, "") | {"error": explain(error), "broken": True}
        found.append({"name": name} | link)
    return found


def _link(workspace: Workspace, step: str, backlog: int, working: bool, note: str) -> Link:
    """A step's latest failure breaks the link for as long as something waits behind it."""
    outcomes = records.outcomes(workspace, step)
    error = outcomes[0].error if outcomes else ""
    barren = 0
    for outcome in outcomes:
        if outcome.outputs:
            break
        if not outcome.error:
            barren += outcome.inputs
    return {
        "last_success": next((outcome.time for outcome in outcomes if not outcome.error), None),
        "backlog": backlog,
        "without_output": barren,
        "error": error,
        "broken": bool(error and backlog),
        "working": working,
        "note": note,
    }


def _capture(workspace: Workspace) -> Link:
    """What it fails to learn stays queued, so a later Dream makes up for it."""
    turns = sum(count.amount for count in records.counts(workspace, "turns"))
    note = f"{counted(turns, 'turn')} so far" if turns else "starts with your first message"
    link = _link(workspace, "capture", 0, bool(turns), note)
    if link["error"] and (oldest := queue.oldest_time(workspace)):
        failed = clock.parse(records.outcomes(workspace, "capture")[0].time)
        dreams = (o for o in records.outcomes(workspace, "dream") if not o.error)
        made_up = any(clock.parse(outcome.time) >= failed for outcome in dreams)
        queued = clock.parse(oldest).replace(microsecond=0)  # an outcome's time is in seconds
        link["broken"] = queued <= failed and not made_up
    return link


def _dream(workspace: Workspace) -> Link:
    done, parked = queue.count(workspace, "done"), queue.count(workspace, "parked")
    note = (
        f"{counted(done, 'turn')} learned from"
        if done
        else "runs every two hours, or by `homarus dream`"
    )
    link = _link(workspace, "dream", queue.count(workspace, "pending"), bool(done), note)
    if parked:
        cause = f"{counted(parked, 'turn')} parked; run `homarus dream --retry`. {link['error']}"
        link |= {"broken": True, "error": cause.strip()}
    return link


def _wiki(workspace: Workspace) -> Link:
    """Only topics that a heading names are counted: the others would need the embedder."""
    known = [f for f in facts.all_facts(workspace) if not f.expired and f.file != "SOUL.md"]
    by_topic: Counter[str] = Counter()
    for topic, count in Counter(fact.topic for fact in known).items():
        by_topic[slug(topic)] += count
    pages = wiki.pages(workspace)
    paged = {"", slug(facts.UNFILED), *(slug(name) for p in pages for name in (p.name, p.title))}
    backlog = sum(n for t, n in by_topic.items() if n >= topics.ENOUGH_FACTS and t not in paged)
    note = f"{counted(len(pages), 'page')} from {counted(len(known), 'fact')}"
    if not pages:
        note = f"a page needs {topics.ENOUGH_FACTS} facts on one topic; {len(known)} so far"
    link = _link(workspace, "wiki", backlog, bool(pages), note)
    return link | {"without_output": link["without_output"] if pages else len(known)}


def _rule(workspace: Workspace) -> Link:
    found = rules.all_rules(workspace)
    lessons = [e for e in ledger.entries(workspace, types=["LRN"]) if e.status in ledger.OPEN]
    note = f"{counted(len(found), 'rule')}, and {len(lessons)} on the way"
    if not found:
        note = f"a rule needs one correction {promotion.STRIKES} times; {len(lessons)} noted"
    return _link(workspace, "upkeep", 0, bool(found), note) | {
        "last_success": max((rule.date for rule in found if rule.date), default=None),
        "backlog": len(lessons),
        "without_output": sum(lesson.count >= promotion.STRIKES for lesson in lessons),
    }


def _skill(workspace: Workspace) -> Link:
    own = sum(skill.level == "workspace" for skill in catalog.all_skills(workspace))
    drafts = sum(p.kind.startswith("skill") for p in proposals.with_status(workspace))
    note = f"{counted(own, 'skill')} of its own, and {counted(drafts, 'proposal')}"
    if not own + drafts:
        note = f"a draft needs one kind of task {tasks.REPEATS} times"
    link = _link(workspace, "skills", drafts, bool(own + drafts), note)
    return link | {"broken": bool(link["error"])}
