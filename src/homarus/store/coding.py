"""The names of conversations with coding clients. A hook needs them, and no transcript."""

from homarus.store.text import digest

CODING = "coding-"


def coding_session(client: str, session_id: str) -> str:
    return f"{CODING}{client}-{digest(session_id)[:16]}"
