"""Where a fact, lesson or rule applies."""

from pathlib import Path
from typing import Literal, NamedTuple

from homarus.errors import HomarusError
from homarus.store.folders import originals
from homarus.store.home import PROJECT_FACTS, Workspace
from homarus.text.strings import slug

ScopeKind = Literal["global", "agent", "domain", "project"]

KINDS: tuple[ScopeKind, ...] = ("global", "agent", "domain", "project")
"""Weakest first."""


class Scope(NamedTuple):
    kind: ScopeKind
    name: str = ""

    def __str__(self) -> str:
        return f"{self.kind}:{self.name}" if self.name else self.kind

    @property
    def rank(self) -> int:
        return KINDS.index(self.kind)

    def folder(self, workspace: Workspace) -> Path:
        """Where its ledger and evidence are kept."""
        return workspace.home.global_folder if self.kind == "global" else workspace.root

    def normal(self) -> "Scope":
        """With its name as a file has it."""
        if self.kind in ("global", "agent"):
            return Scope(self.kind)
        if not slug(self.name):
            raise HomarusError(
                "{!r} cannot name a {}. Use letters or digits.", self.name, self.kind
            )
        return Scope(self.kind, slug(self.name))

    @staticmethod
    def parse(text: str) -> "Scope":
        """The reverse of `str`. Anything else is the agent's own scope."""
        word, _, name = text.partition(":")
        for kind in KINDS:
            if kind == word.strip().lower() and bool(slug(name)) == (kind in KINDS[2:]):
                return Scope(kind, slug(name))
        return AGENT


AGENT = Scope("agent")
GLOBAL = Scope("global")


def of_project(name: str) -> Scope:
    """Outside any project, work has the agent's own scope."""
    return Scope("project", slug(name)) if slug(name) else AGENT


def file_of(folder: Path, name: str) -> Path:
    """The file of a domain or a project in a folder, however its owner has spelled the name."""
    existing = (path for path in folder.glob("*.md") if slug(path.stem) == name)
    return next(existing, folder / f"{name}.md")


def project_files(workspace: Workspace, name: str) -> list[Path]:
    """Of its rules, and of its facts."""
    return [file_of(workspace.root / f, name) for f in ("self-improving/projects", PROJECT_FACTS)]


def named_scopes(workspace: Workspace, kind: ScopeKind) -> list[Scope]:
    """The domains, or the projects, that have a file of rules or of facts."""
    paths = originals(workspace.root / "self-improving" / f"{kind}s")
    if kind == "project":
        paths += originals(workspace.root / PROJECT_FACTS)
    names = {slug(path.stem) for path in paths}
    return [Scope(kind, name) for name in sorted(names) if name]
