"""What a hook does about each event. Imports are most of its time, so each takes only its own."""

import contextlib
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from homarus.connect import background, context, sessions
from homarus.connect.events import Event
from homarus.connect.sessions import MARK, Session
from homarus.errors import HomarusError
from homarus.gateway import client
from homarus.lessons import commands
from homarus.lessons.scope import project_of, root_of
from homarus.store import clock, records
from homarus.store.home import Workspace
from homarus.store.text import is_chinese, one_line

if TYPE_CHECKING:
    from homarus.lessons.guard import Guard

GATEWAY_SECONDS = 0.5
TRANSCRIPT_BYTES = 2**20
"""A longer one is read outside the hook."""

Output = dict[str, Any]


class Hook:
    def __init__(self, workspace: Workspace, event: Event) -> None:
        self.workspace, self.event = workspace, event
        self.project = project_of(event.folder, workspace)
        name = sessions.name_of(event.client, event.text("session_id"))
        self.session = Session(workspace, name, self.project)
        self.told: list[str] = []
        """Context so far, which is still worth sending if a later step fails."""

    def run(self) -> Output:
        for place in ("", root_of(self.event.folder, self.workspace) or ""):
            if not self.workspace.state.note(key := fired_key(self.event.client, place)):
                self.workspace.state.set_note(key, clock.timestamp())
        handler = HANDLERS.get(self.event.name)
        return (handler and handler(self)) or self.context()

    def context(self) -> Output:
        text = self.workspace.home.redact(context.wrapped(self.told))
        return self._specific(additionalContext=text) if text else {}

    def start(self) -> None:
        guard = self._guard("")
        self.told += [guard.pinned, guard.for_turn, context.waiting(self.workspace, self.project)]
        if self.event.name == "SessionStart":
            self.told.append(context.profile(self.workspace, self.project))
            self.session.keep(rules_sent=sessions.short_digest(guard.pinned))
            self._learn()

    def prompt(self) -> None:
        event, session = self.event, self.session
        words = "" if event.text("agent_id") else session.owners_words(event.text("prompt"))
        if not words:
            return
        session.record_prompt(words, event.text("prompt_id") or event.text("turn_id"))
        guard = self._guard(words)
        sent, current = session.state["rules_sent"], sessions.short_digest(guard.pinned)
        if sent != current:
            if sent:
                self.told.append("The user's rules have changed; earlier lists are void.")
            self.told.append(guard.pinned)
        waiting = context.waiting(self.workspace, self.project, session.state["turn"])
        self.told += [guard.for_turn, waiting]
        session.keep(rules_sent=current, sent_back=0, owed="")
        guard.record_loaded()
        try:
            self.told.append(self._recalled(words))
        finally:
            self._learn()

    def before_tool(self) -> Output | None:
        self.session.note_handed_on(self.event.handed_on())
        if not (calls := self.event.calls()):
            return None
        self.session.record_step(self.event.text("tool_name"), self.event.summary())
        guard = self._guard(self.session.state["prompt"])
        for name, arguments in calls:
            if reason := guard.before_tool(name, arguments, self.event.folder):
                reason = f"{MARK} {reason}"
                return self._specific(permissionDecision="deny", permissionDecisionReason=reason)
        return None

    def after_tool(self) -> None:
        """A command needs no rules loaded, and the error ledger takes all the time there is."""
        from homarus.lessons import failures

        session, (output, failed) = self.session, self.event.result()
        owed, where = session.state["owed"].splitlines(), (self.project, session.name)
        if command := self.event.command:
            session.keep(owed="\n".join(one for one in owed if not commands.runs(command, one)))
            if failed:
                self.told.append(failures.record_failure(self.workspace, command, output, *where))
            elif failed is not None:
                failures.record_success(self.workspace, command, *where)
        elif not failed and any(name == "edit_file" for name, _ in self.event.calls()):
            guard = self._guard(session.state["prompt"])
            guard.after_tool("edit_file", {}, output, False, session.name)
            session.keep(owed="\n".join(sorted(check.value for check in guard.owed)))

    def stop(self) -> Output | None:
        from homarus.learning.receipts import take_held
        from homarus.lessons import enforcing

        session, reply = self.session, self.event.text("last_assistant_message")
        guard = self._guard(session.state["prompt"])
        found = guard.violations(reply) if reply.strip() else []
        is_first = self.event.fields.get("stop_hook_active") is False
        sent_back = 0 if is_first else session.state["sent_back"]
        guard.record_caught([] if sent_back else found)
        demands = [guard.unfinished(), *map(str, found)]
        if any(demands) and sent_back < enforcing.MAX_REWRITES:
            session.keep(sent_back=sent_back + 1)
            demands += [enforcing.instruction(found, sent_back)] if found else []
            return {"decision": "block", "reason": one_line(" ".join([MARK, *demands]))}
        session.record_reply(reply)
        session.keep(owed="")
        if found:
            records.count(self.workspace, "rule-noticed", {one.rule.id for one in found})
            notice = enforcing.notice(found, chinese=is_chinese(guard.message))
            return {"systemMessage": f"{MARK} {notice}"}
        if demands[0]:
            return {"systemMessage": f"{MARK} Not done: {demands[0]}"}
        learned = [r.with_undo("homarus undo") for r in take_held(self.workspace, session.name)]
        return (
            {"systemMessage": "\n".join(f"{MARK} {line}" for line in learned)} if learned else None
        )

    def end(self) -> None:
        self.session.keep(ended=1)
        path = Path(self.event.text("transcript_path")).absolute()
        if path.is_file() and path.stat().st_size > TRANSCRIPT_BYTES:
            where = (self.event.client, str(path), self.session.name, self.project)
            return background.spawn(self.workspace, *where)
        if path.is_file():
            self.session.catch_up(self.event.client, path)
        return self._learn()

    def _guard(self, message: str) -> "Guard":
        from homarus.lessons.checks import Check
        from homarus.lessons.guard import Guard

        guard = Guard(
            self.workspace,
            message,
            self.project,
            coding=True,
            semantic=False,
            budget_tokens=context.RULE_TOKENS,
            folder=self.event.folder,
        )
        owed = self.session.state["owed"].splitlines()
        guard.owed = frozenset(Check("run-after-edit", command) for command in owed)
        return guard

    def _recalled(self, message: str) -> str:
        asked = {"message": message, "session": self.session.name, "project": self.project}
        if gateway := client.find(self.workspace.home):
            with contextlib.suppress(HomarusError):  # busy, or still loading its embedder
                body = asked | {"agent": self.workspace.name}
                return str(gateway.call("/api/coding/recall", body, GATEWAY_SECONDS)["text"])
        return context.recalled(self.workspace, **asked, semantic=False)

    def _learn(self) -> None:
        if gateway := client.find(self.workspace.home):
            with contextlib.suppress(HomarusError):
                gateway.call("/api/coding/learn", {"agent": self.workspace.name}, GATEWAY_SECONDS)
                return
        background.spawn(self.workspace)

    def _specific(self, **fields: str) -> Output:
        return {"hookSpecificOutput": {"hookEventName": self.event.name, **fields}}


HANDLERS: dict[str, Callable[[Hook], Output | None]] = {
    "SessionStart": Hook.start,
    "SubagentStart": Hook.start,
    "UserPromptSubmit": Hook.prompt,
    "PreToolUse": Hook.before_tool,
    "PostToolUse": Hook.after_tool,
    "PostToolUseFailure": Hook.after_tool,
    "Stop": Hook.stop,
    "PreCompact": Hook.end,
    "SessionEnd": Hook.end,
}


def fired_key(client_name: str, folder: Path | str) -> str:
    """Of the note that says when a client's hooks first fired in a project or, for "", at all."""
    return f"hook-fired:{client_name}:{sessions.short_digest(str(folder))}"
