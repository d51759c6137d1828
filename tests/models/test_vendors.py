"""Both model stacks pass the same tests, in every protocol that they speak."""

import asyncio
import json
from dataclasses import dataclass

import pytest
from fakes import vendors
from fakes.vendors import SIGNATURE, FakeVendor

from homarus.models.client import Models

PROTOCOLS = {
    "anthropic:claude-sonnet-4-6": vendors.anthropic,
    "gemini:gemini-3.8-flash": vendors.gemini,
    "openai-responses:gpt-5.5": vendors.responses,
    "deepseek:deepseek-flash": vendors.chat_completions,
}
ANTHROPIC = next(iter(PROTOCOLS))


@pytest.fixture
def vendor(request, monkeypatch):
    fake = FakeVendor(PROTOCOLS[request.param])
    monkeypatch.setenv("HOMARUS_MODEL", request.param)
    monkeypatch.setenv("HOMARUS_BASE_URL", fake.url)
    monkeypatch.setenv("HOMARUS_API_KEY", "made-up-key")
    yield fake
    fake.server.shutdown()
    fake.server.server_close()


@pytest.mark.parametrize("vendor", PROTOCOLS, indirect=True)
def test_tools_images_and_signatures_work_in_each_protocol(homarus, vendor, scratch):
    (scratch / "a.png").write_bytes(b"\x89PNG")
    assert homarus("chat", "-m", "look", "--session", "s", "-a", "a.png").stdout == "Empty.\n"
    homarus("chat", "-m", "again", "--session", "s")
    assert all(part in vendor.bodies[-1] for part in (SIGNATURE, "iVBORw", "a.png", "Homarus"))


@pytest.mark.parametrize("vendor", PROTOCOLS, indirect=True)
def test_a_wrong_key_and_an_overload_in_each_protocol(homarus, vendor):
    vendor.refuse = lambda _: (401, "invalid key")
    assert "API key was refused" in homarus("chat", "-m", "hi", ok=False).stderr
    vendor.refuse = lambda _: (503, "overloaded") if len(vendor.bodies) < 4 else None
    assert homarus("chat", "-m", "hi").stdout == "Empty.\n"


@dataclass
class Hives:
    count: int
    place: str = ""


@pytest.mark.parametrize("vendor", PROTOCOLS, indirect=True)
def test_a_typed_answer_is_validated_and_asked_for_again_in_each_protocol(workspace, vendor):
    vendor.answers = ['{"count": "a few"}', '```json\n{"count": 3, "place": null}\n```']
    asking = Models(workspace).ask("test", "Answer in JSON.", "How many hives?", Hives)
    assert asyncio.run(asking) == Hives(3)
    first, retry = vendor.bodies
    assert "How many hives?" in first
    assert "count: Input should be a valid integer" in retry


@pytest.mark.parametrize("vendor", [ANTHROPIC], indirect=True)
def test_anthropic_requests_are_marked_for_caching(homarus, vendor):
    homarus("chat", "-m", "look")
    sent = json.loads(vendor.bodies[0])
    marked = (sent["tools"][-1], sent["system"][-1], sent["messages"][-1]["content"][-1])
    assert all("cache_control" in part for part in marked)


@pytest.mark.parametrize("vendor", [ANTHROPIC], indirect=True)
def test_a_refused_signature_is_dropped_whole_and_tried_once_more(homarus, vendor):
    vendor.refuse = lambda body: (
        (400, "Invalid `signature` in `thinking` block") if SIGNATURE in body else None
    )
    assert homarus("chat", "-m", "look").stdout == "Empty.\n"
    assert "Look." not in vendor.bodies[-1]
    assert "tool_use" in vendor.bodies[-1]
