"""What a capable model answers, and what code can verify of it in any language.

The quote must be the owner's own words, the IDs must exist, and dates and checks must be valid.
Whether the text says what the owner meant is a second question for the model: see `confirm`.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Literal, NamedTuple

from homarus.language import is_chinese
from homarus.learning.findings import Finding, Kind, Known, new_id_for
from homarus.learning.revisions import EarlierDraft, Revision, piece_in
from homarus.learning.work import Fate, JudgedDraft, WorkDone
from homarus.lessons.patterns import phrasings
from homarus.memory.diary import DiaryLine
from homarus.memory.facts import ABOUT_WORK, FactFile, is_about_work
from homarus.store.evidence import Evidence
from homarus.store.queue import QueuedTurn
from homarus.store.scope import AGENT, GLOBAL, Scope
from homarus.text import quotes
from homarus.text.likeness import difference
from homarus.text.strings import clip, one_line, slug, wording

TURNS_FOR_A_PATTERN = 3
MOST_LEFT_OPEN = 4
EDIT_TOKENS = 40

_KINDS: dict[str, Kind] = {"rule": "rule", "lesson": "lesson", "wish": "wish"}
_FILES: dict[str, FactFile] = {
    "preference": "USER.md",
    "workstyle": "USER.md",
    "persona": "SOUL.md",
}


@dataclass
class Citation:
    turn: int
    quote: str


@dataclass
class Found:
    action: Literal["add", "repeat", "refine", "replace", "retire", "ask"]
    quote: str
    target: str = ""
    kind: Literal["fact", "preference", "workstyle", "persona", "rule", "lesson", "wish", ""] = ""
    text: str = ""
    id: str = ""
    complaint: bool = False
    scope: Literal["personal", "project", "domain", "global", ""] = ""
    domain: str = ""
    triggers: list[str] = field(default_factory=list)
    overrides: list[str] = field(default_factory=list)
    topic: str = ""
    until: str = ""
    also: list[Citation] = field(default_factory=list)
    requests: list[str] = field(default_factory=list)
    always: bool = False
    profile: bool = False
    was: str = ""
    tell: list[str] = field(default_factory=list)
    belongs_to: list[str] = field(default_factory=list)


@dataclass
class DraftRead:
    fate: Fate
    domain: str
    triggers: list[str]
    begins: str
    ends: str


@dataclass
class TurnRead:
    turn: int
    findings: list[Found]
    # Anthropic takes a schema with at most 24 optional fields in all.
    did: str = ""
    open: list[str] = field(default_factory=list)
    closes: list[str] = field(default_factory=list)
    draft: DraftRead | None = None
    title: str = ""


@dataclass
class TurnsRead:
    turns: list[TurnRead]


class Said(NamedTuple):
    """A turn to be read."""

    turn: QueuedTurn
    command: Finding | None = None
    """For words given to a command: what is stored if no model has anything better."""
    as_typed: tuple[Known, ...] = ()
    """What was stored from it before any capable model had read it."""
    revision: Revision | None = None
    before: EarlierDraft | None = None
    """What the turn before produced, which this one may approve or reject."""

    def may_see(self, known: Known) -> bool:
        """Words said in one project have no bearing on another's entries."""
        project = self.turn.project
        return not project or known.scope.kind != "project" or known.scope.name == project


@dataclass
class Reading:
    findings: dict[str, list[Finding]] = field(default_factory=dict)
    """By the ID of each turn that got a valid answer."""
    work: dict[str, WorkDone] = field(default_factory=dict)
    failed: dict[str, str] = field(default_factory=dict)
    """Why each other turn did not."""
    problems: list[str] = field(default_factory=list)
    """All that was wrong, in words for the model."""


class _InvalidError(ValueError):
    """Its message completes "The model's answer was not valid: …"."""


