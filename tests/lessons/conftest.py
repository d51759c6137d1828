import asyncio
import os

import pytest

from homarus.lessons import teaching
from homarus.models.client import Models
from homarus.store.evidence import said_now


@pytest.fixture
def teach(workspace):
    """Teach as a chat turn does, with the model if one is configured."""

    def teach(text, kind="correction", *, source="", quote="", **options):
        said = said_now(quote or text, source or f"chat#t-{os.urandom(4).hex()}")
        models = Models(workspace)
        taught = teaching.Teaching(kind, text, said, **options)
        prepared = asyncio.run(
            teaching.prepare(workspace, taught, models if models.at_hand() else None)
        )
        with workspace.transaction(text) as files:
            return teaching.apply(files, workspace, prepared)

    return teach


@pytest.fixture
def upkeep(workspace):
    return lambda: asyncio.run(teaching.upkeep(workspace, Models(workspace)))
