"""What each page and panel shows. A function's keyword arguments are its query string."""

from collections import Counter
from collections.abc import Callable, Iterable
from itertools import islice, tee
from pathlib import Path
from typing import Any, get_args

from homarus import commands
from homarus.errors import HomarusError
from homarus.health.status import SPEND_DAYS, recent_spend
from homarus.lessons import ledger, rules
from homarus.memory import facts
from homarus.models import usage
from homarus.models.providers import configured_name
from homarus.recall.hits import excerpt
from homarus.recall.search import by_id, search
from homarus.recall.sources import SourceKind
from homarus.schedule import jobs as schedule
from homarus.schedule import outbox
from homarus.skills import catalog, uses
from homarus.store import changes, queue, records, transcripts
from homarus.store.cache import read_parsed
from homarus.store.disk import read_text
from homarus.store.history import History
from homarus.store.home import Workspace
from homarus.store.messages import Message
from homarus.store.transcripts import Transcript
from homarus.text import items
from homarus.web.markup import ROWS, paged
from homarus.wiki import pages as wiki

Values = dict[str, Any]
TURNS_SHOWN = 20
CHANGES_WITH_RECEIPTS = 300
COLUMNS = 10


def chat(
    workspace: Workspace, session: str = "", turn: str = "", page: str = "1", listed: str = "1"
) -> Values:
    """`turn` opens the page that holds it."""
    transcript = Transcript(workspace, session or transcripts.new_session_name())
    if turn:
        places = (n for n, found in enumerate(transcript.turns()) if found[0].turn == turn)
        page = str(next(places, 0) // TURNS_SHOWN + 1)
    names = paged(transcripts.sessions(workspace), listed, 30)
    log = History(workspace.home.root).changes() if session else ()
    recent = list(islice(log, CHANGES_WITH_RECEIPTS))
    undone = changes.undone_by(recent)
    return {
        "session": transcript.session,
        "header": transcript.header(),
        "turns": paged(transcript.turns(), page, TURNS_SHOWN),
        "listed": names._replace(rows=[(n, Transcript(workspace, n).header()) for n in names.rows]),
        # Undoing a change that many turns taught is a matter for the history page.
        "taught": [c for c in reversed(recent) if len(c.turns) == 1 and c.id not in undone],
    }


def memory(
    workspace: Workspace, tab: str = "facts", q: str = "", name: str = "", page: str = "1"
) -> Values:
    values: Values = {"tab": tab, "q": q, "name": name}
    rows: Iterable[Any]
    if q.strip():
        # Searched together, a topic's facts would come as one wiki page, which cannot be edited.
        found = search(workspace, q, ROWS, kinds=[k for k in get_args(SourceKind) if k != "wiki"])
        found += search(workspace, q, 5, kinds=["wiki"], semantic=False)
        values["tab"], rows = "search", [h._replace(text=excerpt(h.text, q, 120)) for h in found]
    elif tab == "profile":
        names = ("USER.md", "IDENTITY.md", "SOUL.md")
        rows = [(file, item) for file in names for item in _lines(workspace.root / file)]
    elif tab == "logs":
        days = sorted(
            (f"memory/{p.name}" for p in workspace.root.glob("memory/*.md")), reverse=True
        )
        rows = ((day, item) for day in days for item in _lines(workspace.root / day)[::-1])
    elif tab == "wiki" and name:
        rows = [i for i in _lines(path_of(workspace, f"wiki/{name}.md")) if not _is_link(i)]
        values["title"] = next((p.title for p in wiki.pages(workspace) if p.name == name), name)
    elif tab == "wiki":
        rows = sorted(wiki.pages(workspace), key=lambda topic: not topic.conflicts)
    else:
        values["tab"], rows = "facts", facts.all_facts(workspace)[::-1]
        rows = [fact for fact in rows if fact.file not in ("USER.md", "SOUL.md")]  # the profile
        rows = sorted(rows, key=lambda fact: fact.date, reverse=True)
    return values | {"found": paged(rows, page)}


def lessons(workspace: Workspace, page: str = "1", ruled: str = "1") -> Values:
    found, entries = commands.report.report(workspace).value, ledger.entries(workspace)[::-1]
    entries.sort(key=lambda entry: (entry.status in ledger.OPEN, entry.last_seen), reverse=True)
    failing_first = sorted(found["rules"], key=lambda rule: not rule["failing"])
    return {
        "rules": paged(failing_first, ruled),
        "entries": paged(entries, page),
        "problems": found["problems"],
    }


def review(workspace: Workspace, page: str = "1") -> Values:
    return {"proposals": paged(commands.review.list_proposals(workspace).value, page, 20)}


def growth(workspace: Workspace) -> Values:
    found = commands.report.report(workspace).value
    spent = {count.day: count.amount for count in records.counts(workspace, "prompt-tokens")}
    days = [count for count in records.counts(workspace, "prompts") if spent.get(count.day)]
    spread = sorted({n * (len(days) - 1) // (COLUMNS - 1) for n in range(COLUMNS) if days})
    dated = Counter(fact.date for fact in facts.all_facts(workspace))
    repeated = [r for r in found["rules"] if r["repeats_before"] or r["repeats_after"]]
    return {
        "weeks": [week for week in found["weeks"] if week["turns"]][-COLUMNS:],
        "rules": sorted(repeated, key=lambda rule: -rule["repeats_after"])[:COLUMNS],
        "prompts": [
            {
                "day": day,
                "tokens": spent[day] // prompts,
                "facts": sum(amount for date, amount in dated.items() if date <= day),
            }
            for _, day, prompts in (days[n] for n in spread)
        ],
        "spend": recent_spend(workspace),
        "days": SPEND_DAYS,
    }


def history(workspace: Workspace, page: str = "1") -> Values:
    listed, again = tee(changes.newest_first(workspace))
    shown = paged(listed, page)
    return {"changes": shown, "undone": changes.undone_by(islice(again, shown.number * ROWS))}


def skills(workspace: Workspace, page: str = "1") -> Values:
    return {
        "skills": paged(catalog.all_skills(workspace), page),
        "tallies": uses.tallies(workspace),
        "problems": catalog.problems(workspace),
    }


def jobs(workspace: Workspace, page: str = "1") -> Values:
    return {
        "jobs": [(job, schedule.to_json(workspace, job)) for job in schedule.of(workspace)],
        "letters": paged(reversed(outbox.inbox(workspace.home)), page, 10),
    }


def health(workspace: Workspace) -> Values:
    return {
        "report": commands.health.doctor(workspace).value,
        "model": configured_name(workspace),
        "pending": queue.count(workspace, "pending"),
        "background": usage.background_today(workspace),
    }


def entry(workspace: Workspace, id: str, file: str = "") -> Values:
    """A fact, lesson or rule with the words behind it, or else a line of `file` or of the index."""
    lines = _lines(path_of(workspace, file)) if file else []
    fact, line = facts.find(workspace, id), next((i for i in lines if i.id("f") == id), None)
    if line and not fact:
        source = line.get("source") or file
        return {"id": id, "kind": "line", "text": line.text, "source": source, "file": file}
    return commands.memory.look_up(workspace, id)._asdict()


def used(workspace: Workspace, session: str, turn: str) -> Values:
    notes = messages_of(workspace, session, turn)[-1].notes
    texts = {id: hit.text for id, hit in by_id(workspace, notes.get("memories", [])).items()}
    texts |= {lesson.id: lesson.summary for lesson in ledger.entries(workspace)}
    return {"notes": notes, "texts": texts | {r.id: r.text for r in rules.all_rules(workspace)}}


def change(workspace: Workspace, id: str) -> Values:
    return {"text": commands.history.show_change(workspace, id).text}


def skill(workspace: Workspace, name: str) -> Values:
    found = catalog.find(workspace, name)
    return {"found": found, "text": workspace.home.redact(read_text(found.path))}


def runs(workspace: Workspace, id: str) -> Values:
    return {"found": commands.jobs.list_runs(workspace, id).value}


def messages_of(workspace: Workspace, session: str, turn: str) -> list[Message]:
    for found in Transcript(workspace, session).turns():
        if found[0].turn == turn:
            return found
    raise HomarusError("That turn is no longer in this conversation.")


def path_of(workspace: Workspace, file: str) -> Path:
    """One of the Markdown files that the memory page shows, and no other."""
    for pattern in ("*.md", "memory/*.md", "wiki/*.md"):
        if workspace.root / file in workspace.root.glob(pattern):
            return workspace.root / file
    raise HomarusError("There is no {} in this agent's memory.", file)


def _lines(path: Path) -> list[items.Item]:
    return read_parsed(path, items.parse)


def _is_link(item: items.Item) -> bool:
    return item.get("id").startswith("w-") and not any(
        map(item.get, ("fact", "entry", "for", "lead"))
    )


View = Callable[..., Values]
PAGES: list[View] = [chat, memory, lessons, review, growth, history, skills, jobs, health]
PANELS: list[View] = [entry, used, change, skill, runs]
"""Parts of a page that load when they are opened. Each is a macro in `panels.html`."""
