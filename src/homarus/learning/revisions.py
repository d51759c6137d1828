"""Finding the draft that a turn may be the owner's version of, and what can be verified of it.

Code only sees that two texts are alike. Whether one is the owner's rewrite, and what the
difference means, is for the model to say.
"""

import re
from collections.abc import Iterator
from itertools import groupby, islice
from pathlib import Path
from typing import NamedTuple

from homarus.store import drafts
from homarus.store.home import Workspace
from homarus.store.messages import last_reply
from homarus.store.names import Source
from homarus.store.queue import QueuedTurn
from homarus.store.transcripts import Transcript
from homarus.text import quotes
from homarus.text.likeness import likeness, words_of
from homarus.text.strings import ends, tokens

SHORTEST_TOKENS = 15
LEAST_COMMON_TERMS = 5
TURNS_BACK = 8
ALIKE = 0.25
"""The share of their terms that two texts have in common, as Dice's coefficient."""
ALIKE_ELSEWHERE = 0.4
"""For a draft of another conversation, as many on one subject are somewhat alike."""


class EarlierDraft(NamedTuple):
    text: str
    turn: str
    file: str = ""


class Revision(NamedTuple):
    draft: EarlierDraft
    version: str
    """The whole message or file, which may hold other words around the piece."""

    def shown(self, room: int) -> dict[str, str]:
        """Each side within so many tokens. Of long ones, the lines that both have are left out."""
        sides = {"draft": self.draft.text, "version": self.version}
        if max(map(tokens, sides.values())) > room:
            common = set(self.draft.text.split("\n")).intersection(self.version.split("\n"))
            sides = {name: _without(text, common) for name, text in sides.items()}
        file = {"file": Path(self.draft.file).name} if self.draft.file else {}
        return file | {name: ends(text, room) for name, text in sides.items()}

    def shows(self, was: str, now: str) -> bool:
        """Whether the draft had the one, the version has the other, and that is a change."""
        draft, version, was, now = map(_spaced, (self.draft.text, self.version, was, now))
        return was in draft and now in version and (was not in version or now not in draft)


def find(workspace: Workspace, turn: QueuedTurn, *, anywhere: bool = True) -> Revision | None:
    """Unless `anywhere`, other conversations are not searched, which takes the embedder."""
    if turn.origin == "edit":
        file = turn.previous_steps.partition(" ")[2]
        return Revision(EarlierDraft(turn.previous_reply, turn.previous_turn, file), turn.text)
    version = quotes.unmarked(turn.text)
    is_said_here = turn.session and turn.origin != "import" and not turn.is_coding
    if not is_said_here or tokens(version) < SHORTEST_TOKENS:
        return None
    own = words_of(version)
    near, far = _near(workspace, turn), _far(workspace, turn, version)
    for found, least in ((near, ALIKE), (far, ALIKE_ELSEWHERE)):
        pairs = ((words_of(draft.text), draft) for draft in found)
        scored = [(likeness(own, w), d) for w, d in pairs if len(own & w) >= LEAST_COMMON_TERMS]
        score, draft = max(scored, key=lambda pair: pair[0], default=(0, None))
        if draft and score >= least:
            return None if _spaced(draft.text) in _spaced(version) else Revision(draft, version)
        if not anywhere:
            break
    return None


def before(workspace: Workspace, turn: QueuedTurn) -> EarlierDraft:
    """What the turn before produced: the largest file that it wrote, or else its reply."""
    written = drafts.written_in(workspace, turn.previous_turn)
    if file := max(written, key=lambda one: len(one.text), default=None):
        return EarlierDraft(file.text, file.turn, file.path)
    return EarlierDraft(turn.previous_reply, turn.previous_turn)


def piece_in(text: str, begins: str, closes: str) -> str:
    """From its first words to its last, without the talk around it. Empty if they are missing."""
    first, last = (r"\s*".join(map(re.escape, _spaced(words))) for words in (begins, closes))
    start = re.search(rf"(?m)(?:^[#*>\s]*?)?{first}", text) if first and last else None
    rest = text[start.start() :] if start else ""
    finishes = [found.end() for found in re.finditer(rf"{last}[^\w\s`]*", rest)]
    return rest[: finishes[-1]].strip() if start and finishes else ""


def _near(workspace: Workspace, turn: QueuedTurn) -> Iterator[EarlierDraft]:
    """The replies of this conversation, the newest first, and the files within reach."""
    earlier = (t for t in Transcript(workspace, turn.session).turns() if t[0].time < turn.time)
    for asked, *answers in islice(earlier, TURNS_BACK):
        yield EarlierDraft(last_reply(answers), asked.turn)
    for file in drafts.latest(workspace, TURNS_BACK):
        if file.time < turn.time:
            yield EarlierDraft(file.text, file.turn, file.path)


def _far(workspace: Workspace, turn: QueuedTurn, version: str) -> Iterator[EarlierDraft]:
    from homarus.recall.search import search

    for hit in search(workspace, version, 8, kinds=("chat",)):
        is_elsewhere = hit.source != str(Source(turn.session, hit.turn))
        if hit.speaker == "assistant" and is_elsewhere and hit.date <= turn.time[:10]:
            yield EarlierDraft(hit.text, hit.turn)


def _spaced(text: str) -> str:
    """Punctuation and case stay, as an edit may be about nothing else."""
    return "".join(text.split())


def _without(text: str, common: set[str]) -> str:
    runs = groupby(text.split("\n"), lambda line: line in common)
    return "\n".join("[…]" if is_common else "\n".join(run) for is_common, run in runs)
