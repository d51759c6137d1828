"""`rules`."""

import functools
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from homarus.cli.common import (
    group,
    json_option,
    open_workspace,
    show,
    show_json,
    show_list,
    tell,
    tell_receipt,
)
from homarus.errors import HomarusError
from homarus.learning import owner
from homarus.learning.receipts import Receipt
from homarus.lessons import domains, ledger, rules
from homarus.lessons.checks import KINDS
from homarus.lessons.guard import Guard
from homarus.lessons.scope import AGENT, Scope, choose, project_of
from homarus.store.home import Workspace
from homarus.store.text import decode

MAX_CHECKED_BYTES = 4 * 2**20

check_option = click.option(
    "--check",
    "checks",
    multiple=True,
    metavar="KIND[=VALUE]",
    help=f"One of {', '.join(KINDS)}; or none. May be repeated.",
)


def scope_options(function: Callable[..., None]) -> Callable[..., None]:
    """Passes the three flags on as one `scope`."""

    @click.option("--domain", metavar="NAME", help="For messages about this subject.")
    @click.option("--project", metavar="NAME|PATH", help="For work in this project.")
    @click.option("--global", "shared", is_flag=True, help="For every agent.")
    @functools.wraps(function)
    def with_scope(domain: str | None, project: str | None, shared: bool, **others: Any) -> None:
        function(scope=choose(domain, project, shared), **others)

    return with_scope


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


def rule_line(rule: rules.Rule) -> str:
    checks = f"  [{', '.join(map(str, rule.checks))}]" if rule.checks else ""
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
    """Add a rule. Common phrasings get their checks without --check."""
    workspace = open_workspace()
    show_taught(workspace, owner.add_rule(workspace, text, scope, checks), as_json, as_rule=True)


@rules_command.command("list")
@scope_options
@json_option
def list_rules(scope: Scope, as_json: bool) -> None:
    """List every rule, or those of one scope."""
    found = rules.all_rules(open_workspace(), scopes=None if scope == AGENT else [scope])
    for rule in found:
        if rule.problem:
            tell(f"Rule {rule.id} in {rule.path}: {rule.problem}")
    empty = "No rules yet. Add one with `homarus rules add`."
    show_list(as_json, (rule.to_json() for rule in found), map(rule_line, found), empty)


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
    rule = rules.find(workspace, receipt.id)
    return show_json(rule.to_json()) if as_json else show(rule_line(rule))


@rules_command.command("retire")
@click.argument("rule_id", metavar="ID")
@json_option
def retire_rule(rule_id: str, as_json: bool) -> None:
    """Take a rule out of force. It stays in the history."""
    workspace = open_workspace()
    rule = rules.find(workspace, rule_id)
    receipt = owner.retire(workspace, "rule", rule_id)
    return show_json(rule.to_json()) if as_json else tell_receipt(receipt.text, receipt.change)


@rules_command.command("check")
@scope_options
@json_option
def check_text(scope: Scope, as_json: bool) -> None:
    """Check the text on stdin. Exits with 1 if it breaks a rule."""
    data = sys.stdin.buffer.read(MAX_CHECKED_BYTES + 1)
    if len(data) > MAX_CHECKED_BYTES:
        raise HomarusError(f"The text is over {MAX_CHECKED_BYTES >> 20} MiB. Check it in parts.")
    workspace = open_workspace()
    project = scope.name if scope.kind == "project" else project_of(Path.cwd(), workspace)
    guard = Guard(workspace, "", project, scopes=[scope])
    found = guard.violations(decode(data, "The input").text)
    if as_json:
        show_json([violation.to_json() for violation in found])
    else:
        for violation in found:
            show(str(violation))
    sys.exit(1 if found else 0)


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
