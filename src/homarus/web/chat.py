"""The chat page: the list of conversations, one of them, and what its buttons send."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

from homarus import commands
from homarus.agent import slash
from homarus.errors import HomarusError
from homarus.language import is_chinese
from homarus.lessons import ledger, rules
from homarus.models.client import Models
from homarus.recall.hits import excerpt
from homarus.recall.search import by_id
from homarus.store import changes, conversations, names, remarks, transcripts
from homarus.store.conversations import Listed
from homarus.store.history import History
from homarus.store.home import Workspace
from homarus.store.messages import Attachment, Message
from homarus.store.remarks import Remark
from homarus.store.transcripts import Transcript
from homarus.web.differences import in_common
from homarus.web.markup import paged
from homarus.web.turns import LiveTurns

TURNS_SHOWN = 20
CONVERSATIONS_SHOWN = 40
CHANGES_WITH_RECEIPTS = 300
ALIKE_CHARACTERS = 24
"""So much of a shortened title's end is always shown."""


class ShownTurn(NamedTuple):
    """A turn, or a slash command, which has no messages."""

    id: str
    messages: Sequence[Message]
    remarks: Sequence[Remark]
    stands: bool = True


def chat(
    workspace: Workspace,
    session: str = "",
    turn: str = "",
    page: str = "1",
    listed: str = "1",
    q: str = "",
    kind: str = "",
    *,
    live: LiveTurns,
) -> dict[str, Any]:
    """`turn` opens the page that holds it."""
    transcript = Transcript(workspace, session or transcripts.new_session_name())
    key = (workspace.name, transcript.session)
    if turn:
        places = (n for n, (found, _) in enumerate(transcript.all_turns()) if found[0].turn == turn)
        page = str(next(places, 0) // TURNS_SHOWN + 1)
    running = live.of(key)
    turns = paged(transcript.all_turns(), page, TURNS_SHOWN)
    kept = remarks.in_conversation(workspace, transcript.session)
    running |= live.of(key)  # one may have begun or ended while the rest was read
    recent = list(
        islice(History(workspace.home.root).changes(), CHANGES_WITH_RECEIPTS if session else 0)
    )
    # What was learned later, or from a message that was sent elsewhere. Undoing a change that many
    # turns taught is a matter for the history page.
    told = {remark.change for remark in kept}
    taught = (c for c in reversed(recent) if len(c.turns) == 1 and not c.is_forgotten)
    kept += [
        Remark(c.turns[0], c.turns[0], "receipt", c.summary, c.id)
        for c in taught
        if c.id not in told
    ]
    shown = _exchanges(turns.rows[::-1], kept, is_first=not turns.more)
    return {
        "session": transcript.session,
        "header": transcript.header(),
        "about": conversations.described(workspace, transcript.session),
        "turns": turns._replace(rows=[one for one in shown if one.id not in running]),
        "running": [*running] if turns.number == 1 else [],
        "is_answering": live.gateway.is_busy(*key),
        "undone": changes.undone_by(recent),
        "needs_model": commands.setup.needs_model(workspace) and Models(workspace).needs_download(),
    } | _listing(workspace, q, kind or names.kind_of(session), listed, live)


def _exchanges(
    turns: Sequence[tuple[list[Message], bool]], kept: Sequence[Remark], *, is_first: bool
) -> Iterator[ShownTurn]:
    """Oldest first. A message that was sent again has its remarks under its last try."""
    under: dict[str, dict[str, list[Remark]]] = defaultdict(lambda: defaultdict(list))
    for remark in kept:
        under[remark.turn][remark.exchange].append(remark)
    if is_first:
        yield from (ShownTurn(id, (), said) for id, said in under[""].items())
    last_try = {messages[0].turn: number for number, (messages, _) in enumerate(turns)}
    for number, (messages, stands) in enumerate(turns):
        own = messages[0].turn
        following = under[own] if own and last_try[own] == number else {}
        if last_try[own] == number or stands or len(messages) > 1:
            yield ShownTurn(own, messages, following.pop(own, []), stands)
        yield from (ShownTurn(id, (), said) for id, said in following.items())


def _listing(workspace: Workspace, q: str, kind: str, page: str, live: LiveTurns) -> dict[str, Any]:
    by_kind = conversations.by_kind(workspace)
    found = commands.conversations.find(workspace, q).value if q.strip() else None
    wanted = next((sessions for name, sessions in by_kind.items() if name == kind), [])
    shown = paged(wanted if found is None else found, page, CONVERSATIONS_SHOWN)
    rows = [conversations.described(workspace, session) for session in shown.rows]
    own = [turn for turn in live.every().values() if turn.key[0] == workspace.name]
    hits = {row.session: (found or {}).get(row.session) for row in rows}
    return {
        "q": q,
        "kind": kind,
        "kinds": [name for name in ("run", "coding") if name in by_kind],
        "listed": shown._replace(rows=_told_apart(rows)),
        "excerpts": {s: _around(hit.text, q) for s, hit in hits.items() if hit},
        "asking": {turn.key[1] for turn in own if turn.question},
        "working": {turn.key[1] for turn in own},
    }


def _around(text: str, words: str) -> str:
    start = max(text.lower().find(words.split()[0].lower()) - 12, 0)
    return f"…{text[start : start + 120]}" if start else excerpt(text, words, 30)


def _told_apart(rows: list[Listed]) -> list[Listed]:
    """Of an opening that untitled ones share, the middle gives way to what follows it."""
    openings = {row.title for row in rows if not row.is_titled}

    def shortened(title: str) -> str:
        shared = max((in_common(title, other) for other in openings - {title}), default=0)
        shown = ALIKE_CHARACTERS // (2 if is_chinese(title) else 1)
        start, rest = title[: shown // 2], title[max(min(shared, len(title) - shown), 0) :]
        if len(start + rest) + shown // 4 >= len(title):
            return title
        if " " in start.strip() and " " in rest.strip():  # whole words
            start, rest = start.rpartition(" ")[0], title[title.rfind(" ", 0, -len(rest)) :]
        return f"{start}…{rest}"

    return [row if row.is_titled else row._replace(title=shortened(row.title)) for row in rows]


def message_to_send(
    workspace: Workspace, fields: dict[str, str], files: Sequence[Attachment], live: LiveTurns
) -> tuple[Message, list[str]]:
    """With its pasted parts. One that `replaces` another takes back the turns from that one on."""
    session, replaced, text = (fields.get(name, "") for name in ("session", "replaces", "text"))
    pasted, turn = [*filter(None, fields.get("pasted", "").split("\x1f"))], names.new_id("t")
    transcript = Transcript(workspace, session)
    if replaced:
        old = next((asked for asked, *_ in transcript.turns() if asked.turn == replaced), None)
        if old is None or old.origin != "owner":
            raise HomarusError("That turn is no longer in this conversation.")
        text, files = fields.get("text", old.content), old.attachments
        turn = replaced if text == old.content else turn
        pasted += [text] if "pasted" in old.notes else []  # which part was is no longer known
    if not (text.strip() or files):
        raise HomarusError("The message is empty.")
    if unused := slash.unused_files(text, files):  # refused, so that they stay in the box
        raise HomarusError(unused)
    if replaced:
        if live.gateway.is_busy(workspace.name, session) or turn in live.running:
            raise HomarusError("It is still at work in this conversation. Stop it, or wait.")
        conversations.take_back(workspace, session, replaced, is_resent=turn == replaced)
    return Message("user", text, turn, attachments=tuple(files)), pasted


def used(workspace: Workspace, session: str, turn: str) -> dict[str, Any]:
    notes = messages_of(workspace, session, turn)[-1].notes
    texts = {id: hit.text for id, hit in by_id(workspace, notes.get("memories", [])).items()}
    texts |= {lesson.id: lesson.summary for lesson in ledger.entries(workspace)}
    return {"notes": notes, "texts": texts | {r.id: r.text for r in rules.all_rules(workspace)}}


def attached(
    workspace: Workspace, session: str, turn: str, number: str, *, live: LiveTurns
) -> dict[str, Any]:
    """A file of a message, which may not be in its transcript yet."""
    running = live.of((workspace.name, session)).get(turn)
    asked = running.asked if running else messages_of(workspace, session, turn)[0]
    for place, file in enumerate(asked.attachments):
        if str(place) == number:
            return {"file": file, "text": workspace.home.redact(file.text)}
    raise HomarusError("There is no such file.")


def messages_of(workspace: Workspace, session: str, turn: str) -> list[Message]:
    for found, _ in Transcript(workspace, session).all_turns():
        if found[0].turn == turn:
            return found
    raise HomarusError("That turn is no longer in this conversation.")
