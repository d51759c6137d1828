import pytest
from fakes.learner import learner
from fakes.model import call, text_of


def verdicts(homarus):
    return [(row["prompt"], row["verdict"]) for row in homarus.json("rules", "replay")]


@pytest.fixture
def corrected(homarus, model):
    def correct(prompt, correction):
        homarus("chat", stdin=f"Hello\n{prompt}\n/correct {correction}")

    return correct


def test_a_corrected_prompt_is_asked_again_with_todays_memory(homarus, model, corrected, workspace):
    corrected("Cheer me up", "No emoji")
    homarus("remember", "My dog is called Biscuit")
    stored = {
        path: path.read_bytes()
        for path in workspace.root.rglob("*")
        if path.suffix in (".md", ".jsonl")
    }
    model.script("Chin up.")
    result = homarus("rules", "replay")
    assert "costs 1 call" in result.stderr and "holds: No emoji" in result.stdout
    assert all(
        words in text_of(model.chats[-1])
        for words in ("Hello", "Cheer me up", "Biscuit", "No emoji")
    )
    model.script("Chin up 🎉")
    assert verdicts(homarus) == [("Cheer me up", "caught")]
    assert stored == {path: path.read_bytes() for path in stored}
    assert homarus.json("report")["enforced_lessons"][0]["caught"] == 0


@pytest.mark.parametrize(
    ("answer", "verdict"),
    [
        (call("write_file", path="a.txt", content="x"), "caught"),
        (call("write_file", path="b.txt", content="x"), "holds"),
        (call("list_dir"), "unknown"),
    ],
)
def test_no_tool_is_run(homarus, model, corrected, scratch, answer, verdict):
    corrected("Save it", "Don't edit a.txt")
    model.script(answer)
    assert verdicts(homarus) == [("Save it", verdict)] and not list(scratch.iterdir())


@pytest.mark.parametrize(
    ("judged", "verdict"),
    [
        ({"broken": []}, "holds"),
        ({"broken": [{"rule": 1, "how": "curt"}]}, "broken"),
        ("?", "unknown"),
    ],
)
def test_a_correction_with_no_check_is_judged(homarus, model, corrected, judged, verdict):
    corrected("Cheer me up", "Be warmer")
    model.learner = learner({}, judged)
    assert verdicts(homarus) == [("Cheer me up", verdict)]


def test_with_nothing_corrected_it_says_so(homarus):
    assert "nothing to replay" in homarus("rules", "replay").stderr


def test_it_is_offered_once_when_the_model_changes(homarus, model, corrected, monkeypatch):
    corrected("Cheer me up", "No emoji")
    assert "replay" not in homarus.say("hi").stderr
    monkeypatch.setenv("HOMARUS_MODEL", "openai:another")
    assert ["rules replay" in homarus.say("hi").stderr for _ in range(2)] == [True, False]
