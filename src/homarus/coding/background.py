"""What a hook leaves to a process of its own, when no gateway is there to do it."""

import asyncio
from pathlib import Path

from homarus.coding import blocks
from homarus.coding.connections import record_fault
from homarus.coding.sessions import Session
from homarus.errors import EXPECTED, explain
from homarus.learning import watcher
from homarus.recall import index, search
from homarus.store import processes
from homarus.store.home import Workspace


def main(workspace: Workspace, *transcript: str) -> None:
    """`transcript` is a client's own, if it was too long for the hook to read."""
    try:
        if transcript:
            client, path, session, project = transcript
            Session(workspace, session, project).end(client, Path(path))
        asyncio.run(watcher.catch_up(workspace))
        blocks.refresh(workspace.home)
        watcher.watch_in_background(workspace)
        # So that the next hook need not:
        index.sync(workspace, embed=False)
        search.outdated_turns(workspace)
    except Exception as error:
        cause = explain(error) if isinstance(error, EXPECTED) else repr(error)
        record_fault(workspace.home.root, "learning", cause)


if __name__ == "__main__":
    processes.run_spawned(main)
