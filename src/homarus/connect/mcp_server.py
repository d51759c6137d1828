"""The MCP server. Its callers are models, so only the owner's recorded words skip review."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations

from homarus import commands
from homarus.coding.context import Audience
from homarus.errors import EXPECTED, explain
from homarus.learning import check_writer
from homarus.learning.proofs import Written
from homarus.lessons.examples import Example
from homarus.lessons.projects import project_of
from homarus.recall.hits import render
from homarus.skills import listing
from homarus.store.home import Workspace
from homarus.text.prompts import prompt
from homarus.text.strings import clip

MOST_HITS = 50
HIT_TOKENS = 400
SKILLS_LISTED = 50
INSTRUCTIONS = "The user's memory, rules and skills, shared by all of their agents."

_READS = ToolAnnotations(read_only_hint=True, open_world_hint=False)
_ADDS = ToolAnnotations(read_only_hint=False, destructive_hint=False, open_world_hint=False)


def build(
    workspace: Workspace, working_folder: Path | None, *, personal: bool = False
) -> MCPServer:
    """Over HTTP there is no working folder, and a call names its own."""
    server: MCPServer = MCPServer("homarus", instructions=INSTRUCTIONS, log_level=None)
    reads = server.tool(annotations=_READS, structured_output=False)
    adds = server.tool(annotations=_ADDS, structured_output=False)

    def place(folder: str) -> tuple[str, Path | None]:
        path = Path(folder).expanduser().resolve() if folder else working_folder
        return project_of(path, workspace) if path else "", path

    def audience(folder: str = "") -> Audience:
        """With a working folder, no call can ask for the memory of another."""
        if working_folder:
            own = Audience.at(workspace, working_folder)
            return own._replace(personal=personal or own.personal)
        return Audience(workspace, place(folder)[0], personal)

    @reads
    def recall(query: str, limit: int = 10, folder: str = "") -> str:
        """Search the user's memory, notes and past conversations. Each line ends in an ID."""
        with _explained():
            reader, most = audience(folder), min(max(limit, 1), MOST_HITS)
            allows = None if reader.personal else reader.may_see
            hits = commands.memory.recall(workspace, query, most, asked=False, allows=allows).value
        shown = (hit._replace(text=f"{clip(hit.text, HIT_TOKENS)} ({hit.id})") for hit in hits)
        return render(shown) or "Nothing found."

    @adds
    async def remember(text: str, quote: str = "") -> str:
        """Store a lasting fact. `quote`: the user's exact words; without them it awaits review."""
        with _explained():
            return (await commands.clients.teach(workspace, "fact", text, quote)).text

    @server.tool(
        annotations=_ADDS,
        structured_output=False,
        description=prompt(__file__, "correct", language=check_writer.language()),
    )
    async def correct(
        text: str,
        quote: str = "",
        folder: str = "",
        checks: Sequence[str] = (),
        breaks: Sequence[Example] = (),
        keeps: Sequence[Example] = (),
        corrected: str = "",
        enforced: str = "",
        unchecked: str = "",
    ) -> str:
        written = Written(1, [*checks], [*breaks], [*keeps], 0, enforced, unchecked)
        given = written if checks else None
        with _explained():
            taught = await commands.clients.teach(
                workspace,
                "lesson",
                text,
                quote,
                project=place(folder)[0],
                written=given,
                corrected=corrected,
            )
        return taught.text

    @reads
    def rules(task: str = "", folder: str = "") -> str:
        """The user's rules and lessons for a task in a folder (default: the working folder)."""
        with _explained():
            return commands.clients.rules_for(workspace, task, *place(folder)).text

    @reads
    def why(id: str, folder: str = "") -> str:
        """The user's words and the dates behind a fact, lesson or rule."""
        with _explained():
            return commands.memory.why(workspace, id, audience(folder)).text

    @reads
    def skills(name: str = "", file: str = "", search: str = "") -> str:
        """List or search the user's skills. With `name`, read one's instructions or a `file`."""
        with _explained():
            if name:
                return workspace.home.redact(commands.skills.load_skill(workspace, name, file).text)
            found = commands.skills.find_skills(workspace, search).value
        more = ["There are more: use `search`."] if len(found) > SKILLS_LISTED else []
        return "\n".join([*map(listing.line, found[:SKILLS_LISTED]), *more]) or "No skill matches."

    return server


@contextlib.contextmanager
def _explained() -> Iterator[None]:
    """The library hides the message of any other error from the caller."""
    try:
        yield
    except EXPECTED as error:
        raise ToolError(explain(error)) from None
