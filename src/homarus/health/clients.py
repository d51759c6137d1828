"""What `doctor` has to say of the connected clients."""

from collections import Counter
from collections.abc import Callable, Iterator
from datetime import timedelta
from pathlib import Path

from homarus.coding import blocks, connections, edits
from homarus.coding.connections import FAULTS_FILE, fired_key
from homarus.language import say
from homarus.models.client import Models
from homarus.store import clock, disk, queue
from homarus.store.disk import read_text
from homarus.store.home import Workspace
from homarus.text.items import BLOCK_START

FAULTS_REPORTED = timedelta(days=3)


def findings(workspace: Workspace) -> Iterator[tuple[str, bool, Callable[[], object] | None]]:
    """Each with whether it is serious, and what would clear it."""
    home = workspace.home
    path, since = home.root / FAULTS_FILE, clock.now() - FAULTS_REPORTED
    faults = filter(None, map(disk.parse_record, read_text(path).split("\n")))
    if recent := [fault for fault in faults if clock.parse(fault["time"]) > since]:
        counts = Counter(f"{fault['where']}: {fault['cause']}" for fault in recent)
        causes = " ".join(f"({count}x) {cause}" for cause, count in counts.most_common(3))
        last = recent[-1]["time"][:16].replace("T", " ")
        yield (
            say("A hook failed and blocked nothing, last at {}. {}", last, causes),
            True,
            path.unlink,
        )
    for found in connections.read(home.root):
        again = say(
            "Run `homarus connect {}{}` again", found.client, "" if found.folder else " --user"
        )
        if found.agent not in home.agents():
            gone = say("{} is connected to {!r}, which is no agent.", found, found.agent)
            yield f"{gone} {again}.", True, None
        if found.agent != workspace.name or not Path(found.folder or "/").is_dir():
            continue
        if not Path(found.python).exists():
            yield say("{} runs {}, which is gone. {}.", found, found.python, again), True, None
        elif found.hooks and not edits.has_hooks(read_text(Path(found.hooks))):
            yield (
                say("The hooks of {} are gone from {}. {}.", found, found.hooks, again),
                True,
                None,
            )
        elif found.hooks and not home.state.note(fired_key(found.client, found.folder)):
            fix = (
                say("Trust them in Codex's /hooks")
                if found.client == "codex"
                else say("Start it anew")
            )
            yield (
                say("{} is connected, but its hooks have never fired. {}.", found, fix),
                False,
                None,
            )
        if found.instructions and BLOCK_START not in read_text(Path(found.instructions)):
            yield (
                say("The block of rules is gone from {}. {}.", found.instructions, again),
                False,
                None,
            )
        elif found.instructions:
            blocks.update(workspace, found)  # raises whatever keeps the block out of date
    cued = len(queue.advice(workspace))
    if cued and not Models(workspace).at_hand():
        yield say("{} coding corrections wait for a model. Run `homarus dream`.", cued), False, None
