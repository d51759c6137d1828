"""What a turn is sent when a kind of work, a project or a person comes up: its page and samples."""

from collections.abc import Sequence, Set
from typing import NamedTuple

from homarus.errors import EXPECTED, explain, log
from homarus.language import say
from homarus.lessons import domains
from homarus.lessons.briefing import loses
from homarus.lessons.selection import Selection, Situation
from homarus.memory import samples
from homarus.recall.documents import title_of
from homarus.store.cache import read_parsed
from homarus.store.disk import read_text
from homarus.store.home import Workspace
from homarus.store.scope import Scope, of_project
from homarus.text import items
from homarus.text.prompts import prompt
from homarus.text.strings import clip, tokens
from homarus.wiki import layout
from homarus.wiki.members import Member, all_members

MOST_PAGES = 2
EARLIER_MESSAGES = 2
"""A message that calls for no page, such as "shorter", goes on with the work of these."""
CLAIM_TOKENS = 120
PAGE_SHARE = 0.5
"""Of the budget, where samples need the rest."""


class Playbook(NamedTuple):
    text: str = ""
    entries: Sequence[str] = ()
    """The IDs of those in it."""
    used: Sequence[str] = ()
    """The names of its pages and samples."""


def for_turn(
    selection: Selection, budget: int, leave_out: Set[str], *, with_samples: bool
) -> Playbook:
    """`leave_out` has the entries that the prompt holds already, or that are overruled here."""
    try:
        return _for_turn(selection, budget, leave_out, with_samples)
    except EXPECTED as error:
        log.warning(say("{} It is left out until then.", explain(error)))
        return Playbook()


def _for_turn(
    selection: Selection, budget: int, leave_out: Set[str], with_samples: bool
) -> Playbook:
    workspace, called = selection.workspace, _called_for(selection)
    scopes = selection.scopes | {Scope.parse(s) for line in called for s in line.all("scope")}
    found = _samples(selection, scopes) if with_samples else []
    room = int(budget * PAGE_SHARE) if found else budget
    known = {member.id: member for member in all_members(workspace)} if called else {}
    if called:
        leave_out = {*leave_out, *(x.id for x in selection.open_lessons if loses(selection, x))}
    parts, entries, used = list[str](), list[str](), list[str]()
    for name in (line.get("page") for line in called):
        lines, sent = _page(workspace, name, known, leave_out, room)
        if lines:
            parts.append("\n".join(lines))
            entries, used = [*entries, *sent], [*used, f"wiki/{name}"]
            room -= tokens(parts[-1])
    frame = tokens(prompt(__file__, "sample", text=""))
    shown = samples.shown(found, budget - sum(map(tokens, parts)) - frame * samples.MOST_SHOWN)
    parts += [prompt(__file__, "sample", text=x.replace("</sample", "&lt;/sample")) for x in shown]
    return Playbook("\n\n".join(parts), entries, [*used, *(s.name for s in found[: len(shown)])])


def _samples(selection: Selection, scopes: set[Scope]) -> list[samples.Sample]:
    workspace, situation = selection.workspace, selection.situation
    with_samples = samples.domains_of(workspace)
    for message in (situation.message, _just_before(situation)):
        if with_samples and not scopes & with_samples:
            scopes = set(domains.matching(workspace, message, with_samples, semantic=False))
    return samples.all_samples(workspace, scopes) if scopes & with_samples else []


def _just_before(situation: Situation) -> str:
    return " ".join(situation.earlier.split("\n")[:EARLIER_MESSAGES])


def _called_for(selection: Selection) -> list[items.Item]:
    """The index's lines for the pages that the message, or else the one before, is about."""
    situation, project = selection.situation, of_project(selection.situation.project)
    index = read_parsed(selection.workspace.root / "wiki" / "index.md", layout.triggers_in)

    def fit(line: items.Item, message: str, loaded: Set[Scope]) -> int:
        scopes = set(map(Scope.parse, line.all("scope")))
        name = line.get("page").replace("-", " ")
        if any(scope.kind == "project" for scope in scopes):  # its words may suit other projects
            return 2 * domains.is_named(name, message) + (project in scopes)
        words = (name, *line.text.split(", "))
        return sum(domains.is_named(word, message) for word in words) + bool(scopes & loaded)

    for message, loaded in (
        (situation.message, selection.scopes),
        (_just_before(situation), set()),
    ):
        fits = {name: fit(line, message, loaded) for name, line in index.items()}
        if best := sorted(filter(fits.get, fits), key=fits.__getitem__, reverse=True):
            return [index[name] for name in best[:MOST_PAGES]]
    return []


def _page(
    workspace: Workspace, name: str, known: dict[str, Member], leave_out: Set[str], room: int
) -> tuple[list[str], list[str]]:
    """Its lines that fit, from the entries as they are now, and the IDs of those entries."""
    page = read_text(workspace.root / "wiki" / f"{name.replace('/', '')}.md")
    arranged = layout.parse(page)
    members = [known[entry_id] for entry_id in arranged.headings if entry_id in known]
    title = prompt(__file__, "page", title=title_of(page) or name)
    lines, sent = [title], list[str]()
    room -= tokens(title)

    def fits(*new: str) -> bool:
        nonlocal room
        if (size := tokens("\n".join(new)) + 1) > room:
            return False
        room -= size
        lines.extend(new)
        return True

    for sentence, _ in layout.standing_lead(arranged, members):
        fits(sentence.text)
    for heading, listed in layout.sections(arranged, members).items():
        above = [f"## {heading}"] if heading else []
        for member in (m for m in listed if m.id not in leave_out and m.kind != "sample"):
            if fits(*above, _claim(member)):
                above, sent = [], [*sent, member.id]
    return (lines if lines[1:] else []), sent


def _claim(member: Member) -> str:
    remark = {"fact": "inferred" if member.inferred else member.date}.get(member.kind, member.kind)
    return f"- {clip(member.text, CLAIM_TOKENS)}{f' ({remark})' if remark else ''}"
