"""Where each file of another agent's folder goes. Rules for a coding client become proposals."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Literal, NamedTuple

from homarus.errors import HomarusError
from homarus.importers.tree import TreeFile
from homarus.learning.adoption import scope_of
from homarus.lessons import instructions
from homarus.lessons.instructions import Instruction
from homarus.lessons.ledger import FILES as LEDGER_FILES
from homarus.lessons.patterns.phrasings import checks_for
from homarus.recall.sources import IMPORTED_DOCUMENTS
from homarus.skills.catalog import FILE_NAMES as SKILL_FILES
from homarus.store.home import CARDS, GLOBAL_FACTS, SAMPLES, Workspace
from homarus.store.scope import AGENT, Scope
from homarus.text import documents
from homarus.text.strings import clip, one_line

Destination = Literal[
    "facts", "text", "ledger", "summaries", "skill", "loose", "document", "credentials"
]
"""`loose` is a file that only its contents can place: chats, a note, or nothing of use."""
FACT_FILES = ("MEMORY.md", "USER.md")
OWN_FILES = ("SOUL.md", "IDENTITY.md", "AGENTS.md", "TOOLS.md", "HEARTBEAT.md")
NOTE_SUFFIXES = (".md", ".markdown", ".txt")
_NAMES = {name.lower(): name for name in (*FACT_FILES, *OWN_FILES)}
_LEDGERS = {name.lower(): name for name in LEDGER_FILES.values()}
_CREDENTIALS = re.compile(
    r"(?i)(^|/)(\.env[^/]*|\.?(credentials?|secrets?|passwords?|tokens?|cookies?|api[-_]?keys?)"
    r"(\.(?!py|[jt]s|sh)[^/]*)?|auth([-_.][^/]*)?\.json|[^/]*\.(pem|key|p12|env)|id_(rsa|ed25519)"
    r"|\.netrc|\.npmrc)(/|$)"
)
_CONFIGURATION = ("config.json", "config.yaml", "openclaw.json", "models.json", "settings.json")
_GENERATED = re.compile(
    r"(?i)(^|/)(BOOT(STRAP)?\.md|DREAMS\.md|memory/(dreaming|evidence)/|prompts/|subagents/"
    r"|sessions/undone/|(plugins|cache|logs|locks|extensions|hermes-agent|sandboxes)/"
    r"|\.(?!(learnings|openclaw[^/]*|nanobot|hermes|homarus|claude|codex|agents)/))"
)
_EXPORTED = re.compile(r"(^|/)(conversations[^/]*|memories|projects(/[^/]*)?)\.json$")
_CHAT_FOLDER = re.compile(r"(?i)session|chat|conversation")
_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_OF_AN_AGENT = {name.lower() for name in (*FACT_FILES, *OWN_FILES)} - {"agents.md"}


class Placed(NamedTuple):
    entry: TreeFile
    role: Destination
    target: PurePosixPath
    """Within the workspace. For a loose file, where it goes if it is a note."""


def place(entries: Sequence[TreeFile]) -> list[Placed]:
    """Files that have no place are left out. One that was given by itself always has one."""
    paths = {entry.path for entry in entries}
    # Beside an export's own files lie the user's uploads, which are not the user's words.
    exports = {p.parent for p in paths if p.name in ("chat.html", "users.json", "user.json")}
    exports &= {path.parent for path in paths if _EXPORTED.search(path.name)}
    wanted = {
        path
        for path in paths
        if len(paths) == 1
        or (
            not _GENERATED.search(_below(path))
            and (exports.isdisjoint(path.parents) or _EXPORTED.search(str(path)))
        )
    }
    skills = _outermost({path.parent for path in wanted if path.name in SKILL_FILES})
    opaque = {e.path for e in entries if e.path in wanted and _is_document(e, len(paths) == 1)}
    free = [path for path in wanted - opaque if skills.isdisjoint(path.parents)]
    lessons = _outermost({p.parent for p in free if _marks_lessons(p, paths)})
    roots = _outermost({r for p in free if lessons.isdisjoint(p.parents) and (r := _root_of(p))})
    # What was cloned into a workspace is somebody's project, not the agent's memory.
    repositories = {p.parent for p in paths if p.name == ".git" and len(p.parts) > 2} - roots
    repositories = {folder for folder in repositories if not roots.isdisjoint(folder.parents)}
    placed = []
    for entry in entries:
        path = entry.path
        skill, lesson, root = (
            next((folder for folder in path.parents if folder in folders), None)
            for folders in (skills, lessons, roots)
        )
        if _CREDENTIALS.search(_below(path)) or (not skill and path.name in _CONFIGURATION):
            placed.append(Placed(entry, "credentials", path))
        elif ".git" in path.parts[1:]:
            continue
        elif skill:
            placed.append(Placed(entry, "skill", "skills" / path.relative_to(skill.parent)))
        elif path not in wanted or repositories.intersection(path.parents):
            continue
        elif path in opaque:  # only ever a note, whatever its name or its folder
            placed.append(
                Placed(entry, "document", PurePosixPath(IMPORTED_DOCUMENTS, f"{_below(path)}.md"))
            )
        elif lesson and path.suffix.lower() == ".md":
            inside = path.relative_to(lesson)
            name = inside.name.lower() if len(inside.parts) == 1 else inside.name
            placed.append(Placed(entry, "text", "self-improving" / inside.with_name(name)))
        elif found := _in_workspace(entry, root):
            placed.append(found)
    return placed


def for_agent(entries: Sequence[TreeFile], agent: str) -> tuple[list[TreeFile], list[str]]:
    """Of a home with several agents, the one of this name or else the main one; and the others."""

    def owner(entry: TreeFile) -> str:
        found = re.search(r"(?:^|/)(?:agents/|workspace-)([^/]+)/", _below(entry.path))
        if found and "skills/" not in found.string[: found.start() + 1]:
            return found[1]
        return "main" if re.search(r"(^|/)workspace/", _below(entry.path)) else ""

    owners = [owner(entry) for entry in entries]
    if "main" not in owners:
        return list(entries), []
    chosen = agent if agent in owners else "main"
    kept = [e for e, name in zip(entries, owners, strict=True) if name in ("", chosen)]
    return kept, sorted(set(owners) - {"", chosen})


def _is_document(entry: TreeFile, alone: bool) -> bool:
    if documents.is_listed(entry.path.name):
        return True
    try:
        return (alone or entry.path.suffix.lower() in ("", *NOTE_SUFFIXES)) and entry.is_document()
    except OSError:  # whoever wants to read it says so
        return False


def _below(path: PurePosixPath) -> str:
    """Without the name of what the user gave, which is never a reason to leave it out."""
    return "/".join(path.parts[1:])


def _outermost(folders: set[PurePosixPath]) -> set[PurePosixPath]:
    return {folder for folder in folders if folders.isdisjoint(folder.parents)}


def _marks_lessons(path: PurePosixPath, paths: set[PurePosixPath]) -> bool:
    if path.parent.name == "self-improving":
        return path.name.lower() in ("memory.md", "corrections.md", "index.md")
    beside_identity = any(path.with_name(name) in paths for name in (*FACT_FILES, *OWN_FILES))
    in_workspace = beside_identity or path.parent.name in ("memory", ".learnings")
    return path.name.lower() == "corrections.md" and not in_workspace


def _root_of(path: PurePosixPath) -> PurePosixPath | None:
    """The workspace that this file shows to be there."""
    name, folder = path.name.lower(), path.parent
    # Deep in a folder of notes, `Memory.md` is a note about memory.
    spelled = path.stem.isupper() or (path.stem.islower() and len(path.parts) == 2)
    if spelled and (name in _NAMES or name in _LEDGERS):
        return folder.parent if folder.name in ("memory", "memories", ".learnings") else folder
    return folder.parent if folder.name == "memory" and _DAY.match(name) else None


def _in_workspace(entry: TreeFile, root: PurePosixPath | None) -> Placed | None:
    path = entry.path
    inside = path.relative_to(root) if root is not None else PurePosixPath(_below(path))
    name, folder = inside.name.lower(), inside.parent.as_posix()
    is_text = path.suffix.lower() in NOTE_SUFFIXES
    if root is not None:
        if name in _NAMES and folder in (".", "memory", "memories"):
            role: Destination = "facts" if _NAMES[name] in FACT_FILES else "text"
            return Placed(entry, role, PurePosixPath(_NAMES[name]))
        if name in _LEDGERS and folder in (".", ".learnings"):
            return Placed(entry, "ledger", PurePosixPath(".learnings", _LEDGERS[name]))
        if name == "history.jsonl" and folder == "memory":
            return Placed(entry, "summaries", inside.parent)
        if is_text and inside.parts[0] == SAMPLES and entry.text().startswith("---\nsample:"):
            return Placed(entry, "text", inside)
        if is_text and inside.parts[0] in ("memory", ".learnings", "self-improving"):
            return Placed(entry, "text", inside.with_suffix(".md"))
    if is_text and "shared-context" in path.parts:
        shared = path.parts[path.parts.index("shared-context") :]
        return Placed(entry, "text", PurePosixPath(*shared))
    for shared_file in ("global/rules.md", GLOBAL_FACTS, f"global/{CARDS}"):
        if inside.match(shared_file):
            return Placed(entry, "text", PurePosixPath(shared_file))
    top = "memory" if _DAY.fullmatch(inside.stem) and folder == "." else "memory/imported"
    target = top / inside.with_suffix(".md")
    if root is None or folder == "." or _CHAT_FOLDER.search(folder):
        return Placed(entry, "loose", target)
    # What an agent worked on may look like a chat, but is none of the user's.
    return Placed(entry, "text", target) if is_text else None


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
            is_instructions = is_own and instructions.is_instruction_file(path)
            if not (is_instructions or entry.path.match("memory/*.md")):
                continue
            if entry.size > instructions.LARGEST_FILE or _is_document(entry, alone=True):
                continue
            if is_instructions:
                scope = scope_of(path, workspace) if path.exists() else AGENT  # or it is in a ZIP
                yield scope, instructions.lines_of(name, entry.text())[: instructions.MOST_LINES]
            elif lines := _feedback(name, entry.text()):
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
