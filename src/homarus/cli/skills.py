"""`skills`."""

from functools import partial

import click

from homarus import commands
from homarus.cli.common import confirmed, emit, group, json_option, open_workspace, show
from homarus.language import say

dry_run_option = click.option("--dry-run", is_flag=True, help="Show it and write nothing.")
yes_option = click.option("--yes", "-y", is_flag=True, help="Do not ask.")
force_option = click.option("--force", is_flag=True, help="Replace local edits.")
suspicious_option = click.option(
    "--allow-suspicious", is_flag=True, help="Accept a skill that ClawHub marks as suspicious."
)


@group("skills", invoke_without_command=True)
@click.pass_context
def skills_command(context: click.Context) -> None:
    """List, make and install skills."""
    if context.invoked_subcommand is None:
        context.invoke(list_skills)


@skills_command.command("list")
@json_option
def list_skills(as_json: bool) -> None:
    """List skills, with their uses and anything that they lack."""
    emit(commands.skills.list_skills(open_workspace()), as_json)


@skills_command.command("show")
@click.argument("name")
@json_option
def show_skill(name: str, as_json: bool) -> None:
    """Print a skill."""
    emit(commands.skills.show_skill(open_workspace(), name), as_json)


@skills_command.command("new")
@click.argument("name")
@click.option(
    "--resources", default="", metavar="scripts,references,assets", help="Folders to add."
)
@click.option("--description", default="", help="What it does, and when to use it.")
@dry_run_option
def new_skill(name: str, resources: str, description: str, dry_run: bool) -> None:
    """Scaffold a skill."""
    emit(commands.skills.new_skill(open_workspace(), name, resources, description, dry_run=dry_run))


@skills_command.command("extract")
@click.argument("lesson_id", metavar="ID")
@click.option("--name", default="", help="The skill's name (default: from the lesson).")
@dry_run_option
def extract_skill(lesson_id: str, name: str, dry_run: bool) -> None:
    """Turn a lesson and its related entries into a skill."""
    emit(commands.skills.extract_skill(open_workspace(), lesson_id, name, dry_run=dry_run))


@skills_command.command("share")
@click.argument("name")
def share_skill(name: str) -> None:
    """Move a skill to global/, where every agent finds it."""
    emit(commands.skills.share_skill(open_workspace(), name))


@skills_command.command("remove")
@click.argument("name")
def remove_skill(name: str) -> None:
    """Remove a skill. `undo` brings it back."""
    emit(commands.skills.remove_skill(open_workspace(), name))


@skills_command.command("search")
@click.argument("words", nargs=-1)
@click.option("--limit", type=click.IntRange(1, 1000), default=10, show_default=True)
@json_option
def search_skills(words: tuple[str, ...], limit: int, as_json: bool) -> None:
    """Search ClawHub. With no words, list its most downloaded skills."""
    emit(commands.skills.search_registry(open_workspace(), " ".join(words), limit), as_json)


@skills_command.command("install")
@click.argument("source")
@click.option("--path", "inside", default="", help="The skill's folder, if SOURCE holds several.")
@click.option("--name", default="", help="Install it under another name.")
@click.option("--global", "shared", is_flag=True, help="Install it for every agent.")
@yes_option
@force_option
@suspicious_option
@dry_run_option
def install_skill(
    source: str, inside: str, name: str, yes: bool, dry_run: bool, **choices: bool
) -> None:
    """Install from ClawHub ([@owner/]slug[@version]), a git URL, a folder or a ZIP."""
    confirm = partial(_confirm, yes=yes, dry_run=dry_run)
    emit(
        commands.skills.install_skill(
            open_workspace(), source, confirm, inside=inside, name=name, **choices
        )
    )


@skills_command.command("update")
@click.argument("name", required=False)
@yes_option
@force_option
@suspicious_option
@dry_run_option
def update_skills(name: str | None, yes: bool, dry_run: bool, **choices: bool) -> None:
    """Update an installed skill, or all of them."""
    confirm = partial(_confirm, yes=yes, dry_run=dry_run)
    emit(commands.skills.update_skills(open_workspace(), name or "", confirm, **choices))


def _confirm(package: str, *, yes: bool, dry_run: bool) -> bool:
    show(package)
    return not dry_run and (yes or confirmed(say("Install it?"), default=False))
