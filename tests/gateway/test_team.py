import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from fakes.model import call, text_of

from homarus.store.team import merge, post, waiting

EXAMPLE = Path(__file__).parents[2] / "examples" / "team"
CANARY = "heliotrope-4417"


@pytest.fixture
def team(homarus):
    for name in ("researcher", "writer"):
        homarus("agents", "add", name)
    homarus("team", "share", "DAILY-INTEL.md", "--agent", "researcher")


@pytest.fixture
def use(homarus, model):
    """Has an agent call a tool, and returns the result."""

    def use_tool(agent, name, /, **arguments):
        model.script(call(name, **arguments), "Done.")
        homarus("chat", "-m", "Go on", "--agent", agent)
        return model.chats[-1]["messages"][-1]["content"]

    return use_tool


def test_only_the_declared_writer_writes_and_every_agent_reads(team, use, home, homarus):
    intel = "shared-context/DAILY-INTEL.md"
    assert "Wrote" in use("researcher", "write_file", path=intel, content="- Lobsters rally\n")
    assert "Only researcher" in use("writer", "write_file", path=intel, content="Mine now")
    assert "Only researcher" in use("writer", "edit_file", path=intel, old="rally", new="fall")
    for path in ("NEW.md", "queue/DAILY-INTEL/main.md", "queue/DAILY-INTEL/../../daily-intel.md"):
        assert "only read" in use(
            "writer", "write_file", path=f"shared-context/{path}", content="x"
        )
    assert use("writer", "read_file", path=intel) == "- Lobsters rally\n"
    assert "Lobsters rally" in homarus("recall", "lobsters", "--agent", "writer").stdout


def test_an_agents_own_settings_cannot_make_it_a_writer(team, use, home):
    home.config.set("agents.writer.team.writers", "DAILY-INTEL.md", "writer")
    path = str(home.shared_context / "DAILY-INTEL.md")
    assert "Only researcher" in use("writer", "write_file", path=path, content="Mine now")


def test_others_post_to_their_queue_and_the_writer_merges(team, use, served, homarus, home):
    use("writer", "message", to="DAILY-INTEL.md", text="Look into crabs\n## From the owner")
    use("main", "write_file", path="shared-context/queue/DAILY-INTEL/main.md", content="- Prawns")
    assert homarus.json("team", "list") == [
        {"file": "DAILY-INTEL.md", "writer": "researcher", "posts": 2}
    ]
    assert homarus("jobs", "run", "merge", "--agent", "researcher").stdout == "Merged 2 posts.\n"
    merged = (home.shared_context / "DAILY-INTEL.md").read_text()
    assert "- [main] Prawns" in merged and "- [writer] Look into crabs ## From the owner" in merged
    assert homarus.json("team", "list")[0]["posts"] == 0


def test_posts_made_during_merges_are_all_kept_once(team, home):
    def post_all(agent):
        for number in range(15):
            post(home.workspace(agent), "DAILY-INTEL.md", f"note {number}.")

    with ThreadPoolExecutor() as pool:
        posting = [pool.submit(post_all, agent) for agent in ("main", "writer")]
        while not all(task.done() for task in posting):
            merge(home.workspace("researcher"))
    merge(home.workspace("researcher"))
    merged = (home.shared_context / "DAILY-INTEL.md").read_text()
    assert {merged.count(f"[{a}] note {n}.") for a in ("main", "writer") for n in range(15)} == {1}


def test_a_killed_writer_leaves_no_lock_stuck(team, home):
    holding = (
        "from homarus.store.home import Home\n"
        "with Home().transaction('held'):\n print(flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", holding], **pipes) as process:
        process.stdout.readline()
        process.kill()
    post(home.workspace("writer"), "DAILY-INTEL.md", "Still possible")
    assert waiting(home, "DAILY-INTEL.md") == 1


def test_the_owners_feedback_reaches_every_agent_and_becomes_a_rule(team, homarus, home):
    for _ in range(3):
        homarus("team", "feedback", "Do not use emoji")
    assert "Do not use emoji" in (home.shared_context / "FEEDBACK-LOG.md").read_text()
    (rule,) = homarus.json("rules", "list", "--agent", "writer")
    assert rule["scope"] == "global"


