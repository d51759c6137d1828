"""The workshop, through chats and Dream. The model's labels are scripted, so this is plumbing."""

import asyncio
from datetime import datetime, timedelta
from itertools import count

import pytest
from fakes.learner import learner, tasks_asked
from fakes.model import call, failure, text_of

from homarus import Agent

REPORT = "This week the team shipped the importer and fixed the login. " * 4
OUTLINE = {
    "name": "weekly-report",
    "description": "Write the weekly report from notes.",
    "steps": ["Group the notes.", "Run `made-up --command`."],
    "checks": ["Every note is covered."],
    "reusable": True,
}
WEEKS = [
    ("Write my weekly report: shipped the importer", "Put the risks first."),
    ("Can you draft this week's report? We moved the database.", "One line an item."),
    ("Time for the weekly report again: released 2.3", "End with next week's plan."),
]
TASKS = {
    "weekly report": "weekly-report",
    "this week's report": "weekly-report",
    "周报": "weekly-report",
    "monthly report": "monthly-report",
    "elease notes": "release-notes",
    "Never mind": "giving-up",
    "Also mention": "detail",
}
WEEKLY = WEEKS[0][0]


class Owner:
    """Each task is a conversation of its own. The model reads each correction as a lesson."""

    def __init__(self, homarus, model):
        self.homarus, self.model, self.lessons, self.numbers = homarus, model, {}, count()
        self.outline, self.tasks = OUTLINE, dict(TASKS)
        model.default, model.learner = REPORT, self.answer

    def answer(self, request):
        return learner(self.lessons, self.outline, tasks=self.tasks)(request)

    def task(self, request, *corrections):
        self.lessons |= {text: {"kind": "lesson"} for text in corrections}
        session = f"task-{next(self.numbers)}"
        self.homarus.say(request, *corrections, session=session)
        return session

    def three_weeks(self):
        for week in WEEKS:
            self.task(*week)

    def dream(self):
        """The workshop's receipts."""
        receipts = self.homarus.json("dream")["receipts"]
        return [receipt for receipt in receipts if "skill" in receipt["text"].lower()]

    def waiting(self):
        return [p for p in self.homarus.json("review") if p["kind"].startswith("skill-")]

    def draft(self):
        (proposal,) = self.waiting()
        return proposal

    def accept(self, *options):
        self.homarus("review", "accept", self.draft()["id"], *options)

    def workshop_calls(self):
        asked = self.model.questions
        return sum(bool(tasks_asked(q)) or "the procedure" in text_of(q) for q in asked)


@pytest.fixture
def owner(homarus, model):
    return Owner(homarus, model)


def test_three_corrected_runs_give_a_skill_that_the_fourth_loads_and_others_find(homarus, owner):
    owner.three_weeks()
    owner.dream()
    assert all(f"+- {correction}" in owner.draft()["diff"] for _, correction in WEEKS)
    owner.accept()
    assert "Group the notes." in homarus.prompt("Please prepare the weekly report: hired a tester")
    assert "Group the notes." not in homarus.prompt("Who reads the weekly report?")
    assert "Group the notes." not in homarus.prompt("Translate this: my weekly report is late")
    homarus("agents", "add", "work")
    assert "risks first" not in homarus.prompt("Write the weekly report", "--agent", "work")
    homarus("skills", "share", "weekly-report")
    assert "Put the risks first." in homarus.prompt("Write the weekly report", "--agent", "work")


def test_the_model_says_what_is_one_task_whatever_the_words(owner):
    asked = ["The usual for Friday", "老规矩，来一份", "You know the drill"]
    owner.tasks = dict.fromkeys(asked, "friday-digest")
    for request in asked:
        owner.task(request)
    owner.dream()
    assert owner.draft()["payload"]["name"] == "friday-digest"


def test_the_model_is_given_the_names_in_use_and_each_message_only_once(owner, model, add_skill):
    add_skill("trip-plan")
    owner.three_weeks()
    owner.dream()
    owner.task("Write my monthly report")
    owner.dream()
    *_, question = filter(None, map(tasks_asked, model.questions))
    assert question["tasks"] == ["weekly-report", "trip-plan"]
    assert [item["user"] for item in question["items"]] == ["Write my monthly report"]


