"""`recall`."""

import click

from homarus.cli.common import (
    command,
    json_option,
    open_workspace,
    progress_bar,
    read_input,
    show,
    show_json,
    tell,
)
from homarus.recall import index
from homarus.recall.hits import Hit, excerpt
from homarus.recall.search import search
from homarus.store.text import one_line

SHOWN_TOKENS = 120
LONGEST_QUERY_MIB = 8
EMBEDDED_FIRST = 2000
"""After `forget`, or an import cut short, a search must not wait for years of chat."""


@command("recall")
@click.argument("words", metavar="QUERY", nargs=-1, required=True)
@click.option("--limit", type=click.IntRange(1, 1000), default=10, help="At most N results.")
@json_option
def recall_command(words: tuple[str, ...], limit: int, as_json: bool) -> None:
    """Search memory and past chats. With -, read one query a line and print one JSON line each."""
    workspace = open_workspace()
    index.sync(workspace, progress=progress_bar(), most=EMBEDDED_FIRST)
    query = " ".join(words)
    if query == "-":
        while line := read_input(LONGEST_QUERY_MIB, line=True):
            hits = search(workspace, line.decode("utf-8-sig", "replace").strip(), limit)
            show_json([_record(hit) for hit in hits])
        return
    hits = search(workspace, query, limit)
    if as_json:
        show_json([_record(hit) for hit in hits])
        return
    for hit in hits:
        speaker = f"{hit.speaker}: " if hit.speaker else ""
        show(one_line(speaker + excerpt(hit.text, query[:1000], SHOWN_TOKENS)))
        show("    " + one_line(f"{hit.date} {hit.marked_source()} {hit.id}"))
    if not hits:
        tell("Nothing found.")


def _record(hit: Hit) -> dict[str, object]:
    fields = {name: value for name, value in hit._asdict().items() if name != "heading"}
    return fields | {"source": hit.marked_source()}
