"""Proposals: operations that wait, and that stand only while their base does."""

import pytest
from fakes.learner import learner


@pytest.fixture
def conflict(homarus, model):
    """Two facts between which the owner is asked. Their IDs, and then the proposal's."""
    script = {"I am vegan": {"action": "replace", "target": "fish"}}
    model.learner = learner(script, doubts={"fish": "may_go"})
    ids = [
        homarus.json("remember", text, "--topic", "Food")["id"]
        for text in ("I eat fish", "I am vegan", "I like tea")
    ]
    return *ids[:2], homarus.proposal()["id"]


@pytest.fixture
def proposing(home, model):
    home.config.path.write_text('[memory]\nmode = "propose"')
    model.learner = learner({"I keep bees": {}})


@pytest.mark.parametrize(
    ("decision", "kept"),
    [
        (["accept"], ["I am vegan"]),
        (["accept", "--keep", "older"], ["I eat fish"]),
        (["accept", "--keep", "both"], ["I eat fish", "I am vegan"]),
        (["reject"], ["I eat fish", "I am vegan"]),
    ],
)
def test_a_conflict_is_settled_for_either_side_or_both(homarus, conflict, decision, kept):
    assert "Conflicts with: I am vegan" in homarus("wiki", "food").stdout
    homarus("review", *decision, conflict[2])
    assert (homarus.facts(), homarus.json("review")) == ([*kept, "I like tea"], [])
    assert not any(page["conflicts"] for page in homarus.json("wiki"))


@pytest.mark.parametrize("how", ["removed", "edited"])
def test_a_proposal_is_refused_once_either_side_has_changed(homarus, workspace, conflict, how):
    path = workspace.root / "MEMORY.md"
    lines = path.read_text().splitlines(True)
    edit = (lambda line: "") if how == "removed" else (lambda line: line.replace("vegan", "tall"))
    path.write_text("".join(edit(line) if "vegan" in line else line for line in lines))
    assert "has changed since" in homarus("review", "accept", conflict[2], ok=False).stderr
    assert ("I eat fish" in homarus.facts(), homarus.json("review")) == (True, [])


def test_undoing_an_acceptance_asks_again_and_redoing_it_does_not(homarus, conflict):
    homarus("review", "accept", conflict[2])
    homarus("undo", homarus.json("log")[0]["id"])
    assert homarus.proposal()["id"] == conflict[2]
    homarus("undo", homarus.json("log")[0]["id"])
    assert (homarus.facts(), homarus.json("review")) == (["I am vegan", "I like tea"], [])


def test_a_proposal_does_not_outlive_its_aborted_transaction(homarus, workspace, model):
    homarus("rules", "add", "Reply in English. Cite your sources.")
    (workspace.root / "self-improving/corrections.md").write_bytes(b"\0not text")
    script = {
        "I keep bees": {},
        "I keep hens": {"complaint": True},
    }
    model.learner = learner(script, doubts={"bees": "said"})
    homarus.say("I keep bees", "I keep hens")
    assert "corrections.md is not text" in homarus("dream", ok=False).stderr
    assert (homarus.facts(), homarus.json("review")) == ([], [])


def test_a_rejected_fact_stays_rejected_and_the_owner_is_told(homarus, proposing):
    homarus.say("Remember that I keep bees")
    homarus("review", "reject", homarus.proposal()["id"])
    assert "rejected there" in homarus.say("Remember that I keep bees").stderr
    assert (homarus.facts(), homarus.json("review")) == ([], [])


def test_a_fact_that_was_accepted_and_removed_can_be_proposed_again(homarus, workspace, proposing):
    for _ in range(2):
        (workspace.root / "MEMORY.md").write_text("")
        homarus.say("Remember that I keep bees")
        homarus("review", "accept", homarus.proposal()["id"])
        assert homarus.facts() == ["I keep bees"]


@pytest.mark.parametrize(
    ("options", "after"),
    [
        (["--text", "My car is a red Skoda"], ["My car is a red Skoda"]),
        (["--keep", "both"], ["My car is a Volvo", "My car is a Skoda"]),
        (["--keep", "older"], ["My car is a Volvo"]),
    ],
)
def test_a_hand_written_line_changes_only_through_review(homarus, workspace, model, options, after):
    (workspace.root / "MEMORY.md").write_text("- My car is a Volvo\n")
    model.learner = learner({"My car is a Skoda": {"action": "replace", "target": "Volvo"}})
    homarus.say("Remember: My car is a Skoda")
    proposal = homarus.proposal()
    assert homarus.facts() == ["My car is a Volvo"]
    assert proposal["diff"] == "- My car is a Volvo\n+ My car is a Skoda"
    homarus("review", "accept", proposal["id"], *options)
    assert (homarus.facts(), homarus.json("review")) == (after, [])


@pytest.mark.parametrize(
    ("text", "until"),
    [
        ("I am in Bergen until 7 March 2099", " (until 2099-03-07)"),
        ("I am in Oslo until March 20", " (until 2099-03-20)"),
        ("我在奥斯陆待到3月2日", " (until 2099-03-02)"),
        ("I am in Oslo until 2099-04-01", " (until 2099-04-01)"),
        ("I am in Oslo for good", ""),
    ],
)
def test_the_last_day_follows_a_rewording(homarus, model, proposing, text, until):
    proposed = {"text": "I am in Oslo until 2099-03-07", "until": "2099-03-07"}
    model.learner = learner({"Oslo": proposed})
    homarus.say("Remember that I am in Oslo")
    homarus("review", "accept", homarus.proposal()["id"], "--text", text)
    assert homarus.facts() == [text + until]


def test_a_reworded_rule_is_logged_and_checked_as_it_was_accepted(homarus, model, scratch):
    (scratch / "chat.jsonl").write_text('{"role": "user", "content": "Always under 50 words"}')
    model.learner = learner({"under 50 words": {"kind": "rule"}})
    homarus("import", "chat.jsonl", "--yes")
    told = homarus("review", "accept", homarus.proposal()["id"], "--text", "Under 90 words").stderr
    for shown in (told.partition("(undo")[0], homarus.json("log")[0]["summary"]):
        assert "Under 90 words" in shown and "50" not in shown
    assert homarus.json("rules", "list")[0]["checks"] == ["max-words=90"]
