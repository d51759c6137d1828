"""Words that were stored as typed, and what a capable model's reading makes of them.

With no model, or a small one, the owner's own sentence is stored and its turn is set aside. Lines
that the owner wrote into a file are unread in the same way. A capable model is later shown the
words but not their entry, so that it reads them as it would have at first.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from homarus.learning import known as knowledge
from homarus.learning import words
from homarus.learning.commanded import held_to
from homarus.learning.findings import Finding
from homarus.learning.known import Known
from homarus.learning.verify import Said
from homarus.store import clock, proposals, queue
from homarus.store.home import Workspace
from homarus.store.queue import Turn
from homarus.store.text import digest, wording

LINES_PER_DREAM = 20


def queue_hand_written(workspace: Workspace) -> None:
    """Set some of the owner's own facts and rules aside for reading. Each is read only once."""
    sql = "SELECT id FROM queue WHERE agent = ? AND session = ''"
    seen = {turn_id for (turn_id,) in workspace.state.run(sql, workspace.name)}
    every = [known for known in knowledge.everything(workspace) if known.kind in ("fact", "rule")]
    lines = (
        Turn(f"line-{digest(k.id + k.text)[:12]}", "", clock.instant(), k.text, stored=k.id)
        for k in reversed(every)
        if k.hand_written and len(every) > 1
    )
    queue.add(workspace, [t for t in lines if t.id not in seen][:LINES_PER_DREAM][::-1], "skimmed")


def with_what_was_stored(workspace: Workspace, turns: Sequence[Turn]) -> list[Said]:
    """Without the turns whose entries the owner has since edited, removed or decided on."""
    if not any(turn.stored for turn in turns):
        return [Said(turn) for turn in turns]
    known = {entry.id: entry for entry in knowledge.everything(workspace)}
    waiting = {proposal.id for proposal in proposals.with_status(workspace)}
    found = []
    for turn in turns:
        typed = [wording(turn.text), *(wording(s.text) for s in words.statements(turn.text))]
        ids = [entry_id for entry_id in turn.stored.split() if entry_id not in waiting]
        entries = [known[i] for i in ids if i in known and wording(known[i].text) in typed]
        if len(entries) < len(ids):
            continue
        command = _as_command(turn, entries[0]) if entries and not turn.session else None
        if command and command.scope.kind == "project":
            turn = turn._replace(project=command.scope.name)
        found.append(Said(turn, command, tuple(entries)))
    return found


def reconciled(
    batch: Sequence[Said], findings: Mapping[str, list[Finding]]
) -> Iterator[tuple[Said, list[Finding]]]:
    """Each turn's findings, held to what a command said outright and to what is stored already."""
    # A later finding may name what an earlier one adds, which is stored already under another ID.
    stand_ins: dict[str, Known] = {}
    for said in batch:
        read = findings[said.turn.id]
        found = [
            replace(f, target=stand_ins.get(f.target.id, f.target)) if f.target else f for f in read
        ]
        if said.command:
            found = held_to(said.command, found)
        unclaimed, result = list(said.as_typed), []
        for finding in found:
            typed = next((k for k in unclaimed if _belong_together(k, finding)), None)
            if typed and finding.action not in ("report", "retire"):
                unclaimed.remove(typed)
                names = [f.new_id for f in (read if said.command else [finding])]
                if finding.target and finding.action == "replace":
                    names += [f.target.id for f in read if f.target and f.action == "replace"]
                is_owners = typed.hand_written or (bool(said.command) and typed.kind != "lesson")
                finding = _about_stored(finding, typed, is_owners)
                now = replace(typed, text=finding.text) if finding.changes_target else typed
                stand_ins |= dict.fromkeys(names, now)
            result.append(finding)
        yield said, result


def _belong_together(entry: Known, finding: Finding) -> bool:
    quote, text = wording(finding.evidence.quote), wording(entry.text)
    return text in quote or quote in text


def _about_stored(finding: Finding, typed: Known, is_owners: bool) -> Finding:
    """To add what is stored already is to reword it. The owner's own wording stays."""
    f = replace(finding, as_typed=typed)
    if f.action != "add":
        return f
    if is_owners or (f.kind, f.text, f.scope) == (typed.kind, typed.text, typed.scope):
        return replace(f, action="repeat", target=typed, scope=typed.scope, checks=())
    return replace(f, action="refine", target=typed)


def _as_command(turn: Turn, entry: Known) -> Finding:
    said = turn.evidence(turn.text)
    return Finding("add", entry.kind, entry.text, said, "none", entry.scope, checks=entry.checks)
