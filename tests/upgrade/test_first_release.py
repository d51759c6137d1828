"""A home that the first release wrote, and its archive, open whole.

Both files beside this one were written by that release, and must never be made again.
"""

import json
import os
import shlex
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest
import time_machine

HERE = Path(__file__).parent
FACTS = [
    "Falcon ships in March",
    "Falcon uses Postgres",
    "Anna leads Falcon",
    "我对花生过敏",
    "I moved to Hangzhou",
    "I am in Oslo (until 2099-01-07)",
    "I eat fish",
    "I do not eat fish",
    "My car is a Volvo",
    "I keep bees",
]
RULES = [
    "Use pnpm, not npm",
    "No emoji",
    "别用表情",
    "Use tabs",
    "Use spaces",
    "Keep it under 300 words",
    "No tables",
]
KINDS = """fact stale-fact teaching rule rule-retire rule-demote lesson-conflict lesson-duplicate
lesson-stale skill-new skill-update skill-archive skill-install"""


@pytest.fixture(autouse=True, params=["home", "archive"])
def released(request, homarus, tmp_path):
    with time_machine.travel("2026-12-29 09:00+00:00"):
        if request.param == "home":
            with tarfile.open(HERE / "home-0.1.0.tar.gz") as packed:
                packed.extractall(tmp_path, filter="data")
        else:
            homarus("import", HERE / "archive-0.1.0.zip")
        yield Path(os.environ["HOMARUS_HOME"])


def test_everything_is_there(homarus):
    assert (homarus.facts(), homarus.rules()) == (FACTS, RULES)
    assert ("No emoji", "promoted", 3) in homarus.lessons()
    assert {proposal["kind"] for proposal in homarus.json("review")} == set(KINDS.split())
    assert homarus.json("status")["pending"] == 1
    moved = homarus.json("why", homarus.json("recall", "Hangzhou")[0]["id"])
    assert [step["text"] for step in moved["evidence"]] == ["I live in Beijing", FACTS[4]]
    homarus("rules", "check", stdin="😀", ok=False)


def test_an_old_change_is_undone_and_an_old_lesson_counts_on(homarus):
    homarus("undo", next(c["id"] for c in homarus.json("log") if "Hangzhou" in c["summary"]))
    assert "I live in Beijing" in homarus.facts()
    assert homarus.json("correct", "Name your sources")["count"] == 2


@pytest.mark.parametrize(
    ("asked", "gone", "come"),
    [
        ("Volvo", ["My car is a Volvo"], ["My car is a Skoda"]),
        ("oboe", [], ["I play the oboe"]),
        ("Remove “I eat fish”", ["I eat fish"], []),
        ("Anna leads", [], []),
        ("sign as Sam", [], ["Always sign as Sam"]),
        ("Reply in Chinese", [], ["Reply in Chinese"]),
        ("Merge this", ["别用表情"], []),
        ("may conflict", ["Use tabs"], []),
        ("Retire this rule", ["No tables"], []),
        ("over budget", ["Use tabs"], ["Use tabs (advice)"]),
        ("Archive this lesson", ["Skip the theory (advice)"], []),
    ],
)
def test_each_waiting_proposal_still_does_what_it_said(homarus, asked, gone, come):
    def known():
        advice = (
            f"{text} (advice)" for text, status, _ in homarus.lessons() if status == "pending"
        )
        return {*homarus.facts(), *homarus.rules(), *advice}

    before = known()
    homarus("review", "accept", homarus.proposal(asked)["id"])
    assert (before - known(), known() - before) == (set(gone), set(come))


def test_waiting_skill_proposals_are_still_applied(homarus, released):
    for asked in ("New skill", "Update the skill", "Archive the skill"):
        homarus("review", "accept", homarus.proposal(asked)["id"])
    skills = released / "agents/main/skills"
    assert sorted(p.parent.name for p in skills.glob("*/SKILL.md")) == ["recipes", "weekly-report"]
    assert "grams" in (skills / "recipes/SKILL.md").read_text()


@pytest.mark.parametrize("words", ["claude-code", "codex", "claude-code --agent main"])
def test_the_hook_commands_that_it_installed_still_block(released, scratch, words):
    installed = f"HOMARUS_HOME={shlex.quote(str(released))} {shlex.quote(sys.executable)} -P -m"
    event = {"hook_event_name": "PreToolUse", "session_id": "s", "cwd": str(scratch)}
    event |= {"tool_name": "Bash", "tool_input": {"command": "npm install"}}
    answer = subprocess.check_output(
        ["sh", "-c", f"{installed} homarus hook {words}"], input=json.dumps(event), text=True
    )
    assert json.loads(answer)["hookSpecificOutput"]["permissionDecision"] == "deny"
