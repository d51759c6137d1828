"""Finding faults in the settings, the files and the schedule, and mending those that are safe."""

import shutil
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from homarus.agent.context import ContextSettings
from homarus.agent.tools import registry
from homarus.agent.tools.mcp import McpServer
from homarus.agent.tools.tool import ToolSettings
from homarus.connect import checkup
from homarus.errors import EXPECTED, explain
from homarus.gateway import client
from homarus.gateway.channels import kinds
from homarus.gateway.settings import ChannelSettings, GatewaySettings
from homarus.health.links import Link
from homarus.health.status import status
from homarus.learning.settings import DreamSettings, MemorySettings
from homarus.lessons import ledger, projects, rules
from homarus.lessons.report import malformed
from homarus.lessons.scope import named_scopes
from homarus.lessons.settings import LessonSettings
from homarus.memory import wiki
from homarus.models.client import Models
from homarus.models.embedder import RecallSettings
from homarus.models.providers import ModelSettings
from homarus.schedule import chats, heartbeat, jobs, upkeep
from homarus.schedule.heartbeat import HeartbeatSettings
from homarus.skills import catalog
from homarus.skills.settings import SkillSettings
from homarus.store import clock, folders, items, queue, shared
from homarus.store.config import Section
from homarus.store.history import History, trackable_files
from homarus.store.home import Workspace
from homarus.store.text import decode, encoding_remark, read_bytes, slug

AGENT_SETTINGS: tuple[type[Section], ...] = (
    ContextSettings, DreamSettings, HeartbeatSettings, LessonSettings, MemorySettings,
    ModelSettings, RecallSettings, SkillSettings, ToolSettings,
)  # fmt: skip


class Fault(NamedTuple):
    text: str
    serious: bool = True
    mend: Callable[[], object] | None = None
    """Only where it can lose nothing."""


Check = Callable[[Workspace], Iterator[Fault]]


def doctor(workspace: Workspace, *, fix: bool = False) -> dict[str, Any]:
    """`problems` make `ok` false. `fixable` are the findings that `fix` would mend."""
    faults, links = _examine(workspace)
    fixed = []
    if fix:
        mendable = {fault.text: fault.mend for fault in faults if fault.mend}
        for mend in mendable.values():
            mend()
        faults, links = _examine(workspace)
        fixed = [text for text in mendable if all(fault.text != text for fault in faults)]
    problems = [fault.text for fault in faults if fault.serious]
    return {
        "ok": not problems,
        "links": links,
        "problems": problems,
        "warnings": [fault.text for fault in faults if not fault.serious],
        "fixable": [fault.text for fault in faults if fault.mend],
        "fixed": fixed,
    }


def _examine(workspace: Workspace) -> tuple[list[Fault], list[Link]]:
    """The faults that the checks and `status` find, and the links that `status` read."""
    faults: list[Fault] = []
    for check in CHECKS:
        try:
            for fault in check(workspace):  # those before an error are kept
                faults.append(fault)
        except EXPECTED as error:
            faults.append(Fault(explain(error)))
    try:
        report = status(workspace)
    except EXPECTED as error:
        report = {"links": [], "problems": [explain(error)], "warnings": []}
    if any(link["name"] == "wiki" and link["backlog"] for link in report["links"]):
        compile_pages = partial(wiki.compile_pages, workspace)
        faults.append(Fault("The wiki lags behind the facts.", False, compile_pages))
    faults += map(Fault, report["problems"])
    faults += (Fault(text, False) for text in report["warnings"])
    return list({fault.text: fault for fault in faults}.values()), report["links"]


def _failures(*attempts: Callable[[], object]) -> Iterator[Fault]:
    for attempt in attempts:
        try:
            attempt()
        except EXPECTED as error:
            yield Fault(explain(error))


def _settings(workspace: Workspace) -> Iterator[Fault]:
    home, config = workspace.home, workspace.home.config
    yield from _failures(partial(config.section, GatewaySettings))
    for agent in map(home.workspace, home.agents()):
        yield from _failures(
            *(partial(agent.settings, kind) for kind in AGENT_SETTINGS),
            partial(config.named, McpServer, agent.name),
            Models(agent).endpoint,
            partial(Models(agent).endpoint, background=True),
            partial(_check_heartbeat, agent),
        )
    own = {McpServer.SECTION, *(kind.SECTION for kind in AGENT_SETTINGS)}
    for name, tables in config.tables().get("agents", {}).items():
        if name not in home.agents():
            yield Fault(f"{config.path} has settings for {name!r}, which is no agent.", False)
        for section in sorted(set(tables) - own) if isinstance(tables, dict) else ():
            yield Fault(f"In {config.path}, agents.{name}.{section} is not an agent's section.")
    built_in = {tool.spec.name for tool in registry.BUILT_IN}
    for name in workspace.settings(ToolSettings).disabled:
        if name not in built_in and not name.startswith("mcp_"):
            yield Fault(f"tools.disabled names {name!r}, which is no tool.")


