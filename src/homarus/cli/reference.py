"""Prints the command reference, `docs/commands.md`, from the commands themselves."""

from collections.abc import Iterator

import click

from homarus.cli.root import cli
from homarus.text.strings import one_line

INTRODUCTION = """# Commands

Every command takes `--agent NAME` and `--help`, and creates the home if it is missing. Results go
to stdout; progress, receipts and errors go to stderr. With no command, `homarus` opens a chat.
"""


def reference() -> str:
    return "\n".join([INTRODUCTION, *_subcommands(cli, click.Context(cli, info_name="homarus"))])


def _subcommands(group: click.Group, parent: click.Context) -> Iterator[str]:
    for name in group.list_commands(parent):
        command = group.get_command(parent, name)
        if command is None or command.hidden:
            continue
        context = click.Context(command, parent, name)
        arguments = [
            piece for piece in command.collect_usage_pieces(context) if piece != "[OPTIONS]"
        ]
        usage = " ".join([context.command_path.removeprefix("homarus "), *arguments])
        yield f"{'###' if parent.parent else '##'} `{usage}`\n\n{one_line(command.help or '')}\n"
        options = (p for p in command.params if isinstance(p, click.Option) and p.name != "agent")
        records = filter(None, (option.get_help_record(context) for option in options))
        if lines := [f"- `{flags}`: {meaning}".removesuffix(": ") for flags, meaning in records]:
            yield "\n".join(lines) + "\n"
        if isinstance(command, click.Group):
            yield from _subcommands(command, context)


if __name__ == "__main__":
    print(reference(), end="")
