"""The jobs that are a turn of the agent's: the owner's own, and the heartbeat."""

import re
from dataclasses import dataclass

from homarus.agent.conversation import Agent
from homarus.agent.events import fallback_line
from homarus.errors import HomarusError
from homarus.language import say
from homarus.models import usage
from homarus.models.client import Models
from homarus.models.request import ModelError
from homarus.schedule import heartbeat
from homarus.schedule.attempts import Attempt
from homarus.store import clock, records
from homarus.store.names import new_id
from homarus.store.settings import HeartbeatSettings
from homarus.text.prompts import prompt

SAME_ALERT_SECONDS = 86400
_REMINDER = re.compile(r"(?i)(?:please )?remind(?:er)?\b|(?:请|记得)?提醒")


@dataclass
class Alert:
    needs_attention: bool


async def run_errand(agent: Agent, attempt: Attempt) -> str:
    """What to deliver. Empty if there is nothing to say."""
    return await (_heartbeat if attempt.job.is_upkeep else _owners_job)(agent, attempt)


async def is_all_clear(models: Models, remark: str) -> bool:
    """Words beside the mark may be an alert. They go only if a capable model finds none."""
    if not models.is_capable():
        return False
    try:
        alert = await models.finishing().ask("heartbeat", prompt(__file__, "alert"), remark, Alert)
    except ModelError:
        return False
    return not alert.needs_attention


async def _owners_job(agent: Agent, attempt: Attempt) -> str:
    job = attempt.job
    attempt.address(job.deliver)
    is_reminder, plain = _REMINDER.match(job.text), f"⏰ {job.text}"
    try:
        # A small model may refuse or garble a reminder, so its own words are sent.
        if is_reminder and Models(agent.workspace).endpoint(background=True).small:
            return plain
        return await _ask(agent, attempt, prompt(__file__, "job", text=job.text), "job")
    except HomarusError:
        if is_reminder:
            return plain
        raise


async def _heartbeat(agent: Agent, attempt: Attempt) -> str:
    workspace, now = agent.workspace, clock.now()
    settings, checklist = workspace.settings(HeartbeatSettings), heartbeat.checklist(workspace)
    if not (
        heartbeat.timing_of(settings, now) and checklist and heartbeat.is_active(settings, now)
    ):
        return ""
    attempt.address(settings.deliver)
    asking = prompt(__file__, "heartbeat", checklist=checklist)
    alert = await _ask(agent, attempt, asking, "heartbeat")
    endpoint = Models(workspace).endpoint(background=True)
    if not (alert or endpoint.tools):  # it has looked at nothing, so its all-clear is worthless
        alert = say("The heartbeat checked nothing, as {} cannot call tools.", endpoint.label)
    key = f"alert {workspace.name} {alert}"
    return alert if alert and records.first_sight(agent.home, key, SAME_ALERT_SECONDS) else ""


async def _ask(agent: Agent, attempt: Attempt, text: str, purpose: str) -> str:
    """One turn with no history, which knows only what its readers may know."""
    usage.check_cap(agent.workspace)
    attempt.session = new_id(purpose)
    folder = agent.workspace.work_folder()
    conversation = agent.conversation(attempt.session, folder=folder, private=attempt.private)
    conversation.reply_to = "" if attempt.to == "inbox" else attempt.to
    await conversation.models.download(background=True)
    answer = await conversation.send(text, origin="schedule", purpose=purpose)
    if conversation.transcript.live()[1][-1].failed:
        raise HomarusError(answer.text)
    said, is_marked = heartbeat.without_mark(answer.text)
    if not said or (is_marked and await is_all_clear(conversation.models, said)):
        return ""
    return said + fallback_line(answer.notes)
