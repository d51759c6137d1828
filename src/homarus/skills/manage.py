"""Naming, scaffolding, sharing, archiving and removing skills. Each is one change."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from homarus.errors import HomarusError
from homarus.skills import bundle, catalog
from homarus.skills.bundle import File
from homarus.skills.catalog import Level, Skill
from homarus.store.home import Workspace
from homarus.store.prompts import prompt
from homarus.store.text import new_id

if TYPE_CHECKING:
    from homarus.store.transaction import Transaction

ORIGIN = ".clawhub/origin.json"
RESOURCES = {
    "scripts": (
        "example.sh",
        '#!/bin/sh\n# Replace this with a step that must be exact.\necho "$@"\n',
    ),
    "references": ("reference.md", "# Reference\n\nDetails that are read only when needed.\n"),
    "assets": ("template.md", "A template or other file to use in the result.\n"),
}


def free_place(workspace: Workspace, name: str) -> Path:
    """The folder for a new skill, if the name is valid and nothing is there."""
    if len(name) > 64 or not re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)*", name):
        raise HomarusError(
            f"{name!r} cannot name a skill. Use up to 64 lower-case letters, digits and single "
            "hyphens, as in weekly-report."
        )
    return vacant(workspace, name, "workspace")


def scaffold(
    workspace: Workspace, name: str, resources: Sequence[str], description: str = ""
) -> dict[Path, File]:
    """The files of a new skill. `create` writes them."""
    from homarus.skills.draft import front_matter

    root = free_place(workspace, name)
    if unknown := sorted(set(resources) - RESOURCES.keys()):
        raise HomarusError(f"{unknown[0]!r} is not a kind of resource. Use {', '.join(RESOURCES)}.")
    planned = {
        root / kind / RESOURCES[kind][0]: File(RESOURCES[kind][1].encode(), kind == "scripts")
        for kind in resources
    }
    listed = "".join(f"\n- `{{baseDir}}/{path.relative_to(root)}`" for path in planned)
    text = prompt(__file__, "scaffold", name=name, files=listed and f"## Files\n{listed}")
    description = description or f"Use for {name.replace('-', ' ')} tasks."
    main = File(f"{front_matter(name, description)}\n{text}\n".encode())
    return {root / "SKILL.md": main} | planned


def create(workspace: Workspace, name: str, planned: dict[Path, File]) -> str:
    with workspace.transaction(f"Add skill {name}") as files:
        free_place(workspace, name)
        for path, file in planned.items():
            files.write_bytes(path, file.data, executable=file.executable)
    return files.id


def share(workspace: Workspace, name: str) -> str:
    """Move a skill to `global/`, so that there is one copy for every agent."""
    with workspace.transaction("") as files:
        skill = catalog.find(workspace, name)
        if skill.level != "workspace":
            raise HomarusError(f"{skill.name} is {skill.level}, so every agent has it already.")
        files.summary = f"Share skill {skill.name}"
        _move(files, skill, vacant(workspace, skill.name, "global"))
    return files.id


def remove(workspace: Workspace, name: str) -> str:
    """Move it to the home's `removed/skills/`, from where `undo` brings back every byte."""
    with workspace.transaction("") as files:
        skill = catalog.find(workspace, name, broken_too=True)
        files.summary = f"Remove skill {skill.name}"
        _move(files, skill, workspace.home.root / "removed" / "skills" / new_id(skill.name))
    return files.id


def archive(files: "Transaction", workspace: Workspace, skill: Skill) -> None:
    """Move it to `skills/.archive/`, which is not searched."""
    target = catalog.folder(workspace, skill.level) / ".archive" / skill.name
    _move(files, skill, target.with_name(new_id(target.name)) if target.exists() else target)


def is_linked(workspace: Workspace, skill: Skill) -> bool:
    """Whether its file is really kept somewhere else."""
    inside = skill.path.relative_to(catalog.folder(workspace, skill.level))
    return skill.path.resolve() != catalog.folder(workspace, skill.level).resolve() / inside


def delete(files: "Transaction", skill: Skill) -> None:
    """For a new version. What was put beside it, such as `.env` or `node_modules`, stays."""
    _check_own(files, skill)
    for name in (*bundle.from_folder(skill.root), ORIGIN):
        files.delete(skill.root / name if skill.root.is_dir() else skill.root)


def _move(files: "Transaction", skill: Skill, target: Path) -> None:
    _check_own(files, skill)
    files.relocate(skill.root, target if skill.root.is_dir() else target / "SKILL.md")


def _check_own(files: "Transaction", skill: Skill) -> None:
    if skill.level == "built-in":
        raise HomarusError(
            f"{skill.name} is built in. A skill of your own by that name replaces it."
        )
    if is_linked(Workspace(files.home, files.agent), skill):
        raise HomarusError(
            f"{skill.root} is a link to files kept elsewhere. Move or delete the link yourself."
        )


def vacant(workspace: Workspace, name: str, level: Level) -> Path:
    root = catalog.folder(workspace, level) / name
    same = [s.root for s in catalog.all_skills(workspace) if (s.name, s.level) == (name, level)]
    for path in (root, root.with_name(f"{root.name}.md"), *same):
        if path.is_symlink() or path.is_file() or bundle.paths_in(path):
            raise HomarusError(f"{path} already exists. Choose another name, or remove it first.")
    return root
