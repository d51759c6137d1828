import random
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest

from homarus.errors import HomarusError
from homarus.schedule import timing

NOW = datetime(2027, 3, 1, 12, tzinfo=UTC)


def runs(line, zone, start, days):
    when, moment = timing.parse(NOW, cron=line, zone=zone), start.timestamp()
    found = []
    while (moment := when.after(moment, 0)) < (start + timedelta(days=days)).timestamp():
        found.append(datetime.fromtimestamp(moment, ZoneInfo(zone)))
    return found


@pytest.mark.parametrize("zone", ["America/Vancouver", "America/New_York", "Europe/London"])
@pytest.mark.parametrize("time", ["08:30", "02:30", "01:30"])
def test_a_daily_job_fires_once_a_day_at_local_time_through_both_clock_changes(zone, time):
    start = datetime(2025, 1, 1, tzinfo=ZoneInfo(zone))
    fired = runs(f"30 {time[:2]} * * *", zone, start, 365)
    assert len({moment.date() for moment in fired}) == len(fired) == 365
    assert len({moment.utcoffset() for moment in fired}) == 2
    shifted = [moment for moment in fired if f"{moment:%H:%M}" != time]
    assert [moment.month for moment in shifted] in ([], [3])  # the hour that spring skips


def test_a_job_does_not_fire_again_in_the_hour_that_autumn_repeats():
    when = timing.parse(NOW, cron="30 1 * * *", zone="America/New_York")
    second_time_round = datetime(2025, 11, 2, 6, 10, tzinfo=UTC).timestamp()
    assert when.local(when.after(second_time_round, 0)) == "2025-11-03T01:30:00-05:00"


def test_an_hourly_job_keeps_its_pace_through_a_clock_change():
    fired = runs("0 * * * *", "America/New_York", datetime(2025, 11, 1, tzinfo=UTC), 3)
    assert {b.timestamp() - a.timestamp() for a, b in pairwise(fired)} == {3600}


def test_monday_is_monday():
    assert {moment.strftime("%a") for moment in runs("0 9 * * 1", "UTC", NOW, 30)} == {"Mon"}


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("2027-03-06T15:00", "2027-03-06T15:00"),
        ("2027/3/6 9:05", "2027-03-06T09:05"),
        ("2027年3月6日 15：00", "2027-03-06T15:00"),
        ("2027-03-06T07:00:00Z", "2027-03-06T15:00"),
        ("21:00", "2027-03-01T21:00"),
        ("8:00", "2027-03-02T08:00"),
        ("in 20 minutes", "2027-03-01T20:20"),
        ("1h30m", "2027-03-01T21:30"),
        ("2小时后", "2027-03-01T22:00"),
    ],
)
def test_a_time_is_read_as_people_write_it(homarus, time_machine, written, meant):
    time_machine.move_to(NOW, tick=False)
    job = homarus.json("jobs", "add", "Stretch", "--at", written, "--zone", "asia/shanghai")
    assert (job["next"], job["zone"]) == (f"{meant}:00+08:00", "Asia/Shanghai")


@pytest.mark.parametrize(
    ("when", "said"),
    [
        (["--cron", "61 * * * *"], "0 9 * * 1-5"),
        (["--cron", "* * * * * *"], "five fields"),
        (["--cron", "0 0 30 2 *"], "0 9 * * 1-5"),
        (["--cron", "0 9 * * *", "--zone", "Beijing"], "Asia/Shanghai"),
        (["--cron", "0 9 * * *", "--zone", "../x"], "Asia/Shanghai"),
        (["--every", "often"], "30m"),
        (["--every", "0m"], "at least"),
        (["--every", "999999999w"], "ten years"),
        (["--at", "2001-01-01T00:00"], "has passed"),
        (["--at", "2040-01-01"], "15:00"),
        (["--at", "25:00"], "15:00"),
        (["--at", "1h", "--every", "1h"], "exactly one"),
        (["--every", "1h", "--deliver", "telegram:1"], "not a paired chat"),
    ],
)
def test_a_bad_schedule_is_refused_with_an_example(homarus, when, said):
    assert said in homarus("jobs", "add", "Stretch", *when, ok=False).stderr
    assert homarus.json("jobs", "list") == []


def test_any_schedule_is_refused_or_has_a_run_in_the_future():
    chance, accepted = random.Random(7), 0
    words = ["31", "*/7", "1-5", "mon", "9999", "", *"*50Lh:-２²#"]
    for _ in range(3000):
        kind = chance.choice(["at", "every", "cron"])
        text = (" " * (kind == "cron")).join(chance.choices(words, k=5 if kind == "cron" else 3))
        try:
            when = timing.parse(NOW, zone="Europe/Berlin", **{kind: text})
        except HomarusError:
            continue
        accepted += 1
        assert when.after(NOW.timestamp(), NOW.timestamp()) > NOW.timestamp()
    assert accepted > 30
