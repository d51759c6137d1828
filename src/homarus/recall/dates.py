"""The days and months that a query names, as tags that the index holds beside the terms."""

import re
from contextlib import suppress
from datetime import date, timedelta
from functools import lru_cache

from homarus.recall import periods
from homarus.text.strings import parse_number

_MONTHS = "january february march april may june july august september october november december"
_NUMBER_OF = {name[:3]: number for number, name in enumerate(_MONTHS.split(), 1)}
_NAME = "|".join([*_MONTHS.split(), "sept", *_NUMBER_OF])
_DAY = r"(?P<day>\d{1,2})(?:st|nd|rd|th)?"
_YEAR = r"(?:,? ?(?P<year>\d{4}))?\b"
_NUMERAL = r"(?:\d{1,2}|[一二三四五六七八九十]{1,3})"
_SPELLINGS = (
    r"(?<!\d)(?P<year>\d{4})[-/.](?P<month>\d{1,2})[-/.](?P<day>\d{1,2})(?!\d)",
    rf"(?:(?P<year>\d{{4}}) ?年 ?)?(?P<month>{_NUMERAL}) ?月份?(?: ?(?P<day>{_NUMERAL}) ?[日号])?",
    rf"\b{_DAY} (?:of )?(?P<month>{_NAME}){_YEAR}",
    rf"\b(?P<month>{_NAME})\.? {_DAY}{_YEAR}",
    rf"\b(?P<month>{_NAME}),? (?P<year>\d{{4}})\b",
    rf"\b(?:in|of|during|since|last|early|late|mid)[ -](?P<month>{_NAME})\b",
)


@lru_cache(64)
def tags_of(day: str) -> list[str]:
    """The tags of a stored date: its day and its month, each with and without the year."""
    found = re.match(r"(\d{4})-(\d\d)-(\d\d)", day)
    if not found:
        return []
    year, month, number = map(int, found.groups())
    return [_tag(y, month, d) for y in (year, 0) for d in (number, 0)]


def is_day(tag: str) -> bool:
    return not tag.endswith("00")


def month_of(tag: str) -> str:
    return tag[:-2] + "00"


def _spelled_in(query: str) -> list[str]:
    tags: list[str] = []

    def take(found: re.Match[str]) -> str:
        parts = found.groupdict()
        year, month, day = (_number(parts.get(name) or "0") for name in ("year", "month", "day"))
        if not 1 <= month <= 12 or day > 31:
            return found[0]
        tags.append(_tag(year, month, day))
        return " "

    for spelling in _SPELLINGS:
        # What one spelling has read is taken out, so that a looser one cannot read it again.
        query = re.sub(spelling, take, query, flags=re.IGNORECASE)
    return tags


def named_in(query: str, today: date) -> list[str]:
    """The tags of the dates in a query."""
    tags = _spelled_in(query)
    for first, last in periods.named(query, today):
        days = periods.days(first, last)
        tags += (_tag(day.year, day.month, day.day if len(days) <= 14 else 0) for day in days)
    return list(dict.fromkeys(tags))


def days_named(query: str, today: date) -> list[date]:
    """The days up to today that a question about the past names."""
    spelled = days_in(query, today - timedelta(182))
    spans = [*((day, day) for day in spelled), *periods.named(query, today, loosely=True)]
    if spans and re.search(r"(?i)\bsince\b|以来|至今", query):
        spans = [(min(spans)[0], today)]
    elif spans[1:] and re.search(r"(?i)\b(?:to|through|until|between)\b|[到至~–]", query):
        spans = [(min(spans)[0], max(last for _, last in spans))]
    return [day for first, last in spans for day in periods.days(first, min(last, today))]


def days_in(text: str, near: date) -> list[date]:
    """The days that a text spells out. One without a year is taken as the nearest to `near`."""
    days = []
    for tag in filter(is_day, _spelled_in(text)):
        year, month, day = int(tag[1:5]), int(tag[5:7]), int(tag[7:])
        possible = []
        for candidate in [year] if year else range(near.year - 1, near.year + 2):
            with suppress(ValueError):
                possible.append(date(candidate, month, day))
        days += sorted(possible, key=lambda one: abs(one - near))[:1]
    return days


def _tag(year: int, month: int, day: int) -> str:
    return f"_{year:04}{month:02}{day:02}"


def _number(text: str) -> int:
    return _NUMBER_OF.get(text[:3].casefold()) or parse_number(text)
