"""What a hook does about each event. Imports are most of its time, so each takes only its own."""

import contextlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from homarus.checks.check import ORDER_KINDS
from homarus.coding import context, sessions
from homarus.coding.connections import fired_key
from homarus.coding.context import Audience
from homarus.coding.sessions import MARK, Session
from homarus.connect.events import HookEvent
from homarus.errors import HomarusError
from homarus.lessons import steps
from homarus.lessons.projects import project_of, root_of
from homarus.store import clock
from homarus.store.gateway import find
from homarus.store.home import Workspace
from homarus.store.names import coding_session
from homarus.store.receipts import take_held
from homarus.text import strings
from homarus.text.strings import one_line

if TYPE_CHECKING:
    from homarus.lessons.briefing import Briefing
    from homarus.lessons.guard import Guard, Violation
    from homarus.lessons.selection import Selection


GATEWAY_SECONDS = 0.5
TRANSCRIPT_BYTES = 2**20
"""A longer one is read outside the hook."""

_MAY_ALLOW = 'If there is none, stop and say so: the user can answer "allow once".'

Output = dict[str, Any]


class Hook:
    def __init__(self, workspace: Workspace, event: HookEvent) -> None:
        self.workspace, self.event = workspace, event
        self.project = project_of(event.folder, workspace)
        name = coding_session(event.client, event.text("session_id"))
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
        rules = _briefing(self._guard(""))
        self.told += [rules.pinned, rules.for_turn, context.waiting(self.workspace, self.project)]
        if self.event.name == "SessionStart":
            self.told.insert(0, context.reading(self.workspace))
            self.told.append(context.profile(self._audience()))
            self.session.keep(rules_sent=strings.short_digest(rules.pinned))
            self._learn()

    def prompt(self) -> None:
        event, session = self.event, self.session
        words = "" if event.text("agent_id") else session.owners_words(event.text("prompt"))
        if not words:
            return
        session.record_prompt(words, event.text("prompt_id") or event.text("turn_id"))
        self.told.append(self._answer_to(words))
        guard = self._guard(words)
        rules = _briefing(guard)
        sent, current = session.state["rules_sent"], strings.short_digest(rules.pinned)
        if sent != current:
            if sent:
                self.told.append("The user's rules have changed; earlier lists are void.")
            self.told.append(rules.pinned)
        waiting = context.waiting(self.workspace, self.project, session.state["turn"])
        self.told += [rules.for_turn, waiting]
        session.keep(rules_sent=current, sent_back=0, reminded="")
        guard.record_loaded(rules.unsent)
        try:
            self.told.append(self._recalled(words))
        finally:
            self._learn()

    def before_tool(self) -> Output | None:
        session = self.session
        session.note_handed_on(self.event.handed_on())
        if not (actions := self.event.actions()):
            return None
        session.record_step(self.event.text("tool_name"), self.event.summary())
        guard = self._guard(session.state["prompt"])
        guard.reminded = set(session.state["reminded"].split())
        found, reminder = guard.before(actions)
        if found:
            return _denial(self.workspace, found) | _to_owner(guard.problems)
        session.keep(reminded=" ".join(sorted(guard.reminded)))
        self.told.append(reminder)
        return self.context() | _to_owner(guard.problems)

    def after_tool(self) -> None:
        """It needs no rules loaded, and the error ledger takes all the time there is."""
        from homarus.lessons import failures

        place = steps.place_of(self.workspace, self.event.folder)
        work = steps.Work(self.session.name, self.session.state["turn"], self.project, place)
        actions, (output, failed) = self.event.actions(), self.event.result()
        self.told.append(failures.after_call(self.workspace, work, actions, output, failed))

    def stop(self) -> Output | None:
        from homarus.lessons.guard import release, rule_on, sending_back

        session, reply = self.session, self.event.text("last_assistant_message")
        guard = self._guard(session.state["prompt"])
        is_first = self.event.fields.get("stop_hook_active") is False
        attempt = 0 if is_first else session.state["sent_back"]
        ruling = rule_on(guard, reply, attempt, editable=False)
        to_review = [] if attempt else guard.selection.to_review()
        if to_review or not ruling.is_final:
            session.keep(sent_back=attempt + 1)
            reason = one_line(f"{MARK} {sending_back(ruling.left, to_review, attempt)}")
            return {"decision": "block", "reason": self.workspace.home.redact(reason)}
        notice = release(guard, reply, ruling.left)
        session.record_reply(reply)
        steps.settle(self.workspace, session.name)
        learned = (r.with_undo("homarus undo") for r in take_held(self.workspace, session.name))
        return _to_owner([*filter(None, [notice]), *learned, *guard.problems])

    def end(self) -> None:
        path = Path(self.event.text("transcript_path")).absolute()
        if path.is_file() and path.stat().st_size > TRANSCRIPT_BYTES:
            where = (self.event.client, str(path), self.session.name, self.project)
            sessions.go_on_in_background(self.workspace, *where)
        else:
            self.session.end(self.event.client, path)
            self._learn()

    def _audience(self) -> Audience:
        audience = Audience.at(self.workspace, self.event.folder, self.event.client)
        audience.note_session(self.session.name)
        return audience

    def _guard(self, message: str) -> "Guard":
        from homarus.lessons.guard import Guard

        selection = _selection(self.workspace, self.event, self.project, message)
        return Guard(selection, self.session.name, self.session.state["turn"])

    def _answer_to(self, words: str) -> str:
        """For a prompt that allows a blocked call, or that seems to teach."""
        from homarus.lessons.patterns.cues import allows_once, cues_in

        if allows_once(words):
            with contextlib.suppress(HomarusError):
                allowed = steps.allow_latest(self.workspace, self.session.name)
                return f"The user allows this blocked call once, just as it was: {allowed.subject}"
        seems_to_teach = cues_in(words) & {"standing", "correction"}
        return context.reading(self.workspace) if seems_to_teach else ""

    def _recalled(self, message: str) -> str:
        audience, asked = self._audience(), {"message": message, "session": self.session.name}
        if gateway := find(self.workspace.home):
            with contextlib.suppress(HomarusError):  # busy, or still loading its embedder
                where = {"folder": str(self.event.folder.resolve()), "client": self.event.client}
                body = asked | where | {"agent": self.workspace.name}
                return str(gateway.call("/api/coding/recall", body, GATEWAY_SECONDS)["text"])
        return context.recalled(audience, **asked, semantic=False)

    def _learn(self) -> None:
        if gateway := find(self.workspace.home):
            with contextlib.suppress(HomarusError):
                gateway.call("/api/coding/learn", {"agent": self.workspace.name}, GATEWAY_SECONDS)
                return
        sessions.go_on_in_background(self.workspace)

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


