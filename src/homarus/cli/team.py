"""`team`."""

import click

from homarus.cli.common import group, json_option, open_workspace, show_list, tell, tell_receipt
from homarus.store import shared


@group("team")
def team_command() -> None:
    """Share files between agents, and correct them all."""


@team_command.command("list")
@json_option
def list_files(as_json: bool) -> None:
    """List the shared files, each with its writer and the posts that wait for it."""
    home = open_workspace().home
    writers = dict.fromkeys((p.name for p in home.shared_context.glob("*.md")), "")
    rows = [
        {"file": name, "writer": writer or None, "posts": shared.waiting(home, name)}
        for name, writer in sorted((writers | shared.writers(home)).items())
    ]
    lines = [
        f"{r['file']:24} {r['writer'] or 'you alone':16} {r['posts']} posts wait" for r in rows
    ]
    show_list(as_json, rows, lines, "Nothing is shared yet.")


@team_command.command("share")
@click.argument("name", metavar="FILE")
def share(name: str) -> None:
    """Make --agent the one writer of shared-context/FILE."""
    workspace = open_workspace()
    shared.declare(workspace, name)
    tell(f"{workspace.name} writes {name}. Every agent reads it, and may post to its queue.")


@team_command.command("feedback")
@click.argument("text")
def feedback(text: str) -> None:
    """Send a correction to FEEDBACK-LOG.md, for every agent."""
    from homarus.schedule import team

    for receipt in team.feedback(open_workspace(), text):
        tell_receipt(receipt.text, receipt.change)
