"""Slash commands, the same in the terminal, on the web page and in channels."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from itertools import islice

from homarus.agent.conversation import Conversation
from homarus.agent.events import Answer, Approval, Notice, Screen
from homarus.agent.forgetting import ask_and_erase
from homarus.errors import HomarusError
from homarus.learning import owner, review
from homarus.learning.dream import LABEL, dream
from homarus.learning.receipts import Receipt
from homarus.lessons import promotion, steps
from homarus.lessons.projects import choose
from homarus.lessons.scope import Scope
from homarus.memory import wiki
from homarus.memory.why import why
from homarus.models.client import Models
from homarus.recall import search
from homarus.schedule import team
from homarus.store import changes, items
from homarus.store.home import Workspace
from homarus.store.messages import Attachment, Origin
from homarus.store.text import clip


@dataclass(frozen=True)
class Call:
    conversation: Conversation
    screen: Screen
    text: str
    """What follows the command's name."""

    @property
    def workspace(self) -> Workspace:
        return self.conversation.agent.workspace

    def required(self, usage: str) -> str:
        if not self.text:
            raise HomarusError(f"Write {usage}.")
        return self.text

    async def make_sure_of_author(self) -> None:
        """Before a command makes a rule, where the command may be someone else's, forwarded."""
        if self.conversation.hides_forwards:
            question = Approval(f"Did you write this yourself, and should it hold?\n{self.text}")
            if not self.screen.approve or await self.screen.approve(question) == "no":
                raise HomarusError("Nothing was stored.")


Handler = Callable[[Call], Awaitable[str | Receipt]]
COMMANDS: dict[str, Handler] = {}
_IN_GROUPS = ("help", "new", "compact")


def parse(line: str) -> tuple[str, str] | None:
    """A command's name and the rest. "/etc/hosts is empty" is a message, not a command."""
    found = re.fullmatch(r"/([a-z][a-z_-]*)(?:\s+(.*))?", line.strip(), re.DOTALL)
    return (found[1].replace("_", "-"), found[2] or "") if found else None


def is_command(line: str, origin: Origin) -> bool:
    return origin == "owner" and (parse(line) or ("", ""))[0] in COMMANDS


async def respond(
    conversation: Conversation,
    line: str,
    screen: Screen | None = None,
    *,
    attachments: Sequence[Attachment] = (),
    pasted: Sequence[str] = (),
    origin: Origin = "owner",
    speaker: str = "",
    turn_id: str = "",
) -> Answer:
    """Answer what a person typed, command or message. Only the owner's commands are run.

    Call the conversation's `learn` afterwards.
    """
    screen = screen or Screen()
    name, rest = (parse(line) if origin == "owner" else None) or ("", line)
    if name in COMMANDS and not (conversation.private or name in _IN_GROUPS):
        raise HomarusError(f"/{name} works only in a private conversation.")
    result: str | Receipt | None = None
    if name in COMMANDS:
        result = await COMMANDS[name](Call(conversation, screen, rest))
    elif name not in ("", "once") and not rest:
        raise HomarusError(f"There is no command /{name}. /help lists them.")
    if result is None:
        text = rest if name == "once" else line
        return await conversation.reply(
            text,
            screen,
            attachments=attachments,
            pasted=pasted,
            origin=origin,
            speaker=speaker,
            once=name == "once",
            turn_id=turn_id,
        )
    answer = Answer("", receipts=[result]) if isinstance(result, Receipt) else Answer(result)
    screen.show(result if isinstance(result, Receipt) else answer)
    return answer


def _command(handler: Handler) -> Handler:
    COMMANDS[handler.__name__.strip("_").replace("_", "-")] = handler
    return handler


@_command
async def _help(call: Call) -> str:
    """: list these commands"""
    lines = [
        f"/{name}{handler.__doc__}"
        if (handler.__doc__ or "")[0] == ":"
        else f"/{name} {handler.__doc__}"
        for name, handler in COMMANDS.items()
    ]
    return "\n".join([*lines, "/once TEXT: send a message with the rules' checks suspended"])


@_command
async def _new(call: Call) -> str:
    """: start a new conversation; this one is kept"""
    call.conversation.end()
    return "Started a new conversation."


@_command
async def _model(call: Call) -> str:
    """[PROVIDER:NAME]: show the model, or switch this conversation to another"""
    label = Models(call.workspace, call.text or call.conversation.model).endpoint().label
    call.conversation.model = call.text or call.conversation.model
    return f"The model is {label}."


@_command
async def _compact(call: Call) -> str:
    """: summarise all but the latest turns"""
    return str(await call.conversation.compact())


@_command
async def _remember(call: Call) -> Receipt:
    """TEXT [--project NAME | --global] [--replaces ID]: store a fact"""
    text, scope, flags = _flags(call, call.required("/remember TEXT"))
    if replaced := flags["replaces"]:
        return await asyncio.to_thread(owner.edit_fact, call.workspace, replaced[-1], text)
    return await asyncio.to_thread(owner.remember, call.workspace, text, scope)


@_command
async def _recall(call: Call) -> str:
    """QUERY: search memory and past chats"""
    hits = await asyncio.to_thread(search.search, call.workspace, call.required("/recall QUERY"))
    return (
        "\n".join(f"{hit.id} {search.render([hit]).removeprefix('- ')}" for hit in hits)
        or "Nothing found."
    )


@_command
async def _why(call: Call) -> str:
    """ID: show the words behind a fact, lesson or rule"""
    return str(await asyncio.to_thread(why, call.workspace, call.required("/why ID")))


