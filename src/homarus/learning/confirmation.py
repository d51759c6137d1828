"""The second question: a short, fresh look at each new fact and at all that would be lost.

It sees the owner's words, their context and the lines, and nothing of the first reading. What it
doubts becomes a proposal.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace

from homarus.checks.check import Check
from homarus.learning.findings import Finding
from homarus.models.client import Models
from homarus.store import clock
from homarus.store.queue import QueuedTurn
from homarus.text import quotes
from homarus.text.prompts import prompt
from homarus.text.strings import ends

BEFORE_TOKENS = 300


@dataclass
class Confirmation:
    item: int
    said: bool
    may_go: bool


@dataclass
class Confirmations:
    items: list[Confirmation]


async def confirm(
    models: Models, purpose: str, found: Sequence[tuple[QueuedTurn, Finding]]
) -> list[Finding]:
    """The findings, in their order, with the doubts marked. One call covers them all."""
    items = {n: item for n, pair in enumerate(found, 1) if (item := _item(*pair))}
    if not items:
        return [finding for _, finding in found]

    def left_out(answer: Confirmations) -> list[str]:
        return [f"Item {n} is left out." for n in items.keys() - {v.item for v in answer.items}]

    question = json.dumps([{"item": n} | item for n, item in items.items()], ensure_ascii=False)
    answer = await models.ask(
        purpose,
        prompt(__file__, "confirm"),
        question,
        Confirmations,
        verify=left_out,
        max_tokens=2000,
    )
    verdicts = {verdict.item: verdict for verdict in answer.items}
    findings = []
    for number, (_, finding) in enumerate(found, 1):
        verdict = verdicts.get(number, Confirmation(number, False, False))
        if "new" in items.get(number, ()) and not verdict.said:
            finding = replace(finding, doubt="not said")
        if "old" in items.get(number, ()) and not verdict.may_go:
            finding = replace(finding, doubt_of_loss="not ended")
        findings.append(finding)
    return findings


def _item(turn: QueuedTurn, finding: Finding) -> dict[str, object] | None:
    """None for a finding that needs no second look."""
    f, target = finding, finding.target
    lines: dict[str, object] = {}
    if f.evidence.inferred:  # it is in no words of theirs, and so can remove nothing unasked
        return None
    if target and f.changes_target:
        lines["old"] = _line(target.text, target.checks, target.expires)
        if f.action != "retire":
            lines["new"] = _line(f.text, f.checks_after, f.expires)
    elif target and f.as_typed and f.as_typed.id != target.id:  # it would be merged away
        lines = {"old": f.as_typed.text, "new": target.text}
    elif f.action == "add" and turn.session:
        # In a longer message, an instruction may be part of something that was pasted.
        may_be_pasted = f.kind == "rule" and "\n" in turn.text.strip()
        if f.kind == "fact" or may_be_pasted or quotes.has_paste(turn.text):
            lines["new"] = _line(f.text, (), f.expires)
    if not lines:
        return None
    context = {
        "date": f"{turn.time[:10]} {clock.weekday(turn.time)}",
        "project": turn.project,
        "before": ends(turn.previous_reply, BEFORE_TOKENS),
        "user": quotes.for_reading(turn.text),
        "also": [said.quote for said in f.inferred_from],
    }
    return {name: value for name, value in context.items() if value} | lines


def _line(text: str, checks: Sequence[Check], expires: str) -> str:
    remarks = [*map(str, checks), *([f"dropped after {expires}"] if expires else [])]
    return f"{text} [{', '.join(remarks)}]" if remarks else text
