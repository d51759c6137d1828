"""Running jobs when they are due. Each has its own task, so none can hold up or stop another."""

import asyncio
import contextlib
import logging
from functools import partial

from homarus.errors import HomarusError
from homarus.gateway.core import FloodError, Gateway
from homarus.gateway.work import Work
from homarus.memory import forget
from homarus.models import usage
from homarus.models.request import CapError, ModelError
from homarus.schedule import chats, jobs, outbox, upkeep
from homarus.schedule.chats import Chat
from homarus.schedule.jobs import Job
from homarus.store import clock
from homarus.store.forgotten import may_have_returned
from homarus.store.home import Workspace
from homarus.store.messages import Message
from homarus.store.text import new_id, one_line
from homarus.store.transcripts import Transcript

TICK_SECONDS = 0.5
REPAIR_SECONDS = 30
MOST_INTERRUPTIONS = 3

log = logging.getLogger("homarus")


class Scheduler:
    def __init__(self, gateway: Gateway) -> None:
        self.gateway = gateway
        self.home = gateway.home
        self._running: dict[tuple[str, str], asyncio.Task[None]] = {}
        self._repaired = 0.0
        self._said: set[str] = set()

    async def run(self) -> None:
        while True:
            try:
                self.tick()
            except Exception as error:
                self._warn("The schedule cannot be read", error)
            await asyncio.sleep(TICK_SECONDS)

    def tick(self) -> list[asyncio.Task[None]]:
        """Start whatever is due, and return the runs that are under way."""
        now = clock.now().timestamp()
        if abs(now - self._repaired) >= REPAIR_SECONDS:
            self._repaired = now
            for agent in self.home.agents():
                self._look_after(self.home.workspace(agent))
        self._running = {key: task for key, task in self._running.items() if not task.done()}
        for job in jobs.due_now(self.home):
            if (job.agent, job.id) not in self._running:
                self._running[job.agent, job.id] = self.gateway.start(self._attend(job))
        return list(self._running.values())

    def _look_after(self, workspace: Workspace) -> None:
        try:
            if may_have_returned(self.home):
                self.gateway.start(asyncio.to_thread(forget.erase_returned, workspace))
            upkeep.repair(workspace)
            usage.check_cap(workspace)
        except CapError as cap:
            if workspace.state.first_time(f"cap-told:{workspace.name}:{clock.today()}"):
                outbox.post(workspace, str(cap))
        except Exception as error:
            self._warn(f"The upkeep of {workspace.name} cannot be scheduled", error)

    async def _attend(self, job: Job) -> None:
        try:
            workspace = self.home.workspace(job.agent)
            if self._should_run(workspace, job):
                await self._run(workspace, job)
        except Exception as error:  # nothing could be recorded, so it is still due: do not spin
            self._warn(f"The job {job.id} of {job.agent} cannot be run", error)
            await asyncio.sleep(jobs.RETRY_SECONDS[-1])

    def _should_run(self, workspace: Workspace, job: Job) -> bool:
        """Settle what an outage left behind."""
        earlier = [run.status for run in jobs.runs(workspace, job.id)]
        if earlier[:1] == ["running"]:
            cut_short = "The gateway stopped during this run."
            jobs.record(workspace, job, "interrupted", cut_short)
            if earlier[1:MOST_INTERRUPTIONS] == ["interrupted"] * (MOST_INTERRUPTIONS - 1):
                self._fail(
                    workspace, job, HomarusError("The gateway keeps stopping during its runs.")
                )
                return False
        if job.is_upkeep:
            return True
        assert job.due is not None
        grace = max(self.gateway.settings.catch_up_hours * 3600, 60)
        missed, fresh = jobs.lateness(job, clock.now().timestamp(), grace)
        since = f"It was due at {job.timing.local(job.due)}, when the gateway was not running."
        with workspace.state.atomic():
            if not fresh or (missed and not job.failures):  # a retry skips times on purpose
                jobs.record(workspace, job, "missed", since)
            if not fresh:
                jobs.move_on(workspace, job)
                outbox.post(workspace, f"Missed {_named(job)}. {since}")
        return fresh

    async def _run(self, workspace: Workspace, job: Job) -> None:
        work, minutes = Work(self.gateway, workspace, job), self.gateway.settings.job_minutes
        jobs.record(workspace, job, "running", "")
        try:
            async with asyncio.timeout(minutes * 60):
                done = await work.do()
        except Exception as error:
            if isinstance(error, TimeoutError):
                error = HomarusError(f"It took over {minutes:g} minutes (gateway.job_minutes).")
            # At the cap the owner has been told, and upkeep only waits.
            if not (isinstance(error, CapError) and job.is_upkeep):
                self._fail(workspace, job, error, work.session)
                return
            done = str(error)
        if work.session and not work.message and job.is_upkeep:
            Transcript(workspace, work.session).path.unlink(missing_ok=True)
            work.session = ""
        where = ""
        with workspace.state.atomic():
            jobs.record(workspace, job, "ok" if done else "silent", done, work.session)
            jobs.move_on(workspace, job)
            if work.message:
                where = outbox.post(workspace, work.message, work.to, private=work.private)
                log.info("Job %s of %s has a message for %s.", job.id, job.agent, where)
        chat = chats.paired(self.home, where)
        if chat and chat.agent == job.agent and chat.private == work.private:
            with contextlib.suppress(FloodError):
                noting = partial(_note_in_chat, workspace, chat, job, work.message)
                self.gateway.in_order(chat.agent, chat.session, noting)

    def _fail(self, workspace: Workspace, job: Job, error: Exception, session: str = "") -> None:
        """Any job of the owner's may be a reminder, so its own words reach them at its time."""
        cause = self.gateway.cause(error)
        is_down = isinstance(error, CapError) or (
            isinstance(error, ModelError) and error.fault in ("passing", "account")
        )
        log.warning("Job %s of %s failed: %s", job.id, job.agent, cause)
        with workspace.state.atomic():
            jobs.record(workspace, job, "failed", cause, session)
            due = jobs.move_on(workspace, job, failed=True, outage=is_down)
            if due is None:
                outbox.post(workspace, f"Gave up {_named(job)}. {cause}")
            elif not job.failures or (is_down and job.is_past_retries):
                chat = chats.paired(self.home, job.deliver)
                to = job.deliver if job.deliver == "inbox" or (chat and chat.private) else ""
                words = "" if job.is_upkeep else f"⏰ {job.text}\n\n"
                again = f"It will be tried again at {job.timing.local(due)}."
                failed = f"Could not run the job {job.id} of {job.agent}. {cause} {again}"
                outbox.post(workspace, words + failed, to)

    def _warn(self, what: str, error: Exception) -> None:
        """Once, since the same fault is met at every tick."""
        if (said := f"{what}: {error}") not in self._said:
            self._said.add(said)
            log.warning("%s: %s", what, self.gateway.cause(error))


async def _note_in_chat(workspace: Workspace, chat: Chat, job: Job, said: str) -> None:
    """So that the agent knows what an answer such as "tell me more" refers to."""
    turn, time = new_id("t"), clock.timestamp()
    Transcript(workspace, chat.session).append(
        Message("user", f"(A scheduled job ran: {job.text})", turn, time, "schedule"),
        Message("assistant", said, turn, time, "schedule"),
        private=chat.private,
    )


def _named(job: Job) -> str:
    return f"the job {job.id} of {job.agent}, “{one_line(job.text)}”"
