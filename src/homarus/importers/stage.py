"""Turning messages into transcripts, in a folder from which one transaction moves them in.

A turn's ID follows from its words, time and conversation, so a repeated import knows it again.
"""

import dataclasses
import os
import re
from collections.abc import Iterable
from pathlib import Path, PureWindowsPath

from homarus.importers.formats import HOMARUS, PLAIN, SAVED
from homarus.importers.found import ImportedMessage, Report
from homarus.lessons.projects import project_of
from homarus.store import clock
from homarus.store.disk import json_line
from homarus.store.forgotten import Forgotten
from homarus.store.home import Workspace
from homarus.store.messages import Message
from homarus.store.names import CLIENT_OF_FORMAT, coding_session, is_coding
from homarus.store.transcripts import Transcript, new_header, read_from, read_header, session_of
from homarus.text.secrets import Redactor
from homarus.text.strings import digest, sentences, slug, wording

BUFFERED_BYTES = 8 * 2**20
SAME_MOMENT_SECONDS = 10


@dataclasses.dataclass(slots=True)
class _Chat:
    """How far one conversation of one file has been read."""

    key: str
    turn: str = ""
    position: int = 0
    """Of the next message in its turn."""
    time: str = ""
    dropped: str = ""
    """Why the rest of this turn is left out."""
    repeats: dict[int, int] = dataclasses.field(default_factory=dict)
    """How often each text was said at this time."""


