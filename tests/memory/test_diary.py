"""The daily log as a diary of the work."""

import asyncio
import random
from datetime import date, timedelta

import pytest
import time_machine
from fakes.learner import learner, reading_of
from fakes.model import call, text_of

from homarus import Agent

TUESDAY, FRIDAY, NEXT_MONDAY = (f"2030-03-{day} 10:00" for day in ("05", "08", "11"))
DID, OPEN = "Drafted the Falcon launch plan and chose March", "Pick a venue"


@pytest.fixture
def worked(homarus, model):
    model.learner = learner({}, work={"launch plan": {"did": DID, "open": [OPEN]}})
    model.script(call("write_file", path="plan.md", content="Launch in March."), "Saved.")
    with time_machine.travel(TUESDAY):
        homarus.say("Draft the launch plan")
        homarus("dream")


@pytest.mark.parametrize(
    ("today", "question"),
    [
        (NEXT_MONDAY, "What did we do last Tuesday?"),
        (FRIDAY, "What did we do last Tuesday?"),
        (FRIDAY, "what did we get done on tuesday"),
        (FRIDAY, "What happened 3 days ago?"),
        (FRIDAY, "这周我们做了什么？"),
        (NEXT_MONDAY, "上周二我们做了什么？"),
        (NEXT_MONDAY, "上个礼拜都干了啥？"),
        (NEXT_MONDAY, "3月5号做了哪些事？"),
        (NEXT_MONDAY, "where were we?"),
        (NEXT_MONDAY, "我们做到哪了"),
    ],
)
def test_the_diary_answers_for_a_day_and_says_where_we_were(homarus, worked, today, question):
    with time_machine.travel(today):
        sent = homarus.prompt(question)
    assert all(sent.count(part) == 1 for part in (DID, OPEN, "plan.md"))


@pytest.mark.parametrize(
    "message", ["What did we do last Wednesday?", "下周二发文章", "hi", "Write a poem"]
)
def test_other_days_and_other_work_get_no_diary(homarus, worked, message):
    with time_machine.travel(NEXT_MONDAY):
        assert "diary" not in homarus.json("context", message)["sections"]


def test_the_command_and_the_models_tool_read_it(homarus, model, worked):
    with time_machine.travel(NEXT_MONDAY):
        assert [line["kind"] for line in homarus.json("diary", "last", "Tuesday")] == [
            "files",
            "done",
            "open",
        ]
        assert DID in homarus.say("/diary 2030-03-05").stdout
        assert "names no day" in homarus("diary", "sometime", ok=False).stderr
        model.script(call("recall", query="diary"), "Here.")
        homarus.say("Bring me up to speed on all of our recent work, please")
    assert OPEN in model.chats[-1]["messages"][-1]["content"]


def test_an_open_item_stays_open_until_a_later_turn_settles_it(homarus, model, worked):
    def settle(request):
        (item,) = reading_of(request)["open"]
        return {"turns": [{"turn": 1, "findings": [], "closes": [item["id"], "y-unknown"]}]}

    scripted = model.learner
    model.learner = lambda request: settle(request) if reading_of(request) else scripted(request)
    with time_machine.travel(FRIDAY):
        assert f"Open: {OPEN}" in homarus("diary").stdout
        homarus.say("We booked the old mill")
        homarus("dream")
        assert f"Open: {OPEN}" not in homarus("diary").stdout
        assert f"Settled: {OPEN}" in homarus("diary", "today").stdout


def test_unread_conversations_and_the_owners_own_notes_are_in_it(homarus, model, workspace):
    with time_machine.travel(TUESDAY):
        homarus.say("Compare three CRMs", "Add prices", "Now rank them", session="a")
    (workspace.root / "memory").mkdir(exist_ok=True)
    (workspace.root / "memory" / "2030-03-05.md").write_text(
        "# Tuesday\r\n\r\nCalled the bank\r\n", "utf-16"
    )
    with time_machine.travel(FRIDAY):
        said = [line["text"].split("Asked: ")[-1] for line in homarus.json("diary", "Tuesday")]
    assert said == ["Called the bank", "Compare three CRMs", "Now rank them"]


