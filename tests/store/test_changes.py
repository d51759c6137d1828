import os
import random
import stat
import subprocess

import pytest
from fakes.model import call

from homarus import commands
from homarus.memory import facts
from homarus.store import changes
from homarus.text.secrets import Redactor

KEYS = [
    "sk-proj-Ab3dEfGh1jKlMnOpQrStUvWx",
    "sk-ant-api03-Ab3dEfGh1jKlMnOpQrStUvWx",
    "sk-ws-H.Ab3dEfG.h1jK.MEUCIQDlMnOpQrStUvWx",
    "0123456789abcdef0123456789abcdef.Ab3dEfGh1jKlMnOp",
    "123456789:AAEb3dEfGh1jKlMnOpQrStUvWxYz012345a",
    "AIzaSyAb3dEfGh1jKlMnOpQrStUvWxYz0123456",
    "ghp_Ab3dEfGh1jKlMnOpQrStUvWxYz0123456789",
    "LTAI5tAb3dEfGh1jKlMnOpQr",
    "t-g1044ghJRUIJJ5ZPPZMOHKWZISL33E4QSS3abcef",
]


def git(home, *arguments):
    return subprocess.run(
        ["git", *arguments], cwd=home.root, capture_output=True, check=True, text=True
    ).stdout


def test_a_new_home_is_private_and_clean(home):
    assert stat.S_IMODE(home.root.stat().st_mode) == 0o700
    assert stat.S_IMODE(home.config.env_path.stat().st_mode) == 0o600
    assert git(home, "status", "--porcelain") == ""
    assert "agents/main/SOUL.md" in git(home, "ls-files")


def test_undo_removes_one_fact_and_keeps_its_neighbours(homarus):
    for text in ("I keep bees", "I row on Sundays", "I read Borges"):
        homarus("remember", text)
    middle = homarus.json("log")[1]
    homarus("undo", middle["id"])
    assert homarus.facts() == ["I keep bees", "I read Borges"]
    assert "already undone" in homarus("undo", middle["id"], ok=False).stderr
    homarus("undo", homarus.json("log")[0]["id"])
    assert homarus.facts() == ["I keep bees", "I row on Sundays", "I read Borges"]


def test_hand_edits_are_their_own_change_and_survive_an_undo(homarus, workspace):
    first = commands.facts.remember(workspace, "I keep bees").receipts[0]
    with (workspace.root / "MEMORY.md").open("a") as file:
        file.write("- Written by me\n")
    homarus("undo", first.change)
    assert homarus.facts() == ["Written by me"]
    assert homarus.json("log")[1]["summary"] == "Edit by hand: MEMORY.md"


@pytest.mark.parametrize("seed", range(12))
def test_changes_can_be_undone_in_any_order(homarus, workspace, seed):
    rng = random.Random(seed)
    made, live = [], {}

    def expected():
        versions = {}
        for change, fact_id, text in made:
            if live[change]:
                versions[fact_id] = text
        return sorted(filter(None, versions.values()))

    for number in range(12):
        current = facts.all_facts(workspace)
        text = f"note {number}"
        if current and rng.random() < 0.4:
            target = rng.choice(current).id
            text = text if rng.random() < 0.7 else None
            receipt = (
                commands.facts.edit_fact(workspace, target, text)
                if text
                else commands.facts.retire_fact(workspace, target)
            ).receipts[0]
        else:
            receipt = commands.facts.remember(
                workspace, text, topic=rng.choice(["A", "B", ""])
            ).receipts[0]
        made.append((receipt.change, receipt.id, text))
        live[receipt.change] = True
    for change in rng.sample(list(live), len(live)):
        changes.undo(workspace, change)
        live[change] = False
        assert sorted(homarus.facts()) == expected()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "gb18030"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_file_keeps_the_encoding_and_line_ends_it_was_saved_with(
    homarus, workspace, encoding, newline
):
    path = workspace.root / "MEMORY.md"
    saved = "# 记忆\n\n- 我对花生过敏，住在上海\n".replace("\n", newline).encode(encoding)
    path.write_bytes(saved)
    receipt = commands.facts.remember(workspace, "我养了一只猫").receipts[0]
    assert homarus.facts() == ["我对花生过敏，住在上海", "我养了一只猫"]
    assert path.read_bytes().startswith(saved)
    changes.undo(workspace, receipt.change)
    assert path.read_bytes() == saved


def test_an_undecodable_file_is_named_and_never_overwritten(homarus, workspace, model, caplog):
    path = workspace.root / "MEMORY.md"
    path.write_bytes(junk := random.Random(1).randbytes(500))
    assert "MEMORY.md is not text" in homarus("remember", "anything", ok=False).stderr
    assert homarus("chat", "-m", "hello there").stdout == "OK.\n"
    assert "MEMORY.md is not text" in caplog.text
    assert path.read_bytes() == junk


@pytest.mark.parametrize("key", KEYS)
def test_key_shapes_are_redacted_also_beside_chinese(key):
    assert Redactor()(f"我的key是{key}，别忘了") == "我的key是[redacted]，别忘了"


@pytest.mark.parametrize(
    "text",
    [
        "The task-management-system-rewrite is due; the token budget is 12000.",
        "token = base64.b64encode(x)",
        "I use sk-learn-contrib-lightning for ML",
        "commit 0123456789abcdef0123456789abcdef01234567 in https://example.com:8080/a@b",
    ],
)
def test_ordinary_text_is_not_redacted(text):
    assert Redactor()(text) == text


