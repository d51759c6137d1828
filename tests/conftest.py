"""Every test gets a scratch home and a cleared environment, with the model hub switched off."""

import json
import os
from pathlib import Path

import pytest
from click.testing import CliRunner
from fakes.model import FakeModel
from huggingface_hub import constants

from homarus.cli.root import cli
from homarus.models import client
from homarus.store.home import Home

KEPT_VARIABLES = ("PATH", "HF_", "SSL_", "REQUESTS_CA", "CURL_CA", "PYTEST_", "HOMARUS_TEST_")
MODEL_CACHE = os.environ.get("XDG_CACHE_HOME") or str(Path.home() / ".cache")


def pytest_runtest_setup(item):
    if item.get_closest_marker("real_model") and not os.environ.get("HOMARUS_TEST_MODELS"):
        pytest.skip("downloads a model; set HOMARUS_TEST_MODELS=1")


@pytest.fixture(autouse=True)
def scratch(request, tmp_path, monkeypatch):
    """The working folder, which is empty."""
    for name in [name for name in os.environ if not name.startswith(KEPT_VARIABLES)]:
        monkeypatch.delenv(name)
    for folder in ("user", "work"):
        (tmp_path / folder).mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    monkeypatch.setenv("HOMARUS_HOME", str(tmp_path / "home"))
    if request.node.get_closest_marker("real_model"):
        monkeypatch.setenv("XDG_CACHE_HOME", MODEL_CACHE)
    else:
        # The hub's client reads its variables once, on import; child processes read them anew.
        for name, value in {"HF_HUB_OFFLINE": True, "HF_HUB_CACHE": str(tmp_path / "hub")}.items():
            monkeypatch.setenv(name, str(value))
            monkeypatch.setattr(constants, name, value)
    monkeypatch.setattr(client, "RETRY_DELAYS", (0.0, 0.0, 0.0))
    monkeypatch.chdir(tmp_path / "work")
    return tmp_path / "work"


@pytest.fixture
def home():
    return Home()


@pytest.fixture
def workspace(home):
    return home.workspace()


@pytest.fixture
def model(monkeypatch):
    """A fake model, configured as the agent's."""
    fake = FakeModel()
    for name, value in fake.environment().items():
        monkeypatch.setenv(name, value)
    yield fake
    fake.close()
    assert fake.refusals == []


class Homarus:
    """The command line. A command must succeed, or fail if `ok=False`, and must never crash."""

    def __call__(self, *arguments, stdin=None, ok=True):
        result = CliRunner().invoke(cli, list(map(str, arguments)), stdin, catch_exceptions=False)
        assert ok in (None, result.exit_code == 0), result.output
        return result

    def json(self, *arguments, **options):
        return json.loads(self(*arguments, "--json", **options).stdout)


@pytest.fixture
def homarus():
    return Homarus()
