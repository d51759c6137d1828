"""Correcting the agent, and keeping the ledger of lessons."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from homarus.commands.result import Result, check_choice, listed, noted
from homarus.errors import HomarusError
from homarus.language import say
from homarus.learning.findings import Kind
from homarus.lessons import ledger, promotion, rules
from homarus.lessons.ledger import Entry
from homarus.lessons.projects import project_of, root_of
from homarus.lessons.rules import Rule
from homarus.store import disk
from homarus.store.disk import read_bytes
from homarus.store.evidence import Evidence, said_now
from homarus.store.home import Workspace
from homarus.store.messages import Message
from homarus.store.names import new_id
from homarus.store.receipts import Receipt
from homarus.store.scope import AGENT, Scope
from homarus.store.transaction import Transaction
from homarus.text import markdown
from homarus.text.encodings import decode
from homarus.text.strings import clip

LABELS = ("correction", "knowledge_gap", "best_practice", "feature")


def correct(
    workspace: Workspace,
    text: str,
    scope: Scope = AGENT,
    *,
    label: str = "correction",
    tool: bool = False,
    exchange: Sequence[Message] = (),
) -> Result[dict[str, object]]:
    """One occasion of a lesson. `exchange` is the turn whose reply is corrected, if it is known."""
    from homarus.learning import owner  # slow to load, and a list needs none of it

    check_choice(label, LABELS)
    kind: Kind = "wish" if label == "feature" else "lesson"
    command = replace(
        owner.finding_of(kind, rules.clean(workspace, text), scope, "correct"),
        label=label,
        tool=tool,
        complaint=kind == "lesson",
        corrects=exchange[0].turn if exchange else "",
    )
    return taught(workspace, owner.teach(workspace, command, exchange))


def taught(workspace: Workspace, receipt: Receipt) -> Result[dict[str, object]]:
    """How far a teaching has come. A rule goes by the ID of its lesson, if it has one."""
    value: dict[str, object] = {"id": receipt.id, "count": 1, "status": "pending"}
    if any(rule.id == receipt.id for rule in rules.all_rules(workspace)):
        value["status"] = "promoted"
    for lesson in ledger.entries(workspace):
        if receipt.id in (lesson.id, lesson.fields.get("rule")):
            value = {"id": lesson.id, "count": lesson.count, "status": lesson.status}
            break
    value |= {"receipt": receipt.text, "change": receipt.change}
    return Result(value, receipts=[receipt], id=str(value["id"]))


def list_lessons(workspace: Workspace, status: str = "") -> Result[list[Entry]]:
    check_choice(status, ledger.STATUSES)
    entries = [entry for entry in ledger.entries(workspace) if status in ("", entry.status)]
    malformed = [
        say("{} in {} is malformed, and was kept: {}.", entry.ref, entry.path, entry.problem)
        for entry in entries
        if entry.problem
    ]
    empty = say("No lessons yet. Record one with `homarus correct`.")
    return listed(entries, map(_line, entries), empty, malformed)


def show_lesson(workspace: Workspace, entry_id: str) -> Result[dict[str, object]]:
    entry = ledger.find(workspace, entry_id)
    return Result(entry.to_json() | {"text": entry.text}, entry.text)


def set_lesson(
    workspace: Workspace,
    entry_id: str,
    *,
    status: str = "",
    priority: str = "",
    area: str = "",
    note: str = "",
) -> Result[Entry]:
    """Taking a lesson out of `promoted` retires its rule."""
    check_choice(status, ledger.STATUSES)
    check_choice(priority, ledger.PRIORITIES)
    if not (status or priority or area or note):
        raise HomarusError("Give a --status, --priority, --area or --note to set.")
    with workspace.transaction(say("Edit lesson {}", entry_id)) as files:
        entry = ledger.find(workspace, entry_id, files)
        said = said_now(note or f"Set to {status}.", "learnings set")
        rule = _rule_of(files, workspace, entry)
        if rule and status and not status.startswith("promoted"):
            entry = ledger.update(files, entry, {"Rule": "", "Promoted": ""})
            rules.remove(files, workspace, rule, said)
        elif status == "promoted" and not rule and entry.type == "LRN":
            _promote(files, workspace, entry, said._replace(quote=entry.summary))
        if note:
            ledger.close(files, entry, status or entry.status, note)
        fields = {"Status": status, "Priority": priority, "Area": area}
        given = {name: value for name, value in fields.items() if value}
        entry = ledger.update(files, entry, given)
    return Result(entry, receipts=[Receipt(say("{} is {}.", entry.ref, entry.status), files.id)])


def promote(workspace: Workspace, entry_id: str, target: str = "", text: str = "") -> Result[Rule]:
    """Make a rule of a lesson now, or move its rule to `target`."""
    with workspace.transaction("") as files:
        entry = ledger.find(workspace, entry_id, files)
        if entry.type == "ERR" and not text:
            raise HomarusError("An error's text is not yours. Word the rule with --text.")
        target = promotion.check_target(target, entry.scope) if target else ""
        said = said_now(text or entry.summary, "learnings promote")
        if rule := _rule_of(files, workspace, entry):
            if not target or rule.path.name == target:
                raise HomarusError("{} is already the rule {}.", entry.id, rule.id)
            entry = ledger.update(files, entry, {"Rule": ""})
            rules.remove(files, workspace, rule, said)
        text = rules.clean(workspace, text) if text else ""
        if entry.type == "ERR":
            target = target or "TOOLS.md"
        rule = _promote(files, workspace, entry, said, text, target)
        files.summary = say("Promote to a rule: {}", rule.text, about=rule.text)
    return Result(rule, str(rule), [Receipt(files.summary, files.id, rule.id)])


def publish(workspace: Workspace, entry_id: str, folder: Path) -> Result[None]:
    """Copy a project's lesson, without quotes or sources, to its repository's own ledger."""
    entry = ledger.find(workspace, entry_id)
    if entry.type != "LRN" or entry.scope.kind != "project":
        raise HomarusError(
            "Only a project's lessons can be published, and {} is not one.", entry.id
        )
    if entry.scope != Scope("project", project_of(folder, workspace)):
        raise HomarusError(
            "{} belongs to {}. Run this in that project's folder.", entry.id, entry.scope
        )
    path = ledger.path_of(root_of(folder, workspace) or folder, "LRN")
    if path.resolve() != path:
        raise HomarusError("{} is a link to somewhere else, so nothing was written.", path)
    if all(other.id != entry.id for other in ledger.read(path)):
        document = decode(read_bytes(path) or b"# Learnings\n", path)
        kept = {
            name: entry.fields.get(name.lower(), "") for name in ("Priority", "Area", "Pattern-Key")
        }
        text = ledger.render(
            entry.id, entry.label, {"Summary": markdown.escape(entry.summary)}, kept
        )
        disk.replace(path, document.encode(f"{document.text.rstrip()}\n\n{text}"))
    return noted(say("Published to {}.", path))


def _promote(
    files: Transaction,
    workspace: Workspace,
    lesson: Entry,
    said: Evidence,
    text: str = "",
    target: str = "",
) -> Rule:
    worded, checks = promotion.wording_for_rule(lesson)
    checks = rules.following(worded, checks, text) if text else checks
    return promotion.make_rule(
        files, workspace, text or worded, lesson.scope, checks, said,
        rule_id=new_id("r"), lesson=lesson, target=target,
    )  # fmt: skip


def _rule_of(files: Transaction, workspace: Workspace, entry: Entry) -> Rule | None:
    found = rules.all_rules(workspace, files)
    return next((rule for rule in found if rule.id == entry.fields.get("rule")), None)


def _line(entry: Entry) -> str:
    line = f"{entry.ref}  {entry.status:<9} ×{entry.count}  {clip(entry.summary, 30)}"
    return line if entry.scope.kind == "agent" else f"{line} [{entry.scope}]"
