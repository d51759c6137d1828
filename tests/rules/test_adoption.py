"""Rules that people have written for other agents."""

import re

import pytest
from fakes.learner import learner, proved

CLAUDE = """\
# Shop

This is a web shop.

<!-- Never run ls -->
See @docs/git.md, `@docs/no.md` and @../outside.md, or write to a@docs/no.md.

## Rules

- Use pnpm, not npm
- Keep functions small

Never run git stash, because it
loses work.

```sh
- Never run make
```

## Code style

- No semicolons

## Never do this

- Deploy on Fridays
"""
FILES = {
    "CLAUDE.md": CLAUDE,
    "docs/git.md": "- Never force push\n\n@../CLAUDE.md",
    "docs/no.md": "- Never run cat",
    "../outside.md": "- Never run cat",
    "AGENTS.md": "- use pnpm, not npm!\n<!-- homarus:start -->\n- Ours\n<!-- homarus:end -->\n",
    "api/AGENTS.md": "- Validate input",
    "node_modules/x/AGENTS.md": "- A stranger's",
    ".claude/rules/a/db.md": "---\npaths:\n  - 'db/**'\n  - \"*.sql\"\n---\n- Name each index",
    ".cursor/rules/ts.mdc": "---\ndescription: a: b\nglobs: *.ts,*.tsx\n---\n- Type it",
    ".cursorrules": "Always write tests.",
    ".github/copilot-instructions.md": "- Don't edit dist/",
    ".github/instructions/py.instructions.md": '---\napplyTo: "**/*.py"\n---\n- Add docstrings',
}
ADOPTED = {
    "use pnpm, not npm!": ["forbid-command=npm"],
    "Keep functions small": [],
    "Never run git stash, because it loses work.": ["forbid-command=git stash"],
    "No semicolons": [],
    "Never do this: Deploy on Fridays": [],
    "Never force push": ["forbid-command=git push --force"],
    "Validate input (for ./api/)": ["remind @in=./api/"],
    "Name each index (for db/**,*.sql)": ["remind @in=db/**,*.sql"],
    "Type it (for *.ts,*.tsx)": ["remind @in=*.ts,*.tsx"],
    "Always write tests.": [],
    "Don't edit dist/": ["forbid-edit=dist/"],
    "Add docstrings (for **/*.py)": ["remind @in=**/*.py"],
}


def write(folder, files, encode=str.encode):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(encode(text))


@pytest.mark.parametrize(
    "encode",
    [str.encode, lambda text: text.replace("\n", "\r\n").encode("utf-16")],
    ids=["clean", "saved"],
)
def test_every_kind_of_file_is_shown_and_then_adopted_for_the_project(homarus, repo, enter, encode):
    write(repo, FILES, encode)
    shown = homarus("rules", "adopt")
    assert "never running `npm`" in shown.stdout and "outside the project" in shown.stderr
    assert homarus.rules() == []
    change = re.search(r"c-\w+", homarus("rules", "adopt", "--yes").stderr)[0]
    assert {rule["text"]: rule["checks"] for rule in homarus.json("rules", "list")} == ADOPTED
    assert "No new rule" in homarus("rules", "adopt", "--yes").stderr
    assert homarus.denies("npm i")
    enter("blog")
    assert not homarus.denies("npm i")
    homarus("undo", change)
    assert homarus.rules() == []


def test_a_model_says_which_lines_are_rules_and_writes_their_checks(homarus, model, repo):
    write(repo, {"CLAUDE.md": "- Python 3.12\n\nWe build with ninja."})
    ninja = proved(["forbid-command=make"], [{"command": "make"}], [{"command": "ninja"}])
    model.learner = learner({"ninja": ninja, "Python": {"checks": [], "is_rule": False}})
    homarus("rules", "adopt", "CLAUDE.md", "--yes")
    assert homarus.rules() == ["We build with ninja."] and homarus.denies("make all")
    assert homarus.json("rules", "test")[0]["examples"] == 2


def test_a_later_change_is_offered_and_never_enforced_unseen(homarus, repo):
    write(repo, {"CLAUDE.md": "- Never run git stash\n- Be kind"})
    homarus("rules", "adopt", "--yes")
    assert homarus.json("review") == []
    write(repo, {"CLAUDE.md": "- Be kind", ".claude/rules/new.md": "- Never run git rebase"})
    added, removed = homarus.proposal("git rebase"), homarus.proposal("git stash")
    assert homarus.denies("git stash") and not homarus.denies("git rebase")
    for proposal in (added, removed):
        homarus("review", "accept", proposal["id"])
    assert homarus.denies("git rebase") and not homarus.denies("git stash")
    assert homarus.json("review") == []


