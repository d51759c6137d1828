import pytest

from homarus.models import embedded
from homarus.models.downloads import cache_folder


def test_the_second_choice_is_announced_once_and_remembered(caplog):
    cache_folder().mkdir(parents=True)
    (cache_folder() / f"{embedded.SECOND_CHOICE.replace('/', '--')}.gguf").write_bytes(b"GGUF")
    assert [embedded.fetch_default(), embedded.fetch_default()] == [embedded.SECOND_CHOICE] * 2
    assert caplog.text.count("Cannot download Qwen") == 1


def test_being_offline_is_explained_and_does_not_settle_for_the_second_choice(homarus):
    assert "Cannot download" in homarus("chat", "-m", "hi", ok=False).stderr
    assert embedded.default_name() == embedded.FIRST_CHOICE
    assert homarus.json("status")["pending"] == 1


def test_a_file_that_is_no_model_is_named(homarus, scratch, monkeypatch):
    (scratch / "broken.gguf").write_bytes(b"not a model")
    monkeypatch.setenv("HOMARUS_MODEL", f"local:{scratch}/broken.gguf")
    assert "Cannot load" in homarus("chat", "-m", "hi", ok=False).stderr


@pytest.mark.real_model
def test_a_real_turn_on_the_smallest_model(homarus, monkeypatch):
    monkeypatch.setenv("HOMARUS_MODEL", "local:HuggingFaceTB/SmolLM2-135M-Instruct")
    result = homarus("chat", "-m", "What is the capital of France?")
    assert "Paris" in result.stdout
    assert "cannot call tools" in result.stderr
