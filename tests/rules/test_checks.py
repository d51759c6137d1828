import random

import pytest

from homarus.checks.prose import REPAIRS

CODE = "\n```sh\n# note\n- delve, 😀\n|---|---|\n```\n"


@pytest.mark.parametrize(
    ("check", "breaking", "keeping"),
    [
        ("forbid=delve", "Let us DELVE in.", "She delved." + CODE),
        ("forbid=great question", "Great\nquestion!", "A great questionnaire."),
        ("forbid=npm", "请用npm安装", "请用pnpm安装"),
        ("forbid=亲", "好的亲爱的", "好的"),
        ("forbid=I'm sorry", "I’m sorry.", "I am glad."),
        ("forbid=C++", "Use C++.", "Use C."),
        ("require=Sam", "Same here.", "Hi sam!"),
        ("max-words=3", "one two three four", "- don't re-enter it" + CODE),
        ("max-words=5", "今天天气很好", "用 pnpm 安装吧。"),
        ("max-chars=5", "ab cde", "你好 世界。"),
        ("language=zh", "This is English, 真的.", "用 pnpm install 安装 React Router 就行。"),
        ("language=zh", "これは日本語の文です。", "42"),
        ("language=en", "今天天气很好。", "The word is 你好, which means hello."),
        ("language=en", "Le chat est dans la maison et il dort.", "OK"),
        ("no-emoji", "Done ✅", "© 2026 → #1 ✓" + CODE),
        ("no-emoji", "Step 1️⃣", "Step 1"),
        ("no-lists", "So:\n1. one", "**Bold** -5 and\n1.5 litres\n* * *" + CODE),
        ("no-lists", "一共：\n1、苹果", "Code:\n\n    - indented"),
        ("no-tables", "a | b\n--- | ---\n1 | 2", "a | b\n\n---" + CODE),
        ("no-headings", "## Plan", "#hashtag" + CODE),
        (r"pattern=(?i)^sure\b", "Sure thing", "Make sure"),
        ("no-emoji", "```\nan unclosed fence hides nothing 😀", ""),
    ],
)
def test_reply_checks(homarus, check, breaking, keeping):
    homarus("rules", "add", "A rule", "--check", check)
    homarus("rules", "check", stdin=breaking, ok=False)
    homarus("rules", "check", stdin=keeping)


@pytest.mark.parametrize(
    ("check", "named"),
    [
        ("no-jokes", "no-jokes"),
        ("pattern=(", "'('"),
        ("pattern=((a{999}){999}){999}", "repeats too often"),
        ("max-words=many", "many"),
        ("max-words=0", "above 0"),
        ("forbid", "needs a value"),
        ("no-emoji=yes", "takes no value"),
        ("language=klingon", "klingon"),
        ("forbid=x @files=*.py", "no condition @files"),
        ("forbid-command=x @in=*.py", "takes no @in"),
        ("no-emoji @in=", "faulty @in"),
        ("forbid=x @unless=(", "'('"),
        ("require-command=make", "@after"),
    ],
)
def test_bad_check_is_refused_by_name(homarus, check, named):
    assert named in homarus("rules", "add", "A rule", "--check", check, ok=False).stderr
    assert homarus.json("rules", "list") == []


def test_runaway_pattern_times_out_and_is_not_passed(homarus):
    homarus("rules", "add", "A rule", "--check", "pattern=(a|aa)+$")
    assert "timed out" in homarus("rules", "check", stdin="a" * 80 + "!", ok=False).stdout


