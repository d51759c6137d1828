"""Learning from coding prompts outside the hook: in the gateway, or in a process of its own."""

import contextlib
import os
import sys
from pathlib import Path

from homarus.errors import EXPECTED, explain
from homarus.store import clock, files, processes, queue, records
from homarus.store.home import Home, Workspace
from homarus.store.queue import Turn
from homarus.store.text import clip, one_line

ADVICE_TOKENS = 60
FIRST_DREAM_CHECK_SECONDS = 1800
"""Loading Dream to ask whether it is due is slow, so a younger queue is left alone."""


def spawn(workspace: Workspace, *transcript: str) -> None:
    """Start `main` in a process that outlives the hook."""
    processes.spawn(workspace, __name__, *transcript)


def find_cues(workspace: Workspace) -> None:
    """Needs no model. The cued sentences serve as advice until one has read them."""
    from homarus.learning import words
    from homarus.lessons.patterns.phrasings import checks_for

    for turn in _turns(workspace, "new"):
        said = [s for s in words.plain_statements(turn.text) if s.cue]
        advice = clip(one_line(" ".join(s.quote for s in said if s.cue != "wish")), ADVICE_TOKENS)
        is_mine = workspace.state.run(
            "UPDATE coding_turns SET status = ?, advice = ?"
            " WHERE agent = ? AND id = ? AND status = 'new'",
            *("cued" if words.cues_in(turn.text) else "uncued", advice, workspace.name, turn.id),
        ).rowcount
        if is_mine and any(checks_for(s.text) for s in said) and not _at_hand(workspace):
            from homarus.learning import receipts, vouching

            receipts.hold(workspace, vouching.learn_phrasings(workspace, turn), turn.session)
    workspace.state.run(
        "DELETE FROM coding_turns AS mine WHERE status = 'uncued' OR NOT EXISTS"
        " (SELECT 1 FROM queue WHERE (agent, id) = (mine.agent, mine.id)"
        " AND status IN ('pending', 'parked'))"
    )


async def learn_due(workspace: Workspace) -> None:
    """Read the cued prompts, and those of sessions that have ended. Nothing is downloaded."""
    from homarus.learning import receipts
    from homarus.learning.capture import capture, read_now
    from homarus.models.client import Models

    models = Models(workspace)
    # Whoever holds the lock looks again after freeing it, so nobody needs to wait for it.
    with contextlib.suppress(files.BusyError):
        while models.at_hand() and _turns(workspace, "cued"):
            with files.claim(workspace.home.lock_path(f"coding-{workspace.name}")):
                for turn in _turns(workspace, "cued"):
                    sql = "UPDATE coding_turns SET status = 'tried' WHERE agent = ? AND id = ?"
                    workspace.state.run(sql, workspace.name, turn.id)
                    receipts.hold(workspace, await capture(models, turn), turn.session)
    if not models.at_hand():
        return
    for session in _ended(workspace):
        waiting = queue.untried(workspace, session)
        receipts.hold(workspace, await read_now(models, waiting), session)


async def _learn(workspace: Workspace) -> None:
    from homarus.learning import dream
    from homarus.models.client import Models

    await learn_due(workspace)
    last = next(iter(records.outcomes(workspace, "dream")), None)
    rested = not last or clock.now() - clock.parse(last.time) >= dream.INTERVAL
    if rested and dream.is_due(workspace) and Models(workspace).at_hand():
        with contextlib.suppress(files.BusyError):
            await dream.dream(workspace)
        # This process is offline by choice, which must not put off anyone else's download.
        workspace.state.run("DELETE FROM notes WHERE key LIKE 'embedder-failed:%'")


def main(agent: str, *transcript: str) -> None:
    workspace = Home().workspace(agent)
    try:
        if transcript:
            from homarus.connect.sessions import Session

            client, path, session, project = transcript
            Session(workspace, session, project).catch_up(client, Path(path))
        find_cues(workspace)
        oldest = queue.oldest_time(workspace)
        waited = (clock.now() - clock.parse(oldest)).total_seconds() if oldest else 0
        has_work = (
            _turns(workspace, "cued") or _ended(workspace) or waited > FIRST_DREAM_CHECK_SECONDS
        )
        if has_work and _at_hand(workspace):
            import asyncio

            asyncio.run(_learn(workspace))
        from homarus.connect import blocks
        from homarus.learning import quiet
        from homarus.recall import index, search

        blocks.refresh(workspace.home)
        quiet.watch_in_background(workspace)
        # So that the next hook need not:
        index.sync(workspace, embed=False)
        search.outdated_turns(workspace)
    except Exception as error:
        from homarus.connect.hook import record_fault

        cause = explain(error) if isinstance(error, EXPECTED) else repr(error)
        record_fault(workspace.home.root, "learning", cause)


def _at_hand(workspace: Workspace) -> bool:
    from homarus.models.client import Models

    return Models(workspace).at_hand()


def _ended(workspace: Workspace) -> list[str]:
    """The sessions that have ended with prompts that no model has been asked about."""
    sql = "SELECT session FROM coding_sessions WHERE agent = ? AND ended"
    ended = {name for (name,) in workspace.state.run(sql, workspace.name)}
    return [name for name in queue.last_untried(workspace) if name in ended]


def _turns(workspace: Workspace, status: str) -> list[Turn]:
    rows = workspace.state.run(
        f"SELECT {', '.join(Turn._fields)} FROM coding_turns AS mine JOIN queue USING (agent, id)"
        " WHERE agent = ? AND mine.status = ? AND queue.status = 'pending' ORDER BY queue.rowid",
        workspace.name,
        status,
    )
    return [Turn(*row) for row in rows]


if __name__ == "__main__":
    os.nice(10)
    if Path(os.environ["HOMARUS_HOME"], "agents").exists():  # a home just deleted stays deleted
        main(*sys.argv[1:])
