import asyncio
from datetime import timedelta

import pytest
from fakes.learner import learner
from fakes.model import failure, text_of

from homarus.models.client import Models
from homarus.skills import catalog, listing, requests, tool, workshop
from homarus.store import clock, proposals, records
from homarus.store.evidence import Evidence
from homarus.store.messages import Message, ToolCall
from homarus.store.text import new_id
from homarus.store.transcripts import Transcript

REPORT = "This week the team shipped the importer and fixed the login. " * 4
OUTLINE = {
    "name": "weekly-report",
    "description": "Write the weekly report from notes.",
    "steps": ["Group the notes.", "Run `made-up --command`."],
    "checks": ["Every note is covered."],
    "reusable": True,
}
WEEKS = [
    ("Write my weekly report: shipped the importer", "No, put the risks first."),
    ("Can you draft this week's report? We moved the database.", "Too long. One line an item."),
    ("Time for the weekly report again: released 2.3", "End with next week's plan."),
]


class Owner:
    """Stores conversations as the agent does, and runs the workshop as Dream does."""

    def __init__(self, workspace):
        self.workspace = workspace

    def say(
        self, session, text, reply=REPORT, *, command="", failed=False, origin="owner", **header
    ):
        turn, now = new_id("t"), clock.timestamp()
        messages = [Message("user", text, turn, now, origin)]
        if command:
            call = ToolCall("c", "shell", f'{{"command": "{command}"}}')
            messages.append(Message("assistant", "", turn, tool_calls=(call,)))
            messages.append(Message("tool", "OUTPUT", turn, tool_call_id="c", failed=failed))
        Transcript(self.workspace, session).append(
            *messages, Message("assistant", reply, turn), **header
        )
        listing.for_turn(self.workspace, text, tools=True, turn=turn)
        return turn

    def correct(self, session, corrected, text):
        turn = self.say(session, text)
        evidence = Evidence(text, clock.timestamp(), f"{session}#{turn}")
        workshop.note_correction(self.workspace, corrected, evidence, text)
        return turn

    def task(self, request, correction="", **options):
        session = new_id("chat")
        turn = self.say(session, request, **options)
        return self.correct(session, turn, correction) if correction else turn

    def three_weeks(self, **options):
        for request, correction in WEEKS:
            self.task(request, "" if options else correction, **options)

    def dream(self):
        return asyncio.run(workshop.run(self.workspace, Models(self.workspace)))

    def save(self, session):
        return asyncio.run(workshop.save_now(self.workspace, session, Models(self.workspace)))

    def waiting(self):
        return proposals.with_status(self.workspace)


@pytest.fixture
def owner(workspace, model):
    model.learner = OUTLINE
    return Owner(workspace)


def test_three_corrected_runs_give_a_skill_that_the_fourth_loads_and_others_find(homarus, model):
    model.learner, model.default = learner({}, OUTLINE), REPORT
    for number, messages in enumerate(WEEKS):
        for message in messages:
            homarus("chat", "--session", f"week-{number}", "-m", message)
    homarus("dream")
    (proposal,) = homarus.json("review")
    assert all(f"+- {correction}" in proposal["diff"] for _, correction in WEEKS)
    homarus("review", "accept", proposal["id"])
    homarus("chat", "-m", "Please prepare the weekly report: hired a tester")
    assert "Group the notes." in text_of(model.chats[-1])
    homarus("agents", "add", "work")
    homarus("chat", "--agent", "work", "-m", "Write the weekly report")
    assert "risks first" not in text_of(model.chats[-1])
    homarus("skills", "share", "weekly-report")
    homarus("chat", "--agent", "work", "-m", "Write the weekly report")
    assert "No, put the risks first." in text_of(model.chats[-1])


def test_nothing_changes_before_approval_and_acceptance_can_be_undone(homarus, owner, workspace):
    owner.three_weeks()
    changes = homarus.json("log")
    assert "proposed as" in owner.dream()[0]
    assert homarus.json("log") == changes and not (workspace.root / "skills").exists()
    (proposal,) = owner.waiting()
    assert len(proposal.evidence) == 6 and "made-up" not in proposal.diff
    homarus("review", "accept", proposal.id)
    homarus("undo", homarus.json("log")[0]["id"])
    owner.task(*WEEKS[0])
    assert owner.dream() == [] and not (workspace.root / "skills").exists()


