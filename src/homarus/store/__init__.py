"""The home folder: its files, their history, transcripts and state."""

import os
from pathlib import Path

CONNECTIONS = "connections.json"


def home_folder() -> Path:
    """Without opening the home, which would create it and may fail."""
    return Path(os.environ.get("HOMARUS_HOME") or "~/.homarus").expanduser().resolve()
