"""Writing lessons down. Each time that one is taught is an occasion, and a line of its entry."""

from collections.abc import Sequence
from typing import NamedTuple

from homarus.checks.check import Check
from homarus.lessons import ledger, promotion
from homarus.lessons.ledger import Entry
from homarus.store import evidence
from homarus.store.evidence import Evidence, TrailStep
from homarus.store.home import Workspace
from homarus.store.names import new_id
from homarus.store.scope import Scope
from homarus.store.transaction import Transaction
from homarus.text import items, markdown
from homarus.text.strings import inline_json


class Occasion(NamedTuple):
    text: str
    checks: Sequence[Check]
    said: Evidence
    corrects: str = ""
    """The turn whose reply it corrected."""

    def line(self) -> str:
        meta = {"id": new_id("o"), "date": self.said.date, "source": self.said.source}
        meta |= {"corrects": self.corrects, "inferred": "yes" if self.said.inferred else ""}
        checks = [("check", str(check)) for check in self.checks]
        return items.render(self.text, [*meta.items(), *checks])


def open_lesson(
    files: Transaction,
    workspace: Workspace,
    first: Occasion,
    scope: Scope,
    label: str,
    *,
    lesson_id: str = "",
    tool: bool = False,
    rule_id: str = "",
) -> Entry:
    """With a `rule_id`, the lesson counts the repeats of a rule that was given outright."""
    day, area, is_wish = first.said.date[:10], "tools" if tool else "behavior", label == "feature"
    fields = {
        "Logged": first.said.date,
        "Status": "promoted" if rule_id else "pending",
        "Area": area,
        "Source": "user_feedback" if label == "correction" else "conversation",
        "Frequency": "first_time" if is_wish else "",
        "Scope": str(scope),
        # Not made of its words, which `forget` could not find there.
        "Pattern-Key": f"{area}.{new_id(first.checks[0].kind if first.checks else 'lesson')}",
        "Recurrence-Count": "1",
        "First-Seen": day,
        "Last-Seen": day,
        "Rule": rule_id,
        "Enforced": "yes" if first.checks and not rule_id else "",
    }
    headings = ("Requested Capability", "User Context") if is_wish else ("Summary", "Details")
    sections = dict(zip(headings, (markdown.escape(first.text), first.line()), strict=True))
    path = ledger.path_of(scope.folder(workspace), "FEAT" if is_wish else "LRN")
    lesson = ledger.add(files, path, label, sections, fields, lesson_id)
    record(files, workspace, lesson, "added", first.said)
    return lesson


def count(files: Transaction, workspace: Workspace, lesson: Entry, again: Occasion) -> Entry:
    day = max(again.said.date[:10], lesson.last_seen)
    fields = {"Recurrence-Count": str(lesson.count + 1), "Last-Seen": day}
    if lesson.status == "resolved":
        fields["Status"] = "pending"
    if lesson.type == "FEAT":
        fields["Frequency"] = "recurring"
    ledger.update(files, lesson, fields)
    if again.checks and "checks" in lesson.fields:
        set_checks(files, lesson, again.checks)
    elif again.checks:
        ledger.update(files, lesson, {"Enforced": "yes"})
    record(files, workspace, lesson, "reinforced", again.said)
    return ledger.append(files, lesson, "Details", again.line())


def reword(
    files: Transaction,
    workspace: Workspace,
    lesson: Entry,
    text: str,
    checks: Sequence[Check],
    said: Evidence,
) -> Entry:
    """It is no occasion of its own."""
    lesson = ledger.set_summary(files, lesson, text)
    record(files, workspace, lesson, "superseded", said)
    return set_checks(files, lesson, checks)


def set_checks(files: Transaction, lesson: Entry, checks: Sequence[Check]) -> Entry:
    fields = {"Checks": inline_json([*map(str, checks)]), "Enforced": "yes" if checks else ""}
    return ledger.update(files, lesson, fields)


def merge(files: Transaction, workspace: Workspace, extra: Entry, into: Entry) -> Entry:
    """Count the extra lesson's occasions towards the other, but none twice."""
    taken = {o.get(key) for o in into.occasions for key in ("source", "corrects")} - {""}
    repeats = [o for o in extra.occasions if taken & {o.get("source"), o.get("corrects")}]
    for said in promotion.quotes(files, workspace, extra):
        record(files, workspace, into, "reinforced", said)
    for occasion in extra.occasions:
        ledger.append(files, into, "Details", items.render(occasion.text, occasion.meta))
    ledger.archive(files, [ledger.close(files, extra, "resolved", f"Merged into {into.id}.")])
    fields = {
        "Recurrence-Count": str(into.count + max(extra.count - len(repeats), 0)),
        "Last-Seen": max(into.last_seen, extra.last_seen),
    }
    return ledger.update(files, into, fields)


def record(
    files: Transaction,
    workspace: Workspace,
    lesson: Entry,
    event: evidence.TrailEvent,
    said: Evidence,
) -> None:
    step = TrailStep(lesson.id, event, lesson.summary, said)
    evidence.record(files, lesson.scope.folder(workspace), step)
