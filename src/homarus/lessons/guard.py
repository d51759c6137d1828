"""Holding one turn's replies and tool calls to the rules in force."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from homarus.errors import EXPECTED, HomarusError, explain
from homarus.lessons import commands, enforcing, failures
from homarus.lessons.checks import Check
from homarus.lessons.enforcing import BLANK, MAX_REWRITES, Enforced, Rewrite, Violation
from homarus.lessons.rules import Rule
from homarus.lessons.selection import Selection
from homarus.store import records
from homarus.store.text import is_chinese

if TYPE_CHECKING:
    from homarus.models.client import Models

EDITING_TOOLS = ("write_file", "edit_file")

log = logging.getLogger("homarus")


class Guard(Selection):
    owed: frozenset[Check] = frozenset()
    """The run-after-edit checks that an edit has made due."""

    @property
    def has_reply_checks(self) -> bool:
        return any(check.on_replies for rule in self._enforced for check in rule.checks)

    def record_loaded(self) -> None:
        unsent = {rule.id for rule in self._sent.left_out}
        self._count("rule-loaded", [rule.id for rule in self.rules if rule.id not in unsent])

    def record_caught(self, found: Sequence[Violation]) -> None:
        """For a front end that calls `violations` and has the reply mended in its own way."""
        self._count("rule-caught", [violation.rule.id for violation in found])

    def before_tool(self, name: str, arguments: Mapping[str, Any], folder: Path) -> str | None:
        """The reason for refusing the call, or None if it may run."""
        for rule in self._enforced:
            for check in rule.checks:
                if _forbids(check, name, arguments, folder):
                    self._count("rule-caught", [rule.id])
                    broken = f'the user\'s rule "{rule.text}" ({check})'
                    return f"Not run: it breaks {broken}. Find a way that keeps the rule."
        return None

    def after_tool(
        self, name: str, arguments: Mapping[str, Any], output: str, failed: bool, source: str
    ) -> str:
        """For a call that ran. Returns what fixed the same failure before, if anything did."""
        if name in EDITING_TOOLS and not failed:
            checks = (check for rule in self._enforced for check in rule.checks)
            self.owed = frozenset(check for check in checks if check.kind == "run-after-edit")
        command = str(arguments.get("command") or "")
        if name != "shell" or not command:
            return ""
        self.owed = frozenset(c for c in self.owed if not commands.runs(command, c.value))
        if not self.private:
            return ""
        session = source.rpartition("#")[0] or source
        try:
            if failed:
                return failures.record_failure(
                    self.workspace, command, output, self.project, session
                )
            failures.record_success(self.workspace, command, self.project, session)
        except EXPECTED as error:
            log.warning("The error ledger was not updated. %s", explain(error))
        return ""

    def unfinished(self) -> str:
        """What the model must be told before it may end the turn. Empty if nothing is owed."""
        return " ".join(
            f'Run `{check.value}` now: you edited files, and the user\'s rule is "{rule.text}"'
            for rule in self._enforced
            for check in rule.checks
            if check in self.owed
        )

    def violations(self, text: str) -> list[Violation]:
        return enforcing.violations(self._enforced, text)

    async def enforce(self, reply: str, rewrite: Rewrite, models: "Models | None") -> Enforced:
        """Repair by code, then rewrite twice at most, then deliver with a notice."""
        caught: list[Violation] = []
        for attempt in range(MAX_REWRITES + 1):
            found = self.violations(reply)
            caught += found
            if (repaired := enforcing.repair(reply, found)) != reply:
                reply, found = repaired, self.violations(repaired)
            if models and (judged := self._judged_rules(models)):
                found += await enforcing.judged(judged, self.message, reply, models)
            caught += found
            if not found or attempt == MAX_REWRITES:
                break
            try:
                rewritten = (await rewrite(*enforcing.request(reply, found, attempt))).strip()
            except HomarusError as error:
                records.outcome(self.workspace, "rewrite", inputs=1, error=str(error))
                break
            if rewritten and (BLANK in reply or BLANK not in rewritten):
                reply = rewritten
        found += [
            Violation(rule, check, "was not run")
            for rule in self._enforced
            for check in self.owed.intersection(rule.checks)
        ]
        self.record_caught([*caught, *found])
        self._count("rule-noticed", [violation.rule.id for violation in found])
        notice = enforcing.notice(found, chinese=is_chinese(self.message)) if found else ""
        texts = list(dict.fromkeys(violation.rule.text for violation in (*caught, *found)))
        return Enforced(f"{reply}\n\n{notice}" if notice else reply, texts, notice)

    def _judged_rules(self, models: "Models") -> list[Rule]:
        judged = [rule for rule in self._enforced if Check("judged") in rule.checks]
        setting = self.settings.judged_checks
        if not judged or setting == "off":
            return []
        return judged if setting == "on" or not models.endpoint(background=True).embedded else []

    def _count(self, kind: str, rule_ids: Sequence[str]) -> None:
        if rule_ids:
            records.count(self.workspace, kind, set(rule_ids))


def _forbids(check: Check, tool: str, arguments: Mapping[str, Any], folder: Path) -> bool:
    command = str(arguments.get("command") or "") if tool == "shell" else ""
    if check.kind == "forbid-command":
        return bool(command) and commands.runs(command, check.value)
    if check.kind not in ("forbid-path", "forbid-edit"):
        return False
    edits_only = check.kind == "forbid-edit"
    touched = list(commands.paths(command, folder, changed_only=edits_only))
    if arguments.get("path") and (tool in EDITING_TOOLS or not edits_only):
        touched.append(Path(str(arguments["path"])))
    return any(commands.matches(path, check.value, folder) for path in touched)
