"""Listing, making, installing and reading skills."""

from typing import TYPE_CHECKING

from homarus.commands.result import Confirm, Result, changed, listed
from homarus.errors import HomarusError
from homarus.language import say
from homarus.skills import bundle, catalog, listing, uses
from homarus.skills.catalog import Level, Skill
from homarus.store.disk import read_text
from homarus.store.home import Workspace
from homarus.store.receipts import Receipt
from homarus.text.strings import clip

if TYPE_CHECKING:
    from homarus.skills.clawhub import RegistrySkill
    from homarus.skills.installer import Package

FOUND = 8
FILES_LISTED = 50


def list_skills(workspace: Workspace) -> Result[list[dict[str, object]]]:
    skills, tallies, lines = catalog.all_skills(workspace), uses.tallies(workspace), []
    for skill in skills:
        notes = [say(skill.level), *(say("needs {}", missing) for missing in skill.missing)]
        if tally := tallies.get(skill.name):
            notes.append(say("uses: {}, corrections: {}", tally.uses, tally.corrections))
        lines.append(f"{skill.name} ({'; '.join(notes)})\n    {clip(skill.description, 50)}")
    records = [_record(skill, tallies) for skill in skills]
    return Result(records, "\n".join(lines), notes=catalog.problems(workspace))


def show_skill(workspace: Workspace, name: str) -> Result[dict[str, object]]:
    """Its file, as it is written."""
    skill = catalog.find(workspace, name)
    text, about = read_text(skill.path), [skill.file, *(say("needs {}", x) for x in skill.missing)]
    record = _record(skill, uses.tallies(workspace)) | {"text": text}
    return Result(record, text.rstrip(), notes=["; ".join(about)])


def load_skill(
    workspace: Workspace, name: str, file: str = "", *, turn: str = "", private: bool = True
) -> Result[None]:
    """For a model: its instructions or one of its files. That counts as a use in the `turn`."""
    skill = _usable(workspace, name, private)
    text = _read(skill, file) if file else _load(skill)
    uses.count_use(workspace, [skill.name], turn)
    return Result(None, text)


def find_skills(
    workspace: Workspace, words: str = "", *, private: bool = True
) -> Result[list[Skill]]:
    """For a model: the installed skills that bear on the words, or with no words all of them."""
    from homarus.skills.relevance import ranked

    offered = listing.searchable(workspace, private=private)
    found = ranked(workspace, words, offered, FOUND) if words else offered
    return Result(found, "\n".join(map(listing.line, found)))


def new_skill(
    workspace: Workspace,
    name: str,
    resources: str = "",
    description: str = "",
    *,
    dry_run: bool = False,
) -> Result[None]:
    """`resources` names the folders to add, with commas between."""
    from homarus.skills import folders

    planned = folders.scaffold(workspace, name, resources.replace(",", " ").split(), description)
    change = "" if dry_run else folders.create(workspace, name, planned)
    return _written(say("Added the skill {}", name), change, "\n".join(map(str, planned)))


def extract_skill(
    workspace: Workspace, lesson_id: str, name: str = "", *, dry_run: bool = False
) -> Result[None]:
    """Turn a lesson, and those related to it, into a skill."""
    from homarus.skills import extraction

    planned = extraction.plan(workspace, lesson_id, name)
    if dry_run:
        return _written("", "", f"{planned.path}\n\n{planned.text}")
    added = say("Added the skill {} from {}", planned.name, ", ".join(planned.lessons))
    return _written(added, extraction.apply(workspace, planned), str(planned.path))


def share_skill(workspace: Workspace, name: str) -> Result[None]:
    from homarus.skills import folders

    return changed(say("Shared {} with every agent", name), folders.share(workspace, name))


def remove_skill(workspace: Workspace, name: str) -> Result[None]:
    from homarus.skills import folders

    is_shared = catalog.find(workspace, name, broken_too=True).level == "global"
    told = say(
        "Removed the skill {} from every agent" if is_shared else "Removed the skill {}", name
    )
    return changed(told, folders.remove(workspace, name))