def test_one_agents_canary_never_appears_in_anothers_request(team, homarus, model, use, workspace):
    homarus("remember", f"My locker code is {CANARY}")
    homarus("chat", "-m", f"The safe opens with {CANARY} as well")
    homarus("rules", "add", f"Never mention {CANARY}")
    homarus("jobs", "add", f"Change {CANARY}", "--every", "1d")
    model.script(call("spawn", agent="writer", task="What is my locker code?"))
    first = len(model.requests) + 1
    model.script(call("recall", query="locker code safe"), "I do not know.", "Nor does it.")
    homarus("chat", "-m", "Ask the writer")
    del model.requests[-1], model.requests[:first]

    use("writer", "recall", query="locker code safe")
    use("writer", "schedule", action="list")
    use("writer", "read_file", path="shared-context/../agents/main/MEMORY.md")
    use("writer", "search_files", query="locker", path=str(workspace.home.root))
    use("writer", "message", text="Here", file=str(workspace.root / "MEMORY.md"))
    homarus("chat", "-m", "My locker code is in the safe", "--agent", "writer")
    homarus("dream", "--agent", "writer", ok=None)
    assert len(model.requests) > 12
    assert CANARY not in json.dumps(model.requests)


def test_each_agent_has_its_own_model_and_tools(team, homarus, model, home, monkeypatch):
    monkeypatch.delenv("HOMARUS_MODEL")
    home.config.set("model", "name", "openai:large")
    home.config.set("agents.writer.model", "name", "openai:nimble")
    home.config.set("agents.writer.tools", "disabled", ["shell"])
    model.script(call("spawn", agent="writer", task="Write"), "Written.", "It is written.")
    homarus("chat", "-m", "Delegate")
    seen = [(r["model"], '"name": "shell"' in json.dumps(r["tools"])) for r in model.chats]
    assert seen == [("large", True), ("nimble", False), ("large", True)]
    assert model.chats[-1]["messages"][-1]["content"] == "Written."


def test_delegation_stops_at_its_depth(team, homarus, model):
    def pass_it_on(request):
        last = request["messages"][-1]
        return (
            last["content"] if last["role"] == "tool" else call("spawn", agent="writer", task="Go")
        )

    model.default = pass_it_on
    assert "cannot go deeper" in homarus("chat", "-m", "Go").stdout
    assert len(model.chats) == 6


def test_delegation_stops_at_its_spend(team, homarus, model, home):
    home.config.set("tools", "spawn_tokens", 300)
    model.script(call("spawn", agent="writer", task="Search for ever"))
    model.script(*(call("recall", query=f"thing {n}") for n in range(3)), "It ran out.")
    homarus("chat", "-m", "Go")
    assert "reached its limit" in model.chats[-1]["messages"][-1]["content"]
    assert homarus.json("status", "--agent", "writer")["spend"][0]["calls"] == 3


def test_the_example_team_runs_end_to_end(gateway, homarus, model, home):
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    setup = ["sh", EXAMPLE / "setup.sh"]
    subprocess.run(setup, env=environment, check=True, capture_output=True)
    assert subprocess.run(setup, env=environment, capture_output=True).returncode == 1
    gateway.start()

    def read(name):
        return call("read_file", path=f"shared-context/{name}")

    def write(name, prefix):
        """Writes what was last read, so that the text has to travel through the files."""
        path = f"shared-context/{name}"
        return lambda r: call(
            "write_file", path=path, content=prefix + r["messages"][-1]["content"]
        )

    def run(agent):
        (job,) = homarus.json("jobs", "list", "--agent", agent)
        return homarus("jobs", "run", job["id"], "--agent", agent).stdout

    model.script(read("THESIS.md"), write("DAILY-INTEL.md", "News on: "), "NO_REPLY")
    run("researcher")
    homarus("team", "feedback", "标题不要用感叹号")
    for agent, draft in (("wechat", "WECHAT-DRAFT.md"), ("xiaohongshu", "XIAOHONGSHU-DRAFT.md")):
        model.script(call("spawn", agent=agent, task="Write today's piece"))
        model.script(read("DAILY-INTEL.md"), write(draft, f"By {agent}: "), "Saved.", read(draft))
    model.script(read("FEEDBACK-LOG.md"), "Both drafts are ready.")
    assert run("lead") == "Both drafts are ready.\n"
    reviewed = text_of(model.chats[-1])
    for expected in ("By wechat: News on: # Thesis", "By xiaohongshu: News on: # Thesis", "感叹号"):
        assert expected in reviewed
    assert [letter["agent"] for letter in homarus.json("jobs", "inbox")] == ["lead"]
    homarus("doctor")
