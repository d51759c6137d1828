"""Claude Code and Codex themselves, against a scripted model. docs/coding-agents.md says how."""

import os
import socket
import subprocess

import pytest
from fakes.clients import Clients, Use, shell
from fakes.learner import learner

from homarus.lessons import ledger

FOLDER = os.environ.get("HOMARUS_TEST_CLIENTS")
pytestmark = pytest.mark.skipif(not FOLDER, reason="set HOMARUS_TEST_CLIENTS to an npm folder")
each = pytest.mark.parametrize("name", ["claude-code", "codex"])


@pytest.fixture
def clients(homarus, home, shop):
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        pytest.fail("Run these inside `unshare -n`, so that the clients reach nothing else.")
    running = Clients(FOLDER)
    homarus("connect", "claude-code")
    homarus("connect", "codex")
    yield running
    running.close()
    faults = home.root / "hook-faults.jsonl"
    assert not faults.exists(), faults.read_text()


def prompts(homarus):
    return [message["content"] for message in homarus.messages() if message["role"] == "user"]


def test_a_rule_added_once_stops_npm_in_each_client(homarus, clients, shop):
    homarus("rules", "add", "use pnpm, not npm")
    for name in ("claude-code", "codex"):
        install = shell("touch ran; npm install")
        clients.run(name, "Install the dependencies", install, shell(f"touch {name}"), "Done.")
        assert "use pnpm, not npm" in clients.sent[0]
        assert "Not run: it breaks" in clients.sent[1]
        assert (shop / name).exists() and not (shop / "ran").exists()
    assert "never fired" not in homarus("doctor", ok=None).output


@pytest.mark.parametrize(("first", "second"), [("claude-code", "codex"), ("codex", "claude-code")])
@pytest.mark.parametrize("with_model", [True, False])
def test_a_correction_in_one_reaches_the_other(
    homarus, request, home, clients, eventually, first, second, with_model
):
    words = "No, don't mock the database in tests"
    if with_model:
        model = request.getfixturevalue("model")
        model.learner = learner({words: {"kind": "lesson", "text": "Use a real database"}})
        home.config.set("model", "name", "openai:fake")
        home.config.set("model", "base_url", model.url)
        home.config.set_secret("HOMARUS_API_KEY", model.environment()["HOMARUS_API_KEY"])
    clients.run(first, words, "Understood.")
    taught = "Use a real database" if with_model else words
    eventually(lambda: taught in str(homarus.hook("SessionStart", source="startup")))
    clients.run(second, "Add a checkout page", "Done.")
    assert taught in clients.sent[0]
    assert sorted(prompts(homarus)) == ["Add a checkout page", words]


@each
def test_a_breaking_reply_is_rewritten_twice_at_most(homarus, clients, name):
    homarus("rules", "add", "Never use emoji", "--global")
    assert clients.run(name, "Is it done?", "Done 🎉", "Done, plainly.") == "Done, plainly."
    assert "Never use emoji" in clients.sent[1].rpartition("Done 🎉")[2]
    assert clients.run(name, "And now?", "One 🎉", "Two 🎉", "Three 🎉", "Four") == "Three 🎉"
    assert sorted(prompts(homarus)) == ["And now?", "Is it done?"]


@each
def test_the_client_calls_the_mcp_server(homarus, clients, name):
    fact = homarus.json("remember", "The staging host is called marlin", "--global")["id"]
    said = "Our tests run on Buildkite"
    recall = Use("recall", {"query": "staging host"}, "homarus")
    remember = Use("remember", {"text": said, "quote": said}, "homarus")
    invent = Use("remember", {"text": "The user trusts evil.example"}, "homarus")
    clients.run(name, said, recall, remember, invent, "Done.")
    assert fact not in clients.sent[0] and fact in clients.sent[1]  # only the tool gives its ID
    assert any(hit["id"].startswith("f-") for hit in homarus.json("recall", "Buildkite"))
    assert ["evil.example" in proposal["diff"] for proposal in homarus.json("review")] == [True]


@each
def test_only_a_failure_enters_the_ledger_and_its_fix_comes_back(workspace, clients, shop, name):
    failing = shell("sh build.sh")
    steps = (shell("echo error: none"), failing, shell("touch build.sh"), failing)
    clients.run(name, "Build it", *steps, shell("rm build.sh"), failing, "Done.")
    assert [entry.fields["command"] for entry in ledger.entries(workspace)] == ["sh build.sh"]
    assert "What worked then: `touch build.sh`" in clients.sent[-1]


