"""Finding the lesson or rule that new words repeat or reverse. Search narrows; a model judges."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from homarus.lessons import ledger, rules
from homarus.lessons.ledger import Entry
from homarus.lessons.matching import verdict
from homarus.lessons.promotion import text_of
from homarus.lessons.rules import Rule
from homarus.lessons.scope import Scope
from homarus.lessons.stance import stance
from homarus.recall.similar import similar
from homarus.store.home import Workspace
from homarus.store.text import wording

if TYPE_CHECKING:
    from homarus.models.client import Models
    from homarus.store.transaction import Transaction

SHORTLIST = 3
LEAST_COSINE = 0.3

Known = Entry | Rule


class Comparison(NamedTuple):
    same: str = ""
    opposite: tuple[str, ...] = ()
    related: tuple[str, ...] = ()
    complete: bool = False
    """Whether everything on the shortlist got a verdict."""


def candidates(
    workspace: Workspace, scope: Scope, entry_type: str, files: "Transaction | None" = None
) -> list[Known]:
    """The scope's rules, and its lessons that are not rules now."""
    found = rules.all_rules(workspace, files, [scope]) if entry_type == "LRN" else []
    in_force = {rule.id for rule in found}
    lessons = [
        entry
        for entry in ledger.entries(workspace, files, [entry_type])
        if entry.scope == scope
        and entry.status in (*ledger.OPEN, "resolved", "promoted")
        and entry.fields.get("rule") not in in_force
        and not entry.problem
    ]
    return [*found, *lessons]


def worded_alike(text: str, known: Sequence[Known], lessons: Sequence[Entry]) -> Known | None:
    """The one that was ever put in these words, case and punctuation aside."""
    key = wording(text)
    said_of = {
        entry.fields.get("rule") or entry.id
        for entry in lessons
        if key in (wording(entry.summary), *(wording(item.text) for item in entry.occasions))
    }
    exact = (one for one in known if wording(text_of(one)) == key)
    return next(exact, None) or next((one for one in known if one.id in said_of), None)


def rule_and_lesson(
    one: Known | None, lessons: Sequence[Entry]
) -> tuple[Rule | None, Entry | None]:
    """A rule with the lesson that counts its repeats, if it has one; or a lesson alone."""
    if not isinstance(one, Rule):
        return None, one
    return one, next((entry for entry in lessons if entry.fields.get("rule") == one.id), None)


async def compare(
    workspace: Workspace, text: str, known: Sequence[Known], models: "Models | None"
) -> Comparison:
    if models is None or not known:
        return Comparison(complete=not known)
    opposite: list[str] = []
    related: list[str] = []
    for one in _shortlist(workspace, text, known, models.endpoint(background=True).small):
        said = await verdict(models, text_of(one), text)
        if said is None:
            return Comparison(opposite=tuple(opposite))
        if said == "same":
            return Comparison(one.id, tuple(opposite), tuple(related), True)
        (opposite if said == "opposite" else related).append(one.id)
    return Comparison("", tuple(opposite), tuple(related), True)


def _shortlist(workspace: Workspace, text: str, known: Sequence[Known], small: bool) -> list[Known]:
    """A capable model is asked even about what search cannot see; a small one would guess."""
    texts = [text_of(one) for one in known]
    matches = similar(workspace, text, texts, SHORTLIST)
    near = [m.index for m in matches if m.cosine is None or m.cosine >= LEAST_COSINE]
    terms = stance(text).signs.keys()
    akin = [n for n, other in enumerate(texts) if terms and stance(other).signs.keys() == terms]
    blind = not small and all(match.cosine is None for match in matches)
    newest = range(len(known) - 1, -1, -1) if blind else ()
    return [known[n] for n in list(dict.fromkeys([*akin, *near, *newest]))[:SHORTLIST]]
