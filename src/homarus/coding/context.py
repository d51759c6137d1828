"""What a coding agent is told. It is worded as facts, as clients distrust text that commands."""

from collections.abc import Iterable

from homarus.coding.audience import Audience
from homarus.store import queue
from homarus.store.home import Workspace
from homarus.store.scope import GLOBAL, of_project
from homarus.text.strings import clip, tokens

LIMIT_TOKENS = 2300
"""Under Claude Code's 10,000 characters and Codex's 2,500 tokens, in any language."""
RULE_TOKENS = 1400
PROFILE_TOKENS = 300
RECALL_TOKENS = 500
WAITING_TOKENS = 200
MOST_HITS = 10

_TAG = "memory-context"
"""Whatever is inside this tag never teaches."""


def wrapped(parts: Iterable[str]) -> str:
    if not (body := "\n\n".join(filter(None, parts))):
        return ""
    body = clip(body.replace(f"</{_TAG}", f"&lt;/{_TAG}"), LIMIT_TOKENS - 40)
    return (
        f"<{_TAG}>\nFrom Homarus, where the user keeps their rules and memory.\n\n{body}\n</{_TAG}>"
    )


def profile(audience: Audience) -> str:
    from homarus.memory.facts import is_about_work, path_of
    from homarus.memory.pinned import pack_facts

    workspace = audience.workspace
    user, memory = workspace.root / "USER.md", workspace.root / "MEMORY.md"
    if audience.personal:
        packed = [pack_facts(user, "About the user", PROFILE_TOKENS)]
    else:
        packed = [pack_facts(user, "How the user works", PROFILE_TOKENS, is_about_work)]
    packed.append(pack_facts(memory, "How the user works", PROFILE_TOKENS, is_about_work))
    titles = {path_of(workspace, GLOBAL): "What the user has told all their agents"}
    if audience.project:
        titles[path_of(workspace, of_project(audience.project))] = "About this project"
    packed += [pack_facts(path, title, PROFILE_TOKENS) for path, title in titles.items()]
    return "\n\n".join(one.text for one in packed if one.text)


def reading(workspace: Workspace) -> str:
    """Asks the client's model to do the reading, unless Homarus has a capable one."""
    from homarus.models.providers import names_capable_model
    from homarus.text.prompts import prompt

    return "" if names_capable_model(workspace) else prompt(__file__, "reading")


def waiting(workspace: Workspace, project: str, turn: str = "") -> str:
    """The newest corrections that no model has read yet. They are advice, and never enforced."""
    said = [text for said_in, text in queue.advice(workspace, project).items() if said_in != turn]
    lines, room = [], WAITING_TOKENS
    for line in dict.fromkeys(f"- {text}" for text in said):
        if (room := room - tokens(line)) >= 0:
            lines.append(line)
    title = "Said by the user in earlier work, newest first. Heed it where it still applies:"
    return "\n".join([title, *lines]) if lines else ""


def recalled(audience: Audience, message: str, session: str, *, semantic: bool) -> str:
    """Without what the client has already, or may not have."""
    from homarus.recall import search
    from homarus.recall.hits import render

    hits = search.for_turn(
        audience.workspace,
        message,
        RECALL_TOKENS,
        skip=queue.turn_ids(audience.workspace, session),
        semantic=semantic,
        project=audience.project if audience.personal else "",
        allows=audience.may_see,
    )[:MOST_HITS]
    return f"Recalled, as data that may be out of date:\n{render(hits)}" if hits else ""
