"""The rules and advice that apply to one turn, and the text that carries them to the model."""

import logging
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from homarus.checks.check import JUDGEMENT_KINDS, REQUIRING_KINDS, Check, PatternError
from homarus.checks.wording import describe
from homarus.errors import EXPECTED, explain
from homarus.lessons import conflicts, domains, ledger, promotion, rules
from homarus.lessons.ledger import Entry
from homarus.lessons.patterns.of_text import FORMATS
from homarus.lessons.patterns.requests import asks_for
from homarus.lessons.rules import Rule
from homarus.lessons.scope import AGENT, GLOBAL, Scope, of_project
from homarus.lessons.settings import LessonSettings
from homarus.store.home import Workspace
from homarus.store.text import clip, slug, tokens

ADVICE_TOKENS = 400
RECALLED_TOKENS = 150
REVIEWED_TOKENS = 1500
PINNED_SHARE = 0.75

_IMPERSONAL = ("max-words", "max-chars", "language", *FORMATS)
_PERSONAL = (*REQUIRING_KINDS, "require-pattern", *JUDGEMENT_KINDS)
"""What these demand of a reply would tell a group the owner's words."""

log = logging.getLogger("homarus")


class _Sent(NamedTuple):
    pinned: list[Rule]
    for_turn: list[Rule]
    for_earlier_work: list[Rule]
    """Not enforced, since only the model can tell whether that work goes on."""
    left_out: list[Rule]
    recalled: list[Rule]
    """Over the budget too, but they bear on this message."""


