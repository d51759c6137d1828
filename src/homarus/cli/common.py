"""What every command shares: `--agent`, `--json`, the two output streams and error sentences."""

import functools
import re
import sys
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from homarus.recall.following import Progress
    from homarus.store.home import Workspace

QUIET_BELOW = 500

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


def command(name: str, **options: Any) -> Callable[[Callable[..., Any]], Command]:
    return click.command(name, cls=Command, **options)


def group(name: str, **options: Any) -> Callable[[Callable[..., Any]], Group]:
    return click.group(name, cls=Group, **options)


def scope_options(function: Callable[..., None]) -> Callable[..., None]:
    """Passes the three flags on as one `scope`."""

    @click.option("--domain", metavar="NAME", help="For messages about this subject.")
    @click.option("--project", metavar="NAME|PATH", help="For work in this project.")
    @click.option("--global", "shared", is_flag=True, help="For every agent.")
    @functools.wraps(function)
    def with_scope(domain: str | None, project: str | None, shared: bool, **others: Any) -> None:
        from homarus.lessons.scope import choose

        function(scope=choose(domain, project, shared), **others)

    return with_scope


def agent_name() -> str:
    return str(click.get_current_context().meta.get("agent", "main"))


def open_workspace() -> "Workspace":
    from homarus.store.home import Home

    return Home().workspace(agent_name())


def printable(text: str) -> str:
    """Without control characters, so that stored text cannot drive the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]", "", text)


def show(text: str) -> None:
    """A result, on stdout."""
    click.echo(printable(text))


def tell(text: str) -> None:
    """Progress, a receipt or a warning, on stderr."""
    click.echo(printable(text), err=True)


def show_json(value: Any) -> None:
    import json

    click.echo(json.dumps(value, ensure_ascii=False))


def show_list(as_json: bool, records: Iterable[Any], lines: Iterable[str], empty: str) -> None:
    """The records as JSON, or else their lines. With no lines, `empty` is told instead."""
    if as_json:
        show_json(list(records))
    elif text := "\n".join(lines):
        show(text)
    else:
        tell(empty)


def tell_receipt(text: str, change: str) -> None:
    tell(f"{text} (undo: homarus undo {change})" if change else text)


def can_ask() -> bool:
    return sys.stdin.isatty() and sys.stderr.isatty()


def progress_bar() -> "Progress":
    """Shows long steps on stderr: a bar in a terminal, or else a line for each tenth."""
    shown: dict[str, int] = {}
    in_terminal = sys.stderr.isatty()

    def advance(step: str, done: int, total: int) -> None:
        if done >= total and step not in shown:  # over before there was anything to wait for
            return
        tenths = 10 * done // total
        if in_terminal:
            line = f"\r{step} [{'#' * (30 * done // total):-<30}] {done:,} of {total:,}"
            click.echo(line, err=True, nl=done >= total)
        elif tenths != shown.get(step) and (total >= QUIET_BELOW or step == "Learning"):
            tell(f"{step}: {done:,} of {total:,}")
        shown[step] = tenths

    return advance
