"""Naming, scaffolding, sharing, archiving and removing skills. Each is one change."""

import re
from collections.abc import Sequence
from pathlib import Path

from homarus.errors import HomarusError
from homarus.language import say
from homarus.skills import bundle, catalog
from homarus.skills.bundle import BundledFile
from homarus.skills.catalog import Level, Skill
from homarus.store.home import Workspace
from homarus.store.names import new_id
from homarus.store.transaction import Transaction
from homarus.text.prompts import prompt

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
            "{!r} cannot name a skill. Use up to 64 lower-case letters, digits and single "
            "hyphens, as in weekly-report.",
            name,
        )
    return vacant(workspace, name, "workspace")


def scaffold(
    workspace: Workspace, name: str, resources: Sequence[str], description: str = ""
) -> dict[Path, BundledFile]:
    """The files of a new skill. `create` writes them."""
    from homarus.skills.draft import header_of

    root = free_place(workspace, name)
    if unknown := sorted(set(resources) - RESOURCES.keys()):
        raise HomarusError(
            "{!r} is not a kind of resource. Use {}.", unknown[0], ", ".join(RESOURCES)
        )
    planned = {
        root / kind / RESOURCES[kind][0]: BundledFile(
            RESOURCES[kind][1].encode(), kind == "scripts"
        )
        for kind in resources
    }
    listed = "".join(f"\n- `{{baseDir}}/{path.relative_to(root)}`" for path in planned)
    text = prompt(__file__, "scaffold", name=name, files=listed and f"## Files\n{listed}")
    description = description or f"Use for {name.replace('-', ' ')} tasks."
    main = BundledFile(f"{header_of(name, description)}\n{text}\n".encode())
    return {root / "SKILL.md": main} | planned


def create(workspace: Workspace, name: str, planned: dict[Path, BundledFile]) -> str:
    with workspace.transaction(say("Add skill {}", name)) as files:
        free_place(workspace, name)
        for path, file in planned.items():
            files.write_bytes(path, file.data, executable=file.executable)
    return files.id


def share(workspace: Workspace, name: str) -> str:
    """Move a skill to `global/`, so that there is one copy for every agent."""
    with workspace.transaction("") as files:
        skill = catalog.find(workspace, name)
        if skill.level != "workspace":
            raise HomarusError("{} is {}, so every agent has it already.", skill.name, skill.level)
        files.summary, files.agent = say("Share skill {}", skill.name), ""  # in every history
        _move(files, workspace, skill, vacant(workspace, skill.name, "global"))
    return files.id


def remove(workspace: Workspace, name: str) -> str:
    """Move it to the home's `removed/skills/`, from where `undo` brings back every byte."""
    with workspace.transaction("") as files:
        skill = catalog.find(workspace, name, broken_too=True)
        files.summary = say("Remove skill {}", skill.name)
        if skill.level == "global":
            files.agent = ""  # every agent loses it, so it is in the history of each
        _move(
            files, workspace, skill, workspace.home.root / "removed" / "skills" / new_id(skill.name)
        )
    return files.id


def archive(files: Transaction, workspace: Workspace, skill: Skill) -> None:
    """Move it to `skills/.archive/`, which is not searched."""
    target = catalog.folder(workspace, skill.level) / ".archive" / skill.name
    _move(
        files,
        workspace,
        skill,
        target.with_name(new_id(target.name)) if target.exists() else target,
    )


def is_linked(workspace: Workspace, skill: Skill) -> bool:
    """Whether its file is really kept somewhere else."""
    inside = skill.path.relative_to(catalog.folder(workspace, skill.level))
    return skill.path.resolve() != catalog.folder(workspace, skill.level).resolve() / inside


def delete(files: Transaction, workspace: Workspace, skill: Skill) -> None:
    """For a new version. What was put beside it, such as `.env` or `node_modules`, stays."""
    _check_own(workspace, skill)
    for name in (*bundle.from_folder(skill.root), ORIGIN):
        files.delete(skill.root / name if skill.root.is_dir() else skill.root)


def _move(files: Transaction, workspace: Workspace, skill: Skill, target: Path) -> None:
    _check_own(workspace, skill)
    files.relocate(skill.root, target if skill.root.is_dir() else target / "SKILL.md")


def _check_own(workspace: Workspace, skill: Skill) -> None:
    if skill.level == "built-in":
        raise HomarusError(
            "{} is built in. A skill of your own by that name replaces it.", skill.name
        )
    if is_linked(workspace, skill):
        raise HomarusError(
            "{} is a link to files kept elsewhere. Move or delete the link yourself.",
            skill.root,
        )


def vacant(workspace: Workspace, name: str, level: Level) -> Path:
    root = catalog.folder(workspace, level) / name
    same = [s.root for s in catalog.all_skills(workspace) if (s.name, s.level) == (name, level)]
    for path in (root, root.with_name(f"{root.name}.md"), *same):
        if path.is_symlink() or path.is_file() or bundle.paths_in(path):
            raise HomarusError("{} already exists. Choose another name, or remove it first.", path)
    return root
