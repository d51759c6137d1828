"""`forget`: erasing what was meant and all that was made from it, and saying what is left.

Every front end shows a `preview`, lets the owner tick what merely matches, and calls `forget`.
"""

import logging
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from homarus.errors import HomarusError
from homarus.memory.facts import UNFILED
from homarus.memory.forgetting import erasing, scan
from homarus.memory.forgetting.choosing import Choice, around, choose
from homarus.memory.forgetting.pieces import Piece
from homarus.memory.forgetting.scan import Untouched
from homarus.memory.forgetting.stock import Stock
from homarus.store import files, rewrite
from homarus.store.forgotten import PURGED, Forgotten
from homarus.store.history import History
from homarus.store.home import Workspace
from homarus.store.proposals import StaleError
from homarus.store.text import clip, counted, digest, one_line

LINES_SHOWN = 30


@dataclass(frozen=True)
class Preview:
    meant: list[Piece]
    made: list[Piece]
    """The chats that taught it, and the replies that were made from it."""
    others: list[Piece]
    """What merely matches. It stays unless it is ticked."""
    files: Untouched
    seen: str
    """Changes when what is meant does."""

    def __str__(self) -> str:
        if not self.meant:
            return "\n".join(["That fits several things:", *_listed(self.others)])
        lines = ["This will be erased, with its versions and copies:", *_listed(self.meant)]
        if self.made:
            lines += [
                "So will the words that taught it, and what was made from it:",
                *_listed(self.made),
            ]
        if self.others:
            lines += ["These only match, and stay unless you choose them:", *_listed(self.others)]
        return "\n".join([*lines, *_about_files(self.files)])


@dataclass(frozen=True)
class Erasure:
    erased: list[Piece]
    kept: list[Piece]
    files: Untouched
    left: dict[str, bool]
    """Where a scan still finds the words, and whether that is a copy which should have gone."""
    elsewhere: list[str]

    @property
    def failed(self) -> bool:
        return any(self.left.values())

    def as_json(self) -> dict[str, object]:
        kept = [piece.id for piece in self.kept]
        return {
            "matches": len(self.erased),
            "erased": [as_json(piece) for piece in self.erased],
            "kept": [as_json(piece) for piece in self.kept],
            "remaining": [*kept, *self.files.holding, *self.left, *self.elsewhere],
            "unsearched": self.files.opaque,
        }

    def __str__(self) -> str:
        lines = []
        if self.kept:
            lines += ["These only match, and were kept. To erase one, forget its ID:"]
            lines += _listed(self.kept)
        lines += _about_files(self.files)
        if missed := ", ".join(place for place, is_copy in self.left.items() if is_copy):
            lines.append(f"A scan still finds it in {missed}. Run this again, or edit that.")
        if mentions := ", ".join(place for place, is_copy in self.left.items() if not is_copy):
            lines.append(
                f"Some of its words are still in {mentions}, in other text. "
                "`homarus forget WORDS --all` takes those too."
            )
        lines += self.elsewhere
        done = f"Erased {counted(len(self.erased), 'thing')}."
        if not lines:
            return f"{done} A scan of the home and its history finds no trace."
        return "\n".join([done, *lines])


def preview(
    workspace: Workspace, target: str, *, every: bool = False, asked_in: str = ""
) -> Preview:
    """What forgetting an ID or a text would do. Changes nothing. Raises if nothing matches."""
    workspace.home.commit_hand_edits()
    stock = Stock(workspace)
    choice = _chosen(stock, target, every, asked_in)
    named = scan.untouched(workspace.home, stock.places, choice)
    return Preview(choice.meant, choice.made, choice.others, named, _digest(choice))


