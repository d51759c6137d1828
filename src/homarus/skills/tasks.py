"""Finding the kinds of task that the owner keeps asking for.

Only conversations that changed are read, and only new requests are grouped.
"""

from collections.abc import Iterator, Sequence
from datetime import timedelta

from homarus.skills import requests, runs, uses
from homarus.skills.runs import Run
from homarus.store import clock, queue, transcripts
from homarus.store.home import Workspace
from homarus.store.text import stamp
from homarus.store.transcripts import Transcript

REPEATS = 3
WINDOW = timedelta(days=120)
"""Long enough for three runs of a monthly task."""
RUNS_READ = 20


class Tasks:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self._run = workspace.state.run
        self._hidden = queue.hidden_turns(workspace)
        self._corrections: dict[str, list[uses.Correction]] = {}
        for correction in uses.corrections(workspace):
            sql = "SELECT session FROM queue WHERE agent = ? AND id = ?"
            row = self._run(sql, workspace.name, correction.corrected).fetchone()
            session = correction.evidence.source.rpartition("#")[0] or (row[0] if row else "")
            self._corrections.setdefault(session, []).append(correction)

    def runs_in(self, session: str) -> list[Run]:
        corrections = self._corrections.get(session, ())
        return runs.read(Transcript(self.workspace, session), corrections, self._hidden)

    def catch_up(self) -> int:
        """Take in what is new, and return the number of conversations read."""
        agent, since = self.workspace.name, (clock.now() - WINDOW).isoformat()
        known = dict(self._run("SELECT session, stamp FROM skill_sessions WHERE agent = ?", agent))
        paths = (self.workspace.root / "sessions").glob("*.jsonl")
        stamps = {transcripts.session_of(path): stamp(path) for path in paths}
        changed = 0
        for session in sorted(stamps.keys() | known.keys()):
            # A correction may be recognised, or undone, long after its turn was stored.
            current = f"{stamps.get(session)}:{len(self._corrections.get(session, ()))}"
            if known.get(session) != current:
                good = [run for run in self.runs_in(session) if run.result and run.is_work]
                self._store(session, current, [run for run in good if run.request.date >= since])
                changed += 1
        self._run("DELETE FROM skill_requests WHERE agent = ? AND time < ?", agent, since)
        self._group()
        return changed

    def ripe(self) -> Iterator[list[Run]]:
        """The runs of each task that has repeated, or has gathered corrections, and has news.

        A task counts as weighed once the caller asks for the next.
        """
        agent = self.workspace.name
        ripe = self._run(
            "SELECT task FROM skill_requests WHERE agent = ?1 GROUP BY task HAVING NOT min(weighed)"
            " AND (count(*) >= ?2 OR sum(corrections) >= ?2)"
            " ORDER BY sum(corrections) DESC, count(*) DESC",
            agent,
            REPEATS,
        ).fetchall()
        for (task,) in ripe:
            members = self._run(
                "SELECT session, turn FROM skill_requests WHERE agent = ? AND task = ?"
                " ORDER BY corrections > 0 DESC, time DESC LIMIT ?",
                *(agent, task, RUNS_READ),
            ).fetchall()
            sources = {f"{session}#{turn}" for session, turn in members}
            read = (run for session in {row[0] for row in members} for run in self.runs_in(session))
            found = [run for run in read if run.request.source in sources]
            if found:
                yield sorted(found, key=lambda run: (run.request.date, run.request.source))
            self._run(
                "UPDATE skill_requests SET weighed = 1 WHERE agent = ? AND task = ?", agent, task
            )

    def _store(self, session: str, current: str, found: Sequence[Run]) -> None:
        key = (self.workspace.name, session)
        with self.workspace.state.atomic():
            sql = "SELECT * FROM skill_requests WHERE agent = ? AND session = ?"
            before = {row["turn"]: row for row in self._run(sql, *key)}
            self._run("DELETE FROM skill_requests WHERE agent = ? AND session = ?", *key)
            for run in found:
                quote, date, _ = run.request
                old, count = before.get(run.request.turn), len(run.corrections)
                task = old["task"] if old else ""
                weighed = bool(old and old["weighed"] and old["corrections"] == count)
                self._run(
                    "INSERT OR IGNORE INTO skill_requests VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                    *(*key, run.request.turn, date, quote, count, task, weighed),
                )
            self._run("INSERT OR REPLACE INTO skill_sessions VALUES (?, ?, ?)", *key, current)

    def _group(self) -> None:
        agent = self.workspace.name
        new = self._run(
            "SELECT rowid, request, turn FROM skill_requests WHERE agent = ? AND task = ''"
            " ORDER BY time",
            agent,
        ).fetchall()
        if not new:
            return
        leaders = self._run(
            "SELECT min(time), request, task FROM skill_requests WHERE agent = ? AND task != ''"
            " GROUP BY task",
            agent,
        ).fetchall()
        firsts = requests.group(self.workspace, [r[1] for r in new], [r[1] for r in leaders])
        names = [row[2] for row in (*leaders, *new)]
        with self.workspace.state.atomic() as connection:
            connection.executemany(
                "UPDATE skill_requests SET task = ? WHERE rowid = ?",
                [(names[first], row[0]) for first, row in zip(firsts, new, strict=True)],
            )
