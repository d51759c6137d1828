"""The tools that a run is offered, always in the same order so that the prefix stays cached."""

from homarus.agent.run import Run
from homarus.agent.tools import files, knowledge, message, schedule, shell, web
from homarus.agent.tools.mcp import McpServers
from homarus.agent.tools.tool import Tool, ToolSettings
from homarus.models.providers import Endpoint

BUILT_IN = (
    files.read_file,
    files.write_file,
    files.edit_file,
    files.list_dir,
    files.search_files,
    shell.shell,
    web.web_fetch,
    web.web_search,
    knowledge.recall,
    knowledge.remember,
    knowledge.forget,
    knowledge.skill,
    schedule.schedule,
    message.message,
    knowledge.spawn,
)
LEAN = (
    files.read_file,
    files.write_file,
    files.edit_file,
    files.list_dir,
    shell.shell,
    web.web_fetch,
    knowledge.recall,
    knowledge.skill,
    schedule.schedule,
)
"""For a small model, which reads its prompt slowly and chooses badly among many tools."""


async def for_run(run: Run, mcp: McpServers, endpoint: Endpoint) -> dict[str, Tool]:
    if not endpoint.tools:
        return {}
    disabled = run.workspace.settings(ToolSettings).disabled
    built_in = LEAN if endpoint.small else BUILT_IN
    tools = [*built_in, *await mcp.tools()] if run.private else [t for t in built_in if t.public]
    return {tool.spec.name: tool for tool in tools if tool.spec.name not in disabled}
