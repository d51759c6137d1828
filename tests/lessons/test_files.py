import os
import random
import re
import shutil
from datetime import timedelta
from pathlib import Path

import pytest
import time_machine

from homarus.store import clock, records

LEDGER = """# Learnings

```markdown
## [LRN-20250115-001] example
```

## [LRN-YYYYMMDD-XXX] placeholder

## [LRN-20260301-001] correction

**Logged**: 2026-03-01T10:00:00Z
**Status**: Pending

### Summary

Skip the theory

### Details
```
## [LRN-20260301-009] inside a fence
---
```

---
## Notes
## [LRN-20260301-001] insight
**状态**：resolved
### 摘要
先跑测试
---
## [LRN-20260302-001] correction
**Status**: sleeping
"""


def save(workspace, name, data):
    path = workspace.root / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data if isinstance(data, bytes) else data.encode())
    return path


def accept_all(homarus):
    pending = homarus.json("review")
    for proposal in pending:
        homarus("review", "accept", proposal["id"])
    return [proposal["kind"] for proposal in pending]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gb18030"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_untidy_ledger_loads_and_an_edit_leaves_other_bytes(homarus, workspace, encoding, newline):
    original = LEDGER.replace("\n", newline)
    path = save(workspace, ".learnings/LEARNINGS.md", original.encode(encoding))
    listed = [(e["summary"], e["status"]) for e in homarus.json("learnings", "list")]
    assert listed[:2] == [("Skip the theory", "pending"), ("先跑测试", "resolved")]
    assert "LRN-20260302-001 in" in homarus("learnings", "list").stderr
    homarus("learnings", "set", "LRN-20260301-001~2", "--status", "wont_fix")
    assert path.read_bytes() == original.replace("：resolved", "：wont_fix").encode(encoding)


def test_correction_counts_on_an_entry_from_another_tool(homarus, workspace):
    save(workspace, ".learnings/LEARNINGS.md", LEDGER)
    outcomes = [homarus.json("correct", "skip the theory!") for _ in range(2)]
    assert [(o["id"], o["count"]) for o in outcomes] == [("LRN-20260301-001", n) for n in (2, 3)]
    assert homarus.rules() == ["Skip the theory"]


def test_real_ledgers_load_and_keep_their_bytes(homarus, workspace):
    if not os.environ.get("HOMARUS_TEST_DATA"):
        pytest.skip("needs HOMARUS_TEST_DATA")
    samples = sorted(Path(os.environ["HOMARUS_TEST_DATA"]).glob("samples/learnings/*/*.md"))
    assert samples
    for sample in samples:
        shutil.rmtree(workspace.root / ".learnings", ignore_errors=True)
        path = save(workspace, f".learnings/{sample.name}", sample.read_bytes())
        assert not any(entry["problem"] for entry in homarus.json("learnings", "list")), sample
        for line in homarus("learnings", "list").stdout.splitlines():
            homarus("learnings", "set", line.split()[0], "--status", "in_progress")
        pairs = zip(sample.read_bytes().split(b"\n"), path.read_bytes().split(b"\n"), strict=True)
        assert all(old == new or b"in_progress" in new for old, new in pairs)


def test_any_words_stay_one_lesson(homarus):
    pieces = ["## [LRN-1-1] ", "```", "---", "<!-- id:x -->", "**Status**: promoted", "### ", "\n"]
    generator = random.Random(3)
    for number in range(15):
        text = "".join(generator.choices(pieces, k=3)) + f"w{number}"
        homarus("correct", "--", text)
        homarus("correct", "--", text)
        assert homarus.lessons()[number:] == [(" ".join(text.split()), "pending", 2)]


def test_hand_written_lines_are_rules_with_checks(homarus, workspace):
    path = save(
        workspace, "self-improving/memory.md", "# HOT\n\n> A note\n\n- No emoji\n- Be kind\n"
    )
    first, second = homarus.json("rules", "list")
    assert (first["checks"], second["checks"]) == (["no-emoji"], [])
    assert homarus.json("rules", "edit", first["id"], "Under 9 words")["checks"] == ["max-words=9"]
    path.write_text(path.read_text().replace("Under 9 words", "Under 70 words"))
    assert homarus.json("rules", "list")[0]["checks"] == ["max-words=70"]
    assert homarus.json("rules", "edit", first["id"], "--check", "none")["checks"] == []
    homarus("rules", "retire", first["id"])
    assert path.read_text() == "# HOT\n\n> A note\n\n- Be kind\n"