def test_secrets_reach_no_transcript_memory_index_git_or_request(homarus, home, model):
    home.config.set_secret("MY_SERVICE_KEY", "plain-looking-value")
    secrets = [*KEYS, "plain-looking-value"]
    model.script(f"You said {KEYS[0]}")
    homarus("chat", "-m", f"Remember that my keys are {' and '.join(secrets)}")
    homarus("remember", f"My keys are {' and '.join(secrets)}")
    homarus("recall", "keys")
    stored = b"".join(
        p.read_bytes() for p in home.root.rglob("*") if p.is_file() and p.name != ".env"
    )
    everything = stored.decode("latin-1") + git(home, "log", "-p") + str(model.requests)
    assert [secret for secret in secrets if secret in everything] == []


def test_a_secret_typed_by_hand_stays_in_its_file_alone(homarus, home, workspace, model):
    path = workspace.root / "MEMORY.md"
    path.write_text(f"# Memory\n\n- The key is {KEYS[0]}\n")
    homarus("undo", commands.facts.remember(workspace, "I keep bees").receipts[0].change)
    homarus("chat", "-m", "What is the key?")
    assert KEYS[0] in path.read_text()
    assert "The key is [redacted]" in git(home, "log", "-p")
    assert KEYS[0] not in git(home, "log", "-p") + str(model.requests)


def test_each_agent_has_its_own_memory(homarus):
    homarus("agents", "add", "writer")
    homarus("--agent", "writer", "remember", "The canary is yellow")
    assert homarus.json("recall", "canary") == []
    assert (
        homarus.json("recall", "canary", "--agent", "writer")[0]["text"] == "The canary is yellow"
    )
    assert "no agent named" in homarus("log", "--agent", "../main", ok=False).stderr
    assert "cannot name an agent" in homarus("agents", "add", "../x", ok=False).stderr
    homarus("agents", "remove", "writer")
    assert [agent["name"] for agent in homarus.json("agents", "list")] == ["main"]


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ("[model\n", "not valid TOML"),
        ("[modle]\nname = 'x'\n", "modle is not a section"),
        ("[model]\nnmae = 'x'\n", "model.nmae is not a setting"),
        ("[model]\nwindow = 'big'\n", "model.window must be a whole number"),
    ],
)
def test_a_broken_config_is_explained_and_the_message_kept(
    homarus, workspace, model, config, cause
):
    workspace.home.config.path.write_text(config)
    assert cause in homarus("chat", "-m", "do not lose me", ok=False).stderr
    assert "do not lose me" in next(workspace.root.glob("sessions/*.jsonl")).read_text()


def test_someone_elses_repository_is_not_taken_for_a_home(homarus, scratch, monkeypatch):
    (scratch / ".git").mkdir()
    monkeypatch.setenv("HOMARUS_HOME", str(scratch))
    assert "no Homarus home" in homarus("remember", "anything", ok=False).stderr
    assert [path.name for path in scratch.iterdir()] == [".git"]


def test_redo_restores_a_rule_whose_file_has_been_started_again(homarus):
    first = homarus.json("rules", "add", "Call me Captain")
    homarus("undo", first["change"])
    undoing = homarus.json("log")[0]["id"]
    homarus("rules", "add", "Use metric units")
    homarus("undo", undoing)
    assert len(homarus.json("rules", "list")) == 2
    assert homarus.json("why", first["id"])["evidence"][0]["source"].startswith("rules")


def test_a_secret_that_the_history_lacks_comes_back_when_its_undo_is_undone(homarus, workspace):
    path = workspace.root / "TOOLS.md"
    path.write_text(f"{path.read_text()}- The key is {KEYS[0]}\n- A note\n")
    typed = path.read_text()
    homarus("undo", homarus.json("log")[0]["id"])
    assert (KEYS[0] in path.read_text(), "A note" in path.read_text()) == (False, False)
    homarus("undo", homarus.json("log")[0]["id"])
    assert path.read_text() == typed


def test_a_key_inside_a_tool_call_is_redacted(homarus, workspace, model):
    content = f'keys:\n{KEYS[0]}\n中{KEYS[1]}\n{{"api_key": "abcd1234efgh5678"}}'
    model.script(call("write_file", path="a.txt", content=content))
    shown = homarus("chat", "-m", "write it").stderr
    stored = next(workspace.root.glob("sessions/*.jsonl")).read_text()
    assert [key for key in (*KEYS, "abcd1234efgh5678") if key in stored + shown] == []


def test_a_secret_typed_into_a_projects_rules_is_sent_at_no_step(homarus, workspace, model):
    path = workspace.root / "self-improving" / "projects" / "work.md"
    path.parent.mkdir(parents=True)
    path.write_text(f"- Deploy with {KEYS[0]}\n")
    model.script(call("list_dir"))
    homarus("chat", "-m", "deploy")
    assert ["Deploy with [redacted]" in str(request) for request in model.requests] == [True, True]


def test_a_dead_process_leaves_no_half_written_file(homarus, home):
    with subprocess.Popen(["true"]) as dead:
        home.cache.mkdir(exist_ok=True)
    abandoned, in_use = (home.cache / f".{pid}-1.partial" for pid in (dead.pid, os.getpid()))
    abandoned.touch()
    in_use.touch()
    homarus("log")
    assert (abandoned.exists(), in_use.exists()) == (False, True)
