"""The far end of Claude Code and Codex: a scripted model that speaks both of their protocols."""

import json
import os
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from pathlib import Path
from typing import NamedTuple

KEY = "made-up-key-0123"
CODEX_CONFIG = """\
model = "fake-model"
model_provider = "fake"
check_for_update_on_startup = false

[analytics]
enabled = false

[model_providers.fake]
name = "fake"
base_url = "{url}/v1"
env_key = "FAKE_KEY"
wire_api = "responses"
"""
_CODEX_NAMESPACES = {"homarus": "mcp__homarus", "agents": "multi_agent_v1"}
_numbers = count()


class Use(NamedTuple):
    """An answer that calls a tool. "shell" stands for each client's own."""

    tool: str
    arguments: dict
    server: str = ""


def shell(command):
    return Use("shell", {"command": command})


class Clients:
    """Runs the copies in `folder`, under the test's own HOME. Answers come from `run`'s script."""

    def __init__(self, folder):
        self.programs = Path(folder) / "node_modules" / ".bin"
        self.requests = []
        self.replies = []
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.clients = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        (Path.home() / ".codex").mkdir(exist_ok=True)
        (Path.home() / ".codex" / "config.toml").write_text(CODEX_CONFIG.format(url=self.url))

    def run(self, client, prompt, *replies, options=(), trusted=True):
        """What the client printed. `sent` then has each request that it made, as text."""
        self.requests[:], self.replies[:] = [], replies
        # Neither homarus nor its home is in this environment: the hooks must find both.
        environment = {"HOME": os.environ["HOME"], "PATH": "/usr/local/bin:/usr/bin:/bin"}
        if client == "codex":
            trust = ["--dangerously-bypass-hook-trust", "--trust"] * trusted
            command = ["codex", "exec", "--skip-git-repo-check", "-s", "workspace-write", *trust]
            command += [*options, prompt]
            environment["FAKE_KEY"] = KEY
        else:
            command = [
                "claude",
                "-p",
                prompt,
                *options,
                "--allowedTools",
                "Bash,Write,mcp__homarus",
            ]
            quiet = "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC DISABLE_TELEMETRY DISABLE_AUTOUPDATER"
            environment |= dict.fromkeys(quiet.split(), "1")
            environment |= {"ANTHROPIC_BASE_URL": self.url, "ANTHROPIC_API_KEY": KEY}
        done = subprocess.run(
            [self.programs / command[0], *command[1:]],
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout.strip()

    @property
    def sent(self):
        spoken = (request.get("messages") or request["input"] for request in self.requests)
        return [json.dumps(messages, ensure_ascii=False) for messages in spoken]

    def close(self):
        self._server.shutdown()
        self._server.server_close()


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        protocol = {"/v1/messages": _messages, "/v1/responses": _responses}
        events = protocol.get(self.path.partition("?")[0])
        if not events:
            return self.send_error(404)
        clients, answer = self.server.clients, "OK."
        if request.get("tools"):  # the others ask for titles and summaries
            clients.requests.append(request)
            answer = clients.replies.pop(0) if clients.replies else answer
        body = "".join(f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in events(answer))
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        return self.wfile.write(body.encode())


def _messages(answer):
    number, usage = next(_numbers), {"input_tokens": 10, "output_tokens": 5}
    if isinstance(answer, str):
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": answer}
    else:
        name = f"mcp__{answer.server}__{answer.tool}" if answer.server else answer.tool
        name = "Bash" if name == "shell" else name
        block = {"type": "tool_use", "id": f"toolu_{number}", "name": name, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(answer.arguments)}
    message = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": "fake"}
    reason = "end_turn" if isinstance(answer, str) else "tool_use"
    return [
        {"type": "message_start", "message": message | {"content": [], "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage},
        {"type": "message_stop"},
    ]


def _responses(answer):
    number = next(_numbers)
    if isinstance(answer, str):
        content = [{"type": "output_text", "text": answer}]
        item = {"type": "message", "role": "assistant", "id": f"msg_{number}", "content": content}
    else:
        name, arguments, server = answer
        if name == "shell":
            name, arguments = "exec_command", {"cmd": arguments["command"], "login": False}
        item = {"type": "function_call", "call_id": f"call_{number}", "name": name}
        item |= {"arguments": json.dumps(arguments)}
        item |= {"namespace": _CODEX_NAMESPACES[server]} if server else {}
    response = {"id": f"resp_{number}"}
    return [
        {"type": "response.created", "response": response},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": response},
    ]
