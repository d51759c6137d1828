"""Phase one, for a small model: one short question a sentence.

Such a model cannot follow the full analysis, and what it writes is unreliable. So it only
picks a label, the text is the user's own sentence, and grammar overrules it where that is clear.
"""

import re
from collections.abc import Mapping

from homarus.learning import cues
from homarus.learning.cues import Statement
from homarus.learning.findings import Finding, Kind
from homarus.learning.words import is_question, unquoted
from homarus.memory import claims
from homarus.memory.attributes import attribute
from homarus.memory.facts import Fact
from homarus.models.client import Models
from homarus.models.request import AnswerError, object_schema
from homarus.store.prompts import prompt
from homarus.store.queue import Turn
from homarus.store.terms import terms

MOST_STATEMENTS = 12
LABELS = ("fact", "instruction", "other")
SCHEMA = object_schema(label={"enum": list(LABELS)})
EXAMPLES = [
    ("My brother teaches physics in Leeds.", "fact"),
    ("Write dates as day, month, year.", "instruction"),
    ("I'm so tired, what a day.", "other"),
    ("我女儿在读小学三年级。", "fact"),
    ("回答里少用术语。", "instruction"),
    ("好的，那就这样吧。", "other"),
    ("No, that's too formal.", "instruction"),
    ("We picked Redis because it is fast.", "fact"),
    ("I need a title for this essay.", "other"),
]

_ABOUT_USER = re.compile(
    r"^(?:\w+,? )?(?:I|I'?m|I'?ve|my|we|we're|we've|our)\b|^(?:其实|另外|对了)?[，,]?(?:我|咱)",
    re.I,
)
_TO_ASSISTANT = re.compile(
    r"\b(?:whenever|every time|any ?time|unless) I\b|^我[问发说让]|统一|都[写用加带]|\byour?\b|\b"
    r"(?:repl(?:y|ies)"
    r"|answers?|responses?)\b"
    r"|[你您]|回[答复]|叫我|称呼"
    r"|^(?:always|never|don'?t|do not|stop|no|use|keep|call|write|be|give|put|add|start|end|avoid"
    r"|only|speak"
    r"|respond|talk|show|include|skip|make|run|ask|say|sign|address|format|explain|when(?:ever)?"
    r"|if)\b"
    r"|^(?:都|请|就|要|一律|永远|每次)*(?:别|不要|不许|不准|用|先|只|少|给我|直接)",
    re.IGNORECASE,
)
_DESCRIBES = re.compile(
    r"\b(?:is|are|was|were|has|have|lives?|works?|uses|runs)\b|[是叫在有]", re.I
)
_PASSING = re.compile(
    r"\b(?:today|tonight|yesterday|right now|just|this (?:morning|afternoon|evening)|maybe|might"
    r"|wonder\w*"
    r"|think\w*|guess|feel\w*|need|want|would|could|should|if|going to|trying|looking|see|mean"
    r"|tired|bored|sorry|back|done)\b|'ll|'d\b"
    r"|今天|今晚|昨天|刚|觉得|可能|也许|想|需要|帮我|如果|要是|有点|知道|明白|看看|试试|去吃|先",
    re.IGNORECASE,
)
_LIKES = re.compile(
    r"\bI (?:\w+ )?(?:like|love|prefer|hate|dislike|enjoy)\b|\bfavou?rite\b|喜欢|讨厌|偏好"
    r"|爱[吃喝看]",
    re.I,
)
_ERRAND = re.compile(
    r"(?i)(?:remember|forget) to (?!always|never|use|keep|reply|answer|call me)|别忘了(?:提醒|买"
    r"|去|给)"
)
_OBJECTION = re.compile(
    r"(?i)^(?:(?:no|nope|wrong|actually|that's (?:wrong|not right|incorrect)|不对|不是|错了"
    r"|你?[记说搞]错了)[,.!，。！:]?\s*)+"
)


async def label(
    models: Models, purpose: str, turn: Turn, known: Mapping[str, Fact]
) -> list[Finding]:
    findings = []
    said = cues.read(turn.text, after_reply=bool(turn.previous_reply))
    for statement in [s for s in said if s.cue or _may_be_a_fact(s.quote)][:MOST_STATEMENTS]:
        answer = await models.ask(
            purpose,
            prompt(__file__, "label"),
            statement.text,
            SCHEMA,
            examples=[(message, {"label": name}) for message, name in EXAMPLES],
            max_tokens=16,
        )
        if answer["label"] not in LABELS:
            raise AnswerError("The model's answer was not one of the labels.")
        if kind := _kind(statement, answer["label"]):
            findings.append(_finding(turn, statement, kind, known))
    return findings or [Finding(turn, "skip")]


def _may_be_a_fact(quote: str) -> bool:
    said = unquoted(quote).replace("’", "'")
    lasting = attribute(said) or not (_PASSING.search(said) or _TO_ASSISTANT.search(said))
    return bool(_ABOUT_USER.search(said) and lasting and terms(said)) and not is_question(quote)


def _kind(statement: Statement, label: str) -> Kind | None:
    text = unquoted(_OBJECTION.sub("", statement.text)).replace("’", "'")
    fact: Kind = "preference" if _LIKES.search(text) else "fact"
    if _TO_ASSISTANT.search(text):
        grammar = "instruction"
    elif _ABOUT_USER.search(text) or (statement.cue != "standing" and _DESCRIBES.search(text)):
        grammar = "fact"
    else:
        grammar = ""
    match statement.cue:
        case "wish":
            return "feature"
        case "remember" if _ERRAND.search(statement.quote):  # most are for the task at hand
            return "rule" if cues.is_standing(statement.quote) else None
        case "remember":
            commands = grammar == "instruction" and label == "instruction"
            return (
                "rule"
                if commands or (cues.is_standing(statement.quote) and grammar != "fact")
                else fact
            )
        case "standing" if grammar == "instruction" or (not grammar and label != "other"):
            return "rule"
        case "standing":
            return fact if label == "fact" and _may_be_a_fact(text) else None
        case "correction" if grammar == "fact" and label == "fact":
            return "knowledge_gap"
        case "correction":
            return "correction"
    return fact if label == "fact" else None


def _finding(turn: Turn, statement: Statement, kind: Kind, known: Mapping[str, Fact]) -> Finding:
    """A fact touches a known one only when they differ in nothing, or in a negation alone."""
    text = _OBJECTION.sub("", statement.text) if kind == "knowledge_gap" else statement.text
    said = terms(claims.without_negation(text))
    for fact in known.values() if kind in ("fact", "preference", "knowledge_gap") else ():
        if said == terms(claims.without_negation(fact.text)):
            flipped = claims.is_negated(text) != claims.is_negated(fact.text)
            return Finding(
                turn, "supersede" if flipped else "reinforce", kind, statement.quote, text, fact.id
            )
    return Finding(turn, "add", kind, statement.quote, text)
