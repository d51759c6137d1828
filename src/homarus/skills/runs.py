"""Runs of a task, read from a transcript: the owner's request, its corrections and the result."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from homarus.skills import requests
from homarus.skills.uses import Correction
from homarus.store.evidence import Evidence
from homarus.store.files import parse_record
from homarus.store.messages import Message, split_turns
from homarus.store.text import clip, one_line, tokens, wording
from homarus.store.transcripts import Transcript

SUBSTANTIAL_REPLY_TOKENS = 40
CALL_TOKENS = 60

_BOOKKEEPING_TOOLS = ("skill", "recall", "remember", "schedule")
_ABOUT_THE_LAST_REPLY = re.compile(
    r"(?i)^(?:(?:please|now|ok|and|also|can you|could you)[, ]+)*"
    r"(?:(?:make|do|write|fix|redo|send|translate|turn) (?:it|that|them)\b|try again|rewrite)"
    r"|^(?:重写|重新|改成|改一下|改得)"
)
_GAVE_UP = re.compile(
    r"(?i)\b(?:never ?mind|forget it|(?:still|all) wrong|(?:did|does)(?:n't| not) work|useless)\b"
    r"|算了|还是不[对行]|没用"
)
_REFUSED = re.compile(
    r"(?i)(?:sorry\b|I(?:'m| am) (?:sorry|unable)|I can(?:no|')t\b|抱歉|对不起|我无法)"
)


@dataclass
class Run:
    request: Evidence
    """Its quote is the gist of the request."""
    message: str
    turns: list[str] = field(default_factory=list)
    corrections: list[Correction] = field(default_factory=list)
    calls: list[str] = field(default_factory=list)
    """Tool calls that worked, each as `tool: argument`."""
    result: str = ""
    """The last reply. Empty unless the run went well."""
    untrusted: bool = False
    """Whether anything but the owner's own words could have shaped it."""

    @property
    def is_work(self) -> bool:
        """Small talk and passing questions repeat too, and are no procedure."""
        asked = requests.asks_for_work(self.request.quote)
        substantial = tokens(self.result) >= SUBSTANTIAL_REPLY_TOKENS
        return len(self.calls) > 1 or (
            asked and bool(self.corrections or self.calls or substantial)
        )


def read(transcript: Transcript, corrections: Sequence[Correction], hidden: set[str]) -> list[Run]:
    """None from a conversation that others take part in."""
    header = transcript.header()
    if not header.get("private", True):
        return []
    by_turn: dict[str, list[Correction]] = {}
    for correction in corrections:
        by_turn.setdefault(correction.evidence.turn, []).append(correction)
    runs: list[Run] = []
    current: Run | None = None
    untrusted = bool(header.get("imported"))
    for turn in split_turns(transcript.messages()):
        said = turn[0]
        untrusted = untrusted or _brings_outside_text(turn)
        if said.origin != "owner":
            current = None
            continue
        made = by_turn.get(said.turn, [])
        gist = requests.gist(said.content)
        if current and not made and _GAVE_UP.search(said.content[:100]):
            current.result = ""
            continue
        if not (current and _continues(current, said.content, gist, bool(made))):
            request = Evidence(gist, said.time, f"{transcript.session}#{said.turn}")
            current = Run(request, said.content)
            if gist and said.turn and said.turn not in hidden and "[forgotten]" not in gist:
                runs.append(current)
        current.turns.append(said.turn)
        current.corrections += made
        current.calls += _calls_that_worked(turn)
        current.untrusted = untrusted
        # "Got it" after a correction does not replace the work that it is about.
        reply = _result(turn)
        acknowledged = reply and len(current.turns) > 1 and len(reply) < len(current.result) / 4
        current.result = current.result if acknowledged else reply
    return runs


def _continues(run: Run, message: str, gist: str, corrects: bool) -> bool:
    retried = wording(message) == wording(run.message)
    if corrects:  # "Write this week's report, and keep it short" is a new run with a correction
        again = requests.subject(gist) == requests.subject(run.request.quote)
        return retried or not (again and requests.asks_for_work(gist))
    return retried or _ABOUT_THE_LAST_REPLY.match(message.strip()) is not None


def _brings_outside_text(turn: list[Message]) -> bool:
    said = turn[0]
    outside = said.origin != "owner" or said.attachments or requests.has_pasted_text(said.content)
    return bool(outside) or any(message.role == "tool" for message in turn)


def _result(turn: list[Message]) -> str:
    last = turn[-1]
    results = [message for message in turn if message.role == "tool"]
    answered = last.role == "assistant" and not (last.failed or last.tool_calls)
    worked = not (results and results[-1].failed) and not _REFUSED.match(last.content)
    return last.content if answered and worked else ""


def _calls_that_worked(turn: list[Message]) -> list[str]:
    worked = {m.tool_call_id for m in turn if m.role == "tool" and not m.failed}
    calls = []
    for call in (call for message in turn for call in message.tool_calls):
        if call.id in worked and call.name not in _BOOKKEEPING_TOOLS:
            arguments = parse_record(call.arguments) or {}
            main = next(
                (arguments[k] for k in ("command", "path", "url", "query") if k in arguments), ""
            )
            calls.append(clip(one_line(f"{call.name}: {main}" if main else call.name), CALL_TOKENS))
    return calls
