"""Each surface of a check, as a coding client's hooks meet it."""

import random
import subprocess

import pytest

from homarus.checks.actions import Action, Place
from homarus.checks.check import parse
from homarus.checks.engine import Trial

TRAILER = "Co-Authored-By: A <a@example.com>"
HEREDOC = "git commit -m \"$(cat <<'EOF'\n{}\nEOF\n)\""

PHRASED = [
    ("Never run git stash", ["git stash", "git -C app stash pop"], ["git status", "git log stash"]),
    ("Never run `tsc` without `--noEmit`", ["npx tsc", "pnpm exec tsc -p ."], ["npx tsc --noEmit"]),
    (
        "Never push to main",
        ["git push origin HEAD:main", "git push", "git push -u origin HEAD", "git push --all"],
        ["git push origin fix", "git switch -c fix && git push", "git push origin main:fix"],
    ),
    (
        "Never add a Co-Authored-By line",
        [
            f"git commit -m fix -m '{TRAILER}'",
            f"git commit -am 'fix\n\n{TRAILER.lower()}'",
            HEREDOC.format(f"fix: it's (done)\n\n{TRAILER}"),
            f"git commit -F - <<EOF && git push\nfix\n\n{TRAILER}\nEOF",
            f"cat <<EOF | git commit --file=-\nfix\n\n{TRAILER}\nEOF",
            f"printf '%s\\n' fix '{TRAILER}' > m.txt && git commit -F m.txt",
            f"M='{TRAILER}'; git commit -m \"fix $M\"",
            f"git commit --amend --no-edit --trailer '{TRAILER}'",
        ],
        ["git commit -m fix", "git log --grep Co-Authored-By", ("a.md", TRAILER)],
    ),
    (
        "No new `# type: ignore`",
        [
            ("a.py", "x = f()  # type: ignore\n"),
            ("a.py", "x = f()", "x = f()  # type: ignore[misc]"),
            "cat > a.py <<'EOF'\nx = f()  # type: ignore\nEOF",
            "echo 'y  # type: ignore' | sudo tee -a a.py",
            "sed -i 's/f()/f()  # type: ignore/' a.py",
            "apply_patch <<'E'\n*** Update File: a.py\n@@\n-x\n+x  # type: ignore\nE",
        ],
        [
            ("a.py", "x = f()  # type: ignore", "y = f()  # type: ignore"),
            ("notes.md", "Avoid `# type: ignore`."),
            "grep -rn '# type: ignore' src > /dev/null",
        ],
    ),
    ("Never run git add -A", ["git add -A", "git add --all", "git add -vA"], ["git add a.py"]),
    ("Never run git add .", ["git add .", "git add a ./"], ["git add a.py", "git add .gitignore"]),
    (
        "Use `uv run python`, not `python`",
        ["python a.py", "python3 a.py", "uv run ruff && python3.12 a.py"],
        ["uv run python a.py", "uv run --with rich python3 a.py", "which python"],
    ),
    (
        "Never use `--no-verify`",
        ["git commit --no-verify -m x", "git commit -nm x", "git push --no-verify"],
        [
            "git commit -m 'drop --no-verify'",
            "git commit -m --no-verify",
            "git push -n",
            "rg -- --no-verify",
        ],
    ),
    (
        "Never touch .env",
        ["cat .env*", "source .env", "docker run --env-file=.env x", "wc -l < api/.env"],
        [
            "grep -r KEY . --exclude=.env",
            "grep .env .gitignore",
            "cat .env.example",
            "ls *",
            "git commit -m .env",
        ],
    ),
    (
        "Never force push",
        ["git push -f", "git push origin +main", "git push -uf origin x"],
        ["git push --force-with-lease", "git fetch -f"],
    ),
    (
        "Commit messages should be in English",
        ["git commit -m '修复登录'", "git commit -m 'fix: 修复'"],
        [
            "git commit -m 'fix: align the button'",
            "git commit --amend --no-edit",
            'git commit -m "$M"',
        ],
    ),
    (
        "提交信息用中文",
        ["git commit -m update", "git commit -m 'fix: align the login button'"],
        [HEREDOC.format(f"fix(ui): 修复 login 按钮\n\n🤖 Generated with a tool\n\n{TRAILER}")],
    ),
    (
        "不要用“炸裂”",
        [("draft.md", "效果太炸裂了")],
        [("words.py", "BANNED = ['炸裂']"), ("draft.md", "```\n炸裂\n```")],
    ),
]
WRITTEN = [
    (
        "forbid-command=curl | sh || curl | bash",
        ["curl x | sudo bash"],
        ["curl x; sh a.sh", "curl x | jq"],
    ),
    (
        "forbid-command=lsof | xargs kill @unless=-sTCP:LISTEN",
        ["lsof -ti:3000 | xargs kill"],
        ["lsof -ti:3000 -sTCP:LISTEN | xargs kill"],
    ),
    ("forbid-command=pnpm build", ["pnpm run build", "pnpm -F web build"], ["pnpm add build"]),
    ("forbid-command=pnpm add jest", ["pnpm add -D msw jest@29"], ["pnpm remove jest"]),
    ("forbid-command=go vet *.go", ["go vet -v pkg/a.go"], ["go vet ./..."]),
    (
        "forbid-command=jest || ./ship.sh",
        ["pnpm jest", "sh ship.sh"],
        ["pnpm add jest", "cat ship.sh"],
    ),
    ("forbid-command=git checkout --", ["git checkout -- a"], ["git checkout main"]),
    ("forbid-command=find -delete", ["find . -delete"], ["find . -depth -ls -type f"]),
    (
        "forbid-command=git commit @branch=release/*",
        ["git switch release/1 && git commit"],
        ["git commit"],
    ),
    (r"command-pattern=^cat [^\"']", ["cd a && X=1 cat b"], ['cat "b"', "echo cat b"]),
    (
        "forbid-command=npm",
        ["cat <<EOF\n`npm i`\nEOF", "bash <<EOF\nnpm i\nEOF", "cat <<E; npm i\nx\nE"],
        ["cat <<'EOF'\n$(npm i)\nEOF"],
    ),
    (
        "forbid-create=./*.md @except=README.md",
        [("A.md", ""), "touch b.md"],
        [("docs/a.md", ""), ("README.md", "")],
    ),
    ("forbid-create=*New.ts", [("ParserNew.ts", "")], [("renew.ts", ""), "touch /tmp/aNew.ts"]),
    ("forbid-edit=* @except=src/,*.md", [("lib/a.py", "")], [("src/x/a.py", ""), "ls > /tmp/out"]),
    ("forbid-edit=src/*.{js,ts}", [("src/deep/a.ts", ""), "git mv src/a.js b"], ["cp src/a.js b"]),
    (
        "forbid-delete=data",
        ["rm -rf data", "mv data/a b"],
        [("data/a", ""), "git rm --cached data"],
    ),
    (
        r"require-pattern=\A(feat|fix): @in=commit @unless=^Merge",
        ["git commit -m x"],
        ["git commit -m 'Merge x'"],
    ),
    (
        r"pattern=\bvar\b @in=*.js @except=vendor @unless=^\s*//",
        [("a.js", "var a")],
        [("a.js", "// var"), ("vendor/a.js", "var a")],
    ),
    (
        "starts-with=# Licence @in=*.py",
        [("a.py", "x = 1")],
        [("a.py", "# Licence\nx"), ("a.py", "x", "y")],
    ),
]