def forget(
    workspace: Workspace,
    target: str,
    *,
    ticked: Collection[str] = (),
    every: bool = False,
    seen: str | None = None,
    asked_in: str = "",
) -> Erasure:
    """Erase what the ID or the text means, and those of the other matches whose IDs are `ticked`.

    With `every`, all that holds the text is meant. With the `seen` of a preview, nothing is erased
    if that has changed. `asked_in` is the turn that asked for this, and may repeat the words.
    """
    home = workspace.home
    with files.lock(home.lock_path("write")):
        if cause := rewrite.obstacle(home.root):
            raise HomarusError(cause)
        home.commit_hand_edits()
        stock = Stock(workspace)
        choice = _chosen(stock, target, every, asked_in)
        if seen not in (None, _digest(choice)):
            raise StaleError("The matches have changed, so nothing was erased. Look at them again.")
        if unknown := set(ticked) - {piece.id for piece in (*choice.meant, *choice.others)}:
            raise HomarusError(f"{min(unknown)} is not among the matches, so nothing was erased.")
        if more := [piece for piece in choice.others if piece.id in ticked]:
            choice = around(stock, [*choice.meant, *more], choice.typed, asked_in)
        if not choice.meant:
            how = "Nothing was erased. Give the ID of the one that you mean, or --all."
            raise HomarusError(
                "\n".join(["That fits several things:", *_listed(choice.others), how])
            )
        return _erase(stock, choice)


def erase_returned(workspace: Workspace) -> None:
    """After a git pull has brought back the history as it was, erase the same things again."""
    home = workspace.home
    with files.lock(home.lock_path("write")):
        history = History(home.root)
        if history.unfinished() or not history.includes(home.state.note(PURGED).split()):
            return
        home.commit_hand_edits()
        stock, forgotten = Stock(workspace), Forgotten(home.state)
        returned = [p for p in (*stock.entries, *stock.lines()) if p.id in forgotten]
        if not returned:
            return
        if cause := rewrite.obstacle(home.root):
            ids = ", ".join(dict.fromkeys(piece.id for piece in returned))
            told = f"and it is still here. {cause} Then forget {ids} again."
        else:
            erasure = _erase(stock, around(stock, returned))
            told = f"so it was erased again. {' '.join(erasure.elsewhere)}"
        logging.getLogger("homarus").warning(
            "Git brought back something that you had forgotten, %s", told
        )


def described(piece: Piece) -> str:
    kind = {"version": "earlier version", "chat": "you said" if piece.said else "reply"}
    kind["skill"] = "its words in a skill"
    text = f"“{clip(one_line(piece.text), 40)}”"
    checks = f" [{piece.detail}]" if piece.kind == "rule" and piece.detail else ""
    place = (
        f"{piece.place}, under {piece.topic}" if piece.topic not in ("", UNFILED) else piece.place
    )
    return f"{piece.id}  {kind.get(piece.kind, piece.kind)}: {text}{checks} ({place})"


def as_json(piece: Piece) -> dict[str, str]:
    return {"id": piece.id, "kind": piece.kind, "text": piece.text, "place": piece.place}


def _chosen(stock: Stock, target: str, every: bool, asked_in: str) -> Choice:
    choice = choose(stock, target.strip(), every=every, asked_in=asked_in)
    if not (choice.meant or choice.others):
        named = scan.untouched(stock.workspace.home, stock.places, choice)._replace(opaque=[])
        nothing = "Nothing matches that, so nothing was erased."
        raise HomarusError("\n".join([nothing, *_about_files(named)]))
    return choice


def _erase(stock: Stock, choice: Choice) -> Erasure:
    home = stock.workspace.home
    named = scan.untouched(home, stock.places, choice)
    first = erasing.erase(home, choice, stock.places)
    if first and History(home.root).repository.remotes:
        home.state.set_note(PURGED, f"{home.state.note(PURGED)} {first}".strip())
    left = scan.leftovers(home, choice, named)
    erased = [*choice.meant, *choice.made]
    return Erasure(erased, choice.others, named, left, list(scan.beyond_reach(home)))


def _digest(choice: Choice) -> str:
    return digest(ascii(sorted((p.id, p.text) for p in choice.meant or choice.others)))


def _listed(pieces: Sequence[Piece]) -> list[str]:
    more = [f"  … and {len(pieces) - LINES_SHOWN} more"] if pieces[LINES_SHOWN:] else []
    return [*(f"  {described(piece)}" for piece in pieces[:LINES_SHOWN]), *more]


def _about_files(named: Untouched) -> Iterator[str]:
    sentences = (
        "These have some of its words. They are yours, and `forget` does not edit them:",
        "These files are not text, so they were not searched:",
    )
    for sentence, names in zip(sentences, named, strict=True):
        if names:
            more = [f"… and {len(names) - LINES_SHOWN} more"] if names[LINES_SHOWN:] else []
            yield "\n  ".join([sentence, *sorted(names)[:LINES_SHOWN], *more])