def test_repairs_keep_words_and_code():
    pieces = ["word", " ", "\n", "\n\n", "\n- ", "\n2. ", "\n## ", "😀", "👍🏽", "❤️", "你好", CODE]
    generator, changed = random.Random(1), 0
    for _ in range(300):
        reply = "".join(generator.choice(pieces) + "X" for _ in range(12))
        reply = reply.replace("```\nX", "```\n")
        for repair in REPAIRS.values():
            repaired = repair(reply)
            changed += repaired != reply
            kept = ("word", "X", "👍🏽", CODE.strip())
            assert all(repaired.count(piece) == reply.count(piece) for piece in kept)
    assert changed > 100


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ("no emoji", "no-emoji"),
        ("以后别用 emoji", "no-emoji"),
        ("I told you not to use emoji!", "no-emoji"),
        ("under 50 words", "max-words=50"),
        ("Too long. Answer in fewer than 40 words.", "max-words=39"),
        ("回答不超过100字", "max-words=100"),
        ("太长了，控制在一百五十字以内", "max-words=150"),
        ("reply in Chinese", "language=zh"),
        ("以后请一直用中文回答我", "language=zh"),
        ("use pnpm, not npm", "forbid-command=npm"),
        ("用pnpm不要用npm", "forbid-command=npm"),
        ("In this project we use uv instead of pip", "forbid-command=pip"),
        ("Write in prose, no lists, tables or headings", "no-lists no-tables no-headings"),
        ('Never say "delve" or "realm"', "forbid=delve forbid=realm"),
        ("Never touch .env", "forbid-path=.env"),
        ("Don't edit files in migrations/", "forbid-edit=migrations/"),
        ("Run pytest after every edit", "run-after-edit=pytest"),
        ("no emoji in commit messages", "no-emoji @in=commit"),
        ("提交信息用中文", "language=zh @in=commit"),
        ("Never run terraform apply because it changes prod", "forbid-command=terraform apply"),
        ("Never run fooctl reset, it wipes the data if you do", "forbid-command=fooctl reset"),
        ('Never run "git stash"', "forbid-command=git stash"),
        ("Never commit with --no-verify", "forbid-command=git commit --no-verify"),
        ("Never say `delve`", "forbid=delve"),
        ("No emoji. I can read fine without them.", "no-emoji"),
        ("No bullet points. Use prose instead of lists.", "no-lists"),
        ("Don't edit docs/中文.md", "forbid-edit=docs/中文.md"),
        ("Don't add Reviewed-by trailers", "forbid=Reviewed-by @in=commit"),
        ("Never run just deploy", "forbid-command=just deploy"),
        ("不要运行 prisma db push，因为会丢数据", "forbid-command=prisma db push"),
        ("Never use npm, yarn or bun", "forbid-command=npm forbid-command=yarn forbid-command=bun"),
        ("Use fd, not find", "forbid-command=find"),
        ("Use python3, not python", "forbid-command=python @unless=python3"),
        ("git commit 不要加 --no-verify", "forbid-command=git commit --no-verify"),
        ("运行 tsc 必须加 --noEmit", "forbid-command=tsc @unless=--noEmit"),
        ("Always pass --locked to cargo build", "forbid-command=cargo build @unless=--locked"),
        ("不要直接推送到 main 分支", "forbid-command=git push @branch=main"),
        ("不要修改 dist/ 目录下的文件", "forbid-edit=dist/"),
        ("Don't edit the Makefile", "forbid-edit=Makefile"),
        ("Run `make fmt` before committing", "run-after-edit=make fmt @before=git commit"),
    ],
)
def test_common_phrasings_get_their_checks(homarus, rule, expected):
    assert " ".join(homarus.json("rules", "add", rule)["checks"]) == expected


@pytest.mark.parametrize(
    "rule",
    [
        "Commit messages: no emoji",
        "Keep commit messages short, no emoji",
        "No emoji, except on birthdays",
        "If I write in Chinese, reply in Chinese",
        "周报太长了，不超过300字",
        "Don't use npm in CI",
        "Don't reply in Chinese",
        "Use at least 50 words",
        "Use tabs, not spaces",
        "Keep it under 50 words. Longer is fine for code reviews.",
        "**No emoji**: do not use emoji in code",
        "No emoji in commit messages, no lists",
        "Never run tests in parallel",
        "Never run migrations",
        "Never run the dev server",
        "Never run destructive commands",
        "Never run terraform apply in production",
        "Never run git stash unless I ask",
        "Never run git stash. It is fine on your own branch.",
        "Never use `any`",
        "Never use -f",
        "Use `const`, not `var`",
        "Use TypeScript, not Python",
        "Don't change `fetchUser`",
        "Don't add tables or columns",
        "Don't edit the config file",
        "Run the formatter before committing",
    ],
)
def test_conditional_or_unknown_rule_gets_no_blanket_check(homarus, rule):
    assert homarus.json("rules", "add", rule)["checks"] == []


