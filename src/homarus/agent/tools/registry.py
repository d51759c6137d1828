"""The tools that a run is offered, always in the same order so that the prefix stays cached."""

from homarus.agent.run import Run
from homarus.agent.tools import files, knowledge, message, schedule, shell, web
from homarus.agent.tools.mcp import McpServers
from homarus.agent.tools.tool import Tool, ToolSettings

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


async def for_run(run: Run, mcp: McpServers) -> dict[str, Tool]:
    disabled = run.workspace.settings(ToolSettings).disabled
    tools = [*BUILT_IN, *await mcp.tools()] if run.private else [t for t in BUILT_IN if t.public]
    return {tool.spec.name: tool for tool in tools if tool.spec.name not in disabled}
