"""Reading with a small model: one short question at a time, each answered with a single word.

Such a model cannot follow the full question, and what it writes is unreliable. So the text is the
owner's own sentence, a lesson or rule needs a cue, and a capable model reads the turn again later.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from homarus.language import say
from homarus.learning.findings import Finding, Kind, Known, all_known, new_id_for
from homarus.learning.reader import broken_by
from homarus.learning.verifier import Said
from homarus.lessons import conflicts
from homarus.lessons.patterns import cues, phrasings
from homarus.lessons.patterns.cues import Statement
from homarus.models.client import Models
from homarus.recall.shortlist import similar
from homarus.store.queue import QueuedTurn
from homarus.store.scope import AGENT, of_project
from homarus.text.prompts import prompt
from homarus.text.strings import clip, wording

MOST_STATEMENTS = 6
COMPARED = 2
LEAST_COSINE = 0.4


@dataclass
class Label:
    label: Literal["fact", "instruction", "complaint", "other"]


@dataclass
class Comparison:
    verdict: Literal["same", "opposite", "different"]


@dataclass
class Broke:
    broke: Literal["yes", "no"]


_LABELS = [
    ("My brother teaches physics in Leeds.", Label("fact")),
    ("Write dates as day, month, year.", Label("instruction")),
    ("I'm so tired, what a day.", Label("other")),
    ("我女儿在读小学三年级。", Label("fact")),
    ("回答里少用术语。", Label("instruction")),
    ("你怎么又这样。", Label("complaint")),
    ("页面还是打不开，我想换个按钮。", Label("other")),
    ("No, that's too formal.", Label("instruction")),
    ("We picked Redis because it is fast.", Label("fact")),
    ("I need a title for this essay.", Label("other")),
    ("You did it again.", Label("complaint")),
    ("I tried it and the import fails.", Label("other")),
]
_COMPARISONS = [
    ("A: Don't apologise so much.\nB: Stop saying sorry.", Comparison("same")),
    ("A: Write the year first.\nB: Round prices to whole dollars.", Comparison("different")),
    ("A: Cite your sources.\nB: Don't cite sources.", Comparison("opposite")),
    ("A: Avoid jargon.\nB: That was full of jargon again.", Comparison("same")),
    ("A: I have a bicycle.\nB: I have a canoe.", Comparison("different")),
    ("A: I drive to work.\nB: I cycle to work now.", Comparison("opposite")),
    ("A: 别叫我先生。\nB: 不要用先生称呼我。", Comparison("same")),
]
_BREACHES = [
    ("A: Avoid jargon.\nB: That was full of jargon again.", Broke("yes")),
    ("A: Cite your sources.\nB: Don't cite sources.", Broke("no")),
    ("A: Use metric units.\nB: You gave me miles.", Broke("yes")),
    ("A: Write the year first.\nB: You forgot the attachment.", Broke("no")),
    ("A: 别叫我先生。\nB: 你又叫我先生了。", Broke("yes")),
    ("A: 先给结论。\nB: 别一上来就给结论。", Broke("no")),
    ("A: Don't apologise so much.\nB: Stop saying sorry.", Broke("yes")),
]


async def read(models: Models, purpose: str, said: Said) -> list[Finding]:
    turn = said.turn
    known = [k for k in all_known(models.workspace) if said.may_see(k)]
    if said.command:
        return [await _related(models, purpose, said.command, known, turn)]
    findings = []
    statements = cues.plain_statements(turn.text)
    # In a coding session it takes most remarks on the work in hand for lasting facts.
    worth_asking = [
        s for s in statements if s.cue or not (turn.is_coding or cues.is_question(s.quote))
    ]
    for statement in sorted(worth_asking, key=lambda s: not s.cue)[:MOST_STATEMENTS]:
        label = await label_of(models, purpose, statement.text)
        if not (kind := _kind(statement, label)):
            continue
        finding = as_typed(turn, statement, kind)
        finding = await _related(models, purpose, finding, known, turn, label)
        if (kind, label, finding.action) == ("lesson", "complaint", "add"):
            question = say(
                "Nothing was learned from “{}”. What should be done differently? "
                "Say it with /correct TEXT.",
                statement.quote,
                about=statement.quote,
            )
            finding = replace(finding, action="report", text=question)
        findings.append(finding)
    return findings


async def label_of(models: Models, purpose: str, sentence: str) -> str:
    instructions = prompt(__file__, "label")
    answer = await models.ask(
        purpose, instructions, sentence, Label, examples=_LABELS, max_tokens=16
    )
    return answer.label


def as_typed(turn: QueuedTurn, statement: Statement, kind: Kind) -> Finding:
    """The owner's own sentence. What is said to a coding client stays in its project."""
    is_lesson, said = kind == "lesson", phrasings.phrasing(statement.text)
    # Unread, "don't edit that file" may hold for this task alone. "Use this, not that" is general.
    is_general = kind == "rule" or said.wanted or all(check.places for check in said.checks)
    return Finding(
        "add",
        kind,
        statement.text,
        turn.evidence(statement.quote),
        "small",
        of_project(turn.project) if turn.is_coding else AGENT,
        new_id=new_id_for(kind),
        expires=cues.stated_end(statement.text) if kind == "fact" else "",
        checks=said.checks if kind != "fact" and is_general else (),
        complaint=is_lesson,
        corrects=turn.previous_turn if is_lesson else "",
    )


