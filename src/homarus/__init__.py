"""Homarus: a personal AI agent that gets better with use.

from homarus import Agent

print(Agent().ask("Remember that I live in Hangzhou.").text)
"""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from homarus.agent.conversation import Agent

__all__ = ["Agent"]


def __getattr__(name: str) -> Any:
    """Importing the agent here would slow down every command, `--help` included."""
    if name != "Agent":
        raise AttributeError(name)
    from homarus.agent.conversation import Agent

    return Agent