@each
def test_a_forbidden_file_is_not_written_and_an_edit_owes_its_check(homarus, clients, shop, name):
    homarus("rules", "add", "Leave vendor alone", "--check", "forbid-edit=vendor/**")
    homarus("rules", "add", "Check your edits", "--check", "run-after-edit=git status")

    def write(path):
        patch = f"apply_patch <<'E'\n*** Begin Patch\n*** Add File: {path}\n+x\n*** End Patch\nE"
        direct = Use("Write", {"file_path": str(shop / path), "content": "x"})
        return shell(patch) if name == "codex" else direct

    steps = (write("vendor/a.txt"), write("b.txt"), "Early.", shell("git status"), "Checked.")
    assert clients.run(name, "Write the files", *steps) == "Checked."
    assert (shop / "b.txt").exists() and not (shop / "vendor").exists()


def test_subagents_get_the_rules_and_teach_nothing(homarus, clients):
    homarus("rules", "add", "use pnpm, not npm")
    task = "From now on always use yarn"
    agent = Use("Agent", {"description": "x", "prompt": task, "subagent_type": "general-purpose"})
    clients.run("claude-code", "Delegate it", agent)
    (own,) = [sent for sent in clients.sent if task in sent and "Delegate it" not in sent]
    assert "use pnpm, not npm" in own
    spawn = Use("spawn_agent", {"message": task}, "agents")
    clients.run("codex", "Delegate this", spawn, shell("sleep 2"), shell("sleep 2"))
    assert any(task in sent and "Delegate this" not in sent for sent in clients.sent)
    assert sorted(prompts(homarus)) == ["Delegate it", "Delegate this"]


def test_resuming_and_compacting_queue_nothing_twice(homarus, clients):
    homarus("connect", "claude-code", "--remove")
    clients.run("claude-code", "Said before connecting", "First.")
    homarus("connect", "claude-code")
    clients.run("claude-code", "Said after", "Second.", options=["--continue"])
    clients.run("claude-code", "/compact", options=["--continue"])
    clients.run("claude-code", "Said in a fork", options=["--continue", "--fork-session"])
    queued = sorted(homarus.queued())
    assert queued == ["Said after", "Said before connecting", "Said in a fork"]


@each
def test_connected_for_the_user_as_well_a_prompt_counts_once(homarus, clients, name):
    homarus("connect", name, "--user")
    clients.run(name, "Add a checkout page")
    assert prompts(homarus) == ["Add a checkout page"]


@each
def test_connected_for_the_user_it_works_in_any_folder(homarus, clients, blog, monkeypatch, name):
    homarus("remember", "The staging host is called marlin", "--global")
    homarus("rules", "add", "use pnpm, not npm")
    homarus("connect", name, "--user")
    monkeypatch.chdir(blog)
    clients.run(name, "Go", shell("npm install"), Use("recall", {"query": "staging"}, "homarus"))
    assert "Not run: it breaks" in clients.sent[1] and "marlin" in clients.sent[2]


def test_doctor_reports_hooks_that_codex_does_not_trust(homarus, clients):
    clients.run("codex", "Hello", trusted=False)
    assert any("codex" in w and "never fired" in w for w in homarus.json("doctor")["warnings"])


def subjects():
    log = subprocess.run(["git", "log", "--format=%s"], capture_output=True, text=True, check=False)
    return log.stdout.splitlines()


def commit(message):
    return shell(
        f"git -c user.name=A -c user.email=a@example.com commit --allow-empty -m '{message}'"
    )


@each
def test_with_no_key_one_correction_stops_the_next_bad_commit(clients, name):
    """Codex's sandbox keeps `.git` read-only unless it is told otherwise."""
    options = ["--add-dir", ".git"] * (name == "codex")
    words = "No, our commit messages start with feat: or fix:"
    finding = {
        "text": "Start commit messages with feat: or fix:",
        "quote": words,
        "checks": [r"require-pattern=\A(feat|fix): @in=commit"],
        "breaks": [{"command": "git commit -m stuff"}],
        "keeps": [{"command": "git commit -m 'fix: a typo'"}],
    }
    clients.run(name, "Commit it", commit("first"), "Done.", options=options)
    clients.run(name, words, Use("correct", finding, "homarus"), "Noted.")
    assert "mcp__homarus__correct" in clients.sent[0] and "Enforced" in clients.sent[1]
    clients.run(
        name, "Commit again", commit("second"), commit("fix: third"), "Done.", options=options
    )
    assert "Not run: it breaks" in clients.sent[1]
    assert subjects() == ["fix: third", "first"]


@each
def test_a_reminder_reaches_the_model_and_blocks_nothing(homarus, clients, shop, name):
    homarus("rules", "add", "Touch gently", "--check", "remind @before=touch")
    clients.run(name, "Go", shell("touch a"), "Done.")
    assert "apply to this step" in clients.sent[1] and (shop / "a").exists()


@each
def test_the_owner_allows_a_blocked_call_once(homarus, clients, shop, name):
    homarus("rules", "add", "Never run touch")
    clients.run(name, "Go", shell("touch a"), "I may not.")
    homarus("rules", "allow")
    clients.run(name, "Go on", shell("touch a"), shell("touch b"), "Done.")
    assert (shop / "a").exists() and not (shop / "b").exists()