def _check_heartbeat(workspace: Workspace) -> None:
    settings = workspace.settings(HeartbeatSettings)
    settings.timing(clock.now())
    settings.is_active(clock.now())
    if settings.deliver not in ("", "inbox"):
        chats.find(workspace.home, settings.deliver)


def _channels(workspace: Workspace) -> Iterator[Fault]:
    for name, settings in workspace.home.config.named(ChannelSettings).items():
        if settings.enabled:
            yield from _failures(partial(kinds.credentials, workspace.home, name))


def _team(workspace: Workspace) -> Iterator[Fault]:
    for name, writer in shared.writers(workspace.home).items():
        if writer not in workspace.home.agents():
            yield Fault(f"team.writers gives {name} to {writer!r}, which is no agent.")


def _files(workspace: Workspace) -> Iterator[Fault]:
    home = workspace.home
    yield from _failures(partial(folders.check_links, home.root))
    if unfinished := History(home.root).unfinished():
        yield Fault(unfinished)
    for path in sorted(home.root / name for name in trackable_files(home.root)):
        if folders.is_conflicted_copy(path):
            yield Fault(
                f"{path} is a conflicted copy, and is not read. "
                "Move what you need into the real file, and delete it."
            )
        elif path.suffix in (".md", ".jsonl"):
            yield from _text_file(path)
    for path, mode in ((home.root, 0o700), (home.config.env_path, 0o600)):
        if path.exists() and path.stat().st_mode & 0o077:
            yield Fault(f"Other users can open {path}.", True, partial(path.chmod, mode))
    if (verdict := home.state.run("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
        yield Fault(f"{home.state.path} is damaged ({verdict}). Restore it from a backup.")


def _text_file(path: Path) -> Iterator[Fault]:
    try:
        document = decode(read_bytes(path) or b"", path)
    except EXPECTED as error:
        yield Fault(explain(error))
        return
    if remark := encoding_remark(document):
        yield Fault(remark, False)
    if marker := items.MERGE_MARKER.search(document.text):
        line = document.text.count("\n", 0, marker.start()) + 1
        yield Fault(f"{path} has merge conflict markers, from line {line}. Keep what is right.")


def _skills(workspace: Workspace) -> Iterator[Fault]:
    yield from map(Fault, catalog.problems(workspace))


def _lessons(workspace: Workspace) -> Iterator[Fault]:
    yield from map(Fault, malformed(ledger.entries(workspace), rules.all_rules(workspace)))


def _projects(workspace: Workspace) -> Iterator[Fault]:
    """Rules that were given by name may have gone to the wrong one of two namesakes."""
    named = {scope.name for scope in named_scopes(workspace, "project")}
    seen = projects.folders_of(workspace)
    for folder, project in seen.items():
        name = slug(folder.name)
        if project not in named and name in named and name in seen.values():
            owner = next(other for other, known in seen.items() if known == name)
            yield Fault(
                f"The rules and facts of the project {name} apply in {owner}, and not in {folder}. "
                f"If they should, run `homarus project {name}` there.",
                False,
            )


def _learning(workspace: Workspace) -> Iterator[Fault]:
    if parked := queue.count(workspace, "parked"):
        retry = partial(queue.retry_parked, workspace)
        yield Fault(f"{parked} parked turns can go back into the queue.", False, retry)


def _schedule(workspace: Workspace) -> Iterator[Fault]:
    stored = {job.id for job in jobs.of(workspace) if job.is_upkeep and job.due}
    if stored or client.find(workspace.home):
        for name in sorted(upkeep.wanted(workspace).keys() - stored):
            repair = partial(upkeep.repair, workspace)
            yield Fault(f"The upkeep job {name} is missing.", False, repair)


def _heartbeat(workspace: Workspace) -> Iterator[Fault]:
    endpoint = Models(workspace).endpoint(background=True)
    if heartbeat.checklist(workspace) and not endpoint.tools:
        blind = f"{endpoint.label} cannot call tools, so the heartbeat can look nothing up."
        yield Fault(blind, False)


def _sandbox(workspace: Workspace) -> Iterator[Fault]:
    if workspace.settings(ToolSettings).sandbox and not shutil.which("bwrap"):
        yield Fault("Approved commands run unsandboxed, as bubblewrap is not installed.", False)


def _coding(workspace: Workspace) -> Iterator[Fault]:
    yield from map(Fault._make, checkup.findings(workspace))


CHECKS: list[Check] = [
    _settings, _channels, _team, _files, _skills, _lessons, _projects, _learning, _schedule,
    _heartbeat, _sandbox, _coding,
]  # fmt: skip
