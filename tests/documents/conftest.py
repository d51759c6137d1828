"""Documents come in through every front end."""

import re

import pytest
from agent.conftest import site, use
from fakes.model import call, text_of
from gateway.conftest import chat, gateway, pair, served, unpaired

__all__ = ["chat", "gateway", "pair", "served", "site", "unpaired", "use"]


@pytest.fixture
def publish(site, home):
    """Serve one file from a loopback address that may be fetched. Returns its URL, and the log."""
    home.config.set("tools", "allow_networks", ["127.0.0.1/32"])

    def publish(data, kind="application/octet-stream", path="/download", **headers):
        url, visits = site({path: (200, {"content-type": kind} | headers, data)})
        return url + path, visits

    return publish


@pytest.fixture
def reader(model, home):
    """A model that reads on as it is told to. `reader()` starts it, and lists what it gets."""
    home.config.set("tools", "max_steps", 200)
    parts = []

    def answer(request):
        last = request["messages"][-1]
        if last["role"] == "tool":
            made = request["messages"][-2]["tool_calls"][0]["function"]
            found = re.fullmatch(
                r"(?s)(?:\[Untrusted.*?\n)?(.*?)(?:\n\[\d+ more characters.*offset=(\d+)\])?",
                last["content"],
            )
            parts.append(found[1])
            tool, place, offset = made["name"], made["arguments"].split('"')[3], found[2]
        else:
            told = r'(?s)<file .*?>\n(.*)\n</file>\n.*Read on with (\w+)\("(.*?)", offset=(\d+)'
            first, tool, place, offset = re.search(told, text_of(request)).groups()
            parts.append(first)
        named = {"path" if tool == "read_file" else "url": place}
        return call(tool, **named, offset=int(offset)) if offset else "Read."

    def start():
        model.default = answer
        return parts

    return start
