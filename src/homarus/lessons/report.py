"""Whether learning works: corrections per 100 turns, and how each rule has held."""

from collections import Counter
from collections.abc import Sequence
from datetime import date, timedelta
from typing import Any

from homarus.lessons import corrections, ledger, promotion, rules
from homarus.lessons.ledger import Entry
from homarus.lessons.rules import Rule
from homarus.store import evidence, records
from homarus.store.home import Workspace

_COUNTED = ("loaded", "caught", "allowed", "noticed")


def report(workspace: Workspace) -> dict[str, Any]:
    """Plain data, for the command line and the web page."""
    turns: Counter[str] = Counter()
    corrected: Counter[str] = Counter()
    for count in records.counts(workspace, "turns"):
        turns[_monday(count.day)] += count.amount
    for day, amount in corrections.by_day(workspace).items():
        corrected[_monday(day)] += amount
    weeks = [
        {
            "week": week,
            "turns": turns[week],
            "corrections": corrected[week],
            "per_100_turns": round(100 * corrected[week] / turns[week], 1) if turns[week] else None,
        }
        for week in sorted({*turns, *corrected} - {""})
    ]
    totals = {kind: records.totals(workspace, f"rule-{kind}") for kind in _COUNTED}
    found, entries = rules.all_rules(workspace), ledger.entries(workspace)
    lesson_of = {entry.fields.get("rule"): entry.id for entry in entries}

    def row(rule: Rule) -> dict[str, Any]:
        ids = (rule.id, lesson_of.get(rule.id, ""))
        return _row(workspace, rule, {kind: t[ids[0]] + t[ids[1]] for kind, t in totals.items()})

    rows, lessons = [*map(row, found)], [*map(row, promotion.enforced(entries))]
    problems = malformed(entries, found)
    if (excess := promotion.hot_excess(workspace)) > 0:
        problems.append(f"The HOT rules are {excess} tokens over budget. See `homarus review`.")
    return {
        "weeks": weeks,
        "rules": rows,
        "enforced_lessons": lessons,
        "not_working": [one["id"] for one in (*rows, *lessons) if one["failing"]],
        "lessons": dict(Counter(entry.status for entry in entries)),
        "problems": problems,
    }


def malformed(entries: Sequence[Entry], found: Sequence[Rule]) -> list[str]:
    """A sentence for each entry and rule that cannot be read whole."""
    problems = [f"{e.id} in {e.path} is malformed: {e.problem}." for e in entries if e.problem]
    return problems + [f"Rule {rule.id}: {rule.problem}" for rule in found if rule.problem]


def _row(workspace: Workspace, rule: Rule, totals: dict[str, int]) -> dict[str, Any]:
    trail = evidence.trail(rule.scope.folder(workspace), rule.id)
    made = next((n for n, step in enumerate(trail) if step.event == "promoted"), 0)
    promoted = bool(trail) and trail[made].event == "promoted"
    since = trail[made].evidence.date if trail and trail[made].event != "reinforced" else ""
    later = [s for s in trail[made + promoted :] if s.event == "reinforced"]
    after = sum(step.evidence.date >= since for step in later)
    before = (made + 1) * promoted + len(later) - after
    reasons = [f"you corrected it again {_times(after)}"] if after else []
    if totals["noticed"] and totals["noticed"] * 5 >= totals["caught"]:
        reasons.append(f"a reply still broke it {_times(totals['noticed'])}")
    repeats = {"repeats_before": before, "repeats_after": after}
    mended = max(totals["caught"] - totals["noticed"] - totals["allowed"], 0)
    ends = {"mended": mended, "got_past": totals["noticed"]}
    return rule.to_json() | totals | ends | repeats | {"failing": " and ".join(reasons)}


def _times(count: int) -> str:
    return "once" if count == 1 else f"{count} times"


def _monday(day: str) -> str:
    try:
        found = date.fromisoformat(day)
    except ValueError:  # edited by hand
        return ""
    return (found - timedelta(days=found.weekday())).isoformat()
