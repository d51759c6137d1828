"""What a text is like whatever the query: noted once, when it is indexed."""

import re

ASKS, ENDS_ASKING, TELLS_TIME, NAMES_THINGS = 1, 2, 4, 8

_TIME = re.compile(
    r"\b(?:yesterday|tomorrow|today|tonight|recently|last|next|ago|since|weekend"
    r"|(?:week|month|year)s?|(?:mon|tues|wednes|thurs|fri|satur|sun)day|20\d\d)\b"
    r"|[昨今明前后]天|[上下这]个?(?:周|星期)|最近|月|年"
)
_NAME = re.compile(r"[a-z] [A-Z][a-z]|[\"《“\d]")
_WHEN = re.compile(
    r"^\W*when\b|\bhow long\b|\b(?:what|which) (?:year|month|day|date)\b"
    r"|什么时候|何时|多久|哪一?[天年]|几月"
)


def traits_of(text: str) -> int:
    return (
        ASKS * ("?" in text or "？" in text)
        | ENDS_ASKING * text.rstrip().endswith(("?", "？"))
        | TELLS_TIME * bool(_TIME.search(text[:600].lower()))
        | NAMES_THINGS * bool(_NAME.search(text))
    )


def asks_when(query: str) -> bool:
    return _WHEN.search(query.lower()) is not None


def is_question(query: str) -> bool:
    opening = r"^\W*(what|who|where|when|why|how|which|did|remind|summari[sz]e)\b"
    return re.search(rf"[?？]|什么|哪|吗|{opening}", query.lower()) is not None
