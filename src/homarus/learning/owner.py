"""What the owner does by command. None of it needs a model, and each uses one if it is at hand."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from dataclasses import replace

from homarus.errors import HomarusError
from homarus.learning import known as knowledge
from homarus.learning.apply import apply
from homarus.learning.checked import is_read, mark_read
from homarus.learning.commanded import beyond_doubt
from homarus.learning.decide import same_words
from homarus.learning.findings import Finding, new_id_for
from homarus.learning.known import Kind, Known
from homarus.learning.operations import AddFact, Edit, Refile, Retire, Rewrite
from homarus.learning.receipts import Receipt, describe, headline
from homarus.learning.record import record_together
from homarus.learning.rewording import last_day_after
from homarus.learning.verify import Said
from homarus.lessons import rules
from homarus.lessons.patterns import cues, phrasings
from homarus.lessons.scope import AGENT, Scope
from homarus.memory import facts
from homarus.memory.facts import File
from homarus.models.client import Models
from homarus.store import records
from homarus.store.evidence import said_now
from homarus.store.home import Workspace
from homarus.store.messages import Message
from homarus.store.proposals import StaleError
from homarus.store.queue import Turn
from homarus.store.text import new_id

LABELS = ("correction", "knowledge_gap", "best_practice", "feature")

log = logging.getLogger("homarus")


def remember(
    workspace: Workspace,
    text: str,
    scope: Scope = AGENT,
    *,
    topic: str = "",
    until: str = "",
    file: File = "MEMORY.md",
    ask_model: bool = True,
) -> Receipt:
    text = facts.checked_text(workspace.home.redact(text))
    if scope.kind == "domain":
        raise HomarusError("A fact is personal, of one project or global. File it with --topic.")
    command = _finding("fact", text, scope, "remember")
    command = replace(command, file=file, topic=topic, expires=until or cues.stated_end(text))
    return _teach(workspace, command, ask_model=ask_model)


def correct(
    workspace: Workspace,
    text: str,
    scope: Scope = AGENT,
    *,
    label: str = "correction",
    tool: bool = False,
    exchange: Sequence[Message] = (),
) -> Receipt:
    """One occasion of a lesson. `exchange` is the turn whose reply is corrected, if it is known."""
    text = rules.clean(workspace, text)
    command = replace(
        _finding("wish" if label == "feature" else "lesson", text, scope, "correct"),
        label=label,
        tool=tool,
        complaint=label != "feature",
        corrects=exchange[0].turn if exchange else "",
    )
    return _teach(workspace, command, exchange)


def add_rule(
    workspace: Workspace,
    text: str,
    scope: Scope = AGENT,
    checks: Sequence[str] = (),
    *,
    ask_model: bool = True,
) -> Receipt:
    """Checks that are given stand as they are, in place of any from its phrasing or a model."""
    command = _finding("rule", rules.clean(workspace, text), scope, "rules-add")
    if not checks:
        return _teach(workspace, command, ask_model=ask_model)
    command = replace(command, checks=rules.parse_checks(checks), checks_given=True)
    *others, last = _read(Models(workspace), _turn(command), command)
    return record_together(
        workspace, [*others, replace(last, checks=command.checks, checks_given=True)]
    )


def edit_fact(
    workspace: Workspace,
    fact_id: str,
    text: str,
    scope: Scope | None = None,
    *,
    topic: str = "",
    until: str = "",
    seen: str | None = None,
) -> Receipt:
    """It keeps its ID, unless it moves to another `scope`.

    `seen` is the text that the owner was looking at; a newer one is not overwritten.
    """
    text = facts.checked_text(workspace.home.redact(text))
    said = said_now(text, "edit")

    def edits(fact: Known) -> list[Edit]:
        last_day = until or last_day_after(fact.text, fact.expires, text)
        if scope and scope != fact.scope:
            added = AddFact("", said, text, scope, topic=topic, expires=last_day)
            return [Retire(fact.id, said), added]
        moved = [Refile(fact.id, said, topic)] if topic else []
        return [*moved, Rewrite(fact.id, said, text, expires=last_day)]

    return _edit(workspace, "fact", fact_id, edits, None if seen is None else [seen])


def edit_rule(
    workspace: Workspace,
    rule_id: str,
    text: str | None = None,
    checks: Sequence[str] = (),
    *,
    seen: Sequence[str] | None = None,
) -> Receipt:
    """`seen` is the text and checks that the owner was looking at."""
    if text is None and not checks:
        raise HomarusError("Give the rule's new text, or its new checks with --check.")
    chosen = rules.parse_checks(checks)

    def edits(rule: Known) -> list[Edit]:
        words = rule.text if text is None else rules.clean(workspace, text)
        if checks:
            mark_read(workspace, words)
        now = chosen if checks else rules.following(rule.text, rule.checks, words)
        return [Rewrite(rule.id, said_now(words, "rules edit"), words, now)]

    return _edit(workspace, "rule", rule_id, edits, seen)


def retire(workspace: Workspace, kind: Kind, entry_id: str) -> Receipt:
    """Take a fact or a rule out of force. Unlike `forget`, it stays in the history."""
    said = said_now("Retired by the owner.", "edit")
    return _edit(workspace, kind, entry_id, lambda known: [Retire(known.id, said)])


def _edit(
    workspace: Workspace,
    kind: Kind,
    entry_id: str,
    edits: Callable[[Known], Sequence[Edit]],
    seen: Sequence[str] | None = None,
) -> Receipt:
    """The owner, naming an ID, may do anything."""
    with workspace.transaction("") as files:
        known = knowledge.find(workspace, entry_id.strip(), files)
        if seen is not None and (not known or [*seen] != [known.text, *map(str, known.checks)]):
            raise StaleError(f"That {kind} has changed in the meantime, so nothing was saved.")
        is_enforced = known and kind == "rule" and known.kind == "lesson" and known.checks
        if known is None or not (known.kind == kind or is_enforced):
            listing = "`homarus rules list`" if kind == "rule" else "`homarus recall`"
            raise HomarusError(f"There is no {kind} {entry_id!r}. {listing} shows their IDs.")
        outcomes = apply(files, workspace, edits(known))
        files.summary = describe(outcomes)
    return Receipt(files.summary, files.id, headline(outcomes).id)


def _finding(kind: Kind, text: str, scope: Scope, command: str) -> Finding:
    checks = phrasings.checks_for(text) if kind in ("lesson", "rule") else ()
    said, entry_id = said_now(text, new_id(command)), new_id_for(kind)
    return Finding("add", kind, text, said, "none", scope.normal(), new_id=entry_id, checks=checks)


def _teach(
    workspace: Workspace,
    command: Finding,
    exchange: Sequence[Message] = (),
    *,
    ask_model: bool = True,
) -> Receipt:
    """If no capable model reads the words now, they are stored as typed and one does so later."""
    if not ask_model:
        return record_together(workspace, [command])
    turn = _turn(command).after(exchange)
    findings = _read(Models(workspace), turn, command)
    is_unread = any(finding.judge != "capable" for finding in findings)
    return record_together(workspace, findings, turn if is_unread else None)


def _turn(command: Finding) -> Turn:
    said = command.evidence
    project = command.scope.name if command.scope.kind == "project" else ""
    return Turn(said.source, "", said.date, command.text, project=project)


def _needs_checks(workspace: Workspace, command: Finding) -> bool:
    is_teaching = command.kind in ("rule", "lesson") and not command.checks_given
    return is_teaching and not is_read(workspace, command.text)


def _read(models: Models, turn: Turn, command: Finding) -> list[Finding]:
    workspace = models.workspace
    # A small model has nothing to add to a fact or a rule that is worth the wait.
    if not models.at_hand() or (
        models.endpoint(background=True).small and command.kind != "lesson"
    ):
        return [command]
    known = knowledge.everything(workspace)
    if same_words(command, known) and not _needs_checks(workspace, command):
        return [command]
    if command.kind == "fact" and not known:  # there is nothing that it could bear on
        return [replace(command, judge="capable")]
    from homarus.learning import learn  # recall is slow to load, and no model means no need

    try:
        reading = asyncio.run(learn.read(models, "command", [Said(turn, command)]))
        error = reading.failed.get(turn.id, "")
    except HomarusError as failure:
        error = str(failure)
    records.outcome(workspace, "command", inputs=1, outputs=int(not error), error=error)
    if error:
        log.warning("It is stored as typed, and `homarus dream` will read it. Cause: %s", error)
        return [command]
    return [beyond_doubt(command, finding) for finding in reading.findings[turn.id]]
