"""Writing one teaching down: its count, its logs, what it supersedes, and its rule."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, NamedTuple

from homarus.lessons import conflicts, corrections, ledger, promotion, rules, shortlist
from homarus.lessons.checks import Check
from homarus.lessons.ledger import Entry
from homarus.lessons.promotion import STRIKES, text_of
from homarus.lessons.receipts import receipt
from homarus.lessons.rules import Rule
from homarus.lessons.scope import AGENT, Scope
from homarus.lessons.shortlist import Comparison, Known
from homarus.lessons.stance import confirms_opposite
from homarus.store import daily_log, evidence, items
from homarus.store.evidence import Evidence, Step
from homarus.store.home import Workspace
from homarus.store.text import is_chinese, new_id, wording

if TYPE_CHECKING:
    from homarus.store.transaction import Transaction

Kind = Literal["rule", "correction", "knowledge_gap", "best_practice", "feature"]


@dataclass(frozen=True)
class Teaching:
    kind: Kind
    text: str
    evidence: Evidence
    scope: Scope = AGENT
    corrected_turn: str = ""
    corrected_reply: str = ""
    checks: Sequence[Check | str] = ()
    """Proposed by a model, and not yet verified."""
    tool: bool = False
    promotes: bool = True
    """If False, it neither makes nor retires a rule, and proposes that instead."""

    @property
    def entry_type(self) -> str:
        return "FEAT" if self.kind == "feature" else "LRN"


@dataclass(frozen=True)
class Prepared:
    teaching: Teaching
    checks: tuple[Check, ...]
    comparison: Comparison
    compared_with: frozenset[str]
    beats: tuple[str, ...] = ()
    """Rules of wider scopes that it reverses."""


class Outcome(NamedTuple):
    id: str
    count: int  # type: ignore[assignment]  # hides tuple.count
    status: str
    receipt: str
    change: str = ""
    """For `undo`. Set only by the functions that open their own transaction."""


class Recording:
    """One teaching being written. It reads the files afresh, as the transaction has them."""

    def __init__(self, files: "Transaction", workspace: Workspace, prepared: Prepared) -> None:
        self.files, self.workspace, self.prepared = files, workspace, prepared
        self.teaching = teaching = prepared.teaching
        self.said, self.scope = teaching.evidence, teaching.scope
        self.known = shortlist.candidates(workspace, self.scope, teaching.entry_type, files)
        self.lessons = ledger.entries(workspace, files, [teaching.entry_type])
        self.notes: list[tuple[str, str]] = []

    def run(self) -> Outcome:
        teaching = self.teaching
        same = shortlist.worded_alike(teaching.text, self.known, self.lessons)
        same = same or next((k for k in self.known if k.id == self.prepared.comparison.same), None)
        rule, lesson = shortlist.rule_and_lesson(same, self.lessons)
        if rule and teaching.kind == "rule" and not teaching.corrected_turn:
            return self._restate(rule)
        if earlier := self._counted_before(lesson, rule):
            return earlier
        if teaching.kind == "rule" and not same:
            return self._standing_rule()
        lesson = self._count(lesson) if lesson else self._open_lesson(rule)
        self._log(lesson.id)
        if rule:
            return self._repeat(lesson, rule)
        self._settle_opposites(lesson.id)
        if teaching.kind == "feature":
            return self._outcome("feature", lesson)
        if teaching.kind == "rule" or lesson.count >= STRIKES:
            return self._promote(lesson)
        if teaching.promotes:
            self._overturn(lesson)
        return self._outcome("noted", lesson)

    def _counted_before(self, lesson: Entry | None, rule: Rule | None) -> Outcome | None:
        """A retry, a second import, or another complaint about the same reply."""
        source, turn = self.said.source, self.teaching.corrected_turn
        if rule and rule.item.get("source") == source:
            return self._outcome("known", lesson or rule)
        for occasion in lesson.occasions if lesson else ():
            same_reply = turn and occasion.get("corrects") == turn and self.teaching.kind != "rule"
            if lesson and (same_reply or occasion.get("source") == source):
                return self._outcome("known", lesson)
        # Nor does a retry bring back a lesson that has been closed since.
        key = wording(self.teaching.text)
        for entry in self.lessons:
            if any(o.get("source") == source and wording(o.text) == key for o in entry.occasions):
                return self._outcome("known", entry)
        return None

    def _restate(self, rule: Rule) -> Outcome:
        checks = self.prepared.checks
        if self.teaching.promotes and not set(checks) <= set(rule.checks):
            replaced = {check.kind for check in checks if check.kind.startswith(("max-", "lang"))}
            kept = [check for check in rule.checks if check.kind not in replaced]
            rule = rules.rewrite(self.files, rule, rule.text, [*dict.fromkeys([*kept, *checks])])
        return self._outcome("known", rule, rule.checks)

    def _standing_rule(self) -> Outcome:
        teaching, checks = self.teaching, self.prepared.checks
        if not teaching.promotes:
            made = promotion.propose_rule(
                self.workspace, teaching.text, self.scope, [self.said], checks
            )
            return Outcome(
                made or "", 1, "pending", self._receipt("proposed", teaching.text, 1, checks)
            )
        rule = self._make_rule(teaching.text, checks, None)
        self._settle_opposites(rule.id)
        self._log(rule.id)
        return self._outcome("rule", rule, rule.checks)

    def _promote(self, lesson: Entry) -> Outcome:
        text, checks = promotion.wording_for_rule(lesson)
        if self.teaching.kind == "rule":
            text, checks = self.teaching.text, self.prepared.checks
        if not self.teaching.promotes:
            said = promotion.quotes(self.files, self.workspace, lesson)
            promotion.propose_rule(self.workspace, text, self.scope, said, checks, lesson.id)
            return self._outcome("proposed", lesson, checks)
        rule = self._make_rule(text, checks, lesson)
        if self.teaching.kind == "rule":
            return self._outcome("rule", rule, checks)._replace(count=lesson.count)
        line = self._receipt("promoted", text, lesson.count, checks)
        return Outcome(lesson.id, lesson.count, "promoted", line)

    def _repeat(self, lesson: Entry, rule: Rule) -> Outcome:
        """The rule did not hold. If nothing checked it, something will now."""
        if self.teaching.promotes:
            rules.record(self.files, self.workspace, rule, "reinforced", self.said)
            if not rule.checks:
                checks = self.prepared.checks or (Check("judged"),)
                rule = rules.rewrite(self.files, rule, rule.text, checks)
        line = self._receipt("repeated", rule.text, lesson.count, rule.checks)
        return Outcome(lesson.id, lesson.count, "promoted", line)

    def _occasion(self) -> str:
        meta = {
            "id": new_id("o"),
            "date": self.said.date,
            "source": self.said.source,
            "corrects": self.teaching.corrected_turn,
            "imported": "" if self.teaching.promotes else "yes",
        }
        checks = [("check", str(check)) for check in self.prepared.checks]
        return items.render(self.teaching.text, [*meta.items(), *checks])

    def _open_lesson(self, rule: Rule | None) -> Entry:
        teaching, comparison, day = self.teaching, self.prepared.comparison, self.said.date[:10]
        summary = rule.text if rule else teaching.text
        checks = self.prepared.checks
        area = "tools" if teaching.tool else "behavior"
        # What another process, or this batch, has added since `prepare` got no verdict.
        compared = comparison.complete and {k.id for k in self.known} <= self.prepared.compared_with
        fields = {
            "Logged": self.said.date,
            "Status": "promoted" if rule else "pending",
            "Area": area,
            "Source": "user_feedback" if teaching.kind == "correction" else "conversation",
            "Frequency": "first_time" if teaching.kind == "feature" else "",
            "Scope": str(self.scope),
            # Not made of its words, which `forget` could not find there.
            "Pattern-Key": f"{area}.{new_id(checks[0].kind if checks else 'lesson')}",
            "Recurrence-Count": "1",
            "First-Seen": day,
            "Last-Seen": day,
            "See Also": ", ".join([*comparison.opposite, *comparison.related[:1]]),
            "Rule": rule.id if rule else "",
            "Unmatched": "" if rule or compared or not self.known else "yes",
        }
        is_feature = teaching.kind == "feature"
        heading = "Requested Capability" if is_feature else "Summary"
        details = "User Context" if is_feature else "Details"
        label = "correction" if teaching.kind == "rule" else teaching.kind
        path = ledger.path_of(self.scope.folder(self.workspace), teaching.entry_type)
        sections = {heading: items.escape(summary), details: self._occasion()}
        return self._traced(ledger.add(self.files, path, label, sections, fields), "added")

    def _count(self, lesson: Entry) -> Entry:
        day = max(self.said.date[:10], lesson.last_seen)
        fields = {"Recurrence-Count": str(lesson.count + 1), "Last-Seen": day}
        fields |= {"Status": "pending"} if lesson.status == "resolved" else {}
        fields |= {"Frequency": "recurring"} if lesson.type == "FEAT" else {}
        ledger.update(self.files, lesson, fields)
        return self._traced(
            ledger.append(self.files, lesson, "Details", self._occasion()), "reinforced"
        )

    def _traced(self, lesson: Entry, event: evidence.Event) -> Entry:
        step = Step(lesson.id, event, lesson.summary, self.said)
        evidence.record(self.files, self.scope.folder(self.workspace), step)
        return lesson

    def _log(self, lesson_id: str) -> None:
        teaching = self.teaching
        if teaching.kind != "feature" and (teaching.kind != "rule" or teaching.corrected_turn):
            kind = teaching.kind if teaching.promotes else "imported"
            corrections.add(
                self.files, self.workspace, self.said, kind, lesson_id, teaching.corrected_turn
            )
        label = teaching.kind.replace("_", " ").capitalize()
        daily_log.add(
            self.files, self.workspace.root, f"{label} ({lesson_id}): {teaching.text}", self.said
        )

    def _settle_opposites(self, newer: str) -> None:
        """Those that the model named: superseded if the words bear it out, else for review."""
        text, opposite = self.teaching.text, self.prepared.comparison.opposite
        named = {(one.id, text_of(one)) for one in self.known if one.id in opposite}
        now = shortlist.candidates(self.workspace, self.scope, self.teaching.entry_type, self.files)
        for old in (one for one in now if (one.id, text_of(one)) in named):
            # A rule about several things is not dropped whole because one was reversed.
            several = isinstance(old, Rule) and len({check.kind for check in old.checks}) > 1
            if isinstance(old, Rule) and conflicts.tightens(text, old.text):
                continue
            if self.teaching.promotes and confirms_opposite(text_of(old), text) and not several:
                promotion.supersede(self.files, self.workspace, old, self.said)
                self.notes.append(("replaces", text_of(old)))
            else:
                promotion.propose_conflict(self.workspace, old, newer, text, self.said)
                self.notes.append(("conflict", old.id))

    def _overturn(self, lesson: Entry) -> None:
        replaced = promotion.overturn(
            self.files, self.workspace, self.teaching.text, self.scope, self.prepared.checks,
            self.said, keep=lesson, standing=False,
        )  # fmt: skip
        self.notes += [("replaces", text) for text in replaced]

    def _make_rule(self, text: str, checks: Sequence[Check], lesson: Entry | None) -> Rule:
        target = "TOOLS.md" if self.teaching.tool else ""
        rule, replaced = promotion.make_rule(
            self.files, self.workspace, text, self.scope, checks, self.said,
            lesson=lesson, target=target, beats=self.prepared.beats,
        )  # fmt: skip
        self.notes += [("replaces", old) for old in replaced]
        if rule.hot and promotion.hot_excess(self.workspace, self.files) > 0:
            self.notes.append(("full", ""))
        return rule

    def _outcome(self, event: str, one: Known, checks: Sequence[Check] = ()) -> Outcome:
        count, status = (one.count, one.status) if isinstance(one, Entry) else (1, "promoted")
        return Outcome(one.id, count, status, self._receipt(event, text_of(one), count, checks))

    def _receipt(self, event: str, text: str, count: int, checks: Sequence[Check]) -> str:
        chinese = is_chinese(self.said.quote)
        return receipt(event, text, chinese, self.scope, count, checks, self.notes)
