"""Holding one of Homarus's own turns to the rules: its tool calls, its ending and its reply."""

import asyncio
import logging
from collections.abc import Mapping
from typing import Any

from homarus.agent.events import Approval, Notice
from homarus.agent.run import Run
from homarus.checks.actions import Action
from homarus.errors import EXPECTED, HomarusError, explain
from homarus.lessons import enforcing, failures, judging, steps, violations
from homarus.lessons.violations import Violation
from homarus.store.prompts import prompt
from homarus.store.text import is_chinese

log = logging.getLogger("homarus")


def actions_of(tool: str, arguments: Mapping[str, Any]) -> list[Action]:
    """Any other tool that is given a path, an MCP server's too, counts as reading it."""
    path, content, old, new = (
        str(arguments.get(k) or "") for k in ("path", "content", "old", "new")
    )
    if tool == "shell":
        return [Action("command", str(arguments.get("command") or ""))]
    if tool == "write_file":
        return [Action("write", path, content)]
    if tool == "edit_file":
        return [Action("edit", path, new, old)]
    return [Action("read", path)] if path else []


class Holding:
    def __init__(self, run: Run) -> None:
        self.run, self.guard = run, run.guard
        self.notes: dict[str, list[str]] = {"caught": [], "broken": [], "drafts": []}
        """The rules that a check made it keep, those that it broke all the same, and the replies
        that were not delivered."""
        self._done: list[Action] = []
        self._has_asked_for_steps = False
        self._judged: list[Violation] | None = None

    async def before(self, actions: list[Action]) -> str:
        """Raises if the call may not run. Otherwise returns what its result should remind of.

        A model that makes the same call again may have reason to, so then the owner is asked.
        """
        found, reminder = await asyncio.to_thread(self.guard.before, actions)
        if not found:
            return reminder
        if self.guard.blocked.count(actions) == 2 and await self._is_allowed(found[0]):
            self.guard.count_allowed(found)
            allowed = {violation.rule.text for violation in found}
            self.notes["caught"] = [text for text in self.notes["caught"] if text not in allowed]
            return ""
        self.notes["caught"] += [violation.rule.text for violation in found]
        raise HomarusError(violations.refusal(found))

    def after(self, actions: list[Action], output: str, failed: bool) -> str:
        """For a call that ran. Returns what fixed the same failure before, if anything did."""
        run, ran = self.run, steps.carried_out(actions, failed)
        self._done += ran
        self.guard.record(ran, "ran")
        is_command = bool(actions) and actions[0].kind == "command"
        # Scheduled runs never add to the ledger.
        if not (is_command and run.private) or (failed and run.origin != "owner"):
            return ""
        where = (self.guard.selection.project, run.session)
        try:
            if failed:
                return failures.record_failure(run.workspace, actions[0].subject, output, *where)
            failures.record_success(run.workspace, actions[0].subject, *where)
        except EXPECTED as error:
            log.warning("The error ledger was not updated. %s", explain(error))
        return ""

    async def unfinished(self, draft: str) -> str:
        """What the model must be told before it may end the turn. Each is said only once."""
        if not self._has_asked_for_steps and (owed := self.guard.owed()):
            self._has_asked_for_steps = True
            self._caught(owed)
            return violations.still_owed(owed)
        if self._judged is not None or not draft.strip():
            return ""
        self._judged = await self._review(draft)
        if not self._judged:
            return ""
        self._caught(self._judged)
        self.notes["drafts"].append(draft)
        return prompt(violations.__file__, "mend", broken=" ".join(map(str, self._judged)))

    async def delivered(self, draft: str, rewrite: enforcing.Rewrite) -> str:
        """The reply, mended as far as it could be, and with a notice of what it still breaks."""
        text, caught, left = await enforcing.enforce(self.guard, draft, rewrite)
        self._caught(caught)
        left += [*self.guard.owed(), *(await self._review(text) if self._judged else ())]
        self.guard.count("rule-noticed", left)
        self.notes["drafts"] += [draft] if text != draft else []
        broken = self.notes["broken"] = [*dict.fromkeys(violation.rule.text for violation in left)]
        self.notes["caught"] = [x for x in dict.fromkeys(self.notes["caught"]) if x not in broken]
        for problem in self.guard.problems:
            self.run.screen.show(Notice(problem))
        notice = violations.notice(left, chinese=is_chinese(self.run.text))
        return f"{text}\n\n{notice}" if left else text

    def _caught(self, found: list[Violation]) -> None:
        self.guard.count("rule-caught", found)
        self.notes["caught"] += [violation.rule.text for violation in found]

    async def _is_allowed(self, violation: Violation) -> bool:
        run = self.run
        if run.screen.approve is None or not run.private:
            return False
        subject = run.workspace.home.redact(violation.action.subject)
        question = f'This breaks your rule "{violation.rule.text}". Allow it once?\n{subject}'
        return await run.screen.approve(Approval(question)) != "no"

    async def _review(self, reply: str) -> list[Violation]:
        run, selection = self.run, self.guard.selection
        if not (rules := selection.to_review):
            return []
        if (
            selection.settings.judged_checks == "auto"
            and run.models.endpoint(background=True).embedded
        ):
            return []
        return await judging.review(run.models, rules, run.text, reply, self._done) or []
