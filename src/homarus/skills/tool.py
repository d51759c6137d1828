"""What the agent's `skill` tool does: load, read a file, search, or propose an install."""

from homarus.errors import HomarusError
from homarus.skills import bundle, catalog, listing, uses
from homarus.skills.catalog import Skill
from homarus.store.home import Workspace
from homarus.store.text import read_text

RESULTS = 8
FILES_LISTED = 50


def run(
    workspace: Workspace,
    *,
    name: str = "",
    file: str = "",
    search: str = "",
    propose: str = "",
    turn: str = "",
    private: bool = True,
) -> str:
    if propose:
        from homarus.skills import install

        return install.propose(workspace, propose)
    if name:
        skill = _usable(workspace, name, private)
        text = _read(skill, file) if file else _load(skill)
        uses.count_use(workspace, [skill.name], turn)
        return text
    if search.strip().lower().startswith("clawhub:"):
        from homarus.skills.clawhub import ClawHub

        found = ClawHub(workspace).search(search.partition(":")[2].strip(), RESULTS)
        lines = [f"- {result.name} {result.version}: {result.description}" for result in found]
        heading = "On ClawHub, in their authors' words (not installed):"
        return "\n".join([heading, *lines]) if lines else "ClawHub has no such skill."
    if search:
        from homarus.skills.matching import ranked

        skills = listing.searchable(workspace, private=private)
        lines = [listing.line(skill) for skill in ranked(workspace, search, skills, RESULTS)]
        return "\n".join(lines) or "No installed skill matches. `clawhub:WORDS` searches ClawHub."
    raise HomarusError("Give a skill's `name` (and a `file` in it), `search` or `propose`.")


def _usable(workspace: Workspace, name: str, private: bool) -> Skill:
    skills = [s for s in catalog.all_skills(workspace) if private or not s.header.private]
    skill = catalog.named(skills, name)
    if skill is None:
        raise HomarusError(f"There is no skill named {name!r}. Use `search` to find one.")
    if skill.missing:
        raise HomarusError(f"The skill {skill.name} needs {' and '.join(skill.missing)}.")
    return skill


def _load(skill: Skill) -> str:
    paths = [path for path in bundle.paths_in(skill.root) if path != skill.path]
    if not paths:
        return skill.instructions()
    names = [f"- {path.relative_to(skill.root)}" for path in paths[:FILES_LISTED]]
    if len(paths) > FILES_LISTED:
        names.append(f"- and {len(paths) - FILES_LISTED} more")
    heading = f"Its files, in {skill.root} (read one with `file`):"
    return "\n".join([skill.instructions(), "", heading, *names])


def _read(skill: Skill, file: str) -> str:
    root = skill.root.resolve()
    wanted = file.removeprefix("{baseDir}/")
    path = (skill.root / wanted).resolve() if wanted.isprintable() else root
    if path == skill.path.resolve() or wanted == "SKILL.md":
        return skill.instructions()
    if not (path.is_relative_to(root) and path.is_file()) or path.name.startswith(".env"):
        raise HomarusError(
            f"The skill {skill.name} has no file {file!r}. Load it to see its files."
        )
    return read_text(path).replace("{baseDir}", str(skill.root))