def verdict_alone(workspace: Workspace, event: HookEvent) -> Output:
    """For a tool call while the state is busy: it is held to the rules, and nothing is recorded."""
    from homarus.lessons.guard import Guard

    project = project_of(event.folder, workspace)
    guard = Guard(_selection(workspace, event, project, ""))
    found = [v for action in event.actions() for v in guard.violations(action)]
    # With no record of the earlier steps, their order cannot be judged.
    found = [violation for violation in found if violation.check.kind not in ORDER_KINDS]
    return _denial(workspace, found) if found else {}


def _selection(workspace: Workspace, event: HookEvent, project: str, message: str) -> "Selection":
    from homarus.lessons.selection import Situation, select

    once = message.startswith("/once ")
    situation = Situation(message, "coding", project, event.folder, once=once, semantic=False)
    return select(workspace, situation)


def _briefing(guard: "Guard") -> "Briefing":
    from homarus.lessons.briefing import brief

    return brief(guard.selection, context.RULE_TOKENS)


def _denial(workspace: Workspace, found: Sequence["Violation"]) -> Output:
    from homarus.lessons.guard import refusal

    reason = workspace.home.redact(f"{MARK} {refusal(found)} {_MAY_ALLOW}")
    fields = {"permissionDecision": "deny", "permissionDecisionReason": reason}
    return {"hookSpecificOutput": {"hookEventName": "PreToolUse", **fields}}


def _to_owner(lines: Sequence[str]) -> Output:
    return {"systemMessage": "\n".join(f"{MARK} {line}" for line in lines)} if lines else {}
