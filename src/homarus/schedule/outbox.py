"""Messages that an agent sends unasked. Any process may post one; the gateway delivers it.

What has no chat to go to, or cannot be delivered, waits in the owner's inbox.
"""

from typing import NamedTuple

from homarus.language import say
from homarus.schedule import chats
from homarus.store import clock
from homarus.store.home import Home, Workspace
from homarus.text.strings import storable

RETRY_SECONDS = (1, 2, 5, 15, 60, 300, 900, 1800, 3600, 3600, 3600)
INBOX_KEPT = 1000


class Letter(NamedTuple):
    number: int
    agent: str
    time: str
    address: str
    text: str
    private: bool
    """Whether only the owner may read it."""
    file_name: str
    file: bytes
    due: float
    failures: int
    failing_job: str
    """The job whose failure it reports, if it does."""

    def to_json(self) -> dict[str, str]:
        return {"agent": self.agent, "date": self.time, "text": self.text}


def post(
    workspace: Workspace,
    text: str,
    to: str = "",
    *,
    private: bool = True,
    file_name: str = "",
    file: bytes = b"",
    failing_job: str = "",
) -> str:
    """`to` is a chat's address, "inbox", or empty for the owner. Returns where it goes."""
    chat = chats.paired(workspace.home, to) if to else chats.of_owner(workspace)
    to = chat.address if chat else to
    address = "" if to == "inbox" else to
    if chat and chat.agent != workspace.name:
        text = f"[{workspace.name}]\n{text}"
    text = storable(text)
    workspace.state.run(
        "INSERT INTO outbox (agent, time, address, text, private, file_name, file, failing_job)"
        " VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        *(workspace.name, clock.timestamp(), address, workspace.home.redact(text), private),
        *(file_name, file if address else b"", failing_job),
    )
    workspace.state.run(
        "DELETE FROM outbox WHERE number IN (SELECT number FROM outbox WHERE address = ''"
        " AND agent = ? ORDER BY number DESC LIMIT -1 OFFSET ?)",
        *(workspace.name, INBOX_KEPT),
    )
    return address or "inbox"


def due_now(home: Home) -> list[Letter]:
    """The oldest letter to each chat, unless it waits for a retry: letters keep their order."""
    sql = (
        "SELECT * FROM outbox WHERE due <= ? AND number IN"
        " (SELECT min(number) FROM outbox WHERE address != '' GROUP BY address)"
    )
    return [Letter(*row) for row in home.state.run(sql, clock.now().timestamp())]


def undelivered(home: Home) -> int:
    return int(home.state.run("SELECT count(*) FROM outbox WHERE address != ''").fetchone()[0])


def inbox(home: Home) -> list[Letter]:
    """From every agent, oldest first."""
    sql = "SELECT * FROM outbox WHERE address = '' ORDER BY number"
    return [Letter(*row) for row in home.state.run(sql)]


def discard(home: Home, letter: Letter) -> None:
    home.state.run("DELETE FROM outbox WHERE number = ?", letter.number)


def take_back_failures(workspace: Workspace, job_id: str) -> None:
    """From the inbox, once the job has run after all."""
    sql = "DELETE FROM outbox WHERE (agent, address, failing_job) = (?, '', ?)"
    workspace.state.run(sql, workspace.name, job_id)


def keep_rest(home: Home, letter: Letter, rest: str) -> None:
    """A piece has arrived, and is not sent again whatever happens to the others."""
    home.state.run("UPDATE outbox SET text = ?, failures = 0 WHERE number = ?", rest, letter.number)


def retry_later(home: Home, letter: Letter, cause: str, wait: float = 0) -> None:
    if letter.failures >= len(RETRY_SECONDS):
        give_up(home, letter, cause)
    else:
        due = clock.now().timestamp() + (wait or RETRY_SECONDS[letter.failures])
        sql = "UPDATE outbox SET failures = failures + 1, due = ? WHERE number = ?"
        home.state.run(sql, due, letter.number)


def retry_now(home: Home, address: str) -> None:
    """The chat has been heard from, so a long wait for the service to return is over."""
    soon = clock.now().timestamp() + 60
    home.state.run("UPDATE outbox SET due = 0 WHERE address = ? AND due > ?", address, soon)


def give_up(home: Home, letter: Letter, cause: str) -> None:
    note = home.redact(say("Not delivered to {}: {}", letter.address, cause) + "\n\n")
    sql = "UPDATE outbox SET address = '', file = x'', text = ? || text WHERE number = ?"
    home.state.run(sql, note, letter.number)
