"""What has happened since a page last asked, so that nothing waits for a reload.

Any process may post a letter or make a proposal, so news is found by looking at the state.
"""

import threading
import time
from typing import Any, Literal, NamedTuple
from urllib.parse import quote, urlencode

from homarus.models import downloads
from homarus.store import disk
from homarus.store.forgotten import LAST_ERASED
from homarus.store.history import History
from homarus.store.home import Workspace
from homarus.text.strings import clip, digest
from homarus.web.tasks import LongTasks
from homarus.web.turns import LiveTurns

MOST_AT_ONCE = 4
TEXT_TOKENS = 100
Kind = Literal["letter", "run", "proposal", "receipt", "approval"]
_PAGES = {"letter": "jobs", "run": "jobs", "proposal": "review", "receipt": "history"}
_WAITING: dict[Kind, str] = {
    "receipt": "SELECT change || id || text, agent, text, change FROM receipts",
    "proposal": "SELECT id, agent, summary, '' FROM proposals WHERE status = 'pending'",
    # A job's reply that is in the inbox is news as a letter.
    "run": "SELECT number, agent, detail, '' FROM job_runs AS run WHERE status = 'ok'"
    " AND (job = 'dream' OR job LIKE 'j-%') AND number > (SELECT max(number) - 100 FROM job_runs)"
    " AND NOT EXISTS (SELECT 1 FROM outbox WHERE address = '' AND agent = run.agent"
    " AND time >= run.time AND substr(text, 1, 200) = substr(run.detail, 1, 200))",
    "letter": "SELECT number, agent, substr(text, 1, 500), '' FROM outbox WHERE address = ''",
}
_ALSO_SHOWN = (
    "SELECT max(rowid) FROM queue",
    "SELECT count(*), max(rowid) FROM titles",
    "SELECT turn FROM arrivals",
    "SELECT address, role FROM chats",
    "SELECT max(number) FROM job_runs WHERE job = 'dream' OR job LIKE 'j-%'",
)


class NewsItem(NamedTuple):
    key: str
    kind: Kind
    agent: str
    text: str
    address: str
    change: str = ""


class News:
    def __init__(self, live: LiveTurns, tasks: LongTasks) -> None:
        self.home, self.live, self.tasks = live.gateway.home, live, tasks
        self._looking = threading.Lock()
        self._first_seen = dict.fromkeys(self._items(), 0.0)

    def since(self, workspace: Workspace, moment: float, page: str) -> dict[str, Any]:
        """`version` changes when the page is worth building again. `now` is the next `moment`."""
        with self._looking:
            now, items = time.time(), self._items()
            self._first_seen = {key: self._first_seen.get(key, now) for key in items}
            new = [item for key, item in items.items() if self._first_seen[key] > moment]
        return {
            "now": now,
            "items": [
                item._replace(text=clip(item.text, TEXT_TOKENS)) for item in new[-MOST_AT_ONCE:]
            ],
            "questions": [item for item in items.values() if item.kind == "approval"],
            "letters": sum(item.kind == "letter" for item in items.values()),
            "proposals": sum(
                (i.kind, i.agent) == ("proposal", workspace.name) for i in items.values()
            ),
            "erased": self.home.state.note(LAST_ERASED),
            "is_busy": self.tasks.any_running() or bool(downloads.under_way),
            "version": digest(ascii([*items, *self._states(workspace, page)]))[:16],
        }

    def _items(self) -> dict[str, NewsItem]:
        """The most urgent last."""
        found = [
            NewsItem(
                f"{kind} {digest(str(id))[:12]}",
                kind,
                agent,
                text,
                _address(agent, _PAGES[kind]),
                change,
            )
            for kind, sql in _WAITING.items()
            for id, agent, text, change in self.home.state.run(sql)
        ]
        for turn in self.live.every().values():
            if question := turn.question:
                (agent, session), text = turn.key, self.home.redact(question["question"])
                address = _address(agent, f"chat?{urlencode({'session': session})}")
                found.append(NewsItem(question["id"], "approval", agent, text, address))
        return {item.key: item for item in found}

    def _states(self, workspace: Workspace, page: str) -> list[object]:
        asked = [*_ALSO_SHOWN, *(["SELECT * FROM jobs"] if page == "jobs" else [])]
        asked += ["SELECT max(number) FROM job_runs"] if page == "jobs" else []
        head = History(self.home.root).head()
        return [
            *([*map(tuple, self.home.state.run(sql))] for sql in asked),
            head and head.id,
            [disk.stamp(workspace.root / folder) for folder in ("sessions", "work")],
            [*self.live.every()],
            self.tasks.states(),
            [*downloads.under_way.copy().values()],
        ]


def _address(agent: str, page: str) -> str:
    return f"/agents/{quote(agent)}/{page}"
