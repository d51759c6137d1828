"""The only edits that facts undergo, and the checks on each. No model rewrites a file."""

import dataclasses
from dataclasses import dataclass
from typing import ClassVar, Literal, NamedTuple

from homarus.memory import facts
from homarus.memory.attributes import attribute
from homarus.memory.facts import Fact, File
from homarus.store import clock, evidence, items, proposals
from homarus.store.echoes import turns_echoing, values_of
from homarus.store.evidence import Evidence, Step
from homarus.store.home import Workspace
from homarus.store.terms import terms
from homarus.store.text import new_id, one_line, read_parsed, wording
from homarus.store.transaction import Transaction


@dataclass(frozen=True)
class MemorySettings:
    SECTION: ClassVar[str] = "memory"

    mode: Literal["auto", "propose"] = "auto"


@dataclass(frozen=True)
class Add:
    text: str
    evidence: Evidence
    file: File = "MEMORY.md"
    topic: str = ""
    expires: str = ""
    inferred_from: tuple[Evidence, ...] = ()
    """For a pattern that the user never stated: the other turns that show it."""


@dataclass(frozen=True)
class Reinforce:
    fact_id: str
    evidence: Evidence


@dataclass(frozen=True)
class Supersede:
    """Replace a fact that has stopped being true. It keeps its ID, and `why` shows both."""

    fact_id: str
    text: str
    evidence: Evidence
    expires: str = ""


@dataclass(frozen=True)
class Retire:
    fact_id: str
    evidence: Evidence


Operation = Add | Reinforce | Supersede | Retire


class Result(NamedTuple):
    event: evidence.Event | Literal["proposed", "declined", "known"]
    id: str
    """Of the fact or, if proposed, of the proposal."""
    text: str
    replaced: str = ""
    expires: str = ""

    @property
    def changed(self) -> bool:
        return self.event not in ("proposed", "declined", "known")


