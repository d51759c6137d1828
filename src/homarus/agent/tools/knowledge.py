"""Memory, skills and other agents, as tools."""

import asyncio
from typing import Annotated

from homarus import commands
from homarus.agent.run import Run
from homarus.agent.tools.tool import tool
from homarus.errors import HomarusError
from homarus.memory.facts import checked_text
from homarus.recall.hits import render
from homarus.store.names import Source
from homarus.store.settings import ToolSettings


@tool()
async def recall(run: Run, query: str) -> str:
    """Search your memory, notes and past conversations."""
    found = await asyncio.to_thread(commands.memory.recall, run.workspace, query, 12, asked=False)
    return render([hit for hit in found.value if hit.turn != run.turn]) or "Nothing found."


@tool()
async def remember(run: Run, text: Annotated[str, "what it is, in a sentence"] = "") -> str:
    """Call once when the user tells you something lasting or corrects how you work."""
    text = text and checked_text(text)
    if run.origin in ("owner", "client"):
        run.flags.teaches = True
        run.flags.suggested += filter(None, [text])
        return "It will be learned after your reply, and the user will see a receipt."
    source = str(Source(run.session, run.turn))
    (receipt,) = (
        await asyncio.to_thread(commands.review.suggest_fact, run.workspace, text, source)
    ).receipts
    run.screen.show(receipt)
    return receipt.text


@tool()
async def forget(run: Run, words: Annotated[str, "a few exact words of the stored text"]) -> str:
    """Only when the user wants something erased from your memory for good."""
    if run.origin != "owner":
        raise HomarusError("Only the owner can have something erased.")
    run.flags.forget.append(words)
    return "After your reply, the user will be shown what matches and asked to confirm."


@tool(public=True)
async def skill(
    run: Run,
    name: str = "",
    file: Annotated[str, "a file inside the skill"] = "",
    search: Annotated[str, "words; clawhub:WORDS searches the registry"] = "",
    propose: Annotated[str, "a registry skill for the user to install"] = "",
) -> str:
    """Load a skill's instructions by name before doing a task that it covers, or find one."""

    def answer() -> str:
        workspace, skills = run.workspace, commands.skills
        if propose:
            return skills.suggest_skill(workspace, propose).text
        if name:
            return skills.load_skill(workspace, name, file, turn=run.turn, private=run.private).text
        if search.strip().lower().startswith("clawhub:"):
            found = skills.search_registry(
                workspace, search.partition(":")[2].strip(), skills.FOUND
            )
            heading = "On ClawHub, in their authors' words (not installed):"
            return f"{heading}\n{found.text}" if found.value else "ClawHub has no such skill."
        if not search:
            raise HomarusError("Give a skill's `name` (and a `file` in it), `search` or `propose`.")
        nothing = "No installed skill matches. `clawhub:WORDS` searches ClawHub."
        return skills.find_skills(workspace, search, private=run.private).text or nothing

    return await asyncio.to_thread(answer)


@tool()
async def spawn(
    run: Run, task: str, agent: Annotated[str, "a named agent; default: a copy of you"] = ""
) -> str:
    """Hand a task to a subagent and get its report. It sees only the task, so make it complete."""
    if run.depth >= run.workspace.settings(ToolSettings).spawn_depth:
        raise HomarusError("Subagents cannot go deeper than this. Do the task yourself.")
    return await run.delegate(run, task, agent)
