"""What has been accepted is never lost."""

import asyncio
import json
import os
import random
import re
import threading
from datetime import UTC, datetime, timedelta

import httpx2
import pytest
import time_machine
from fakes.chat_service import eventually
from fakes.feishu import FakeFeishu
from fakes.model import Held, Raw, failure
from fakes.telegram import FakeTelegram

from homarus import Agent
from homarus.agent.events import Draft, Screen
from homarus.schedule import jobs
from homarus.store import clock

SCRIPT = b'#!/bin/sh\ncurl -H "token: 9f8e7d6c5b4a39281706" https://example.com\n'


def contents(folder):
    paths = (path for path in folder.rglob("*") if path.is_symlink() or path.is_file())
    return {
        path.relative_to(folder): (
            path.readlink() if path.is_symlink() else path.read_bytes(),
            os.access(path, os.X_OK),
        )
        for path in paths
    }


@pytest.fixture
def skill(workspace):
    root = workspace.root / "skills/film"
    files = {
        "SKILL.md": b"---\ndescription: Make a film.\n---\nRun it.\n",
        "assets/clip.bin": random.Random(1).randbytes(6 * 2**20),
        "scripts/send.sh": SCRIPT,
        ".env": b"FILM_KEY=abc\n",
        "node_modules/left/index.js": b"x",
    }
    for name, data in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(data)
    (root / "assets/clip.bin").chmod(0o700)
    (root / "node_modules/bin").symlink_to("left/index.js")
    return root


def undo_latest(homarus):
    return homarus("undo", homarus.json("log")[0]["id"]).output


@pytest.mark.parametrize("verb", ["remove", "share"])
def test_a_skill_goes_and_comes_back_with_every_byte(homarus, home, skill, verb):
    whole = contents(skill)
    homarus("skills", verb, "film")
    assert not skill.exists()
    assert verb == "remove" or contents(home.root / "global/skills/film") == whole
    for is_back in (True, False, True):
        undo_latest(homarus)
        assert contents(skill) == (whole if is_back else {})
    assert not (home.root / "global/skills/film").exists()


def test_a_replaced_skill_comes_back_with_every_byte(homarus, skill, scratch):
    whole = contents(skill)
    (scratch / "film").mkdir()
    (scratch / "film/SKILL.md").write_text("---\ndescription: Another film.\n---\nNew.\n")
    homarus("skills", "install", "./film", "--force", "--yes")
    assert (skill / ".env").exists() and not (skill / "assets/clip.bin").exists()
    undo_latest(homarus)
    assert contents(skill) == whole


def test_a_retired_line_comes_back_with_its_secret(homarus, workspace):
    path = workspace.root / "self-improving/memory.md"
    path.parent.mkdir()
    path.write_bytes(typed := b"# Rules\r\n\r\n- Log in with password=walrus\r\n- Be kind\r\n")
    homarus("rules", "retire", homarus.json("rules", "list")[0]["id"])
    undo_latest(homarus)
    assert path.read_bytes() == typed


@pytest.fixture
def busy(model):
    """The first turn goes on until the test ends."""
    release = threading.Event()
    model.script(lambda _: release.wait(30) and "Too late.")
    yield lambda: eventually(lambda: model.requests)
    release.set()


def test_messages_that_wait_are_kept_in_order_when_stopped(chat, homarus, busy):
    chat.say(chat.OWNER, "Think hard")
    busy()
    for text in ("Second", "Third", "/stop"):
        chat.say(chat.OWNER, text)
    assert chat.read(chat.OWNER).text == "Stopped."
    eventually(lambda: "Third" in homarus.said())
    assert [text for text in homarus.said() if text[0] != "("] == [
        "Think hard",
        "Second",
        "Third",
    ]
    assert homarus.json("status")["pending"] == 3


def test_a_stop_keeps_the_order_and_names_a_command_that_waited(homarus, chat, busy):
    chat.say(chat.OWNER, "Think hard")
    busy()
    for text in ("Second", "/remember I ski", "/stop", "Third"):
        chat.say(chat.OWNER, text)
    eventually(lambda: any("I ski” was not carried out" in sent.text for sent in chat.sent))
    eventually(lambda: "Third" in homarus.said())
    assert [text for text in homarus.said() if text in ("Second", "Third")] == [
        "Second",
        "Third",
    ]


@pytest.mark.parametrize("unpaired", [FakeFeishu], indirect=True)
def test_feishu_is_acknowledged_only_once_the_message_is_stored(chat, home, busy):
    with home.state.atomic():  # holds up the storing
        sending = threading.Thread(target=chat.say, args=(chat.OWNER, "Think hard"))
        sending.start()
        sending.join(0.5)
        assert sending.is_alive()
    sending.join()
    busy()


