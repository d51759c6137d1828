"""How an agent and its gateway are doing. Nothing here downloads, loads or calls a model."""

from contextlib import suppress
from typing import Any

from homarus.errors import HomarusError
from homarus.gateway import client
from homarus.gateway.settings import ChannelSettings
from homarus.health.links import BARREN_INPUTS, links
from homarus.models import usage
from homarus.models.client import Models
from homarus.models.providers import ModelSettings, configured_name
from homarus.recall import index
from homarus.schedule import jobs, outbox
from homarus.store import clock, proposals, queue, records
from homarus.store.home import DEFAULT_AGENT, Home, Workspace
from homarus.store.text import counted

SPEND_DAYS = 30


def status(workspace: Workspace) -> dict[str, Any]:
    """`problems` are what makes `ok` false; `warnings` are only worth knowing."""
    home = workspace.home
    gateway, chain = client.find(home), links(workspace)
    searchable = index.status(workspace)
    cap = workspace.settings(ModelSettings).daily_background_tokens
    background = usage.background_today(workspace)
    channels = _channels(home) if gateway else {}
    compaction = next(iter(records.outcomes(workspace, "compaction")), None)

    problems = [f"The {x['name']} link is broken: {x['error']}" for x in chain if x["broken"]]
    with suppress(HomarusError):  # `doctor` names a model that is set up wrongly
        problems += Models(workspace).refusals()
    problems += _job_problems(home, gateway is not None)
    problems += [f"The {name} channel is down: {e}" for name, e in channels.items() if e != "up"]
    warnings = [
        f"The {link['name']} link has made nothing of its last {link['without_output']} inputs."
        for link in chain
        if link["without_output"] >= BARREN_INPUTS and link["name"] != "skill"
    ]
    if compaction and compaction.error:
        warnings.append(f"The last compaction failed, but kept every turn: {compaction.error}")
    if background >= cap:
        warnings.append(f"Background calls have reached today's cap of {cap:,} tokens.")
    if waiting := outbox.undelivered(home):
        warnings.append(f"{waiting} messages wait for the gateway to deliver them.")
    return {
        "ok": not problems,
        "agent": workspace.name,
        "model": configured_name(workspace) or "embedded",
        "gateway": gateway and {"url": gateway.url, "pid": gateway.pid, "started": gateway.started},
        "channels": channels,
        "pending": queue.count(workspace, "pending"),
        "parked": queue.count(workspace, "parked"),
        "skimmed": queue.count(workspace, "skimmed"),
        "proposals": len(proposals.with_status(workspace)),
        "inbox": len(outbox.inbox(home)),
        "embedder": searchable.embedder,
        "index": {"documents": searchable.documents, "waiting": searchable.waiting},
        "compaction": compaction._asdict() if compaction else None,
        "links": chain,
        "jobs": [jobs.to_json(workspace, job) for job in jobs.of(workspace) if job.due],
        "spend": [spend._asdict() for spend in recent_spend(workspace)],
        "spend_today": [spend._asdict() for spend in usage.totals(workspace, clock.today())],
        "background": {"today": background, "cap": cap},
        "problems": problems,
        "warnings": warnings,
    }


def recent_spend(workspace: Workspace) -> list[usage.Spend]:
    return usage.totals(workspace, clock.days_ago(SPEND_DAYS - 1))


def _job_problems(home: Home, serving: bool) -> list[str]:
    """Of every agent. Upkeep is not expected to run while no gateway does."""
    found, now = [], clock.now().timestamp()
    for workspace in map(home.workspace, home.agents()):
        for job in jobs.of(workspace):
            if job.paused and job.id == "dream" and (waiting := queue.count(workspace, "pending")):
                found.append(
                    f"Dream is paused for {job.agent}, with {counted(waiting, 'turn')} waiting. "
                    f"Use `homarus jobs resume dream --agent {job.agent}`."
                )
            if job.paused or (job.is_upkeep and not serving):
                continue
            name, history = f"The job {job.id} of {job.agent}", jobs.runs(workspace, job.id)
            under_way = serving and bool(history) and history[0].status == "running"
            if job.due and jobs.is_overdue(job, now) and not under_way:
                fix = "Restart the gateway" if serving else "Start `homarus serve`"
                found.append(f"{name} is overdue since {job.timing.local(job.due)}. {fix}.")
            elif job.failures:
                cause = next((run.detail for run in history if run.status == "failed"), "")
                end = "is failing" if job.due else "failed for good (`homarus jobs remove` it)"
                found.append(f"{name} {end}: {cause}")
    return found


def _channels(home: Home) -> dict[str, str]:
    """Each is "up", or else says what is wrong."""
    main = home.workspace(DEFAULT_AGENT)
    names = [name for name, c in home.config.named(ChannelSettings).items() if c.enabled]
    latest = {name: records.outcomes(main, f"channel {name}")[:1] for name in names}
    return {name: last[0].error or "up" for name, last in latest.items() if last}