class Stage:
    def __init__(
        self, workspace: Workspace, folder: Path | None, redact: Redactor, report: Report
    ) -> None:
        """Without a folder it only counts."""
        self.workspace, self.folder, self.redact, self.report = workspace, folder, redact, report
        self.new: dict[str, str] = {}
        """The session that takes the new messages of each conversation."""
        self.undated = 0
        """How many of them lack the date that their format gives every message."""
        self.unread_time = ""
        self._forgotten = Forgotten(workspace.state)
        self._forgotten_any = bool(workspace.state.note("salt"))
        self._lengths: dict[int, int] = {}
        """How many messages of each turn the agent has."""
        self._sessions: dict[str, list[str]] = {}
        self._names: set[str] = set()
        self._buffers: dict[str, list[bytes]] = {}
        self._last_times: dict[str, str] = {}
        self._buffered = 0
        self._recorded: dict[str, list[tuple[str, float]]] = {}
        """The prompts that hooks have stored, by their words, with the session and the time."""
        for path in sorted(workspace.root.glob("sessions/*.jsonl")):
            self._names.add(session_of(path).casefold())
            source = str(read_header(path).get("imported"))
            self._sessions.setdefault(source, []).append(session_of(path))
            for _, message in read_from(path):
                if message.role != "tool" and message.content.strip():
                    turn = hash(message.turn)
                    self._lengths[turn] = self._lengths.get(turn, 0) + 1
                if message.role == "user" and is_coding(path.name):
                    when = (session_of(path), _instant(message.time))
                    self._recorded.setdefault(wording(message.content), []).append(when)

    def add(self, format_name: str, messages: Iterable[ImportedMessage], undated: str) -> None:
        """The messages of one file. `undated` is the time of those that have none."""
        chats: dict[str, _Chat] = {}
        for said in messages:
            if not said.text.strip() and said.origin != "schedule":
                continue
            if (chat := chats.get(said.chat)) is None:
                key = _digest(format_name, said.chat or said.text + said.time)
                chat = chats[said.chat] = _Chat(key)
                self.report.sessions += self._sessions.pop(key, [])
            if said.role == "user" or not chat.turn:
                self._start_turn(chat, said, format_name)
            chat.time = said.time or chat.time
            chat.position += 1
            text = self.redact(said.text)
            if not chat.dropped and self._is_forgotten(text):
                chat.dropped = "forgotten"
            if chat.dropped == "forgotten":
                self.report.forgotten += 1
            elif chat.dropped == "schedule":
                self.report.left_out += 1
            elif chat.dropped == "recorded" or chat.position <= self._lengths.get(
                hash(chat.turn), 0
            ):
                self.report.known += 1
            else:
                self._lengths[hash(chat.turn)] = chat.position
                if said.unread_time or not (said.time or format_name in (PLAIN, SAVED)):
                    self.undated += 1
                    self.unread_time = self.unread_time or said.unread_time
                self._keep(chat, said._replace(text=text, time=chat.time or undated), format_name)
        self._flush()

    def path_of(self, session: str) -> Path:
        assert self.folder
        return self.folder / Transcript(self.workspace, session).path.name

    def _start_turn(self, chat: _Chat, said: ImportedMessage, format_name: str) -> None:
        if said.time and said.time != chat.time:
            chat.repeats.clear()
        words = hash(said.text)
        repeat = chat.repeats[words] = chat.repeats.get(words, 0) + 1
        # With no key, a time tells a message from its like in other files; or else the opening.
        where = chat.key if said.chat or not said.time else ""
        identity = said.id or f"{where} {_instant(said.time)} {repeat}"
        keeps_id = format_name == HOMARUS and re.fullmatch(r"[\w-]{1,40}", said.id)
        chat.turn = said.id if keeps_id else f"t-{_digest(identity, said.text)}"
        chat.position, chat.dropped = 0, "schedule" if said.origin == "schedule" else ""
        if not chat.dropped and self._was_recorded(said, format_name):
            chat.dropped = "recorded"

    def _is_forgotten(self, text: str) -> bool:
        if text in self._forgotten:
            return True
        if not self._forgotten_any:
            return False
        return any(len(one.strip()) > 8 and one in self._forgotten for one in sentences(text))

    def _keep(self, chat: _Chat, said: ImportedMessage, format_name: str) -> None:
        lines = []
        if chat.key not in self.new:
            self.new[chat.key] = self._free_name(said, chat.key, format_name)
            self.report.conversations += 1
            self.report.sessions.append(self.new[chat.key])
            about = {"project": self._project(said.folder), "teaches": said.teaches}
            if format_name in CLIENT_OF_FORMAT:  # so that its hooks do not store the same again
                about["session"] = coding_session(CLIENT_OF_FORMAT[format_name], said.chat)
            lines.append(new_header(imported=chat.key, format=format_name, **about))
        self.report.messages += 1
        if self.folder:
            message = Message(said.role, said.text, chat.turn, said.time, said.origin, said.name)
            data = b"".join(map(json_line, [*lines, message.to_record()]))
            self._buffers.setdefault(self.new[chat.key], []).append(data)
            self._last_times[self.new[chat.key]] = said.time
            self._buffered += len(data)
            if self._buffered > BUFFERED_BYTES:
                self._flush()

    def _project(self, folder: str) -> str:
        """A folder that is not on this machine is known by its name alone."""
        if os.path.isabs(folder) and os.path.isdir(folder):  # noqa: PTH112, PTH117  (never raise)
            return project_of(Path(folder), self.workspace)
        path = PureWindowsPath(folder)
        is_home = path.parent.name.lower() in ("home", "users") or path.name == "root"
        return "" if is_home else slug(path.name)

    def _was_recorded(self, said: ImportedMessage, format_name: str) -> bool:
        """Whether a hook stored this prompt as it was typed. Each stored one stands for one."""
        if said.role != "user" or format_name not in CLIENT_OF_FORMAT:
            return False
        own = coding_session(CLIENT_OF_FORMAT[format_name], said.chat)
        recorded = self._recorded.get(wording(self.redact(said.text)), [])
        for session, time in recorded:
            # A resumed session has another ID, and starts with a copy of the old one.
            is_same_moment = said.time and abs(time - _instant(said.time)) < SAME_MOMENT_SECONDS
            if session == own:
                recorded.remove((session, time))
            if session == own or is_same_moment:
                return True
        return False

    def _free_name(self, said: ImportedMessage, key: str, format_name: str) -> str:
        """No title goes into it: a title can give away what is later forgotten."""
        if format_name in (PLAIN, HOMARUS) and slug(said.chat):
            stem = self.redact(said.chat)
            stem = stem if re.fullmatch(r"[\w-]{1,45}", stem) else f"{slug(stem)[:36]}-{key[:6]}"
        else:
            source = "import" if format_name == PLAIN else slug(format_name)
            stem = f"{source}-{said.time[:10].replace('-', '')}-{key[:6]}"
        name, number = stem, 1
        while name.casefold() in self._names:
            name = f"{stem}-{(number := number + 1)}"
        self._names.add(name.casefold())
        return name

    def _flush(self) -> None:
        for session, lines in self._buffers.items():
            path = self.path_of(session)
            path.touch(0o600)
            with path.open("ab") as file:
                file.writelines(lines)
            # Lists of conversations go by this, and old chats must not bury the current one.
            os.utime(path, (last := _instant(self._last_times[session]), last))
        self._buffers, self._buffered = {}, 0


def _instant(time: str) -> float:
    return clock.parse(time).timestamp() if time else 0


def _digest(*parts: str) -> str:
    return digest("\0".join(parts))[:16]
