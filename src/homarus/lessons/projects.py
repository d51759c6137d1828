"""Which project a folder belongs to. Clones and worktrees are one project, and namesakes are two.

A project's name is that of its files. The table `checkouts` says which folder has which name.
"""

from pathlib import Path

from homarus.errors import HomarusError
from homarus.store.disk import stamp
from homarus.store.home import Workspace
from homarus.store.scope import AGENT, GLOBAL, Scope, named_scopes
from homarus.text.strings import slug

_PROJECT_FILES = ("package.json", "pyproject.toml", "Cargo.toml", "go.mod", "pom.xml", ".learnings")


def choose(
    workspace: Workspace,
    domain: str | None = None,
    project: str | None = None,
    shared: bool = False,
    here: Path | None = None,
) -> Scope:
    """The scope that a front end's flags mean. `project` is a name, or a path from `here`."""
    if (domain is not None) + (project is not None) + shared > 1:
        raise HomarusError("Choose only one of --domain, --project and --global.")
    if project is not None:
        return Scope("project", _meant_by(workspace, project, here or Path.cwd())).normal()
    if domain is not None:
        return Scope("domain", domain).normal()
    return GLOBAL if shared else AGENT


def project_of(folder: Path, workspace: Workspace, *, claim: bool = False) -> str:
    """Empty for a home folder. A plain folder takes its name for good only with `claim`."""
    root = root_of(folder, workspace)
    if root is None:
        return ""
    sql = "SELECT project FROM checkouts WHERE folder = ? AND stamp = ?"
    if row := workspace.state.run(sql, str(root), _stamp_of(root)).fetchone():
        return str(row[0])
    name = slug(root.name)
    is_taken = workspace.state.run("SELECT 1 FROM checkouts WHERE project = ?", name).fetchone()
    if not (claim or is_taken or _is_marked(root)):
        return name
    from homarus.lessons import checkouts  # git is slow to load, and a known folder needs none

    return checkouts.register(workspace, root, _stamp_of)


def worked_in(folder: Path, workspace: Workspace) -> str:
    """As `project_of`, but empty for a plain folder, where a chat merely happens to be started."""
    root, name = root_of(folder, workspace), project_of(folder, workspace)
    is_known = Scope("project", name) in named_scopes(workspace, "project")
    return name if is_known or (root and _is_marked(root)) else ""


def assign(workspace: Workspace, folder: Path, name: str) -> str:
    """Make the folder's repository, with its clones and worktrees, the project of that name."""
    if not project_of(folder, workspace, claim=True):
        raise HomarusError("{} is not a project. Run this in one.", folder)
    name, root = Scope("project", name).normal().name, str(root_of(folder, workspace))
    workspace.state.run(
        "UPDATE checkouts SET project = ? WHERE repository IN"
        " (SELECT repository FROM checkouts WHERE folder = ? AND stamp != '')",
        *(name, root),
    )
    return name


def folders_of(workspace: Workspace) -> dict[Path, str]:
    """Each folder that has been worked in and still exists, and its project."""
    rows = workspace.state.run("SELECT folder, project FROM checkouts WHERE stamp != ''")
    return {Path(folder): project for folder, project in rows if Path(folder).is_dir()}


def root_of(folder: Path, workspace: Workspace) -> Path | None:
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
    known, seen = named_scopes(workspace, "project"), folders_of(workspace)
    named = (p for p in places if Scope("project", seen.get(p, slug(p.name))) in known)
    return next(iter((*named, *filter(_is_marked, places), *places)), None)


def _meant_by(workspace: Workspace, project: str, here: Path) -> str:
    """A folder's name means that folder's project, and first of all the one that the user is in."""
    if "/" in project or project in (".", "..", "~"):
        return project_of(here / Path(project).expanduser(), workspace, claim=True) or project
    root, name = root_of(here, workspace), slug(project)
    if root and slug(root.name) == name:
        return project_of(root, workspace, claim=True)
    seen = folders_of(workspace)
    meant = {known for folder, known in seen.items() if name in (known, slug(folder.name))}
    if len(meant) > 1 and not (root and seen.get(root) == name):
        folders = ", ".join(str(folder) for folder, known in seen.items() if known in meant)
        raise HomarusError("Several projects are called {}: {}. Give the path.", project, folders)
    return meant.pop() if len(meant) == 1 else project


def _is_marked(root: Path) -> bool:
    return any((root / name).exists() for name in (".git", *_PROJECT_FILES))


def _stamp_of(root: Path) -> str:
    """Changes with the remotes and the first commit, and when something else is put there.

    Its first word stays the same when the folder is moved.
    """
    marks = (root / name for name in (".git/config", ".git", *_PROJECT_FILES))
    return f"{next(filter(None, map(stamp, marks)), '')} {(root / '.git/logs').exists()}"