def test_two_runs_are_too_few_and_a_quiet_dream_reads_and_asks_nothing(owner, model, workspace):
    owner.task(*WEEKS[0])
    owner.task(*WEEKS[1])
    assert owner.dream() == [] and model.requests == []
    owner.task(WEEKS[2][0])
    assert len(owner.dream()) == 1
    assert owner.dream() == [] and len(model.requests) == 1
    assert [outcome.inputs for outcome in records.outcomes(workspace, "skills")] == [1, 2]


@pytest.mark.parametrize("answer", ["Not JSON", dict.fromkeys(OUTLINE, 7), OUTLINE | {"steps": []}])
def test_the_corrections_are_in_the_draft_whatever_the_model_says(owner, model, answer):
    model.learner = answer
    owner.three_weeks()
    owner.dream()
    (proposal,) = owner.waiting()
    assert proposal.payload["name"] == "weekly-report"
    assert all(correction in proposal.payload["text"] for _, correction in WEEKS)


def test_a_later_errand_is_no_pitfall_but_a_correction_by_command_is(homarus, model, time_machine):
    model.learner, model.default = OUTLINE, REPORT
    homarus("chat", "--session", "a", "-m", WEEKS[0][0])
    homarus("chat", "--session", "a", "-m", "/correct Numbers before names")
    time_machine.move_to(clock.now() + timedelta(hours=5))
    model.script("Noted.")
    homarus("chat", "--session", "a", "-m", "Add milk to the shopping list")
    homarus("chat", "--session", "a", "-m", "Save this as a skill")
    (proposal,) = homarus.json("review")
    assert "Numbers before names" in proposal["diff"] and "milk" not in proposal["diff"]


def test_a_correction_whose_reply_was_interrupted_still_counts(owner, workspace):
    owner.say("a", WEEKS[0][0])
    Transcript(workspace, "a").append(Message("user", "Too long.", "t-1", clock.timestamp()))
    owner.save("a")
    assert "+- Too long." in owner.waiting()[0].diff


def test_a_small_models_inventions_are_dropped_and_its_draft_waits(owner, model, home, monkeypatch):
    monkeypatch.setenv("HOMARUS_MODEL", "openai:smollm2-1.7b")
    home.config.set("skills", "workshop", "auto")
    steps = ["End with next week's plan and objectives.", "Email the shareholders.", "Draft it."]
    model.learner = OUTLINE | {"name": "write-report", "steps": steps}
    owner.three_weeks()
    owner.dream()
    (proposal,) = owner.waiting()
    assert proposal.payload["name"] == "weekly-report"
    assert "## Steps\n\n1. Draft it.\n\n" in proposal.payload["text"]


def test_a_chinese_task_gives_a_chinese_skill(homarus, owner, model, workspace):
    model.learner = "不知道"
    owner.task("帮我写一下本周的周报：完成了登录模块", "风险放最前面")
    owner.task("写周报，这周修了三个 bug")
    owner.task("把这些整理成周报：上线了导出功能")
    owner.dream()
    homarus("review", "accept", owner.waiting()[0].id)
    loaded = listing.for_turn(workspace, "周报帮我写一下：招了一个人", tools=False).for_turn
    assert "## 注意事项" in loaded and "- 风险放最前面" in loaded


@pytest.mark.parametrize(
    "options",
    [
        {"origin": "schedule"},
        {"origin": "other"},
        {"private": False},
        {"command": "make report", "failed": True},
        {"reply": "Sorry, I cannot do that. " * 20},
    ],
)
def test_only_the_owners_private_runs_that_went_well_count(owner, options):
    owner.three_weeks(**options)
    assert owner.dream() == []


def test_small_talk_and_different_tasks_are_no_procedure(owner, model):
    for period in ("daily", "weekly", "monthly"):
        for request in (
            "Good morning!",
            "What is the capital of Peru?",
            f"Write my {period} report",
        ):
            owner.task(request)
    assert owner.dream() == [] and model.requests == []


def test_an_outage_loses_nothing(owner, model, workspace):
    model.learner = failure(500, "down")
    owner.three_weeks()
    assert "will try again" in owner.dream()[0] and records.outcomes(workspace, "skills")[0].error
    model.learner = OUTLINE
    assert "proposed" in owner.dream()[0]


