"""Erasing a choice from the state, the transcripts, the history and the files, in that order.

Each step replaces whole files, and the entry's own line goes last. A run that is cut short
therefore loses nothing else, and running it again finishes the job.
"""

import shutil
from collections.abc import Sequence

from homarus.memory.forgetting import pieces, state
from homarus.memory.forgetting.chats import transcripts_with
from homarus.memory.forgetting.choosing import Choice
from homarus.memory.forgetting.notes import Cutter
from homarus.memory.forgetting.places import Place
from homarus.memory.forgetting.records import cut_summaries, cut_transcript
from homarus.memory.forgetting.traces import Traces
from homarus.recall import index
from homarus.store import files, rewrite
from homarus.store.forgotten import Forgotten
from homarus.store.home import Home
from homarus.store.transcripts import session_of


def erase(home: Home, choice: Choice, places: Sequence[Place]) -> str:
    """Needs the write lock. Returns the first commit that held any of it, as it was named then."""
    traces = choice.traces
    cutter = Cutter(traces, _swept_but_present(traces, places))
    home.journal.mkdir()
    for job in (piece for piece in choice.meant if piece.kind == "job"):
        state.erase_job(home, job, traces, choice.typed)
    state.erase(home, traces, choice.signs)
    quotes = [quote for listed in traces.said.values() for quote in listed]
    told = [sentence for listed in traces.told.values() for sentence in listed]
    # Not "Yes.", which would then be left out of every import.
    texts = [text for text in (*quotes, *told) if traces.holds(text) or choice.signs.found_in(text)]
    Forgotten(home.state).add([*traces.copies.phrases, *traces.sweep.phrases, *texts, *traces.ids])
    _erase_chats(home, traces, places)
    first = rewrite.rewrite(
        home.root,
        cut_file=cutter.data,
        cut_name=cutter.name,
        gives_away=traces.holds,
    )
    own = {piece.place for piece in choice.meant}
    for place in sorted(places, key=lambda place: place.name in own):
        if place.role in ("notes", "evidence", "skill"):
            data = place.path.read_bytes()
            if (cut := cutter.data(place.name, data)) != data:
                _save(home, place, cut)
            if (name := cutter.name(place.name)) != place.name:
                place.path.rename(home.root / name)
    shutil.rmtree(home.journal)
    home.commit_hand_edits()
    index.erase(home)
    home.state.run("VACUUM")
    home.state.run("PRAGMA wal_checkpoint(TRUNCATE)")
    return first


def _swept_but_present(traces: Traces, places: Sequence[Place]) -> set[str]:
    """A line that is in a file today goes only if it was listed."""
    tracked = (
        [place for place in places if "/work/" not in place.name] if traces.sweep.phrases else []
    )
    texts = (text for role in ("notes", "foreign") for _, text in pieces.readable(tracked, role))
    return {line for text in texts for line in text.split("\n") if traces.sweep.found_in(line)}


def _erase_chats(home: Home, traces: Traces, places: Sequence[Place]) -> None:
    """The lock is taken for one file at a time, so that hooks and turns go on recording."""
    changed: list[str] = []
    for place in transcripts_with(places, {*traces.hints, *traces.codes.hints}):
        with files.lock(home.lock_path("transcripts")):
            data = place.path.read_bytes()
            cut, is_changed = cut_transcript(traces, data)
            if cut != data:
                _save(home, place, cut)
        changed += [session_of(place.path)] if is_changed else []
    for place in (place for place in places if place.role == "summaries"):
        with files.lock(home.lock_path("transcripts")):
            data = place.path.read_bytes()
            if (cut := cut_summaries(traces, data, changed)) != data:
                _save(home, place, cut)


def _save(home: Home, place: Place, data: bytes) -> None:
    """What a crash leaves half written is cleared with the journal, if that is on the same disk."""
    is_inside = place.path.resolve().is_relative_to(home.root)
    files.replace(place.path, data, staging=home.journal if is_inside else None)
