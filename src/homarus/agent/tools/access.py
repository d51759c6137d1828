"""Which paths the file tools may touch. Every decision is made on the path with links resolved."""

from pathlib import Path
from typing import Literal

from homarus.agent.run import Run
from homarus.errors import HomarusError
from homarus.store import team
from homarus.store.settings import RecallSettings

Access = Literal["free", "dotfile", "prompt"]
"""What the owner must be asked about: nothing, a hidden file, or a file that shapes prompts."""

_PROMPT_FOLDERS = ("memory", "wiki", "samples", "self-improving", "skills", "prompts", ".learnings")
_RECORDS = ("sessions", "memory/evidence", "memory/history.jsonl")


def resolve(run: Run, path: str) -> Path:
    """`shared-context/…` is the team's folder, unless the working folder has one of that name."""
    shared_context = run.workspace.home.shared_context
    names_it = Path(path).parts[:1] == (shared_context.name,)
    start = run.folder
    if names_it and not (run.folder / shared_context.name).exists():
        start = shared_context.parent
    try:
        return real(run, start / Path(path).expanduser())
    except RuntimeError as error:  # a loop of links, or ~ of an unknown user
        raise HomarusError("{} cannot be resolved: {}.", path, error) from None


def real(run: Run, path: Path) -> Path:
    """With links resolved, except that a linked folder of the home keeps its place in the home."""
    path = path.resolve()
    for place, link in reversed(run.linked.items()):
        if path.is_relative_to(place) and not place.is_relative_to(run.workspace.home.root):
            return link / path.relative_to(place)
    return path


def check(run: Run, path: Path, *, writing: bool) -> Access:
    """Raises if the resolved path is out of bounds."""
    home, workspace = run.workspace.home, run.workspace.root
    if path.exists() and any(
        p.exists() and path.samefile(p) for p in (home.config.env_path, home.config.path)
    ):
        raise HomarusError("Keys and settings are out of bounds.")
    if _within(path, home.root):
        root = next(
            (
                r
                for r in (workspace, home.shared_context, home.global_folder / "skills")
                if _within(path, r)
            ),
            None,
        )
        if root is None or any(_within(path, workspace / name) for name in _RECORDS):
            raise HomarusError("{} is out of bounds: it is not among this agent's own files.", path)
        if writing and root == home.shared_context:
            team.check_writer(run.workspace, path)
        elif writing and root != workspace:
            raise HomarusError("{} is shared, and this agent may only read it.", path)
    elif _within(path, run.folder):
        root = run.folder
    else:
        raise HomarusError("{} is outside the working folder, {}.", path, run.folder)
    if writing and _shapes_prompts(run, path):
        return "prompt"
    return (
        "dotfile" if any(part.startswith(".") for part in path.parts[len(root.parts) :]) else "free"
    )


def _shapes_prompts(run: Run, path: Path) -> bool:
    workspace = run.workspace.root
    notes = (Path(folder).expanduser() for folder in run.workspace.settings(RecallSettings).paths)
    loaded = [*workspace.glob("*.md"), *(workspace / name for name in _PROMPT_FOLDERS), *notes]
    is_top_page = (
        len(path.parts) == len(workspace.parts) + 1
        and _within(path, workspace)
        and path.suffix.lower() == ".md"
    )
    return is_top_page or any(_within(path, real(run, place)) for place in loaded)


def _within(path: Path, folder: Path) -> bool:
    """Also where the file system ignores letter case, so that `.HOMARUS` is no way round."""
    if path.is_relative_to(folder):
        return True
    start = Path(*path.parts[: len(folder.parts)])
    return (
        str(start).casefold() == str(folder).casefold()
        and start.exists()
        and folder.exists()
        and start.samefile(folder)
    )
