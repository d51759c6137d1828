"""Work that goes on after a command or a hook has returned."""

import os
import sys

from homarus.store.home import Workspace


def spawn(workspace: Workspace, module: str, *arguments: str) -> None:
    """Run a module in a process that outlives this one, holds no pipe and downloads nothing."""
    os.posix_spawn(
        sys.executable,
        [sys.executable, "-P", "-m", module, workspace.name, *arguments],
        os.environ | {"HOMARUS_HOME": str(workspace.home.root), "HF_HUB_OFFLINE": "1"},
        file_actions=[(os.POSIX_SPAWN_OPEN, n, os.devnull, os.O_RDWR, 0) for n in range(3)],
        setsid=True,
    )
