"""Whether a message leans on the conversation before it, and what it then recalls by."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from homarus.recall.traits import asks, greets, is_personal, is_small_talk, names_things
from homarus.text.strings import CJK
from homarus.text.terms import strength, terms

if TYPE_CHECKING:
    from homarus.models.embedder_runtime import Embedder

MOST_CONTENT = 3
"""In words. A message with more says what it is about."""
LONGEST_MESSAGE = 600
"""In characters. Of a longer earlier message, the start is used."""
# The embedder places a short message of any language near one of these, or near its own subject.
POINTING_BACK = "what about that one?"
PLEASANTRIES = ("thanks, great", "hello, how are you?")
LEAST_COSINE = 0.26
POLITE_COSINE = 0.55
LEEWAY = 0.05


def may_follow_up(message: str) -> bool:
    """Decided without the embedder, so that a greeting need not load it."""
    return _content(message) <= MOST_CONTENT and (asks(message) or not is_small_talk(message))


def in_context(message: str, earlier: Sequence[str], model: "Embedder | None") -> str:
    """What a message recalls by.

    For a follow-up, that is the exchanges back to the one that set the subject. For thanks it is
    nothing, and for any other message the message itself.
    """
    if not _follows_up(message, model):
        return "" if _is_only_polite(message, model) else message
    start = max(len(earlier) - 2, 0)
    while start and _follows_up(earlier[start], model):
        start = max(start - 2, 0)
    # The end of a query counts most, and the follow-up's own words should count least.
    return "\n".join([message, *(said[:LONGEST_MESSAGE] for said in earlier[start:])])


def _follows_up(message: str, model: "Embedder | None") -> bool:
    if not (message.strip() and may_follow_up(message)):
        return False
    if model is None:
        return _is_mostly_grammar(message)
    back = _cosine(model, message, [POINTING_BACK])
    return back >= max(LEAST_COSINE, _cosine(model, message, PLEASANTRIES) - LEEWAY)


def _is_only_polite(message: str, model: "Embedder | None") -> bool:
    if asks(message):
        return False
    if model is None:
        return greets(message) and _content(message) < MOST_CONTENT / 2
    return _cosine(model, message, PLEASANTRIES) >= POLITE_COSINE


def _cosine(model: "Embedder", message: str, examples: Sequence[str]) -> float:
    return max(float(model.embed_query(message) @ model.embed_query(one)) for one in examples)


def _is_mostly_grammar(message: str) -> bool:
    if greets(message) or is_personal(message) or names_things(message):
        return False
    words = len(re.findall(rf"[{CJK}]{{1,2}}|[^\W{CJK}]+", message))
    return _content(message) <= min(words / 2 if asks(message) else words / 3, MOST_CONTENT - 1)


def _content(message: str) -> float:
    """About how many words it has that are not stop words."""
    is_pair = re.compile(f"[{CJK}]{{2}}").fullmatch
    return sum(strength(term) for term in terms(message) if not is_pair(term))
