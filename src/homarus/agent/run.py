"""The state of one turn. Tools are shared and keep none of their own."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from homarus.agent.events import Approval, Screen, Verdict
from homarus.errors import HomarusError
from homarus.lessons.guard import Guard
from homarus.models.client import Budget, Models
from homarus.store import approvals, folders
from homarus.store.home import Workspace
from homarus.store.messages import Message, Origin
from homarus.store.transcripts import Transcript


class UnrunError(HomarusError):
    """A tool call did not fail. It was never started."""

    why = "unapproved"


class DeclinedCallError(UnrunError):
    why = "declined"


class BlockedCallError(UnrunError):
    why = "blocked"


@dataclass
class Flags:
    """What is to be done once the reply is out."""

    teaches: bool = False
    suggested: list[str] = field(default_factory=list)
    """Its own words for that, which are proposed if the user's teach nothing."""
    forget: list[str] = field(default_factory=list)
    written: list[Path] = field(default_factory=list)
    """The files that its tools wrote, for the diary."""
    recalled_document: bool = False
    """Whether the turn was sent outside text that no transcript shows."""
    awaits_owner: bool = False


@dataclass(frozen=True)
class Run:
    workspace: Workspace
    folder: Path
    session: str
    turn: str
    """Empty for a preview, which must leave no trace."""
    text: str
    origin: Origin
    private: bool
    models: Models
    guard: Guard
    screen: Screen
    delegate: Callable[["Run", str, str], Awaitable[str]]
    """Has the named agent, or a copy of this one, do a task."""
    spawn_budget: Budget
    """Shared by everything that this turn hands over, however deep."""
    reply_to: str = ""
    """The chat that this turn came from, as `channel:chat`, if it came through a channel."""
    flags: Flags = field(default_factory=Flags)
    fetched: dict[str, tuple[str, str]] = field(default_factory=dict)
    """A header and a text by address, so that reading on does not download it again."""
    parent: "Run | None" = None
    """The run that handed this one its task."""
    carries_on: bool = False
    """Whether the turn before gave way to this one. `text` then begins with that turn's."""

    @property
    def depth(self) -> int:
        return self.parent.depth + 1 if self.parent else 0

    @property
    def has_recalled_document(self) -> bool:
        inherited = self.parent is not None and self.parent.has_recalled_document
        return self.flags.recalled_document or inherited

    def everything_read(self) -> list[Message]:
        """The whole conversation, compacted or not, after that of the run which started it."""
        earlier = self.parent.everything_read() if self.parent else []
        return [*earlier, *Transcript(self.workspace, self.session).messages()]

    @cached_property
    def linked(self) -> dict[Path, Path]:
        return folders.linked(self.workspace.home.root)

    async def require_approval(self, question: str, *, tool: str = "", subject: str = "") -> None:
        """Raises unless the owner agrees. An approval with a `subject` can be remembered."""
        if approvals.is_remembered(self.workspace, tool, subject):
            return
        storable = bool(subject) and self.workspace.home.redact(subject) == subject
        verdict = await self.ask_owner(Approval(question, can_remember=storable))
        if verdict == "no":
            raise DeclinedCallError("The owner declined this. Do not try it another way.")
        if verdict == "always" and storable:
            approvals.remember(self.workspace, tool, subject)

    async def ask_owner(self, approval: Approval) -> Verdict:
        """Raises if they cannot answer, or have written a message in place of an answer."""
        screen = self.screen
        if screen.approve is None:
            raise UnrunError("This needs the owner's approval, and nobody can be asked now.")
        self.flags.awaits_owner = True
        verdict = "no" if screen.has_written_again() else await screen.approve(approval)
        self.flags.awaits_owner = False
        if verdict == "no" and screen.has_written_again():
            raise UnrunError("Not run: it needs approval, and the user has written again.")
        return verdict
