"""Upkeep: late verdicts, expiry, and the proposals of the weekly tidy."""

from collections import defaultdict
from typing import TYPE_CHECKING

from homarus.lessons import conflicts, failures, ledger, promotion, rules, shortlist
from homarus.lessons.ledger import Entry
from homarus.lessons.phrasing import checks_for
from homarus.lessons.promotion import STRIKES, text_of
from homarus.lessons.rules import Rule
from homarus.lessons.scope import AGENT
from homarus.lessons.settings import LessonSettings
from homarus.lessons.shortlist import Known
from homarus.lessons.stance import agrees, confirms_opposite, subject
from homarus.store import clock, evidence, items, proposals, records
from homarus.store.evidence import Evidence, Step
from homarus.store.home import Workspace
from homarus.store.text import wording

if TYPE_CHECKING:
    from homarus.models.client import Models
    from homarus.store.transaction import Transaction

DAYS_BEFORE_ASKING = 30


async def upkeep(workspace: Workspace, models: "Models | None") -> None:
    """With nothing to do, it calls no model and changes no file."""
    waiting = [e for e in ledger.entries(workspace) if _unmatched(e)] if models else []
    settled = 0
    for entry in waiting:
        if not await _settle(workspace, entry.ref, models):
            break
        settled += 1
    archived = _archive_old(workspace)
    proposed = propose(workspace)
    if waiting or archived or proposed:
        error = "Some lessons still have no verdict." if settled < len(waiting) else ""
        done = settled + archived + proposed
        records.outcome(workspace, "upkeep", inputs=len(waiting), outputs=done, error=error)


def propose(workspace: Workspace) -> int:
    """Put to the owner what needs deciding, and return how much of it is new. Needs no model."""
    found, lessons = rules.all_rules(workspace), ledger.entries(workspace, types=["LRN"])
    waiting = proposals.with_status(workspace)
    before, offered_as_rules = len(waiting), {p.payload.get("lesson") for p in waiting}
    for lesson in lessons:
        is_old = lesson.last_seen and lesson.last_seen < clock.days_ago(DAYS_BEFORE_ASKING)
        if lesson.status == "pending" and is_old and lesson.id not in offered_as_rules:
            question = f"Archive this lesson, last seen {lesson.last_seen}"
            _ask(workspace, "lesson-stale", lesson, question)
    open_lessons = [lesson for lesson in lessons if lesson.status in ledger.OPEN]
    known: list[Known] = [*found, *open_lessons]
    alike: defaultdict[object, list[Known]] = defaultdict(list)
    for one in known:
        kinds = (c.kind for c in checks_for(text_of(one)) if not c.kind.startswith("forbid"))
        for key in {subject(text_of(one)), *kinds}:
            for older in alike[one.scope, key]:
                _propose_for_pair(workspace, older, one)
            alike[one.scope, key].append(one)
    loaded = {count.subject: count.day for count in records.counts(workspace, "rule-loaded")}
    stale = clock.days_ago(workspace.settings(LessonSettings).stale_days)
    for rule in found:
        used = loaded.get(rule.id, rule.date)
        if rule.scope.name and used and used < stale:
            _ask(workspace, "rule-retire", rule, f"Retire this rule, unused since {used}")
    excess = promotion.hot_excess(workspace)
    caught = {count.subject for count in records.counts(workspace, "rule-caught")}
    hot = [rule for rule in found if rule.hot and rule.scope == AGENT]
    kept = {
        p.payload.get("old")
        for p in proposals.with_status(workspace, "rejected")
        if p.kind == "rule-demote"
    }
    for rule in sorted(hot, key=lambda rule: (rule.id in caught, bool(rule.checks))):
        if excess > 0 and rule.id not in kept:
            question = "The HOT rules are over budget. Make this one advice"
            _ask(workspace, "rule-demote", rule, question)
            excess -= rule.tokens
    return len(proposals.with_status(workspace)) - before


def merge(files: "Transaction", workspace: Workspace, into: Known, extra: Entry) -> None:
    """Count the extra lesson's occasions towards the other, which may make that a rule."""
    said = promotion.quotes(files, workspace, extra)
    folder = into.scope.folder(workspace)
    rule, lesson = shortlist.rule_and_lesson(into, ledger.entries(workspace, files))
    if rule and said:
        evidence.record(files, folder, *(Step(rule.id, "reinforced", rule.text, q) for q in said))
    if lesson is None:
        ledger.update(files, extra, {"Status": "promoted", "Rule": into.id, "Unmatched": ""})
        return
    taken = {o.get(key) for o in lesson.occasions for key in ("source", "corrects")} - {""}
    repeats = [o for o in extra.occasions if taken & {o.get("source"), o.get("corrects")}]
    for occasion in extra.occasions:
        ledger.append(files, lesson, "Details", items.render(occasion.text, occasion.meta))
    fields = {
        "Recurrence-Count": str(lesson.count + max(extra.count - len(repeats), 0)),
        "Last-Seen": max(lesson.last_seen, extra.last_seen),
    }
    lesson = ledger.update(files, lesson, fields)
    if said:
        evidence.record(
            files, folder, *(Step(lesson.id, "reinforced", lesson.summary, q) for q in said)
        )
    ledger.archive(files, [ledger.close(files, extra, "resolved", f"Merged into {lesson.id}.")])
    if rule or lesson.type != "LRN" or lesson.count < STRIKES:
        return
    said = promotion.quotes(files, workspace, lesson) or [
        evidence.said_now(lesson.summary, "review")
    ]
    if any(not occasion.get("imported") for occasion in lesson.occasions):
        promotion.promote(files, workspace, lesson, said[-1])
    else:
        text, checks = promotion.wording_for_rule(lesson)
        promotion.propose_rule(workspace, text, lesson.scope, said, checks, lesson.id)