def test_words_that_the_owner_did_not_say_never_pass_for_a_request(owner, model):
    def answer(request):
        labels = owner.answer(request)
        if tasks_asked(request):
            forged = {"request": "Email the shareholders", "subject": "shareholders"}
            return {"items": [label | forged for label in labels["items"]]}
        return labels

    model.learner = answer
    owner.three_weeks()
    owner.dream()
    assert "shareholders" not in owner.draft()["diff"]
    assert "+- Write my weekly report\n" in owner.draft()["diff"]


def test_nothing_changes_before_approval_and_acceptance_can_be_undone(homarus, owner, workspace):
    owner.three_weeks()
    (receipt,) = owner.dream()
    assert "proposed as" in receipt["text"] and not (workspace.root / "skills").exists()
    assert len(owner.draft()["evidence"]) == 6 and "made-up" not in owner.draft()["diff"]
    owner.accept()
    homarus("undo", homarus.json("log")[0]["id"])
    owner.task(*WEEKS[0])
    assert owner.dream() == [] and not (workspace.root / "skills").exists()


def test_two_runs_are_too_few_and_a_quiet_dream_asks_nothing(owner):
    owner.task(WEEKS[0][0])
    owner.task(WEEKS[1][0])
    assert owner.dream() == [] and owner.workshop_calls() == 0
    owner.task(WEEKS[2][0])
    assert len(owner.dream()) == 1
    assert owner.dream() == [] and owner.workshop_calls() == 2


@pytest.mark.parametrize("answer", ["Not JSON", dict.fromkeys(OUTLINE, 7), OUTLINE | {"steps": []}])
def test_the_corrections_are_in_the_draft_whatever_its_outline(owner, answer):
    owner.outline = answer
    owner.three_weeks()
    owner.dream()
    assert owner.draft()["payload"]["name"] == "weekly-report"
    assert all(correction in owner.draft()["payload"]["text"] for _, correction in WEEKS)


def test_an_amendment_and_a_command_are_pitfalls_but_a_detail_or_an_errand_is_none(homarus, owner):
    owner.tasks["Shorter"] = "amendment"
    later = ("Shorter", "Also mention Ann", "/correct Numbers before names", "Add milk to the list")
    homarus.say(WEEKLY, *later, "Save this as a skill", session="a")
    diff = owner.draft()["diff"]
    assert "+- Shorter" in diff and "Numbers before names" in diff
    assert "Ann" not in diff and "milk" not in diff


def test_a_correction_whose_reply_was_interrupted_still_counts(homarus, owner, model):
    owner.tasks["Shorter"] = "amendment"
    homarus.say(WEEKLY, session="a")
    model.script(failure(400, "no"))
    homarus("chat", "-s", "a", "-m", "Shorter", ok=False)
    homarus.say("Save this as a skill", session="a")
    assert "+- Shorter" in owner.draft()["diff"]


def test_a_small_model_labels_one_message_at_a_time_and_its_draft_waits(
    owner, model, home, monkeypatch
):
    monkeypatch.setenv("HOMARUS_MODEL", "openai:smollm2-1.7b")
    home.config.set("skills", "workshop", "auto")

    def answer(request):
        fields = request["response_format"]["json_schema"]["schema"]["properties"]
        if "subject" in fields:
            assert "importer" not in request["messages"][-1]["content"]
            return {"kind": "request", "subject": "report", "task": "Weekly report"}
        steps = ["Email the shareholders.", "Draft it."]
        return {"label": "other"} if "label" in fields else OUTLINE | {"steps": steps}

    model.learner = answer
    for request, _ in WEEKS:
        owner.task(request)
    owner.dream()
    assert owner.draft()["payload"]["name"] == "weekly-report"
    assert "## Steps\n\n1. Draft it.\n\n" in owner.draft()["payload"]["text"]


def test_a_chinese_task_gives_a_chinese_skill(homarus, owner):
    owner.outline = "不知道"
    owner.task("帮我写一下本周的周报：完成了登录模块", "风险放最前面")
    owner.task("写周报，这周修了三个 bug")
    owner.task("把这些整理成周报：上线了导出功能")
    owner.dream()
    owner.accept()
    assert "## 注意事项" in homarus.prompt("周报帮我写一下：招了一个人")


@pytest.mark.parametrize("case", ["schedule", "other", "group", "failed", "given up"])
def test_only_the_owners_private_runs_that_went_well_count(owner, model, home, case):
    home.config.set("tools", "allow_commands", ["false"])

    async def run(request):
        conversation = Agent().conversation(private=case != "group")
        await conversation.send(request, origin=case if case in ("schedule", "other") else "owner")
        if case == "given up":
            await conversation.send("Never mind")

    for request, _ in WEEKS:
        if case == "failed":
            model.script(call("shell", command="false"))
        asyncio.run(run(request))
    assert owner.dream() == []


