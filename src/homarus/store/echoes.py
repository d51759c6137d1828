"""Turns in which the agent repeated a fact, and which must not bring it back once it is undone."""

from collections.abc import Iterator, Sequence

from homarus.store import clock, transcripts
from homarus.store.home import Workspace
from homarus.store.messages import split_turns
from homarus.store.terms import terms

SHARE_OF_TERMS = 0.5


def echoing_turns(workspace: Workspace, facts: Sequence[str], since: str) -> Iterator[str]:
    """A question and its answer hold a fact between them: "My dog's name?" "Biscuit." """
    wanted = [found for fact in facts if (found := set(terms(fact)))]
    start = clock.parse(since)
    for session in transcripts.sessions(workspace) if wanted else ():
        transcript = transcripts.Transcript(workspace, session)
        if transcript.path.stat().st_mtime < start.timestamp() - 1:
            break  # the rest were last active earlier still
        later = [m for m in transcript.messages() if m.time and clock.parse(m.time) >= start]
        for asked, *answers in split_turns(later):
            question = set(terms(asked.content))
            supplied = {term for answer in answers for term in terms(answer.content)} - question
            if any(
                fact & supplied and len(fact & (question | supplied)) >= SHARE_OF_TERMS * len(fact)
                for fact in wanted
            ):
                yield asked.turn