def search_registry(
    workspace: Workspace, words: str, limit: int = 10
) -> "Result[list[RegistrySkill]]":
    """With no words, ClawHub's most downloaded skills."""
    from homarus.skills.clawhub import ClawHub

    found = ClawHub(workspace).search(words, limit)
    lines = (f"{one.name} {one.version}\n    {one.description}" for one in found)
    return listed(found, lines, say("ClawHub has no such skill."))


def suggest_skill(workspace: Workspace, name: str) -> Result[None]:
    """For a model: ask the owner, in `review`, to install one from ClawHub."""
    from homarus.skills import installer

    return Result(None, installer.propose(workspace, name))


def install_skill(
    workspace: Workspace,
    source: str,
    confirm: Confirm,
    *,
    inside: str = "",
    name: str = "",
    shared: bool = False,
    force: bool = False,
    allow_suspicious: bool = False,
) -> Result[None]:
    """From ClawHub, a git URL, a folder or a ZIP. `inside` chooses one of several skills there."""
    from homarus.skills import installer

    package = installer.fetch(workspace, source, inside)
    package = package._replace(name=name or package.name)
    level: Level = "global" if shared else "workspace"
    return _install(workspace, package, level, confirm, force, allow_suspicious)


def update_skills(
    workspace: Workspace,
    name: str,
    confirm: Confirm,
    *,
    force: bool = False,
    allow_suspicious: bool = False,
) -> Result[None]:
    """One installed skill or, with no name, all of them. One that fails stops no other."""
    from homarus.skills import installer

    installed = filter(installer.origin_of, catalog.all_skills(workspace))
    skills = [catalog.find(workspace, name)] if name else list(installed)
    receipts, notes, failures = list[Receipt](), list[str](), list[str]()
    for skill in skills:
        try:
            if package := installer.newer(workspace, skill):
                done = _install(workspace, package, skill.level, confirm, force, allow_suspicious)
                receipts += done.receipts
                notes += done.notes
            else:
                notes.append(say("{} is up to date.", skill.name))
        except HomarusError as error:
            failures.append(str(error))
    if not skills:
        notes.append(say("No skill is installed."))
    return Result(None, "", receipts, notes, failure="\n".join(failures) or None)


def _install(
    workspace: Workspace,
    package: "Package",
    level: Level,
    confirm: Confirm,
    force: bool,
    suspicious: bool,
) -> Result[None]:
    from homarus.skills import installer

    if not confirm(package.describe()):
        return _written("", "")
    change = installer.install(workspace, package, level, force=force, allow_suspicious=suspicious)
    done = _written(say("Installed {}", package.name), change)
    if missing := catalog.find(workspace, package.name).missing:
        return done._replace(notes=[say("It needs {}.", say(" and ").join(missing))])
    return done


def _written(done: str, change: str, text: str = "") -> Result[None]:
    if change:
        return Result(None, text, [Receipt(done, change)])
    return Result(None, text, notes=[say("Nothing was written.")])


def _record(skill: Skill, tallies: dict[str, uses.Tally]) -> dict[str, object]:
    shown = {name: getattr(skill, name) for name in ("name", "description", "available")}
    place = {"path": skill.file, "level": skill.level, "missing": skill.missing}
    return shown | place | tallies.get(skill.name, uses.Tally())._asdict()


def _usable(workspace: Workspace, name: str, private: bool) -> Skill:
    skills = [s for s in catalog.all_skills(workspace) if private or not s.header.private]
    skill = catalog.named(skills, name)
    if skill is None:
        raise HomarusError("There is no skill named {!r}. Use `search` to find one.", name)
    if skill.missing:
        raise HomarusError("The skill {} needs {}.", skill.name, " and ".join(skill.missing))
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
            "The skill {} has no file {!r}. Load it to see its files.", skill.name, file
        )
    return read_text(path).replace("{baseDir}", str(skill.root))
