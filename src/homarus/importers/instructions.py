"""The rules for a coding client that an import holds. They become proposals."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from homarus.errors import HomarusError
from homarus.importers.layout import FACT_FILES, OWN_FILES, Placed
from homarus.importers.tree import TreeFile
from homarus.learning.adoption import scope_of
from homarus.lessons import instructions
from homarus.lessons.instructions import Instruction
from homarus.lessons.patterns.phrasings import checks_for
from homarus.store.home import Workspace
from homarus.store.scope import AGENT, Scope
from homarus.text.strings import clip, one_line

_OF_AN_AGENT = {name.lower() for name in (*FACT_FILES, *OWN_FILES)} - {"agents.md"}


def as_notes(source: Path, entries: Sequence[TreeFile], placed: Sequence[Placed]) -> list[Placed]:
    """A repository's `AGENTS.md` must not become this agent's own, and so be in force unseen."""
    if _is_an_agents_folder(source, entries):
        return list(placed)
    return [
        Placed(p.entry, "loose", "memory/imported" / p.target)
        if str(p.target) == "AGENTS.md"
        else p
        for p in placed
    ]


def rules_in(
    workspace: Workspace, source: Path, entries: Sequence[TreeFile]
) -> Iterator[tuple[Scope, list[Instruction]]]:
    """A file that cannot be read is left to the import of notes, which reports it."""
    has_agent, source = _is_an_agents_folder(source, entries), source.resolve()
    for entry in entries:
        name = "/".join(entry.path.parts[1:])
        path = source if entry.path.name == source.name else source.parent / entry.path
        # One in a subfolder is for that folder, or is in somebody else's project.
        is_own = "/" not in name or name.startswith(".")
        is_own = is_own and not (has_agent and name.upper() == "AGENTS.MD")
        with suppress(HomarusError):
            if entry.size > instructions.LARGEST_FILE:
                continue
            if is_own and instructions.is_instruction_file(path):
                scope = scope_of(path, workspace) if path.exists() else AGENT  # or it is in a ZIP
                yield scope, instructions.lines_of(name, entry.text())[: instructions.MOST_LINES]
            elif entry.path.match("memory/*.md") and (lines := _feedback(name, entry.text())):
                folder = _folder_named(path.parent.parent.name)
                yield scope_of(folder, workspace) if folder else AGENT, lines


def _is_an_agents_folder(source: Path, entries: Sequence[TreeFile]) -> bool:
    beside = source.resolve().parent.iterdir() if len(entries) == 1 and source.is_file() else ()
    names = {*(entry.path.name for entry in entries), *(path.name for path in beside)}
    return not _OF_AN_AGENT.isdisjoint(name.lower() for name in names)


def _feedback(name: str, text: str) -> list[Instruction]:
    """Claude Code saves each as a file: the rule, and then why and how it applies."""
    fields, body = instructions.settings_and_body(text)
    if ("type", "feedback") not in fields:
        return []
    rule = re.split(r"\n\s*\n|\n\W*(?:Why|How to apply)\b", body.strip())[0]
    rule = clip(one_line(rule or dict(fields).get("description", "")), 400)
    return [Instruction(rule, name, checks=checks_for(rule))] if rule else []


def _folder_named(spelled: str, folder: Path = Path("/")) -> Path | None:
    """Claude Code names a project by its path, with `-` for all but ASCII letters and digits."""
    try:
        children = sorted(child for child in folder.iterdir() if child.is_dir())
    except OSError:
        return None
    for child in children:
        own = re.sub("[^A-Za-z0-9]", "-", str(child))
        if own == spelled:
            return child
        if spelled.startswith(f"{own}-") and (found := _folder_named(spelled, child)):
            return found
    return None
