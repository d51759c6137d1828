import pytest
from fakes.learner import learner, reading_of


def test_a_known_fact_takes_a_new_topic_and_last_day(homarus):
    homarus("remember", "I like tea")
    assert "until 2099-05-01" in homarus("remember", "I like tea", "--until", "2099-05-01").stderr
    homarus("remember", "I like tea", "--topic", "Drinks")
    assert homarus.json("export") == {"Drinks": ["I like tea (until 2099-05-01)"]}


def test_a_fact_is_replaced_by_its_id_and_keeps_it(homarus):
    fact_id = homarus.json("remember", "I live in Beijing")["id"]
    assert (
        "was: I live in Beijing"
        in homarus.say(f"/remember I live in Xi'an --replaces {fact_id}").stderr
    )
    assert (homarus.facts(), homarus.json("why", fact_id)["current"]) == (["I live in Xi'an"], True)
    assert "no fact 'f-0'" in homarus("remember", "Anything", "--replaces", "f-0", ok=False).stderr


def test_an_edit_keeps_the_last_day_the_indent_and_the_owners_comment(homarus, workspace):
    fact_id = homarus.json("remember", "I am in Oslo", "--until", "2099-03-07")["id"]
    path = workspace.root / "MEMORY.md"
    path.write_text(
        path.read_text().replace("- I am in Oslo", "- Trips\n  * I am in Oslo <!-- ask Ann -->")
    )
    homarus("remember", "I am in Bergen", "--replaces", fact_id)
    assert homarus.facts() == ["Trips", "I am in Bergen (until 2099-03-07)"]
    assert "\n  * I am in Bergen <!-- ask Ann --> <!-- id:" in path.read_text()


@pytest.mark.parametrize("typed", [True, False])
def test_undoing_what_was_edited_since_keeps_one_version_and_says_so(homarus, workspace, typed):
    path = workspace.root / "MEMORY.md"
    if typed:
        path.write_text("# Memory\n\n- I keep one hive\n- I row\n")
    else:
        homarus("remember", "I keep one hive")
        homarus("remember", "I row")
    original, fact_id = path.read_text(), homarus.json("recall", "hive")[0]["id"]
    first, second = (
        homarus.json("remember", f"I keep {hives} hives", "--replaces", fact_id)["change"]
        for hives in ("two", "six")
    )
    assert "“I keep six hives” stays" in homarus("undo", first).stderr
    assert homarus.facts() == ["I keep six hives", "I row"]
    assert "stays" not in homarus("undo", second).stderr
    assert path.read_text() == original


def test_each_project_keeps_its_own_facts(homarus, model, enter):
    said = {
        "billing": "deploys go out on Tuesdays, to staging at bill.example",
        "gateway": "deploys for this service go out on Thursdays",
    }
    model.learner = learner({text: {"scope": "project"} for text in said.values()})
    for project, text in said.items():
        enter(project)
        assert f"[project:{project}]" in homarus.say(f"Remember: {text}").stderr
    assert reading_of(model.questions[-2])["known"] == []
    sent = homarus.prompt("When do deploys go out, and where is staging?")
    assert ("Thursdays" in sent, "Tuesdays" in sent, "bill.example" in sent) == (True, False, False)
    assert "Tuesdays" in homarus.prompt("When do deploys of billing go out?")
    assert homarus.facts() == list(said.values())


def test_a_projects_facts_reach_its_coding_sessions_alone(homarus, enter, monkeypatch):
    monkeypatch.setattr("homarus.store.processes.spawn", lambda *_: None)
    homarus("remember", "Staging is at bill.example", "--project", "billing")
    for project, is_told in (("billing", True), ("gateway", False)):
        enter(project)
        for event in ("SessionStart", "UserPromptSubmit"):
            told = homarus.hook(event, session_id=project, prompt="Where is staging?")
            assert ("bill.example" in str(told)) == is_told


def test_a_global_fact_reaches_every_agent_and_can_be_traced_and_erased(homarus):
    homarus("agents", "add", "writer")
    shared = homarus.json("remember", "My name is Quintessa", "--global")["id"]
    homarus("remember", "I keep bees")
    sent = homarus.prompt("hi", "--agent", "writer")
    assert ("Quintessa" in sent, "bees" in sent) == (True, False)
    assert homarus.json("recall", "Quintessa", "--agent", "writer")[0]["id"] == shared
    assert homarus.json("why", shared, "--agent", "writer")["evidence"][0]["event"] == "added"
    assert homarus.rules() == []
    homarus("forget", shared, "--yes")
    assert homarus.facts("--agent", "writer") == []


def test_hand_written_lines_keep_their_labels(homarus, workspace):
    (workspace.root / "MEMORY.md").write_text(
        "## 家人\n- 妻子：\n  - 生日 5月3日\n- 儿子\n  - 生日 6月1日\n\n"
        "Allergies:\n- penicillin\n\n"
        "- Blood type: (O negative)\n- [ ] renew passport\n- **Name:** (your name)\n"
    )
    assert sorted(homarus.facts()) == sorted(
        [
            "妻子： 生日 5月3日",
            "儿子",
            "儿子: 生日 6月1日",
            "Allergies: penicillin",
            "Blood type: (O negative)",
            "[ ] renew passport",
        ]
    )
