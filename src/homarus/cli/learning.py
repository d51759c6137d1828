"""`dream` and `review`."""

import asyncio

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
        show(review.describe(proposal) + "\n")
        if can_ask():
            _decide(workspace, proposal)
    if not waiting:
        tell("Nothing awaits you.")
    elif not can_ask():
        tell("Decide with `homarus review accept ID [--text TEXT]` or `homarus review reject ID`.")


@review_command.command("accept")
@click.argument("proposal_id", metavar="ID")
@click.option("--text", help="Your own wording, in place of the proposed one.")
def accept(proposal_id: str, text: str | None) -> None:
    """Apply a proposal."""
    _accept(open_workspace(), proposal_id, text)


@review_command.command("reject")
@click.argument("proposal_id", metavar="ID")
def reject(proposal_id: str) -> None:
    """Decline a proposal. It is not made again."""
    review.reject(open_workspace(), proposal_id)
    tell(f"Rejected {proposal_id}.")


def _accept(workspace: Workspace, proposal_id: str, text: str | None) -> None:
    change = review.accept(workspace, proposal_id, text)
    tell_receipt(f"Accepted {proposal_id}.", change)


def _decide(workspace: Workspace, proposal: Proposal) -> None:
    choices = click.Choice(["a", "e", "r", "s"])
    choice = click.prompt(
        "[a]ccept, [e]dit, [r]eject, [s]kip", "s", type=choices, show_choices=False, err=True
    )
    try:
        if choice == "r":
            review.reject(workspace, proposal.id)
        elif choice == "a":
            _accept(workspace, proposal.id, None)
        elif choice == "e" and (
            text := click.edit(str(proposal.payload.get("text", "")), extension=".md")
        ):
            _accept(workspace, proposal.id, text.strip())
    except EXPECTED as error:
        tell(explain(error))
