"""A model writes a rule's checks, and code keeps those that their examples prove."""

import pytest
from fakes.learner import checks_asked, learner, proved

NPM = proved(["forbid-command=npm"], [{"command": "npm i"}], [{"command": "pnpm i"}])
TEXT = "Our package manager is pnpm"


def checks_of(homarus):
    return [check for rule in homarus.json("rules", "list") for check in rule["checks"]]


def test_adding_a_rule_asks_for_checks_and_says_what_is_enforced(homarus, model):
    model.learner = learner({TEXT: NPM | {"unchecked": "keeping the lockfile tidy"}})
    told = homarus("rules", "add", TEXT).stderr
    assert "Enforced: never running `npm`. Only asked for: keeping the lockfile tidy." in told
    assert homarus.denies("npm ci")
    assert "2 examples" in homarus("rules", "test").stdout


@pytest.mark.parametrize(
    ("rule", "told"),
    [
        ("Be kind", "Only asked for: no check enforces it"),
        ("No em dashes or decorative symbols", "Only asked for: decorative symbols"),
        ("提交信息用中文", "强制执行：提交信息中使用中文"),
    ],
)
def test_with_no_model_the_receipt_says_so_too(homarus, rule, told):
    assert told in homarus("rules", "add", rule).stderr


@pytest.mark.parametrize(
    "faulty",
    [
        "forbid-command=yarn",
        "forbid-command=* install",
        "max-words=many",
        "command-pattern=(",
        "sing",
    ],
)
def test_a_check_that_its_examples_do_not_prove_is_sent_back_and_then_left_out(
    homarus, model, faulty
):
    asked = []
    scripted = learner({TEXT: NPM | {"checks": [faulty, "forbid-command=npm"]}})
    model.learner = lambda request: asked.append(request) or scripted(request)
    homarus("rules", "add", TEXT)
    assert checks_of(homarus) == ["forbid-command=npm"]
    assert "Item 1: " in [r for r in asked if checks_asked(r)][-1]["messages"][-1]["content"]


def test_a_check_needs_a_near_miss(homarus, model):
    model.learner = learner({TEXT: NPM | {"keeps": []}})
    assert "no check enforces it" in homarus("rules", "add", TEXT).stderr


def test_rules_test_fails_when_a_check_or_an_example_is_changed(homarus, model, workspace):
    model.learner = learner({TEXT: NPM})
    rule = homarus.json("rules", "add", TEXT)["id"]
    path = workspace.root / "self-improving/examples.md"
    path.write_text(path.read_text() + '- breaks: {"command": "yarn add  x"}\n- keeps: oops\n')
    failures = homarus.json("rules", "test", ok=False)[0]["failures"]
    assert ["yarn add" in failures[0], "oops" in failures[1]] == [True, True]
    homarus("rules", "edit", rule, "--check", "forbid-command=*npm")
    assert "pnpm i" in homarus("rules", "test", rule, ok=False).stdout


def test_examples_are_undone_and_forgotten_with_their_rule(homarus, model, workspace):
    model.learner = learner({TEXT: NPM})
    path = workspace.root / "self-improving/examples.md"
    homarus("undo", homarus.json("rules", "add", TEXT)["change"])
    assert not path.exists()
    rule = homarus.json("rules", "add", TEXT)["id"]
    assert "npm i" in path.read_text()
    homarus("forget", rule, "--yes")
    assert "npm i" not in path.read_text()


def test_a_lessons_examples_go_with_it_into_its_rule(homarus, model):
    model.learner = learner({TEXT: NPM | {"kind": "lesson"}})
    for _ in range(3):
        homarus("correct", TEXT)
        assert homarus.denies("npm i")
        assert [(r["examples"], r["passed"]) for r in homarus.json("rules", "test")] == [(2, True)]
    assert homarus.rules() == [TEXT]


@pytest.mark.parametrize(("done", "is_kept"), [("npm i zod", True), ("yarn add zod", False)])
def test_a_check_must_stop_the_action_that_was_corrected(homarus, model, session, done, is_kept):
    model.learner = learner({"wrong tool": NPM | {"kind": "lesson", "text": TEXT, "corrected": 1}})
    client = session()
    client.say("Add zod")
    client.before(done)
    client.say("No, wrong tool")
    assert homarus.lessons() == [(TEXT, "pending", 1)]
    assert session().stops("npm i") == is_kept


def test_a_mistake_that_got_past_a_check_brings_another(homarus, model, session, project_rule):
    project_rule(TEXT, "forbid-command=npm")
    checks = ["forbid-command=npm", "forbid-command=yarn"]
    again = {"action": "repeat", "target": "pnpm", "kind": "lesson", "text": TEXT, "corrected": 1}
    model.learner = learner({"again": proved(checks, [], [{"command": "pnpm i"}]) | again})
    client = session()
    client.say("Add zod")
    client.did("yarn add zod").say("No, wrong tool again")
    assert checks_of(homarus) == checks


def test_a_check_that_would_have_blocked_accepted_work_is_asked_about(homarus, model, session):
    client = session()
    client.say("Look around")
    client.did(*(f"git log -{n}" for n in range(6)), "ls", "make")
    wide = proved(["forbid-command=git"], [{"command": "git rebase x"}], [{"command": "ls"}])
    model.learner = learner({"Leave history alone": wide})
    assert "waits in review" in homarus("rules", "add", "Leave history alone").stderr
    assert not session().stops("git log")
    homarus("rules", "test")
    homarus("review", "accept", homarus.proposal("6 of 8")["id"])
    assert session().stops("git log")
    assert homarus.json("rules", "test")[0]["examples"] == 2


