"""`rules`."""

from collections.abc import Sequence
from pathlib import Path

import click

from homarus.checks.check import KINDS, Check
from homarus.cli import adopting, trying
from homarus.cli.common import (
    command,
    group,
    json_option,
    open_workspace,
    scope_options,
    show,
    show_json,
    show_list,
    tell,
    tell_receipt,
)
from homarus.errors import HomarusError
from homarus.learning import owner
from homarus.learning.receipts import Receipt
from homarus.lessons import conflicts, domains, ledger, projects, promotion, rules
from homarus.lessons.scope import AGENT, Scope
from homarus.store.home import Workspace

check_option = click.option(
    "--check",
    "checks",
    multiple=True,
    metavar="KIND[=VALUE]",
    help=f"One of {', '.join(KINDS)}; or none. Conditions such as ' @in=*.py' may follow. "
    "May be repeated.",
)


def show_taught(workspace: Workspace, receipt: Receipt, as_json: bool, *, as_rule: bool) -> None:
    """Its ID, or as JSON how far it has come. A rule goes by its lesson's ID, unless `as_rule`."""
    tell_receipt(receipt.text, receipt.change)
    rule = next((r for r in rules.all_rules(workspace) if r.id == receipt.id), None)
    entries = ledger.entries(workspace)
    lesson = next((e for e in entries if receipt.id in (e.id, e.fields.get("rule"))), None)
    shown: dict[str, object] = {
        "id": lesson.id if lesson else receipt.id,
        "count": lesson.count if lesson else 1,
        "status": lesson.status if lesson else "promoted" if rule else "pending",
        "receipt": receipt.text,
        "change": receipt.change,
    }
    if rule and as_rule:
        shown |= rule.to_json()
    if as_json:
        show_json(shown)
    elif shown["id"]:
        show(str(shown["id"]))


def rule_line(rule: rules.Rule, overruled: Sequence[Check] = ()) -> str:
    checks = f"  [{', '.join(map(str, rule.checks))}]" if rule.checks else ""
    if overruled:
        checks += (
            f"  (not enforced, as a later rule says otherwise: {', '.join(map(str, overruled))})"
        )
    return f"{rule.id}  {rule.scope}  {rule.text}{checks}"


@group("rules")
def rules_command() -> None:
    """List, edit and try standing rules."""


@rules_command.command("add")
@click.argument("text")
@check_option
@scope_options
@json_option
def add_rule(text: str, checks: tuple[str, ...], scope: Scope, as_json: bool) -> None:
    """Add a rule. Without --check, a capable model or its phrasing gives its checks."""
    workspace = open_workspace()
    show_taught(workspace, owner.add_rule(workspace, text, scope, checks), as_json, as_rule=True)


@rules_command.command("list")
@scope_options
@json_option
def list_rules(scope: Scope, as_json: bool) -> None:
    """List every rule, or those of one scope."""
    workspace = open_workspace()
    every = [r for r in promotion.with_enforced_lessons(workspace) if scope in (AGENT, r.scope)]
    found = [rule for rule in every if not rule.is_lesson]
    lost = conflicts.unenforced(found)
    for rule in found:
        if rule.problem:
            tell(f"Rule {rule.id} in {rule.path}: {rule.problem}")
    records = (rule.to_json() | {"overruled": [*map(str, lost[rule.id])]} for rule in found)
    lines = [rule_line(rule, lost[rule.id]) for rule in found]
    if lessons := [rule_line(rule) for rule in every if rule.is_lesson]:
        lines += ["Enforced already, though corrected fewer than three times:", *lessons]
    show_list(as_json, records, lines, "No rules yet. Add one with `homarus rules add`.")


@rules_command.command("edit")
@click.argument("rule_id", metavar="ID")
@click.argument("text", required=False)
@check_option
@json_option
def edit_rule(rule_id: str, text: str | None, checks: tuple[str, ...], as_json: bool) -> None:
    """Change a rule's words, or replace its checks."""
    workspace = open_workspace()
    receipt = owner.edit_rule(workspace, rule_id, text, checks)
    tell_receipt(receipt.text, receipt.change)
    rule = promotion.find(workspace, receipt.id)
    return show_json(rule.to_json()) if as_json else show(rule_line(rule))


@rules_command.command("retire")
@click.argument("rule_id", metavar="ID")
@json_option
def retire_rule(rule_id: str, as_json: bool) -> None:
    """Take a rule out of force. It stays in the history."""
    workspace = open_workspace()
    rule = promotion.find(workspace, rule_id)
    receipt = owner.retire(workspace, "rule", rule_id)
    return show_json(rule.to_json()) if as_json else tell_receipt(receipt.text, receipt.change)


@rules_command.command("domain")
@click.argument("name")
@click.option("--description", help="What the domain is about.")
@click.option("--triggers", metavar="WORDS", help="Words that load it, with commas between.")
@json_option
def describe_domain(
    name: str, description: str | None, triggers: str | None, as_json: bool
) -> None:
    """Say which messages load a domain's rules."""
    domain = domains.describe(open_workspace(), name, description, triggers)
    if as_json:
        return show_json(domain._asdict())
    return show(f"description: {domain.description}\ntriggers: {', '.join(domain.triggers)}")


for _command in (
    adopting.adopt_rules,
    trying.check_text,
    trying.test_rules,
    trying.replay_corrections,
    trying.allow_once,
):
    rules_command.add_command(_command)


@command("project")
@click.argument("name", required=False)
@json_option
def project_command(name: str | None, as_json: bool) -> None:
    """Show the project whose rules and facts apply here, and its folders.

    With NAME, this repository takes those of that project. Nothing is moved or deleted.
    """
    workspace, here = open_workspace(), Path.cwd()
    project = (
        projects.assign(workspace, here, name) if name else projects.project_of(here, workspace)
    )
    if not project:
        raise HomarusError(f"{here} is not a project.")
    folders = [str(f) for f, known in projects.folders_of(workspace).items() if known == project]
    if as_json:
        show_json({"project": project, "folders": folders})
    else:
        show("\n  ".join([project, *folders]))
