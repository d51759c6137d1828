import json

import pytest

from homarus.store.transcripts import Transcript, sessions


@pytest.fixture
def save(scratch):
    """Write a file: text, bytes, a list of records for `.jsonl`, or any value for `.json`."""

    def save(name, content):
        path = scratch / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if not isinstance(content, str | bytes):
            values = content if name.endswith(".jsonl") else [content]
            content = "".join(json.dumps(value, ensure_ascii=False) + "\n" for value in values)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.fixture
def stored(workspace):
    """Every message that the agent has, by conversation."""
    return lambda: [
        m for s in sorted(sessions(workspace)) for m in Transcript(workspace, s).messages()
    ]


@pytest.fixture
def dialogue(homarus, stored):
    """Import a path, and return who said what."""

    def dialogue(path):
        homarus("import", "--no-learn", path)
        return [f"{message.role}: {message.content}" for message in stored()]

    return dialogue


@pytest.fixture
def snapshot():
    def snapshot(folder, skipping=("cache", "locks", "state.sqlite")):
        paths = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*")}
        return {
            n: p.read_bytes()
            for n, p in paths.items()
            if p.is_file() and not n.startswith(skipping)
        }

    return snapshot
