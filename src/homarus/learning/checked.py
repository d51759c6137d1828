"""Which wordings have had their checks written, so that Dream does not ask for them again."""

from homarus.store.home import Workspace
from homarus.store.text import digest, wording

_FOR_GOOD = "capable"


def mark_read(workspace: Workspace, text: str, *, only_by: str = "") -> None:
    """`only_by` names a model that is small, or gave no answer. Another may try again."""
    workspace.state.set_note(_key(workspace, text), only_by or _FOR_GOOD)


def is_read(workspace: Workspace, text: str, model: str = _FOR_GOOD) -> bool:
    return workspace.state.note(_key(workspace, text)) in (_FOR_GOOD, model)


def _key(workspace: Workspace, text: str) -> str:
    return f"checks-written:{workspace.name}:{digest(wording(text))[:16]}"
