"""`remember`, `why`, `forget` and `wiki`."""

from collections.abc import Iterator
from datetime import datetime
from typing import TYPE_CHECKING

import click

from homarus.cli.common import (
    can_ask,
    command,
    json_option,
    open_workspace,
    printable,
    show,
    show_json,
    tell,
    tell_receipt,
)
from homarus.errors import HomarusError
from homarus.lessons.projects import choose
from homarus.store import items

if TYPE_CHECKING:
    from homarus.memory.forgetting.pieces import Piece


# A fact may start with a dash, as in "-5 °C is…".
@command(
    "remember", context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]}
)
@click.argument("text")
@click.option("--topic", default="", help="The heading to file it under.")
@click.option("--until", type=click.DateTime(["%Y-%m-%d"]), help="The last day on which it holds.")
@click.option("--project", metavar="NAME|PATH", help="It is about this project alone.")
@click.option("--global", "shared", is_flag=True, help="For every agent.")
@click.option("--replaces", metavar="ID", help="The fact whose place it takes.")
@json_option
def remember_command(
    text: str,
    topic: str,
    until: datetime | None,
    project: str | None,
    shared: bool,
    replaces: str | None,
    as_json: bool,
) -> None:
    """Store a fact. Needs no model."""
    from homarus.learning import owner

    last_day = until.date().isoformat() if until else ""
    workspace = open_workspace()
    scope = choose(workspace, None, project, shared)
    if replaces is None:
        receipt = owner.remember(workspace, text, scope, topic=topic, until=last_day)
    else:
        within = scope if project or shared else None
        receipt = owner.edit_fact(workspace, replaces, text, within, topic=topic, until=last_day)
    tell_receipt(receipt.text, receipt.change)
    show_json({"id": receipt.id, "change": receipt.change}) if as_json else show(receipt.id)


@command("why")
@click.argument("entry_id", metavar="ID")
@json_option
def why_command(entry_id: str, as_json: bool) -> None:
    """Show the words and dates behind a fact, lesson or rule, and its earlier versions."""
    from homarus.memory.why import why

    provenance = why(open_workspace(), entry_id)
    show_json(provenance.as_json()) if as_json else show(str(provenance))


@command("forget")
@click.argument("target", metavar="TEXT|ID")
@click.option("--all", "every", is_flag=True, help="Take everything that holds the text.")
@click.option("--also", multiple=True, metavar="ID", help="Take this one of the other matches too.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask, and keep the other matches.")
@json_option
def forget_command(
    target: str, every: bool, also: tuple[str, ...], yes: bool, as_json: bool
) -> None:
    """Erase something, the words that taught it and all copies of it. Cannot be undone."""
    from homarus.memory import forget

    workspace, ticked, seen = open_workspace(), [*also], None
    if not yes:
        shown = forget.preview(workspace, target, every=every)
        tell(str(shown))
        if not can_ask():
            how = "--yes" if shown.meant else "its ID, or --all, and --yes"
            raise HomarusError(f"Nothing was erased, as nobody can confirm here. Give {how}.")
        ticked, seen = [*also, *_tick([p for p in shown.others if p.id not in also])], shown.seen
        if not (shown.meant or ticked):
            raise HomarusError("Nothing was chosen, so nothing was erased.")
        click.confirm("Erase it? It cannot be undone.", abort=True, err=True)
    erasure = forget.forget(workspace, target, ticked=ticked, every=every, seen=seen)
    if yes:
        tell("\n".join(f"Erased {forget.described(piece)}" for piece in erasure.erased))
    if erasure.failed:
        raise HomarusError(str(erasure))
    show_json(erasure.as_json()) if as_json else show(str(erasure))


def _tick(others: "list[Piece]") -> Iterator[str]:
    from homarus.memory.forget import described

    for piece in others:
        question = printable(f"{described(piece)}\nErase this? (q keeps all the rest)")
        answer = click.prompt(question, "n", type=click.Choice("ynq", False), err=True)
        if answer == "q":
            return
        if answer == "y":
            yield piece.id


@command("wiki")
@click.argument("topic", required=False)
@json_option
def wiki_command(topic: str | None, as_json: bool) -> None:
    """List the wiki's pages, or show one. Brings them up to date first, with no chat model."""
    from homarus.memory import topics, wiki

    workspace = open_workspace()
    wiki.compile_pages(workspace)
    if topic:
        text = items.for_prompt(wiki.read(workspace, topic))
        show_json({"topic": topic, "text": text}) if as_json else show(text)
    elif as_json:
        show_json([page._asdict() for page in wiki.pages(workspace)])
    elif pages := wiki.pages(workspace):
        for page in pages:
            conflicts = f", {page.conflicts} in conflict" if page.conflicts else ""
            show(f"{page.title}: {page.claims} facts{conflicts}")
    else:
        tell(f"There are no pages yet. A topic gets one at {topics.ENOUGH_FACTS} facts.")
