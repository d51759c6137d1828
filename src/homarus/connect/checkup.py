"""What `doctor` has to say of the connected clients."""

from collections import Counter
from collections.abc import Callable, Iterator
from datetime import timedelta
from pathlib import Path

from homarus.connect import blocks, connections, edits
from homarus.connect.handlers import fired_key
from homarus.connect.hook import FAULTS_FILE
from homarus.models.client import Models
from homarus.store import clock, files
from homarus.store.home import Workspace
from homarus.store.items import BLOCK_START
from homarus.store.text import read_text

FAULTS_REPORTED = timedelta(days=3)


def findings(workspace: Workspace) -> Iterator[tuple[str, bool, Callable[[], object] | None]]:
    """Each with whether it is serious, and what would clear it."""
    home = workspace.home
    path, since = home.root / FAULTS_FILE, clock.now() - FAULTS_REPORTED
    faults = filter(None, map(files.parse_record, read_text(path).split("\n")))
    if recent := [fault for fault in faults if clock.parse(fault["time"]) > since]:
        counts = Counter(f"{fault['where']}: {fault['cause']}" for fault in recent)
        causes = " ".join(f"({count}x) {cause}" for cause, count in counts.most_common(3))
        last = recent[-1]["time"][:16].replace("T", " ")
        yield f"A hook failed and blocked nothing, last at {last}. {causes}", True, path.unlink
    for found in connections.read(home.root):
        again = f"Run `homarus connect {found.client}{'' if found.folder else ' --user'}` again"
        if found.agent not in home.agents():
            gone = f"{found} is connected to {found.agent!r}, which is no agent."
            yield f"{gone} {again}.", True, None
        if found.agent != workspace.name or not Path(found.folder or "/").is_dir():
            continue
        if not Path(found.python).exists():
            yield f"{found} runs {found.python}, which is gone. {again}.", True, None
        elif found.hooks and not edits.has_hooks(read_text(Path(found.hooks))):
            yield f"The hooks of {found} are gone from {found.hooks}. {again}.", True, None
        elif found.hooks and not home.state.note(fired_key(found.client, found.folder)):
            fix = "Trust them in Codex's /hooks" if found.client == "codex" else "Start it anew"
            yield f"{found} is connected, but its hooks have never fired. {fix}.", False, None
        if found.instructions and BLOCK_START not in read_text(Path(found.instructions)):
            yield f"The block of rules is gone from {found.instructions}. {again}.", False, None
        elif found.instructions:
            blocks.update(workspace, found)  # raises whatever keeps the block out of date
    sql = "SELECT count(*) FROM coding_turns WHERE agent = ? AND status = 'cued'"
    (cued,) = home.state.run(sql, workspace.name).fetchone()
    if cued and not Models(workspace).at_hand():
        yield f"{cued} coding corrections wait for a model. Run `homarus dream`.", False, None
