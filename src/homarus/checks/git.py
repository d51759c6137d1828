"""What a git command would do: its commit message, and the branches that it acts on."""

import re
from collections.abc import Callable
from pathlib import Path

from homarus.checks.commands import Call
from homarus.checks.shell import UNKNOWN
from homarus.store.text import read_text

EVERY_BRANCH = "*"


def current_branch(folder: Path) -> str:
    """Empty outside a repository, and on a detached head."""
    for place in (folder, *folder.parents):
        git = place / ".git"
        if git.is_file():  # a worktree or a submodule
            git = place / read_text(git).removeprefix("gitdir:").strip()
        if git.is_dir():
            head = read_text(git / "HEAD").strip()
            return head.removeprefix("ref: refs/heads/") if head.startswith("ref:") else ""
    return ""


def branch_after(call: Call, branch: str) -> str:
    """The branch that is current once the command has run."""
    if call.name not in ("git switch", "git checkout") or len(call.operands) < 2:
        return branch
    created = [value for name, value in call.options if name in ("-b", "-B", "-c", "-C")]
    is_file = call.name == "git checkout" and (call.operands[2:] or "." in call.operands[1])
    return created[0] if created else branch if is_file else call.operands[1]


def branches(call: Call, branch: str) -> list[str]:
    """A push acts on the branches that it would change. All else acts on the current one."""
    if call.name != "git push":
        return [branch]
    if call.has("--all", "--mirror", "--branches"):
        return [EVERY_BRANCH]
    targets = (spec.lstrip("+").rpartition(":")[2] for spec in call.operands[2:])
    named = [target.removeprefix("refs/heads/") for target in targets]
    if not named and call.has("--tags"):
        return []
    return [branch if name in ("HEAD", "@", UNKNOWN) else name for name in named] or [branch]


def commit_message(call: Call, stdin: str, read: Callable[[str], str | None]) -> str | None:
    """None unless the command commits with a message that it gives. `read` gives a file's text."""
    if call.name != "git commit":
        return None
    paragraphs = call.values("--message")
    for name in call.values("--file"):
        # The grammar drops a `-` that stands just before a here-document.
        paragraphs.append(stdin if name in ("-", "", "/dev/stdin") else read(name) or UNKNOWN)
    trailers = [re.sub(r"^([\w-]+)=", r"\1: ", one) for one in call.values("--trailer")]
    if not paragraphs and not trailers:
        return None
    return "\n\n".join([*(paragraphs or [UNKNOWN]), *trailers]).strip()


def prose_of(message: str) -> str:
    """Without its conventional prefix and trailers, which are English in any project."""
    message = re.sub(r"^\s*\[?[A-Za-z]+(?:\([^)\n]*\))?!?[:：\]]\s*", "", message)
    trailer = r"(?im)^(?:\w+(?:-\w+)+: .*|\W*generated with .*|(?:fix|close|ref|resolve)e?s:? #.*)$"
    return re.sub(trailer, "", message).strip()
