"""`connect`: which files each client reads, and what goes into them."""

import contextlib
import difflib
import json
import os
import shlex
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import pygit2

from homarus.coding import blocks, connections, edits
from homarus.coding.connections import Connection, fired_key
from homarus.errors import HomarusError
from homarus.language import say
from homarus.lessons.projects import root_of
from homarus.models.client import Models
from homarus.store import CONNECTIONS, disk
from homarus.store.disk import read_bytes
from homarus.store.home import DEFAULT_AGENT, Workspace
from homarus.text.encodings import TextFile, decode
from homarus.text.items import BLOCK_END, BLOCK_START

CLIENTS = ("claude-code", "codex", "copilot", "agents-md")


class Layout(NamedTuple):
    hooks: Path | None
    instructions: Path | None
    servers: Path
    table: tuple[str, ...] = ("mcpServers",)


class FileEdit(NamedTuple):
    path: Path
    before: TextFile
    after: str

    def diff(self) -> str:
        """Without the lines around it, which in these files may hold keys."""
        lines = difflib.unified_diff(self.before.text.splitlines(), self.after.splitlines(), n=0)
        return "\n".join(line for line in list(lines)[2:] if not line.startswith("@@"))


def layout(client: str, folder: str) -> Layout:
    """Where a client has a file for one person's settings in a project, that one is used."""

    def own(variable: str, name: str) -> Path:
        return Path(os.environ.get(variable) or Path.home() / name).expanduser().absolute()

    root = Path(folder)
    if client == "claude-code":
        servers = own("CLAUDE_CONFIG_DIR", "") / ".claude.json"
        if folder:
            hooks = root / ".claude" / "settings.local.json"
            return Layout(hooks, None, servers, ("projects", folder, "mcpServers"))
        return Layout(own("CLAUDE_CONFIG_DIR", ".claude") / "settings.json", None, servers)
    if client == "codex":
        config = root / ".codex" if folder else own("CODEX_HOME", ".codex")
        instructions = (root if folder else config) / "AGENTS.md"
        return Layout(config / "hooks.json", instructions, config / "config.toml", ("mcp_servers",))
    if folder:
        name = ".github/copilot-instructions.md" if client == "copilot" else "AGENTS.md"
        return Layout(None, root / name, root / ".mcp.json")
    if client != "copilot":
        raise HomarusError("AGENTS.md belongs to a project. Run this in one, without --user.")
    config = own("COPILOT_HOME", ".copilot")
    return Layout(None, config / "copilot-instructions.md", config / "mcp-config.json")