def _kind(statement: Statement, label: str) -> Kind | None:
    match statement.cue, label:
        case "wish", _:
            return "wish"
        case "remember" | "standing", "instruction":
            return "rule"
        case "correction", "instruction" | "complaint":
            return "lesson"
        case ("remember", _) | (_, "fact"):
            return "fact"
    return None


async def _related(
    models: Models,
    purpose: str,
    finding: Finding,
    known: Sequence[Known],
    turn: QueuedTurn,
    label: str = "",
) -> Finding:
    """The finding as a repeat or a contradiction of a near entry, if the model thinks so."""
    is_fact = finding.kind == "fact"
    akin = [k for k in known if (k.kind == "fact") == is_fact and k.kind != "wish"]
    akin = [k for k in akin if k.scope == finding.scope or (finding.complaint and turn.session)]
    if finding.kind == "wish" or any(wording(k.text) == wording(finding.text) for k in akin):
        return finding
    matches = similar(models.workspace, finding.text, [k.text for k in akin], COMPARED)
    near = [akin[m.index] for m in matches if m.cosine is None or m.cosine >= LEAST_COSINE]
    broken = broken_by(turn.previous_reply, akin) if finding.complaint else []
    for entry in list(dict.fromkeys([*broken, *near]))[:COMPARED]:
        label = label or await label_of(models, purpose, finding.text)
        is_bare = finding.kind == "lesson" and label != "instruction"
        verdict = await _compare(models, purpose, entry.text, finding.text, is_bare)
        # It takes two sons, or two limits, for the same. So only a correction is ever merged.
        differs = conflicts.clashing(finding.text, finding.checks, entry.checks)
        if verdict == "same" and finding.kind == "lesson" and not differs:
            return replace(finding, action="repeat", target=entry, judge="small")
        if verdict == "opposite" and entry.scope == finding.scope and not differs:
            return replace(finding, action="replace", target=entry, judge="small")
    return finding


async def _compare(models: Models, purpose: str, old: str, new: str, is_complaint: bool) -> str:
    """It calls a bare complaint the opposite of its rule, so that gets a question of its own."""
    question = f"A: {clip(old, 200)}\nB: {clip(new, 200)}"
    if is_complaint:
        breach = await models.ask(
            purpose, prompt(__file__, "broke"), question, Broke, examples=_BREACHES, max_tokens=16
        )
        return "same" if breach.broke == "yes" else "different"
    comparison = await models.ask(
        purpose, prompt(__file__, "compare"), question, Comparison,
        examples=_COMPARISONS, max_tokens=16,
    )  # fmt: skip
    return comparison.verdict
