"""Times as people write them, such as "weekdays at 8" or "明天上午9点", and a timing in such words.

A phrase is taken only if every word of it is understood. A model may read any other: see `reading`.
"""

import re
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

from homarus.errors import HomarusError
from homarus.language import reads_chinese, say
from homarus.schedule import timing
from homarus.schedule.timing import Timing
from homarus.store import clock
from homarus.store.clock import WEEKDAYS
from homarus.text.strings import clip, fold, parse_number

LONGEST = 200
_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()  # noqa: SIM905
_CHINESE_DAYS = "一二三四五六日"
_WEEKDAY = r"(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:days?)?\b"
_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b"
)
_NTH = r"(\d\d?)(?:st|nd|rd|th)?"
_NIGHT = 20
_PARTS_OF_DAY = {
    "凌晨|半夜": 0, r"\bmornings?\b|早上|早晨|上午|清晨|早": 9, "中午": 12,
    r"\bafternoons?\b|下午": 15, r"\bevenings?\b|傍晚": 18, r"\bnights?\b|晚上|夜里|晚": _NIGHT,
}  # fmt: skip
"""Each with the hour that it means by itself."""
_SPELLED_OUT = {
    r"\btonight\b": "today night", r"\bnightly\b": "every night", r"\bhourly\b": "every 1h",
    r"\bnoon\b|\bmidday\b": "12:00", r"\bmidnight\b": "night 12:00",
    r"\ban? (?=hour|minute|day|week)": "1 ",
    r"\b([ap])\.m\.?": r"\1m", r"\beach\b": "every", r"\bhalf 1 hour\b|半个?小时": "30m",
    "([今明])([早晚])": r"\1天\2", "星期|礼拜": "周", "天天|每日": "每天", "周天": "周日",
    "每个|每逢": "每", "之后|以后": "后", r"半夜(?= ?[\d一二两三四十])": "夜里",
}  # fmt: skip
_CLOCK_TIME = (
    rf"(?:(?P<part>{'|'.join(_PARTS_OF_DAY)}) ?)?(?<![\d:.])(?P<hour>\d\d?)"
    r"(?:[:.](?P<minute>\d\d)(?::00)?"
    r"| ?[点时](?:(?P<quarter>一刻|半|三刻)| ?(?P<chinese>\d\d?) ?分?)?)?"
    r"(?!\d) ?(?P<half>[ap]m\b)?"
)
_REPEATS = r"\bevery|每|(?:dai|week|month|year)ly|(?:\Bday|weekend|ning|noon|night)s\b"
_UNCLEAR_NUMBERS = r"(?<![\d:.])\d\d? \d|(?:\bevery |\bin |每)\d+(?: [^ap]|$)"
"""Such as "9 15", "every 15" and "in 20", which may be no hours."""
_DAY_MARK, _TIME_MARK = "\x00", "\x01"
"""What stands in a phrase where its days and its times were."""
_FILLER = (
    r"\b(?:at|on|the|of|in|this|and|o'clock|sharp)\b"
    f"|[,.;、，。的和在整钟 {_DAY_MARK}{_TIME_MARK}]"
)
_EVERY = {
    86400: ("every 24 hours", "every {} days"),
    3600: ("every hour", "every {} hours"),
    60: ("every minute", "every {} minutes"),
    1: ("every {} seconds", "every {} seconds"),
}


class UnreadTimeError(HomarusError):
    """The words are none that are known here, so a model may do better."""


class _Days(NamedTuple):
    """The last three fields of a cron line."""

    day: str = "*"
    month: str = "*"
    weekday: str = "*"


class _Time(NamedTuple):
    hour: int
    minute: int
    is_next_day: bool = False
    """As with twelve at night."""


class _Words:
    """A phrase, from which each part is taken out as it is understood."""

    def __init__(self, text: str) -> None:
        self.rest = text

    def take(self, pattern: str, mark: str = _DAY_MARK) -> re.Match[str] | None:
        if found := re.search(pattern, self.rest):
            self.rest = f"{self.rest[: found.start()]} {mark} {self.rest[found.end() :]}"
        return found

    def take_all(self, pattern: str, mark: str = _DAY_MARK) -> list[re.Match[str]]:
        return list(iter(lambda: self.take(pattern, mark), None))


