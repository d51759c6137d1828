"""What has been handled already, by digest, so that a repeat is known after a restart too."""

from homarus.store import clock
from homarus.store.home import Home
from homarus.store.text import digest

DAYS_KEPT = 90


def first_sight(home: Home, key: str, within: float = 0) -> bool:
    """False if the key was seen before: ever, or `within` so many seconds."""
    now = clock.now().timestamp()
    sql = "INSERT INTO seen VALUES (?, ?) ON CONFLICT DO UPDATE SET time = ?2 WHERE time < ?3"
    return home.state.run(sql, digest(key), now, now - within if within else 0).rowcount == 1


def prune(home: Home) -> None:
    oldest = clock.now().timestamp() - DAYS_KEPT * 86400
    for table in ("seen", "threads"):
        home.state.run(f"DELETE FROM {table} WHERE time < ?", oldest)
