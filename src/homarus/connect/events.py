"""The events of Claude Code and Codex, in the terms that the rules use."""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from homarus.checks import shell
from homarus.checks.actions import Action, patched
from homarus.errors import HomarusError
from homarus.store import disk
from homarus.text.strings import storable

CLIENTS = ("claude-code", "codex")
ROLLOUT_LINES = 300

_SHELLS = ("Bash", "PowerShell", "Monitor")
_EDITORS = ("Write", "Edit", "MultiEdit", "NotebookEdit")


class HookEvent(NamedTuple):
    client: str
    fields: dict[str, Any]

    @staticmethod
    def parse(client: str, data: bytes) -> "HookEvent":
        if client not in CLIENTS:
            raise HomarusError("{!r} has no hooks. Use {}.", client, " or ".join(CLIENTS))
        event = HookEvent(client, disk.parse_record(data) or {})
        if not event.name:
            raise HomarusError("The input was not a JSON object with a hook_event_name.")
        return event

    def text(self, field: str) -> str:
        """Empty if it is missing or null."""
        value = self.fields.get(field) or ""
        if not isinstance(value, str):
            raise HomarusError("The event's {} was not text.", field)
        return storable(value)

    @property
    def name(self) -> str:
        return self.text("hook_event_name")

    @property
    def folder(self) -> Path:
        return Path(self.text("workspace_cwd") or self.text("cwd")).absolute()

    @property
    def command(self) -> str:
        is_shell = self.text("tool_name") in _SHELLS
        return self._input.text("command") if is_shell else ""

    def actions(self) -> list[Action]:
        tool, given = self.text("tool_name"), self._input
        if tool in _SHELLS:
            return [Action("command", self.command)]
        if tool == "apply_patch":
            return list(patched(given.text("command")))
        named = (given.fields.get(name) for name in ("file_path", "notebook_path", "path"))
        paths = [storable(path) for path in named if isinstance(path, str)]
        if tool not in _EDITORS or not paths:
            return [Action("read", path) for path in paths]
        if tool == "Write":
            return [Action("write", paths[0], given.text("content"))]
        listed = given.fields.get("edits")
        edits = (
            [HookEvent(self.client, e) for e in listed if isinstance(e, dict)]
            if isinstance(listed, list)
            else []
        )
        return [
            Action(
                "edit", paths[0], e.text("new_string") or e.text("new_source"), e.text("old_string")
            )
            for e in edits or [given]
        ]

    def summary(self) -> str:
        """The command, or else the call's arguments, for a model that is to know what was done."""
        texts = (value for value in self._input.fields.values() if isinstance(value, str))
        return self.command or storable(" ".join(text[:300] for text in texts))

    def handed_on(self) -> Iterator[str]:
        """What the call may later send as a prompt: to a subagent, a timer or another client."""
        texts = (self._input.fields.get(name) for name in ("prompt", "message"))
        yield from (text for text in texts if isinstance(text, str))
        ran = shell.parse(self.command).commands if re.search("claude|codex", self.command) else ()
        if any(command.program in ("claude", "codex") for command in ran):
            yield from (word for command in ran for word in command.words if len(word) > 8)

    def result(self) -> tuple[str, bool | None]:
        """The output, and whether the call failed. None if it has not ended, or nobody knows."""
        response = self.fields.get("tool_response")
        if self.name == "PostToolUseFailure":
            output = re.sub(r"^Exit code \d+\n", "", self.text("error"))
            return output, None if self.fields.get("is_interrupt") else True
        if self.client == "codex" and self.command:
            code = self._exit_code()
            return str(response or ""), None if code is None else code != 0
        details = response if isinstance(response, dict) else {}
        return "", None if details.get("interrupted") or details.get("backgroundTaskId") else False

    @property
    def _input(self) -> "HookEvent":
        given = self.fields.get("tool_input")
        return HookEvent(self.client, given if isinstance(given, dict) else {})

    def _exit_code(self) -> int | None:
        """Codex reports a failed command just as it does a success. Its rollout tells."""
        path, call = Path(self.text("transcript_path")), self.text("tool_use_id")
        lines = islice(disk.lines_backwards(path), ROLLOUT_LINES) if path.is_file() else ()
        for line in lines:
            if call.encode() in line:
                match disk.parse_record(line):
                    case {"payload": {"item": {"id": found, "exit_code": int(code)}}}:
                        if found == call:
                            return code
        match self.fields.get("tool_response"):
            case {"exit_code": int(code)}:
                return code
            case str(output) if stated := re.match(r"Exit code:? (\d{1,3})\n", output):
                return int(stated[1])
        return None
