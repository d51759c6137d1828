"""The rules and advice that apply to one turn, and the text that carries them to the model."""

import logging
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from homarus.errors import EXPECTED, explain
from homarus.lessons import conflicts, domains, ledger, rules
from homarus.lessons.checks import Check
from homarus.lessons.ledger import Entry
from homarus.lessons.patterns import FORMATS, asks_for
from homarus.lessons.rules import Rule
from homarus.lessons.scope import AGENT, GLOBAL, Scope, of_project
from homarus.lessons.settings import LessonSettings
from homarus.store.home import Workspace
from homarus.store.text import clip, slug, tokens

ADVICE_TOKENS = 400
PINNED_SHARE = 0.75

_IMPERSONAL = ("max-words", "max-chars", "language", *FORMATS)

log = logging.getLogger("homarus")


class _Sent(NamedTuple):
    pinned: list[Rule]
    for_turn: list[Rule]
    for_earlier_work: list[Rule]
    """Not enforced, since only the model can tell whether that work goes on."""
    left_out: list[Rule]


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
        self.rules = [
            seen for rule in conflicts.winners(self._loaded) if (seen := self._seen(rule))
        ]
        """In force: the winners of every conflict, as this audience may see them."""
        self.suspended = {c for rule in self.rules for c in rule.checks if self._suspends(c)}
        self._enforced = [
            rule._replace(checks=tuple(c for c in rule.checks if c not in self.suspended))
            for rule in self.rules
        ]

    @property
    def pinned(self) -> str:
        return _section("Rules from the user. Always follow them:", self._sent.pinned)

    @property
    def left_out(self) -> list[str]:
        """Rules that did not fit the budget. Their checks still apply."""
        return [f"rule {rule.id} ({clip(rule.text, 15)})" for rule in self._sent.left_out]

    @cached_property
    def for_turn(self) -> str:
        aside = [r for r in self.rules if self.once or self.suspended.intersection(r.checks)]
        in_force = {rule.id for rule in self.rules}
        # Whoever sends the identity files sends every line of them.
        in_files = (r for r in self._loaded if r.path.name in rules.IDENTITY_FILES)
        overruled = [
            r for r in in_files if r.id not in in_force and self.private and not self.coding
        ]
        parts = (
            _section("Rules from the user for this work. Follow them:", self._sent.for_turn),
            _section(
                "Rules for the earlier work. Follow them if this message goes on with it:",
                self._sent.for_earlier_work,
            ),
            _section(
                "Set aside where this message asks otherwise:",
                [r for r in aside if r.checks and self._shown(r)],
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
                conflicts.overruled(lesson.summary, rule)
                for rule in self.rules
                if rule.scope.rank >= lesson.scope.rank
            )
        ]

    def _seen(self, rule: Rule) -> Rule | None:
        if self.coding and rule.scope.kind in ("agent", "domain"):
            on_tools = tuple(check for check in rule.checks if not check.on_replies)
            on_replies = any(check.on_replies and check.kind != "judged" for check in rule.checks)
            if on_replies and not on_tools:
                return None
            rule = rule._replace(checks=on_tools)
        if self.private:
            return rule
        # A group learns what shape a reply must have, never the owner's words or values.
        checks = tuple(check for check in rule.checks if check.kind not in ("require", "judged"))
        text = " ".join(check.demand for check in checks if check.kind in _IMPERSONAL)
        return rule._replace(text=text or "private", checks=checks) if checks else None

    def _shown(self, rule: Rule) -> bool:
        return self.private or any(check.kind in _IMPERSONAL for check in rule.checks)

    def _suspends(self, check: Check) -> bool:
        """Anyone may ask for a table, but only the owner for a forbidden word or command."""
        if not self.from_owner and check.kind not in _IMPERSONAL:
            return False
        return self.once or (bool(self.message) and asks_for(self.message, check))

    @cached_property
    def _sent(self) -> _Sent:
        """What is pinned does not depend on the others."""
        shown = [rule for rule in self.rules if self._shown(rule)]
        always = [rule for rule in shown if not rule.scope.name and (rule.hot or self.coding)]
        scoped = [rule for rule in shown if rule.scope.name]
        pinned = _fitting(always, min(self.settings.hot_tokens, int(self.budget * PINNED_SHARE)))
        for_turn = _fitting(scoped, self.budget - sum(rule.tokens for rule in pinned))
        sent = {rule.id for rule in (*pinned, *for_turn)}
        left_out = [rule for rule in (*always, *scoped) if rule.id not in sent]
        spare = self.budget - sum(rule.tokens for rule in (*pinned, *for_turn))
        lately = self._earlier_domains
        carried = rules.all_rules(self.workspace, scopes=lately) if lately and not self.once else []
        return _Sent(pinned, for_turn, _fitting(carried, spare), left_out)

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
        if self.message and sum(tokens(_line(lesson)) for lesson in lessons) > room:
            from homarus.recall.similar import similar

            texts = [lesson.summary for lesson in lessons]
            near = similar(self.workspace, self.message, texts, 5, semantic=self.semantic)
            order = list(dict.fromkeys([*(match.index for match in near), *order]))
        chosen = []
        for index in order:
            if (size := tokens(_line(lessons[index]))) <= room:
                chosen.append(index)
                room -= size
        return [lessons[index] for index in sorted(chosen)]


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
