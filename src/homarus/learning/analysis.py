"""Phase one, for a capable model: one call analyses a batch of turns beside the related memory."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, get_args

from homarus.learning import words
from homarus.learning.findings import Action, Finding, Kind
from homarus.memory.facts import Fact
from homarus.models.client import Models
from homarus.models.request import AnswerError
from homarus.store.evidence import Evidence
from homarus.store.prompts import prompt
from homarus.store.queue import Turn
from homarus.store.text import clip, read_text

REPLY_TOKENS_SHOWN = 150
_TEXT = {"type": "string"}
_CITATION = {"turn": {"type": "integer"}, "quote": _TEXT}
_OPERATION = {
    "turn": {"type": "integer"},
    "action": {"enum": list(get_args(Action))},
    "kind": {"enum": list(get_args(Kind))},
    **dict.fromkeys(("quote", "text", "target", "topic", "until", "domain"), _TEXT),
    "checks": {"type": "array", "items": _TEXT},
    "also": {"type": "array", "items": {"type": "object", "properties": _CITATION}},
}
SCHEMA = {
    "type": "object",
    "properties": {
        "operations": {
            "type": "array",
            "items": {"type": "object", "properties": _OPERATION, "required": ["turn", "action"]},
        }
    },
    "required": ["operations"],
}


async def analyse(
    models: Models,
    purpose: str,
    turns: Sequence[Turn],
    known: Mapping[str, Fact],
    earlier: Sequence[Turn],
) -> list[Finding]:
    """The model sees the user's own words, never the system prompt, tool output or attachments."""
    numbered = dict(enumerate([*turns, *earlier], 1))
    question = {
        "known": [
            {"id": f.id, "topic": f.topic, "text": clip(f.text, 100)} for f in known.values()
        ],
        "earlier": [
            {"turn": number, "user": clip(words.own_words(turn.text), 60)}
            for number, turn in numbered.items()
            if number > len(turns)
        ],
        "turns": [
            {
                "turn": number,
                "date": turn.time[:10],
                "previous_reply": clip(turn.previous_reply, REPLY_TOKENS_SHOWN),
                "user": words.own_words(turn.text),
            }
            for number, turn in enumerate(turns, 1)
        ],
    }
    answer = await models.ask(
        purpose, instructions(models), json.dumps(question, ensure_ascii=False), SCHEMA
    )
    if not isinstance(answer["operations"], list):
        raise AnswerError("The model's answer held no list of operations.")
    found = (
        _finding(fields, numbered) for fields in answer["operations"] if isinstance(fields, dict)
    )
    return [finding for finding in found if finding and finding.turn in turns]


def instructions(models: Models) -> str:
    """The user's `prompts/dream.md` replaces the guidance, but not the answer's format."""
    built_in = prompt(__file__, "analyse")
    own = read_text(models.workspace.root / "prompts" / "dream.md").strip()
    return f"{own}\n\n{built_in[built_in.index('Answer with one JSON') :]}" if own else built_in


def _finding(fields: dict[str, Any], turns: Mapping[int, Turn]) -> Finding | None:
    def text(name: str) -> str:
        value = fields.get(name)
        return value.strip() if isinstance(value, str) else ""

    def listed(name: str, kind: type) -> list[Any]:
        value = fields.get(name)
        return [item for item in value if isinstance(item, kind)] if isinstance(value, list) else []

    turn = _turn(fields, turns)
    action: Any = text("action")
    kind: Any = text("kind") or "fact"
    if (
        turn is None
        or action not in get_args(Action)
        or (action != "skip" and kind not in get_args(Kind))
    ):
        return None
    cited = [_citation(citation, turns) for citation in listed("also", dict)]
    if None in cited:
        return None
    return Finding(
        turn,
        action,
        kind,
        **{name: text(name) for name in ("quote", "text", "target", "topic", "until", "domain")},
        checks=tuple(listed("checks", str)),
        also=tuple(filter(None, cited)),
    )


def _turn(fields: dict[str, Any], turns: Mapping[int, Turn]) -> Turn | None:
    number = str(fields.get("turn"))
    return turns.get(int(number)) if number.isdecimal() and len(number) < 6 else None


def _citation(fields: dict[str, Any], turns: Mapping[int, Turn]) -> Evidence | None:
    turn = _turn(fields, turns)
    quote = turn and words.find_quote(str(fields.get("quote", "")), turn.text)
    return turn.evidence(quote) if turn and quote else None