class Verifier:
    def __init__(
        self,
        batch: Sequence[Said],
        earlier: Sequence[QueuedTurn],
        shown: Sequence[Known],
        open_items: Sequence[DiaryLine],
        team: Collection[str],
    ):
        self.open_items, self.team = open_items, team
        self.batch = batch
        self.turns = dict(enumerate([*(said.turn for said in batch), *earlier], 1))
        self.shown = {known.id: known for known in shown}

    def verify(self, answer: TurnsRead) -> Reading:
        """One invalid finding discredits all that the model said about its turn."""
        reading, targets = Reading(), dict(self.shown)
        for number, said in enumerate(self.batch, 1):
            answered = [read for read in answer.turns if read.turn == number]
            findings, added = [], dict(targets)
            try:
                if not answered:
                    raise _InvalidError("it left a turn out")
                work = self._work(answered[0], said)
                for found in (found for read in answered for found in read.findings):
                    if _is_from_edit(found, said, work.judged):
                        finding = self._inferred(found, said, added, work.judged)
                    else:
                        finding = self._finding(
                            found, said, added, _evidence(said.turn, found.quote)
                        )
                    findings.append(finding)
                    entry = _entry_for(finding)
                    added |= {name: entry for name in added if added[name].id == entry.id}
                    if found.id and found.action != "ask":
                        added[found.id] = entry
            except _InvalidError as error:
                reading.problems.append(f"Turn {number}: {error}.")
                reading.failed[said.turn.id] = f"the model's answer was not valid: {error}"
            else:
                reading.findings[said.turn.id], targets = findings, added
                reading.work[said.turn.id] = work
        return reading

    def _work(self, read: TurnRead, said: Said) -> WorkDone:
        if not said.turn.session:
            return WorkDone()
        closes = [line for line in self.open_items if line.id in read.closes]
        left_open, judged = read.open[:MOST_LEFT_OPEN], _judged(read.draft, said)
        return WorkDone(read.did, left_open, closes, judged, read.title.strip())

    def _inferred(
        self, found: Found, said: Said, targets: dict[str, Known], judged: JudgedDraft | None
    ) -> Finding:
        """A lesson and no more, as the text that shows it may hold anything."""
        turn, revision = said.turn, said.revision
        if not (revision and judged and judged.fate == "rewritten"):
            raise _InvalidError(
                'a finding from an edit needs the turn\'s "draft" to be "rewritten"'
            )
        if not revision.shows(found.was, found.quote):
            raise _InvalidError(
                f"{clip(found.was, 10)!r} and {clip(found.quote, 10)!r} are no change that the "
                'user made: "was" must be in the draft, and "quote" in the version'
            )
        # No more of the piece is kept than shows the change, as the rest may be private.
        passages = difference(one_line(found.was), one_line(found.quote))
        change = " → ".join(clip(passage, EDIT_TOKENS) or "∅" for passage in passages)
        lesson = replace(found, kind="lesson", complaint=True, tell=[])
        if found.action == "add" and not (found.domain or found.scope) and judged.scope.name:
            lesson = replace(lesson, domain=judged.scope.name, triggers=[*judged.triggers])
        evidence = turn.evidence(change)._replace(inferred=True)
        finding = self._finding(lesson, said, targets, evidence)
        return replace(finding, corrects=revision.draft.turn)

    def _finding(
        self, found: Found, said: Said, targets: dict[str, Known], evidence: Evidence
    ) -> Finding:
        """It has the checks of its phrasing, until a model has written better ones."""
        turn, text = said.turn, one_line(found.text)
        if found.action not in ("repeat", "retire") and not wording(text):
            raise _InvalidError(f'a finding to {found.action} has no "text"')
        if len(text) > phrasings.MAX_RULE_CHARACTERS:
            raise _InvalidError(f"a text is over {phrasings.MAX_RULE_CHARACTERS} characters long")
        if found.action == "ask":
            return Finding("report", "lesson", text, evidence, "capable")
        target = _target(found, said, targets)
        kind = _KINDS.get(found.kind, "fact") if found.kind or not target else target.kind
        if target and (kind, target.kind) == ("lesson", "rule"):
            kind = "rule"
        if target is None and not found.kind:
            raise _InvalidError('a finding to add has no "kind"')
        if unknown := {*found.tell, *found.belongs_to}.difference(self.team):
            raise _InvalidError(f"{clip(min(unknown), 10)!r} is no agent of the team")
        scope = _scope(found, turn, kind, target)
        complaint = found.complaint or (found.action == "repeat" and found.kind == "lesson")
        return Finding(
            found.action,
            kind,
            text or (target.text if target else ""),
            evidence,
            "capable",
            scope,
            target,
            new_id_for(kind),
            file=_FILES.get(found.kind, "MEMORY.md"),
            topic=_topic(found, text),
            expires=_last_day(found.until) if kind == "fact" else "",
            inferred_from=self._pattern(found, evidence) if kind == "fact" else (),
            requests=tuple(found.requests),
            always="yes" if found.always else "",
            profile=found.profile and found.kind != "persona",
            tell=tuple(found.tell),
            belongs_to=tuple(found.belongs_to),
            checks=phrasings.checks_for(text) if kind in ("rule", "lesson") else (),
            label="correction" if complaint else "best_practice",
            triggers=tuple(found.triggers[:10]),
            overrides=_overridden(found, scope, targets),
            complaint=complaint,
            corrects=turn.previous_turn if complaint else "",
        )

    def _pattern(self, found: Found, said: Evidence) -> tuple[Evidence, ...]:
        if not found.also:
            return ()
        if any(cited.turn not in self.turns for cited in found.also):
            raise _InvalidError('"also" cites a turn that does not exist')
        cited = (_evidence(self.turns[one.turn], one.quote) for one in found.also)
        others = {one.source: one for one in cited if one.source != said.source}
        conversations = {one.session for one in (said, *others.values())}
        if len(others) + 1 < TURNS_FOR_A_PATTERN or len(conversations) < 2:
            raise _InvalidError("an inferred pattern needs three turns, in two conversations")
        return tuple(others.values())


