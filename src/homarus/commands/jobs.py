"""Scheduled jobs, and the inbox for messages that had no chat to go to."""

import time
from collections.abc import Collection
from typing import Any, NamedTuple

from homarus.commands.result import Result, listed, noted
from homarus.errors import HomarusError
from homarus.language import say
from homarus.schedule import jobs, outbox, phrases
from homarus.schedule.jobs import Job, JobRun
from homarus.schedule.outbox import Letter
from homarus.schedule.timing import Timing
from homarus.store import clock, gateway
from homarus.store.home import Workspace
from homarus.text.strings import clip, one_line, table

RUNS_PLANNED = 3


class Plan(NamedTuple):
    when: str
    """In words that `add_job` takes."""
    zone: str
    """The owner's, which the runs are given in."""
    runs: list[str]


def add_job(
    workspace: Workspace, text: str, *, deliver: str = "", paused: bool = False, **when: str
) -> Result[dict[str, Any]]:
    """`when` holds one of `when`, `at`, `every` and `cron`, and `zone`. No job is added twice."""
    drafted = jobs.draft(workspace, text, deliver=deliver, **when)
    job = jobs.add(workspace, drafted._replace(paused=paused))
    idle = [say("Jobs run only while `homarus serve` does, and it is not running now.")]
    return Result(
        jobs.to_json(workspace, job), str(job), notes=[] if gateway.find(workspace.home) else idle
    )


def edit_job(
    workspace: Workspace, job_id: str, text: str = "", *, deliver: str | None = None, **when: str
) -> Result[dict[str, Any]]:
    """What is not given stays as it is, and so do its runs. `when` is as for `add_job`."""
    with workspace.state.atomic():  # or a run that ends meanwhile would be due again
        job = _edited(workspace, jobs.find(workspace, job_id), text, deliver, when)
        jobs.save(workspace, job)
    return Result(jobs.to_json(workspace, job), str(job))


def _edited(
    workspace: Workspace, job: Job, text: str, deliver: str | None, when: dict[str, str]
) -> Job:
    if job.is_upkeep:
        raise HomarusError("{} is upkeep, which can be paused but not edited.", job.id)
    job = job._replace(text=jobs.checked_text(workspace, text or job.text))
    if deliver is not None:
        job = job._replace(deliver=jobs.checked_address(workspace, deliver))
    if any(when.values()):
        zone = when.pop("zone", "") or job.timing.zone
        given = when if any(when.values()) else {str(job.timing.kind): job.timing.value}
        timing, now = jobs.timing_of(zone=zone, **given), int(clock.now().timestamp())
        job = job._replace(timing=timing, created=now, due=timing.after(now, now), failures=0)
    return job


def plan_runs(when: str, zone: str = "") -> Result[Plan]:
    """When a job would run. Nothing is stored."""
    return _planned(phrases.parse(clock.now(), when, zone))


async def read_time(workspace: Workspace, when: str, zone: str = "") -> Result[Plan]:
    """As `plan_runs`, for words that only a model can read."""
    from homarus.models.client import Models
    from homarus.schedule import reading

    return _planned(await reading.read(Models(workspace), when, zone))


def _planned(timing: Timing) -> Result[Plan]:
    now = clock.now().timestamp()
    coming = [clock.at(run).isoformat() for run in timing.coming(now, int(now), RUNS_PLANNED)]
    return Result(Plan(phrases.describe(timing), clock.zone_name(), coming))


def list_jobs(workspace: Workspace, *, everything: bool = False) -> Result[list[dict[str, Any]]]:
    """Upkeep and finished jobs are listed only with `everything`."""
    found = [job for job in jobs.of(workspace) if everything or (job.due and not job.is_upkeep)]
    records = [jobs.to_json(workspace, job) for job in found]
    return listed(records, map(str, found), say("There are no jobs."))


def list_runs(workspace: Workspace, job_id: str) -> Result[list[JobRun]]:
    """The newest first."""
    runs = jobs.runs(workspace, jobs.find(workspace, job_id).id)
    lines = table([(run.time, say(run.status), clip(one_line(run.detail), 60)) for run in runs])
    return listed(runs, lines, say("It has not run yet."))


def start_job(workspace: Workspace, job_id: str) -> Result[Job]:
    """Have the gateway run it now."""
    if not gateway.find(workspace.home):
        raise HomarusError("Jobs run in the gateway. Start `homarus serve` first.")
    job = jobs.find(workspace, job_id)
    if job.paused:
        raise HomarusError("{} is paused. Use `homarus jobs resume {}` first.", job.id, job.id)
    job = jobs.update(workspace, job, due=clock.now().timestamp())
    return Result(
        job, notes=[say("{} is running. `jobs history {}` shows how it went.", job.id, job.id)]
    )


def run_job(workspace: Workspace, job_id: str) -> Result[JobRun]:
    """`start_job`, and wait for what comes of it."""
    job = start_job(workspace, job_id).value
    while jobs.find(workspace, job.id).due == job.due:
        if not gateway.find(workspace.home):
            raise HomarusError("The gateway stopped. The job runs when it is started again.")
        time.sleep(0.1)
    last = jobs.runs(workspace, job.id)[0]
    if last.status == "failed":
        raise HomarusError(last.detail)
    return Result(last, last.detail or say("It had nothing to say."))


def pause_job(workspace: Workspace, job_id: str) -> Result[None]:
    return noted(str(jobs.update(workspace, jobs.find(workspace, job_id), paused=True)))


def resume_job(workspace: Workspace, job_id: str) -> Result[None]:
    return noted(str(jobs.resume(workspace, job_id)))


def remove_job(workspace: Workspace, job_id: str) -> Result[Job]:
    """With its history."""
    job = jobs.find(workspace, job_id)
    if job.is_upkeep:
        raise HomarusError("{} is upkeep, and would come back. Pause it instead.", job.id)
    jobs.delete(workspace, job)
    return Result(job, notes=[say("Removed {}.", job.id)])


def read_inbox(workspace: Workspace) -> Result[list[Letter]]:
    """Every agent's messages, the oldest first."""
    letters = outbox.inbox(workspace.home)
    text = "\n\n".join(f"{letter.time} {letter.agent}\n{letter.text}" for letter in letters)
    return listed(letters, [text], say("The inbox is empty."))


def discard(workspace: Workspace, numbers: Collection[int]) -> Result[None]:
    """Remove these messages from the inbox."""
    for letter in outbox.inbox(workspace.home):
        if letter.number in numbers:
            outbox.discard(workspace.home, letter)
    return Result(None)
