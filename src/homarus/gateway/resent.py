"""A conversation whose history an API client keeps, and sends again with every message.

Only the newest message is stored and learned from. A history that we answered before continues
its transcript; any other, such as an edited one, is shown to the model and not kept.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from homarus.agent import consolidator
from homarus.agent.conversation import Conversation
from homarus.gateway.core import Gateway
from homarus.store import clock
from homarus.store.messages import Attachment, Message, first_part_room, split_turns
from homarus.store.names import new_id
from homarus.store.records import first_sight
from homarus.store.transcripts import Transcript
from homarus.text.strings import digest, tokens

RETRY_SECONDS = 600


class _WithUnstored(Transcript):
    def __init__(self, conversation: "Resent") -> None:
        super().__init__(conversation.agent.workspace, conversation.session)
        self.conversation = conversation

    def live(self) -> tuple[str, list[Message]]:
        summary, stored = super().live()
        earlier = [] if summary else self.conversation.earlier
        return summary, [*self.conversation.instructions, *earlier, *stored]


@dataclass
class Resent(Conversation):
    scope: str = ""
    """Keeps equal histories of different clients and users apart."""
    history: list[Message] = field(default_factory=list)
    unstored: int = 0
    """How many of the history's first messages are not in the transcript."""
    earlier: list[Message] = field(default_factory=list)
    """Those of them that fit."""
    instructions: list[Message] = field(default_factory=list)
    carried: Sequence[Attachment] = ()
    """Their long files, which go with the first stored message: tools read on in the transcript."""

    @property
    def transcript(self) -> Transcript:
        return _WithUnstored(self)

    def is_repeat(self, asked: Message) -> bool:
        """True for a retry or a "regenerate". With no history, only a recent one can be told."""
        key = _key(self.scope, [*self.history, asked])
        return not first_sight(self.agent.home, key, 0 if self.history else RETRY_SECONDS)

    def answered(self, asked: Message, reply: str) -> None:
        """Expect the history back with this exchange added."""
        workspace = self.agent.workspace
        replied = Message("assistant", workspace.home.redact(reply))
        key = _key(self.scope, [*self.history, asked, replied])
        row = (workspace.name, key, self.session, self.unstored, clock.now().timestamp())
        workspace.state.run("INSERT INTO threads VALUES (?, ?, ?, ?, ?)", *row)


def resume(
    gateway: Gateway, agent: str, scope: str, instructions: str, history: list[Message]
) -> Resent:
    fresh = gateway.conversation(agent)
    scope = f"{agent} {scope}"
    # Taken, not read: a second request with this history is a branch, and starts its own.
    taken = gateway.home.state.take(
        "threads", "rowid = (SELECT rowid FROM threads WHERE hash = ?)", _key(scope, history)
    )
    threads = ((row["session"], row["unstored"]) for row in taken)
    session, unstored = next(threads, (new_id("api"), len(history)))
    budget = consolidator.prompt_budget(fresh.models.endpoint().window)
    room = budget // 2
    parted = [_part_with_long_files(m, first_part_room(budget)) for m in history[:unstored]]
    turns = split_turns([message for message, _ in parted])
    kept = turns[consolidator.first_kept(turns, room, room) :]
    told = Message("user", instructions, origin="client", name="the app's instructions")
    return Resent(
        fresh.agent,
        session,
        fresh.folder,
        True,
        scope=scope,
        history=history,
        unstored=unstored,
        earlier=[message for turn in kept for message in turn],
        instructions=[told] if instructions else [],
        carried=[] if unstored < len(history) else [file for _, files in parted for file in files],
    )


def _part_with_long_files(message: Message, room: int) -> tuple[Message, list[Attachment]]:
    files = list(message.text_files().values())
    if sum(tokens(file.text) for file in files) <= room:
        return message, []
    left = (f if f.data else replace(f, text="(Attached below.)") for f in message.attachments)
    return replace(message, attachments=tuple(left)), files


def _key(scope: str, messages: Sequence[Message]) -> str:
    said = [
        (m.role, m.content.strip(), [a.data or a.text for a in m.attachments]) for m in messages
    ]
    return digest(json.dumps([scope, said]))
