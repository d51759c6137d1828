import asyncio
import subprocess
import sys

import pytest
from fakes.model import failure

from homarus.lessons import ledger, rules, teaching
from homarus.lessons.guard import Guard
from homarus.lessons.matching import vetted
from homarus.lessons.review import HANDLERS
from homarus.lessons.stance import agrees, confirms_opposite
from homarus.store import evidence, proposals
from homarus.store.evidence import said_now

SHORT = ("Too long, keep it short.", "Be more concise.", "太长了")


def states(workspace):
    return [(entry.status, entry.count) for entry in ledger.entries(workspace)]


def texts(workspace):
    return [rule.text for rule in rules.all_rules(workspace)]


def accept(workspace, kind):
    (proposal,) = (p for p in proposals.with_status(workspace) if p.kind == kind)
    return HANDLERS[kind](workspace, proposal, None)


def test_third_correction_becomes_a_rule_with_no_model(homarus, workspace):
    results = [homarus("correct", text) for text in ("No emoji.", "no emoji", "NO EMOJI!")]
    assert [f"{n}/3" in result.stderr for n, result in enumerate(results, 1)] == [True] * 3
    assert "no-emoji" in results[2].stderr
    assert states(workspace) == [("promoted", 3)]
    assert "NO EMOJI!" in (workspace.root / "self-improving/memory.md").read_text()
    assert (workspace.root / "self-improving/corrections.md").read_text().count("\n- [") == 3
    homarus("rules", "check", stdin="Hi 😀", ok=False)


def test_one_correction_is_advice_and_not_a_limit(homarus, workspace):
    assert homarus.json("correct", "Keep it under 5 words")["status"] == "pending"
    guard = Guard(workspace, "What is a lobster?")
    assert "Keep it under 5 words" in guard.for_turn
    assert not guard.has_reply_checks


def test_three_rewordings_give_one_rule_with_all_three_quotes(model, teach, workspace):
    model.learner = {"verdict": "same"}
    outcomes = [teach(text, source=f"chat-{n}#t-{n}") for n, text in enumerate(SHORT)]
    assert [outcome.count for outcome in outcomes] == [1, 2, 3]
    assert "已升为规则" in outcomes[2].receipt
    (rule,) = rules.all_rules(workspace)
    assert [step.evidence.quote for step in evidence.trail(workspace.root, rule.id)] == [*SHORT]


def test_correction_links_to_the_reply_and_the_day(teach, workspace):
    teach("别先讲理论", source="chat#t-2", corrected_turn="t-1")
    assert "reply:chat#t-1" in (workspace.root / "self-improving/corrections.md").read_text()
    assert "别先讲理论" in next(workspace.root.glob("memory/*.md")).read_text()


def test_retries_and_the_same_reply_count_once(teach, workspace):
    for source in ("chat#t-2", "chat#t-2", "chat#t-3"):
        teach("Too long", source=source, corrected_turn="t-1")
    assert states(workspace) == [("pending", 1)]


def test_applies_in_one_transaction_count_right(workspace):
    taught = [teaching.Teaching("correction", "No emoji", said_now("x", f"c#t-{n}")) for n in "123"]
    prepared = [asyncio.run(teaching.prepare(workspace, one, None)) for one in taught]
    with workspace.transaction("Dream") as files:
        assert [teaching.apply(files, workspace, one).count for one in prepared] == [1, 2, 3]
    assert len(evidence.trail(workspace.root, rules.all_rules(workspace)[0].id)) == 3


def test_processes_at_once_lose_no_count(workspace):
    command = [sys.executable, "-m", "homarus", "correct", "No emoji"]
    assert [process.wait() for process in [subprocess.Popen(command) for _ in range(4)]] == [0] * 4
    assert states(workspace) == [("promoted", 4)]
    assert len(texts(workspace)) == 1


def test_nothing_merges_until_there_is_a_verdict(model, teach, upkeep, workspace):
    model.learner = lambda request: failure(500, "down")
    for text in SHORT:
        teach(text)
    upkeep()
    assert states(workspace) == [("pending", 1)] * 3
    model.learner = {"verdict": "same"}
    upkeep()
    assert states(workspace) == [("promoted", 3)]
    assert len(evidence.trail(workspace.root, rules.all_rules(workspace)[0].id)) == 3


def test_opposite_never_counts_whatever_the_model_says(model, teach, workspace):
    model.learner = {"verdict": "same"}
    teach("Use pnpm, not npm")
    teach("Use pnpm, not npm")
    assert "replaces" in teach("Use npm, not pnpm").receipt
    assert states(workspace) == [("wont_fix", 2), ("pending", 1)]


def test_opposite_on_the_models_word_alone_goes_to_review(model, teach, workspace):
    model.learner = {"verdict": "opposite"}
    teach("Explain things for a beginner")
    teach("Assume that I have a doctorate")
    assert states(workspace) == [("pending", 1)] * 2
    accept(workspace, "lesson-conflict")
    assert states(workspace) == [("wont_fix", 1), ("pending", 1)]


@pytest.mark.parametrize(
    ("a", "b", "confirmed"),
    [
        ("I live in Beijing", "I live in Shanghai", True),
        ("我住在北京", "我住在上海", True),
        ("Wake me at 7", "Wake me at 8", True),
        ("I drink coffee", "I no longer drink coffee", True),
        ("别先讲理论", "先讲理论", True),
        ("Keep answers short", "Don't write long answers", False),
        ("Put the summary first", "Don't put the summary last", False),
        ("Run tests before merging", "Never merge without running tests", False),
        ("Indent with tabs", "Don't indent with spaces", False),
        ("No emoji", "No tables", False),
        ("I like tea", "I like jazz", False),
        ("我住在北京", "我住在Beijing", False),
    ],
)
def test_code_confirms_only_a_negation_or_a_swapped_value(a, b, confirmed):
    assert confirms_opposite(a, b) == confirms_opposite(b, a) == confirmed


