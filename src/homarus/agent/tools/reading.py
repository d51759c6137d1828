"""Reading on: a long text as tool results that fit, and attachments from the transcript."""

from collections.abc import Iterator

from homarus.agent import consolidator
from homarus.agent.run import Run
from homarus.errors import HomarusError
from homarus.store.messages import ADDRESS_PREFIX, Attachment
from homarus.store.transcripts import Transcript
from homarus.text.paging import part_at
from homarus.text.strings import tokens

MOST_RESULT_TOKENS = 6000
FOOTER_TOKENS = 25


def result_room(run: Run) -> int:
    """A longer result loses its middle."""
    return min(consolidator.prompt_budget(run.models.endpoint().window) // 4, MOST_RESULT_TOKENS)


def paged(run: Run, text: str, offset: int = 0, *, line: int = 1, header: str = "") -> str:
    """The part at `offset`, or else at `line`. It takes a while on a long text, so use a thread."""
    text = run.workspace.home.redact(text)  # first, as half a secret would not be recognised
    if offset <= 0:
        offset = sum(len(above) + 1 for above in text.split("\n")[: max(line, 1) - 1])
    if offset and offset >= len(text):
        return f"{header}[Past the end: {len(text)} characters, {text.count(chr(10)) + 1} lines]"
    # A tenth is left for what the rules add to a result.
    part = part_at(text, offset, result_room(run) * 9 // 10 - tokens(header) - FOOTER_TOKENS)
    end = offset + len(part)
    footer = f"\n[{len(text) - end} more characters; continue with offset={end}]"
    return header + part + (footer if end < len(text) else "")


def attached(run: Run, name: str) -> Attachment | None:
    """The newest with this address or file name. Raises for an address that none has."""
    known = dict(_attachments(run))
    for address, file in reversed(known.items()):
        if name == address or name.removeprefix(ADDRESS_PREFIX) == file.name:
            return file
    if name.startswith(ADDRESS_PREFIX):
        listed = ", ".join(f"{address} ({file.name})" for address, file in known.items())
        raise HomarusError("This conversation has no {}. It has: {}.", name, listed or "-")
    return None


def _attachments(run: Run) -> Iterator[tuple[str, Attachment]]:
    """A subagent has those of the conversation that it works for, unless it is another agent."""
    if run.parent and run.parent.workspace.name == run.workspace.name:
        yield from _attachments(run.parent)
    for message in Transcript(run.workspace, run.session).messages():
        yield from message.text_files().items()
