"""`correct` and `learnings`."""

from pathlib import Path

import click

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
)
from homarus.cli.rules import rule_line, show_taught
from homarus.learning import owner
from homarus.lessons import editing, ledger
from homarus.lessons.scope import Scope
from homarus.store.text import clip

tool_option = click.option(
    "--tool", is_flag=True, help="It is about a tool: its rule goes to TOOLS.md."
)


@command("correct")
@click.argument("text")
@scope_options
@tool_option
@json_option
def correct_command(text: str, scope: Scope, tool: bool, as_json: bool) -> None:
    """Record one correction. The third of the same becomes a rule."""
    workspace = open_workspace()
    show_taught(workspace, owner.correct(workspace, text, scope, tool=tool), as_json, as_rule=False)


@group("learnings")
def learnings_command() -> None:
    """List and edit the ledger of lessons."""


@learnings_command.command("list")
@click.option("--status", type=click.Choice(ledger.STATUSES), help="List only these.")
@json_option
def list_lessons(status: str | None, as_json: bool) -> None:
    """List lessons, errors and feature requests."""
    entries = [e for e in ledger.entries(open_workspace()) if status in (None, e.status)]
    for entry in entries:
        if entry.problem:
            tell(f"{entry.ref} in {entry.path} is malformed, and was kept: {entry.problem}.")
    records = (entry.to_json() for entry in entries)
    empty = "No lessons yet. Record one with `homarus correct`."
    show_list(as_json, records, map(_line, entries), empty)


@learnings_command.command("show")
@click.argument("entry_id", metavar="ID")
@json_option
def show_lesson(entry_id: str, as_json: bool) -> None:
    """Show one entry whole."""
    entry = ledger.find(open_workspace(), entry_id)
    return show_json(entry.to_json() | {"text": entry.text}) if as_json else show(entry.text)


@learnings_command.command("add")
@click.argument("text")
@click.option(
    "--kind",
    type=click.Choice(owner.LABELS),
    default="best_practice",
    show_default=True,
)
@scope_options
@tool_option
@json_option
def add_lesson(text: str, kind: str, scope: Scope, tool: bool, as_json: bool) -> None:
    """Add a lesson or a feature request, or count it again."""
    workspace = open_workspace()
    receipt = owner.correct(workspace, text, scope, label=kind, tool=tool)
    show_taught(workspace, receipt, as_json, as_rule=False)


@learnings_command.command("set")
@click.argument("entry_id", metavar="ID")
@click.option("--status", default="", help=", ".join(ledger.STATUSES))
@click.option("--priority", default="", help=", ".join(ledger.PRIORITIES))
@click.option("--area", default="")
@click.option("--note", default="", help="How it was resolved.")
@json_option
def set_lesson(entry_id: str, as_json: bool, **fields: str) -> None:
    """Change an entry's status, priority or area."""
    entry, _ = editing.set_fields(open_workspace(), entry_id, **fields)
    return show_json(entry.to_json()) if as_json else tell(f"{entry.ref} is {entry.status}.")


@learnings_command.command("promote")
@click.argument("entry_id", metavar="ID")
@click.option("--to", "target", default="", metavar="FILE", help="AGENTS.md, SOUL.md or TOOLS.md.")
@click.option("--text", default="", help="The rule's words, if not the lesson's.")
@json_option
def promote_lesson(entry_id: str, target: str, text: str, as_json: bool) -> None:
    """Make a rule of a lesson now."""
    rule, _ = editing.promote(open_workspace(), entry_id, target, text)
    return show_json(rule.to_json()) if as_json else show(rule_line(rule))


@learnings_command.command("publish")
@click.argument("entry_id", metavar="ID")
def publish_lesson(entry_id: str) -> None:
    """Copy a project's lesson to this repository's .learnings/, for the team."""
    tell(f"Published to {editing.publish(open_workspace(), entry_id, Path.cwd())}.")


def _line(entry: ledger.Entry) -> str:
    line = f"{entry.ref}  {entry.status:<9} ×{entry.count}  {clip(entry.summary, 30)}"
    return line if entry.scope.kind == "agent" else f"{line} [{entry.scope}]"