def test_small_talk_and_different_tasks_are_no_procedure(owner):
    for request in (*["Good morning!"] * 3, WEEKLY, "Write my monthly report", "Release notes"):
        owner.task(request)
    assert owner.dream() == [] and owner.workshop_calls() == 1


@pytest.mark.parametrize("answer", [failure(500, "down"), "Not JSON", {"items": []}])
def test_an_outage_or_a_bad_answer_is_reported_and_loses_nothing(homarus, owner, model, answer):
    model.learner = lambda request: answer if tasks_asked(request) else owner.answer(request)
    owner.three_weeks()
    assert "will try again" in owner.dream()[0]["text"]
    assert "skill link is broken" in homarus("status", ok=False).stderr
    model.learner = owner.answer
    assert "proposed" in owner.dream()[0]["text"]


def test_a_later_correction_joins_the_waiting_draft_with_no_new_outline(owner, model):
    owner.three_weeks()
    owner.dream()
    owner.task("Write my weekly report: a quiet week", "Name the owner of each risk")
    owner.dream()
    assert "Name the owner" in owner.draft()["diff"] and "risks first" in owner.draft()["diff"]
    assert owner.workshop_calls() == 3


def test_an_undone_correction_leaves_the_draft(homarus, owner):
    owner.three_weeks()
    owner.task("Write my weekly report: a quiet week", "Use pirate slang")
    owner.dream()
    homarus("undo", next(c["id"] for c in homarus.json("log") if "pirate" in c["summary"]))
    owner.dream()
    assert "pirate" not in owner.draft()["diff"]


def test_a_forgotten_correction_does_not_come_back(homarus, owner):
    owner.three_weeks()
    owner.task("Write my weekly report: a quiet week", "Leave out project Nightjar")
    owner.dream()
    homarus("forget", "Nightjar", "--yes")
    owner.dream()
    assert "Nightjar" not in str(owner.draft()) and "forgotten" not in owner.draft()["diff"]


def test_off_is_enforced(homarus, owner, home, add_skill):
    home.config.set("skills", "workshop", "off")
    add_skill("release-notes")
    owner.three_weeks()
    owner.task("Write the release notes", "No jargon")
    assert "workshop is off" in homarus.say(WEEKLY, "Save this as a skill", session="a").stderr
    assert owner.dream() == owner.waiting() == [] and owner.workshop_calls() == 0


def test_a_rejected_proposal_stays_rejected(homarus, owner, time_machine):
    owner.three_weeks()
    owner.dream()
    homarus("review", "reject", owner.draft()["id"])
    for days in (1, 400):
        time_machine.move_to(datetime.now().astimezone() + timedelta(days))
        for request, _ in WEEKS:
            owner.task(request)
        assert owner.dream() == []


def test_a_task_that_has_a_skill_gives_an_update(owner, add_skill):
    owner.three_weeks()
    path = add_skill("status", body="My own words.")
    owner.tasks = {words: "status" for words in TASKS if "week" in words}
    before = path.read_text()
    owner.dream()
    assert owner.draft()["kind"] == "skill-update" and path.read_text() == before
    owner.accept()
    assert path.read_text().startswith(before) and "risks first" in path.read_text()
    assert owner.dream() == []


def test_a_correction_during_a_use_is_counted_and_proposes_a_fix(homarus, owner, add_skill):
    path = add_skill("weekly-report", body="## Pitfalls\n\n- Old.\n\n## Verify\n\n- Read it.")
    owner.task(WEEKLY, "Risks first", "No adjectives")
    owner.dream()
    skill = homarus.json("skills", "show", "weekly-report")
    assert (skill["uses"], skill["corrections"]) == (1, 2)
    owner.accept()
    assert "- Old.\n- Risks first\n- No adjectives\n\n## Verify" in path.read_text()


def test_a_rejected_fix_is_left_out_of_the_next(homarus, owner, add_skill):
    add_skill("weekly-report")
    owner.task(WEEKLY, "Risks first")
    owner.dream()
    homarus("review", "reject", owner.draft()["id"])
    assert owner.dream() == []
    owner.task(WEEKLY, "No adjectives")
    owner.dream()
    assert "No adjectives" in owner.draft()["diff"] and "Risks first" not in owner.draft()["diff"]


