"""What code can tell about a statement without a model: its values, its sense, its end."""

import re
from datetime import date, timedelta

from homarus.store.terms import terms

_NEGATION = re.compile(
    r"\b(?:no|not|never|none|without|stop(?:ped)?|quit|avoid|dont|cannot)\b|n['’]t\b|[不没别勿]"
    r"|戒了",
    re.IGNORECASE,
)
_DAYS_AHEAD = {
    r"\b(?:today|tonight|tomorrow)\b|今天|今晚|明天|后天": 2,
    r"\b(?:this|next) (?:week(?:end)?|\w{3,6}day)\b|[这本下]个?(?:周|星期)": 14,
    r"\b(?:this|next) month\b|[这本下]个?月": 62,
}
_PLAN = re.compile(
    r"\b(?:flight|meeting|appointment|trip|deadline|due|interview|exam|dinner|visiting|away"
    r"|on (?:leave|holiday|vacation|call))\b|航班|会议|开会|出差|面试|截止|[请休]假|考试|旅[行游]"
    r"|值班",
    re.IGNORECASE,
)
_LASTING = re.compile(
    r"(?i)\b(?:was|were|had|got|\w{3,}ed|from|starting|since|as of)\b|[了起]|开始"
)
# Whom a statement is about, if not the user, and how far it is meant.
_QUALIFIER = re.compile(
    r"(?<=\bmy )\w+|(?<=\bour )\w+|\b(?:s?he|they|might|maybe|may|if|someday|sometimes|used to"
    r"|hope|wish"
    r"|thinking|considering)\b|(?-i:^(?!I\b|My|We|Our|The|Remember|Please|No|Also|From)[A-Z]\w+"
    r"(?= \w+s\b))"
    r"|[妈爸姐妹哥弟爷奶他她]|老[婆公板]|[妻儿孩]子|丈夫|女儿|朋友|同事|可能|也许|如果|打算|以前"
    r"|有时|想",
    re.IGNORECASE,
)


def clauses(text: str) -> int:
    """Roughly how many things the text says. Replacing it with fewer would lose one."""
    said = re.sub(r",? not \w+|[，,]不是\w+", "", text)
    parts = re.split(r"[,;，；、。]|\. | (?:and|but|with|because) |和|跟", said)
    return sum(bool(terms(part)) for part in parts)


def is_negated(text: str) -> bool:
    return _NEGATION.search(text) is not None


def without_negation(text: str) -> str:
    fillers = r"(?i)\b(?:do|does|did)(?:n['’]t)?\b|\b(?:longer|any ?more)\b|再|已经"
    return _NEGATION.sub("", re.sub(fillers, "", text))


def values(text: str) -> set[str]:
    """Numbers, addresses and names: what a paraphrase must not change."""
    found = re.findall(r"\d+|[\w-]+\.[a-z]{2,}\b|(?<=[\w,] )[A-Z][A-Za-z]+", text, re.ASCII)
    return {value.casefold() for value in found} - {"user"}


def share_of_terms(text: str, source: str) -> float:
    """How much of what the text says is in the source, from 0 to 1."""
    own = set(terms(re.sub(r"(?i)\b(?:the )?user(?:'s)?\b|用户", " ", text)))
    return len(own & set(terms(source))) / len(own) if own else 0.0


def is_supported(text: str, source: str) -> bool:
    """Whether the text adds nothing of its own to the source."""
    folded = source.casefold()
    return share_of_terms(text, source) >= 0.7 and all(value in folded for value in values(text))


def keeps_sense(text: str, statement: str) -> bool:
    """Whether a rewording is about the same people, as sure, as negative and in the same order."""
    said = re.sub(r"(?i)^(?:no|不对|不是)[,，.。!！]|(?:, not|[，,]不是).*", "", statement)
    folded = text.casefold()
    own, original = (
        list(dict.fromkeys(terms(" ".join(re.findall(r"[A-Z]\w+|\d+", t, re.ASCII)))))
        for t in (text, said)
    )
    return (
        is_negated(text) == is_negated(said)
        and all(word.casefold() in folded for word in _QUALIFIER.findall(said))
        and [name for name in own if name in original] == [name for name in original if name in own]
    )


def stated_end(text: str) -> str:
    """The day in "until 2027-01-15", or empty."""
    day = r"(\d{4})[-/年](\d{1,2})[-/月](\d{1,2})"
    found = re.search(rf"(?:\buntil |\btill |直到|截止到|截至){day}", text, re.IGNORECASE)
    try:
        return date(*map(int, found.groups())).isoformat() if found else ""
    except ValueError:
        return ""


def implied_end(text: str, said: date) -> str:
    """For a plan such as "my flight is tomorrow", a day by which it has passed. Else empty."""
    if not _PLAN.search(text) or _LASTING.search(text):
        return ""
    days = [ahead for words, ahead in _DAYS_AHEAD.items() if re.search(words, text, re.IGNORECASE)]
    return (said + timedelta(max(days))).isoformat() if days else ""
