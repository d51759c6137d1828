"""The only edits that facts undergo, and the checks on each. No model rewrites a file."""

import dataclasses
from dataclasses import dataclass
from typing import ClassVar, Literal, NamedTuple

from homarus.memory import claims, facts
from homarus.memory.facts import Fact, File
from homarus.store import clock, evidence, items, proposals
from homarus.store.evidence import Evidence, Step
from homarus.store.home import Workspace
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
    event: evidence.Event | Literal["proposed", "known"]
    id: str
    """Of the fact or, if proposed, of the proposal."""
    text: str
    replaced: str = ""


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
            operation = operation if reviewed else Reinforce(fact.id, operation.evidence)
        if isinstance(operation, Reinforce):
            return (
                Result("known", fact.id, fact.text)
                if doubt
                else self._reinforce(fact, operation.evidence)
            )
        if not reviewed:
            if self._is_older(operation.evidence, fact):
                return Result("known", fact.id, fact.text)
            doubt = doubt or self._mode_doubt()
            doubt = doubt or ("you wrote this line yourself" if fact.item.hand_written else "")
            if doubt:
                return propose(self.workspace, operation, fact, doubt)
        return self._replace(fact, operation)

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
            if same.expired:
                return Supersede(same.id, add.text, add.evidence, add.expires)
            return Reinforce(same.id, add.evidence)
        attribute = "" if add.expires or add.inferred_from else claims.attribute(add.text)
        for fact in reversed(known) if attribute else ():
            if claims.attribute(fact.text) != attribute:
                continue
            if claims.is_supported(add.text, fact.text) and not claims.is_negated(fact.text):
                return Reinforce(fact.id, add.evidence)
            supersede = Supersede(fact.id, add.text, add.evidence)
            if claims.clauses(fact.text) == 1 and not fact.item.hand_written:
                return supersede
            if not self._is_older(add.evidence, fact):
                propose(
                    self.workspace,
                    Retire(fact.id, add.evidence),
                    fact,
                    f"it conflicts with “{add.text}”",
                )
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
        return Result("added", fact_id, text)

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
            result = Result("superseded", fact.id, one_line(operation.text), fact.text)
            line = _line(fact.id, operation.text, operation.evidence, operation.expires)
        self._edited.add(fact.file)
        self.files.edit(
            self.workspace.root / fact.file, lambda old: items.replace(old, fact.item, line)
        )
        self._record(
            Step(fact.id, "superseded" if line else "retired", result.text, operation.evidence)
        )
        return result

    def _record(self, *steps: Step) -> None:
        evidence.record(self.files, self.workspace.root, *steps)


def _line(fact_id: str, text: str, said: Evidence, expires: str, inferred: bool = False) -> str:
    meta = {"id": fact_id, "date": said.date[:10], "source": said.source, "expires": expires}
    return items.render(text, [*meta.items(), ("inferred", "yes" * inferred)])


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
    return Result("proposed" if proposal_id else "known", proposal_id or "", new or old)
