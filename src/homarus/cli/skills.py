"""`skills`."""

from typing import TYPE_CHECKING

import click

from homarus.cli.common import (
    can_ask,
    group,
    json_option,
    open_workspace,
    show,
    show_json,
    show_list,
    tell,
)
from homarus.errors import HomarusError
from homarus.skills import catalog, uses
from homarus.skills.catalog import Level, Skill
from homarus.store.home import Workspace
from homarus.store.text import clip, read_text

if TYPE_CHECKING:
    from homarus.skills.install import Package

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
    workspace = open_workspace()
    skills, tallies = catalog.all_skills(workspace), uses.tallies(workspace)
    for problem in catalog.problems(workspace):
        tell(problem)
    if as_json:
        return show_json([_record(skill, tallies) for skill in skills])
    for skill in skills:
        notes = [skill.level, *(f"needs {missing}" for missing in skill.missing)]
        if tally := tallies.get(skill.name):
            notes.append(f"uses: {tally.uses}, corrections: {tally.corrections}")
        show(f"{skill.name} ({'; '.join(notes)})\n    {clip(skill.description, 50)}")
    return None


@skills_command.command("show")
@click.argument("name")
@json_option
def show_skill(name: str, as_json: bool) -> None:
    """Print a skill."""
    workspace = open_workspace()
    skill = catalog.find(workspace, name)
    text = read_text(skill.path)
    if as_json:
        return show_json(_record(skill, uses.tallies(workspace)) | {"text": text})
    tell("; ".join([skill.file, *(f"needs {missing}" for missing in skill.missing)]))
    return show(text.rstrip())


@skills_command.command("new")
@click.argument("name")
@click.option(
    "--resources", default="", metavar="scripts,references,assets", help="Folders to add."
)
@click.option("--description", default="", help="What it does, and when to use it.")
@dry_run_option
def new_skill(name: str, resources: str, description: str, dry_run: bool) -> None:
    """Scaffold a skill."""
    from homarus.skills import manage

    workspace = open_workspace()
    planned = manage.scaffold(workspace, name, resources.replace(",", " ").split(), description)
    change = "" if dry_run else manage.create(workspace, name, planned)
    show("\n".join(map(str, planned)))
    _receipt(f"Added the skill {name}", change)


@skills_command.command("extract")
@click.argument("lesson_id", metavar="ID")
@click.option("--name", default="", help="The skill's name (default: from the lesson).")
@dry_run_option
def extract_skill(lesson_id: str, name: str, dry_run: bool) -> None:
    """Turn a lesson and its related entries into a skill."""
    from homarus.skills import extract

    workspace = open_workspace()
    planned = extract.plan(workspace, lesson_id, name)
    change = "" if dry_run else extract.apply(workspace, planned)
    show(f"{planned.path}\n\n{planned.text}" if dry_run else str(planned.path))
    _receipt(f"Added the skill {planned.name} from {', '.join(planned.lessons)}", change)


@skills_command.command("share")
@click.argument("name")
def share_skill(name: str) -> None:
    """Move a skill to global/, where every agent finds it."""
    from homarus.skills import manage

    _receipt(f"Shared {name} with every agent", manage.share(open_workspace(), name))


@skills_command.command("remove")
@click.argument("name")
def remove_skill(name: str) -> None:
    """Remove a skill. `undo` brings it back."""
    from homarus.skills import manage

    _receipt(f"Removed the skill {name}", manage.remove(open_workspace(), name))


@skills_command.command("search")
@click.argument("words", nargs=-1)
@click.option("--limit", type=click.IntRange(1, 1000), default=10, show_default=True)
@json_option
def search_skills(words: tuple[str, ...], limit: int, as_json: bool) -> None:
    """Search ClawHub. With no words, list its most downloaded skills."""
    from homarus.skills.clawhub import ClawHub

    results = ClawHub(open_workspace()).search(" ".join(words), limit)
    lines = (f"{result.name} {result.version}\n    {result.description}" for result in results)
    show_list(as_json, (r._asdict() for r in results), lines, "ClawHub has no such skill.")


@skills_command.command("install")
@click.argument("source")
@click.option("--path", "inside", default="", help="The skill's folder, if SOURCE holds several.")
@click.option("--name", default="", help="Install it under another name.")
@click.option("--global", "shared", is_flag=True, help="Install it for every agent.")
@yes_option
@force_option
@suspicious_option
@dry_run_option
def install_skill(source: str, inside: str, name: str, shared: bool, **choices: bool) -> None:
    """Install from ClawHub ([@owner/]slug[@version]), a git URL, a folder or a ZIP."""
    from homarus.skills import install

    workspace = open_workspace()
    package = install.fetch(workspace, source, inside)
    level: Level = "global" if shared else "workspace"
    _install(workspace, package._replace(name=name or package.name), level, **choices)


@skills_command.command("update")
@click.argument("name", required=False)
@yes_option
@force_option
@suspicious_option
@dry_run_option
def update_skills(name: str | None, **choices: bool) -> None:
    """Update an installed skill, or all of them."""
    from homarus.skills import install

    workspace = open_workspace()
    installed = filter(install.origin_of, catalog.all_skills(workspace))
    skills = [catalog.find(workspace, name)] if name else list(installed)
    failures = []
    for skill in skills:
        try:
            if package := install.newer(workspace, skill):
                _install(workspace, package, skill.level, **choices)
            else:
                tell(f"{skill.name} is up to date.")
        except HomarusError as error:
            failures.append(str(error))
    if failures:
        raise HomarusError("\n".join(failures))
    if not skills:
        tell("No skill is installed.")


def _install(
    workspace: Workspace,
    package: "Package",
    level: Level,
    *,
    yes: bool,
    dry_run: bool,
    force: bool,
    allow_suspicious: bool,
) -> None:
    from homarus.skills import install

    show(package.describe())
    if dry_run:
        tell("Nothing was written.")
        return
    if can_ask() and not yes:
        click.confirm("Install it?", abort=True, err=True)
    change = install.install(
        workspace, package, level, force=force, allow_suspicious=allow_suspicious
    )
    _receipt(f"Installed {package.name}", change)
    if missing := catalog.find(workspace, package.name).missing:
        tell(f"It needs {' and '.join(missing)}.")


def _receipt(done: str, change: str) -> None:
    tell(f"{done} (homarus undo {change})" if change else "Nothing was written.")


def _record(skill: Skill, tallies: dict[str, uses.Tally]) -> dict[str, object]:
    shown = {name: getattr(skill, name) for name in ("name", "description", "available")}
    place = {"path": skill.file, "level": skill.level, "missing": skill.missing}
    return shown | place | tallies.get(skill.name, uses.Tally())._asdict()
