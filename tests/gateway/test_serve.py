import json
import os
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

from fakes.chat_service import eventually
from fakes.model import FakeModel, call, failure, text_of

from homarus.cli import chat
from homarus.schedule import jobs, outbox
from homarus.store import clock, gateway


def run_homarus(*arguments, **options):
    command = [sys.executable, "-X", "importtime", "-m", "homarus", *arguments]
    return subprocess.run(command, capture_output=True, text=True, **options)


def test_serve_stays_light_refuses_a_second_and_stops_cleanly(serve_process, home, homarus, model):
    process, found = serve_process("-X", "importtime")
    assert found.token in home.config.env_path.read_text()
    assert homarus.json("status")["gateway"]["pid"] == process.pid
    second = homarus("serve", "--port", "0", ok=False).stderr
    assert "already running" in second and found.url in second
    eventually(lambda: jobs.of(home.workspace()))

    log = (home.root.parent / "serve.log").read_text()
    assert "homarus.agent.conversation" in log
    assert not [name for name in ("numpy", "onnxruntime", "xllamacpp") if name in log]
    sent = run_homarus("chat", "-m", "Hi")
    assert sent.stdout == "OK.\n"
    assert not [name for name in ("agent.conversation", "asyncio", "httpx") if name in sent.stderr]

    process.send_signal(signal.SIGTERM)
    assert process.wait(20) == 0
    assert gateway.find(home) is None
    log = (home.root.parent / "serve.log").read_text()
    assert "Traceback" not in log and found.token not in log


def test_a_job_due_during_a_kill_runs_once_after_the_restart(serve_process, workspace, model):
    process, _ = serve_process()
    job = jobs.add(workspace, jobs.draft(workspace, "Water the plants", every="1h"))
    process.kill()
    process.wait()
    assert gateway.find(workspace.home) is None
    jobs.save(workspace, job._replace(due=clock.now().timestamp() - 30))
    model.default = "Time to water the plants."
    process, _ = serve_process()
    eventually(lambda: outbox.inbox(workspace.home))
    process.terminate()
    process.wait()
    assert [run.status for run in jobs.runs(workspace, job.id)] == ["ok"]
    assert [letter.text for letter in outbox.inbox(workspace.home)] == ["Time to water the plants."]
    assert len(model.requests) == 1
    assert jobs.find(workspace, job.id) == job


def test_a_port_in_use_is_named(homarus):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        said = homarus("serve", "--port", taken.getsockname()[1], ok=False).stderr
    assert "in use" in said and "--port" in said


def test_the_token_from_the_environment_wins(gateway, home, monkeypatch):
    monkeypatch.setenv("HOMARUS_TOKEN", "chosen-by-the-owner")
    assert gateway.start().gateway.token == "chosen-by-the-owner"
    assert "HOMARUS_TOKEN" not in home.config.env_path.read_text()


def test_chat_behaves_the_same_with_and_without_the_gateway(gateway, homarus, model, scratch):
    (scratch / "notes.txt").write_text("The folder's own words")
    (scratch / "attached.txt").write_text("The attachment's words")

    def conversation(session):
        model.script(call("read_file", path="notes.txt"), "Read.", "Again.", failure(400, "Broken"))
        first = homarus("chat", "-m", "Read it", "-s", session, "-a", "attached.txt")
        second = homarus.json("chat", "-m", "And?", "-s", session)
        assert "The folder's own words" in text_of(model.chats[-1])
        assert "The attachment's words" in text_of(model.chats[-1])
        assert second.pop("session") == session and second.pop("turn")
        failed = homarus("chat", "-m", "More", "-s", session, ok=False)
        empty = homarus("chat", "-m", " ", ok=False)
        receipt = homarus("chat", "-m", f"/remember I like {session}").stderr
        assert f"I like {session} (undo: homarus undo c-" in receipt
        return first.stdout, first.stderr, second["text"], list(second), failed.stderr, empty.stderr

    alone = conversation("tea")
    gateway.start()
    assert conversation("rowing") == alone
    assert "main" in gateway.gateway._agents


def test_a_warning_reaches_the_caller_through_the_gateway(served, homarus, workspace):
    (workspace.root / "USER.md").write_bytes(b"\x00\xff\x00\x81" * 9)
    assert "USER.md is not text" in homarus("chat", "-m", "Hi").stderr


def test_an_approval_is_asked_in_the_callers_terminal(served, homarus, model, scratch, monkeypatch):
    asked = []
    monkeypatch.setattr(chat, "can_ask", lambda: True)
    for verdict in ("no", "yes"):
        monkeypatch.setattr(chat, "_verdict", lambda event, v=verdict: asked.append(event) or v)
        model.script(call("write_file", path=".hidden", content="x"), "Done.")
        homarus("chat", "-m", "Write it")
        assert (scratch / ".hidden").exists() == (verdict == "yes")
    assert ".hidden" in asked[0]["question"]


def test_a_caller_with_another_model_runs_by_itself(served, model, monkeypatch):
    other = FakeModel()
    other.default = "From the other model."
    with monkeypatch.context() as patch:
        patch.setenv("HOMARUS_BASE_URL", other.url)
        environment = dict(os.environ)
    assert run_homarus("chat", "-m", "Hi", env=environment).stdout == "From the other model.\n"
    assert model.requests == []
    other.close()


def test_a_state_file_left_by_a_crash_gets_no_request(home, homarus, model):
    with socket.create_server(("127.0.0.1", 0)) as newcomer:
        state = {"host": "127.0.0.1", "port": newcomer.getsockname()[1], "pid": 1, "started": ""}
        (home.root / "gateway.json").write_text(json.dumps(state))
        assert gateway.find(home) is None
        assert homarus("chat", "-m", "Hi").stdout == "OK.\n"


def test_one_conversation_runs_in_order_while_another_goes_ahead(
    homarus, served, workspace, model, scratch
):
    release, found = threading.Event(), gateway.find(workspace.home)
    model.script(lambda _: release.wait(20) and "First answer.")

    def send(session, text):
        fields = {"agent": "main", "session": session, "folder": str(scratch), "text": text}
        rest = {"attachments": [], "model": {}, "can_approve": False}
        return list(found.stream("/api/chat", fields | rest))[-1]["text"]

    with ThreadPoolExecutor() as pool:
        pool.submit(send, "slow", "first")
        eventually(lambda: model.requests)
        pool.submit(send, "slow", "second")
        eventually(lambda: len(served.gateway._lines["main", "slow"].tasks) == 2)
        assert send("quick", "meanwhile") == "OK."
        assert len(model.requests) == 2
        release.set()
    said = homarus.said("slow")
    assert said == ["first", "First answer.", "second", "OK."]
