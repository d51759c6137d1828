"""From the first correction on, a rule holds and stays out of the way."""

import asyncio
import json
from datetime import timedelta

import pytest
import time_machine
from fakes.learner import learner
from fakes.model import call, text_of

from homarus import Agent
from homarus.agent.events import Screen
from homarus.store import clock


@pytest.mark.parametrize(
    ("said", "stops"),
    [
        ("no, don't run pytest directly, use make test", True),
        ("Never run pytest", True),
        ("Don't run pytest", False),
        ("Don't run pytest for now, use make test", False),
    ],
)
def test_with_no_model_a_general_correction_holds_in_the_next_session(session, said, stops):
    session().say(said)
    assert session().stops("pytest tests/") == stops
    assert not session().stops("make test")


def test_an_enforced_lesson_is_listed_lasts_and_can_be_retired(homarus):
    lesson = homarus.json("correct", "Never run git stash")["id"]
    assert lesson in homarus("rules", "list").stdout
    with time_machine.travel(clock.now() + timedelta(days=200)):
        homarus("dream")
        assert homarus.json("review") == [] and homarus.denies("git stash")
    assert [row["caught"] for row in homarus.json("report")["enforced_lessons"]] == [1]
    homarus("rules", "retire", lesson)
    assert not homarus.denies("git stash")


def test_a_lesson_against_a_rule_is_put_to_the_owner(homarus):
    homarus("rules", "add", "Reply in Chinese")
    told = homarus("correct", "Reply in English").stderr
    assert "waits in review" in told and "Enforced" not in told
    homarus("rules", "check", stdin="今天天气很好")
    homarus("review", "accept", homarus.proposal()["id"])
    homarus("rules", "check", stdin="今天天气很好", ok=False)


def test_of_two_opposite_rules_the_list_says_which_is_not_enforced(homarus):
    homarus("rules", "add", "Use pnpm, not npm. Commit the lockfile.")
    assert "waits in review" in homarus("rules", "add", "Use npm, not pnpm").stderr
    assert [rule["overruled"] for rule in homarus.json("rules", "list")] == [
        ["forbid-command=npm"],
        [],
    ]
    assert "not enforced" in homarus("rules", "list").stdout
    assert homarus.denies("pnpm i") and not homarus.denies("npm i")


def test_a_blocked_call_is_allowed_once_and_twice_sends_its_check_to_review(
    homarus, project_rule, session
):
    project_rule("Never run git stash")
    client = session()
    assert "blocked anything" in homarus("rules", "allow", ok=False).stderr
    assert client.stops("git stash")
    assert "git stash" in json.dumps(client.say("allow once"))
    assert client.stops("git stash clear") and not client.stops("git stash")
    assert client.stops("git stash") and homarus.json("review") == []
    homarus("rules", "allow")
    assert not client.stops("git stash")
    homarus("review", "accept", homarus.proposal("overridden")["id"])
    assert not client.stops("git stash") and homarus.rules() == ["Never run git stash"]


def test_an_allowance_lapses(homarus):
    homarus("rules", "add", "Never run git stash")
    homarus.denies("git stash")
    homarus("rules", "allow")
    with time_machine.travel(clock.now() + timedelta(hours=2)):
        assert homarus.denies("git stash")


@pytest.mark.parametrize("verdict", ["yes", "no"])
def test_the_owner_is_asked_only_when_the_model_insists(homarus, model, scratch, verdict):
    homarus("rules", "add", "Don't edit a.txt")
    questions = []

    async def approve(approval):
        questions.append(approval.question)
        return verdict

    model.script(*(call("write_file", path="a.txt", content="x") for _ in range(2)), "Done.")
    asyncio.run(Agent().conversation().send("Go", Screen(approve=approve)))
    assert len(questions) == 1 and "Don't edit a.txt" in questions[0]
    assert (scratch / "a.txt").exists() == (verdict == "yes")
    (row,) = homarus.json("report")["rules"]
    assert (row["caught"], row["mended"]) == (1, verdict == "no")


def test_once_twice_sends_the_check_to_review(homarus, model):
    homarus("rules", "add", "No emoji")
    model.default = "Hi 😀"
    homarus.say("/once hi", "/once hello")
    assert "No emoji" in homarus.proposal("overridden")["summary"]


def test_a_draft_that_is_delivered_by_file_is_checked(homarus, model, scratch):
    homarus("rules", "add", "不要用“炸裂”")
    drafts = (call("write_file", path="a.md", content=text) for text in ("很炸裂", "很好"))
    model.script(*drafts, "写好了。")
    assert Agent().ask("写一篇").notes["caught"] == ["不要用“炸裂”"]
    assert (scratch / "a.md").read_text() == "很好"


def test_a_subagent_is_held_too_and_its_edits_count_for_its_parent(homarus, model, home, scratch):
    homarus("rules", "add", "Don't edit a.txt")
    homarus("rules", "add", "Run `true` before committing")
    writes = (call("write_file", path=name, content="x") for name in ("a.txt", "b.txt"))
    model.script(
        call("spawn", task="Write"), *writes, "Written.", call("shell", command="git commit")
    )
    Agent().ask("Go")
    assert [path.name for path in scratch.iterdir()] == ["b.txt"]
    assert "without running `true`" in model.chats[-1]["messages"][-1]["content"]