@pytest.mark.parametrize("unpaired", [FakeTelegram, FakeFeishu], indirect=True)
def test_a_message_that_waits_is_reported_after_a_kill(homarus, chat, gateway, serve_process, busy):
    gateway.stop()
    process, _ = serve_process()
    chat.say(chat.OWNER, "Think hard")
    busy()
    chat.say(chat.OWNER, "My passport is in the blue folder")
    chat.say(chat.OWNER, "/start")
    chat.read(chat.OWNER)
    process.kill()
    process.wait()
    serve_process()
    eventually(lambda: any("blue folder”. Send it again" in s.text for s in chat.sent), 60)
    assert "My passport is in the blue folder" in homarus.said()


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_a_message_that_waits_on_the_web_page_is_kept(serve_process, homarus, busy, end):
    process, found = serve_process()
    headers = {"authorization": f"Bearer {found.token}"}
    with httpx2.Client(
        base_url=f"{found.url}/agents/main/", headers=headers, trust_env=False
    ) as web:
        for text in ("Think hard", "And then this"):
            with web.stream("POST", "send", data={"session": "s", "text": text}) as response:
                next(response.iter_lines())
            busy()
        if end == "stop":
            web.post("stop", data={"session": "s"})
    if end == "kill":
        process.kill()
        process.wait()
        serve_process()
        eventually(lambda: "And then this" in " ".join(homarus.inbox()))
    eventually(lambda: "And then this" in homarus.said(), 5)


def half_a_stream(*pieces):
    chunks = ({"choices": [{"delta": {"content": piece}}]} for piece in pieces)
    events = "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks)
    return Raw(200, events, {"content-type": "text/event-stream"})


def test_a_reply_that_breaks_off_is_kept(homarus, model):
    model.default = half_a_stream("Step one: ", "boil water.")
    homarus("chat", "-m", "How?", "--session", "s", ok=False)
    assert homarus.said()[1].startswith("Step one: boil water.\n")
    model.default = "Step two."
    homarus.say("Go on", session="s")
    assert str(model.chats[-1]).count("boil water") == 1


def test_a_partial_reply_outlasts_a_second_try_that_brings_nothing(homarus, model):
    model.script(half_a_stream("Step one: ", "boil water."), Raw(400, "{}"))
    homarus("chat", "-m", "How?", "--session", "s", ok=False)
    assert len(model.chats) == 2
    assert homarus.said()[1].startswith("Step one: boil water.\n")


def test_a_reply_that_is_stopped_is_kept(homarus, model):
    model.script("Step one: boil water, and then a great deal more.")

    def stop(event):
        if isinstance(event, Draft):
            raise asyncio.CancelledError

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(Agent().conversation().send("How?", Screen(stop, live=True)))
    assert homarus.said()[1].startswith("Step one: boil w\n")


@pytest.fixture
def time():
    with time_machine.travel(datetime(2027, 3, 2, 9, tzinfo=UTC), tick=False) as traveller:
        yield traveller


def passing(time, hours):
    return (time.shift(timedelta(minutes=10)) for _ in range(int(hours * 6)))


@pytest.mark.parametrize("text", ["Remind me to call Dr Wu", "Call Dr Wu", "该给吴医生打电话了"])
def test_a_reminder_arrives_on_time_while_the_model_is_down(homarus, model, tick, time, text):
    model.default = failure(503, "Overloaded")
    homarus("jobs", "add", text, "--at", "10m")
    tick(passing(time, 0.2))
    assert [letter.split("\n")[0] for letter in homarus.inbox()] == [f"⏰ {text}"]


def test_a_one_off_job_outlasts_any_outage(homarus, model, tick, time):
    model.default = failure(503, "Overloaded")
    homarus("jobs", "add", "Check the tickets", "--at", "10m")
    tick(passing(time, 9))
    assert ["tried again" in letter for letter in homarus.inbox()] == [True]
    model.default = "They are on sale."
    tick(passing(time, 1))
    assert homarus.inbox() == ["They are on sale."]


def test_a_one_off_that_is_resumed_late_runs_and_blames_no_outage(homarus, tick, time):
    job = homarus.json("jobs", "add", "Check the tickets", "--at", "10m")["id"]
    homarus("jobs", "pause", job)
    tick(passing(time, 9))
    homarus("jobs", "resume", job)
    tick()
    assert [run["status"] for run in homarus.json("jobs", "history", job)] == ["ok"]


