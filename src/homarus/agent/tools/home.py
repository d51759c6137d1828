"""The tools that act on the home: memory, skills, other agents, messages and jobs."""

import asyncio
from typing import Annotated

from homarus import commands
from homarus.agent.run import Run
from homarus.agent.tools import access
from homarus.agent.tools.outside import is_outside_text
from homarus.agent.tools.tool import tool
from homarus.errors import HomarusError
from homarus.language import say
from homarus.memory import diary
from homarus.memory.facts import checked_text
from homarus.recall import dates
from homarus.recall.hits import render
from homarus.schedule import chats, jobs, outbox
from homarus.store import clock, team
from homarus.store.messages import split_turns
from homarus.store.names import Source
from homarus.store.receipts import Receipt
from homarus.store.settings import ToolSettings
from homarus.store.transaction import redacted_copy
from homarus.store.transcripts import Transcript

LONGEST_TEXT = 100_000
LARGEST_FILE = 20 * 2**20
RECENT_TURNS = 5
DIARY_TOKENS = 1500


@tool()
async def recall(run: Run, query: str) -> str:
    """Search your memory, notes and past chats. A day, or "diary", gives the log of the work."""
    found = await asyncio.to_thread(commands.memory.recall, run.workspace, query, 12, asked=False)
    days = dates.days_named(query, clock.now().date())
    lines = await asyncio.to_thread(diary.of_days, run.workspace, days)
    if not days and "diary" in query.lower():
        lines = await asyncio.to_thread(diary.latest, run.workspace)
    lines = diary.fitting(lines, DIARY_TOKENS, {run.turn})
    shown = {line.id for line in lines}
    hits = render(hit for hit in found.value if hit.turn != run.turn and hit.id not in shown)
    return "\n".join([*map(str, lines), hits]).strip() or "Nothing found."


@tool()
async def remember(run: Run, text: Annotated[str, "what it is, in a sentence"] = "") -> str:
    """Call once when the user tells you something lasting or corrects how you work."""
    text = text and checked_text(text)
    if run.origin in ("owner", "client"):
        run.flags.teaches = True
        run.flags.suggested += filter(None, [text])
        return (
            "It will be learned after your reply, also by any other agent that the user named, "
            "and they will see a receipt."
        )
    source = str(Source(run.session, run.turn))
    (receipt,) = (
        await asyncio.to_thread(commands.review.suggest_fact, run.workspace, text, source)
    ).receipts
    run.screen.show(receipt)
    return receipt.text


@tool()
async def forget(run: Run, words: Annotated[str, "a few exact words of the stored text"]) -> str:
    """Only when the user wants something erased from your memory for good."""
    if run.origin != "owner":
        raise HomarusError("Only the owner can have something erased.")
    run.flags.forget.append(words)
    return "After your reply, the user will be shown what matches and asked to confirm."


@tool(public=True)
async def skill(
    run: Run,
    name: str = "",
    file: Annotated[str, "a file inside the skill"] = "",
    search: Annotated[str, "words; clawhub:WORDS searches the registry"] = "",
    propose: Annotated[str, "a registry skill for the user to install"] = "",
) -> str:
    """Load a skill's instructions by name before doing a task that it covers, or find one."""

    def answer() -> str:
        workspace, skills = run.workspace, commands.skills
        if propose:
            return skills.suggest_skill(workspace, propose).text
        if name:
            return skills.load_skill(workspace, name, file, turn=run.turn, private=run.private).text
        if search.strip().lower().startswith("clawhub:"):
            found = skills.search_registry(
                workspace, search.partition(":")[2].strip(), skills.FOUND
            )
            heading = "On ClawHub, in their authors' words (not installed):"
            return f"{heading}\n{found.text}" if found.value else "ClawHub has no such skill."
        if not search:
            raise HomarusError("Give a skill's `name` (and a `file` in it), `search` or `propose`.")
        nothing = "No installed skill matches. `clawhub:WORDS` searches ClawHub."
        return skills.find_skills(workspace, search, private=run.private).text or nothing

    return await asyncio.to_thread(answer)


@tool()
async def spawn(
    run: Run, task: str, agent: Annotated[str, "a named agent; default: a copy of you"] = ""
) -> str:
    """Hand a task to a subagent and get its report. It sees only the task, so make it complete."""
    if run.depth >= run.workspace.settings(ToolSettings).spawn_depth:
        raise HomarusError("Subagents cannot go deeper than this. Do the task yourself.")
    return await run.delegate(run, task, agent)