@pytest.mark.parametrize(
    ("rule", "draft"),
    [
        ("No emoji", "| nuts | ❌ |\n|---|---|\n| milk | ✅ |"),
        ("No emoji", "You hold A♠ K♥"),
        ("No emoji", "I ❤️ Paris"),
        ("No emoji", "The one you want is 🎉"),
        ("No emoji", "In that zodiac you are 🐶"),
        ("No emoji", "Heat: 🌶️🌶️🌶️"),
        ("No bullet points", "120\n- 45\n+ 10"),
        ("No bullet points", "3. Restart it"),
        ("No headings", "# of users: 40"),
    ],
)
def test_a_repair_that_might_change_the_meaning_is_left_to_the_model(homarus, model, rule, draft):
    homarus("rules", "add", rule)
    model.script(draft, "In words.")
    answer = Agent().ask("hi")
    assert (answer.text, answer.notes["drafts"]) == ("In words.", [draft])
    model.default = draft
    answer = Agent().ask("hi")
    assert answer.text.startswith(f"{draft}\n\n[Notice")
    assert answer.notes["broken"] == [rule] and "caught" not in answer.notes
    (row,) = homarus.json("report")["rules"]
    assert (row["caught"], row["mended"], row["got_past"]) == (2, 1, 1)


def test_a_check_after_each_edit_is_no_loop(model, home):
    home.config.set("tools", "allow_commands", ["true"])
    for number in range(4):
        model.script(
            call("write_file", path="a.py", content=str(number)), call("shell", command="true")
        )
    model.script("Done.")
    assert Agent().ask("Go").text == "Done."


def test_a_rule_for_judgement_is_sent_again_at_its_moment(project_rule, session):
    project_rule("Make migrations reversible", "remind @in=migrations/")
    project_rule("Say why", "remind @before=git commit")
    client = session()
    assert client.before(("src/a.py", "x")) == client.before("ls migrations") == {}
    told = client.before(("migrations/1.sql", "x"))
    assert "reversible" in told["additionalContext"] and "permissionDecision" not in told
    assert client.before(("migrations/2.sql", "x")) == {}
    assert "Say why" in client.before("git commit -m x")["additionalContext"]
    client.say("Another one")
    assert client.before(("migrations/2.sql", "x"))


def test_reading_a_file_brings_its_rule_to_our_own_agent(homarus, model, scratch):
    homarus("rules", "add", "Keep its tone dry", "--check", "remind @in=*.md")
    (scratch / "a.md").write_text("x")
    model.script(call("read_file", path="a.md"))
    Agent().ask("Go")
    assert "Keep its tone dry" in model.chats[-1]["messages"][-1]["content"]


def test_once_one_is_broken_all_are_reviewed_in_one_call_with_the_changes(homarus, model, scratch):
    for rule in ("Name things plainly", "Lead with the answer", "Never run npm"):
        homarus("rules", "add", rule)
    reviews = []

    def judge(request):
        reviews.append(question := json.loads(request["messages"][-1]["content"]))
        return {
            "broken": [{"rule": 1, "how": "x says nothing"}]
            * (question["steps"][-1]["content"] == "x")
        }

    model.learner = learner({}, judge)
    assert Agent().ask("hi").text == "OK." and not reviews
    homarus("correct", "Lead with the answer")
    model.script(call("write_file", path="a", content="x"), "Done.")
    model.script(call("write_file", path="a", content="total"), "Renamed.")
    assert Agent().ask("Go").text == "Renamed." and (scratch / "a").read_text() == "total"
    assert [rule["text"] for rule in reviews[0]["rules"]] == homarus.rules()[:2]
    assert "x says nothing" in text_of(model.chats[-1])


def test_a_coding_clients_model_is_asked_to_review_once(homarus, project_rule, session):
    project_rule("Name things plainly")
    project_rule("Lead with the answer")
    client = session()
    assert not client.stop()
    homarus("correct", "Lead with the answer", "--project", ".")
    client.say("Go on")
    reason = client.stop()
    assert "Name things plainly" in reason and "Lead with the answer" in reason
    assert not client.stop(again=True)


def test_a_rule_over_the_budget_is_recalled_when_it_bears_on_the_message(homarus, home):
    home.config.set("lessons", "hot_tokens", 20)
    for rule in (
        "Price every recipe in euros",
        "Answer calmly and keep to the point, at all times of day",
    ):
        homarus("rules", "add", rule)
    assert "euros" not in homarus.prompt("What is a lobster?")
    assert "euros" in homarus.prompt("Find me a recipe")


def test_forget_reaches_the_recorded_steps(homarus, session, home):
    homarus("remember", "The vault code is zebrafinch")
    session().did("echo zebrafinch", ("a.txt", "zebrafinch"))
    homarus("forget", "zebrafinch", "--yes")
    assert not [
        path for path in home.root.glob("state.sqlite*") if b"zebrafinch" in path.read_bytes()
    ]


def test_once_works_through_a_hook_for_that_turn(project_rule, session):
    project_rule("Never run git stash")
    client = session()
    client.say("/once put my changes aside")
    assert not client.stops("git stash")
    client.say("Go on")
    assert client.stops("git stash")
