from datetime import timedelta

import pytest
import time_machine

from homarus.models import embedded
from homarus.models.client import Models
from homarus.models.downloads import cache_folder
from homarus.store import clock


def put_in_cache(name):
    cache_folder().mkdir(parents=True, exist_ok=True)
    embedded.local_path(name).write_bytes(b"GGUF")


@pytest.fixture
def noted_smollm2(monkeypatch):
    """A cache that fell back to SmolLM2, on a machine that has not switched the hub off."""
    put_in_cache(embedded.LAST_RESORT)
    (cache_folder() / "default-model").write_text(embedded.LAST_RESORT)
    monkeypatch.delenv("HF_HUB_OFFLINE")  # the hub's client has read it already, and stays off


def test_the_second_choice_is_announced_once_and_remembered(caplog):
    put_in_cache(embedded.SECOND_CHOICE)
    assert [embedded.fetch_default(), embedded.fetch_default()] == [embedded.SECOND_CHOICE] * 2
    assert caplog.text.count("Cannot download Qwen") == 1


def test_being_offline_is_explained_and_does_not_settle_for_the_second_choice(homarus):
    assert "Cannot download" in homarus("chat", "-m", "hi", ok=False).stderr
    assert embedded.default_name() == embedded.FIRST_CHOICE
    assert homarus.json("status")["pending"] == 1


@pytest.mark.parametrize("better", [embedded.FIRST_CHOICE, embedded.SECOND_CHOICE])
def test_a_cache_that_fell_back_to_smollm2_moves_on_and_says_so_once(noted_smollm2, better, caplog):
    put_in_cache(better)
    assert [embedded.fetch_default(), embedded.fetch_default()] == [better] * 2
    assert caplog.text.count(f"The embedded model is now {better}") == 1
    assert embedded.is_downloaded(embedded.LAST_RESORT)


def test_smollm2_stays_while_nothing_better_can_be_had(noted_smollm2, caplog):
    assert [embedded.fetch_default(), embedded.fetch_default()] == [embedded.LAST_RESORT] * 2
    assert embedded.default_name() == embedded.LAST_RESORT
    assert caplog.text.count("Staying with SmolLM2") == 1
    put_in_cache(embedded.SECOND_CHOICE)
    with time_machine.travel(clock.now() + timedelta(days=1)):
        assert embedded.fetch_default() == embedded.SECOND_CHOICE


def test_smollm2_is_at_hand_where_the_hub_is_switched_off(noted_smollm2, workspace, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    assert Models(workspace).at_hand()
    assert embedded.fetch_default() == embedded.LAST_RESORT


def test_a_named_smollm2_is_never_replaced(noted_smollm2, workspace, monkeypatch):
    put_in_cache(embedded.SECOND_CHOICE)
    monkeypatch.setenv("HOMARUS_MODEL", f"local:{embedded.LAST_RESORT}")
    assert Models(workspace).at_hand()
    assert Models(workspace).endpoint().name == embedded.LAST_RESORT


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
