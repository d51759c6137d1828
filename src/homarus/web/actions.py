"""What each button does: a command, called with the fields of its form."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from typing import Any, NoReturn

from starlette.exceptions import HTTPException

from homarus import commands
from homarus.agent import notebook
from homarus.agent.events import Screen
from homarus.commands.result import Result, noted
from homarus.errors import HomarusError
from homarus.language import say
from homarus.lessons.projects import choose
from homarus.lessons.rules import NO_CHECKS
from homarus.models.client import Models
from homarus.schedule.phrases import UnreadTimeError
from homarus.store import clock, queue, remarks
from homarus.store.home import Workspace
from homarus.store.remarks import Remark
from homarus.store.scope import AGENT, Scope
from homarus.web import importing, rule, settings
from homarus.web.chat import messages_of
from homarus.web.pages import path_of
from homarus.web.tasks import LongTasks


class Form(dict[str, str]):
    def __init__(self, workspace: Workspace, fields: dict[str, str], tasks: LongTasks) -> None:
        super().__init__(fields)
        self.workspace, self.home, self.tasks = workspace, workspace.home, tasks

    def __missing__(self, name: str) -> NoReturn:
        raise HTTPException(400, say("The request lacks {}.", name))

    @property
    def scope(self) -> Scope:
        named = {self["scope"]: self.get("name", "")}
        given = (named.get("domain"), named.get("project"), "global" in named)
        return choose(self.workspace, *given, self.workspace.root)

    def number(self, name: str) -> int:
        if not re.fullmatch(r"[0-9]{1,18}", self[name]):
            return self.__missing__(name)
        return int(self[name])

    def lines(self, name: str) -> list[str]:
        return [line for line in self[name].split("\n") if line.strip()]


def _correct(form: Form) -> Result[Any]:
    """Under a reply, its receipt stays there."""
    session, turn = form.get("session", ""), form.get("turn", "")
    exchange = messages_of(form.workspace, session, turn) if turn else []
    done = commands.lessons.correct(form.workspace, form["text"], form.scope, exchange=exchange)
    if turn:
        remarks.keep(
            form.workspace, session, (Remark(turn, turn, "receipt", *r) for r in done.receipts)
        )
    return done


def _edit_rule(form: Form) -> Result[Any]:
    """Checks that were left as they were follow the new words."""
    before, after = form.lines("seen_checks"), form.lines("checks")
    chosen = [] if after == before else after or [NO_CHECKS]
    seen = [form["seen"], *before]
    return commands.rules.edit_rule(form.workspace, form["id"], form["text"], chosen, seen=seen)


def _erase(form: Form) -> Result[Any]:
    ticked = form.get("ticked", "").split()
    erased = commands.memory.forget(
        form.workspace, form["target"], ticked=ticked, seen=form["seen"]
    )
    form.tasks.drop_finished()  # what they came to may repeat it
    return noted(erased.text)


def _delete_conversation(form: Form) -> Result[Any]:
    if form.tasks.gateway.is_busy(form.workspace.name, form["session"]):
        raise HomarusError("It is still at work in this conversation. Stop it, or wait.")
    return commands.conversations.delete(form.workspace, form["session"])


def _try_text(form: Form) -> Result[Any]:
    scope = form.scope if "scope" in form else AGENT
    kind, path, rule_id = (form.get(name, "") for name in ("kind", "path", "id"))
    return commands.rules.try_out(form.workspace, form["text"], kind, path, scope, rule_id)


def _plan_job(form: Form) -> Result[Any]:
    """What is not understood while the owner types is no error yet."""
    try:
        return commands.jobs.plan_runs(form["when"], form.get("zone", ""))
    except HomarusError as error:
        may_ask = isinstance(error, UnreadTimeError) and Models(form.workspace).is_capable()
        return Result({"problem": str(error), "may_ask": may_ask})


def _save_job(form: Form) -> Result[Any]:
    """A time that was left as it was may be one that has passed."""
    workspace, text, deliver = form.workspace, form["text"], form.get("deliver", "")
    when = {"when": form["when"], "zone": clock.zone_name(form.get("zone", ""))}
    if job_id := form.get("id"):
        if form["when"].strip() == form.get("seen"):
            when = {"zone": when["zone"]} if form.get("zone") == "" else {}
        saved = commands.jobs.edit_job(workspace, job_id, text, deliver=deliver, **when)
    else:
        saved = commands.jobs.add_job(workspace, text, deliver=deliver, paused=False, **when)
    coming = saved.value["next"] and clock.owners_minute(saved.value["next"])
    return noted(say("Saved. It runs next at {}.", coming) if coming else say("Saved."))


def _discard(form: Form) -> Result[Any]:
    """One letter, or all up to the newest that the page had."""
    last = form.number("number")
    return commands.jobs.discard(form.workspace, range(last + 1) if "all" in form else [last])


async def _save_file(form: Form) -> Result[Any]:
    workspace, save = form.workspace, commands.files.save_file
    saved = await asyncio.to_thread(save, workspace, form["name"], form["text"], seen=form["seen"])
    if not queue.has_due(workspace, edits_only=True):
        return saved
    if not Models(workspace).is_capable():
        later = say("Your changes are kept, and will be read once there is a capable model.")
        return saved._replace(notes=[*saved.notes, later])
    # What is learned is held, and so comes as news.
    form.tasks.gateway.start(notebook.learn_from_edits(Models(workspace), Screen()))
    return saved._replace(notes=[*saved.notes, say("Reading your changes to an earlier draft…")])


def _add_agent(form: Form) -> Result[Any]:
    return noted(say("Added the agent {}.", form.home.add_agent(form["name"].strip()).name))


def _pair(form: Form) -> Result[Any]:
    return commands.team.pair_chat(form.workspace, form["code"], owner="owner" in form)


ACTIONS: dict[str, Callable[[Form], Result[Any] | Awaitable[Result[Any]]]] = {
    "undo": lambda form: commands.history.undo(form.workspace, form["id"]),
    "remember": lambda form: commands.facts.remember(form.workspace, form["text"]),
    "edit_fact": lambda form: commands.facts.edit_fact(
        form.workspace, form["id"], form["text"], seen=form["seen"]
    ),
    "retire_fact": lambda form: commands.facts.retire_fact(form.workspace, form["id"]),
    "edit_line": lambda form: commands.facts.edit_line(
        form.workspace,
        path_of(form.workspace, form["file"]),
        form["id"],
        form["text"],
        seen=form["seen"],
    ),
    "plan_forgetting": lambda form: commands.memory.preview_forgetting(
        form.workspace, form["target"]
    ),
    "erase": _erase,
    "compile_wiki": lambda form: commands.memory.update_wiki(form.workspace),
    "correct": _correct,
    "add_rule": lambda form: commands.rules.add_rule(
        form.workspace, form["text"], form.scope, form.lines("checks")
    ),
    "edit_rule": _edit_rule,
    "retire_rule": lambda form: commands.rules.retire_rule(form.workspace, form["id"]),
    "try_text": _try_text,
    "replay": lambda form: rule.start_replay(form.workspace, form["id"], form.tasks),
    "promote": lambda form: commands.lessons.promote(form.workspace, form["id"]),
    "close_lesson": lambda form: commands.lessons.set_lesson(
        form.workspace, form["id"], status=form["status"]
    ),
    "accept": lambda form: commands.review.accept(
        form.workspace, form["id"], form.get("text"), keep=form.get("keep", "newer")
    ),
    "reject": lambda form: commands.review.reject(form.workspace, form["id"]),
    "share_skill": lambda form: commands.skills.share_skill(form.workspace, form["name"]),
    "remove_skill": lambda form: commands.skills.remove_skill(form.workspace, form["name"]),
    "plan_job": _plan_job,
    "read_time": lambda form: commands.jobs.read_time(
        form.workspace, form["when"], form.get("zone", "")
    ),
    "save_job": _save_job,
    "make_due_job": lambda form: commands.jobs.start_job(form.workspace, form["id"]),
    "pause_job": lambda form: commands.jobs.pause_job(form.workspace, form["id"]),
    "resume_job": lambda form: commands.jobs.resume_job(form.workspace, form["id"]),
    "remove_job": lambda form: commands.jobs.remove_job(form.workspace, form["id"]),
    "discard": _discard,
    "mend": lambda form: commands.health.mend(form.workspace),
    "rename_conversation": lambda form: commands.conversations.rename(
        form.workspace, form["session"], form["title"]
    ),
    "delete_conversation": _delete_conversation,
    "save_file": _save_file,
    "learn_from_import": lambda form: importing.learn(form.workspace, form.tasks),
    "undo_import": lambda form: importing.undo(form.workspace, form.tasks),
    "try_model": lambda form: settings.try_model(form.workspace, form, form.tasks),
    "remove_fallback": lambda form: commands.settings.remove_fallback(form.workspace, form["name"]),
    "offer_zone": lambda form: commands.setup.offer_zone(form.home, form["zone"]),
    "choose_zone": lambda form: commands.setup.choose_zone(form.home, form["zone"]),
    "choose_language": lambda form: commands.setup.choose_reply_language(
        form.workspace, form["language"]
    ),
    "add_agent": _add_agent,
    "remove_agent": lambda form: commands.team.remove_agent(form.home, form["name"]),
    "save_own_file": lambda form: commands.settings.save_own_file(
        form.workspace, form["name"], form["text"], seen=form["seen"]
    ),
    "pair": _pair,
    "unpair": lambda form: commands.team.unpair_chat(form.home, form["address"]),
    "revoke_client": lambda form: commands.team.revoke_client(form.home, form["name"]),
    "revoke_approval": lambda form: commands.settings.revoke_approval(
        form.workspace, form.number("number")
    ),
}
WITH_PANEL = ("plan_forgetting", "try_text", "plan_job", "read_time")
"""Their values go to the macro of their name in `panels.html`. Any other shows what it did."""
