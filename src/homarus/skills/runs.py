"""Runs of a task, read from a transcript: the owner's request, its corrections and the result."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import timedelta

from homarus.skills import requests
from homarus.skills.uses import Correction
from homarus.store import clock
from homarus.store.evidence import Evidence
from homarus.store.files import parse_record
from homarus.store.messages import Message, split_turns
from homarus.store.terms import terms
from homarus.store.text import clip, one_line, tokens, wording
from homarus.store.transcripts import Transcript

SUBSTANTIAL_REPLY_TOKENS = 40
CALL_TOKENS = 60
AMENDMENT_CHARACTERS = 200
AMENDMENT_WINDOW = timedelta(hours=2)

_BOOKKEEPING_TOOLS = ("skill", "recall", "remember", "schedule")
_OPENING = r"(?i)(?:(?:please|now|ok|no|good|nice|thanks|but|and|also|can you|could you)[,.! ]+)*"
_ABOUT_THE_LAST_REPLY = re.compile(
    rf"{_OPENING}(?:(?:make|do|write|fix|redo) (?:it|that|them)\b|try again|rewrite it"
    r"|重写|重新|改[成得一])"
)
_AMENDMENT = re.compile(
    rf"{_OPENING}(?:(?:put|add|include|keep|start with|end with|lead with|leave out|move|drop"
    r"|remove|mention|group|use(?! the \S+ skill)|always|never(?! mind)|don't(?! worry)|too)\b"
    r"|.{0,12}(?:放在?最?[前后]|加上|去掉|删掉|改成|不要|太[长短])|别|先[写讲说列]|每[条项个])"
)
_FOR_ONCE = re.compile(
    r"(?i)\b(?:(?:add|mention) that|this time|this once|for now|try again|skill)\b"
    r"|这次|暂时|技能|^重[写新].{0,3}$"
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

    def add(self, turn: list[Message], corrections: list[Correction], untrusted: bool) -> None:
        self.turns.append(turn[0].turn)
        self.corrections += corrections
        self.calls += _calls_that_worked(turn)
        self.untrusted = untrusted
        # Neither an interrupted turn nor "Got it" replaces the work that was done.
        reply = _result(turn) if len(turn) > 1 else self.result
        self.result = self.result if 0 < len(reply) < len(self.result) / 4 else reply

    def is_reworked_by(self, turn: list[Message]) -> bool:
        """Soon after it, and not by an errand with tools that ends in something else."""
        if clock.parse(turn[0].time) - clock.parse(self.request.date) > AMENDMENT_WINDOW:
            return False
        reply, before = set(terms(turn[-1].content)), set(terms(f"{self.message} {self.result}"))
        return len(turn) <= 2 or len(reply & before) * 4 >= len(reply)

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
        by_turn.setdefault(correction.evidence.turn or correction.corrected, []).append(correction)
    runs: list[Run] = []
    current: Run | None = None
    untrusted = bool(header.get("imported"))
    for turn in split_turns(transcript.messages()):
        said = turn[0]
        untrusted = untrusted or _brings_outside_text(turn)
        if said.origin != "owner" or not (said.turn and said.time):
            current = None
            continue
        words = Evidence(said.content.strip(), said.time, f"{transcript.session}#{said.turn}")
        usable = said.turn not in hidden and "[forgotten]" not in said.content
        made, gist = by_turn.get(said.turn, []), requests.gist(said.content)
        if current and not made and _GAVE_UP.search(said.content[:100]):
            current.result = ""
            continue
        if current and _amends(said.content, gist) and current.is_reworked_by(turn):
            if usable and not made and not _FOR_ONCE.search(said.content):
                made = [Correction("", words)]
        elif not (current and _continues(current, words, gist, made)):
            current = Run(words._replace(quote=gist), said.content)
            runs += [current] if gist and usable else []
        current.add(turn, made, untrusted)
    return runs


def _amends(message: str, gist: str) -> bool:
    """A short instruction about the last reply, such as "Put the risks first"."""
    text = message.strip()
    if len(text) > AMENDMENT_CHARACTERS or "\n" in text or requests.has_pasted_text(text):
        return False
    is_new_work = requests.asks_for_work(gist) and requests.asks_for_work(text[:12])
    return bool(_ABOUT_THE_LAST_REPLY.match(text) or (_AMENDMENT.match(text) and not is_new_work))


def _continues(run: Run, words: Evidence, gist: str, made: Sequence[Correction]) -> bool:
    if wording(words.quote) == wording(run.message):  # a retry, unless it is another day's run
        return words.date[:10] == run.request.date[:10]
    # "Write this week's report, and keep it short" is a new run that brings a correction.
    again = requests.asks_for_work(gist) and all(gist not in c.evidence.quote for c in made)
    return not again and any(correction.evidence.turn for correction in made)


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
