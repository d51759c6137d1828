import asyncio
import json

import pytest
import time_machine
from fakes.learner import learner
from fakes.model import call, failure, text_of

from homarus import Agent
from homarus.agent.events import Screen, ToolStarted
from homarus.store import records
from homarus.store.messages import Message
from homarus.store.transcripts import Transcript
from homarus.text import items


def long_conversation(workspace, turns, words=60):
    transcript = Transcript(workspace, "long")
    messages = []
    for n in range(turns):
        messages.append(
            Message("user", f"question{n} about gardening " + "soil " * words, f"t-{n}")
        )
        messages.append(Message("assistant", f"answer{n} " + "compost " * words, f"t-{n}"))
    messages[0] = Message("user", "The shed key is under the zinc bucket.", "t-0")
    transcript.append(*messages)
    return transcript


summariser = learner(
    {"I keep bees": {}}, {"summary": "They talked about gardening, soil and compost."}
)


def test_an_ordinary_turn_makes_one_small_call_with_every_tool(homarus, model):
    result = homarus("chat", "-m", "What is the tallest mountain?")
    [request] = model.requests
    assert (result.stdout, result.stderr) == ("OK.\n", "")
    assert len(request["tools"]) == 15
    assert len(json.dumps(request)) <= 10_000
    assert homarus.json("status")["pending"] == 1


def test_the_python_api_holds_a_conversation(model):
    agent = Agent()
    agent.ask("first", session="s")
    assert agent.ask("second", session="s").text == "OK."
    assert [m["role"] for m in model.requests[-1]["messages"]] == [
        "system",
        "user",
        "assistant",
        "user",
    ]


def test_the_prefix_is_the_same_at_any_time_and_for_any_message(homarus, model):
    homarus("remember", "I keep bees")
    homarus("rules", "add", "No emoji")
    homarus("chat", "-m", "Tell me about honey")
    with time_machine.travel("2031-05-05"):
        homarus("chat", "-m", "天气怎么样")
    first, second = model.chats
    assert (first["messages"][0], first["tools"]) == (second["messages"][0], second["tools"])
    assert "I keep bees" in first["messages"][0]["content"]
    assert "<!--" not in text_of(first)


def test_ten_thousand_facts_leave_the_request_small_and_holding_the_right_one(
    homarus, workspace, model
):
    texts = [f"Customer {n} ordered {n % 97} crates of item {n * 7}" for n in range(10_000)]
    texts[1234] = "The boiler is serviced by Marguerite Okafor"
    lines = [
        items.render(text, [("id", f"f-{n}"), ("date", "2026-01-01")])
        for n, text in enumerate(texts)
    ]
    (workspace.root / "MEMORY.md").write_text("\n".join(lines))
    homarus("rules", "add", "Call me Captain")
    homarus("chat", "-m", "Who services the boiler?")
    assert len(json.dumps(model.chats[0])) <= 16_000
    assert "Marguerite Okafor" in text_of(model.chats[0])
    assert "Call me Captain" in text_of(model.chats[0])
    assert "older facts" in homarus.json("context", "hi")["left_out"][0]


def test_context_calls_no_model_and_stores_nothing(homarus, workspace):
    (workspace.root / "AGENTS.md").write_text(
        "".join(f"- Step {n} of the routine\n" for n in range(2000))
    )
    shown = homarus("context", "hello").stdout
    assert "Step 0 of" in shown
    assert "Left out: AGENTS.md" in shown
    assert homarus.sessions() == []


def test_the_third_identical_call_stops_the_turn(homarus, model):
    model.default = lambda _: call("list_dir")
    assert "3 times with the same result" in homarus("chat", "-m", "go").stdout
    assert len(model.requests) == 3


def test_the_step_limit_stops_the_turn(homarus, home, model):
    home.config.path.write_text("[tools]\nmax_steps = 4")
    model.default = lambda _: call("read_file", path=str(len(model.requests)))
    assert "limit of 4 steps" in homarus("chat", "-m", "go").stdout


def test_a_turn_stopped_inside_a_tool_leaves_a_usable_conversation(home, model):
    home.config.path.write_text('[tools]\nallow_commands = ["sleep"]')
    model.script(call("shell", command="sleep 60"))

    async def stop_then_go_on():
        conversation, started = Agent().conversation(), asyncio.Event()
        screen = Screen(lambda event: started.set() if isinstance(event, ToolStarted) else None)
        turn = asyncio.create_task(conversation.send("wait", screen))
        await started.wait()
        await asyncio.sleep(0.1)
        turn.cancel()
        await asyncio.gather(turn, return_exceptions=True)
        return await conversation.send("never mind")

    assert asyncio.run(stop_then_go_on()).text == "OK."
    assert "Interrupted" in text_of(model.requests[-1])


