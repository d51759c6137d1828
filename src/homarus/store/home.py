"""The home folder, and the workspace of each agent in it."""

import os
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from homarus.errors import EXPECTED, HomarusError
from homarus.language import say
from homarus.store import clock, disk, home_folder, network
from homarus.store.settings import Config, OwnerSettings, S
from homarus.store.state import State
from homarus.store.transaction import Transaction
from homarus.text.secrets import Redactor

DEFAULT_AGENT = "main"
PROJECT_FACTS = "memory/facts"
"""In a workspace: the folder that has a file of facts for each project."""
GLOBAL_FACTS = "global/memory/facts.md"
CARDS = "memory/index/cards.md"
"""In a workspace, and in the global folder."""
SAMPLES = "samples"
TEMPLATES = Path(__file__).parent / "templates"


class Home:
    """Opening a home creates it if it is missing, and finishes a change that a crash cut short."""

    def __init__(self, root: str | Path | None = None) -> None:
        self.root = Path(root).expanduser().resolve() if root else home_folder()
        self.global_folder = self.root / "global"
        self.shared_context = self.root / "shared-context"
        self.cache = self.root / "cache"
        self.journal = self.root / ".git" / "homarus-journal"
        self.config = Config(self.root)
        self.state = State(self.root / "state.sqlite")
        if (self.root / ".git").exists() and not (self.state.path.exists() or self.agents()):
            raise HomarusError(
                "{} is a git repository but no Homarus home. Set HOMARUS_HOME to a folder "
                "of its own.",
                self.root,
            )
        self.root.mkdir(0o700, parents=True, exist_ok=True)
        self.follow_settings()
        if not self.state.note("created") or not (self.root / ".git").exists():
            self._create()
        for folder in (self.root, self.cache):
            disk.remove_abandoned(folder)
        if self.journal.exists():
            # If the lock is held, its writer is alive, and a hook must not wait for it.
            with suppress(disk.BusyError), disk.lock(self.lock_path("write"), timeout=0):
                self.commit_hand_edits()

    @property
    def redact(self) -> Redactor:
        return Redactor(self.config.all_secrets())

    def follow_settings(self) -> None:
        """Apply those that hold for a whole process. `doctor` names any that is wrong."""
        with suppress(*EXPECTED):
            network.adopt(self.config.stored_secrets())
        with suppress(*EXPECTED):
            clock.use_zone(self.config.section(OwnerSettings).zone)

    def lock_path(self, name: str) -> Path:
        return self.root / "locks" / f"{name}.lock"

    @contextmanager
    def transaction(self, summary: str, agent: str = "") -> Iterator[Transaction]:
        """The one way to change memory, rules, wiki or skills."""
        from homarus.store.journal import Journal  # git takes longer to load than a hook may run

        with disk.lock(self.lock_path("write")):
            journal = Journal(self.root, self.journal, self.state, self.redact)
            with journal.transaction(summary, agent) as files:
                yield files
                for path in files.edited:  # a change of ours must not pass for the owner's edit
                    if path.is_relative_to(self.shared_context):
                        files.also("DELETE FROM drafts WHERE path = ?", str(path))

    def commit_hand_edits(self) -> None:
        with self.transaction(""):
            pass

    def agents(self) -> list[str]:
        folders = (self.root / "agents").glob("*/")
        return sorted(folder.name for folder in folders if _is_agent_name(folder.name))

    def workspace(self, agent: str = DEFAULT_AGENT) -> "Workspace":
        if agent not in self.agents():
            if agent == DEFAULT_AGENT:
                return self.add_agent(agent)
            raise HomarusError(
                "There is no agent named {!r}. Create it with `homarus agents add NAME`.",
                agent,
            )
        return Workspace(self, agent)

    def add_agent(self, name: str) -> "Workspace":
        if not _is_agent_name(name):
            raise HomarusError(
                "{!r} cannot name an agent. Use up to 40 letters, digits, - and _.", name
            )
        workspace = Workspace(self, name)
        with self.transaction(say("Add agent {}", name), name) as change:
            if name.casefold() in map(str.casefold, self.agents()):
                raise HomarusError("An agent named {!r} already exists.", name)
            for template in TEMPLATES.glob("*.md"):
                change.write(workspace.root / template.name, template.read_text("utf-8"))
        return workspace

    def remove_agent(self, name: str) -> Path:
        """Move the workspace, transcripts and all, out of the way, and return where it went."""
        workspace = self.workspace(name)
        if name == DEFAULT_AGENT:
            raise HomarusError("The agent {!r} cannot be removed.", DEFAULT_AGENT)
        kept = self.root / "removed" / f"{name}-{os.urandom(3).hex()}"
        with disk.lock(self.lock_path("write")):
            self.commit_hand_edits()
            kept.parent.mkdir(exist_ok=True)
            disk.move(workspace.root, kept)
            self.commit_hand_edits()
            self.state.forget_agent(name)
        return kept

    def _create(self) -> None:
        with disk.lock(self.lock_path("write")):
            self.root.chmod(0o700)
            for template, name in (("config.toml", "config.toml"), ("gitignore", ".gitignore")):
                if not (self.root / name).exists():
                    disk.replace(self.root / name, (TEMPLATES / template).read_bytes())
            self.config.env_path.touch(0o600)
            self.global_folder.mkdir(exist_ok=True)
            self.shared_context.mkdir(exist_ok=True)
            self.commit_hand_edits()
            self.workspace()
            self.state.set_note("created", "yes")


class Workspace:
    """One agent's folder."""

    def __init__(self, home: Home, name: str) -> None:
        self.home = home
        self.name = name
        self.root = home.root / "agents" / name
        self.state = home.state

    def work_folder(self) -> Path:
        """Where its tools work when no terminal gives them a folder."""
        (folder := self.root / "work").mkdir(exist_ok=True)
        return folder

    def settings(self, kind: type[S]) -> S:
        return self.home.config.section(kind, self.name)

    def transaction(self, summary: str) -> AbstractContextManager[Transaction]:
        return self.home.transaction(summary, self.name)


def _is_agent_name(name: str) -> bool:
    return re.fullmatch(r"[^\W_][\w-]{0,39}", name) is not None
