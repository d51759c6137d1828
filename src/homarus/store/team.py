"""`shared-context/`: files that every agent reads and only one may write.

The others post to `queue/FILE/AGENT.md`, and the writer's upkeep merges those posts. A file
with no declared writer is the owner's alone. Writes take the home's `write.lock`, which the
system frees when its holder dies.
"""

import re
from pathlib import Path

from homarus.errors import HomarusError
from homarus.language import say
from homarus.store import clock
from homarus.store.disk import read_text
from homarus.store.folders import originals
from homarus.store.home import Home, Workspace
from homarus.store.names import new_id
from homarus.store.settings import TeamSettings
from homarus.text import items
from homarus.text.strings import clip

FEEDBACK_LOG = "FEEDBACK-LOG.md"
LONGEST_POST = 8000


def writers(home: Home) -> dict[str, str]:
    """By file name. An agent's own settings cannot change this."""
    declared = home.config.section(TeamSettings).writers
    return {_checked_name(name): agent for name, agent in declared.items()}


def declare(workspace: Workspace, name: str) -> None:
    """Make this agent the one writer of a file, which is created if need be."""
    home = workspace.home
    home.config.set("team.writers", _checked_name(name), workspace.name)
    with home.transaction(say("Share {}", name)) as files:
        files.edit(home.shared_context / name, lambda text: text or _title(name))


def queue_path(home: Home, name: str, agent: str) -> Path:
    return home.shared_context / "queue" / name.removesuffix(".md") / f"{agent}.md"


def check_writer(workspace: Workspace, path: Path) -> None:
    """Raises unless the path is a file that this agent writes, or a queue file of its own."""
    home, agent = workspace.home, workspace.name
    declared = writers(home)
    for name, writer in declared.items():
        if path == (
            home.shared_context / name if writer == agent else queue_path(home, name, agent)
        ):
            return
    if path.parent == home.shared_context and path.name in declared:
        raise HomarusError(
            'Only {} may write {}. Post to its queue: use the message tool with to="{}".',
            declared[path.name],
            path.name,
            path.name,
        )
    raise HomarusError("{} is shared, and this agent may only read it.", path)


def post(workspace: Workspace, name: str, text: str) -> None:
    """Add to this agent's queue for a shared file."""
    with workspace.transaction(say("Post to {}", name)) as files:
        line = _line(text, "")
        files.edit(queue_path(workspace.home, name, workspace.name), lambda q: items.add(q, line))


def waiting(home: Home, name: str) -> int:
    return sum(len(items.parse(read_text(path))) for path in _queues(home, name))


def merge(workspace: Workspace) -> int:
    """Move the posts for this agent's files into them, each under its author's name."""
    home, merged = workspace.home, 0
    for name, writer in writers(home).items():
        if writer != workspace.name or not waiting(home, name):
            continue
        with workspace.transaction(say("Merge posts into {}", name)) as files:
            lines = []
            for path in _queues(home, name):
                lines += [_line(p.text, path.stem, None) for p in items.parse(files.read(path))]
                files.delete(path)
            if lines:
                target = home.shared_context / name
                files.write(target, items.add(files.read(target) or _title(name), lines, "Posts"))
        merged += len(lines)
    return merged


def add_feedback(home: Home, text: str) -> str:
    """The owner's correction for the whole team. Returns the change's ID."""
    with home.transaction(say("Feedback: {}", text)) as files:
        path, line = home.shared_context / FEEDBACK_LOG, _line(text, "")
        log = files.read(path) or _title(FEEDBACK_LOG)
        files.write(path, items.add(log, line, "From the owner"))
    return files.id


def _line(text: str, author: str, longest: int | None = LONGEST_POST) -> str:
    if not text.strip() or len(text) > (longest or len(text)):
        raise HomarusError("A post needs a text of 1 to {:,} characters.", LONGEST_POST)
    signed = f"[{author}] {text}" if author else text
    return items.render(signed, [("id", new_id("n")), ("date", clock.today())])


def _queues(home: Home, name: str) -> list[Path]:
    found = originals(queue_path(home, name, "any").parent)
    return [path for path in found if path.is_file() and not path.is_symlink()]


def _title(name: str) -> str:
    return f"# {name.removesuffix('.md')}\n"


def _checked_name(name: str) -> str:
    if not re.fullmatch(r"[^\W_][\w -]{0,60}\.md", name):
        raise HomarusError(
            "{!r} cannot name a shared file. Use one like THESIS.md.", clip(name, 20)
        )
    return name