def test_a_run_that_a_restart_cut_off_is_not_running_although_it_is_paused(homarus, gateway, model):
    model.script(held := Held("Late."))
    job = homarus.json("jobs", "add", "Check the tickets", "--at", "1s")["id"]
    gateway.start()
    assert held.asked.wait(60)
    homarus("jobs", "pause", job)
    gateway.stop()
    held.released.set()
    gateway.start()
    assert [run["status"] for run in homarus.json("jobs", "history", job)] == ["interrupted"]


def test_a_job_that_is_given_up_says_so(homarus, model, tick, time):
    model.default = failure(400, "No good")
    homarus("jobs", "add", "Check the tickets", "--at", "10m")
    tick(passing(time, 2))
    assert homarus.inbox()[-1].startswith("Gave up")


def test_a_run_now_that_fails_leaves_the_jobs_own_time(homarus, workspace, model, tick, time):
    job = homarus.json("jobs", "add", "Book the flight", "--at", "30m")
    model.default = failure(400, "No good")

    jobs.update(workspace, jobs.find(workspace, job["id"]), due=clock.now().timestamp())
    tick()
    assert homarus.json("jobs", "list")[0]["next"] == job["next"]


@pytest.mark.parametrize(
    ("reply", "verdict", "delivered"),
    [
        ("Last night's backup is MISSING. The other check is fine: HEARTBEAT_OK", True, True),
        ("Last night's backup is MISSING. The other check is fine: HEARTBEAT_OK", None, True),
        ("HEARTBEAT_OK 但是备份不见了", None, True),
        ("Not HEARTBEAT_OK: the disk is full", False, True),
        ("All is well. HEARTBEAT_OK.", False, False),
        ("**HEARTBEAT_OK**", None, False),
        ("NO_REPLY", None, False),
    ],
)
def test_an_alert_is_never_dropped_for_a_mark(
    homarus, workspace, model, tick, time, reply, verdict, delivered
):
    (workspace.root / "HEARTBEAT.md").write_text("- Is the backup there?\n")
    model.default, model.learner = reply, {"needs_attention": verdict}
    tick(passing(time, 0.5))
    assert len(homarus.inbox()) == delivered


def test_a_refused_key_is_a_fault_until_it_is_mended(homarus, model, monkeypatch):
    key = os.environ["HOMARUS_API_KEY"]
    monkeypatch.setenv("HOMARUS_API_KEY", "an-old-key-0123")
    homarus("chat", "-m", "Hello", ok=False)
    assert all("key was refused" in homarus(c, ok=False).output for c in ("doctor", "status"))
    monkeypatch.setenv("HOMARUS_API_KEY", key)
    homarus("doctor")
    model.script(failure(402, "Insufficient Balance"))
    homarus("chat", "-m", "Hello", ok=False)
    assert "Balance" in homarus("doctor", ok=False).output
    homarus.say("Hello")
    homarus("doctor")


def test_a_paused_dream_is_a_fault_once_turns_wait(homarus, model, tick):
    tick()
    homarus("jobs", "pause", "dream")
    homarus("doctor")
    homarus.say("Hello")
    assert "Dream is paused" in homarus("doctor", ok=False).output


def test_a_model_without_tools_gives_no_all_clear(homarus, home, workspace, model, tick, time):
    home.config.set("model", "tools", False)
    (workspace.root / "HEARTBEAT.md").write_text("- Is the backup there?\n")
    model.default = "HEARTBEAT_OK"
    tick(passing(time, 2))
    assert ["checked nothing" in letter for letter in homarus.inbox()] == [True]


def test_a_line_that_was_added_to_the_block_of_rules_stays(homarus, process, shop):
    homarus("rules", "add", "Use pnpm", "--project", ".")
    homarus("connect", "codex")
    path = shop / "AGENTS.md"
    path.write_text(path.read_text().replace("- Use pnpm", "- Use pnpm\n- Ask Bo about schemas"))
    process("rules", "edit", homarus.json("rules", "list")[0]["id"], "Use bun")
    assert re.findall(r"^- (.*)", path.read_text(), re.MULTILINE) == [
        "Use bun",
        "Ask Bo about schemas",
    ]


def test_the_same_words_under_a_second_topic_leave_the_first(homarus):
    for name in ("Anna", "Ben"):
        homarus("remember", "Allergic to peanuts", "--topic", name)
    assert homarus.json("export") == {name: ["Allergic to peanuts"] for name in ("Anna", "Ben")}