class Editor:
    """Applies operations within one transaction, against the files as they are under its lock."""

    def __init__(self, files: Transaction, workspace: Workspace) -> None:
        self.files = files
        self.workspace = workspace
        self._edited: set[File] = set()

    def apply(self, operation: Operation, *, reviewed: bool, doubt: str = "") -> Result:
        """`reviewed` is for the owner's own commands. Otherwise anything doubtful is proposed."""
        if isinstance(operation, Add):
            operation = self._against_known(operation)
        if isinstance(operation, Add):
            doubt = "" if reviewed else doubt or self._mode_doubt()
            return (
                propose(self.workspace, operation, None, doubt) if doubt else self._add(operation)
            )
        fact = self.find(operation.fact_id)
        if fact is None:
            if isinstance(operation, Supersede):
                return self.apply(
                    Add(operation.text, operation.evidence), reviewed=reviewed, doubt=doubt
                )
            return Result("known", operation.fact_id, "")
        if isinstance(operation, Supersede) and wording(operation.text) == wording(fact.text):
            changes = reviewed or operation.expires != fact.item.get("expires")
            operation = operation if changes else Reinforce(fact.id, operation.evidence)
        if isinstance(operation, Reinforce):
            return (
                Result("known", fact.id, fact.text)
                if doubt
                else self._reinforce(fact, operation.evidence)
            )
        if not reviewed:
            if self._is_older(operation.evidence, fact):
                if isinstance(operation, Supersede) and not doubt:
                    self._record(Step(fact.id, "outdated", operation.text, operation.evidence))
                return Result("known", fact.id, fact.text)
            doubt = doubt or self._mode_doubt()
            doubt = doubt or ("you wrote this line yourself" if fact.item.hand_written else "")
            if doubt:
                return propose(self.workspace, operation, fact, doubt)
        return self._replace(fact, operation)

    def refile(self, fact_id: str, topic: str) -> None:
        fact = self.find(fact_id)
        if fact and wording(fact.topic) != wording(topic):
            path = self.workspace.root / fact.file
            document = self.files.read(path)
            lines = document.split("\n")[fact.item.start : fact.item.end]
            self.files.write(
                path, items.add(items.replace(document, fact.item, None), lines, topic)
            )
            self._edited.add(fact.file)

    def find(self, fact_id: str) -> Fact | None:
        return next((fact for fact in self._facts() if fact.id == fact_id), None)

    def _facts(self) -> list[Fact]:
        return [
            Fact(file, item)
            for file in facts.FILES
            for item in (
                items.parse(self.files.read(self.workspace.root / file))
                if file in self._edited
                else read_parsed(self.workspace.root / file, items.parse)
            )
        ]

    def _mode_doubt(self) -> str:
        proposing = self.workspace.settings(MemorySettings).mode == "propose"
        return 'memory.mode is "propose"' if proposing else ""

    def _against_known(self, add: Add) -> Operation:
        """Equal wording is a restatement, and a new home or employer replaces the old one."""
        known, words = self._facts(), wording(self.files.home.redact(add.text))
        if same := next((fact for fact in known if wording(fact.text) == words), None):
            if same.expired or add.expires not in ("", same.item.get("expires")):
                return Supersede(same.id, add.text, add.evidence, add.expires)
            return Reinforce(same.id, add.evidence)
        new = None if add.expires or add.inferred_from else attribute(add.text)
        for fact in reversed(known) if new else ():
            old = attribute(fact.text)
            if not (new and old and old.name == new.name):
                continue
            if old.value == new.value:
                return Reinforce(fact.id, add.evidence) if new.alone else add
            if new.sure and old.sure and old.alone and not fact.item.hand_written:
                return Supersede(fact.id, add.text, add.evidence)
            if not self._is_older(add.evidence, fact):
                why = f"it conflicts with “{add.text}”"
                propose(self.workspace, Retire(fact.id, add.evidence), fact, why)
        return add

    def _is_older(self, said: Evidence, fact: Fact) -> bool:
        dates = [step.evidence.date for step in evidence.trail(self.workspace.root, fact.id)]
        return any(clock.parse(said.date) < clock.parse(date) for date in dates)

    def _add(self, add: Add) -> Result:
        fact_id, text = new_id("f"), one_line(add.text)
        line = _line(fact_id, text, add.evidence, add.expires, inferred=bool(add.inferred_from))
        topic = add.topic or (facts.UNFILED if add.file == "MEMORY.md" else "")
        self._edited.add(add.file)
        self.files.edit(self.workspace.root / add.file, lambda old: items.add(old, line, topic))
        self._record(*(Step(fact_id, "added", text, e) for e in (*add.inferred_from, add.evidence)))
        return Result("added", fact_id, text, expires=add.expires)

    def _reinforce(self, fact: Fact, said: Evidence) -> Result:
        sources = {step.evidence.source for step in evidence.trail(self.workspace.root, fact.id)}
        if said.turn and said.source in sources:
            return Result("known", fact.id, fact.text)
        self._record(Step(fact.id, "reinforced", fact.text, said))
        return Result("reinforced", fact.id, fact.text)

    def _replace(self, fact: Fact, operation: Supersede | Retire) -> Result:
        if fact.item.hand_written:  # so that `why` still shows this version afterwards
            written = Evidence(fact.text, operation.evidence.date, fact.file)
            self._record(Step(fact.id, "added", fact.text, written))
        line, result = None, Result("retired", fact.id, fact.text)
        if isinstance(operation, Supersede):
            result = Result(
                "superseded", fact.id, one_line(operation.text), fact.text, operation.expires
            )
            line = _line(fact.id, operation.text, operation.evidence, operation.expires)
        self._edited.add(fact.file)
        self.files.edit(
            self.workspace.root / fact.file, lambda old: items.replace(old, fact.item, line)
        )
        event: evidence.Event = "superseded" if line else "retired"
        repeats = self._turns_repeating(fact, result.text if line else "", operation.evidence)
        self._record(Step(fact.id, event, result.text, operation.evidence, repeats))
        return result

    def _turns_repeating(self, old: Fact, new: str, said: Evidence) -> tuple[str, ...]:
        """Other chats that hold the old version and not the new, so that recall can mark them."""
        gone, come = values_of(old.text) - set(terms(new)), values_of(new) - set(terms(old.text))
        found = []
        for turn in turns_echoing(self.workspace, old.id, old.text, stated=True) if gone else ():
            spoken = {term for message in turn for term in terms(message.content)}
            if gone & spoken and not come & spoken and turn[0].turn != said.turn:
                found.append(turn[0].turn)
        return tuple(found)

    def _record(self, *steps: Step) -> None:
        evidence.record(self.files, self.workspace.root, *steps)


def _line(fact_id: str, text: str, said: Evidence, expires: str, inferred: bool = False) -> str:
    meta = {"id": fact_id, "date": said.date[:10], "source": said.source, "expires": expires}
    return items.render(text, [*meta.items(), ("inferred", "yes" if inferred else "")])


def propose(
    workspace: Workspace, operation: Add | Supersede | Retire, fact: Fact | None, why: str
) -> Result:
    old = fact.text if fact else ""
    new = "" if isinstance(operation, Retire) else one_line(operation.text)
    verb = "Change" if old and new else "Remove" if old else "Remember"
    payload = dataclasses.asdict(operation) | {"operation": type(operation).__name__, "old": old}
    proposal_id = proposals.propose(
        workspace,
        "fact",
        about=f"{wording(old)}>{wording(new)}",
        summary=f"{verb} “{old or new}”? Asked because {why}.",
        diff="\n".join(f"{sign} {text}" for sign, text in (("-", old), ("+", new)) if text),
        evidence=[operation.evidence],
        payload=payload,
    )
    return Result("proposed" if proposal_id else "declined", proposal_id or "", new or old)