def _judged(read: DraftRead | None, said: Said) -> JudgedDraft | None:
    if read is None:
        return None
    if read.fate == "rewritten" and said.revision:
        draft, text = said.revision
    elif said.before and said.before.turn:  # a rewrite that is unlike the draft only rejects it
        draft, text = said.before, said.before.text if read.fate == "approved" else ""
    else:
        return None
    is_whole = said.turn.origin == "edit" or (draft.file and read.fate == "approved")
    piece = text.strip() if is_whole else piece_in(text, read.begins, read.ends)
    scope = Scope("domain", slug(read.domain)) if slug(read.domain) else AGENT
    return JudgedDraft(draft, read.fate, piece, scope, tuple(read.triggers[:10]))


def _is_from_edit(found: Found, said: Said, judged: JudgedDraft | None) -> bool:
    """Nothing within the rewritten piece counts as said to the assistant."""
    piece = judged.piece if judged and judged.fate == "rewritten" else ""
    is_in_piece = bool(wording(found.quote)) and wording(found.quote) in wording(piece)
    return said.turn.origin == "edit" or bool(said.revision and (found.was or is_in_piece))


def _evidence(turn: QueuedTurn, quote: str) -> Evidence:
    if not turn.session:  # every word given to a command is the owner's, and meant
        return turn.evidence(turn.text)
    if said := quotes.find_quote(quote, turn.text):
        return turn.evidence(said)
    raise _InvalidError(f"the quote {clip(one_line(quote), 15)!r} is not in the user's own words")


def _target(found: Found, said: Said, targets: dict[str, Known]) -> Known | None:
    if found.action == "add":
        return None
    target = targets.get(found.target)
    if target is None:
        raise _InvalidError(f"the target {clip(found.target, 10)!r} is not a known ID")
    if not said.may_see(target):
        raise _InvalidError(f"{target.id} belongs to another project; add a finding of its own")
    return target


def _scope(found: Found, turn: QueuedTurn, kind: Kind, target: Known | None) -> Scope:
    if target and (found.action in ("repeat", "retire") or not (found.scope or found.domain)):
        return AGENT if kind == "fact" and target.scope.kind == "domain" else target.scope
    scope = GLOBAL if found.scope == "global" else AGENT
    # What a coding client is taught stays in its project, where all of its checks apply.
    stays = turn.is_coding and turn.project and kind != "fact" and not target and scope != GLOBAL
    if found.scope == "project" or stays:
        own = target.scope.name if target and target.scope.kind == "project" else turn.project
        if not own:
            raise _InvalidError('the turn has no project, so leave "scope" out')
        scope = Scope("project", own)
    elif kind != "fact" and slug(found.domain) and found.scope != "global":
        scope = Scope("domain", slug(found.domain))
    elif kind != "fact" and found.scope == "domain":
        if not target or target.scope.kind != "domain":
            raise _InvalidError('a finding with the scope "domain" names no "domain"')
        scope = target.scope
    if target and scope != target.scope:
        raise _InvalidError(
            f'{target.id} has the scope {target.scope}. Leave "scope" and "domain" out to change '
            "it there. For an exception, add a finding; to move it, retire it and add one"
        )
    return scope


def _overridden(found: Found, scope: Scope, targets: dict[str, Known]) -> tuple[str, ...]:
    for rule_id in found.overrides:
        wider = targets.get(rule_id)
        if wider is None or wider.scope.rank >= scope.rank:
            raise _InvalidError(
                f'"overrides" names {rule_id!r}, which is no rule of a wider scope. An exception '
                'needs a "domain" or the scope "project"'
            )
    return tuple(targets[rule_id].id for rule_id in found.overrides)


def _topic(found: Found, text: str) -> str:
    """Coding clients are given what is under one heading, so only the kind can put it there."""
    if found.kind == "workstyle":
        return ABOUT_WORK[is_chinese(text)]
    return "" if is_about_work(found.topic) else clip(one_line(found.topic), 10)


def _last_day(written: str) -> str:
    try:
        return written and date.fromisoformat(written).isoformat()
    except ValueError:
        raise _InvalidError(f'"until" is {clip(written, 10)!r}, and not YYYY-MM-DD') from None


def _entry_for(finding: Finding) -> Known:
    """What the finding will leave behind, for later findings of the same answer to name."""
    f = finding
    if f.target and f.action in ("repeat", "retire"):
        return f.target
    if f.target and f.rewrites_target:
        return replace(f.target, text=f.text)
    return Known(f.new_id, f.kind, f.text, f.scope, checks=f.checks, expires=f.expires)
