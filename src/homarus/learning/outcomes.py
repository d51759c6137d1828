"""What an operation came to, and the line of a receipt that tells the owner."""

from collections.abc import Sequence
from typing import NamedTuple

from homarus.checks import descriptions
from homarus.checks.check import Check
from homarus.language import say
from homarus.lessons.patterns.phrasings import phrasing
from homarus.store.scope import AGENT, Scope
from homarus.text.strings import clip, tokens

PLAIN_TOKENS = 30

_EVENTS = {
    "remembered": "Remembered: {}",
    "shared": "Every agent now knows: {}",
    "known": "Already known: {}",
    "updated": "Updated: {}",
    "removed": "Removed: {}",
    "retired": "Retired: {}",
    "archived": "Archived: {}",
    "merged": "Counted as a repeat of: {}",
    "outdated": "Kept, as it is newer: {}",
    "noted": "Noted ({}/3): {}",
    "promoted": "Promoted to a rule ({}/3): {}",
    "rule": "New rule: {}",
    "rule updated": "Rule updated: {}",
    "repeated": "Already a rule, and counted as a repeat: {}",
    "recorded": "Already recorded: {}",
    "wish": "Feature request noted: {}",
    "proposed": "Waiting in review: {}",
    "declined": "Not stored, as it is in review or was rejected there: {}",
}
_REMARKS = {
    "inferred": "inferred from your edit",
    "shared": "every agent is told",
    "checks": "checks: {}",
    "until": "until {}",
    "was": "was: {}",
    "replaces": "replaces: {}",
    "excepts": "an exception to: {}",
    "review": "a question about it waits in review, as {}",
    "full": "the HOT rules are over budget; see review",
}
_TEACHING = ("noted", "promoted", "rule", "rule updated")


class Outcome(NamedTuple):
    """What one operation did. `event` is a key of `_EVENTS`."""

    event: str
    id: str
    text: str
    scope: Scope = AGENT
    count: int = 1  # type: ignore[assignment]  # hides tuple.count
    checks: Sequence[Check] = ()
    expires: str = ""
    was: str = ""
    excepts: Sequence[str] = ()
    """The wider rules that it sets aside in its scope."""
    over_budget: bool = False
    coverage: tuple[str, str] | None = None
    """A model's words for what the checks enforce, and for what they leave out."""
    inferred: bool = False


def headline(outcomes: Sequence[Outcome]) -> Outcome:
    """Of the outcomes of one finding, the one that the others lead up to."""
    lesser = {"removed": 1, "retired": 1, "shared": 1, "proposed": 2, "declined": 3, "proved": 4}
    return min(reversed(outcomes), key=lambda outcome: lesser.get(outcome.event, 0))


def describe(outcomes: Sequence[Outcome]) -> str:
    main = headline(outcomes)
    others = [outcome for outcome in outcomes if outcome is not main]
    remarks = [
        ("inferred", "yes" if main.inferred else ""),
        *(("shared", "yes") for o in others if o.event == "shared"),
        ("checks", _listed(main.checks)),
        ("until", main.expires),
        ("was", main.was if main.was != main.text else ""),
        *(("replaces", o.text) for o in others if o.event in ("removed", "retired")),
        *(("excepts", text) for text in main.excepts),
        *(("review", o.id) for o in others if o.event == "proposed"),
        ("full", "yes" if main.over_budget else ""),
    ]
    shown = [] if main.scope == AGENT else [str(main.scope)]
    for name, value in remarks:
        if value:
            shown.append(say(_REMARKS[name], clip(value, 40), about=main.text))
    count = [min(main.count, 3)] if main.event in ("noted", "promoted") else []
    line = say(_EVENTS[main.event], *count, clip(main.text, 80), about=main.text)
    line = f"{line} [{'; '.join(shown)}]" if shown else line
    if main.event not in _TEACHING:
        return line
    coverage = next((outcome.coverage for outcome in others if outcome.coverage), None)
    return f"{line} {enforcement(main.text, main.checks, coverage)}"


def enforcement(text: str, checks: Sequence[Check], coverage: tuple[str, str] | None = None) -> str:
    """What code enforces, and what is only asked for.

    Code words the checks itself. A pattern or a long list is no plain words, so for those the
    words in `coverage` serve.
    """
    blocking = tuple(check for check in checks if check.blocks)
    if not blocking:
        return say("(Only asked for: no check enforces it.)", about=text)
    said = phrasing(text)
    in_short, rest = coverage or ("", said.rest if blocking == said.checks else "")
    plain = say("; ", about=text).join(descriptions.describe(c, about=text) for c in blocking)
    if in_short and (tokens(plain) > PLAIN_TOKENS or any("pattern" in c.kind for c in blocking)):
        plain = in_short
    told = say("Enforced: {}.", clip(plain.rstrip(".。"), 2 * PLAIN_TOKENS), about=text)
    rest = clip(rest.rstrip(".。"), PLAIN_TOKENS)
    return told + say(" Only asked for: {}.", rest, about=text) if rest else told


def _listed(checks: Sequence[Check]) -> str:
    """As they are spelled or, if that is long, by kind. `rules list` has them whole."""
    spelled = ", ".join(map(str, checks))
    kinds = dict.fromkeys(check.kind for check in checks)
    return spelled if tokens(spelled) <= PLAIN_TOKENS else ", ".join(kinds)
