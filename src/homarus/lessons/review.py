"""Accepting the proposals that this package makes."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from homarus.lessons import ledger, promotion, rules, tidy
from homarus.lessons.ledger import Entry
from homarus.lessons.phrasing import checks_for
from homarus.lessons.promotion import text_of
from homarus.lessons.rules import Rule
from homarus.lessons.scope import Scope
from homarus.lessons.shortlist import Known
from homarus.store import clock, items, proposals
from homarus.store.evidence import said_now
from homarus.store.home import Workspace
from homarus.store.proposals import Proposal, StaleError
from homarus.store.text import wording

if TYPE_CHECKING:
    from homarus.store.transaction import Transaction

Handler = Callable[[Workspace, Proposal, str | None], str]
Action = Callable[["Transaction", Workspace, Proposal, str | None], None]


def _make_rule(
    files: "Transaction", workspace: Workspace, proposal: Proposal, edited: str | None
) -> None:
    payload = proposal.payload
    text, scope = rules.clean(workspace, edited or payload["text"]), Scope.parse(payload["scope"])
    checks = rules.parse_checks(payload["checks"]) if text == payload["text"] else checks_for(text)
    if any(wording(r.text) == wording(text) for r in rules.all_rules(workspace, files, [scope])):
        raise StaleError("That is already a rule.")
    lesson = next((e for e in ledger.entries(workspace, files) if e.id == payload["lesson"]), None)
    said = proposal.evidence[-1] if proposal.evidence else said_now(text, "review")
    promotion.make_rule(files, workspace, text, scope, checks, said, lesson=lesson)


def _drop(files: "Transaction", workspace: Workspace, proposal: Proposal, _: str | None) -> None:
    if "new" in proposal.payload:
        _in_force(files, workspace, proposal.payload["new"])
    said = said_now(proposal.summary, "review")
    promotion.supersede(files, workspace, _subject(files, workspace, proposal), said)


def _archive(files: "Transaction", workspace: Workspace, proposal: Proposal, _: str | None) -> None:
    lesson = _subject(files, workspace, proposal)
    assert isinstance(lesson, Entry)
    ledger.archive(files, [lesson])


def _merge(files: "Transaction", workspace: Workspace, proposal: Proposal, _: str | None) -> None:
    extra = _subject(files, workspace, proposal)
    into = _in_force(files, workspace, proposal.payload["into"])
    if isinstance(extra, Entry):
        return tidy.merge(files, workspace, into, extra)
    assert isinstance(into, Rule)
    rules.rewrite(files, into, into.text, [*dict.fromkeys([*into.checks, *extra.checks])])
    return rules.remove(files, workspace, extra, said_now(f"Merged into {into.id}.", "review"))


def _demote(files: "Transaction", workspace: Workspace, proposal: Proposal, _: str | None) -> None:
    rule = _subject(files, workspace, proposal)
    assert isinstance(rule, Rule)
    rules.remove(files, workspace, rule, said_now("Made advice, to keep the budget.", "review"))
    fields = {"Area": "behavior", "Source": "user_feedback", "Scope": str(rule.scope)}
    fields |= {"Recurrence-Count": "1", "Last-Seen": clock.today(), "See Also": rule.id}
    path = ledger.path_of(workspace.root, "LRN")
    ledger.add(files, path, "correction", {"Summary": items.escape(rule.text)}, fields)


def _in_force(files: "Transaction", workspace: Workspace, wanted: str) -> Known:
    found = rules.all_rules(workspace, files)
    lessons = [e for e in ledger.entries(workspace, files) if e.status != "wont_fix"]
    known: list[Known] = [*found, *lessons]
    for one in known:
        if one.id == wanted:
            return one
    raise StaleError(f"{wanted} is no longer in force.")


def _subject(files: "Transaction", workspace: Workspace, proposal: Proposal) -> Known:
    one = _in_force(files, workspace, proposal.payload["old"])
    promoted = isinstance(one, Entry) and one.status.startswith("promoted")
    if promoted or text_of(one) != proposal.payload["old_text"]:
        raise StaleError(f"{one.id} has changed since this was proposed.")
    return one


def _handler(action: Action) -> Handler:
    def accept(workspace: Workspace, proposal: Proposal, edited: str | None) -> str:
        with workspace.transaction(f"Accept: {proposal.summary}") as files:
            action(files, workspace, proposal, edited)
            proposals.mark_accepted(files, proposal.id)
        return files.id

    return accept


HANDLERS: dict[str, Handler] = {
    "rule": _handler(_make_rule),
    "rule-retire": _handler(_drop),
    "rule-demote": _handler(_demote),
    "lesson-conflict": _handler(_drop),
    "lesson-duplicate": _handler(_merge),
    "lesson-stale": _handler(_archive),
}
