"""What a model found in a turn, and the checks that turn it into an operation.

The model proposes and code decides. A finding without the user's own words behind it is
invalid, and one whose wording adds anything falls back to those words.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from typing import Literal

from homarus.learning import cues, phrases, words
from homarus.lessons.scope import Scope
from homarus.lessons.teaching import Teaching
from homarus.memory import claims
from homarus.memory.attributes import attribute
from homarus.memory.facts import Fact, File
from homarus.memory.operations import Add, Operation, Reinforce, Retire, Supersede
from homarus.store.evidence import Evidence
from homarus.store.queue import Turn
from homarus.store.terms import terms
from homarus.store.text import clip, one_line

Action = Literal["add", "reinforce", "supersede", "retire", "skip"]
Kind = Literal[
    "fact",
    "preference",
    "persona",
    "rule",
    "correction",
    "knowledge_gap",
    "best_practice",
    "feature",
]
TURNS_FOR_A_PATTERN = 3

_FILES: dict[Kind, File] = {"fact": "MEMORY.md", "preference": "USER.md", "persona": "SOUL.md"}
_CHANGE = re.compile(
    r"\b(?:sold|left|ended|cancel|gave up|over|done|wrong|remove|delete|drop)|了|取消", re.I
)
_MACHINE_OUTPUT = re.compile(
    r"^\s*(?:[$>#{\[]|Traceback|\d{4}-\d\d-\d\d[T ]\d\d:|[A-Z_]{4,}[:=])|\b\w+=\S+ \w+=\S+"
)


@dataclass(frozen=True)
class Finding:
    turn: Turn
    action: Action
    kind: Kind = "fact"
    quote: str = ""
    text: str = ""
    target: str = ""
    topic: str = ""
    until: str = ""
    domain: str = ""
    checks: tuple[str, ...] = ()
    also: tuple[Evidence, ...] = ()
    """Verified words from other turns that show the same pattern."""


@dataclass(frozen=True)
class Edit:
    operation: Operation
    doubt: str = ""
    """Why the owner must agree first, if so."""


Decision = Edit | Teaching


class InvalidError(ValueError):
    """The finding decides nothing, so its turn stays queued."""


def decide(finding: Finding, shown: Mapping[str, Fact]) -> list[Decision]:
    """`shown` holds the facts that the model saw, which are all that it may touch."""
    if finding.action == "skip":
        return []
    turn = finding.turn
    quote = words.find_quote(finding.quote, turn.text)
    if quote is None:
        raise InvalidError(
            f"the model quoted words that you did not say: {clip(one_line(finding.quote), 15)!r}"
        )
    quote = words.statement_holding(quote, turn.text)
    said = [
        s
        for s in cues.read(turn.text, after_reply=bool(turn.previous_reply))
        if s.quote in quote or quote in s.quote
    ]
    found_cues = {statement.cue for statement in said} - {""}
    errand = finding.kind == "fact" and words.is_request(quote)
    states_nothing = errand or words.is_question(quote) or _MACHINE_OUTPUT.search(quote)
    if states_nothing and not (found_cues or finding.also):
        return []
    kind = finding.kind
    if kind == "rule" and found_cues == {"correction"}:  # one "too long" is no lasting limit
        kind = "correction"
    if kind in ("rule", "correction") and phrases.FOR_NOW.search(quote) and not found_cues:
        return []
    own = " ".join(s.text for s in said if s.quote in quote) or cues.Statement(quote, "").text
    if kind in _FILES:
        return _about_facts(finding, kind, turn.evidence(quote), own, shown, cued=bool(found_cues))
    if kind not in ("feature", "rule") and not (turn.previous_reply or found_cues):
        return []
    lesson = _teaching(finding, kind, turn.evidence(quote), own)
    if kind != "knowledge_gap":
        return [lesson]
    return [lesson, *_about_facts(finding, "fact", lesson.evidence, own, shown, cued=True)]


def _faithful(text: str, quote: str, context: str) -> bool:
    short = len(text) <= 2 * len(quote) + 80
    return short and claims.keeps_sense(text, quote) and claims.is_supported(text, context)


def _about_facts(
    finding: Finding, kind: Kind, said: Evidence, own: str, shown: Mapping[str, Fact], *, cued: bool
) -> list[Decision]:
    target = shown.get(finding.target)
    if finding.action != "add" and target is None:
        raise InvalidError(
            f"the model named a fact that it was not shown: {clip(finding.target, 10)!r}"
        )
    if finding.also:
        return _inferred(finding, said)
    context = f"{words.own_words(finding.turn.text)} {target.text if target else ''}"
    text = finding.text if _faithful(finding.text, said.quote, context) else own
    expires = _end(finding, text, said)
    add = Add(text, said, _FILES[kind], clip(one_line(finding.topic), 10), expires)
    if target is None or finding.action == "add":
        return [
            Edit(
                add,
                "it would change the agent's character" if kind == "persona" and not cued else "",
            )
        ]
    new, old = attribute(text), attribute(target.text)
    same_attribute = bool(new and old and new.name == old.name)
    related = same_attribute or claims.share_of_terms(target.text, f"{said.quote} {text}") > 0
    if finding.action == "reinforce":
        same = claims.values(text) <= claims.values(target.text) | set(
            target.text.casefold().split()
        )
        agrees = (
            same
            and not same_attribute
            and claims.is_negated(text) == claims.is_negated(target.text)
        )
        return [Edit(Reinforce(target.id, said) if agrees else add)]
    if finding.action == "retire":
        clear = related and (claims.is_negated(said.quote) or _CHANGE.search(said.quote))
        return [Edit(Retire(target.id, said), "" if clear else "your words do not clearly end it")]
    if related and claims.clauses(text) >= claims.clauses(target.text):
        return [Edit(Supersede(target.id, text, said, expires))]
    return [Edit(add), Edit(Retire(target.id, said), f"it may conflict with “{text}”")]


def _inferred(finding: Finding, said: Evidence) -> list[Decision]:
    """A pattern needs three turns, in more than one conversation, and no value of its own."""
    others = tuple({e.source: e for e in finding.also if e.source != said.source}.values())
    conversations = {evidence.source.rpartition("#")[0] for evidence in (said, *others)}
    quotes = " ".join(evidence.quote for evidence in (said, *others)).casefold()
    if len(others) + 1 < TURNS_FOR_A_PATTERN or len(conversations) < 2 or not finding.text:
        return []
    if not all(value in quotes for value in claims.values(finding.text)):
        return []
    file: File = "MEMORY.md" if finding.kind == "fact" else "USER.md"
    add = Add(clip(finding.text, 60), said, file, clip(finding.topic, 10), inferred_from=others)
    return [
        Edit(add, "" if claims.share_of_terms(finding.text, quotes) else "it is a loose inference")
    ]


def _end(finding: Finding, text: str, said: Evidence) -> str:
    day = date.fromisoformat(said.date[:10])
    try:
        named = date.fromisoformat(finding.until)
    except ValueError:
        return claims.stated_end(text) or claims.implied_end(text, day)
    return named.isoformat() if named >= day else ""


def _teaching(finding: Finding, kind: Kind, said: Evidence, own: str) -> Teaching:
    turn, text = finding.turn, finding.text
    typed = words.own_words(turn.text)
    if kind in ("rule", "knowledge_gap"):
        usable = _faithful(text, said.quote, typed)
    else:
        # "Too long" may become "Keep replies short", but nothing may slip in from the reply.
        borrowed = (set(terms(text)) - set(terms(typed))) & set(terms(turn.previous_reply))
        invented = any(value not in typed.casefold() for value in claims.values(text))
        usable = 0 < len(text) <= 160 and len(borrowed) < 2 and not invented
    assert kind not in ("fact", "preference", "persona")
    return Teaching(
        kind=kind,
        text=one_line(text if usable else own),
        evidence=said,
        scope=_scope(finding, typed),
        corrected_turn=turn.previous_turn,
        corrected_reply=turn.previous_reply,
        checks=finding.checks,
        promotes=turn.origin == "owner",
    )


def _scope(finding: Finding, typed: str) -> Scope:
    """A lesson about code stays in the project where it was taught, unless the user says not."""
    turn = finding.turn
    if phrases.EVERY_AGENT.search(typed) or (turn.project and phrases.EVERY_PROJECT.search(typed)):
        return Scope("global")
    about_code = phrases.THIS_PROJECT.search(typed) or phrases.ABOUT_CODE.search(typed)
    if turn.project and (about_code or turn.session.startswith("coding-")):
        return Scope("project", turn.project)
    if finding.domain and claims.share_of_terms(finding.domain, typed):
        return Scope("domain", finding.domain)
    return Scope("agent")
