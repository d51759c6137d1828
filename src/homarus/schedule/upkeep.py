"""The jobs that every agent has. Code defines them, so a lost one simply comes back."""

from contextlib import suppress

from homarus.errors import HomarusError
from homarus.schedule import jobs, timing
from homarus.schedule.heartbeat import HeartbeatSettings
from homarus.schedule.jobs import Job
from homarus.schedule.timing import Timing
from homarus.store import clock, shared
from homarus.store.home import Workspace


def wanted(workspace: Workspace) -> dict[str, tuple[str, Timing]]:
    zone = timing.zone_name()
    found = {
        "dream": ("Learn from the queued turns", Timing("every", "2h", zone)),
        "wiki": ("Retire expired facts and update the wiki", Timing("every", "1h", zone)),
        "index": ("Bring the search index up to date", Timing("every", "15m", zone)),
        "archive": ("Archive old lessons and records", Timing("cron", "30 3 * * *", zone)),
        "review": ("Say what awaits review", Timing("cron", "0 9 * * 1", zone)),
    }
    # With a bad setting its job runs all the same, and so fails where the owner will see it.
    beat: Timing | None = Timing("every", HeartbeatSettings.every, zone)
    merges = True
    with suppress(HomarusError):
        beat = workspace.settings(HeartbeatSettings).timing(clock.now())
    with suppress(HomarusError):
        merges = workspace.name in shared.writers(workspace.home).values()
    if beat:
        found["heartbeat"] = ("Go through HEARTBEAT.md", beat)
    if merges:
        found["merge"] = ("Merge other agents' posts", Timing("every", "1m", zone))
    return found


def repair(workspace: Workspace) -> None:
    """Make the stored upkeep jobs match the code and the settings."""
    now = float(int(clock.now().timestamp()))
    stored = {job.id: job for job in jobs.of(workspace) if job.is_upkeep}
    for name, (text, when) in wanted(workspace).items():
        job = stored.pop(name, None)
        if job is None or job.due is None or job.timing != when:
            paused = job is not None and job.paused
            due = when.after(now, now)
            jobs.save(workspace, Job(workspace.name, name, text, when, "", now, due, paused))

    for job in stored.values():
        jobs.delete(workspace, job)
