"""One attempt at a job: what an outage left behind, and what follows success and failure."""

from dataclasses import dataclass

from homarus.errors import EXPECTED, HomarusError, explain, log
from homarus.language import say
from homarus.models.request import DOWN, CapError, ModelError
from homarus.schedule import chats, outbox
from homarus.schedule.chats import Chat
from homarus.schedule.jobs import Job, lateness, move_on, record, runs
from homarus.store import clock
from homarus.store.home import Home, Workspace
from homarus.store.messages import Message
from homarus.store.names import new_id
from homarus.store.transcripts import Transcript
from homarus.text.strings import one_line

MOST_INTERRUPTIONS = 3


def settle_interrupted(home: Home) -> None:
    """At a gateway's start, when no run can be under way."""
    sql = "UPDATE job_runs SET status = 'interrupted', detail = ? WHERE status = 'running'"
    home.state.run(sql, say("The gateway stopped during this run."))


@dataclass
class Attempt:
    workspace: Workspace
    job: Job
    session: str = ""
    """The transcript of the run, if it has one."""
    message: str = ""
    """What to deliver."""
    to: str = ""
    private: bool = True

    def address(self, deliver: str) -> None:
        chat = None if deliver in ("", "inbox") else chats.find(self.workspace.home, deliver)
        self.to, self.private = (chat.address, chat.private) if chat else (deliver, True)

    def begin(self, catch_up_hours: float) -> bool:
        """Settle what an outage left behind. False if the job is not to run now."""
        workspace, job = self.workspace, self.job
        earlier = [run.status for run in runs(workspace, job.id)]
        if earlier[:MOST_INTERRUPTIONS] == ["interrupted"] * MOST_INTERRUPTIONS:
            self.fail(HomarusError("The gateway keeps stopping during its runs."))
            return False
        if not (job.is_upkeep or self._is_still_wanted(max(catch_up_hours * 3600, 60))):
            return False
        record(workspace, job, "running", "")
        return True

    def succeed(self, done: str) -> Chat | None:
        """Returns the agent's own chat that the message goes to, if it goes to one."""
        workspace, job, where = self.workspace, self.job, ""
        if self.session and not self.message and job.is_upkeep:
            Transcript(workspace, self.session).path.unlink(missing_ok=True)
            self.session = ""
        with workspace.state.atomic():
            record(workspace, job, "ok" if done else "silent", done, self.session)
            move_on(workspace, job)
            outbox.take_back_failures(workspace, job.id)
            if self.message:
                where = outbox.post(workspace, self.message, self.to, private=self.private)
                log.info("Job %s of %s has a message for %s.", job.id, job.agent, where)
        chat = chats.paired(workspace.home, where)
        return chat if chat and (chat.agent, chat.private) == (job.agent, self.private) else None

    def fail(self, error: Exception) -> None:
        """Any job of the owner's may be a reminder, so its own words reach them at its time."""
        workspace, job = self.workspace, self.job
        if isinstance(error, CapError) and job.is_upkeep:  # the owner has been told, and it waits
            self.succeed(str(error))
            return
        cause = workspace.home.redact(explain(error))
        is_down = isinstance(error, CapError) or (
            isinstance(error, ModelError) and error.fault in DOWN
        )
        bug = None if isinstance(error, EXPECTED) else error
        log.warning(say("Job {} of {} failed: {}", job.id, job.agent, cause), exc_info=bug)
        with workspace.state.atomic():
            record(workspace, job, "failed", cause, self.session)
            due = move_on(workspace, job, failed=True, outage=is_down)
            if due is None:
                told = say(
                    "Gave up the job {} of {}, “{}”. {}", *_named(job), cause, about=job.text
                )
                outbox.post(workspace, told, failing_job=job.id)
            elif not job.failures or (is_down and job.is_past_retries):
                chat = chats.paired(workspace.home, job.deliver)
                to = job.deliver if job.deliver == "inbox" or (chat and chat.private) else ""
                failed = say(
                    "Could not run the job {} of {}. {} It will be tried again at {}.",
                    *(job.id, job.agent, cause, job.timing.local(due)),
                    about=job.text,
                )
                told = failed if job.is_upkeep else f"⏰ {job.text}\n\n{failed}"
                outbox.post(workspace, told, to, failing_job=job.id)

    async def note_in(self, chat: Chat) -> None:
        """So that the agent knows what an answer such as "tell me more" refers to."""
        turn, time = new_id("t"), clock.timestamp()
        Transcript(self.workspace, chat.session).append(
            Message("user", f"(A scheduled job ran: {self.job.text})", turn, time, "schedule"),
            Message("assistant", self.message, turn, time, "schedule"),
            private=chat.private,
        )

    def _is_still_wanted(self, grace: float) -> bool:
        workspace, job = self.workspace, self.job
        assert job.due is not None
        missed, fresh = lateness(job, clock.now().timestamp(), grace)
        due = job.timing.local(job.due)
        since = say("It was due at {}, when the gateway was not running.", due, about=job.text)
        with workspace.state.atomic():
            if not fresh or (missed and not job.failures):  # a retry skips times on purpose
                record(workspace, job, "missed", since)
            if not fresh:
                move_on(workspace, job)
                told = say("Missed the job {} of {}, “{}”. {}", *_named(job), since, about=job.text)
                outbox.post(workspace, told)
        return fresh


def _named(job: Job) -> tuple[str, str, str]:
    return job.id, job.agent, one_line(job.text)
