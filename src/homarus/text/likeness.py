"""How alike two versions of a text are, and where they differ."""

from homarus.text.terms import is_character, terms

COMPARED_CHARACTERS = 12_000
CONTEXT_BYTES = 15


def words_of(text: str) -> set[str]:
    return {term for term in terms(text[:COMPARED_CHARACTERS]) if not is_character(term)}


def likeness(one: set[str], other: set[str]) -> float:
    """Dice's coefficient, from 0 to 1."""
    return 2 * len(one & other) / (len(one) + len(other) or 1)


def difference(was: str, now: str) -> tuple[str, str]:
    """Both passages without what they share at their ends, but for a few words of it."""
    head = _common_start(was, now)
    tail = _common_start(was[len(head) :][::-1], now[len(head) :][::-1])[::-1]
    before = head.encode()[-CONTEXT_BYTES:].decode(errors="ignore")
    after = tail.encode()[:CONTEXT_BYTES].decode(errors="ignore")
    before, after = "…" * (before != head) + before, after + "…" * (after != tail)
    old, new = (before + text[len(head) : len(text) - len(tail)] + after for text in (was, now))
    return old, new


def _common_start(one: str, other: str) -> str:
    differing = (n for n, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return one[: next(differing, len(other))]
