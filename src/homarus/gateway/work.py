"""What each kind of job does when its time has come."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from homarus.errors import HomarusError
from homarus.gateway import seen
from homarus.gateway.core import Gateway, download
from homarus.learning import receipts, upkeep
from homarus.learning.dream import dream, has_work
from homarus.memory import facts, wiki
from homarus.models import usage
from homarus.models.client import Models
from homarus.models.request import ModelError
from homarus.recall import index
from homarus.schedule import chats, heartbeat, jobs
from homarus.schedule.heartbeat import HeartbeatSettings
from homarus.schedule.jobs import Job
from homarus.store import clock, files, proposals, shared
from homarus.store.home import Workspace
from homarus.store.prompts import prompt
from homarus.store.text import new_id, stamp

SAME_ALERT_SECONDS = 86400
_REMINDER = re.compile(r"(?i)(?:please )?remind(?:er)?\b|(?:请|记得)?提醒")


@dataclass
class Work:
    gateway: Gateway
    workspace: Workspace
    job: Job
    session: str = ""
    """The transcript of the run, if it has one."""
    message: str = ""
    """What to deliver."""
    to: str = ""
    private: bool = True

    async def do(self) -> str:
        """What it did, for the history. Empty if there was nothing to do or to say."""
        return await (UPKEEP[self.job.id] if self.job.is_upkeep else _owners_job)(self)

    def address(self, deliver: str) -> None:
        chat = None if deliver in ("", "inbox") else chats.find(self.gateway.home, deliver)
        self.to, self.private = (chat.address, chat.private) if chat else (deliver, True)

    async def ask(self, text: str, purpose: str) -> str:
        """One turn with no history, which knows only what its readers may know."""
        usage.check_cap(self.workspace)
        self.session = new_id(purpose)
        conversation = self.gateway.conversation(self.job.agent, self.session, private=self.private)
        conversation.reply_to = "" if self.to == "inbox" else self.to
        await download(conversation.models, background=True)
        answer = await conversation.send(text, origin="schedule", purpose=purpose)
        if conversation.transcript.live()[1][-1].failed:
            raise HomarusError(answer.text)
        said, is_marked = heartbeat.without_mark(answer.text)
        return "" if said and is_marked and await is_all_clear(conversation.models, said) else said


@dataclass
class Verdict:
    needs_attention: bool


async def is_all_clear(models: Models, remark: str) -> bool:
    """Words beside the mark may be an alert. They go only if a capable model finds none."""
    if not models.is_capable():
        return False
    try:
        verdict = await models.finishing().ask(
            "heartbeat", prompt(__file__, "alert"), remark, Verdict
        )
    except ModelError:
        return False
    return not verdict.needs_attention


async def _owners_job(work: Work) -> str:
    job = work.job
    work.address(job.deliver)
    is_reminder, plain = _REMINDER.match(job.text), f"⏰ {job.text}"
    try:
        # A small model may refuse or garble a reminder, so its own words are sent.
        if is_reminder and Models(work.workspace).endpoint(background=True).small:
            work.message = plain
        else:
            work.message = await work.ask(prompt(__file__, "job", text=job.text), "job")
    except HomarusError:
        if not is_reminder:
            raise
        work.message = plain
    return work.message


async def _heartbeat(work: Work) -> str:
    settings = work.workspace.settings(HeartbeatSettings)
    checklist = heartbeat.checklist(work.workspace)
    if not (settings.timing(clock.now()) and checklist and settings.is_active(clock.now())):
        return ""
    asking = prompt(__file__, "heartbeat", checklist=checklist)
    work.address(settings.deliver)
    alert = await work.ask(asking, "heartbeat")
    endpoint = Models(work.workspace).endpoint(background=True)
    if not (alert or endpoint.tools):  # it has looked at nothing, so its all-clear is worthless
        alert = f"The heartbeat checked nothing, as {endpoint.label} cannot call tools."
    key = f"alert {work.job.agent} {alert}"
    if alert and seen.first_sight(work.gateway.home, key, SAME_ALERT_SECONDS):
        work.message = alert
    return work.message


async def _dream(work: Work) -> str:
    if not await asyncio.to_thread(has_work, work.workspace):
        return ""
    await download(Models(work.workspace), background=True)
    try:
        run = await dream(work.workspace)
    except files.BusyError:  # the owner has started one
        return ""
    # The history of the job has them all, but these may need an answer or an undo.
    receipts.hold(work.workspace, (r for r in run.receipts if r.id or not r.change))
    if run.error:
        raise HomarusError(run.error)
    return str(run)


async def _wiki(work: Work) -> str:
    """Compiling may load the embedder, so it waits for changed facts, or for a new month."""
    workspace = work.workspace
    done = [receipt.text for receipt in await asyncio.to_thread(upkeep.retire_expired, workspace)]
    stamps = map(stamp, sorted({fact.path for fact in facts.all_facts(workspace)}))
    note, sources = f"wiki-sources:{workspace.name}", " ".join([*stamps, clock.today()[:7]])
    if workspace.state.note(note) != sources:
        if change := await asyncio.to_thread(wiki.compile_pages, workspace):
            done.append(f"Updated the wiki ({change})")
        workspace.state.set_note(note, sources)
    return "\n".join(done)


async def _index(work: Work) -> str:
    await asyncio.to_thread(index.sync, work.workspace)
    return ""


async def _archive(work: Work) -> str:
    await asyncio.to_thread(upkeep.tidy, work.workspace)
    jobs.drop_finished(work.workspace)
    seen.prune(work.gateway.home)
    return ""


async def _review(work: Work) -> str:
    if waiting := len(proposals.with_status(work.workspace)):
        work.message = (
            f"Proposals that await your decision: {waiting}. "
            f"See /review, or `homarus review --agent {work.job.agent}`."
        )
    return work.message


async def _merge(work: Work) -> str:
    merged = await asyncio.to_thread(shared.merge, work.workspace)
    return f"Merged {merged} posts." if merged else ""


UPKEEP: dict[str, Callable[[Work], Awaitable[str]]] = {
    "heartbeat": _heartbeat,
    "dream": _dream,
    "wiki": _wiki,
    "index": _index,
    "archive": _archive,
    "review": _review,
    "merge": _merge,
}
