import json
import subprocess
import sys

import pytest
import time_machine
from fakes.learner import learner, proved

SHORT = ("Too long, keep it short.", "Be more concise.", "太长了")
AGAIN = {"action": "repeat", "kind": "lesson", "target": "short"}


def states(homarus):
    return [(status, count) for _, status, count in homarus.lessons()]


@pytest.fixture
def imported(homarus, scratch):
    """Import each message as a conversation of its own, and learn from them."""

    def run(*messages):
        lines = [
            {"role": "user", "content": text, "session": text, "timestamp": "2025-01-01T00:00:00"}
            for text in messages
        ]
        (scratch / "chat.jsonl").write_text("\n".join(map(json.dumps, lines)))
        homarus("import", "chat.jsonl", "--yes")

    return run


def test_third_correction_becomes_a_rule_with_no_model(homarus, workspace):
    results = [homarus("correct", text) for text in ("No emoji.", "no emoji", "NO EMOJI!")]
    assert [f"{n}/3" in result.stderr for n, result in enumerate(results, 1)] == [True] * 3
    assert "no-emoji" in results[2].stderr
    assert (states(homarus), homarus.rules()) == ([("promoted", 3)], ["NO EMOJI!"])
    assert (workspace.root / "self-improving/corrections.md").read_text().count("\n- [") == 3
    homarus("rules", "check", stdin="Hi 😀", ok=False)


def test_one_correction_is_enforced_and_is_no_rule_yet(homarus):
    assert homarus.json("correct", "Keep it under 2 words")["status"] == "pending"
    assert "Keep it under 2 words" in homarus.prompt("What is a lobster?")
    homarus("rules", "check", stdin="It is a crustacean.", ok=False)
    assert homarus.rules() == []


def test_three_rewordings_give_one_rule_with_all_three_quotes(model, homarus):
    model.learner = learner({SHORT[0]: {"kind": "lesson"}, SHORT[1]: AGAIN, SHORT[2]: AGAIN})
    assert [homarus.json("correct", text)["count"] for text in SHORT] == [1, 2, 3]
    (rule,) = homarus.json("rules", "list")
    assert [step["quote"] for step in homarus.json("why", rule["id"])["evidence"]] == [*SHORT]


def test_correction_links_to_the_reply_and_the_day(model, homarus, workspace):
    model.learner = learner({"别先讲理论": {"kind": "lesson"}})
    turn = homarus.json("chat", "-m", "讲讲缓存", "--session", "s")["turn"]
    homarus.say("别先讲理论", session="s")
    assert f"reply:s#{turn}" in (workspace.root / "self-improving/corrections.md").read_text()
    assert "别先讲理论" in next(workspace.root.glob("memory/*.md")).read_text()


def test_complaints_about_the_same_reply_count_once(model, homarus):
    model.learner = learner({})
    homarus.say("Explain caches", "/correct Too long", "/correct too long!", session="s")
    assert states(homarus) == [("pending", 1)]


def test_processes_at_once_lose_no_count(homarus, home):
    command = [sys.executable, "-m", "homarus", "correct", "No emoji"]
    assert [process.wait() for process in [subprocess.Popen(command) for _ in range(4)]] == [0] * 4
    assert (states(homarus), homarus.rules()) == ([("promoted", 4)], ["No emoji"])


def test_the_opposite_of_a_lesson_does_not_inherit_its_count(model, homarus):
    model.learner = learner({"Use npm, not pnpm": {"action": "replace", "target": "Use pnpm"}})
    homarus("correct", "Use pnpm, not npm")
    homarus("correct", "Use pnpm, not npm")
    assert "replaces: Use pnpm" in homarus("correct", "Use npm, not pnpm").stderr
    assert states(homarus) == [("wont_fix", 2), ("pending", 1)]


def test_a_standing_instruction_makes_a_rule_of_its_lesson_at_once(model, homarus):
    model.learner = learner({"brevity": AGAIN | {"kind": "rule"}})
    homarus("correct", SHORT[0])
    assert "New rule" in homarus.say("From now on, brevity").stderr
    assert (homarus.rules(), states(homarus)) == ([SHORT[0]], [("promoted", 2)])


