"""Times in words, as `jobs add --when` takes them. It is 10:00 on Wednesday, 6 March 2030."""

import random
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
import time_machine

from homarus.errors import HomarusError
from homarus.language import spoken_in
from homarus.schedule import phrases, timing

ZONE = "Asia/Shanghai"
NOW = datetime(2030, 3, 6, 10, tzinfo=ZoneInfo(ZONE))
MEANINGS = {
    "0 8 * * 1-5": ("weekdays at 8", "Mon-Fri 8:00", "每个工作日早上八点", "周一到周五 8点"),
    "0 9 * * 1-5": ("weekday mornings", "0 9 * * 1-5"),
    "30 22 * * *": ("every night at 10:30", "daily 10.30 p.m.", "每天晚上十点半"),
    "0 8,20 * * *": ("8am and 8pm every day", "每天早上8点和晚上8点"),
    "0 12,18 * * *": ("noon and 6pm daily", "每天中午12点和傍晚6点"),
    "0 20 * * 1,3,5": ("Mon, Wed, Fri at 8pm", "每周一三五晚上8点", "每星期一、三、五 20:00"),
    "0 10 * * 0,6": ("weekends at 10", "每周末10点"),
    "0 9 1 * *": ("monthly on the 1st at 9", "每月1号上午9点"),
    "0 18 L * *": ("last day of every month at 18:00", "每月最后一天18点"),
    "0 9 3 5 *": ("every year on May 3 at 9", "每年五月三日9点"),
    "03-06T10:30": ("in half an hour", "30m", "半小时后"),
    "03-06T19:00": ("19:00", "7pm", "tonight at 7", "今晚七点", "１９：００"),
    "03-07T00:00": ("tonight at 12", "midnight", "今晚12点"),
    "03-06T23:00": ("半夜11点", "今天夜里十一点"),
    "03-07T02:00": ("tonight at 2am", "tonight at 2", "今晚凌晨2点", "今天半夜两点", "凌晨2点"),
    "03-08T01:00": ("tomorrow night 1am", "明晚凌晨1点", "后天凌晨1点"),
    "03-07T09:00": ("tomorrow 9:00", "Tomorrow morning", "at 9", "明天上午9点", "2030/3/7 9:00"),
    "03-08T15:15": ("Friday 3:15pm", "后天下午三点一刻", "这周五15:15"),
    "03-08T11:00": ("周五十一点", "in 2 days at 11", "March 8 at 11", "8th of March, 11am"),
    "03-13T08:00": ("wednesday at 8", "next Wednesday 8:00", "周三八点", "下周三早上8点"),
}


@pytest.mark.parametrize(("meaning", "spellings"), MEANINGS.items())
def test_a_phrase_means_what_people_mean(meaning, spellings):
    value = meaning if " " in meaning else f"2030-{meaning}:00+08:00"
    found = {words: phrases.parse(NOW, words, ZONE).value for words in spellings}
    assert found == dict.fromkeys(spellings, value)


def test_after_midnight_tonight_is_the_night_that_has_begun():
    late = NOW.replace(hour=0, minute=30)
    assert phrases.parse(late, "tonight at 1", ZONE).value == "2030-03-06T01:00:00+08:00"
    assert phrases.parse(late, "tonight at 8", ZONE).value == "2030-03-06T20:00:00+08:00"


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("tomorrow at 3", "in the night or in the afternoon"),
        ("明天三点", "in the night or in the afternoon"),
        ("every day", "what time of day"),
        ("today at 9", "has passed"),
        *(
            (words, "not a time that I know")
            for words in (
                "every other Monday at 9", "weekdays except Friday at 8", "每两周周一9点",
                "9am and 5:30pm daily", "Feb 30 at 9", "25:00", "1个半小时后", "soon " * 999,
                "每天早晚8点", "mon 9am, wed 3pm", "每周一9点和周五17点", "每天9点和周五17点",
                "daily at 7 and 9pm", "in 20", "every 15", "9 15 daily",
                "tonight at 11am", "凌晨11点",
            )
        ),
    ],
)  # fmt: skip
def test_a_phrase_that_is_not_wholly_clear_is_refused(homarus, words, cause):
    with time_machine.travel(NOW):
        told = homarus("jobs", "add", "Go", "--when", words, "--zone", ZONE, ok=False)
    assert cause in told.stderr


@pytest.mark.parametrize("chinese", [False, True])
def test_the_words_for_a_timing_are_read_back_as_the_same_runs(chinese):
    rng = random.Random(19)
    days = (
        "* * *",
        "* * 1-5",
        "* * 0,6",
        "* * 7",
        "* * 2,4,6",
        "L * *",
        "12 * *",
        "9 11 *",
        "*/2 * *",
    )
    for _ in range(200):
        hours = ",".join(map(str, sorted(rng.sample(range(24), rng.randint(1, 3)))))
        cron, every = f"{rng.randrange(60)} {hours} {rng.choice(days)}", f"{rng.randint(10, 99)}"
        at = f"2031-{rng.randint(1, 12):02}-{rng.randint(1, 28):02}T{rng.randrange(24):02}:05"
        given = rng.choice([{"cron": cron}, {"every": every + rng.choice("smhd")}, {"at": at}])
        when, start = timing.parse(NOW, zone=ZONE, **given), NOW.timestamp()
        with spoken_in(chinese=chinese):
            again = phrases.parse(NOW, words := phrases.describe(when), ZONE)
        assert again.coming(start, start, 9) == when.coming(start, start, 9), words


def test_any_jumble_of_its_words_gives_a_time_or_a_sentence():
    rng = random.Random(19)
    words = [
        word for listed in MEANINGS.values() for one in listed for word in (*one.split(), *one)
    ]
    for _ in range(3000):
        jumble = rng.choice(("", " ")).join(rng.choices(words, k=rng.randint(1, 5)))
        try:
            assert phrases.parse(NOW, jumble, ZONE).after(NOW.timestamp(), 0), jumble
        except HomarusError as error:
            assert str(error).endswith(".")


def test_a_job_is_edited_and_keeps_whatever_is_not_given(homarus):
    job = homarus.json("jobs", "add", "Stretch", "--when", "weekdays at 8", "--zone", ZONE)
    edited = homarus.json("jobs", "edit", job["id"], "Stretch well")
    assert edited == job | {"text": "Stretch well"}
    edited = homarus.json("jobs", "edit", job["id"], "--when", "每天早上7点", "--deliver", "inbox")
    assert (edited["cron"], edited["zone"], edited["deliver"]) == ("0 7 * * *", ZONE, "inbox")
    moved = homarus.json("jobs", "edit", job["id"], "--zone", "Europe/Lisbon")
    assert (moved["cron"], moved["zone"]) == ("0 7 * * *", "Europe/Lisbon")
    assert homarus.json("jobs", "list") == [moved]