class ConnectionPlan:
    """Every file is read and checked before `apply` writes any."""

    def __init__(
        self,
        workspace: Workspace,
        client: str,
        folder: Path | None,
        *,
        remove: bool,
        personal: bool = False,
    ):
        root = root_of(folder, workspace) if folder else ""
        if root is None:
            raise HomarusError("{} is not a project. Run this in one, or add --user.", folder)
        self.workspace, self.remove, self.folder = workspace, remove, str(root)
        found = layout(client, self.folder)
        instructions, hooks = (str(path or "") for path in (found.instructions, found.hooks))
        self.connection = Connection(
            client, self.folder, workspace.name, instructions, hooks, sys.executable, personal
        )
        known = connections.read(workspace.home.root)
        self.others = [c for c in known if (c.client, c.folder) != (client, self.folder)]
        in_git = bool(root) and Path(root, ".git").exists()
        try:
            self._repository = pygit2.Repository(self.folder) if in_git else None
        except pygit2.GitError:
            self._repository = None
        self.shared: list[Path] = []
        """Committed files, which therefore name no path on this machine."""
        neighbours = [layout(c.client, c.folder) for c in self.others if c.folder == self.folder]
        needed = {path for other in neighbours for path in other[:3]} if remove else set()
        self._block = blocks.body(workspace, self.folder) if instructions and not remove else ""
        self.rewrites = []
        for path, edit in self._edits(found):
            blocks.check_inside(path, self.folder)
            before = decode(read_bytes(path) or b"", path)
            if path not in needed and (after := edit(before.text)) != before.text:
                self.rewrites.append(FileEdit(path, before, after))

    def apply(self) -> None:
        home = self.workspace.home
        for path, before, _ in self.rewrites:
            if decode(read_bytes(path) or b"", path) != before:
                raise HomarusError("{} has changed meanwhile. Run the command again.", path)
        for path, before, after in self.rewrites:
            if after or path.is_symlink() or self._is_committed(path):
                empty = "{}\n" if path.suffix == ".json" else ""
                mode = 0o644 if path.suffix == ".md" and self.folder else 0o600
                disk.replace(path, before.encode(after or empty), mode=mode)
            else:
                path.unlink()
                if self.folder and path.parent.parent == Path(self.folder):
                    with contextlib.suppress(OSError):
                        path.parent.rmdir()
            if str(path) == self.connection.hooks:  # Codex wants a changed hook trusted anew
                home.state.set_note(fired_key(self.connection.client, self.folder), "")
        if self._block:
            blocks.note_written(self.workspace, Path(self.connection.instructions), self._block)
        kept = self.others if self.remove else [*self.others, self.connection]
        listed = json.dumps([connection._asdict() for connection in kept], indent=2)
        disk.replace(home.root / CONNECTIONS, listed.encode())

    def remarks(self) -> Iterator[str]:
        if self.remove:
            return
        for path in self.shared:
            yield (
                say(
                    "{} is committed, so it names plain `homarus`. The client needs that on "
                    "its PATH, and HOMARUS_HOME if you use one; or else connect with --user.",
                    path,
                )
            )
        if self.connection.personal:
            yield say("It gets your personal memory too, and sends it to its model's provider.")
        else:
            yield say(
                "It gets rules and work facts only. With --personal, it gets personal memory too."
            )
        if self.connection.client == "codex":
            project = say("this project, and then ") if self.folder else ""
            yield say(
                "The hooks do nothing until trusted. In Codex, trust {}each in /hooks.", project
            )
        if self.connection.hooks and not Models(self.workspace).at_hand():
            yield (
                say(
                    "Rules work now, and the client's own model will record your corrections. "
                    "For Homarus to read every prompt itself, set up a model by running "
                    "`homarus`."
                )
            )

    def _edits(self, found: Layout) -> Iterator[tuple[Path, Callable[[str], str]]]:
        client, wanted = self.connection.client, not self.remove
        if path := found.hooks:
            words, environment = self._command(path, "hook", client)
            assignments = [f"{name}={shlex.quote(value)}" for name, value in environment.items()]
            line = " ".join([*assignments, shlex.join(words)]) if wanted else None
            events = [
                e for e in connections.HOOK_EVENTS if (client, e) != ("codex", "PostToolUseFailure")
            ]
            change = partial(edits.hooks, events=events, command=line)
            yield path, partial(edits.settings, path, change=change)
        if path := found.instructions:
            if wanted:
                yield path, partial(blocks.spliced, self.workspace, path, self._block)
            else:
                yield path, partial(edits.block, path, start=BLOCK_START, end=BLOCK_END, body=None)
        # A committed file is everyone's, so there the server goes by the list of connections.
        is_own = self.connection.personal and not self._is_committed(found.servers)
        flags = ["--personal"] if is_own else []
        (program, *arguments), environment = self._command(found.servers, "mcp", *flags)
        server: dict[str, object] = {"command": program, "args": arguments}
        server |= {
            "claude-code": {"type": "stdio"},
            # Its writing tools only propose, unless they quote the user.
            "codex": {"default_tools_approval_mode": "approve"},
        }.get(client, {"type": "stdio", "tools": ["*"]})
        server |= {"env": environment} if environment else {}
        change = partial(edits.server, table=found.table, entry=server if wanted else None)
        yield found.servers, partial(edits.settings, found.servers, change=change)
        yield from self._exclusion(found)

    def _exclusion(self, found: Layout) -> Iterator[tuple[Path, Callable[[str], str]]]:
        """Keeps the files that name this machine's paths out of the team's commits."""
        if not self._repository:
            return
        inside = [p for p in (found.hooks, found.servers) if p and p.is_relative_to(self.folder)]
        lines = [f"/{p.relative_to(self.folder)}" for p in inside if not self._is_committed(p)]
        git = Path(self._repository.path)
        path = (git.parents[1] if git.parent.name == "worktrees" else git) / "info" / "exclude"
        start, end = (f"# homarus {self.connection.client}: {mark}" for mark in ("start", "end"))
        body = "\n".join(lines) if lines and not self.remove else None
        yield path, partial(edits.block, path, start=start, end=end, body=body)

    def _command(self, path: Path, *arguments: str) -> tuple[list[str], dict[str, str]]:
        agent = [] if self.workspace.name == DEFAULT_AGENT else ["--agent", self.workspace.name]
        if self._is_committed(path):
            self.shared.append(path)
            return ["homarus", *arguments, *agent], {}
        # -P: a project's own json.py, say, must not be imported in place of the real one.
        words = [sys.executable, "-P", "-m", "homarus", *arguments, *agent]
        return words, {"HOMARUS_HOME": str(self.workspace.home.root)}

    def _is_committed(self, path: Path) -> bool:
        if not (self._repository and path.resolve().is_relative_to(self.folder)):
            return False
        return str(path.resolve().relative_to(self.folder)) in self._repository.index