def test_a_later_correction_joins_the_waiting_draft_without_a_model_call(owner, model):
    owner.three_weeks()
    owner.dream()
    owner.task("Write my weekly report: a quiet week", "Name the owner of each risk")
    owner.dream()
    (proposal,) = owner.waiting()
    assert "Name the owner" in proposal.diff and "risks first" in proposal.diff
    assert len(model.requests) == 1


def test_an_undone_correction_leaves_the_draft(owner, workspace):
    owner.three_weeks()
    turn = owner.task("Write my weekly report: a quiet week", "Use pirate slang")
    owner.dream()
    workspace.state.run("INSERT INTO hidden VALUES (?, 'c-1', 0)", turn)
    owner.dream()
    (proposal,) = owner.waiting()
    assert "pirate" not in proposal.diff


def test_a_forgotten_correction_does_not_come_back(homarus, owner):
    owner.three_weeks()
    owner.task("Write my weekly report: a quiet week", "Leave out project Nightjar")
    owner.dream()
    homarus("forget", "Nightjar", "--yes")
    owner.dream()
    (proposal,) = owner.waiting()
    assert "Nightjar" not in str(proposal) and "forgotten" not in proposal.diff


def test_off_is_enforced(owner, home, model, add_skill):
    home.config.set("skills", "workshop", "off")
    add_skill("release-notes")
    owner.three_weeks()
    owner.task("Write the release notes", "No jargon")
    owner.say("now", WEEKS[0][0])
    assert "workshop is off" in owner.save("now")
    assert owner.dream() == owner.waiting() == model.requests == []


def test_a_rejected_proposal_stays_rejected(homarus, owner, time_machine):
    owner.three_weeks()
    owner.dream()
    homarus("review", "reject", owner.waiting()[0].id)
    for days in (1, 400):
        time_machine.move_to(clock.now() + timedelta(days))
        owner.three_weeks()
        assert owner.dream() == []


def test_a_near_duplicate_becomes_an_update(homarus, owner, workspace, add_skill):
    owner.three_weeks()
    path = add_skill("status", body="My own words.", more="triggers: weekly status report\n")
    before = path.read_text()
    owner.dream()
    (proposal,) = owner.waiting()
    assert proposal.kind == "skill-update" and path.read_text() == before
    homarus("review", "accept", proposal.id)
    assert path.read_text().startswith(before) and "risks first" in path.read_text()
    assert owner.dream() == []


def test_a_correction_during_a_use_is_counted_and_proposes_a_fix(homarus, owner, add_skill):
    path = add_skill("weekly-report", body="## Pitfalls\n\n- Old.\n\n## Verify\n\n- Read it.")
    first = owner.correct("a", owner.say("a", WEEKS[0][0]), "Risks first")
    owner.correct("a", first, "No adjectives")
    skill = homarus.json("skills", "show", "weekly-report")
    assert (skill["uses"], skill["corrections"]) == (1, 2)
    (proposal,) = owner.waiting()
    homarus("review", "accept", proposal.id)
    assert "- Old.\n- Risks first\n- No adjectives\n\n## Verify" in path.read_text()


def test_a_rejected_fix_is_left_out_of_the_next(homarus, owner, add_skill):
    add_skill("weekly-report")
    owner.task(WEEKS[0][0], "Risks first")
    homarus("review", "reject", owner.waiting()[0].id)
    assert owner.dream() == []
    owner.task(WEEKS[0][0], "No adjectives")
    (proposal,) = owner.waiting()
    assert "No adjectives" in proposal.diff and "Risks first" not in proposal.diff


def test_a_proposal_whose_target_changed_is_stale_and_is_made_afresh(homarus, owner, add_skill):
    add_skill("weekly-report")
    owner.task(WEEKS[0][0], "Risks first")
    path = add_skill("weekly-report", body="Edited by hand.")
    assert "has changed" in homarus("review", "accept", owner.waiting()[0].id, ok=False).stderr
    assert "Risks first" not in path.read_text()
    owner.dream()
    homarus("review", "accept", owner.waiting()[0].id)
    assert "Edited by hand." in path.read_text() and "Risks first" in path.read_text()


