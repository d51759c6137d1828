"""`rules adopt`, which `connect` offers too."""

from pathlib import Path

import click

from homarus.cli.common import (
    can_ask,
    command,
    json_option,
    open_workspace,
    printable,
    show,
    show_json,
    tell,
    tell_receipt,
)
from homarus.learning import adoption
from homarus.learning.findings import Finding
from homarus.learning.receipts import enforcement
from homarus.lessons.rules import ADOPTED
from homarus.store.home import Workspace
from homarus.store.text import counted


@command("adopt")
@click.argument("path", type=click.Path(path_type=Path), default=".")
@click.option("--yes", "-y", is_flag=True, help="Accept them all without asking.")
@json_option
def adopt_rules(path: Path, yes: bool, as_json: bool) -> None:
    """Take up the rules in a repository's CLAUDE.md, AGENTS.md and the like."""
    workspace = open_workspace()
    adopt(workspace, adoption.found_in(workspace, path), yes=yes, as_json=as_json)


def adopt(workspace: Workspace, offer: adoption.Offer, *, yes: bool, as_json: bool = False) -> None:
    offer = adoption.with_checks(workspace, offer)
    for problem in offer.problems:
        tell(problem)
    for finding in () if as_json else offer.findings:
        show(_shown(finding))
    chosen = offer.findings if yes else _ask(offer.findings) if can_ask() and not as_json else None
    if not offer.findings:
        tell(
            f"No new rule was found in {offer.root}."
            if offer.lines
            else f"{offer.root} has no instruction file with rules in it."
        )
    elif chosen is None:
        tell(f"Nothing was adopted. Add --yes to accept {counted(len(offer.findings), 'rule')}.")
    if chosen is not None and offer.lines:
        receipt = adoption.accept(workspace, offer, chosen)
        if offer.findings:
            tell_receipt(receipt.text, receipt.change)
    if as_json:
        show_json([_to_json(finding, yes) for finding in offer.findings])


def _ask(findings: list[Finding]) -> list[Finding] | None:
    if not findings:
        return []
    question = f"Adopt {counted(len(findings), 'rule')}?"
    choices = click.Choice(["all", "choose", "none"])
    answer = click.prompt(question, type=choices, default="all", err=True)
    if answer == "choose":
        return [f for f in findings if click.confirm(f"{_shown(f)}\n  Adopt it?", True, err=True)]
    return findings if answer == "all" else None


def _file(finding: Finding) -> str:
    return finding.evidence.source.removeprefix(ADOPTED)


def _shown(finding: Finding) -> str:
    f = finding
    told = enforcement(f.text, f.checks, (f.proof.enforced, f.proof.unchecked) if f.proof else None)
    lines = [f"{_file(f)}: {f.text}", f"  {told}", *(f"  {check}" for check in f.checks)]
    return "\n".join(printable(line) for line in lines)


def _to_json(finding: Finding, adopted: bool) -> dict[str, object]:
    shown = {"text": finding.text, "file": _file(finding), "scope": str(finding.scope)}
    return shown | {"checks": [*map(str, finding.checks)], "adopted": adopted}
