"""Reminders and recurring jobs, as a tool."""

from typing import Annotated

from homarus import commands
from homarus.agent.run import Run
from homarus.agent.tools.outside import is_outside_text
from homarus.agent.tools.tool import tool
from homarus.errors import HomarusError
from homarus.language import say
from homarus.schedule import jobs, outbox
from homarus.store.messages import split_turns
from homarus.store.receipts import Receipt
from homarus.store.transcripts import Transcript

RECENT_TURNS = 5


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
    return run.origin == "owner" and not any(is_outside_text(m) for turn in turns for m in turn)
