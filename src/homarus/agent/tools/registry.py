"""The tools that a run is offered."""

from homarus.agent.run import Run
from homarus.agent.tools import files, home, shell, web
from homarus.agent.tools.mcp import McpServers
from homarus.agent.tools.tool import Tool
from homarus.models.request import Endpoint
from homarus.store.settings import TOOLS, ToolSettings

_BY_NAME = {
    tool.spec.name: tool
    for module in (files, shell, web, home)
    for tool in vars(module).values()
    if isinstance(tool, Tool)
}
LEAN = (
    "read_file", "write_file", "edit_file", "list_dir", "shell", "web_fetch", "recall", "skill",
    "schedule",
)  # fmt: skip
"""For a small model, which reads its prompt slowly and chooses badly among many tools."""


async def for_run(run: Run, mcp: McpServers, endpoint: Endpoint) -> dict[str, Tool]:
    if not endpoint.tools:
        return {}
    disabled = run.workspace.settings(ToolSettings).disabled
    built_in = [_BY_NAME[name] for name in (LEAN if endpoint.small else TOOLS)]
    tools = [*built_in, *await mcp.tools()] if run.private else [t for t in built_in if t.public]
    return {tool.spec.name: tool for tool in tools if tool.spec.name not in disabled}