def test_undoing_a_lesson_leaves_the_rest_of_the_diary(homarus, model, worked):
    with time_machine.travel(TUESDAY):
        change = homarus.json("correct", "Keep plans short")["change"]
        homarus("undo", change)
        assert DID in homarus("diary").stdout


def test_a_forgotten_turn_leaves_no_line_in_other_words(homarus, model, workspace):
    secret = "I have a biopsy on Friday"
    model.learner = learner({secret: {}}, work={secret: {"did": "Talked over the hospital visit"}})
    homarus.say(f"Remember: {secret}")
    assert "hospital" in homarus("diary").stdout
    homarus("forget", secret, "--yes")
    shown = (homarus("log", change["id"]).stdout for change in homarus.json("log"))
    assert not any("hospital" in text for text in (*shown, homarus("diary").stdout))


def test_a_group_and_a_coding_client_are_not_shown_it(homarus, model, worked):

    with time_machine.travel(FRIDAY):
        asyncio.run(Agent().conversation("club", private=False).send("What did we do on Tuesday?"))
        told = homarus.hook(
            "UserPromptSubmit", prompt="What was the Falcon launch plan on Tuesday?"
        )
    assert DID not in text_of(model.chats[-1]) and DID not in str(told)


@pytest.mark.parametrize(
    ("when", "first", "last"),
    [
        ("the day before yesterday", 14, 14),
        ("大前天", 13, 13),
        ("上上周", -2, 3),
        ("the week before last", -2, 3),
        ("two weeks ago", -2, 3),
        ("last weekend", 9, 10),
        ("上周末", 9, 10),
        ("上个星期天", 10, 10),
        ("这周一", 11, 11),
        ("past 3 days", 13, 16),
        ("最近两天", 14, 16),
        ("since Thursday", 14, 16),
        ("2030-03-04 to 2030-03-07", 4, 7),
        ("3月4日到3月7日", 4, 7),
        ("last month", -2, 0),
        ("这个月", 1, 16),
    ],
)
def test_a_period_gives_just_its_days(homarus, workspace, when, first, last):
    def day(number):
        return str(date(2030, 2, 28) + timedelta(number))

    (workspace.root / "memory").mkdir()
    for number in range(-2, 20):
        (workspace.root / "memory" / f"{day(number)}.md").write_text("- Worked\n")
    with time_machine.travel("2030-03-16 10:00"):  # a Saturday
        found = [line["date"] for line in homarus.json("diary", when)]
    assert found == [day(number) for number in range(first, last + 1)]


def test_no_words_about_time_fail(homarus):
    words = "last next week month ago 999 0 几 十十 两 上 上个 周 天 月 前 最近"
    words += " to since 2月30日 9999-12-31"
    choose = random.Random(18)
    for _ in range(200):
        homarus("diary", choose.choice(("", " ")).join(choose.sample(words.split(), 4)), ok=None)


def test_an_item_is_settled_by_ticking_it(homarus, workspace, worked):
    path = workspace.root / "memory" / "2030-03-05.md"
    path.write_text(path.read_text().replace("- 10:00 Open", "- [x] 10:00 Open"))
    with time_machine.travel(FRIDAY):
        assert OPEN not in homarus("diary").stdout


def test_a_log_that_is_no_text_costs_no_reply(homarus, workspace, worked):
    (workspace.root / "memory" / "2030-03-07.md").write_bytes(b"\0\1\2" * 50)
    with time_machine.travel(FRIDAY):
        assert homarus.say("where were we?").stdout == "OK.\n"


def test_a_reply_that_repeated_the_diary_is_forgotten_too(homarus, model):
    secret = "I have a biopsy on Friday"
    model.learner = learner({secret: {}}, work={secret: {"open": ["Ring the oncology ward"]}})
    homarus.say(f"Remember: {secret}")
    model.script("You still have to ring the oncology ward.")
    homarus.say("What did we do today?")
    homarus("forget", secret, "--yes")
    assert homarus.recall("oncology") == []
