"""What a coding client may be told. All of it goes to that client's model provider.

It gets work: its project's facts and coding sessions, global facts, and how the user likes to
work. The rest is personal, and needs `connect --personal`.
"""

from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from homarus.coding import connections, sessions
from homarus.errors import HomarusError
from homarus.lessons.projects import project_of, root_of
from homarus.store.home import Workspace
from homarus.store.names import CLIENT_OF_FORMAT, Source
from homarus.store.scope import GLOBAL, Scope, of_project

if TYPE_CHECKING:
    from homarus.memory.provenance import Provenance
    from homarus.recall.hits import Hit


class Audience(NamedTuple):
    workspace: Workspace
    project: str
    personal: bool

    @staticmethod
    def at(workspace: Workspace, folder: Path, client: str = "") -> "Audience":
        root = root_of(folder, workspace)
        personal = connections.is_personal(workspace.home.root, workspace.name, root, client)
        return Audience(workspace, project_of(folder, workspace), personal)

    def note_session(self, session: str) -> None:
        """Replies in a session that has had personal memory may repeat it, and so are personal."""
        if self.personal:
            self.workspace.state.set_note(_key(session), "yes")

    def may_see(self, hit: "Hit") -> bool:
        from homarus.memory.facts import scope_of

        if hit.kind == "chat":
            if (
                hit.speaker == "assistant"
                and not self.personal
                and self.workspace.state.note(_key(hit.source))
            ):
                return False
            worked_on = self._project_of_chat(hit.source)
            return worked_on == self.project or (self.personal and not worked_on)
        return self.personal or (
            hit.kind == "fact" and self.may_know(scope_of(hit.source), hit.heading)
        )

    def may_know(self, scope: Scope, topic: str) -> bool:
        """Of a fact."""
        from homarus.memory.facts import is_about_work

        return self.has(scope) or (not scope.name and is_about_work(topic))

    def has(self, scope: Scope) -> bool:
        """Whether all the facts of this scope are work here."""
        return scope == GLOBAL or (bool(self.project) and scope == of_project(self.project))

    def part_of(self, found: "Provenance") -> "Provenance":
        """Without personal memory: only an entry that is work, and only the words said at it."""
        from dataclasses import replace

        from homarus.lessons import ledger, rules
        from homarus.memory import facts

        if self.personal:
            return found
        scopes = [rule.scope for rule in rules.all_rules(self.workspace) if rule.id == found.id]
        scopes += [one.scope for one in ledger.entries(self.workspace) if one.id == found.id]
        if scopes:
            is_work = scopes[0].kind != "project" or self.has(scopes[0])
        else:
            fact = facts.find(self.workspace, found.id)
            is_work = fact is not None and self.may_know(fact.scope, fact.topic)
        if not is_work:
            raise HomarusError("{} is personal memory, which this client is not given.", found.id)
        steps = [
            step
            if self.heard(step.evidence.source) or step.evidence.quote == found.text
            else step._replace(text=found.text, evidence=step.evidence._replace(quote=""))
            for step in found.steps
        ]
        return replace(found, steps=steps)

    def heard(self, source: str) -> bool:
        """Whether words from this source were said to a coding client in this project."""
        return bool(Source.parse(source).turn) and self._project_of_chat(source) == self.project

    def _project_of_chat(self, source: str) -> str | None:
        """None unless it was with a coding client. Homarus's own chats draw on personal memory."""
        from homarus.store.transcripts import Transcript, read_header

        session, turn = Source.parse(source)
        if (recorded := sessions.project_of_turn(self.workspace, turn)) is not None:
            return recorded
        path = Transcript(self.workspace, session or source).path
        header = read_header(path) if path.is_file() else {}
        is_coding = str(header.get("format")) in CLIENT_OF_FORMAT
        return str(header.get("project") or "") if is_coding else None


def _key(source: str) -> str:
    return f"personal-session:{Source.parse(source).session or source}"
