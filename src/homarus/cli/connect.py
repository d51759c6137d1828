"""`connect`, `hook` and `mcp`."""

import sys
from pathlib import Path

import click

from homarus.cli.common import (
    agent_name,
    can_ask,
    command,
    json_option,
    open_workspace,
    show,
    show_json,
    tell,
)
from homarus.connect.setup import CLIENTS, Plan
from homarus.errors import HomarusError
from homarus.store.home import Workspace
from homarus.store.text import counted


@command("connect")
@click.argument("client", type=click.Choice(CLIENTS))
@click.option("--user", is_flag=True, help="For all of your projects, not only this one.")
@click.option("--personal", is_flag=True, help="Give it personal memory too, not only work.")
@click.option("--remove", is_flag=True, help="Take out what `connect` put in.")
@click.option("--dry-run", is_flag=True, help="Show the changes and make none.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask first.")
@json_option
def connect_command(
    client: str, user: bool, personal: bool, remove: bool, dry_run: bool, yes: bool, as_json: bool
) -> None:
    """Give a coding agent this memory and these rules.

    agents-md stands for any client that reads AGENTS.md.
    """
    workspace = open_workspace()
    plan = Plan(workspace, client, None if user else Path.cwd(), remove=remove, personal=personal)
    diffs = {str(one.path): workspace.home.redact(one.diff()) for one in plan.rewrites}
    if not as_json:
        show("\n\n".join(f"{path}\n{diff}" for path, diff in diffs.items()) or "Nothing to change.")
    if not dry_run:
        if diffs and can_ask() and not (yes or as_json):
            click.confirm("Make these changes?", default=True, abort=True, err=True)
        plan.apply()
        done = "Disconnected" if remove else "Connected"
        tell("\n".join([f"{done} {plan.connection}.", *plan.remarks()]))
        if plan.folder and not remove:
            _offer_adoption(workspace, Path(plan.folder), ask=can_ask() and not (yes or as_json))
    if as_json:
        changes = [{"path": path, "diff": diff} for path, diff in diffs.items()]
        show_json({"client": client, "applied": not dry_run, "changes": changes})


def _offer_adoption(workspace: Workspace, folder: Path, *, ask: bool) -> None:
    from homarus.cli.adopting import adopt
    from homarus.learning import adoption

    try:
        offer = adoption.found_in(workspace, folder)
    except HomarusError as error:  # the connection stands all the same
        return tell(str(error))
    found = f"This project's instruction files hold {counted(len(offer.findings), 'rule')}."
    if offer.findings and not ask:
        tell(f"{found} `homarus rules adopt` has Homarus enforce those that it can check.")
    elif offer.findings and click.confirm(f"{found} See which can be enforced?", True, err=True):
        adopt(workspace, offer, yes=False)
    return None


@command("hook")
@click.argument("client")
def hook_command(client: str) -> None:
    """Handle one event from claude-code or codex, on stdin. It always exits 0."""
    from homarus.connect.hook import MAX_EVENT_BYTES, Attempt

    attempt = Attempt([client, "--agent", agent_name()])
    click.echo(attempt.answer(sys.stdin.buffer.read(MAX_EVENT_BYTES + 1)), nl=False)


@command("mcp")
@click.option("--personal", is_flag=True, help="Serve personal memory too, not only work.")
def mcp_command(personal: bool) -> None:
    """Serve memory and rules over MCP, on stdin and stdout."""
    from homarus.connect.server import build

    build(open_workspace(), Path.cwd(), personal=personal).run()