def parse(now: datetime, written: str, zone: str = "") -> Timing:
    """Also takes whatever `at`, `every` and `cron` do."""
    text = fold(written[:LONGEST])
    if text.startswith("@") or re.fullmatch(r"[\d*][\d*/,-]* [\d*][\d*/,-]*(?: \S+){3}", text):
        return timing.parse(now, cron=text.upper(), zone=zone)
    if re.fullmatch(r"\d{4}-\d\d-\d\dt[\d:+.z-]+", text):
        return timing.parse(now, at=text, zone=zone)
    text = _plain(text)
    now = now.astimezone(ZoneInfo(clock.zone_name(zone)))
    with suppress(ValueError, OverflowError):  # such as 30 February
        if len(written) <= LONGEST and (when := _length(text) or _on_the_clock(text, now)):
            return timing.parse(now, zone=zone, **when)
    raise UnreadTimeError(
        "{!r} is not a time that I know. Write it like “weekdays at 8”, “tomorrow 9:00” or "
        "“every 2 hours”.",
        clip(written, 20),
    )


def describe(when: Timing) -> str:
    """In words that `parse` takes, or else as the cron line."""
    if when.kind == "at":
        return clock.minute(when.value)
    if when.kind == "every":
        seconds = int(timing.duration(when.value).total_seconds())
        size = next(size for size in _EVERY if seconds % size == 0)
        return say(_EVERY[size][seconds > size], seconds // size)
    minute, hours, *rest = when.value.split()
    days = _in_words(_Days(*rest))
    if not (days and re.fullmatch(r"\d+ \d+(,\d+)*", f"{minute} {hours}")):
        return when.value
    return say("{} at {}", days, say(", ").join(f"{h:0>2}:{minute:0>2}" for h in hours.split(",")))


def _in_words(days: _Days) -> str:
    day, month, weekday = days
    named = {"*": "every day", "1-5": "weekdays", "0,6": "weekends"}
    if day == month == "*" and weekday in named:
        return say(named[weekday])
    if day == month == "*" and re.fullmatch("[0-7](,[0-7])*", weekday):
        numbers = sorted({(int(n) - 1) % 7 for n in weekday.split(",")})
        if reads_chinese():
            return "每周" + "、".join(_CHINESE_DAYS[n] for n in numbers)
        return "every " + ", ".join(WEEKDAYS[n].title() for n in numbers)
    if month == weekday == "*" and day == "L":
        return say("the last day of every month")
    if month == weekday == "*" and day.isdecimal():
        return say("day {} of every month", day)
    if weekday == "*" and day.isdecimal() and month.isdecimal():
        name = month if reads_chinese() else _MONTHS[int(month) - 1].title()
        return say("every year on {} {}", name, day)
    return ""


def _plain(text: str) -> str:
    for spelling, plain in _SPELLED_OUT.items():
        text = re.sub(spelling, plain, text)
    # In 周三八点 the first numeral names a day, and only the second is a number.
    text = re.sub(
        "(周[一二三四五六日]+?)(?=(?:二?十[一二三四]?|[一二两三四五六七八九零])点)", r"\1 ", text
    )

    def digits(found: re.Match[str]) -> str:
        return found[1] or str(parse_number(found[2].lstrip("零")) if found[2].strip("零") else 0)

    numeral = "[零一二两三四五六七八九十]+"
    return re.sub(
        f"(周[一二三四五六日、,和及到至周-]+|一刻|三刻|最后一天)|({numeral})", digits, text
    )


def _length(text: str) -> dict[str, str]:
    """Such as "every 2 hours" and "20分钟后". "Every day" alone lacks its time of day."""
    if found := re.fullmatch(r"(?:every|每隔?) ?(\d.*|hour|minute|小时|分钟)", text):
        length = found[1] if found[1][0].isdigit() else f"1{found[1]}"
        return {"every": length} if timing.is_duration(length) else {}
    length = re.sub(r"^(?:in |\+)|(?: from now|后)$", "", text)
    return {"at": length} if timing.is_duration(length) else {}


def _on_the_clock(text: str, now: datetime) -> dict[str, str]:
    words, today = _Words(text), now.date()
    is_repeated = bool(re.search(_REPEATS, text))
    days = (
        _by_month(words, today, is_repeated)
        or _by_week(words, today, is_repeated)
        or _by_distance(words, today)
    )
    if re.search(_UNCLEAR_NUMBERS, words.rest):
        return {}
    words.take(r"\bdaily\b|\bevery ?day\b|每天|\bevery\b|每")
    on_the_clock = words.take_all(_CLOCK_TIME, _TIME_MARK)
    part = words.take("|".join(_PARTS_OF_DAY), "")
    has_own_times = re.search(f"{_TIME_MARK}.*{_DAY_MARK}.*{_TIME_MARK}", words.rest)
    if re.sub(_FILLER, "", words.rest) or has_own_times or not text:  # as in "Mon 9am, Wed 3pm"
        return {}
    if not (times := _times(on_the_clock, part[0] if part else "")):
        raise HomarusError("At what time of day? Add one, such as 9:00.")
    if isinstance(days, _Days) or (is_repeated and days is None):
        return _as_cron(times, days or _Days())
    if len(times) > 1 or is_repeated:
        return {}
    hour, minute, is_next_day = times[0]
    if is_next_day and days in (None, [today]):  # after midnight, "tonight" is still last night
        days = [today - timedelta(1), today]
    moments = [
        datetime.combine(day + timedelta(is_next_day), time(hour, minute), now.tzinfo)
        for day in days or [today, today + timedelta(1)]
    ]
    return {"at": next((m for m in moments if m > now), moments[-1]).isoformat(timespec="minutes")}


def _as_cron(times: list[_Time], days: _Days) -> dict[str, str]:
    """One line has one minute, and cannot say "in the night after" such a day."""
    minutes, hours = {one.minute for one in times}, sorted({one.hour for one in times})
    if len(minutes) > 1 or (days != _Days() and any(one.is_next_day for one in times)):
        return {}
    return {"cron": f"{minutes.pop()} {','.join(map(str, hours))} {' '.join(days)}"}


def _by_month(words: _Words, today: date, is_repeated: bool) -> _Days | list[date] | None:
    """A list has the days that may be meant, of which the first that is still to come is."""
    if words.take(r"\bevery month\b|\bmonthly\b|每月"):
        if words.take(r"\blast day\b|最后一天|月?底"):
            return _Days("L")
        found = words.take(r"\bday (\d\d?)\b|\b(\d\d?)(?:st|nd|rd|th)\b|(\d\d?) ?[号日]")
        if not found:
            raise ValueError("no day of the month")
        return _Days(str(int(found[found.lastindex or 0])))
    year = ""
    if (found := words.take(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)(?!\d)")) or (
        found := words.take(r"(?:(\d{4}) ?年 ?)?(\d\d?) ?月 ?(\d\d?) ?[日号]")
    ):
        year, month, day = found.groups()
    elif found := words.take(rf"\b({_MONTH})\.? {_NTH}\b(?![:.]\d| ?[ap]m)(?:,? (\d{{4}}))?"):
        month, day, year = found.groups()
    elif found := words.take(rf"(?<![:.])\b{_NTH} (?:of )?({_MONTH})(?:,? (\d{{4}}))?"):
        day, month, year = found.groups()
    else:
        return None
    number = int(month) if month.isdecimal() else _MONTHS.index(month[:3]) + 1
    if words.take(r"\bevery year\b|\byearly\b|每年") or is_repeated:
        return _Days(str(int(day)), str(number))
    return [
        date(y, number, int(day)) for y in ([int(year)] if year else [today.year, today.year + 1])
    ]


def _by_week(words: _Words, today: date, is_repeated: bool) -> _Days | list[date] | None:
    if words.take(r"\b(?:week|work(?:ing)? ?)days?\b|工作日"):
        return _Days(weekday="1-5")
    if is_repeated and words.take(r"\bweekends?\b|周末"):
        return _Days(weekday="0,6")
    is_next_week = bool(words.take(rf"\bnext (?={_WEEKDAY})|下个?(?=周[{_CHINESE_DAYS}])"))
    is_this_week = bool(words.take(f"(?:这个?|本)(?=周[{_CHINESE_DAYS}])"))
    numbers: set[int] = set()
    for found in words.take_all(rf"\b({_WEEKDAY})(?: ?(?:-|–|to|through) ?({_WEEKDAY}))?"):
        ends = [[day[:3] for day in WEEKDAYS].index(name[:3]) for name in found.groups() if name]
        numbers |= _span(ends[0], ends[-1])
    for found in words.take_all(f"周[{_CHINESE_DAYS}](?:[、,和及到至-]?周?[{_CHINESE_DAYS}])*"):
        for first, last in re.findall(f"([{_CHINESE_DAYS}])(?:[到至-]周?(.))?", found[0]):
            numbers |= _span(_CHINESE_DAYS.index(first), _CHINESE_DAYS.index(last or first))
    if not numbers:
        return None
    if is_next_week or is_this_week:
        if is_repeated or len(numbers) > 1:
            raise ValueError("several days of one week")
        return [today + timedelta(numbers.pop() - today.weekday() + 7 * is_next_week)]
    if is_repeated or len(numbers) > 1:
        words.take(r"\bweekly\b|\bevery week\b")
        listed = ",".join(map(str, sorted((n + 1) % 7 for n in numbers)))
        return _Days(weekday="1-5" if listed == "1,2,3,4,5" else listed)
    ahead = (numbers.pop() - today.weekday()) % 7
    return [today + timedelta(ahead), today + timedelta(ahead + 7)]


def _span(first: int, last: int) -> set[int]:
    return {(first + n) % 7 for n in range((last - first) % 7 + 1)}


def _by_distance(words: _Words, today: date) -> list[date] | None:
    if found := words.take(r"\bin (\d{1,3}) (day|week)s?\b|(\d{1,3}) ?(天|周)后"):
        is_weeks = (found[2] or found[4]) in ("week", "周")
        return [today + timedelta(int(found[1] or found[3]) * (7 if is_weeks else 1))]
    named = ("大后天", "day after tomorrow|后天", "tomorrow|明[天日]", "today|今[天日]")
    return next(
        ([today + timedelta(3 - n)] for n, day in enumerate(named) if words.take(day)), None
    )


def _times(found: list[re.Match[str]], part: str) -> list[_Time]:
    """A part of the day holds for the times after it, and stands for one if there is none."""
    times, usual = [], _usual_hour(part)
    is_night = usual == _NIGHT
    if part and any(one["part"] and not (is_night and one["part"] == "凌晨") for one in found):
        raise ValueError("two parts of the day for one time, as in 早晚8点")
    for one, following in zip(found, [*found[1:], None], strict=False):
        usual = _usual_hour(one["part"]) if one["part"] else usual
        is_bare = usual is None and not one["half"]
        if (
            is_bare
            and following
            and following["half"]
            and int(one["hour"]) < int(following["hour"])
        ):
            raise ValueError("an am or pm that may hold for both, as in 7 and 9pm")
        read = _time(one, usual)
        is_after_midnight = (is_night or usual == _NIGHT) and read.hour < 12
        if (is_after_midnight or usual == 0) and 7 < read.hour < 12:
            raise ValueError("not in the small hours")
        times.append(read._replace(is_next_day=is_after_midnight))
    return times or ([_Time(usual, 0)] if usual else [])


def _usual_hour(part: str) -> int | None:
    return next((hour for words, hour in _PARTS_OF_DAY.items() if re.fullmatch(words, part)), None)


def _time(found: re.Match[str], usual: int | None) -> _Time:
    """`usual` is the hour of the part of the day that was named, if one was."""
    quarters = {"一刻": 15, "半": 30, "三刻": 45}
    hour = int(found["hour"])
    minute = quarters.get(found["quarter"]) or int(found["minute"] or found["chinese"] or 0)
    if hour > 23 or minute > 59 or (found["half"] and not 1 <= hour <= 12):
        raise ValueError("no time of day")
    if found["half"]:
        return _Time(hour % 12 + 12 * (found["half"] == "pm"), minute)
    if usual is None and 1 <= hour <= 6 and len(found["hour"]) == 1:
        raise HomarusError(
            "Is that {0} in the night or in the afternoon? Write {0}am or {0}pm.", hour
        )
    if usual is None or hour > 12:
        return _Time(hour, minute)
    if usual == _NIGHT and hour % 12 < 5:
        return _Time(hour % 12, minute)
    is_late = usual > 12 or (usual == 12 and hour % 12 < 3) or (usual == 9 and hour == 12)
    return _Time(hour % 12 + 12 * is_late, minute)