def test_dream_writes_checks_for_the_owners_lines_and_leaves_their_words(homarus, model, workspace):
    path = workspace.root / "self-improving/memory.md"
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"# Rules\n\n- Tools:\n  * **{TEXT}**,\n    always\n- Be kind\n")
    before, asked = homarus.json("rules", "list"), []
    scripted = learner({TEXT: NPM})
    model.learner = lambda request: asked.append(request) or scripted(request)
    homarus("dream")
    assert homarus.denies("npm i") and f"  * **{TEXT}**,\n    always <!--" in path.read_text()
    after = homarus.json("rules", "list")
    assert [(r["id"], r["text"]) for r in after] == [(r["id"], r["text"]) for r in before]
    asked.clear()
    homarus("dream")
    assert not asked
    model.learner = learner({"is npm": {"action": "replace", "target": "pnpm", "kind": "rule"}})
    homarus("chat", stdin="It is npm now")
    assert "you wrote this line yourself" in homarus.proposal()["summary"]


def test_a_rule_reworded_by_hand_gets_its_checks_anew(homarus, model, workspace):
    yarn = proved(["forbid-command=pnpm"], [{"command": "pnpm i"}], [{"command": "npm i"}])
    model.learner = learner({TEXT: NPM, "is npm": yarn})
    homarus("rules", "add", TEXT)
    path = workspace.root / "self-improving/memory.md"
    path.write_text(path.read_text().replace("is pnpm", "is npm"))
    homarus("dream")
    assert checks_of(homarus) == ["forbid-command=pnpm"]
    homarus("rules", "test")


@pytest.mark.parametrize("given", ["none", "forbid-command=yarn"])
def test_the_owners_own_checks_stand(homarus, model, given):
    model.learner = learner({TEXT: NPM})
    homarus("rules", "add", TEXT, "--check", given)
    homarus("dream")
    assert not homarus.denies("npm i")


def test_a_small_models_check_is_only_proposed(homarus, model, home):
    home.config.set("model", "capability", "small")
    model.learner = {"kind": "command", "banned": "yarn", "breaks": "yarn add x", "keeps": "npm i"}
    homarus("rules", "add", "We dropped yarn long ago")
    homarus("dream")
    assert not homarus.denies("yarn")
    homarus("review", "accept", homarus.proposal("a small model wrote it")["id"])
    assert homarus.denies("yarn")


def test_a_check_from_an_older_phrasing_is_derived_anew(homarus, workspace):
    homarus("rules", "add", "Never run git add -A")
    path = workspace.root / "self-improving/memory.md"
    path.write_text(path.read_text().replace("%20-A", "%20-a").replace("worded:2", "worded:yes"))
    assert homarus.denies("git add --all")


def test_the_receipt_has_the_models_words_in_place_of_a_pattern(homarus, model):
    rule = proved([r"pattern=(?i)\bsorry\b"], ["Sorry"], ["Fixed"], enforced="no apologies")
    model.learner = learner({"Do not grovel": rule})
    assert "Enforced: no apologies." in homarus("rules", "add", "Do not grovel").stderr


def test_a_model_that_cannot_write_checks_is_named_and_not_asked_again(homarus, model, monkeypatch):
    model.learner = "No idea."
    homarus("rules", "add", TEXT)
    assert "gave no usable checks" in homarus("dream", ok=None).output
    assert "usable checks" not in homarus("dream", ok=None).output
    monkeypatch.setenv("HOMARUS_MODEL", "openai:better")
    model.learner = learner({TEXT: NPM})
    homarus("dream")
    assert homarus.denies("npm i")


def test_a_check_that_is_dropped_in_review_takes_its_examples_along(homarus, model):
    model.learner = learner({TEXT: NPM})
    homarus("rules", "add", TEXT)
    for _ in range(2):
        assert homarus.denies("npm i")
        homarus("rules", "allow")
        assert not homarus.denies("npm i")
    homarus("review", "accept", homarus.proposal("overridden")["id"])
    assert "0 failed" in homarus("rules", "test").stdout


def test_an_example_that_looks_like_a_key_is_not_stored(homarus, model, workspace):
    key = "sk-" + "a1B2" * 10
    breaks = [{"write": "a.py", "content": text} for text in (f"k = '{key}'", "k = 'sk-x'")]
    rule = proved(["pattern=sk-\\w @in=*.py"], breaks, [{"write": "a.py", "content": "k = env()"}])
    model.learner = learner({"No keys in code": rule})
    homarus("rules", "add", "No keys in code")
    assert key not in (workspace.root / "self-improving/examples.md").read_text()
    assert homarus.json("rules", "test")[0]["examples"] == 2


def test_a_pattern_too_slow_for_the_corrected_action_costs_no_other_check(homarus, model, session):
    breaks = [{"command": "npm i"}, {"command": "echo a"}]
    checks = ["command-pattern=(a|aa)+$", "forbid-command=npm"]
    rule = proved(checks, breaks, [{"command": "pnpm i"}], kind="lesson", text=TEXT, corrected=1)
    model.learner = learner({"wrong tool": rule})
    client = session()
    client.say("Add it")
    client.did(f"npm i {'a' * 80}!").say("No, wrong tool")
    assert session().stops("npm i")
