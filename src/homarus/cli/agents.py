"""`agents`."""

import click

from homarus.cli.common import group, json_option, show, show_json, tell
from homarus.store.home import Home


@group("agents")
def agents_command() -> None:
    """Add, list and remove agents. Each has its own memory, lessons and skills."""


@agents_command.command("add")
@click.argument("name")
def add(name: str) -> None:
    """Create an agent."""
    workspace = Home().add_agent(name)
    tell(f"Created {workspace.root}. Talk to it with `homarus --agent {name}`.")


@agents_command.command("list")
@json_option
def list_agents(as_json: bool) -> None:
    """List the agents."""
    home = Home()
    if as_json:
        show_json([{"name": n, "path": str(home.workspace(n).root)} for n in home.agents()])
    else:
        show("\n".join(home.agents()))


@agents_command.command("remove")
@click.argument("name")
def remove(name: str) -> None:
    """Remove an agent. Its folder is set aside, not deleted."""
    tell(f"Removed {name}. Its files are in {Home().remove_agent(name)}.")
