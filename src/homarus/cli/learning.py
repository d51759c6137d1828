"""`dream` and `review`."""

import asyncio
from datetime import datetime

import click

from homarus.cli.common import (
    can_ask,
    command,
    group,
    json_option,
    open_workspace,
    show,
    show_json,
    tell,
    tell_receipt,
)
from homarus.errors import EXPECTED, HomarusError, explain
from homarus.learning import review
from homarus.learning.dream import dream
from homarus.learning.receipts import Receipt
from homarus.store import queue
from homarus.store.home import Workspace
from homarus.store.proposals import Proposal


@command("dream")
@click.option("--retry", is_flag=True, help="Also try the parked turns again.")
@json_option
def dream_command(retry: bool, as_json: bool) -> None:
    """Learn from the queued turns now, and bring the wiki up to date."""
    workspace = open_workspace()
    if retry:
        queue.retry_parked(workspace)
    run = asyncio.run(dream(workspace))
    receipts = [receipt._asdict() for receipt in run.receipts]
    show_json(vars(run) | {"receipts": receipts}) if as_json else show(str(run))
    if run.error or (run.stopped and not run.turns):
        raise HomarusError(run.error or "Dream reached its cap before it learned anything.")


@group("review", invoke_without_command=True)
@json_option
@click.pass_context
def review_command(context: click.Context, as_json: bool) -> None:
    """Show what awaits your decision. In a terminal, go through it."""
    if context.invoked_subcommand:
        return
    workspace = open_workspace()
    waiting = review.waiting(workspace)
    if as_json:
        show_json([p._asdict() | {"evidence": [e._asdict() for e in p.evidence]} for p in waiting])
        return
    for proposal in waiting:
        show(review.show(proposal) + "\n")
        if can_ask():
            _decide(workspace, proposal)
    if not waiting:
        tell("Nothing awaits you.")
    elif not can_ask():
        tell("Decide with `homarus review accept ID [--text TEXT]` or `homarus review reject ID`.")


@review_command.command("accept")
@click.argument("proposal_id", metavar="ID")
@click.option("--text", help="Your own wording, in place of the proposed one.")
@click.option(
    "--keep",
    type=click.Choice(review.SIDES),
    default="newer",
    help="The side of a conflict to keep.",
)
@click.option("--until", type=click.DateTime(["%Y-%m-%d"]), help="The last day of a proposed fact.")
def accept(proposal_id: str, text: str | None, keep: str, until: datetime | None) -> None:
    """Apply a proposal, or settle a conflict."""
    last_day = until.date().isoformat() if until else ""
    _tell(review.accept(open_workspace(), proposal_id, text, keep=keep, until=last_day))


@review_command.command("reject")
@click.argument("proposal_id", metavar="ID")
def reject(proposal_id: str) -> None:
    """Decline a proposal. It is not made again."""
    review.reject(open_workspace(), proposal_id)
    tell(f"Rejected {proposal_id}.")


def _tell(receipt: Receipt) -> None:
    tell_receipt(receipt.text, receipt.change)


def _decide(workspace: Workspace, proposal: Proposal) -> None:
    sides = {side[0]: side for side in review.sides(proposal)}
    keeps = "".join(f"keep [{letter}]{side[1:]}, " for letter, side in sides.items())
    choice = click.prompt(
        f"[a]ccept, [e]dit, {keeps}[r]eject, [s]kip",
        "s",
        type=click.Choice(["a", "e", *sides, "r", "s"]),
        show_choices=False,
        err=True,
    )
    try:
        if choice == "r":
            review.reject(workspace, proposal.id)
        elif choice in ("a", *sides):
            _tell(review.accept(workspace, proposal.id, keep=sides.get(choice, "newer")))
        elif choice == "e" and (
            text := click.edit(str(proposal.payload.get("text", "")), extension=".md")
        ):
            _tell(review.accept(workspace, proposal.id, text.strip()))
    except EXPECTED as error:
        tell(explain(error))
