"""Who takes part: the agents, the files that they share, and the chats and clients admitted."""

from homarus.commands.result import Result, listed, noted
from homarus.language import say
from homarus.schedule import chats
from homarus.schedule.chats import Chat
from homarus.store import team, tokens
from homarus.store.home import Home, Workspace
from homarus.store.receipts import Receipt
from homarus.store.scope import GLOBAL
from homarus.text.strings import table


def add_agent(home: Home, name: str) -> Result[None]:
    return noted(
        say("Created {}. Talk to it with `homarus --agent {}`.", home.add_agent(name).root, name)
    )


def list_agents(home: Home) -> Result[list[dict[str, str]]]:
    names = home.agents()
    return Result(
        [{"name": n, "path": str(home.workspace(n).root)} for n in names], "\n".join(names)
    )


def remove_agent(home: Home, name: str) -> Result[None]:
    """Its folder is set aside, and not deleted."""
    return noted(say("Removed {}. Its files are in {}.", name, home.remove_agent(name)))


def list_shared(home: Home) -> Result[list[dict[str, object]]]:
    """Each shared file, with its writer and the posts that wait for it."""
    writers = dict.fromkeys((path.name for path in home.shared_context.glob("*.md")), "")
    rows = [
        (name, by, team.waiting(home, name))
        for name, by in sorted((writers | team.writers(home)).items())
    ]
    records: list[dict[str, object]] = [
        {"file": name, "writer": by or None, "posts": n} for name, by, n in rows
    ]
    lines = table([(name, by or say("you alone"), say("{} posts wait", n)) for name, by, n in rows])
    return listed(records, lines, say("Nothing is shared yet."))


def share_file(workspace: Workspace, name: str) -> Result[None]:
    """Make this agent its one writer."""
    team.declare(workspace, name)
    return noted(
        say("{} writes {}. Every agent reads it, and may post to its queue.", workspace.name, name)
    )


def feedback(workspace: Workspace, text: str) -> Result[None]:
    """Logged for the team to read, and counted as a global lesson, so that it can become a rule."""
    from homarus.commands.lessons import correct

    learned = correct(workspace, text, GLOBAL).receipts
    logged = Receipt(
        say("Added to {}.", team.FEEDBACK_LOG), team.add_feedback(workspace.home, text)
    )
    return Result(None, receipts=[*learned, logged])


def pair_chat(workspace: Workspace, code: str, *, owner: bool = False) -> Result[dict[str, str]]:
    chat = chats.pair(workspace, code, owner=owner)
    paired = say(
        "Paired {} ({}) as {}, with the agent {}.",
        chat.name,
        chat.address,
        say(chat.role),
        chat.agent,
    )
    return Result(_row(chat), notes=[paired])


def unpair_chat(home: Home, address: str) -> Result[None]:
    return noted(say("Removed {}.", chats.unpair(home, address).address))


def admit_client(home: Home, name: str, *, trusted: bool = False) -> Result[dict[str, object]]:
    """Its token for the HTTP API."""
    token = tokens.admit(home, name, trusted=trusted)
    fate = say(
        "What {} teaches is learned at once." if trusted else "What {} teaches waits in review.",
        name,
    )
    return Result({"client": name, "token": token, "trusted": trusted}, token, notes=[fate])


def revoke_client(home: Home, name: str) -> Result[None]:
    tokens.revoke(home, name)
    return noted(say("The token of {} no longer works.", name))


def list_paired(home: Home) -> Result[list[dict[str, str]]]:
    """Codes are not shown: only the person who was sent one can prove that it is theirs."""
    rows = [_row(chat) for chat in chats.known(home)]
    for name in tokens.clients(home):
        role = "trusted client" if tokens.is_trusted(home, name) else "client"
        rows.append({"address": "api", "role": role, "agent": "", "name": name})
    lines = table([[row[key] for key in ("address", "role", "agent", "name")] for row in rows])
    return listed(
        rows, lines, say("Nobody is paired. Write to the bot, and it answers with a code.")
    )


def _row(chat: Chat) -> dict[str, str]:
    role = chat.role or "waiting"
    return {"address": chat.address, "role": role, "agent": chat.agent, "name": chat.name}