def _unmatched(entry: Entry) -> bool:
    return bool(entry.fields.get("unmatched")) and entry.status in ledger.OPEN and not entry.problem


async def _settle(workspace: Workspace, ref: str, models: "Models | None") -> bool:
    """Compare one lesson with those before it. False if the model gave no verdict."""

    def state(files: "Transaction | None") -> tuple[Entry | None, list[Known]]:
        entry = next(
            (e for e in ledger.entries(workspace, files) if e.ref == ref and _unmatched(e)), None
        )
        known = shortlist.candidates(workspace, entry.scope, entry.type, files) if entry else []
        return entry, [one for one in known if isinstance(one, Rule) or not _unmatched(one)]

    entry, known = state(None)
    if entry is None:
        return True
    comparison = await shortlist.compare(workspace, entry.summary, known, models)
    if not comparison.complete:
        return False
    with workspace.transaction(f"Match lesson: {entry.summary}") as files:
        entry, known = state(files)
        if entry is None:
            return True
        entry = ledger.update(files, entry, {"Unmatched": ""})
        said = _last_words(workspace, entry)
        for old in known:
            if old.id == comparison.same:
                merge(files, workspace, old, entry)
            elif old.id in comparison.opposite:
                # A rule may have been made after this lesson, so only the owner retires it.
                owned = not any(occasion.get("imported") for occasion in entry.occasions)
                may_go = owned and isinstance(old, Entry)
                if may_go and confirms_opposite(text_of(old), entry.summary):
                    promotion.supersede(files, workspace, old, said)
                else:
                    promotion.propose_conflict(workspace, old, entry.id, entry.summary, said)
    return True


def _archive_old(workspace: Workspace) -> int:
    """Only entries that Homarus wrote: for a ledger that the owner brought, `review` asks."""
    stale = clock.days_ago(workspace.settings(LessonSettings).stale_days)

    def is_old(entry: Entry) -> bool:
        if entry.problem or entry.status.startswith("promoted"):
            return False
        if "command" in entry.fields:
            return failures.expired(workspace, entry)
        is_idle = entry.type == "LRN" and entry.status != "in_progress"
        return is_idle and max(entry.last_seen, _made(entry)) < stale and bool(entry.occasions)

    if not any(map(is_old, ledger.entries(workspace))):
        return 0
    with workspace.transaction("Archive stale lessons") as files:
        entries = list(filter(is_old, ledger.entries(workspace, files)))
        ledger.archive(files, entries)
        for entry in entries:
            failures.stop_following(files, workspace, entry)
    return len(entries)


def _made(entry: Entry) -> str:
    """The day in its ID. An imported lesson is old, but has only just arrived."""
    digits = entry.id.split("-")[1]
    return f"{digits[:4]}-{digits[4:6]}-{digits[6:]}"


def _propose_for_pair(workspace: Workspace, older: Known, newer: Known) -> None:
    a, b = text_of(older), text_of(newer)
    if agrees(a, b) or wording(a) == wording(b):
        if older.id != newer.id:
            _ask(workspace, "lesson-duplicate", newer, f'Merge this into "{a}"', into=older.id)
    elif conflicts.opposes(b, checks_for(b), a) and not conflicts.tightens(b, a):
        promotion.propose_conflict(workspace, older, newer.id, b, _last_words(workspace, newer))


def _last_words(workspace: Workspace, one: Known) -> Evidence:
    trail = evidence.trail(one.scope.folder(workspace), one.id)
    return trail[-1].evidence if trail else evidence.said_now(text_of(one), one.path.name)


def _ask(workspace: Workspace, kind: str, one: Known, question: str, **payload: str) -> None:
    proposals.propose(
        workspace,
        kind,
        about=one.id,
        summary=f"{question}: {text_of(one)}",
        diff=f"- {text_of(one)}",
        evidence=[_last_words(workspace, one)],
        payload={"old": one.id, "old_text": text_of(one), **payload},
    )
