"""What every command shares: `--agent`, `--json`, the two output streams and error sentences."""

import re
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from homarus.store.home import Workspace

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def _keep_agent(context: click.Context, _: click.Parameter, name: str | None) -> None:
    if name is not None:
        context.meta["agent"] = name


class Command(click.Command):
    """Takes `--agent`, and turns expected failures into one sentence."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        agent = click.Option(
            ["--agent"],
            metavar="NAME",
            expose_value=False,
            callback=_keep_agent,
            help="The agent to use (default: main).",
        )
        self.params.append(agent)

    def invoke(self, ctx: click.Context) -> Any:
        from homarus.errors import EXPECTED, explain

        # Warnings on the "homarus" logger reach stderr through logging's handler of last resort.
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except EXPECTED as error:
            raise click.ClickException(printable(explain(error))) from None


class Group(Command, click.Group):
    command_class = Command


def command(name: str) -> Callable[[Callable[..., Any]], Command]:
    return click.command(name, cls=Command)


def group(name: str, **options: Any) -> Callable[[Callable[..., Any]], Group]:
    return click.group(name, cls=Group, **options)


def agent_name() -> str:
    return str(click.get_current_context().meta.get("agent", "main"))


def open_workspace() -> "Workspace":
    from homarus.store.home import Home

    return Home().workspace(agent_name())


def printable(text: str) -> str:
    """Without control characters, so that stored text cannot drive the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "", text)


def show(text: str) -> None:
    """A result, on stdout."""
    click.echo(printable(text))


def tell(text: str) -> None:
    """Progress, a receipt or a warning, on stderr."""
    click.echo(printable(text), err=True)


def show_json(value: Any) -> None:
    import json

    click.echo(json.dumps(value, ensure_ascii=False))


def can_ask() -> bool:
    return sys.stdin.isatty() and sys.stderr.isatty()