@_command
async def _forget(call: Call) -> str:
    """TEXT|ID: erase it everywhere, for good"""
    return await ask_and_erase(call.workspace, call.required("/forget TEXT or ID"), call.screen)


@_command
async def _correct(call: Call) -> Receipt:
    """TEXT: record a correction of the last reply"""
    text, scope, _ = _flags(call, call.required("/correct TEXT"))
    await call.make_sure_of_author()
    last = next((turn for turn in call.conversation.transcript.turns() if len(turn) > 1), [])
    return await asyncio.to_thread(owner.correct, call.workspace, text, scope, exchange=last)


@_command
async def _feedback(call: Call) -> Receipt:
    """TEXT: correct every agent of the team"""
    await call.make_sure_of_author()
    learned, logged = await asyncio.to_thread(
        team.feedback, call.workspace, call.required("/feedback TEXT")
    )
    call.screen.show(learned)
    return logged


@_command
async def _rules(call: Call) -> str | Receipt:
    """[add TEXT [--check KIND[=VALUE]] | retire ID | allow]: manage rules, or allow a call once"""
    action, _, rest = call.text.partition(" ")
    if action == "add":
        await call.make_sure_of_author()
        text, scope, flags = _flags(call, rest)
        return await asyncio.to_thread(owner.add_rule, call.workspace, text, scope, flags["check"])
    if action == "retire":
        return await asyncio.to_thread(owner.retire, call.workspace, "rule", rest)
    if action == "allow":
        allowed = steps.allow_latest(call.workspace, call.conversation.session)
        return f"Allowed once, when it is tried again: {clip(allowed.subject, 60)}"
    if action not in ("", "list"):
        raise HomarusError("Write /rules, /rules add TEXT, /rules retire ID or /rules allow.")
    every = promotion.with_enforced_lessons(call.workspace)
    listed = (f"{rule.id} [{rule.scope}] {rule.text}" for rule in every)
    return "\n".join(listed) or "There are no rules yet."


@_command
async def _wiki(call: Call) -> str:
    """[TOPIC]: list or show wiki pages"""
    await asyncio.to_thread(wiki.compile_pages, call.workspace)
    if call.text:
        return items.for_prompt(wiki.read(call.workspace, call.text))
    return "\n".join(page.title for page in wiki.pages(call.workspace)) or "There are no pages yet."


@_command
async def _review(call: Call) -> str | Receipt:
    """[accept ID [TEXT] [--keep older|both] | reject ID]: decide on proposals"""
    line, _, flags = _flags(call, call.text)
    action, proposal_id, text = [*line.split(maxsplit=2), "", "", ""][:3]
    if action == "accept":
        keep = "".join(flags["keep"][-1:]) or "newer"
        return await asyncio.to_thread(
            review.accept, call.workspace, proposal_id, text or None, keep=keep
        )
    if action == "reject":
        review.reject(call.workspace, proposal_id)
        return f"Rejected {proposal_id}."
    return "\n\n".join(map(review.show, review.waiting(call.workspace))) or "Nothing awaits you."


@_command
async def _log(call: Call) -> str:
    """: list the latest changes"""
    latest = islice(await asyncio.to_thread(changes.log, call.workspace), 15)
    return "\n".join(f"{change.id} {change.date[:10]} {change.summary}" for change in latest)


@_command
async def _undo(call: Call) -> Receipt:
    """ID: revert one change"""
    change = await asyncio.to_thread(changes.undo, call.workspace, call.required("/undo ID"))
    return Receipt(str(change), change.id)


@_command
async def _dream(call: Call) -> str:
    """: learn from the queued turns now"""
    run = await dream(call.workspace, model=call.conversation.model)
    if run.error:
        call.screen.show(Notice(run.error))
    return str(run)


@_command
async def _dream_log(call: Call) -> str:
    """[ID]: show the diff of Dream's latest change, or of another"""
    change_id = call.text or _latest_dream(call.workspace)
    return f"{change_id}\n{changes.diff(call.workspace, change_id)}"


@_command
async def _dream_restore(call: Call) -> str:
    """[ID]: revert Dream's latest change, or another, and show the diff"""
    change = await asyncio.to_thread(
        changes.undo, call.workspace, call.text or _latest_dream(call.workspace)
    )
    return f"{change}\n{changes.diff(call.workspace, change.id)}"


def _latest_dream(workspace: Workspace) -> str:
    every = list(changes.log(workspace))
    undone = changes.undone_by(every)
    for change in every:
        if change.summary.startswith(LABEL) and change.id not in undone:
            return change.id
    raise HomarusError("Dream has no change in force yet.")


def _flags(call: Call, line: str) -> tuple[str, Scope, dict[str, list[str]]]:
    """Flags as on the command line, while the text itself needs no quoting."""
    valued = ("check", "domain", "project", "replaces", "keep")
    flag = (
        rf"""\s+--(global\b|(?:{"|".join(valued)})(?=\s))(?:(?<!global)\s+(?:"([^"]*)"|(\S+)))?"""
    )
    given = [(name, quoted or bare) for name, quoted, bare in re.findall(flag, line)]
    named = dict(given)
    scope = choose(
        call.workspace,
        named.get("domain"),
        named.get("project"),
        "global" in named,
        call.conversation.folder,
    )
    text = re.sub(r'^"([^"]*)"$', r"\1", re.sub(flag, "", line).strip())
    return text, scope, {one: [value for name, value in given if name == one] for one in valued}