@pytest.mark.parametrize("trigger", ["threshold", "overflow", "manual"])
def test_compaction_keeps_the_latest_turns_and_loses_nothing(
    homarus, home, workspace, model, trigger
):
    model.learner = summariser
    homarus("chat", "-m", "I keep bees", "--session", "long")
    transcript = long_conversation(workspace, 40)
    if trigger == "threshold":
        home.config.path.write_text("[model]\nwindow = 8000")
    elif trigger == "overflow":
        model.window = 6000
    else:
        homarus("chat", "-m", "/compact", "--session", "long")
    homarus("chat", "-m", "go on", "--session", "long")
    sent = text_of(model.chats[-1])
    assert all(part in sent for part in ("They talked about", "question38", "answer39"))
    assert "question1 " not in sent
    homarus("dream")
    assert homarus.facts() == ["I keep bees"]
    assert "They talked about" in (workspace.root / "memory" / "history.jsonl").read_text()
    assert len(transcript.messages()) == 84
    assert "zinc bucket" in homarus.json("recall", "shed key")[0]["text"]


@pytest.mark.parametrize(
    "rubbish",
    [
        failure(500, "down"),
        "xqzt",
        '{"summary": "cut',
        {"summary": ""},
        {"summary": "I'm sorry, I cannot discuss soil."},
        {"summary": "Lorem ipsum dolor sit amet consectetur"},
    ],
)
def test_a_failed_summary_archives_the_raw_text_and_keeps_answering(
    homarus, home, workspace, model, rubbish
):
    home.config.path.write_text("[model]\nwindow = 8000")
    model.learner = lambda _: rubbish
    transcript = long_conversation(workspace, 40)
    result = homarus("chat", "-m", "go on", "--session", "long")
    assert (result.stdout, "unsummarised" in result.stderr) == ("OK.\n", True)
    assert "zinc bucket" in (workspace.root / "memory" / "history.jsonl").read_text()
    assert len(transcript.messages()) == 82
    assert records.outcomes(workspace, "compaction")[0].error
    assert homarus("chat", "-m", "and on", "--session", "long").stderr == ""


def test_a_conversation_of_half_a_million_tokens_takes_a_turn(homarus, workspace, model):
    model.learner, model.window = summariser, 32_768
    long_conversation(workspace, 300, words=500)
    assert homarus("chat", "-m", "go on", "--session", "long").stdout == "OK.\n"
    assert 1 < len(model.questions) <= 8


def test_a_message_larger_than_the_window_is_refused_and_jams_nothing(homarus, model):
    assert "send less" in homarus("chat", "-m", "word " * 50_000, "--session", "s", ok=False).stderr
    assert homarus("chat", "-m", "shorter", "--session", "s").stdout == "OK.\n"


def test_new_with_the_provider_down_keeps_the_transcript_and_the_queue(homarus, model):
    homarus("chat", "-m", "I keep bees", "--session", "s")
    model.default = failure(500, "down")
    assert "new conversation" in homarus("chat", "-m", "/new", "--session", "s").stdout
    assert len(homarus.said("s")) == 2
    assert homarus.json("status", ok=None)["pending"] == 1


def test_slash_commands_are_not_sent_to_the_chat_model(homarus, model):
    lines = [
        "/remember I don't eat fish",
        '/rules add Don\'t say "synergy" --check forbid=synergy --global',
        "/rules",
        "/recall fish",
        "/model openai:other",
        "/help",
        "/etc/hosts is empty",
    ]
    result = homarus(stdin="\n".join(lines))
    assert "Remembered: I don't eat fish" in result.stderr
    assert all(part in result.stdout for part in ("global  Don't say", "eat fish", "/compact"))
    assert [request["model"] for request in model.chats] == ["other"]
    assert homarus.json("rules", "list")[0]["checks"] == ["forbid=synergy"]
    assert "no command /nope" in homarus("chat", "-m", "/nope", ok=False).stderr


def test_a_breaking_reply_is_rewritten_before_it_is_printed_or_stored(homarus, model):
    homarus("rules", "add", "Be brief", "--check", "max-words=3")
    model.script("This has far too many words.", "Short now.", "This has far too many words.")
    assert homarus("chat", "-m", "hi", "--session", "s").stdout == "Short now.\n"
    assert homarus.messages("s")[-1]["notes"]["caught"] == ["Be brief"]
    assert "far too many" in homarus("chat", "-m", "/once hi").stdout


def test_a_reply_names_the_pinned_facts_that_it_touches_on(homarus, model):
    bees = homarus.json("remember", "I keep bees")["id"]
    homarus("remember", "I own a canoe")
    assert homarus.json("chat", "-m", "When do my bees swarm?")["notes"] == {"memories": [bees]}


def test_a_small_model_is_shown_old_chats_only_where_it_needs_them(homarus, model, monkeypatch):
    monkeypatch.setenv("HOMARUS_MODEL", "openai:tiny-1.5b")
    model.script("Lovely bees you have.")
    homarus("chat", "-m", "My bees live on the roof")

    def shown(message):
        request = homarus("context", message).stdout
        return "on the roof" in request, "Lovely" in request

    assert shown("Write a poem about my bees") == (False, False)
    assert shown("Where do my bees live?") == (True, False)
    assert shown("What did you say about my bees?") == (True, True)


def test_a_group_conversation_stays_without_private_memory_when_resumed(homarus, model):
    homarus("remember", "My canary is yellow")
    model.requests.clear()
    asyncio.run(Agent().conversation("club", private=False).send("hello all"))
    homarus("chat", "-m", "What colour is my canary?", "--session", "club")
    assert "yellow" not in str(model.requests)
