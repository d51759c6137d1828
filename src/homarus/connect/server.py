"""The MCP server. Its callers are models, so only the owner's recorded words skip review."""

import contextlib
import dataclasses
from collections.abc import Iterator, Sequence
from pathlib import Path

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations

from homarus.connect import context
from homarus.connect.audience import Audience
from homarus.errors import EXPECTED, HomarusError, explain
from homarus.learning import capture, words, writing
from homarus.learning.proving import Written
from homarus.learning.vouching import vouch
from homarus.lessons import ledger
from homarus.lessons import rules as standing
from homarus.lessons.examples import Example
from homarus.lessons.ledger import Entry
from homarus.lessons.projects import project_of
from homarus.lessons.rules import Rule
from homarus.lessons.scope import of_project
from homarus.lessons.selection import Selection
from homarus.memory import facts
from homarus.memory import why as provenance
from homarus.memory.why import Provenance
from homarus.models.client import Models
from homarus.recall import search as searching
from homarus.skills import listing, matching
from homarus.skills import tool as skill_tool
from homarus.store import queue
from homarus.store.evidence import said_now
from homarus.store.home import Workspace
from homarus.store.prompts import prompt
from homarus.store.queue import Turn
from homarus.store.text import clip
from homarus.store.transcripts import Transcript

MOST_HITS = 50
QUOTABLE_SESSIONS = 10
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
    redact = workspace.home.redact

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
            hits = searching.search(workspace, query, most, asked=False, allows=allows)
        shown = (hit._replace(text=f"{clip(hit.text, HIT_TOKENS)} ({hit.id})") for hit in hits)
        return searching.render(shown) or "Nothing found."

    @adds
    async def remember(text: str, quote: str = "") -> str:
        """Store a lasting fact. `quote`: the user's exact words; without them it awaits review."""
        with _explained():
            said = _quoted(workspace, quote or text)
            told = said and await vouch(Models(workspace), said, "fact", quote or text)
            return told or capture.propose(workspace, "fact", text, said_now("", "mcp")).text

    @server.tool(
        annotations=_ADDS,
        structured_output=False,
        description=prompt(__file__, "correct", language=writing.language()),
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
            said, models = _quoted(workspace, quote or text), Models(workspace)
            told = said and await vouch(models, said, "lesson", quote or text, given, corrected)
            scope, unsaid = of_project(place(folder)[0]), said_now("", "mcp")
            return told or capture.propose(workspace, "rule", text, unsaid, scope, given).text

    @reads
    def rules(task: str = "", folder: str = "") -> str:
        """The user's rules and lessons for a task in a folder (default: the working folder)."""
        with _explained():
            project, path = place(folder)
            chosen = Selection(workspace, task, project, coding=True, from_owner=False, folder=path)
            listed = "\n".join(f"- {rule.text} ({rule.id}, {rule.scope})" for rule in chosen.rules)
            advice = "\n".join(f"- {entry.summary} ({entry.id})" for entry in chosen.advice)
            parts = (listed and f"Rules:\n{listed}", advice and f"Earlier feedback:\n{advice}")
            found = filter(None, (*parts, context.waiting(workspace, project)))
        return redact("\n\n".join(found)) or "No rule applies here."

    @reads
    def why(id: str, folder: str = "") -> str:
        """The user's words and the dates behind a fact, lesson or rule."""
        with _explained():
            return str(_as_seen_by(audience(folder), provenance.why(workspace, id)))

    @reads
    def skills(name: str = "", file: str = "", search: str = "") -> str:
        """List or search the user's skills. With `name`, read one's instructions or a `file`."""
        with _explained():
            if name:
                return redact(skill_tool.run(workspace, name=name, file=file))
            offered = listing.searchable(workspace, private=True)
            found = matching.ranked(workspace, search, offered, 8) if search else offered
        more = ["There are more: use `search`."] if len(found) > SKILLS_LISTED else []
        return "\n".join([*map(listing.line, found[:SKILLS_LISTED]), *more]) or "No skill matches."

    return server


def _as_seen_by(audience: Audience, found: Provenance) -> Provenance:
    """Without personal memory: only entries that are work, and only the words said at this work."""
    if audience.personal:
        return found
    workspace = audience.workspace
    fact = facts.find(workspace, found.id)
    teachings: list[Rule | Entry] = [*standing.all_rules(workspace), *ledger.entries(workspace)]
    scopes = [entry.scope for entry in teachings if entry.id == found.id]
    if scopes:
        is_work = scopes[0].kind != "project" or audience.has(scopes[0])
    else:
        is_work = fact is not None and audience.may_know(fact.scope, fact.topic)
    if not is_work:
        raise HomarusError(f"{found.id} is personal memory, which this client is not given.")
    steps = [
        step
        if audience.heard(step.evidence.source) or step.evidence.quote == found.text
        else step._replace(text=found.text, evidence=step.evidence._replace(quote=""))
        for step in found.steps
    ]
    return dataclasses.replace(found, steps=steps)


def _quoted(workspace: Workspace, quote: str) -> Turn | None:
    """The newest recorded prompt that has these words, unless what it taught was undone."""
    sql = "SELECT session FROM coding_sessions WHERE agent = ? AND turn != '' ORDER BY time DESC"
    undone = queue.hidden_turns(workspace)
    for (name,) in workspace.state.run(sql, workspace.name).fetchall()[:QUOTABLE_SESSIONS]:
        for said, *_ in Transcript(workspace, name).turns():
            if said.turn not in undone and words.find_quote(quote, said.content):
                turn = queue.find(workspace, said.turn, "pending", "parked", "skimmed", "done")
                if turn:
                    return turn._replace(text=said.content)
    return None


@contextlib.contextmanager
def _explained() -> Iterator[None]:
    """The library hides the message of any other error from the caller."""
    try:
        yield
    except EXPECTED as error:
        raise ToolError(explain(error)) from None