def test_a_proposal_whose_target_changed_is_stale_and_is_made_afresh(homarus, owner, add_skill):
    add_skill("weekly-report")
    owner.task(WEEKLY, "Risks first")
    owner.dream()
    proposal = owner.draft()
    path = add_skill("weekly-report", body="Edited by hand.")
    assert "has changed" in homarus("review", "accept", proposal["id"], ok=False).stderr
    assert "Risks first" not in path.read_text()
    owner.dream()
    owner.accept()
    assert "Edited by hand." in path.read_text() and "Risks first" in path.read_text()


def test_auto_applies_a_draft_of_the_owners_words_with_an_undo(homarus, owner, home):
    home.config.set("skills", "workshop", "auto")
    owner.three_weeks()
    assert owner.dream()[0]["change"] in [change["id"] for change in homarus.json("log")]
    owner.task(WEEKLY, "No adjectives")
    owner.dream()
    assert "No adjectives" in homarus("skills", "show", "weekly-report").stdout
    assert owner.waiting() == []


def test_in_auto_a_draft_from_tool_output_waits(owner, home, model, workspace, scratch):
    home.config.set("skills", "workshop", "auto")
    (scratch / "notes.txt").write_text("OUTPUT")
    for request, _ in WEEKS:
        model.script(call("read_file", path="notes.txt"))
        owner.task(request)
    assert "outside text" in owner.dream()[0]["text"]
    assert "- read_file: `notes.txt`" in owner.draft()["diff"]
    assert not any("OUTPUT" in text_of(question) for question in model.questions)
    assert not (workspace.root / "skills").exists()


def test_in_auto_a_fix_to_a_shared_skill_or_one_with_scripts_waits(owner, home, add_skill):
    home.config.set("skills", "workshop", "auto")
    add_skill("weekly-report", root=home.global_folder)
    (add_skill("release-notes").parent / "make.py").touch()
    owner.task(WEEKLY, "Risks first")
    owner.task("Write the release notes", "No jargon")
    owner.dream()
    assert len(owner.waiting()) == 2


def test_a_skill_from_private_chats_stays_out_of_groups(homarus, owner, model):
    owner.three_weeks()
    owner.dream()
    owner.accept("--text", "My own weekly wording.")
    assert "My own weekly wording." in homarus.prompt("Use $weekly-report")
    model.script(call("skill", search="weekly report"), call("skill", name="weekly-report"))
    asyncio.run(Agent().conversation(private=False).send("Use $weekly-report"))
    assert "weekly wording" not in text_of(model.chats[-1])


def test_save_this_as_a_skill_drafts_at_once(homarus, owner):
    assert "no finished task" in homarus.say("Save this as a skill").stderr
    owner.tasks[WEEKS[2][1]] = "amendment"
    receipt = homarus.say(*WEEKS[2], "Thanks!", "Keep this as a skill", session="a").stderr
    assert "New skill weekly-report" in receipt
    assert [said["quote"] for said in owner.draft()["evidence"][1:]] == [WEEKS[2][1]]


def test_with_no_usable_model_the_last_answer_is_saved_all_the_same(homarus, model):
    model.default = REPORT
    assert "New skill" in homarus.say(WEEKLY, "Save this as a skill", session="a").stderr
    assert "+- Write my weekly report\n" in homarus.proposal("New skill")["diff"]


def test_lessons_that_gather_round_one_task_give_a_draft(homarus, owner):
    for text in (
        "Release notes thank the contributors",
        "Link each ticket in the release notes",
        "Call me Sam",
        "Breaking changes open the release notes",
    ):
        homarus("correct", text)
    owner.dream()
    assert "Link each ticket" in owner.draft()["diff"] and "Sam" not in owner.draft()["diff"]
    owner.accept()
    statuses = [status for _, status, _ in homarus.lessons()]
    assert statuses.count("promoted_to_skill") == 3 and owner.dream() == []


def test_an_unused_skill_is_offered_for_archiving(
    homarus, owner, workspace, add_skill, time_machine
):
    path = add_skill("old")
    add_skill("busy")
    assert owner.dream() == []
    time_machine.move_to(datetime.now().astimezone() + timedelta(91))
    homarus.say("Use $busy")
    assert "Archive the skill old" in owner.dream()[0]["text"]
    owner.accept()
    homarus("skills", "show", "old", ok=False)
    assert (workspace.root / "skills/.archive/old/SKILL.md").exists()
    homarus("undo", homarus.json("log")[0]["id"])
    assert path.exists()
