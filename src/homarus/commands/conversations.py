"""Finding, renaming and deleting conversations."""

from homarus.commands.result import Result, noted
from homarus.errors import HomarusError
from homarus.language import say
from homarus.recall import index, lookup
from homarus.recall.hits import Hit
from homarus.store import conversations, transcripts
from homarus.store.home import Workspace
from homarus.store.transcripts import Transcript
from homarus.text.strings import fold, one_line


def find(workspace: Workspace, words: str) -> Result[dict[str, Hit | None]]:
    """Those with all the words in their title or in one message, each with that message."""
    wanted, said = fold(words).split(), lookup.conversations_with(workspace, words)
    titled = {
        session
        for session, title in conversations.titles(workspace).items()
        if all(word in fold(title) for word in wanted)
    }
    found = [s for s in transcripts.sessions(workspace) if s in titled or s in said]
    return Result({s: said.get(s) for s in sorted(found, key=lambda s: s not in titled)})


def rename(workspace: Workspace, session: str, title: str) -> Result[None]:
    _check_exists(workspace, session)
    if not one_line(title):
        raise HomarusError("A title needs some words.")
    conversations.set_title(workspace, session, title, by_owner=True)
    return Result(None)


def delete(workspace: Workspace, session: str) -> Result[None]:
    """For good. What it taught stays, until that is retired or forgotten."""
    _check_exists(workspace, session)
    conversations.delete(workspace, session)
    index.sync(workspace, embed=False)
    return noted(say("Deleted the conversation."))


def _check_exists(workspace: Workspace, session: str) -> None:
    if not Transcript(workspace, session).header():
        raise HomarusError("That conversation is gone.")
