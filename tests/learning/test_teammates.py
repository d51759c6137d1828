"""One owner across the team: the profile, telling other agents, and proposing to them."""

import pytest
from fakes.learner import learner, proved, reading_of

NAME, HYPE = "My name is Lin", "Never write 炸裂"


@pytest.fixture(autouse=True)
def team(homarus, home):
    for name, role in (("wechat", "Writes long articles"), ("scout", "Finds news")):
        homarus("agents", "add", name)
        (home.workspace(name).root / "IDENTITY.md").write_text(f"- Role: {role}\n")


def rules_of(homarus, agent):
    return [
        (rule["text"], rule["scope"]) for rule in homarus.json("rules", "list", "--agent", agent)
    ]


@pytest.mark.parametrize("way", ["chat", "command", "stored before", "by hand"])
def test_the_owners_name_reaches_every_agent_and_other_facts_do_not(
    homarus, home, workspace, request, way
):
    if way == "stored before":
        homarus("remember", NAME)
    if way == "by hand":
        (workspace.root / "USER.md").write_text(f"- {NAME}\n")
    model = request.getfixturevalue("model")
    read = {NAME: {"profile": True}} if way in ("chat", "command") else {}
    model.learner = learner(read, cards={NAME: {"profile": True}})
    if way == "chat":
        assert "every agent is told" in homarus.say(f"Remember: {NAME}").output
    elif way == "command":
        homarus("remember", NAME)
    else:
        model.gates = [lambda r: "{}" if way == "stored before" and reading_of(r) else None]
        homarus("dream", ok=None)
    homarus("remember", "I keep bees")
    assert [homarus.prompt("hi", "--agent", a).count(NAME) for a in ("main", "scout")] == [1, 1]
    assert "I keep bees" not in homarus.prompt("Any bees?", "--agent", "scout")
    assert NAME not in str(homarus.hook("SessionStart")) + str(
        homarus.hook("UserPromptSubmit", prompt="my name?")
    )
    if way == "by hand":
        assert (workspace.root / "USER.md").read_text() == f"- {NAME}\n"


def test_any_agent_can_correct_the_profile_and_undo_takes_it_back(homarus, model):
    newer = {"action": "replace", "target": NAME, "text": "My name is Lynn", "profile": True}
    model.learner = learner({NAME: {"profile": True}, "it is Lynn": newer})
    homarus("remember", NAME)
    (receipt,) = homarus.json("chat", "-m", "Remember, it is Lynn", "--agent", "scout")["receipts"]
    assert "Lynn" in homarus.prompt() and NAME not in homarus.prompt()
    homarus("undo", receipt["change"])
    assert NAME in homarus.prompt()


def test_the_zone_and_global_facts_reach_every_agent(homarus, home):
    home.config.set("owner", "zone", "Asia/Shanghai")
    homarus("remember", "The company is Tidewater", "--global")
    assert all(
        part in homarus.prompt("hi", "--agent", "scout") for part in ("Asia/Shanghai", "Tidewater")
    )


def test_a_later_global_fact_is_not_taken_for_part_of_the_profile(homarus, model):
    model.learner = learner({NAME: {"profile": True}})
    homarus("remember", NAME)
    homarus("remember", "The company is Tidewater", "--global")
    assert "Tidewater" in str(homarus.hook("SessionStart"))


def test_tell_the_writers_too_puts_the_rule_with_them_alone(homarus, model):
    rule = proved(["forbid=炸裂"], ["太炸裂了"], ["很好"], domain="articles", triggers=["post"])
    too = {"action": "repeat", "target": HYPE, "tell": ["wechat"]}
    model.learner = learner({HYPE: rule, "the writers too": too})
    homarus.say(f"From now on: {HYPE}", session="a")
    homarus.say("Tell the writers too", session="a")
    assert f"For wechat: New rule: {HYPE}" in homarus("dream").stdout
    question = next(q for r in reversed(model.questions) if (q := reading_of(r)))
    assert "long articles" in question["team"]["wechat"] and question["agent"] == "main"
    assert (rules_of(homarus, "wechat"), rules_of(homarus, "scout")) == ([(HYPE, "agent")], [])
    assert HYPE in homarus.prompt("Adapt today's news", "--agent", "wechat")
    model.script("太炸裂了", "很好")
    assert homarus("chat", "-m", "Write a post", "--agent", "wechat").stdout == "很好\n"


def test_a_lesson_about_another_agents_work_waits_in_its_review(homarus, model):
    lesson = "Open articles with the conclusion"
    model.learner = learner(
        {"buries the point": {"kind": "lesson", "text": lesson, "belongs_to": ["wechat"]}}
    )
    homarus.say("That article buries the point")
    assert "review --agent wechat" in homarus("dream").stdout
    assert lesson not in homarus.prompt("Write an article", "--agent", "wechat")
    (proposal,) = homarus.json("review", "--agent", "wechat")
    homarus("review", "accept", proposal["id"], "--agent", "wechat")
    assert lesson in homarus.prompt("Write an article", "--agent", "wechat")
    assert homarus.json("review", "--agent", "scout") == []


def test_a_fact_goes_to_another_agent_only_when_the_owner_says_so(homarus, model):
    model.learner = learner(
        {"I keep bees": {"belongs_to": ["wechat"]}, "I hate rain": {"tell": ["wechat"]}}
    )
    homarus.say("Remember: I keep bees", "Remember: I hate rain, and tell wechat")
    assert homarus.facts("--agent", "wechat") == ["I hate rain"]
    assert homarus.json("review", "--agent", "wechat") == []


def test_an_agent_that_does_not_exist_is_an_invalid_answer(homarus, home, model):
    model.learner = learner({HYPE: {"kind": "rule", "tell": ["../elsewhere"]}})
    assert "no agent of the team" in homarus.say(f"From now on: {HYPE}").output
    assert home.agents() == ["main", "scout", "wechat"]
