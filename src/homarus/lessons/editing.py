"""What the owner does to one lesson by hand: set its fields, promote it, publish it."""

from pathlib import Path
from typing import TYPE_CHECKING

from homarus.errors import HomarusError
from homarus.lessons import ledger, promotion, rules
from homarus.lessons.ledger import Entry
from homarus.lessons.projects import project_of, root_of
from homarus.lessons.rules import Rule
from homarus.lessons.scope import Scope
from homarus.store import files as disk
from homarus.store import items
from homarus.store.evidence import Evidence, said_now
from homarus.store.home import Workspace
from homarus.store.text import decode, new_id, read_bytes

if TYPE_CHECKING:
    from homarus.store.transaction import Transaction


def set_fields(
    workspace: Workspace,
    entry_id: str,
    *,
    status: str = "",
    priority: str = "",
    area: str = "",
    note: str = "",
) -> tuple[Entry, str]:
    """The entry, and the ID of the change. Taking a lesson out of `promoted` retires its rule."""
    for value, allowed in ((status, ledger.STATUSES), (priority, ledger.PRIORITIES)):
        if value and value not in allowed:
            raise HomarusError(f"{value!r} is not one of {', '.join(allowed)}.")
    if not (status or priority or area or note):
        raise HomarusError("Give a --status, --priority, --area or --note to set.")
    with workspace.transaction(f"Edit lesson {entry_id}") as files:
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
    return entry, files.id


def promote(
    workspace: Workspace, entry_id: str, target: str = "", text: str = ""
) -> tuple[Rule, str]:
    """Make a rule of a lesson now, or move its rule to `target`. Also returns the change's ID."""
    with workspace.transaction("") as files:
        entry = ledger.find(workspace, entry_id, files)
        if entry.type == "ERR" and not text:
            raise HomarusError("An error's text is not yours. Word the rule with --text.")
        target = promotion.check_target(target, entry.scope) if target else ""
        said = said_now(text or entry.summary, "learnings promote")
        if rule := _rule_of(files, workspace, entry):
            if not target or rule.path.name == target:
                raise HomarusError(f"{entry.id} is already the rule {rule.id}.")
            entry = ledger.update(files, entry, {"Rule": ""})
            rules.remove(files, workspace, rule, said)
        text = rules.clean(workspace, text) if text else ""
        if entry.type == "ERR":
            target = target or "TOOLS.md"
        rule = _promote(files, workspace, entry, said, text, target)
        files.summary = f"Promote to a rule: {rule.text}"
    return rule, files.id


def publish(workspace: Workspace, entry_id: str, folder: Path) -> Path:
    """Copy a project's lesson, without quotes or sources, to its repository's own ledger."""
    entry = ledger.find(workspace, entry_id)
    if entry.type != "LRN" or entry.scope.kind != "project":
        raise HomarusError(f"Only a project's lessons can be published, and {entry.id} is not one.")
    if entry.scope != Scope("project", project_of(folder, workspace)):
        raise HomarusError(
            f"{entry.id} belongs to {entry.scope}. Run this in that project's folder."
        )
    path = ledger.path_of(root_of(folder, workspace) or folder, "LRN")
    if path.resolve() != path:
        raise HomarusError(f"{path} is a link to somewhere else, so nothing was written.")
    if all(other.id != entry.id for other in ledger.read(path)):
        document = decode(read_bytes(path) or b"# Learnings\n", path)
        kept = {
            name: entry.fields.get(name.lower(), "") for name in ("Priority", "Area", "Pattern-Key")
        }
        text = ledger.render(entry.id, entry.label, {"Summary": items.escape(entry.summary)}, kept)
        disk.replace(path, document.encode(f"{document.text.rstrip()}\n\n{text}"))
    return path


def _promote(
    files: "Transaction",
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


def _rule_of(files: "Transaction", workspace: Workspace, entry: Entry) -> Rule | None:
    found = rules.all_rules(workspace, files)
    return next((rule for rule in found if rule.id == entry.fields.get("rule")), None)