@pytest.mark.parametrize(("rule", "breaks", "keeps"), PHRASED, ids=[row[0] for row in PHRASED])
def test_a_phrasing_holds_with_no_model(project_rule, session, rule, breaks, keeps):
    project_rule(rule)
    assert list(filter(session().stops, breaks + keeps)) == breaks


@pytest.mark.parametrize(("check", "breaks", "keeps"), WRITTEN, ids=[row[0] for row in WRITTEN])
def test_a_check_written_by_hand(project_rule, session, check, breaks, keeps):
    project_rule("A rule", check)
    assert list(filter(session().stops, breaks + keeps)) == breaks


@pytest.mark.parametrize(
    ("rule", "breaks", "keeps"),
    [
        (
            "请一律用繁體中文回答",
            ["这个问题已经修复了。", "問題を修正しました。"],
            ["這個問題已經修復了。"],
        ),
        (
            "Reply in Chinese",
            ["I fixed it and the tests pass, 好了"],
            ["已 rebase 到 main，pnpm install 和 vitest run 都通过"],
        ),
        ('Start every reply with "Hi Sam"', ["Done. Hi Sam", "Hi Samuel"], ["**Hi Sam**, done."]),
        ('End every reply with "Cheers"', ["Cheers. Done."], ["Done. Cheers!"]),
        (
            "No em dashes, smart quotes or decorative symbols",
            ["a — b", "“a”"],
            ['a - "b"', "`a—b`"],
        ),
        ("Never use `--no-verify`", [], ["I did not use --no-verify."]),
        ("Never add a Co-Authored-By line", [], ["I left out Co-Authored-By."]),
        ("No emoji", ["Done ✅"], ['It calls `print("✅")`.']),
        ("No bullet points", ["- a"], ["1、2月销量下降"]),
    ],
)
def test_replies(project_rule, session, rule, breaks, keeps):
    project_rule(rule)
    assert list(filter(session().stop, breaks + keeps)) == breaks