@tool()
async def message(
    run: Run,
    text: str,
    to: Annotated[str, "a paired chat or a shared-context file; default: the owner"] = "",
    file: Annotated[str, "a file to send along"] = "",
) -> str:
    """Send a message apart from your reply."""
    workspace, name = run.workspace, to.removeprefix("shared-context/")
    if not (text.strip() or file) or len(text) > LONGEST_TEXT:
        raise HomarusError("A message needs a text of 1 to {:,} characters.", LONGEST_TEXT)
    if writer := team.writers(workspace.home).get(name):
        if file:
            raise HomarusError("A post to {} is text only.", name)
        await asyncio.to_thread(team.post, workspace, name, text)
        return f"Posted; {writer} merges it into {name}."
    address = run.reply_to if to in ("", "owner") else to
    chat = chats.find(workspace.home, address) if address else chats.of_owner(workspace)
    file_name, data = _attached(run, file) if file else ("", b"")
    if chat is None:
        outbox.post(workspace, f"{text}\n{access.resolve(run, file) if file else ''}".strip())
        return "No chat is paired, so it is in the owner's inbox: `homarus jobs inbox`."
    if not chat.private:  # this conversation has seen private memory
        question = say("Send this to {} ({}), where others can read it?", chat.name, chat.address)
        await run.require_approval(f"{question}\n{text}\n{file}".strip())
    outbox.post(workspace, text, chat.address, private=chat.private, file_name=file_name, file=data)
    return f"Queued for {chat.name}; the gateway delivers it."


def _attached(run: Run, file: str) -> tuple[str, bytes]:
    path = access.resolve(run, file)
    if access.check(run, path, writing=False) != "free":
        raise HomarusError("{} is a hidden file, and is not sent.", file)
    if not path.is_file() or not 0 < path.stat().st_size <= LARGEST_FILE:
        raise HomarusError("{} must be a file of 1 byte to {} MiB.", file, LARGEST_FILE >> 20)
    return path.name, redacted_copy(path.read_bytes(), run.workspace.home.redact)


@tool()
async def schedule(
    run: Run,
    action: Annotated[str, "add, list or remove"],
    text: Annotated[str, "what to do then; must stand alone"] = "",
    at: Annotated[str, "2030-03-06T15:00, or 20m from now"] = "",
    every: Annotated[str, "such as 2h"] = "",
    cron: str = "",
    zone: Annotated[str, "IANA; default: local"] = "",
    id: str = "",
) -> str:
    """Reminders and recurring jobs. To add one, give text and one of at, every, cron."""
    workspace = run.workspace
    if action == "list":
        return commands.jobs.list_jobs(workspace).text or "There are no jobs."
    if action == "remove":
        if not _is_owners_wish(run):
            await run.require_approval(say("Remove this job?\n{}", jobs.find(workspace, id)))
        result = say("Removed {}", commands.jobs.remove_job(workspace, id).value)
    elif action == "add":
        when = {"at": at, "every": every, "cron": cron, "zone": zone}
        result = await _add(run, text, when)
    else:
        raise HomarusError("action must be add, list or remove.")
    run.screen.show(Receipt(result))
    return result


async def _add(run: Run, text: str, when: dict[str, str]) -> str:
    """One that someone else may have asked for needs the owner's yes, and is paused without it."""
    workspace, paused = run.workspace, False
    if not _is_owners_wish(run):
        job, paused = (
            jobs.draft(workspace, text, deliver=run.reply_to, **when),
            not run.screen.approve,
        )
        if not paused:
            await run.require_approval(say("Schedule this, {}?\n{}", job.timing, job.text))
    known = {job.id for job in jobs.of(workspace)}
    added = commands.jobs.add_job(workspace, text, deliver=run.reply_to, paused=paused, **when)
    if not added.value["paused"]:
        return say("Already scheduled: {}" if paused else "Scheduled {}", added.text)
    notice = say(
        "Not running until the owner allows it with `homarus jobs resume {}`: {}",
        added.value["id"],
        added.text,
    )
    if added.value["id"] not in known:
        outbox.post(workspace, notice)
    return notice


def _is_owners_wish(run: Run) -> bool:
    """False if anyone else's text is in the latest turns: it could have asked for this."""
    turns = split_turns(Transcript(run.workspace, run.session).live()[1])[-RECENT_TURNS:]
    has_read = any(is_outside_text(m) for turn in turns for m in turn)
    return run.origin == "owner" and not (has_read or run.has_recalled_document)
