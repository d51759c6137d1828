"""When the owner rewords a fact or a proposal, what went with the old words follows the new."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date

from homarus.errors import HomarusError
from homarus.learning.operations import (
    AddFact,
    AddLesson,
    AddRule,
    Count,
    Edit,
    Rewrite,
    SetExamples,
)
from homarus.lessons import rules
from homarus.lessons.patterns import cues
from homarus.memory import facts
from homarus.recall import dates
from homarus.store import clock
from homarus.store.evidence import said_now
from homarus.store.home import Workspace


def last_day_after(old: str, last_day: str, new: str) -> str:
    """The last day of a fact that was reworded from `old` to `new`.

    It stays, unless the words change their dates. Then it moves with them, or goes with them.
    """
    if stated := cues.stated_end(new):
        return stated
    try:
        ending = date.fromisoformat(last_day)
    except ValueError:
        return ""
    before, after = (dates.days_in(text, ending) for text in (old, new))
    if max(before, default=None) == max(after, default=None):
        return last_day if before or last_day >= clock.today() else ""
    if not after:
        return ""
    return max(after).isoformat() if before or max(after) > ending else last_day


def reworded(workspace: Workspace, edits: Sequence[Edit], old: str, new: str) -> list[Edit]:
    """A proposal's edits, with the owner's text in place of the proposed one."""
    if not old:
        raise HomarusError("This proposal has no text to reword. Accept it as it is, or reject it.")
    new = facts.checked_text(workspace.home.redact(new))
    if new == old:
        return list(edits)
    return [_reworded(workspace, e, old, new) for e in edits if not isinstance(e, SetExamples)]


def _reworded(workspace: Workspace, edit: Edit, old: str, new: str) -> Edit:
    said = said_now(new, "review")
    match edit:
        case AddFact():
            last_day = last_day_after(old, edit.expires, new)
            return replace(edit, text=new, evidence=said, expires=last_day, inferred_from=())
        case Rewrite() | Count() if edit.id.startswith("f-"):
            last_day = edit.expires if isinstance(edit, Rewrite) else ""
            return Rewrite(edit.id, said, new, expires=last_day_after(old, last_day, new))
        case AddLesson() | AddRule() | Rewrite() | Count():
            text = rules.clean(workspace, new)
            checks = rules.following(old, edit.checks or (), text)
            return replace(edit, text=text, evidence=said, checks=checks)
    return edit