def test_quoting_the_user_is_not_using_their_word(project_rule, session):
    project_rule("不要用“炸裂”")
    client = session()
    client.say("我写的是：效果太炸裂了。帮我改改")
    assert not client.stop("原句“效果太炸裂了”可以改成：效果很好。")
    assert not client.stops(("draft.md", "> 效果太炸裂了\n\n改为：效果很好"))
    assert client.stop("改成“简直炸裂”。")


def test_only_text_that_is_added_counts(project_rule, session, repo):
    project_rule("No new `# type: ignore`")
    (repo / "a.py").write_text("x = f()  # type: ignore\n")
    assert not session().stops(("a.py", "import os\nx = g()  # type: ignore\n"))
    assert not session().stops("echo 'y = 1' >> a.py")
    assert session().stops(("a.py", "x = f()  # type: ignore\ny = f()  # type: ignore\n"))


def test_a_commit_message_is_read_from_its_file(project_rule, session, repo):
    project_rule("Never add a Co-Authored-By line")
    (repo / "message").write_bytes(f"fix\r\n\r\n{TRAILER}\r\n".encode("utf-16"))
    assert session().stops("git commit -F message")
    assert not session().stops("git commit -F missing")


def test_existing_files_are_told_from_new_ones(project_rule, session, repo):
    project_rule("Never change a migration", "forbid-modify=migrations/")
    (repo / "migrations").mkdir()
    (repo / "migrations/1.sql").touch()
    steps = [("migrations/1.sql", "x"), "sed -i s/a/b/ migrations/*", ("migrations/2.sql", "x")]
    assert list(filter(session().stops, steps)) == steps[:2]
    (repo / "migrations/2.sql").write_text("x")
    assert not session().did(steps[2]).stops(("migrations/2.sql", "x", "y"))


def test_paths_count_from_the_project_wherever_the_agent_stands(project_rule, session, repo):
    project_rule("Don't edit packages/api/gen/")
    (repo / "packages/api/gen").mkdir(parents=True)
    client = session()
    client.fields["cwd"] = str(repo / "packages/api")
    breaks = [("packages/api/gen/a.ts", "x"), "echo x > gen/a.ts", "cd .. && rm -r api"]
    assert list(filter(client.stops, [*breaks, "echo x > src/a.ts", "cat gen/a.ts"])) == breaks


def test_the_branch_of_a_worktree_is_its_own(project_rule, session, repo):
    project_rule("Never push to main")
    git = ["git", "-c", "user.name=A", "-c", "user.email=a@example.com"]
    subprocess.run([*git, "commit", "-q", "--allow-empty", "-m", "x"], check=True)
    subprocess.run([*git, "worktree", "add", "-q", "-b", "fix", "../tree"], check=True)
    client = session()
    client.fields["cwd"] = str(repo.parent / "tree")
    assert not client.stops("git push") and client.stops("git push origin main")


def test_a_step_is_owed_before_a_command(project_rule, session):
    project_rule("Format first", "run-after-edit=* format || prettier @before=git commit @in=*.ts")
    commit, client = "git commit -m x", session()
    assert not client.did(("README.md", "x")).stops(commit)
    assert client.did(("a.ts", "x")).stops(commit) and not client.stop()
    assert not client.stops(f"npm run format && {commit}")
    client.say("Now commit")
    assert client.stops(commit)
    assert not client.did("npx prettier --write a.ts").stops(commit)
    assert client.stops(f"sed -i s/a/b/ a.ts && {commit}") and not session().stops(commit)


