import os

import pytest

from homarus.lessons import ledger

LEDGER = """# Learnings

## [LRN-20260301-001] best_practice

**Status**: resolved

### Summary
Docker builds on Apple Silicon need the platform flag

### Details
The base image has no ARM variant.

### Suggested Action
Pass `--platform linux/amd64` to docker build.

### Metadata
- Pattern-Key: docker.platform

---

## [LRN-20260302-001] insight

**Status**: pending

### Summary
Compose ignores the flag

### Suggested Action
```yaml
platform: linux/amd64
```

### Metadata
- See Also: LRN-20260301-001

---

## [LRN-20260303-001] correction

**Status**: pending

### Summary
Invoices are due in thirty days

---
"""


@pytest.fixture
def lessons(workspace):
    path = workspace.root / ".learnings" / "LEARNINGS.md"
    path.parent.mkdir()
    path.write_text(LEDGER)
    return path


def undo_last(homarus):
    homarus("undo", homarus.json("log")[0]["id"])


def test_new_scaffolds_a_skill_that_loads_and_can_be_undone(homarus, workspace):
    arguments = ("skills", "new", "trip-plan", "--resources", "scripts,references")
    planned = homarus(*arguments, "--dry-run").stdout
    assert not (workspace.root / "skills").exists()
    assert homarus(*arguments).stdout == planned
    folder = workspace.root / "skills" / "trip-plan"
    assert os.access(folder / "scripts" / "example.sh", os.X_OK)
    assert f"{folder}/references/reference.md" in homarus.prompt("$trip-plan")
    assert "already exists" in homarus(*arguments, ok=False).stderr
    undo_last(homarus)
    assert not folder.exists()


@pytest.mark.parametrize("name", ["../out", "a/b", "Upper", "two--hyphens", "", "x" * 65, "a\n"])
def test_a_bad_name_is_refused(homarus, workspace, name):
    assert "cannot name a skill" in homarus("skills", "new", name, ok=False).stderr
    assert not (workspace.root / "skills").exists()


def test_an_unknown_resource_is_refused(homarus):
    assert "'../x'" in homarus("skills", "new", "a", "--resources", "../x", ok=False).stderr


def test_extract_fills_in_a_skill_and_links_both_ways(homarus, workspace, lessons):
    assert "no ARM variant" in homarus("skills", "extract", "LRN-20260301-001", "--dry-run").stdout
    assert lessons.read_text() == LEDGER
    homarus("skills", "extract", "LRN-20260301-001")
    text = homarus("skills", "show", "docker-platform").stdout
    assert "1. Pass `--platform linux/amd64` to docker build." in text
    assert "```yaml\nplatform: linux/amd64\n```" in text
    assert "LRN-20260302-001 in .learnings/" in text and "Invoices" not in text
    marks = [(e.status, e.fields.get("skill-path")) for e in ledger.entries(workspace)]
    assert marks == [*[("promoted_to_skill", "skills/docker-platform")] * 2, ("pending", None)]
    assert "already in" in homarus("skills", "extract", "LRN-20260301-001", ok=False).stderr
    undo_last(homarus)
    assert lessons.read_text() == LEDGER
    assert not (workspace.root / "skills").exists()


def test_extract_checks_the_id_and_the_name(homarus, lessons):
    assert "no lesson" in homarus("skills", "extract", "LRN-1", ok=False).stderr
    refused = homarus("skills", "extract", "LRN-20260301-001", "--name", "../x", ok=False)
    assert "cannot name" in refused.stderr
    assert lessons.read_text() == LEDGER


def test_a_chinese_correction_becomes_a_chinese_skill(homarus):
    lesson = homarus.json("correct", "周报里风险放在最前面")["id"]
    homarus("skills", "extract", lesson, "--name", "zhoubao")
    assert "## 注意事项" in homarus("skills", "show", "zhoubao").stdout
    assert "- 周报里风险放在最前面" in homarus("skills", "show", "zhoubao").stdout


def test_sharing_never_overwrites_and_can_be_undone(homarus, home, add_skill):
    own, other = add_skill("notes"), add_skill("plans")
    add_skill("plans", root=home.global_folder)
    assert "already exists" in homarus("skills", "share", "plans", ok=False).stderr
    homarus("skills", "share", "notes")
    assert other.exists() and not own.exists()
    undo_last(homarus)
    assert own.exists() and not (home.global_folder / "skills" / "notes").exists()


def test_remove_spares_built_in_and_linked_skills(homarus, workspace, scratch, add_skill):
    kept = add_skill("mine", root=scratch)
    (workspace.root / "skills").mkdir()
    (workspace.root / "skills" / "mine").symlink_to(kept.parent)
    assert "is a link" in homarus("skills", "remove", "mine", ok=False).stderr
    assert "is built in" in homarus("skills", "remove", "cron", ok=False).stderr
    assert kept.exists()


def test_a_lesson_that_joins_a_skill_is_still_enforced_until_it_is_retired(homarus):
    lesson = homarus.json("correct", "Never use emoji")["id"]
    homarus("skills", "extract", lesson, "--name", "plain-style")
    assert homarus.lessons() == [("Never use emoji", "promoted_to_skill", 1)]
    homarus("rules", "check", stdin="Done 🚀", ok=False)
    homarus("rules", "retire", lesson)
    homarus("rules", "check", stdin="Done 🚀")
