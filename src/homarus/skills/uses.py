"""Each use of a skill, and the corrections that follow."""

from collections.abc import Iterable
from typing import NamedTuple

from homarus.store import clock
from homarus.store.evidence import Evidence
from homarus.store.forgotten import Forgotten
from homarus.store.home import Workspace
from homarus.text.strings import wording


class Tally(NamedTuple):
    uses: int = 0
    corrections: int = 0
    last_used: str = ""


class Correction(NamedTuple):
    lesson: str
    """Empty for an amendment that was not taken as a lesson."""
    evidence: Evidence
    corrected: str = ""
    """The turn whose reply it corrected."""
    skill: str = ""


def count_use(workspace: Workspace, names: Iterable[str], turn: str) -> None:
    """Once a turn, however often the skill is read in it. Without a turn nothing counts."""
    if not turn:
        return
    for name in names:
        sql = "INSERT OR IGNORE INTO skill_uses VALUES (?, ?, ?, ?)"
        workspace.state.run(sql, workspace.name, turn, name, clock.timestamp())


def used_in(workspace: Workspace, turn: str) -> list[str]:
    """A turn that corrects a skill's work is still doing that work."""
    rows = workspace.state.run(
        "SELECT skill FROM skill_uses WHERE agent = ?1 AND turn = ?2 UNION"
        " SELECT skill FROM skill_corrections WHERE agent = ?1 AND turn = ?2 AND skill != ''",
        workspace.name,
        turn,
    )
    return [name for (name,) in rows] if turn else []


def count_correction(workspace: Workspace, corrected: str, evidence: Evidence, lesson: str) -> None:
    redact = workspace.home.redact
    said = (redact(evidence.quote), evidence.date, evidence.source)
    for name in used_in(workspace, corrected) or [""]:
        workspace.state.run(
            "INSERT INTO skill_corrections SELECT ?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8 WHERE NOT EXISTS"
            " (SELECT 1 FROM skill_corrections"
            " WHERE (agent, skill, turn, quote, source) = (?1, ?2, ?4, ?6, ?8))",
            *(workspace.name, name, corrected, evidence.turn, redact(lesson), *said),
        )


def corrections(workspace: Workspace) -> list[Correction]:
    """Oldest first, without those that were undone or forgotten."""
    forgotten = Forgotten(workspace.state)
    rows = workspace.state.run(
        "SELECT lesson, quote, date, source, corrected, skill FROM skill_corrections"
        " WHERE agent = ? AND turn NOT IN (SELECT turn FROM hidden) ORDER BY rowid",
        workspace.name,
    )
    found = [
        Correction(lesson, Evidence(quote, date, source), corrected, skill)
        for lesson, quote, date, source, corrected, skill in rows
        if "[forgotten]" not in quote + lesson and not (quote in forgotten or lesson in forgotten)
    ]
    if all(correction.evidence.turn for correction in found):
        return found
    # One given by a command has no turn to hide; undoing it takes it out of the ledger.
    from homarus.lessons import ledger

    taught = {wording(o.text) for entry in ledger.entries(workspace) for o in entry.occasions}
    return [c for c in found if c.evidence.turn or wording(c.evidence.quote) in taught]


def tallies(workspace: Workspace) -> dict[str, Tally]:
    rows = workspace.state.run(
        "SELECT skill, count(*), (SELECT count(DISTINCT source || corrected)"
        " FROM skill_corrections c WHERE (c.agent, c.skill) = (u.agent, u.skill)"
        " AND c.turn NOT IN (SELECT turn FROM hidden)), max(time)"
        " FROM skill_uses u WHERE agent = ? GROUP BY skill",
        workspace.name,
    )
    return {name: Tally(*rest) for name, *rest in rows}
