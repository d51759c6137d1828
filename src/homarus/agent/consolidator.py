"""Keeping a long conversation inside the model's window. No stored turn is ever removed."""

import dataclasses
import re
from collections.abc import Iterator, Sequence

from homarus.errors import EXPECTED, explain
from homarus.language import say
from homarus.models.client import Models
from homarus.models.request import AnswerError
from homarus.store import clock, disk, queue, records
from homarus.store.messages import Message, split_turns
from homarus.store.transcripts import Transcript
from homarus.text.prompts import prompt
from homarus.text.strings import clip, tokens
from homarus.text.terms import share_of_terms

ESTIMATE_MARGIN = 1.2
TURNS_KEPT = 2
MOST_PIECES = 8
"""Of a huge backlog, the newest pieces are summarised and the rest archived as they are."""
_ARCHIVED = "(Some earlier turns are not summarised here. They can be recalled.)"
_REFUSAL = re.compile(
    r"(?i)\W*(?:sorry|I(?:'m| am) (?:sorry|unable)|I can(?:'|no)t|error\b|抱歉|对不起|我无法)"
)


@dataclasses.dataclass
class Summary:
    summary: str


@dataclasses.dataclass
class Compaction:
    turns: int = 0
    error: str = ""

    def __str__(self) -> str:
        if self.error:
            return say("Archived {} earlier turns unsummarised. Cause: {}", self.turns, self.error)
        return (
            say("Summarised {} earlier turns.", self.turns)
            if self.turns
            else say("There is nothing to compact.")
        )


def prompt_budget(window: int) -> int:
    """The window less the reply, and less a margin for estimates that run low."""
    return int((window - min(window // 4, 8192)) / ESTIMATE_MARGIN)


def first_kept(turns: Sequence[Sequence[Message]], target: int, limit: int) -> int:
    """The index of the oldest turn that stays. The latest few may exceed `target`, not `limit`."""
    used = 0
    for kept, turn in enumerate(reversed(turns)):
        used += sum(message.tokens() for message in turn)
        if used > (limit if kept < TURNS_KEPT else target):
            return len(turns) - kept
    return 0


async def compact(
    models: Models, transcript: Transcript, target: int, limit: int, current_turn: str = ""
) -> Compaction:
    """Summarise the oldest turns, and move the pointer past them. They stay queued for learning."""
    workspace = models.workspace
    summary, messages = transcript.live()
    messages = queue.without_refused(workspace, messages)
    turns = split_turns([message for message in messages if message.turn != current_turn])
    cut = first_kept(turns, target, limit)
    result = Compaction(turns=cut)
    if not cut:
        return result
    endpoint = models.endpoint(background=True)
    pieces = list(_pieces(turns[:cut], prompt_budget(endpoint.window) // 2))
    size = min(max(limit // 6, 100), 1000)
    entries: list[dict[str, object]] = []
    for number, (turn_ids, text) in enumerate(pieces):
        entry: dict[str, object] = {
            "time": clock.timestamp(),
            "session": transcript.session,
            "turns": turn_ids,
        }
        try:
            if not result.error and len(pieces) - number <= (2 if endpoint.small else MOST_PIECES):
                summary = await _summarise(models, summary, text, size)
                entries.append(entry | {"summary": summary})
                continue
        except EXPECTED as error:
            result.error = explain(error)
        entries.append(entry | {"summary": text, "raw": True})
    if any("raw" in entry for entry in entries) and _ARCHIVED not in summary:
        summary = f"{summary}\n{_ARCHIVED}".strip()
    home = workspace.home
    with disk.lock(home.lock_path("transcripts")):
        disk.append_records(
            workspace.root / "memory" / "history.jsonl", home.redact.everywhere(entries)
        )
        transcript.move_pointer(turns[cut][0].turn if cut < len(turns) else current_turn, summary)
    records.outcome(workspace, "compaction", inputs=cut, outputs=len(entries), error=result.error)
    return result


def _pieces(turns: Sequence[Sequence[Message]], room: int) -> Iterator[tuple[list[str], str]]:
    """Runs of whole turns that each fit one call, as their IDs and their text."""
    turn_ids: list[str] = []
    texts: list[str] = []
    used = 0
    for turn in turns:
        lines = (
            f"{m.role}: {clip(m.content, 100) if m.role == 'tool' else m.content}"
            + "".join(f" [attached: {file.name}]" for file in m.attachments)
            for m in turn
            if m.content or m.attachments
        )
        text = clip("\n".join(lines), room)
        if texts and used + tokens(text) > room:
            yield turn_ids, "\n".join(texts)
            turn_ids, texts, used = [], [], 0
        turn_ids.append(turn[0].turn)
        texts.append(text)
        used += tokens(text)
    yield turn_ids, "\n".join(texts)


async def _summarise(models: Models, earlier: str, text: str, size: int) -> str:
    source = f"Earlier summary: {earlier}\n\n{text}" if earlier else text
    instructions = prompt(__file__, "summarise", words=size // 2)
    answer = await models.ask("summary", instructions, source, Summary, max_tokens=size + 50)
    summary = answer.summary
    if _REFUSAL.match(summary) or len(summary) < 15 or share_of_terms(summary, source) < 0.3:
        raise AnswerError(say("The model's summary was not about the conversation."))
    return clip(summary, size)
