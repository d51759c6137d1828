"""Jobs and their runs, in `state.sqlite`: when each is due, and how it went.

A job stays due until its run has been recorded, so a crash repeats a run and never loses one.
"""

import sqlite3
from datetime import timedelta
from typing import Any, Literal, NamedTuple

from homarus.errors import HomarusError
from homarus.language import say
from homarus.schedule import chats, phrases, timing
from homarus.schedule.timing import Timing
from homarus.store import clock
from homarus.store.home import Home, Workspace
from homarus.store.names import new_id
from homarus.store.transcripts import Transcript
from homarus.text.strings import clip, one_line

MOST_JOBS = 200
LONGEST_TEXT = 8000
RUNS_KEPT = 50
FINISHED_KEPT = timedelta(days=30)
RETRY_SECONDS = (60, 300, 1800)
LONGEST_BACKOFF = 6 * 3600
ONE_OFF_OVERDUE = 600
RunStatus = Literal["running", "ok", "silent", "failed", "missed", "interrupted"]


class Job(NamedTuple):
    agent: str
    id: str
    """Upkeep jobs are named after their work; the owner's start with `j-`."""
    text: str
    timing: Timing
    deliver: str
    """A paired chat, "inbox", or empty for wherever the owner is."""
    created: float
    due: float | None
    """None once it will never run again."""
    paused: bool = False
    failures: int = 0

    @property
    def is_upkeep(self) -> bool:
        return not self.id.startswith("j-")

    @property
    def is_one_off(self) -> bool:
        return self.timing.kind == "at"

    @property
    def is_past_retries(self) -> bool:
        """Whether it is an owner's recurring job that is due at one of its own times again."""
        return self.failures > len(RETRY_SECONDS) and not (self.is_one_off or self.is_upkeep)

    def after(self, moment: float) -> float | None:
        return self.timing.after(moment, self.created)

    def __str__(self) -> str:
        coming = say("next {}", self.timing.local(self.due)) if self.due else say("finished")
        state = say("paused") if self.paused else coming
        text = say(self.text) if self.is_upkeep else clip(one_line(self.text), 40)
        return f"{self.id}  {self.timing}, {state}: {text}"


class JobRun(NamedTuple):
    time: str
    status: RunStatus
    detail: str
    session: str


def draft(workspace: Workspace, text: str, *, deliver: str = "", **when: str) -> Job:
    """A checked job, not yet stored. `when` is as for `timing_of`."""
    text, deliver = checked_text(workspace, text), checked_address(workspace, deliver)
    now = clock.now().timestamp()
    parsed, created = timing_of(**when), float(int(now))
    due = parsed.after(now, created)
    return Job(workspace.name, new_id("j"), text, parsed, deliver, created, due)


def timing_of(when: str = "", zone: str = "", **exact: str) -> Timing:
    """From a phrase, or else from one of `at`, `every` and `cron`."""
    if when.strip() and any(exact.values()):
        raise HomarusError("Give the time once: in words, or as one of at, every and cron.")
    if when.strip():
        return phrases.parse(clock.now(), when, zone)
    return timing.parse(clock.now(), zone=zone, **exact)


def checked_text(workspace: Workspace, text: str) -> str:
    if not text.strip() or len(text) > LONGEST_TEXT:
        raise HomarusError("A job needs a text of 1 to {:,} characters.", LONGEST_TEXT)
    return workspace.home.redact(text.strip())


def checked_address(workspace: Workspace, deliver: str) -> str:
    return deliver if deliver in ("", "inbox") else chats.find(workspace.home, deliver).address


def add(workspace: Workspace, job: Job) -> Job:
    """Returns the job that already does the same, if there is one."""
    live = [known for known in of(workspace) if known.due and not known.is_upkeep]
    for known in live:
        if (known.text, known.timing, known.deliver) == (job.text, job.timing, job.deliver):
            return known if job.paused or not known.paused else resume(workspace, known.id)
    if len(live) >= MOST_JOBS:
        raise HomarusError("An agent has at most {} jobs. Remove one first.", MOST_JOBS)
    save(workspace, job)
    return job


def save(workspace: Workspace, job: Job) -> None:
    row = (*job[:3], *job.timing, *job[4:])
    workspace.state.run(f"INSERT OR REPLACE INTO jobs VALUES (?{', ?' * 10})", *row)


def of(workspace: Workspace) -> list[Job]:
    sql = "SELECT * FROM jobs WHERE agent = ? ORDER BY created, id"
    return [_job(row) for row in workspace.state.run(sql, workspace.name)]


def due_now(home: Home) -> list[Job]:
    sql = "SELECT * FROM jobs WHERE due <= ? AND NOT paused ORDER BY due"
    return [_job(row) for row in home.state.run(sql, clock.now().timestamp())]


def find(workspace: Workspace, job_id: str) -> Job:
    for job in of(workspace):
        if job.id == job_id.strip():
            return job
    raise HomarusError("There is no job {!r}. `homarus jobs list` shows them.", job_id)


def delete(workspace: Workspace, job: Job) -> None:
    workspace.state.run("DELETE FROM jobs WHERE (agent, id) = (?, ?)", job.agent, job.id)
    _prune(workspace, job, 0)


