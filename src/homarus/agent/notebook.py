"""Keeping track of the files that a turn writes: for the diary, and to see the owner's edits."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

from homarus.agent.events import Notice, Screen
from homarus.agent.run import Run
from homarus.agent.tools import access
from homarus.checks.actions import Action
from homarus.errors import EXPECTED, explain, log
from homarus.language import say
from homarus.memory import diary
from homarus.models.client import Models
from homarus.store import drafts, queue
from homarus.store.evidence import said_now
from homarus.store.names import Source
from homarus.store.receipts import hold
from homarus.text import quotes
from homarus.text.strings import clip, one_line

FILES_NAMED = 4
REQUEST_TOKENS = 25


async def learn_from_edits(models: Models, screen: Screen) -> None:
    """Before the reply, unlike other learning, so that the very next draft has the benefit."""
    workspace = models.workspace
    await asyncio.to_thread(drafts.queue_edits, workspace.home)
    if not (queue.has_due(workspace, edits_only=True) and models.is_capable()):
        return
    from homarus.learning import pipeline  # slow to load, and most turns need none of it

    screen.show(Notice(say("Reading your changes to an earlier draft…"), is_passing=True))
    edits = queue.take_due(workspace, has_model=True, edits_only=True)
    hold(workspace, await pipeline.read_now(models, edits))


@asynccontextmanager
async def watching(run: Run, actions: Sequence[Action]) -> AsyncIterator[None]:
    """Around a tool call: a change before it is the owner's doing, and one during it is not."""
    home = run.workspace.home
    await asyncio.to_thread(drafts.queue_edits, home)
    try:
        yield
    finally:
        drafts.accept_changes(home)
    for action in (action for action in actions if action.kind in ("write", "edit")):
        path = access.resolve(run, action.subject)
        if access.check(run, path, writing=True) == "free":
            drafts.watch(run.workspace, path, run.session, run.turn)
            run.flags.written.append(path)


async def note_files(run: Run) -> None:
    if run.flags.written:
        await asyncio.to_thread(_write_diary, run)


def _write_diary(run: Run) -> None:
    workspace, paths = run.workspace, list(dict.fromkeys(run.flags.written))
    names = [_short(path, workspace.home.root) for path in paths[:FILES_NAMED]]
    more = f" (+{len(paths) - FILES_NAMED})" if paths[FILES_NAMED:] else ""
    request = clip(one_line(quotes.own_words(run.text)), REQUEST_TOKENS)
    said = said_now("", str(Source(run.session, run.turn)))
    try:
        with workspace.transaction(say("Write the diary")) as files:
            diary.write(files, workspace, "files", f"{', '.join(names)}{more}", said, about=request)
    except EXPECTED as error:  # the work is done, and its reply must not be lost
        log.warning(say("The diary was not written. {}", explain(error)))


def _short(path: Path, home: Path) -> str:
    if path.is_relative_to(home / "shared-context"):
        return path.relative_to(home).as_posix()
    return f"~/{path.relative_to(Path.home())}" if path.is_relative_to(Path.home()) else str(path)
