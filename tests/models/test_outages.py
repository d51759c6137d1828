"""A model that is silent or down, and the models that stand in for it."""

import pytest
from fakes import providers
from fakes.learner import learner
from fakes.model import call, failure, text_of

from homarus.models import call as calling


@pytest.fixture
def silence(model, home, monkeypatch):
    monkeypatch.setattr(calling, "NOTICE_SECONDS", 0.05)
    home.config.set("model", "timeout", 1)
    model.gates = [silent := providers.Silence("fake")]
    yield
    silent.over.set()


def down(name, answer):
    return lambda request: answer if request["model"] == name else None


def asked(model):
    return [request["model"] for request in model.requests]


def test_silence_gets_a_notice_and_then_an_error(homarus, model, silence):
    notice, error = homarus("chat", "-m", "hi", ok=False).stderr.splitlines()
    assert "openai:fake has sent nothing" in notice
    assert "sent nothing for 1 seconds" in error and "model.timeout" in error
    assert (asked(model), homarus.said()) == (["fake"], ["hi"])


def test_a_silent_model_is_not_waited_for_again_at_once(homarus, home, model, silence):
    home.config.set("model", "fallback", "openai:spare")
    assert homarus.say("one", "two").stdout == "OK.\n"
    assert asked(model) == ["fake", "spare", "spare"]
    assert "was silent" in homarus("doctor").stdout


@pytest.mark.parametrize(
    "answer", [failure(503, "overloaded"), failure(402, "Insufficient Balance")]
)
def test_a_fallback_answers_and_the_reply_says_so(homarus, home, model, answer):
    home.config.set("model", "fallback", ["deepseek:keyless", "openai:gone", "openai:spare"])
    model.gates = [down("fake", answer), down("gone", failure(404, "no such model"))]
    model.script(call("list_dir"), "Empty.")
    result = homarus.say("Look")
    assert result.stdout == "Empty.\n"
    assert result.stderr.count("openai:spare answered in place of openai:fake") == 1
    assert asked(model)[-3:] == ["gone", "spare", "spare"]
    assert homarus.json("chat", "-m", "hi")["notes"]["fallback"] == ["openai:spare"]

    model.gates = []
    assert homarus.say("Back?").output == "OK.\n"
    assert asked(model)[-1] == "fake"


def test_when_all_are_down_each_cause_is_named(homarus, home, model):
    home.config.set("model", "fallback", ["openai:spare"])
    model.gates = [
        down("fake", failure(503, "overloaded")),
        down("spare", failure(429, "slow down")),
    ]
    error = homarus("chat", "-m", "hi", ok=False).stderr
    assert "overloaded" in error and "slow down" in error


def test_refused_words_are_not_passed_to_another_model(homarus, home, model):
    home.config.set("model", "fallback", ["openai:spare"])
    model.gates = [providers.content_filter("zanthoxyl")]
    homarus("chat", "-m", "zanthoxyl", ok=False)
    assert "spare" not in asked(model)


@pytest.mark.parametrize(("spare", "facts"), [("spare-70b", ["I keep bees"]), ("spare-1b", [])])
def test_a_small_fallback_chats_but_never_judges_for_a_capable_model(
    homarus, home, model, spare, facts
):
    home.config.set("model", "fallback", [f"openai:{spare}"])
    model.gates, model.learner = [down("fake", failure(503, "down"))], learner({"I keep bees": {}})
    assert homarus.say("Remember that I keep bees").stdout == "OK.\n"
    assert (homarus.facts(), len(homarus.queued())) == (facts, 1 - len(facts))


def test_a_fallback_with_a_small_window_gets_the_latest_turns_and_compacts_nothing(
    homarus, home, model
):
    home.config.set("model", "fallback", ["openai:smollm2"])
    homarus.say("The opening. " * 2500, "The latest.", session="s")
    model.gates = [down("fake", failure(503, "down"))]
    homarus.say("And?", session="s")
    assert ("opening" in text_of(model.chats[-1]), "latest" in text_of(model.chats[-1])) == (
        False,
        True,
    )
    assert "The opening" in homarus.prompt("hi", "--session", "s")


def test_doctor_names_a_fallback_that_cannot_be_used(homarus, home, model):
    home.config.set("model", "fallback", ["deepseek:deepseek-flash"])
    assert "DEEPSEEK_API_KEY" in homarus("doctor", ok=False).stderr


@pytest.mark.parametrize("said", ["upstream load balancer timed out", "credit service is down"])
def test_a_server_error_is_retried_whatever_its_words(homarus, model, said):
    model.script(failure(502, said), "Back.")
    assert homarus.say("hi").stdout == "Back.\n"
