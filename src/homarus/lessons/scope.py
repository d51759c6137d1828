"""Where a fact, lesson or rule applies, and which project a folder belongs to."""

from pathlib import Path
from typing import Literal, NamedTuple

from homarus.errors import HomarusError
from homarus.store.home import PROJECT_FACTS, Workspace
from homarus.store.text import read_text, slug

Kind = Literal["global", "agent", "domain", "project"]

KINDS: tuple[Kind, ...] = ("global", "agent", "domain", "project")
"""Weakest first."""
_PROJECT_FILES = ("package.json", "pyproject.toml", "Cargo.toml", "go.mod", "pom.xml", ".learnings")


class Scope(NamedTuple):
    kind: Kind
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
            raise HomarusError(f"{self.name!r} cannot name a {self.kind}. Use letters or digits.")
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


def choose(domain: str | None = None, project: str | None = None, shared: bool = False) -> Scope:
    """The scope that a front end's flags mean. `project` is a name or a path."""
    if (domain is not None) + (project is not None) + shared > 1:
        raise HomarusError("Choose only one of --domain, --project and --global.")
    if project is not None:
        is_path = "/" in project or project in (".", "..", "~")
        name = project_of(Path(project).expanduser()) if is_path else ""
        return Scope("project", name or project).normal()
    if domain is not None:
        return Scope("domain", domain).normal()
    return GLOBAL if shared else AGENT


def of_project(name: str) -> Scope:
    """Outside any project, work has the agent's own scope."""
    return Scope("project", slug(name)) if slug(name) else AGENT


def project_of(folder: Path, workspace: Workspace | None = None) -> str:
    """The name of the project that a working folder belongs to. Empty for a home folder."""
    root = root_of(folder, workspace)
    return slug(_main_checkout(root).name) if root else ""


def worked_in(folder: Path, workspace: Workspace) -> str:
    """As `project_of`, but empty for a plain folder, where a chat merely happens to be started."""
    root = root_of(folder, workspace)
    marked = root and any((root / name).exists() for name in (".git", *_PROJECT_FILES))
    name = project_of(folder, workspace)
    return name if marked or Scope("project", name) in named_scopes(workspace, "project") else ""


def root_of(folder: Path, workspace: Workspace | None = None) -> Path | None:
    """The repository that holds the folder.

    Outside one it is the nearest folder that the workspace knows as a project, else the nearest
    with a project file, else the folder itself.
    """
    folder, user = folder.resolve(), Path.home().resolve()
    places = [place for place in (folder, *folder.parents) if not user.is_relative_to(place)]
    for place in places:
        if (place / ".git").exists():
            is_homarus_home = (place / "state.sqlite").exists() and (place / "agents").is_dir()
            return None if is_homarus_home else place
    known = named_scopes(workspace, "project") if workspace else []
    named = (place for place in places if Scope("project", slug(place.name)) in known)
    marked = (place for place in places if any((place / n).exists() for n in _PROJECT_FILES))
    return next(iter((*named, *marked, *places)), None)


def _main_checkout(repository: Path) -> Path:
    """A worktree belongs to the project that it was made from."""
    link = read_text(repository / ".git") if (repository / ".git").is_file() else ""
    main, found, _ = link.removeprefix("gitdir:").strip().partition("/.git/worktrees/")
    return (repository / main).resolve() if found else repository


def named_scopes(workspace: Workspace, kind: Kind) -> list[Scope]:
    """The domains, or the projects, that have a file of rules or of facts."""
    paths = [*workspace.root.glob(f"self-improving/{kind}s/*.md")]
    if kind == "project":
        paths += workspace.root.glob(f"{PROJECT_FACTS}/*.md")
    names = {slug(path.stem) for path in paths}
    return [Scope(kind, name) for name in sorted(names) if name]
