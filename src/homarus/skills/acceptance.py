"""Making skill proposals, and applying those that the owner accepts."""

import difflib
import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from homarus.errors import HomarusError
from homarus.language import say
from homarus.skills import catalog, draft, folders, uses
from homarus.skills.catalog import Skill
from homarus.store import proposals
from homarus.store.disk import read_bytes
from homarus.store.home import Workspace
from homarus.store.proposals import Proposal, StaleError
from homarus.store.receipts import Receipt
from homarus.store.transaction import Transaction

NEW, UPDATE, ARCHIVE, INSTALL = "skill-new", "skill-update", "skill-archive", "skill-install"


def diff(name: str, before: str, after: str) -> str:
    path = f"skills/{name}/SKILL.md"
    old, new = (text.splitlines() for text in (before, after))
    return "\n".join(
        difflib.unified_diff(old, new, path if before else "/dev/null", path, lineterm="")
    )


def target(skill: Skill) -> dict[str, Any]:
    """For a payload: the skill as it is now."""
    digest = hashlib.sha256(read_bytes(skill.path) or b"").hexdigest()
    return {"name": skill.name, "level": skill.level, "base": digest}


def is_stale(workspace: Workspace, proposal: Proposal) -> bool:
    if proposal.kind not in (NEW, UPDATE, ARCHIVE):
        return False
    skill = catalog.named(catalog.all_skills(workspace), proposal.payload["name"])
    if proposal.kind == NEW:
        return skill is not None
    if skill is None or not target(skill).items() <= proposal.payload.items():
        return True
    used = uses.tallies(workspace).get(skill.name, uses.Tally()).uses
    return proposal.kind == ARCHIVE and used != proposal.payload["uses"]


def _accept_text(workspace: Workspace, proposal: Proposal, edited: str | None) -> Receipt:
    name = proposal.payload["name"]
    text = proposal.payload["text"] if edited is None else edited.replace("\r\n", "\n")
    if not catalog.body_of(text):
        raise HomarusError("The text of {} has no instructions. Reject the proposal instead.", name)
    summary = say("Add skill {}" if proposal.kind == NEW else "Update skill {}", name)
    with workspace.transaction(summary) as files:
        _claim(files, workspace, proposal)
        if proposal.kind == NEW:
            path = folders.free_place(workspace, name) / "SKILL.md"
        else:
            path = _own_copy(workspace, catalog.find(workspace, name))
        files.write(path, draft.kept_private(text))
        if proposal.payload.get("lessons"):
            from homarus.skills.extraction import mark_promoted

            mark_promoted(files, workspace, proposal.payload["lessons"], name)
    return Receipt(files.summary, files.id)


def _accept_archive(workspace: Workspace, proposal: Proposal, _: str | None) -> Receipt:
    name = proposal.payload["name"]
    with workspace.transaction(say("Archive skill {}", name)) as files:
        _claim(files, workspace, proposal)
        folders.archive(files, workspace, catalog.find(workspace, name))
    return Receipt(files.summary, files.id)


def _accept_install(workspace: Workspace, proposal: Proposal, _: str | None) -> Receipt:
    from homarus.skills import bundle, installer
    from homarus.skills.clawhub import ClawHub, Reference

    wanted = Reference.parse(proposal.payload["reference"])
    package = installer.from_registry(ClawHub(workspace, proposal.payload["registry"]), wanted)
    changed = bundle.fingerprint(package.files) != proposal.payload["fingerprint"]
    if changed or package.verdict == "suspicious":
        raise StaleError(
            "The files or the verdict of {} have changed since it was proposed.", wanted
        )
    return Receipt(
        say("Installed {}", package.name),
        installer.install(workspace, package, proposal_id=proposal.id),
    )


def _claim(files: Transaction, workspace: Workspace, proposal: Proposal) -> None:
    if is_stale(workspace, proposal):
        raise StaleError(
            "The skill {} has changed since this was proposed.", proposal.payload["name"]
        )
    if proposal.payload.get("auto"):  # waiting again after an undo, it would apply itself again
        proposals.mark(files, proposal.id, "accepted")
    else:
        proposals.mark_accepted(files, proposal.id)


def _own_copy(workspace: Workspace, skill: Skill) -> Path:
    """A built-in skill is changed by a copy in the workspace, which beats it."""
    if skill.level == "built-in":
        return folders.free_place(workspace, skill.name) / "SKILL.md"
    return skill.path


HANDLERS: dict[str, Callable[[Workspace, Proposal, str | None], Receipt]] = {
    NEW: _accept_text,
    UPDATE: _accept_text,
    ARCHIVE: _accept_archive,
    INSTALL: _accept_install,
}