def drop_finished(workspace: Workspace) -> None:
    """One-off jobs whose last run is long past."""
    for job in of(workspace):
        history = runs(workspace, job.id) if job.due is None else []
        if history and clock.now() - clock.parse(history[0].time) > FINISHED_KEPT:
            delete(workspace, job)


def resume(workspace: Workspace, job_id: str) -> Job:
    """From the next time on. A one-off whose time passed during the pause runs now."""
    job, now = find(workspace, job_id), clock.now().timestamp()
    due = job.after(now) or (now if job.paused and job.due else job.due)
    return update(workspace, job, paused=False, failures=0, due=due)


def runs(workspace: Workspace, job_id: str) -> list[JobRun]:
    """Newest first."""
    sql = "SELECT time, status, detail, session FROM job_runs WHERE (agent, job) = (?, ?)"
    rows = workspace.state.run(f"{sql} ORDER BY number DESC", workspace.name, job_id)
    return [JobRun(*row) for row in rows]


def record(
    workspace: Workspace, job: Job, status: RunStatus, detail: str, session: str = ""
) -> None:
    """Add to the history, in place of the entry that says that the job is running."""
    key = (job.agent, job.id)
    workspace.state.run("DELETE FROM job_runs WHERE (agent, job, status) = (?, ?, 'running')", *key)
    workspace.state.run(
        "INSERT INTO job_runs SELECT NULL, agent, id, ?, ?, ?, ? FROM jobs"
        " WHERE (agent, id) = (?, ?)",
        *(clock.timestamp(), status, clip(workspace.home.redact(detail), 500), session, *key),
    )
    _prune(workspace, job, RUNS_KEPT)


def move_on(
    workspace: Workspace, job: Job, *, failed: bool = False, outage: bool = False
) -> float | None:
    """Returns when it is next due. After an `outage`, a one-off waits for as long as it takes."""
    edited = (one for one in of(workspace) if one.id == job.id and one.timing != job.timing)
    if retimed := next(edited, None):  # during the run, and its new time stands
        return retimed.due
    now, failures = clock.now().timestamp(), job.failures + 1 if failed else 0
    if job.is_one_off and job.after(now):  # it was run early, and its own time still stands
        failures = 0
    due = next_attempt(job, failures, now)
    if due is None and outage:
        due = now + RETRY_SECONDS[-1]
    return update(workspace, job, failures=failures, due=due).due


def next_attempt(job: Job, failures: int, now: float) -> float | None:
    """A few retries, then the job's own times, ever further apart while it keeps failing."""
    if not failures:
        return job.after(now)
    if failures <= len(RETRY_SECONDS):
        return now + RETRY_SECONDS[failures - 1]
    return job.after(now + min(RETRY_SECONDS[-1] * (failures - 2), LONGEST_BACKOFF))


def lateness(job: Job, now: float, grace: float) -> tuple[bool, bool]:
    """Of a job that is due: whether a run was missed, and whether one is fresh enough to make."""
    assert job.due is not None
    latest, second = job.after(now - grace), job.after(job.due)
    fresh = job.due >= now - grace or (latest is not None and latest <= now)
    return not fresh or (second is not None and second <= now), fresh


def is_overdue(job: Job, now: float) -> bool:
    """By two of its periods; a one-off, by ten minutes."""
    if job.paused or job.due is None or job.due > now:
        return False
    first = job.after(job.due)
    second = job.after(first) if first else None
    return now >= (second or job.due + ONE_OFF_OVERDUE)


def to_json(workspace: Workspace, job: Job) -> dict[str, Any]:
    last = next(iter(runs(workspace, job.id)), None)
    return {
        "id": job.id,
        "text": job.text,
        job.timing.kind: job.timing.value,
        "zone": job.timing.zone,
        "deliver": job.deliver or "owner",
        "next": job.timing.local(job.due) if job.due else None,
        "paused": job.paused,
        "failures": job.failures,
        "upkeep": job.is_upkeep,
        "last_run": last._asdict() if last else None,
    }


def update(workspace: Workspace, job: Job, **values: Any) -> Job:
    sql = f"UPDATE jobs SET {', '.join(f'{name} = ?' for name in values)}"
    workspace.state.run(f"{sql} WHERE (agent, id) = (?, ?)", *values.values(), job.agent, job.id)
    return job._replace(**values)


def _prune(workspace: Workspace, job: Job, keep: int) -> None:
    """A run's transcript goes with its entry, so that a frequent job piles up nothing."""
    old = workspace.state.take(
        "job_runs",
        "number IN (SELECT number FROM job_runs"
        " WHERE (agent, job) = (?, ?) ORDER BY number DESC LIMIT -1 OFFSET ?)",
        *(job.agent, job.id, keep),
    )
    for run in old:
        if run["session"]:
            Transcript(workspace, run["session"]).path.unlink(missing_ok=True)


def _job(row: sqlite3.Row) -> Job:
    agent, job_id, text, kind, value, zone, deliver, created, due, paused, failures = row
    when = Timing(kind, value, zone)
    return Job(agent, job_id, text, when, deliver, created, due, bool(paused), failures)