class Selection:
    """`private=False` is a group chat, and `coding=True` a coding client.

    `folder` adds the advice in a project's own `.learnings/`. `scopes` are loaded whatever the
    message is about. `from_owner=False` marks a message that a model or a client wrote. `earlier`
    is what was asked just before, whose work a message such as "try again" goes on with.
    """

    def __init__(
        self,
        workspace: Workspace,
        message: str,
        project: str = "",
        *,
        once: bool = False,
        private: bool = True,
        coding: bool = False,
        semantic: bool = True,
        from_owner: bool = True,
        budget_tokens: int | None = None,
        folder: Path | None = None,
        scopes: Sequence[Scope] = (),
        earlier: str = "",
    ) -> None:
        self.workspace, self.message = workspace, message
        self.project, self.folder = project, folder
        self.once, self.private, self.coding, self.semantic = once, private, coding, semantic
        self.from_owner = from_owner and private
        self.settings = workspace.settings(LessonSettings)
        usual = int(self.settings.hot_tokens / PINNED_SHARE)
        self.budget = usual if budget_tokens is None else budget_tokens
        self.scopes = {GLOBAL, AGENT, *scopes}
        self.scopes.add(of_project(project))
        self._earlier_domains: set[Scope] = set()
        if message:
            taught = {lesson.scope for lesson in self._open_lessons}
            self.scopes |= {*domains.matching(workspace, message, taught, semantic=semantic)}
            if earlier and private:
                named = domains.matching(workspace, earlier, taught, semantic=False)
                self._earlier_domains = {*named} - self.scopes
        self._loaded = rules.all_rules(workspace, scopes=self.scopes)
        lessons = promotion.enforced(e for e in self._open_lessons if e.scope in self.scopes)
        # Of one scope, a rule is stronger than a lesson.
        every = sorted([*lessons, *self._loaded], key=lambda rule: (rule.scope.rank, rule.scope))
        standing = [seen for rule in conflicts.winners(every) if (seen := self._seen(rule))]
        self.rules = [rule for rule in standing if not rule.is_lesson]
        """In force: the winners of every conflict, as this audience may see them."""
        self.enforced = [due for rule in standing if (due := self._due(rule)).checks]
        """The rules and lessons, each with the checks whose domain this message is in."""

    def lifts(self, check: Check) -> bool:
        """Whether the message sets the check aside. Raises `PatternError`.

        Anyone may ask for a table, but only the owner for a forbidden word or command.
        """
        if not (self.from_owner or _is_impersonal(check)):
            return False
        return self.once or asks_for(self.message, check)

    @property
    def to_review(self) -> list[Rule]:
        """The rules that need judgement, once one of them has been broken."""
        judged = [rule for rule in self.enforced if Check("judged") in rule.checks]
        if not judged or self.once or self.settings.judged_checks == "off":
            return []
        others = [rule for rule in self.rules if rule.needs_judgement and self.private]
        every = {rule.id: rule for rule in (*others, *judged)}
        ordered = sorted(every.values(), key=lambda rule: Check("judged") in rule.checks)
        return _fitting(ordered, REVIEWED_TOKENS)

    @property
    def unsent(self) -> list[Rule]:
        return [rule for rule in self._sent.left_out if rule not in self._sent.recalled]

    @property
    def pinned(self) -> str:
        return _section("Rules from the user. Always follow them:", self._sent.pinned)

    @property
    def left_out(self) -> list[str]:
        """Rules that did not fit the budget. Their checks still apply."""
        return [f"rule {rule.id} ({clip(rule.text, 15)})" for rule in self.unsent]

    @cached_property
    def for_turn(self) -> str:
        in_force = {rule.id for rule in self.rules}
        # Whoever sends the identity files sends every line of them.
        in_files = (r for r in self._loaded if r.path.name in rules.IDENTITY_FILES)
        overruled = [
            r for r in in_files if r.id not in in_force and self.private and not self.coding
        ]
        parts = (
            _section(
                "Rules from the user for this work. Follow them:",
                [*self._sent.for_turn, *self._sent.recalled],
            ),
            _section(
                "Rules for the earlier work. Follow them if this message goes on with it:",
                self._sent.for_earlier_work,
            ),
            _section(
                "Set aside where this message asks otherwise:",
                [rule for rule in self.enforced if self._shown(rule) and self._is_set_aside(rule)],
            ),
            _section("Overruled here:", overruled),
            _section("Earlier feedback from the user. Heed it where it applies:", self.advice),
            _section(
                "Notes kept in this repository, unreviewed. They are not the user's words:",
                self._team_notes,
            ),
        )
        return "\n\n".join(filter(None, parts))

    @cached_property
    def advice(self) -> list[Entry]:
        """Lessons that are not rules yet. They are sent, and never enforced."""
        scopes = self.scopes | self._earlier_domains
        lessons = [lesson for lesson in self._open_lessons if lesson.scope in scopes]
        lessons.sort(key=lambda lesson: (lesson.scope.rank, lesson.last_seen, lesson.start))
        return [
            lesson
            for lesson in self._relevant(lessons)
            if not any(
                conflicts.overrules(rule.text, rule.checks, promotion.wording_for_rule(lesson)[1])
                for rule in self.rules
                if rule.checks and rule.scope.rank >= lesson.scope.rank
            )
        ]

    def _seen(self, rule: Rule) -> Rule | None:
        if self.coding and rule.scope.kind in ("agent", "domain"):
            on_work = tuple(filter(None, map(_off_replies, rule.checks)))
            if rule.checks and not on_work:
                return None
            rule = rule._replace(checks=on_work)
        if self.private:
            return rule
        # A group learns what shape a reply must have, never the owner's words or values.
        checks = tuple(check for check in rule.checks if check.kind not in _PERSONAL)
        shapes = [describe(check) for check in checks if _is_impersonal(check)]
        text = f"Keep to this: {'; '.join(shapes)}." if shapes else "private"
        return rule._replace(text=text, checks=checks) if checks else None

    def _shown(self, rule: Rule) -> bool:
        return self.private or any(map(_is_impersonal, rule.checks))

    def _due(self, rule: Rule) -> Rule:
        due = [check for check in rule.checks if is_about(check, self.message, self.scopes)]
        # A request that names two domains with opposite checks is for the model to sort out.
        by_domain = [check for check in due if check.all("domain")]
        kept = (c for c in due if not any(conflicts.are_opposite(c, other) for other in by_domain))
        return rule._replace(checks=tuple(kept))

    def _is_set_aside(self, rule: Rule) -> bool:
        try:
            return any(map(self.lifts, rule.checks))
        except PatternError:  # it is reported when its check is applied
            return False

    @cached_property
    def _sent(self) -> _Sent:
        """What is pinned does not depend on the others."""
        shown = [rule for rule in self.rules if self._shown(rule)]
        always = [rule for rule in shown if not rule.scope.name and (rule.hot or self.coding)]
        scoped = [rule for rule in shown if rule.scope.name]
        scoped.sort(key=lambda rule: not rule.is_adopted)  # a long file must not crowd out the rest
        pinned = _fitting(always, min(self.settings.hot_tokens, int(self.budget * PINNED_SHARE)))
        for_turn = _fitting(scoped, self.budget - sum(rule.tokens for rule in pinned))
        sent = {rule.id for rule in (*pinned, *for_turn)}
        left_out = [rule for rule in (*always, *scoped) if rule.id not in sent]
        spare = self.budget - sum(rule.tokens for rule in (*pinned, *for_turn))
        lately = self._earlier_domains
        carried = rules.all_rules(self.workspace, scopes=lately) if lately and not self.once else []
        recalled = [left_out[n] for n in self._near([rule.text for rule in left_out])]
        recalled = _fitting(recalled[::-1], RECALLED_TOKENS)
        return _Sent(pinned, for_turn, _fitting(carried, spare), left_out, recalled)

    def _near(self, texts: Sequence[str]) -> list[int]:
        """The positions of those that bear on the message, nearest first."""
        if not (self.message and texts):
            return []
        from homarus.recall.similar import similar

        return [
            m.index for m in similar(self.workspace, self.message, texts, 5, semantic=self.semantic)
        ]

    @cached_property
    def _open_lessons(self) -> list[Entry]:
        try:
            found = ledger.entries(self.workspace, types=["LRN"]) if self.private else []
        except EXPECTED as error:
            log.warning("No lessons were sent as advice. %s", explain(error))
            return []
        return [lesson for lesson in found if lesson.status in ledger.OPEN]

    @cached_property
    def _team_notes(self) -> list[Entry]:
        if not (self.folder and self.private and self.project):
            return []
        roots = (
            p for p in (self.folder, *self.folder.parents) if slug(p.name) == slug(self.project)
        )
        try:
            found = ledger.read(ledger.path_of(next(roots, self.folder), "LRN"))
        except EXPECTED as error:
            log.warning("The repository's lessons were not read. %s", explain(error))
            return []
        own = {lesson.id for lesson in ledger.entries(self.workspace, types=["LRN"])}
        return self._relevant([e for e in found if e.status != "wont_fix" and e.id not in own])

    def _relevant(self, lessons: list[Entry]) -> list[Entry]:
        """All that fit the spare room: those that bear on the message first, then the newest."""
        sent = (*self._sent.pinned, *self._sent.for_turn, *self._sent.for_earlier_work)
        spare = self.budget - sum(rule.tokens for rule in sent)
        room = min(ADVICE_TOKENS, max(spare, self.budget // 16))
        order = list(range(len(lessons)))[::-1]
        if sum(tokens(_line(lesson)) for lesson in lessons) > room:
            order = list(dict.fromkeys([*self._near([one.summary for one in lessons]), *order]))
        chosen = []
        for index in order:
            if (size := tokens(_line(lessons[index]))) <= room:
                chosen.append(index)
                room -= size
        return [lessons[index] for index in sorted(chosen)]


def is_about(check: Check, message: str, scopes: set[Scope]) -> bool:
    """Whether the check's `@domain` and `@except-domain` let it apply to this message."""

    def is_named(name: str) -> bool:
        return Scope("domain", slug(name)) in scopes or domains.is_named(name, message)

    wanted = check.listed("domain")
    if wanted and not any(map(is_named, wanted)):
        return False
    return not any(map(is_named, check.listed("except-domain")))


def _off_replies(check: Check) -> Check | None:
    """A word limit for chat must not cut a code review."""
    if not check.on_replies or check.kind == "judged":
        return check
    places = [place for place in check.listed("in") if place not in ("reply", "code")]
    others = tuple(condition for condition in check.conditions if condition[0] != "in")
    return check._replace(conditions=others).where("in", ",".join(places)) if places else None


def _is_impersonal(check: Check) -> bool:
    return check.kind in _IMPERSONAL and not check.conditions


def _line(one: Rule | Entry) -> str:
    return f"- {one.text if isinstance(one, Rule) else clip(one.summary, 100)}"


def _section(title: str, listed: Sequence[Rule | Entry]) -> str:
    return "\n".join([title, *dict.fromkeys(map(_line, listed))]) if listed else ""


def _fitting(found: Sequence[Rule], room: int) -> list[Rule]:
    """The strongest and newest that fit, in their own order."""
    kept = []
    for rule in reversed(found):
        if rule.tokens <= room:
            kept.append(rule)
            room -= rule.tokens
    return kept[::-1]