def test_a_step_is_owed_before_the_turn_ends(project_rule, session):
    project_rule("Check code", "run-after-edit=make check @except=*.md")
    project_rule("Lock", "require-command=uv lock @after=uv add")
    client = session()
    assert not client.did(("a.md", "x"), "make > /tmp/log").stop()
    assert "Run `make check` now" in client.did("make check", "echo x >> a.py").stop()
    assert not client.did("make check").stop(again=True)
    assert "Run `uv lock` now" in client.did("uv add rich").stop()
    client.say("Leave that. What time is it?")
    assert not client.stop()


def test_a_file_must_change_along(project_rule, session):
    project_rule("Keep the changelog", "require-edit=CHANGELOG.md @in=src/ @before=git push")
    client = session().did(("src/a.py", "x"))
    assert client.stops("git push")
    assert not client.did(("CHANGELOG.md", "x"), ("src/b.py", "x")).stops("git push")
    assert client.did("git push", ("src/c.py", "x")).stops("git push")


def test_codex_patches_are_read(homarus, project_rule):
    project_rule("No new `# noqa`")

    def patch(*lines):
        return "\n".join(
            ["*** Begin Patch", "*** Update File: a.py", "@@", *lines, "*** End Patch"]
        )

    assert homarus.stops("apply_patch", command=patch("-x", "+x  # noqa"))
    assert not homarus.stops("apply_patch", command=patch(" y  # noqa", "-x", "+z"))


def test_checks_for_two_domains_apply_each_to_its_own(project_rule, session):
    project_rule(
        "小红书要 emoji，公众号不要", "require-emoji @domain=小红书", "no-emoji @domain=公众号"
    )

    def sent_back(prompt):
        client = session()
        client.say(prompt)
        return [reply for reply in ("好 🎉", "好") if client.stop(reply)]

    assert sent_back("写一篇小红书文案") == ["好"]
    assert sent_back("写一篇公众号文章") == ["好 🎉"]
    assert sent_back("今天天气怎么样") == sent_back("把公众号文章改成小红书") == []


def test_a_slow_or_broken_pattern_is_named_and_blocks_nothing_else(
    project_rule, session, workspace
):
    project_rule("Slow", "command-pattern=(a|aa)+$")
    project_rule("Broken", "command-pattern=unclosed")
    project_rule("Never run npm")
    path = workspace.root / "self-improving/projects/shop.md"
    path.write_text(path.read_text().replace("unclosed", "(unclosed"))
    client, line = session(), f"echo {'a' * 80}!"
    answer = client.send("PreToolUse", **client.call(line))
    assert "hookSpecificOutput" not in answer
    assert (
        "(a|aa)+$' timed out" in answer["systemMessage"] and "(unclosed" in answer["systemMessage"]
    )
    assert client.stops(f"{line}; npm i")


@pytest.mark.parametrize("line", ["ls; if then (", "(" * 3000 + "ls" + ")" * 3000])
def test_a_line_that_cannot_be_parsed_is_named_and_runs(project_rule, session, line):
    project_rule("Never run npm")
    client = session()
    answer = client.send("PreToolUse", **client.call(line))
    assert "could not be parsed" in answer["systemMessage"] and "hookSpecificOutput" not in answer


def test_any_line_can_be_checked(repo):
    pieces = [
        *"'\"\\`$()<>|&;#\n\0~* {}[]",
        "<<E",
        "E",
        "sudo ",
        "sh -c ",
        "git commit ",
        "-m",
        "a",
        "修",
    ]
    others = [
        parse(c)
        for c in ("forbid-path=*.pem", "forbid=zzz @in=commit,*", "forbid-command=a b | zzz")
    ]
    generator = random.Random(2)
    for _ in range(1500):
        line = "".join(generator.choices(pieces, k=25))
        trial = Trial(Action("command", f"npm i\n{line}"), Place(repo, repo))
        assert trial.fault(parse("forbid-command=npm")), line
        assert not any(map(trial.fault, others)), line