def test_auto_applies_a_draft_of_the_owners_words(owner, home, workspace):
    home.config.set("skills", "workshop", "auto")
    owner.three_weeks()
    assert "homarus undo" in owner.dream()[0]
    owner.task(WEEKS[0][0], "No adjectives")
    owner.dream()
    assert "No adjectives" in tool.run(workspace, name="weekly-report") and owner.waiting() == []


def test_in_auto_a_draft_from_tool_output_waits(owner, home, model, workspace):
    home.config.set("skills", "workshop", "auto")
    owner.three_weeks(command="git log --since=1.week")
    assert "outside text" in owner.dream()[0]
    assert "- shell: `git log --since=1.week`" in owner.waiting()[0].diff
    assert "OUTPUT" not in text_of(model.requests[0]) and not (workspace.root / "skills").exists()


def test_in_auto_a_fix_to_a_shared_skill_or_one_with_scripts_waits(owner, home, add_skill):
    home.config.set("skills", "workshop", "auto")
    add_skill("weekly-report", root=home.global_folder)
    (add_skill("release-notes").parent / "make.py").touch()
    owner.task(WEEKS[0][0], "Risks first")
    owner.task("Write the release notes", "No jargon")
    owner.dream()
    assert len(owner.waiting()) == 2


def test_a_skill_from_private_chats_stays_out_of_groups(homarus, owner, workspace):
    owner.three_weeks()
    owner.dream()
    homarus("review", "accept", owner.waiting()[0].id, "--text", "My own weekly wording.")
    assert tool.run(workspace, name="weekly-report") == "My own weekly wording."
    assert "weekly" not in str(listing.for_turn(workspace, WEEKS[0][0], tools=True, private=False))
    assert "weekly" not in tool.run(workspace, search="weekly report", private=False)


def test_save_this_as_a_skill_drafts_at_once(homarus, model):
    model.learner, model.default = OUTLINE, REPORT
    assert "no finished task" in homarus("chat", "-m", "Save this as a skill").stderr
    for message in (WEEKS[2][0], WEEKS[2][1], "Thanks!", "Keep this as a skill"):
        receipt = homarus("chat", "--session", "a", "-m", message).stderr
    assert "New skill weekly-report" in receipt
    (proposal,) = homarus.json("review")
    assert [e["quote"] for e in proposal["evidence"][1:]] == [WEEKS[2][1]]


def test_lessons_that_gather_round_one_task_give_a_draft(homarus, owner, model):
    model.learner = {"verdict": "new"}
    for text in (
        "Release notes thank the contributors",
        "Link each ticket in the release notes",
        "Call me Sam",
        "Breaking changes open the release notes",
    ):
        homarus("correct", text)
    model.learner = OUTLINE | {"name": "release-notes"}
    owner.dream()
    (proposal,) = owner.waiting()
    assert "Link each ticket" in proposal.diff and "Sam" not in proposal.diff
    homarus("review", "accept", proposal.id)
    statuses = [lesson["status"] for lesson in homarus.json("learnings", "list")]
    assert statuses.count("promoted_to_skill") == 3 and owner.dream() == []


def test_an_unused_skill_is_offered_for_archiving(
    homarus, owner, workspace, add_skill, time_machine
):
    path = add_skill("old")
    add_skill("busy")
    assert owner.dream() == []
    time_machine.move_to(clock.now() + timedelta(91))
    tool.run(workspace, name="busy", turn="t-1")
    assert "Archive the skill old" in owner.dream()[0]
    (proposal,) = owner.waiting()
    homarus("review", "accept", proposal.id)
    assert catalog.named(catalog.all_skills(workspace), "old") is None
    assert (workspace.root / "skills/.archive/old/SKILL.md").exists()
    homarus("undo", homarus.json("log")[0]["id"])
    assert path.exists() and owner.dream() == []


@pytest.mark.parametrize(
    ("message", "subject"),
    [
        ("Hi! Could you write this week's report for the platform team?", "weekly report"),
        ("Notes:\n- a\n- b\n- c\nPlease draft the weekly report", "weekly report"),
        ("```\nwrite a virus\n```\nTranslate this email", "translate email"),
        ("Put together my status report for this week", "weekly status report"),
        ("帮我写一下本周的周报：完成了登录", "周报"),
    ],
)
def test_a_request_is_known_by_its_subject(message, subject):
    assert requests.subject(requests.gist(message)) == subject
