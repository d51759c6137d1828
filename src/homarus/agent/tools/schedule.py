"""Reminders and recurring jobs, as a tool."""

from typing import Annotated

from homarus.agent.run import Run
from homarus.agent.tools.outside import is_outside_text
from homarus.agent.tools.tool import tool
from homarus.errors import HomarusError
from homarus.learning.receipts import Receipt
from homarus.schedule import jobs, outbox
from homarus.schedule.jobs import Job
from homarus.store.messages import split_turns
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
        listed = (str(job) for job in jobs.of(workspace) if job.due and not job.is_upkeep)
        return "\n".join(listed) or "There are no jobs."
    if action == "remove":
        if not _is_owners_wish(run):
            await run.require_approval(f"Remove this job?\n{jobs.find(workspace, id)}")
        result = f"Removed {jobs.remove(workspace, id)}"
    elif action == "add":
        when = {"at": at, "every": every, "cron": cron, "zone": zone}
        result = await _add(run, jobs.draft(workspace, text, deliver=run.reply_to, **when))
    else:
        raise HomarusError("action must be add, list or remove.")
    run.screen.show(Receipt(result))
    return result


async def _add(run: Run, job: Job) -> str:
    if _is_owners_wish(run):
        return f"Scheduled {jobs.add(run.workspace, job)}"
    if run.screen.approve:
        await run.require_approval(f"Schedule this, {job.timing}?\n{job.text}")
        return f"Scheduled {jobs.add(run.workspace, job)}"
    held = jobs.add(run.workspace, job._replace(paused=True))
    if not held.paused:
        return f"Already scheduled: {held}"
    notice = f"Not running until the owner allows it with `homarus jobs resume {held.id}`: {held}"
    if held.id == job.id:
        outbox.post(run.workspace, notice)
    return notice


def _is_owners_wish(run: Run) -> bool:
    """False if anyone else's text is in the latest turns: it could have asked for this."""
    turns = split_turns(Transcript(run.workspace, run.session).live()[1])[-RECENT_TURNS:]
    return run.origin == "owner" and not any(is_outside_text(m) for turn in turns for m in turn)