def test_hookify_rules_keep_their_patterns_and_their_action(homarus, repo, session):
    def hookify(fields, message):
        return f"---\nname: a\n{fields}\n---\n\n**{message}**\n"

    conditions = (
        "conditions:\n  - field: file_path\n    operator: regex_match\n    pattern: \\.tsx?$\n"
        "  - field: new_text\n    operator: contains\n    pattern: API_KEY"
    )
    rules = {
        "rm": hookify("event: bash\npattern: rm\\s+-rf\naction: block", "Dangerous"),
        "log": hookify("event: file\npattern: console\\.log\\(", "Debug code"),
        "key": hookify(f"event: file\naction: block\n{conditions}", "A key"),
        "off": hookify("enabled: false\nevent: bash\npattern: ls\naction: block", "Off"),
        "bad": hookify("event: bash\npattern: (\naction: block", "Broken"),
    }
    write(repo, {f".claude/hookify.{name}.local.md": text for name, text in rules.items()})
    assert "hookify.bad.local.md was left out" in homarus("rules", "adopt", "--yes").stderr
    breaks = ["RM  -rf x", ("a.ts", "API_KEY")]
    assert list(filter(session().stops, [*breaks, "ls", ("a.py", "API_KEY")])) == breaks
    warned = session().before(("a.js", "console.log(1)"))
    assert "Debug code" in warned["additionalContext"] and "permissionDecision" not in warned
    write(repo, {".claude/hookify.rm.local.md": rules["rm"].replace("-rf", "-r")})
    assert not session().stops("rm -r x")
    homarus("review", "accept", homarus.proposal()["id"])
    assert session().stops("rm -r x")


def test_a_link_out_of_the_project_is_not_read(homarus, repo):
    write(repo, {"../secret.md": "- A private note"})
    (repo / "CLAUDE.md").symlink_to(repo.parent / "secret.md")
    result = homarus("rules", "adopt", "--yes")
    assert "private note" not in result.output and "outside the project" in result.stderr


def test_connect_offers_it(homarus, repo):
    write(repo, {"CLAUDE.md": "- Never run git stash"})
    assert "homarus rules adopt" in homarus("connect", "claude-code", "--yes").stderr
    assert homarus.rules() == []


@pytest.mark.parametrize("name", ["CLAUDE.md", "AGENTS.md", ".cursor/rules/a.mdc"])
def test_import_proposes_a_files_rules(homarus, repo, name):
    write(repo, {name: "- Never run git stash"})
    assert "1 rule would wait" in homarus("import", name, "--dry-run").stderr
    assert homarus.json("review") == []
    assert "1 rule waiting" in homarus("import", name).stderr
    assert not homarus.denies("git stash") and "git stash" not in homarus.prompt()
    homarus("review", "accept", homarus.proposal("git stash")["id"])
    assert [rule["scope"] for rule in homarus.json("rules", "list")] == ["project:shop"]


def test_import_proposes_claude_codes_feedback_and_makes_no_fact_of_its_index(
    homarus, repo, tmp_path
):
    memory = tmp_path / "user/.claude/projects" / re.sub("[^A-Za-z0-9]", "-", str(repo)) / "memory"
    note = (
        "---\nname: a\ndescription: b\nmetadata:\n  type: {}\n---\n\n{}\n**Why:** it loses work.\n"
    )
    files = {
        "MEMORY.md": "- [Stash](stash.md) — avoid it\n- [Role](role.md)\n",
        "stash.md": note.format("feedback", "Never run git stash."),
        "role.md": note.format("user", "Works in Leeds."),
    }
    write(memory, files)
    homarus("import", memory)
    assert homarus.facts() == []
    homarus("review", "accept", homarus.proposal()["id"])
    (rule,) = homarus.json("rules", "list")
    assert (rule["scope"], rule["checks"]) == ("project:shop", ["forbid-command=git stash"])


def test_a_private_files_rules_are_not_copied_into_the_teams(homarus, repo):
    write(repo, {"CLAUDE.local.md": "- Use my sandbox at example.test"})
    homarus("connect", "codex", "--yes")
    homarus("rules", "adopt", "--yes")
    homarus("rules", "add", "Keep functions small", "--project", ".")
    homarus("connect", "codex", "--yes")
    block = (repo / "AGENTS.md").read_text()
    assert "functions small" in block and "sandbox" not in block
