"""Cutting traces out of transcripts and summaries."""

import json
from collections.abc import Collection
from dataclasses import replace
from functools import partial

from homarus.memory.forgetting.traces import GONE, Traces
from homarus.store.files import json_line, parse_record
from homarus.store.messages import Message
from homarus.store.terms import terms
from homarus.store.text import tokens, wording

SHORT_REPLY = 150
"""In tokens."""


def cut_transcript(traces: Traces, data: bytes) -> tuple[bytes, bool]:
    """Also says whether a message has changed, which leaves every summary of it suspect."""
    lines, silenced, is_changed = [], dict[str, bool](), False
    for line in data.splitlines(True):
        record = parse_record(line)
        if record and (message := Message.from_record(record)):
            cut = _without_hidden(traces, _cut_message(traces, message, silenced))
            is_changed = is_changed or cut.with_attached_text() != message.with_attached_text()
            lines.append(line if cut == message else json_line(cut.to_record()))
        elif (record and record.get("type") == "header") or (
            not (is_changed and record) and not traces.holds(line.decode(errors="replace"))
        ):
            lines.append(line)
    header, opening = (parse_record(line) or {} for line in [*lines, b"", b""][:2])
    if header.get("title") and GONE in str(opening.get("content")):
        lines[0] = json_line(header | {"title": GONE})
    return b"".join(lines), is_changed


def cut_summaries(traces: Traces, data: bytes, changed_sessions: Collection[str]) -> bytes:
    """A summary may say it in any words, so it goes whole. The turns themselves are kept."""
    return b"".join(
        line
        for line in data.splitlines(True)
        if (parse_record(line) or {}).get("session") not in changed_sessions
        and not traces.holds(line.decode(errors="replace"))
    )


def _cut_message(traces: Traces, message: Message, silenced: dict[str, bool]) -> Message:
    """`silenced` collects the turns in which the user's words went, and whether that was all.

    The reply to such words may repeat them in any others, so it goes whole. Only a long reply that
    did other work too keeps its sentences on other subjects.
    """
    turn = message.turn
    if turn not in traces.turns:
        return message
    is_reply = message.role == "assistant"

    def goes(sentence: str) -> bool:
        if sentence in traces.told.get(turn, ()):
            return True
        is_on_it = is_reply and not traces.subject.isdisjoint(terms(sentence))
        return turn in silenced and (
            is_on_it or traces.holds(sentence) or traces.codes.found_in(sentence)
        )

    cut = partial(traces.cut, goes=goes, copies=False)
    if message.role == "user":
        content = traces.cut(message.content, lambda s: traces.taught(turn, s), copies=False)
        if content != message.content:
            silenced[turn] = not (wording(content.replace(GONE, "")) or traces.only_instructs)
    elif (
        is_reply and turn in silenced and (silenced[turn] or tokens(message.content) <= SHORT_REPLY)
    ):
        content = message.content and GONE
    else:
        content = cut(message.content)
    attachments = tuple(
        replace(file, name=cut(file.name), text=cut(file.text)) for file in message.attachments
    )
    calls = tuple(
        replace(call, arguments=traces.cut_json(call.arguments, goes, copies=False))
        for call in message.tool_calls
    )
    return replace(message, content=content, attachments=attachments, tool_calls=calls)


def _without_hidden(traces: Traces, message: Message) -> Message:
    """A model's reasoning and its drafts may hold it in any words, and nobody will miss them."""
    if not (message.native or message.notes):
        return message
    hidden = json.dumps([message.native, message.notes.get("drafts")], ensure_ascii=False)
    was_used = traces.ids.intersection(map(str, message.notes.get("memories", ())))
    if (
        message.turn in traces.turns
        or was_used
        or traces.holds(hidden)
        or traces.codes.found_in(hidden)
    ):
        notes = {name: value for name, value in message.notes.items() if name != "drafts"}
        message = replace(message, native={}, notes=notes)
    return replace(message, notes=traces.cut_json(message.notes))