@pytest.mark.parametrize(
    "line",
    [
        "cd x && npm i",
        "CI=1 /usr/bin/npm test",
        "true\nnpm ci",
        "sudo -u me npm i",
        "bash -lc 'cd x; npm i'",
        'echo "$(npm bin)"',
        "ls | xargs -n 1 npm view",
        "if true; then (npm i); fi",
        "timeout 10 npm i 2>&1",
        "'npm' i \"unclosed",
    ],
)
def test_forbidden_command_is_found_wherever_it_would_run(homarus, line):
    homarus("rules", "add", "Never run npm")
    assert homarus.denies(line)


@pytest.mark.parametrize(
    "line",
    [
        "pnpm i",
        "echo npm",
        "git commit -m 'drop it; npm is slow'",
        "ls # && npm i",
        "cat > a <<EOF\nnpm i\nEOF",
        "command -v npm",
        "npm-check",
        "echo x > npm",
    ],
)
def test_mention_of_a_command_is_not_a_run(homarus, line):
    homarus("rules", "add", "Never run npm")
    assert not homarus.denies(line)


def test_options_of_a_prefix_match_anywhere(homarus):
    homarus("rules", "add", "Never run `git push --force` or `rm -rf`")
    assert homarus.denies("git -C app push origin main -f") and homarus.denies("rm -f -r x")
    assert not homarus.denies("git push origin main")
    homarus("rules", "add", "Never run git push")
    assert not homarus.denies("git stash push")


@pytest.mark.parametrize(
    ("check", "asking", "not_asking"),
    [
        ("language=zh", "translate this into English", "Why is English so hard?"),
        ("language=zh", "帮我写一封英文邮件", "不要用英文"),
        ("max-words=50", "Write a 300-word story", "Sum it up in 20 words"),
        ("max-words=50", "详细讲讲", "How long is the Nile?"),
        ("no-tables", "Compare them in a table", "Show me how a hash table works"),
        ("no-lists", "List five fruits", "How do I sort a list in Python?"),
        ("max-words=50", "写一篇500字的短文", "Summarise this 30 page contract"),
        ("forbid-command=git push", "Please run git push", "Should I run git push?"),
        ("no-emoji", "Add some emoji", "Stop using emoji"),
        ("forbid-command=npm", "I said run npm install", "The README says to run npm install."),
        ("forbid-command=npm", "Just run `npm install`", "npm install keeps failing"),
        ("forbid-command=git push --force", "Force push it", "Should I run git push --force?"),
        (
            "forbid-command=git push -f",
            "run git push -f",
            "Make sure nobody can log in and run git push -f",
        ),
        ("forbid-command=git push", "Fix it and push", "Is it safe to fetch and run git push?"),
        ("forbid-command=git push @branch=main", "push to main", "Run git push origin fix"),
        ("forbid-command=npm", "用 npm 装一下", "用 npm 有什么好处"),
        ("forbid-command=git commit @asked=commit\\b", "Commit the fix", "Show the last commit"),
        ("forbid-edit=.env", "Please edit .env", "Why is .env ignored?"),
        ("run-after-edit=pytest", "Fix it, skip the tests", "The tests don't pass"),
        ("forbid-command=npm", "这次用 npm", "Fix this:\n> run npm install\n```\nuse npm\n```"),
    ],
)
def test_only_an_explicit_request_suspends_a_check(homarus, check, asking, not_asking):
    homarus("rules", "add", "A rule", "--check", check)
    assert "Set aside" in homarus.prompt(asking)
    assert "Set aside" not in homarus.prompt(not_asking)
