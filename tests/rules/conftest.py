import json
import os
import subprocess

import pytest


class Session:
    """A coding client at work in a repository. No step is ever carried out."""

    def __init__(self, homarus, root):
        self.homarus, self.root = homarus, root
        self.fields = {"session_id": os.urandom(4).hex(), "cwd": str(root)}

    def send(self, event, **fields):
        given = json.dumps(self.fields | {"hook_event_name": event} | fields)
        return json.loads(self.homarus("hook", "claude-code", stdin=given).stdout or "{}")

    def say(self, prompt):
        return self.send("UserPromptSubmit", prompt=prompt)

    def call(self, step):
        """A shell line, a path with its content, or a path with old and new text."""
        if isinstance(step, str):
            return {"tool_name": "Bash", "tool_input": {"command": step}}
        names = ("content",) if len(step) == 2 else ("old_string", "new_string")
        given = {"file_path": str(self.root / step[0])} | dict(zip(names, step[1:], strict=True))
        return {"tool_name": "Write" if len(step) == 2 else "Edit", "tool_input": given}

    def before(self, step):
        return self.send("PreToolUse", **self.call(step)).get("hookSpecificOutput", {})

    def stops(self, step):
        return self.before(step).get("permissionDecision") == "deny"

    def did(self, *steps):
        for step in steps:
            self.send("PostToolUse", tool_response={}, **self.call(step))
        return self

    def stop(self, reply="Done.", again=False):
        """Why the reply is sent back, if it is."""
        answer = self.send("Stop", last_assistant_message=reply, stop_hook_active=again)
        return answer.get("reason", "")


@pytest.fixture
def repo(scratch, monkeypatch):
    subprocess.run(["git", "init", "-q", "-b", "main", scratch / "shop"], check=True)
    monkeypatch.chdir(scratch / "shop")
    return scratch / "shop"


@pytest.fixture
def session(homarus, repo, monkeypatch):
    """Makes sessions. What a hook would start in the background runs before it returns."""
    from homarus.coding import background

    monkeypatch.setattr("homarus.coding.sessions.go_on_in_background", background.main)
    return lambda: Session(homarus, repo)


@pytest.fixture
def project_rule(homarus, repo):
    def add(text, *checks):
        options = [word for check in checks for word in ("--check", check)]
        return homarus.json("rules", "add", text, "--project", ".", *options)["id"]

    return add
