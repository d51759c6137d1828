"""Holding one turn to the rules: before and after each tool call, and at its reply."""

import asyncio
from collections.abc import Mapping
from typing import Any

from homarus.agent.events import Approval, Notice
from homarus.agent.run import BlockedCallError, Run
from homarus.checks.actions import Action
from homarus.language import say
from homarus.lessons import failures, guard, judge, steps
from homarus.lessons.guard import Violation
from homarus.store.settings import LessonSettings
from homarus.text.prompts import prompt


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
        raise BlockedCallError(guard.refusal(found))

    def after(self, actions: list[Action], output: str, failed: bool) -> str:
        """For a call that ran. Returns what fixed the same failure before, if anything did."""
        self._done += steps.carried_out(actions, failed)
        if not self.run.private:
            return ""
        if failed and self.run.origin != "owner":  # a scheduled run never adds to the ledger
            self.guard.record(steps.carried_out(actions, failed), "ran")
            return ""
        return failures.after_call(self.run.workspace, self.guard.work, actions, output, failed)

    async def unfinished(self, draft: str) -> str:
        """What the model must be told before it may end the turn. Each is said only once."""
        if not self._has_asked_for_steps and (owed := self.guard.owed()):
            self._has_asked_for_steps = True
            self._caught(owed)
            return guard.still_owed(owed)
        if self._judged is not None or not draft.strip():
            return ""
        self._judged = await self._review(draft)
        if not self._judged:
            return ""
        self._caught(self._judged)
        self.notes["drafts"].append(draft)
        return prompt(guard.__file__, "mend", broken=" ".join(map(str, self._judged)))

    async def delivered(self, draft: str, rewrite: guard.Rewriter) -> str:
        """The reply, mended as far as it could be, and with a notice of what it still breaks."""
        text, caught, left, _ = await guard.enforce(self.guard, draft, rewrite)
        self.notes["caught"] += [violation.rule.text for violation in caught]
        left = [*left, *self.guard.owed()]
        if self._judged:
            left += await self._review(text)
        notice = guard.release(self.guard, text, left)
        if text != draft:
            self.notes["drafts"].append(draft)
        broken = self.notes["broken"] = [*dict.fromkeys(violation.rule.text for violation in left)]
        self.notes["caught"] = [x for x in dict.fromkeys(self.notes["caught"]) if x not in broken]
        for problem in self.guard.problems:
            self.run.screen.show(Notice(problem))
        return f"{text}\n\n{notice}" if left else text

    def _caught(self, found: list[Violation]) -> None:
        self.guard.catch(found)
        self.notes["caught"] += [violation.rule.text for violation in found]

    async def _is_allowed(self, violation: Violation) -> bool:
        run = self.run
        if run.screen.approve is None or not run.private:
            return False
        subject = run.workspace.home.redact(violation.action.subject)
        question = say(
            'This breaks your rule "{}". Allow it once?\n{}', violation.rule.text, subject
        )
        return await run.ask_owner(Approval(question)) != "no"

    async def _review(self, reply: str) -> list[Violation]:
        run = self.run
        if not (rules := self.guard.selection.to_review()):
            return []
        is_auto = run.workspace.settings(LessonSettings).judged_checks == "auto"
        if is_auto and run.models.endpoint(background=True).embedded:
            return []
        return await judge.review(run.models, rules, run.text, reply, self._done) or []
