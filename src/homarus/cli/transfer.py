"""`import` and `export`."""

import asyncio
import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING

import click

from homarus.cli.common import (
    can_ask,
    command,
    json_option,
    open_workspace,
    progress_bar,
    show,
    show_json,
    tell,
)
from homarus.errors import HomarusError
from homarus.importers import archive, profile
from homarus.importers.found import Report
from homarus.importers.importing import import_path
from homarus.recall import index
from homarus.store import clock, files
from homarus.store.home import Workspace
from homarus.store.text import clip, counted, one_line

if TYPE_CHECKING:
    from homarus.memory.facts import Fact

FILES_LISTED = 12
FACTS_LISTED = 30
LONG_EMBEDDING = 2000


@command("import")
@click.argument("path", type=click.Path(path_type=Path))
@click.option("--no-learn", is_flag=True, help="Make it searchable, but learn nothing from it.")
@click.option("--dry-run", is_flag=True, help="Show what was found, and change nothing.")
@click.option("--yes", "-y", is_flag=True, help="Learn from it without asking.")
@json_option
def import_command(path: Path, no_learn: bool, dry_run: bool, yes: bool, as_json: bool) -> None:
    """Bring in chats, notes or a workspace from a file, a folder or a ZIP."""
    workspace, progress = open_workspace(), progress_bar()
    report = import_path(workspace, path.expanduser(), dry_run=dry_run, progress=progress)
    if not as_json:
        show(_describe(report, dry_run))
    for problem in report.problems:
        tell(f"Skipped {problem}")
    for remark in report.remarks:
        tell(remark)
    if not dry_run:
        index.sync(workspace, embed=False, progress=progress)
        if index.status(workspace).waiting > LONG_EMBEDDING:
            tell("It is searchable by keyword now. Indexing its meaning; Ctrl-C loses nothing.")
        index.sync(workspace, progress=progress)
    learned: list[dict[str, str]] = []
    try:
        if not (no_learn or dry_run) and report.sessions:
            _learn(workspace, report.sessions, yes, as_json, learned)
    finally:
        if as_json:
            fields = {k: v for k, v in dataclasses.asdict(report).items() if k != "sessions"}
            show_json(fields | {"dry_run": dry_run, "learned": learned})


def _describe(report: Report, dry_run: bool) -> str:
    if report.restored:
        verb = "Would restore" if dry_run else "Restored"
        return f"{verb} the home: {counted(len(report.files), 'file')}, with their history."
    new = []
    if report.messages:
        chats = counted(report.conversations, "conversation")
        new.append(f"{counted(report.messages, 'message')} in {chats}")
    if report.files:
        new.append(counted(len(report.files), "file"))
    source = ", ".join(report.formats)
    verb = "Would import" if dry_run else "Imported"
    lines = [
        f"{verb} {' and '.join(new)} ({source})." if new else f"Nothing new to import ({source})."
    ]
    lines += [f"  {name}" for name in report.files[:FILES_LISTED]]
    if len(report.files) > FILES_LISTED:
        lines.append(f"  and {len(report.files) - FILES_LISTED} more")
    for number, noun, fate in (
        (report.known, "message", "already here"),
        (report.left_out, "message", "left out as scheduled or injected"),
        (report.forgotten, "message", "left out as forgotten"),
        (report.skipped, "broken record", "skipped"),
    ):
        if number:
            lines.append(f"{counted(number, noun)} {fate}.")
    if report.change:
        lines.append(f"Undo: homarus undo {report.change}")
    return "\n".join(lines)


def _learn(
    workspace: Workspace, sessions: list[str], yes: bool, quiet: bool, learned: list[dict[str, str]]
) -> None:
    from homarus.importers import distilling

    cost = distilling.estimate(workspace, sessions)
    if cost.shared:
        tell(f"Not learning from {counted(cost.shared, 'conversation')} with several named users.")
    if not cost.turns:
        return
    tell(f"Learning from {counted(cost.turns, 'turn')} takes about {cost.tokens:,} tokens.")
    if not (yes or (can_ask() and click.confirm("Learn from them now?", default=True, err=True))):
        tell("Nothing was learned. To learn later, run the same import again with --yes.")
        return
    problem = asyncio.run(distilling.distil(workspace, sessions, progress_bar()))
    found = distilling.learned(workspace, sessions)
    learned += [{"id": fact.id, "text": fact.text, **said._asdict()} for fact, said in found]
    write = tell if quiet else show
    write("Here is what I learned about you:" if found else "I found no facts about you in them.")
    for number, (fact, said) in enumerate(found[:FACTS_LISTED], 1):
        write(f"{number:>3}. {fact.text}{' (inferred)' if fact.inferred else ''}")
        write(f"     “{clip(one_line(said.quote), 30)}” ({said.date[:10]}, {said.source})")
    if len(found) > FACTS_LISTED:
        write(f"{len(found) - FACTS_LISTED} more are in USER.md and MEMORY.md.")
    for proposal in distilling.proposed(workspace, sessions):
        write(f"Waiting in `homarus review`: {proposal.summary}")
    if found and not yes:
        _go_over(workspace, [fact for fact, _ in found[:FACTS_LISTED]])
    if problem:
        raise HomarusError(f"{problem} The rest stays queued: `homarus dream` carries on.")


def _go_over(workspace: Workspace, listed: "list[Fact]") -> None:
    from homarus.learning import owner

    by_number = {str(number): fact for number, fact in enumerate(listed, 1)}
    question = "Enter accepts them all. Or type `edit N`, or `reject N N…`"
    while by_number and (
        answer := click.prompt(question, "", show_default=False, err=True).strip()
    ):
        # The verb may be shortened, as in "r 3".
        numbers = answer.lower().lstrip("editrjc ").replace(",", " ").split()
        if answer[0].lower() not in "er" or not numbers or not by_number.keys() >= set(numbers):
            tell(f"Give the number of a line: {', '.join(by_number)}.")
            continue
        for number in dict.fromkeys(numbers):
            if answer[0].lower() == "r":
                receipt = owner.retire(workspace, "fact", by_number.pop(number).id)
            else:
                text = click.prompt("Say it your way", by_number[number].text, err=True)
                receipt = owner.edit_fact(workspace, by_number[number].id, text)
            tell(receipt.with_undo("homarus undo"))


@command("export")
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path), required=False)
@click.option("--archive", "whole", is_flag=True, help="The whole home as a ZIP, without keys.")
@click.option("--force", is_flag=True, help="Replace FILE if it exists.")
@json_option
def export_command(file: Path | None, whole: bool, force: bool, as_json: bool) -> None:
    """Print your profile, or write it to FILE. A FILE ending in .zip gets the whole home."""
    workspace = open_workspace()
    if whole and not file:
        file = Path(f"homarus-{clock.today()}.zip")
    if file is None and as_json:
        return show_json(profile.sections(workspace))
    if file is None:
        return show(profile.render(workspace).rstrip())
    if file.exists() and not force:
        raise HomarusError(f"{file} exists. Choose another name, or replace it with --force.")
    if whole or file.suffix.lower() == ".zip":
        count = archive.write(workspace.home, file)
        tell(
            f"Wrote {counted(count, 'file')} to {file}, without keys. `homarus import` restores it."
        )
    else:
        files.replace(file, profile.render(workspace).encode())
        tell(f"Wrote your profile to {file}.")
    return show_json({"path": str(file)}) if as_json else None
