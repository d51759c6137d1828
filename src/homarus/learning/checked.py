"""Which wordings have had their checks written, so that Dream does not ask for them again."""

from homarus.store.home import Workspace
from homarus.store.text import digest, wording


def mark_read(workspace: Workspace, text: str, *, small: bool = False) -> None:
    workspace.state.set_note(_key(workspace, text), "small" if small else "capable")


def is_read(workspace: Workspace, text: str, *, small: bool) -> bool:
    """What only a small model has read is unread to a capable one."""
    reader = workspace.state.note(_key(workspace, text))
    return reader == "capable" or (small and reader == "small")


def _key(workspace: Workspace, text: str) -> str:
    return f"checks-written:{workspace.name}:{digest(wording(text))[:16]}"
