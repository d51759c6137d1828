"""What the first release recorded in other ways than today's is still understood."""

import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

import pygit2
import pytest


@pytest.fixture
def released(tmp_path):
    with tarfile.open(Path(__file__).parent / "home-0.1.0.tar.gz") as packed:
        packed.extractall(tmp_path, filter="data")
    return tmp_path / "home"


def test_a_coding_clients_unread_correction_is_still_passed_on(homarus, released):
    with closing(sqlite3.connect(released / "state.sqlite")) as state, state:
        state.execute(
            "INSERT INTO coding_turns SELECT agent, id, 'cued', 'Stop adding ' || status"
            " || ' banners' FROM queue"
        )
    told = homarus.hook("SessionStart", source="startup")["additionalContext"]
    assert "Stop adding pending banners" in told
    assert "Stop adding done banners" not in told


def test_a_dream_is_known_by_its_summary(homarus, model, released):
    history = pygit2.Repository(released)
    last = history.head.peel(pygit2.Commit)
    history.amend_commit(last, "HEAD", message=f"Dream: {last.message}")
    homarus("remember", "I play the oboe")
    shown = homarus.say("/dream-log").stdout
    assert "+- [Falcon](falcon.md)" in shown and "oboe" not in shown
