"""What each button does. A function's keyword arguments are its form's fields.

It returns a receipt, or the values for the macro of its name in `panels.html`, or nothing if
the page will show the result.
"""

from collections.abc import Callable
from typing import Any

from homarus.checks import actions
from homarus.errors import HomarusError
from homarus.health.doctor import doctor
from homarus.learning import owner, review
from homarus.learning.receipts import Receipt
from homarus.lessons import editing as lessons
from homarus.lessons import rules
from homarus.lessons.guard import Guard
from homarus.lessons.projects import choose
from homarus.lessons.scope import Scope
from homarus.lessons.selection import Selection
from homarus.memory import editing, forget, wiki
from homarus.schedule import jobs, outbox
from homarus.skills import manage
from homarus.store import changes
from homarus.store.history import History
from homarus.store.home import Workspace
from homarus.web.pages import Values, messages_of, path_of

Action = Callable[..., Receipt | Values | None]
ACTIONS: dict[str, Action] = {}


def _action(function: Action) -> Action:
    ACTIONS[function.__name__] = function
    return function


@_action
def undo(workspace: Workspace, id: str) -> Receipt:
    change = changes.undo(workspace, id)
    return Receipt(str(change), change.id)


@_action
def remember(workspace: Workspace, text: str) -> Receipt:
    return owner.remember(workspace, text)


@_action
def edit_fact(workspace: Workspace, id: str, text: str, seen: str) -> Receipt:
    return owner.edit_fact(workspace, id, text, seen=seen)


@_action
def retire_fact(workspace: Workspace, id: str) -> Receipt:
    return owner.retire(workspace, "fact", id)


@_action
def edit_line(workspace: Workspace, file: str, id: str, text: str, seen: str) -> Receipt | None:
    change = editing.edit_line(workspace, path_of(workspace, file), id, text, seen=seen)
    return _receipt(workspace, change)


@_action
def plan_forgetting(workspace: Workspace, target: str) -> Values:
    return {"target": target, "shown": forget.preview(workspace, target)}


@_action
def erase(workspace: Workspace, target: str, seen: str, ticked: str = "") -> Receipt:
    erasure = forget.forget(workspace, target, ticked=ticked.split(), seen=seen)
    if erasure.failed:
        raise HomarusError(str(erasure))
    return Receipt(str(erasure))


@_action
def compile_wiki(workspace: Workspace) -> Receipt | None:
    return _receipt(workspace, wiki.compile_pages(workspace))


@_action
def correct(
    workspace: Workspace, text: str, scope: str, name: str = "", session: str = "", turn: str = ""
) -> Receipt:
    exchange = messages_of(workspace, session, turn) if turn else []
    return owner.correct(workspace, text, _scope(workspace, scope, name), exchange=exchange)


@_action
def add_rule(workspace: Workspace, text: str, scope: str, name: str, checks: str) -> Receipt:
    return owner.add_rule(workspace, text, _scope(workspace, scope, name), _listed(checks))


@_action
def edit_rule(
    workspace: Workspace, id: str, text: str, seen: str, checks: str, seen_checks: str
) -> Receipt:
    """Checks that were left as they were follow the new words."""
    before, after = _listed(seen_checks), _listed(checks)
    chosen = [] if after == before else after or [rules.NO_CHECKS]
    return owner.edit_rule(workspace, id, text, chosen, seen=[seen, *before])


@_action
def retire_rule(workspace: Workspace, id: str) -> Receipt:
    return owner.retire(workspace, "rule", id)


@_action
def try_text(workspace: Workspace, text: str, scope: str, name: str) -> Values:
    chosen = _scope(workspace, scope, name)
    guard = Guard(Selection(workspace, "", scopes=[chosen]))
    found = guard.violations(actions.Action("reply", text=text))
    if guard.problems:
        raise HomarusError(" ".join(guard.problems))
    return {"violations": found, "checked": guard.has_reply_checks}


@_action
def promote(workspace: Workspace, id: str) -> Receipt | None:
    return _receipt(workspace, lessons.promote(workspace, id)[1])


@_action
def close_lesson(workspace: Workspace, id: str, status: str) -> Receipt | None:
    return _receipt(workspace, lessons.set_fields(workspace, id, status=status)[1])


@_action
def accept(workspace: Workspace, id: str, text: str | None = None, keep: str = "newer") -> Receipt:
    return review.accept(workspace, id, text, keep=keep)


@_action
def reject(workspace: Workspace, id: str) -> None:
    review.reject(workspace, id)


@_action
def share_skill(workspace: Workspace, name: str) -> Receipt | None:
    return _receipt(workspace, manage.share(workspace, name))


@_action
def remove_skill(workspace: Workspace, name: str) -> Receipt | None:
    return _receipt(workspace, manage.remove(workspace, name))


@_action
def add_job(workspace: Workspace, text: str, kind: str, when: str) -> None:
    at, every, cron = (when if kind == name else "" for name in ("at", "every", "cron"))
    jobs.add(workspace, jobs.draft(workspace, text, at=at, every=every, cron=cron))


@_action
def discard(workspace: Workspace, number: str) -> None:
    for letter in outbox.inbox(workspace.home):
        if str(letter.number) == number:
            outbox.discard(workspace.home, letter)


@_action
def mend(workspace: Workspace) -> None:
    doctor(workspace, fix=True)


def _on_job(function: Callable[[Workspace, str], Any]) -> Action:
    def action(workspace: Workspace, id: str) -> None:
        function(workspace, id)

    return action


for _function in (jobs.make_due, jobs.pause, jobs.resume, jobs.remove):
    ACTIONS[f"{_function.__name__}_job"] = _on_job(_function)


def _scope(workspace: Workspace, kind: str, name: str) -> Scope:
    named = {kind: name}
    return choose(
        workspace, named.get("domain"), named.get("project"), kind == "global", workspace.root
    )


def _listed(checks: str) -> list[str]:
    return [line for line in checks.split("\n") if line.strip()]


def _receipt(workspace: Workspace, change: str) -> Receipt | None:
    return Receipt(History(workspace.home.root).find(change).summary, change) if change else None