def test_a_rule_is_retired_in_plain_words(model, homarus):
    model.learner = learner({"emoji are fine": {"action": "retire", "target": "No emoji"}})
    homarus("rules", "add", "No emoji")
    assert "Retired: No emoji" in homarus.say("From now on emoji are fine").stderr
    assert homarus.rules() == []


def test_one_correction_does_not_end_a_limit(homarus):
    homarus("rules", "add", "Under 100 words")
    homarus("correct", "Under 50 words")
    homarus("correct", "Explain that in more detail")
    assert (homarus.rules(), "Under 50 words" in homarus.prompt()) == (["Under 100 words"], True)


def test_imports_propose_rules_and_change_none(model, homarus, imported):
    model.learner = learner({"Reply in English": {"action": "replace", "target": "Chinese"}})
    with time_machine.travel("2020-01-01"):
        homarus("rules", "add", "Reply in Chinese")
    imported("Reply in English")
    assert homarus.rules() == ["Reply in Chinese"]
    homarus("review", "accept", homarus.proposal()["id"])
    assert homarus.json("rules", "list")[0]["checks"] == ["language=en"]


def test_imported_corrections_count_but_only_propose_their_rule(model, homarus, imported):
    first = {"kind": "lesson", "id": "short"}
    model.learner = learner({SHORT[0]: first, SHORT[1]: AGAIN, SHORT[2]: AGAIN})
    imported(*SHORT)
    assert (states(homarus), homarus.rules()) == ([("pending", 3)], [])
    homarus("review", "accept", homarus.proposal()["id"])
    assert (states(homarus), homarus.rules()) == ([("promoted", 3)], [SHORT[0]])


def test_a_rule_is_retired_from_a_chat_with_an_undo(homarus):
    rule = homarus.json("rules", "add", "No emoji")["id"]
    assert "Retired: No emoji (undo" in homarus.say(f"/rules retire {rule}").stderr
    assert homarus.rules() == []


def test_a_check_that_a_model_wrote_goes_with_the_words_that_it_came_from(model, homarus):
    model.learner = learner(
        {"Articles": proved(["max-words=250", "no-lists"], ["a " * 251, "- a"], ["a"])}
    )
    rule = homarus.json("rules", "add", "Articles are prose of 250 words")["id"]
    edited = homarus.json("rules", "edit", rule, "Articles are prose of 3000 words")
    assert edited["checks"] == ["no-lists"]


def test_undoing_the_third_correction_takes_back_the_rule(homarus):
    changes = [homarus.json("correct", "No emoji")["change"] for _ in range(3)]
    homarus("undo", changes[2])
    assert (states(homarus), homarus.rules()) == ([("pending", 2)], [])
    homarus("undo", changes[0])
    assert states(homarus) == [("pending", 1)]


def test_retired_rule_stays_retired_until_taught_again(homarus):
    homarus("correct", "No emoji")
    homarus("rules", "retire", homarus.json("rules", "add", "No emoji")["id"])
    assert "emoji" not in homarus.prompt()
    homarus("rules", "add", "No emoji")
    assert homarus.rules() == ["No emoji"]


def test_feature_requests_count_and_never_become_rules(homarus):
    for _ in range(3):
        wish = homarus.json("learnings", "add", "I wish you could read PDFs", "--kind", "feature")
    assert (wish["id"][:4], wish["count"], homarus.rules()) == ("FEAT", 3, [])


def test_tool_lessons_and_chosen_files(homarus, workspace):
    for _ in range(3):
        homarus("correct", "Use uv, not pip", "--tool")
    homarus("learnings", "promote", homarus.json("correct", "No emoji")["id"], "--to", "SOUL.md")
    assert "Use uv, not pip" in (workspace.root / "TOOLS.md").read_text()
    assert "No emoji" in (workspace.root / "SOUL.md").read_text()
    assert homarus.prompt().count("No emoji") == 1
    homarus("rules", "check", stdin="😀", ok=False)
    assert homarus.denies("pip install x")


def test_forgotten_lesson_leaves_no_word_in_the_ledger(homarus, workspace):
    homarus("correct", 'Never say "Project Falcon"')
    homarus("learnings", "add", 'Never say "Project Falcon"', "--kind", "feature")
    homarus("forget", 'Never say "Project Falcon"', "--all", "--yes")
    for path in workspace.root.glob(".learnings/*.md"):
        assert "falcon" not in path.read_text().lower()
