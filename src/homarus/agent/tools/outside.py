"""Text in a conversation that is not the owner's, and that may therefore be steering the model."""

import html
import re
import string
from collections.abc import Iterable
from urllib.parse import quote, unquote

from homarus.store.messages import Message

_BRING_NO_OUTSIDE_TEXT = (
    "schedule",
    "message",
    "remember",
    "forget",
    "skill",
    "write_file",
    "edit_file",
)
_BRING_PAGES = ("web_fetch", "web_search")


def is_outside_text(message: Message) -> bool:
    if message.role == "tool":
        return message.name not in _BRING_NO_OUTSIDE_TEXT
    if message.role == "assistant":  # the owner's skills are theirs, and a registry's are not
        return any(
            c.name == "skill" and "clawhub:" in c.arguments.lower() for c in message.tool_calls
        )
    is_foreign = message.origin in ("client", "other") or "pasted" in message.notes
    return is_foreign or bool(message.attachments)


def is_given(url: str, messages: Iterable[Message]) -> bool:
    """Whether a person or a page gave this very address, so that the model added nothing to it."""
    bare = re.sub(r"(?i)^https?://", "", url).removesuffix("/")
    # Which letters are percent-encoded could spell a message, so only the usual way counts.
    is_usual = quote(unquote(bare), safe=string.punctuation) == bare
    plain = [bare, unquote(bare)] if is_usual else [bare]
    spellings = {s for one in plain for s in (one, html.escape(one), one.replace("/", "\\/"))}
    either = "|".join(map(re.escape, spellings))
    whole = re.compile(rf"(?:://|:\\/\\/|(?<![\w./@=-]))(?:{either})(?![.-]?[A-Za-z\d])", re.ASCII)
    return any(
        whole.search(text)
        for message in messages
        if (message.role == "user" and message.origin != "agent")
        or (message.role == "tool" and message.name in _BRING_PAGES and not message.failed)
        for text in (message.content, *(file.text for file in message.attachments))
    )
