"""Nothing is lost or leaked under default settings. These tests use every front end."""

import subprocess
import sys

import pytest
from agent.conftest import site, use
from connect.conftest import blog, client, process, shop
from gateway.conftest import chat, gateway, pair, serve_process, tick, unpaired

__all__ = [
    "blog", "chat", "client", "gateway", "pair", "process", "serve_process", "shop", "site", "tick",
    "unpaired", "use",
]  # fmt: skip


@pytest.fixture
def limited():
    """Run a command as a process that may take 1.5 GB, with the output of `feed` as its input."""

    def run(arguments, feed="true"):
        line = f"ulimit -v 1500000; {feed} | {sys.executable} -P -m homarus {arguments}"
        return subprocess.run(["sh", "-c", line], capture_output=True, text=True, timeout=120)

    return run
