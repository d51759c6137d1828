import random

import pytest
from fakes.model import history_fault

from homarus.models import chat_completions
from homarus.models.providers import COMPATIBLE
from homarus.models.request import Endpoint, Request
from homarus.store.messages import Message, ToolCall, well_formed
from homarus.store.transcripts import Transcript, sessions


def conversation(rng):
    messages = []
    for number in range(5):
        turn = f"t-{number}"
        messages.append(Message("user", f"问题 {number}", turn))
        for step in range(rng.randint(0, 2)):
            calls = tuple(
                ToolCall(f"c{number}{step}{n}", "shell", rng.choice(["{}", '{"a']))
                for n in range(rng.randint(1, 3))
            )
            messages.append(Message("assistant", "", turn, tool_calls=calls))
            messages += [Message("tool", "ok", turn, tool_call_id=call.id) for call in calls]
        messages.append(Message("assistant", "done", turn))
    return messages


@pytest.mark.parametrize("seed", range(5))
def test_every_cut_of_a_conversation_is_a_history_that_providers_accept(seed):
    rng = random.Random(seed)
    messages = conversation(rng)
    endpoint = Endpoint("openai:x", COMPATIBLE, "", 8192, tools=True)
    for start in range(len(messages)):
        for end in range(start, len(messages)):
            cut = [message for message in messages[start:end] if rng.random() > 0.1]
            request = Request("", well_formed([*cut, Message("user", "next")]))
            assert history_fault(chat_completions.body(endpoint, request)["messages"]) is None


def test_a_line_torn_at_any_byte_loses_only_itself(workspace):
    whole = Transcript(workspace, "whole")
    whole.append(Message("user", "first", "t-1"))
    intact = whole.path.stat().st_size
    whole.append(Message("assistant", "中文 reply", "t-1"))
    data = whole.path.read_bytes()
    for size in range(intact, len(data) - 1):
        whole.path.write_bytes(data[:size])
        whole.append(Message("user", "after", "t-2"))
        assert [message.content for message in whole.messages()] == ["first", "after"]
        assert whole.live()[1] == whole.messages()


@pytest.mark.parametrize(
    "name", ["../../escape", "a/b", "telegram:42", "工作", "~", "..", "a%2Fb", "a b"]
)
def test_any_conversation_name_stays_inside_the_sessions_folder(workspace, name):
    transcript = Transcript(workspace, name)
    transcript.append(Message("user", "hi"))
    assert transcript.path.resolve().parent == workspace.root / "sessions"
    assert sessions(workspace) == [name]


def test_a_transcript_from_a_newer_version_is_refused(homarus, workspace, model):
    path = Transcript(workspace, "future").path
    path.parent.mkdir()
    path.write_text(header := '{"type": "header", "version": 99}\n')
    assert "newer Homarus" in homarus("chat", "-m", "hi", "--session", "future", ok=False).stderr
    assert path.read_text() == header