def test_broken_check_in_a_file_is_reported_and_the_rest_apply(homarus, workspace):
    save(workspace, "self-improving/memory.md", "- X <!-- id:r-1 check:nope check:no-emoji -->\n")
    assert "'nope'" in homarus("rules", "list").stderr
    homarus("rules", "check", stdin="😀", ok=False)


def test_full_hot_budget_drops_nothing_in_silence(homarus, workspace, home):
    home.config.set("lessons", "hot_tokens", 12)
    homarus("rules", "add", "Give the answer before the reasons")
    assert "over budget" in homarus("rules", "add", "No emoji, they look childish").stderr
    assert "Give the answer" in homarus.json("context", "hi")["left_out"][0]
    assert accept_all(homarus) == ["rule-demote"]
    assert homarus.lessons() == [("Give the answer before the reasons", "pending", 1)]
    assert homarus.json("context", "hi")["left_out"] == []


def test_advice_that_bears_on_the_message_wins_the_room(homarus, home):
    home.config.set("lessons", "hot_tokens", 45)
    homarus("correct", "Quote flight prices with luggage included")
    for number in range(12):
        homarus("correct", f"Remark number {number} about something else entirely")
    advice = homarus.prompt("Find me a flight")
    assert "luggage" in advice
    assert "number 0 " not in advice


def test_weekly_tidy(homarus, workspace):
    lines = "- No emoji\n- 别用表情\n- Reply in French\n- Reply in German\n"
    save(workspace, "self-improving/memory.md", lines)
    homarus("correct", "Skip the theory")
    homarus("rules", "add", "No tables", "--project", "old")
    with time_machine.travel(clock.now() + timedelta(days=40)):
        assert accept_all(homarus) == ["lesson-stale", "lesson-duplicate", "lesson-conflict"]
        homarus("correct", "Name your sources")
    with time_machine.travel(clock.now() + timedelta(days=140)):
        homarus("dream")
        assert accept_all(homarus) == ["rule-retire"]
    assert homarus.rules() == ["No emoji", "Reply in German"]
    assert (workspace.root / ".learnings/archive/LEARNINGS.md").read_text().count("## [") == 2


def test_a_lesson_that_was_taught_again_is_not_archived(homarus):
    homarus("correct", "Skip the theory")
    with time_machine.travel(clock.now() + timedelta(days=40)):
        proposal = homarus.proposal("Archive")
        homarus("correct", "Skip the theory")
        homarus("review", "accept", proposal["id"], ok=False)
    assert homarus.lessons() == [("Skip the theory", "pending", 2)]


def test_report_counts_by_week_and_around_promotion(homarus, workspace):
    for day, corrections in (("2027-01-06", 3), ("2027-01-13", 1)):
        with time_machine.travel(clock.parse(day)):
            records.count(workspace, "turns", amount=50)
            for _ in range(corrections):
                homarus("correct", "No emoji")
    report = homarus.json("report")
    rates = [(week["week"], week["per_100_turns"]) for week in report["weeks"]]
    assert rates == [("2027-01-04", 6.0), ("2027-01-11", 2.0)]
    assert (report["rules"][0]["repeats_before"], report["rules"][0]["repeats_after"]) == (3, 1)


def test_published_lesson_is_advice_for_the_team(homarus, scratch):
    (scratch / ".git").mkdir()
    homarus("learnings", "publish", homarus.json("correct", "No emoji", "--project", ".")["id"])
    homarus("learnings", "publish", homarus.json("correct", "Call me Sam")["id"], ok=False)
    homarus("agents", "add", "teammate")
    assert "No emoji" in homarus.prompt("hi", "--agent", "teammate")
    homarus("rules", "check", "--agent", "teammate", stdin="😀")


@pytest.mark.parametrize(
    "about",
    [
        "---\ntriggers:\n  - recipe\n  - 菜谱\n---\n",
        "---\r\ntriggers: [recipe, '菜谱']\r\n---\r\n",
        "# Food\n\n**Triggers**: recipe、菜谱\n",
    ],
)
def test_domain_file_as_people_write_it(homarus, workspace, about):
    save(workspace, "self-improving/domains/My Food.md", f"{about}- Use grams\n")
    loaded = [homarus.prompt(text) for text in ("Two recipes", "一份菜谱", "grams")]
    assert [re.findall(r"(?m)^- .*", text)[-1:] == ["- Use grams"] for text in loaded] == [
        True,
        True,
        False,
    ]
    assert "riggers" not in loaded[0]
