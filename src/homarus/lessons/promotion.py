"""Making rules: from a lesson, or straight from the owner's words. All inside a transaction."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from homarus.errors import HomarusError
from homarus.lessons import conflicts, corrections, ledger, rules
from homarus.lessons.checks import Check
from homarus.lessons.ledger import Entry
from homarus.lessons.phrasing import checks_for
from homarus.lessons.rules import Rule
from homarus.lessons.scope import AGENT, GLOBAL, Scope
from homarus.lessons.settings import LessonSettings
from homarus.lessons.stance import reverses
from homarus.store import evidence, proposals
from homarus.store.evidence import Evidence, Step
from homarus.store.home import Workspace
from homarus.store.text import wording

if TYPE_CHECKING:
    from homarus.store.transaction import Transaction

STRIKES = 3


class Made(NamedTuple):
    rule: Rule
    replaced: list[str]
    """The texts that it overturned."""


def make_rule(
    files: "Transaction",
    workspace: Workspace,
    text: str,
    scope: Scope,
    checks: Sequence[Check],
    said: Evidence,
    *,
    lesson: Entry | None = None,
    target: str = "",
    beats: Iterable[str] = (),
) -> Made:
    """The rule's trail starts with every quote of the lesson that it comes from."""
    replaced = overturn(files, workspace, text, scope, checks, said, keep=lesson)
    if lesson and lesson.fields.get("area") == "tools":
        target = target or "TOOLS.md"
    target = target if scope == AGENT else ""
    rule = rules.write(files, workspace, text, scope, checks, said, target=target, beats=beats)
    taught = quotes(files, workspace, lesson) if lesson else []
    earlier = [quote for quote in taught if quote.source != said.source]
    steps = [Step(rule.id, "reinforced" if n else "added", text, q) for n, q in enumerate(earlier)]
    steps.append(Step(rule.id, "promoted" if lesson else "added", text, said))
    evidence.record(files, scope.folder(workspace), *steps)
    if lesson:
        place = rule.path.relative_to(workspace.home.root if scope == GLOBAL else workspace.root)
        fields = {"Status": "promoted", "Promoted": place.as_posix(), "Rule": rule.id}
        ledger.update(files, lesson, fields | {"Priority": "high", "Unmatched": ""})
    return Made(rule, replaced)


def promote(
    files: "Transaction",
    workspace: Workspace,
    lesson: Entry,
    said: Evidence,
    *,
    text: str = "",
    target: str = "",
) -> Made:
    text, checks = (text, checks_for(text)) if text else wording_for_rule(lesson)
    scope = lesson.scope
    return make_rule(files, workspace, text, scope, checks, said, lesson=lesson, target=target)


def wording_for_rule(lesson: Entry) -> tuple[str, tuple[Check, ...]]:
    """The latest wording that can be checked, or else the lesson's summary."""
    for occasion in reversed(lesson.occasions):
        if checks := rules.parse_checks(occasion.all("check")):
            return occasion.text, checks
    return lesson.summary, checks_for(lesson.summary)


def quotes(files: "Transaction", workspace: Workspace, lesson: Entry) -> list[Evidence]:
    """The words behind each occasion. Those of the open transaction are not in the trail yet."""
    trail = evidence.trail(lesson.scope.folder(workspace), lesson.id)
    said = corrections.quotes(files, workspace, lesson.id)
    said |= {step.evidence.source: step.evidence.quote for step in reversed(trail)}
    return [
        Evidence(said.get(item.get("source"), item.text), item.get("date"), item.get("source"))
        for item in lesson.occasions
    ]


def overturn(
    files: "Transaction",
    workspace: Workspace,
    text: str,
    scope: Scope,
    checks: Sequence[Check],
    said: Evidence,
    *,
    keep: Entry | None = None,
    standing: bool = True,
) -> list[str]:
    """Retire what the words plainly reverse in their own scope, and return its texts.

    Words that are not `standing` retire a rule only by saying its very reverse: one "more
    detail" does not end a limit.
    """
    replaced = []
    for rule in rules.all_rules(workspace, files, [scope]):
        opposed = conflicts.opposes(text, checks, rule.text)
        clashes = opposed or conflicts.other_language(rule.checks, checks)
        if not clashes or not (standing or reverses(text, rule.text)):
            continue
        left = conflicts.remainder(rule, text, checks)
        if left is None:
            rules.remove(files, workspace, rule, said)
        elif left != rule:
            rules.rewrite(files, rule, left.text, left.checks)
            rules.record(files, workspace, left, "superseded", said)
        if left != rule:
            replaced.append(rule.text)
    for entry in ledger.entries(workspace, files, ["LRN"]):
        is_rival = entry.scope == scope and entry.status in ledger.OPEN and not entry.problem
        is_kept = keep and keep.id == entry.id
        if is_rival and not is_kept and conflicts.opposes(text, checks, entry.summary):
            supersede(files, workspace, entry, said)
            replaced.append(entry.summary)
    return replaced


def supersede(
    files: "Transaction", workspace: Workspace, old: Entry | Rule, said: Evidence
) -> None:
    if isinstance(old, Rule):
        return rules.remove(files, workspace, old, said)
    ledger.close(files, old, "wont_fix", f"Superseded: {said.quote}")
    step = Step(old.id, "retired", old.summary, said)
    return evidence.record(files, old.scope.folder(workspace), step)


def propose_rule(
    workspace: Workspace,
    text: str,
    scope: Scope,
    said: Sequence[Evidence],
    checks: Sequence[Check] = (),
    lesson_id: str = "",
) -> str | None:
    """For words that are not the owner's own, here and now. None if it was proposed before."""
    checks = checks or checks_for(text)
    listed = f" [checks: {', '.join(map(str, checks))}]" if checks else ""
    return proposals.propose(
        workspace,
        "rule",
        about=f"{scope} {wording(text)}",
        summary=f"Make a rule ({scope}): {text}",
        diff=f"+ {text}{listed}",
        evidence=said,
        payload={
            "text": text,
            "scope": str(scope),
            "checks": [str(check) for check in checks],
            "lesson": lesson_id,
        },
    )


def propose_conflict(
    workspace: Workspace, old: Entry | Rule, new_id: str, text: str, said: Evidence
) -> None:
    proposals.propose(
        workspace,
        "lesson-conflict",
        about=" ".join(sorted((wording(text_of(old)), wording(text)))),
        summary=f"These may conflict. Accept to drop the older one: {text_of(old)} / {text}",
        diff=f"- {text_of(old)}\n  {text}",
        evidence=[said],
        payload={"old": old.id, "old_text": text_of(old), "new": new_id},
    )


def text_of(known: Entry | Rule) -> str:
    return known.text if isinstance(known, Rule) else known.summary


def hot_excess(workspace: Workspace, files: "Transaction | None" = None) -> int:
    """By how many tokens the rules that every turn loads are over their budget."""
    hot = (rule for rule in rules.all_rules(workspace, files, [GLOBAL, AGENT]) if rule.hot)
    return sum(rule.tokens for rule in hot) - workspace.settings(LessonSettings).hot_tokens


def check_target(target: str, scope: Scope) -> str:
    """The identity file that `learnings promote --to` names, in any spelling."""
    name = f"{target.upper().removesuffix('.MD')}.md"
    if name not in rules.IDENTITY_FILES:
        raise HomarusError(f"Cannot promote to {target!r}. Use {', '.join(rules.IDENTITY_FILES)}.")
    if scope != AGENT:
        raise HomarusError(f"{name} is for this agent's every turn, but the lesson is {scope}.")
    return name
