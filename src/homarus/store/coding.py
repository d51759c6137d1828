"""The names of conversations with coding clients. A hook needs them, and no transcript."""

from homarus.store.text import digest

CODING = "coding-"
CLIENT_OF_FORMAT = {"Claude Code": "claude-code", "Codex": "codex"}
"""The import formats that are a coding client's. An imported one is named after its client."""


def coding_session(client: str, session_id: str) -> str:
    return f"{CODING}{client}-{digest(session_id)[:16]}"