@pytest.mark.parametrize(
    ("first", "again"),
    [
        ("Don't use emoji.", "I told you to leave out the emojis."),
        ("Too long, rewrite.", "No, keep it short."),
        ("别用表格", "我都说了不要用表格"),
    ],
)
def test_the_complaint_around_a_correction_does_not_make_it_another(first, again):
    assert agrees(first, again)


def test_small_model_is_not_believed_about_one_changed_word():
    assert vetted("same", "Book direct flights", "Book cheap flights", small=True) == "new"
    assert vetted("same", "Book direct flights", "Book nonstop flights", small=False) == "same"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Use pnpm, not npm", "Use npm, not pnpm"),
        ("Reply in Chinese", "以后用英文回答"),
        ("Under 50 words", "Under 200 words"),
        ("No emoji", "Emoji are fine"),
    ],
)
def test_standing_instruction_replaces_the_rule_that_it_reverses(teach, workspace, old, new):
    teach(old, "rule")
    teach(new, "rule")
    assert texts(workspace) == [new]


def test_reversing_part_of_a_rule_keeps_the_rest(teach, workspace):
    teach("Reply in Chinese, no emoji", "rule")
    teach("Reply in English", "rule")
    assert texts(workspace) == ["Use no emoji.", "Reply in English"]


def test_one_correction_does_not_end_a_limit(model, teach, workspace):
    model.learner = {"verdict": "opposite"}
    teach("Under 100 words", "rule")
    teach("Under 50 words")
    teach("Explain that in more detail")
    assert texts(workspace) == ["Under 100 words"]


def test_imports_propose_rules_and_retire_none(teach, workspace):
    teach("Reply in Chinese", "rule")
    for _ in range(2):
        teach("Reply in English", "rule", source="import#t-1", promotes=False)
    assert texts(workspace) == ["Reply in Chinese"]
    accept(workspace, "rule")
    assert texts(workspace) == ["Reply in English"]


def test_an_accepted_rule_about_a_tool_goes_to_the_tools_file(teach, workspace):
    for _ in range(3):
        teach("Use pnpm, not npm", tool=True, promotes=False)
    accept(workspace, "rule")
    assert [rule.path.name for rule in rules.all_rules(workspace)] == ["TOOLS.md"]


def test_a_rule_is_retired_from_a_chat(homarus, workspace):
    rule = homarus.json("rules", "add", "No emoji")["id"]
    assert "Retired: No emoji" in homarus("chat", "-m", f"/rules retire {rule}").stdout
    assert texts(workspace) == []


def test_paraphrase_that_loses_a_condition_gets_no_check(teach, workspace):
    teach("No emoji", "rule", quote="No emoji in commit messages", corrected_reply="feat: 🎉")
    assert rules.all_rules(workspace)[0].checks == ()


def test_model_proposes_a_check_that_code_verifies(model, teach):
    model.learner = {"checks": ["forbid=synergy", "forbid=team"]}
    outcome = teach('Enough of "synergy" forever', "rule", corrected_reply="Team synergy!")
    assert outcome.receipt.endswith("[checks: forbid=synergy]")


def test_undoing_the_third_correction_takes_back_the_rule(homarus, workspace):
    changes = [homarus.json("correct", "No emoji")["change"] for _ in range(3)]
    homarus("undo", changes[2])
    assert (states(workspace), texts(workspace)) == ([("pending", 2)], [])
    homarus("undo", changes[0])
    assert states(workspace) == [("pending", 1)]


def test_retired_rule_stays_retired_until_taught_again(homarus, workspace):
    homarus("correct", "No emoji")
    homarus("rules", "retire", homarus.json("rules", "add", "No emoji")["id"])
    assert Guard(workspace, "hi").for_turn + Guard(workspace, "hi").pinned == ""
    homarus("rules", "add", "No emoji")
    assert texts(workspace) == ["No emoji"]


def test_feature_requests_count_and_never_become_rules(teach, workspace):
    outcomes = [teach("I wish you could read PDFs", "feature") for _ in range(3)]
    assert (outcomes[2].id[:4], outcomes[2].count, texts(workspace)) == ("FEAT", 3, [])


def test_tool_lessons_and_chosen_files(homarus, workspace):
    for _ in range(3):
        homarus("correct", "Use uv, not pip", "--tool")
    homarus("learnings", "promote", homarus.json("correct", "No emoji")["id"], "--to", "SOUL.md")
    assert "Use uv, not pip" in (workspace.root / "TOOLS.md").read_text()
    assert "No emoji" in (workspace.root / "SOUL.md").read_text()
    guard = Guard(workspace, "hi")
    assert guard.pinned == ""
    assert guard.violations("😀")
    assert "Use uv, not pip" in Guard(workspace, "hi", coding=True).pinned


def test_forgotten_lesson_leaves_no_word_in_the_ledger(homarus, workspace):
    homarus("correct", 'Never say "Project Falcon"')
    homarus("learnings", "add", 'Never say "Project Falcon"', "--kind", "feature")
    homarus("forget", 'Never say "Project Falcon"', "--yes")
    for path in workspace.root.glob(".learnings/*.md"):
        assert "falcon" not in path.read_text().lower()
