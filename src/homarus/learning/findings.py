"""A finding: one thing that the owner's words teach, as a judge read it and code verified it."""

from dataclasses import dataclass
from typing import Literal

from homarus.checks.check import Check
from homarus.learning.known import Kind, Known
from homarus.learning.proving import Proof
from homarus.lessons import conflicts, ledger
from homarus.lessons.scope import AGENT, Scope
from homarus.memory.facts import File
from homarus.store.evidence import Evidence
from homarus.store.text import new_id

Action = Literal["add", "repeat", "refine", "replace", "retire", "report"]
"""A "report" changes nothing. Its text, such as a question back, is passed on to the owner."""

Judge = Literal["capable", "small", "none"]
"""Who read the words: a capable model, a small one, or nobody."""


@dataclass(frozen=True)
class Finding:
    action: Action
    kind: Kind
    text: str
    evidence: Evidence
    judge: Judge
    scope: Scope = AGENT
    target: Known | None = None
    """What it repeats, refines, replaces or retires, as the judge saw that."""
    new_id: str = ""
    """The ID that an entry gets, if one is added."""

    # For a fact:
    file: File = "MEMORY.md"
    topic: str = ""
    expires: str = ""
    inferred_from: tuple[Evidence, ...] = ()
    """For a pattern that the owner never stated: the other turns that show it."""

    # For a lesson or rule:
    checks: tuple[Check, ...] = ()
    drops: tuple[Check, ...] = ()
    """Checks of a refined target that would block what is now allowed."""
    proof: Proof | None = None
    """Set once a model has written its checks."""
    checks_given: bool = False
    """Whether the owner gave the checks, so that no model is asked for any."""
    label: str = "correction"
    """Its category in the ledger."""
    tool: bool = False
    triggers: tuple[str, ...] = ()
    """Words that load its domain."""
    overrides: tuple[str, ...] = ()
    """Rules of wider scopes to which it is an exception."""

    complaint: bool = False
    """Whether the owner was objecting to something that the agent had done."""
    corrects: str = ""
    """The turn that was objected to."""
    imported: bool = False
    as_typed: Known | None = None
    """What was stored from these same words before any capable model had read them."""

    doubt: str = ""
    """Why nothing may be done without the owner, if so."""
    doubt_of_loss: str = ""
    """Why the target may not go without the owner, although the new text is sound."""

    @property
    def changes_target(self) -> bool:
        return self.action in ("refine", "replace", "retire")

    @property
    def checks_after(self) -> tuple[Check, ...]:
        """Those of the new version. A refinement keeps all that it does not name."""
        if self.target is None or self.action != "refine":
            return self.checks
        every = conflicts.merged(self.target.checks, self.checks)
        return tuple(check for check in every if check not in self.drops)

    @property
    def rewrites_target(self) -> bool:
        """Whether the target lives on with the new text, and is not retired for a new entry."""
        if self.target is None or self.scope != self.target.scope:
            return False
        # What contradicts a lesson must not inherit its count.
        is_opposite = self.action == "replace" and self.target.kind in ("lesson", "wish")
        return akin(self.kind, self.target.kind) and not is_opposite


def akin(one: Kind, other: Kind) -> bool:
    """Whether an entry of one kind can stand for the other. A lesson and a rule can."""
    return one == other or {one, other} == {"lesson", "rule"}


def new_id_for(kind: Kind) -> str:
    if kind in ("fact", "rule"):
        return new_id(kind[0])
    return ledger.new_id("FEAT" if kind == "wish" else "LRN")
