"""Which clients are connected where. Every command looks here, so it imports nothing of weight."""

import contextlib
import json
import os
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

FILE = "connections.json"
POLL_SECONDS = 2


class Connection(NamedTuple):
    client: str
    folder: str
    """The project's root. Empty for a connection of the user's, which holds everywhere."""
    agent: str = "main"
    instructions: str = ""
    """The file that holds its block of rules, if it has one."""
    hooks: str = ""
    """The file that holds its hooks, if it has any."""
    python: str = ""
    """The interpreter that the client was told to run."""
    personal: bool = False
    """Whether it gets personal memory too."""

    def __str__(self) -> str:
        return f"{self.client} ({self.folder or 'for the user'})"


def home_folder() -> Path:
    """Without opening the home, which would create it and may fail."""
    return Path(os.environ.get("HOMARUS_HOME") or "~/.homarus").expanduser().resolve()


def read(home: Path) -> list[Connection]:
    from homarus.errors import HomarusError
    from homarus.store.text import read_text

    try:
        return [Connection(**fields) for fields in json.loads(read_text(home / FILE) or "[]")]
    except (ValueError, TypeError):
        raise HomarusError(f"{home / FILE} is damaged. Delete it and connect again.") from None


def is_personal(home: Path, agent: str, root: Path | None, client: str = "") -> bool:
    """Whether the owner has given this client personal memory in this project.

    A project's own connection counts before the user's. With no client named, all must have it.
    """
    own = [c for c in read(home) if c.agent == agent and client in ("", c.client)]
    here = [c for c in own if c.folder == str(root)] or [c for c in own if not c.folder]
    return bool(here) and all(connection.personal for connection in here)


@contextlib.contextmanager
def blocks_kept_current() -> Iterator[None]:
    """Around a whole command, so that it matters not how the rules change, or how long it runs."""
    done, busy = threading.Event(), threading.Lock()

    def refresh() -> None:
        if os.path.exists(home_folder() / FILE):  # noqa: PTH110  (never raises)
            from homarus.connect import blocks
            from homarus.errors import EXPECTED
            from homarus.store.home import Home

            with busy, contextlib.suppress(*EXPECTED):  # the command reports a broken home
                blocks.refresh(Home())

    def poll() -> None:
        while not done.wait(POLL_SECONDS):
            refresh()

    threading.Thread(target=poll, daemon=True).start()
    try:
        yield
    finally:
        done.set()
        refresh()
