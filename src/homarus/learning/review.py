"""One inbox for everything that awaits the owner."""

from collections.abc import Callable

from homarus.learning.applying import accept_teaching
from homarus.lessons import review as lessons
from homarus.lessons import tidy
from homarus.memory import editing
from homarus.skills import review as skills
from homarus.store import proposals
from homarus.store.home import Workspace
from homarus.store.proposals import Proposal, StaleError

HANDLERS: dict[str, Callable[[Workspace, Proposal, str | None], str]] = {
    "fact": editing.accept,
    "stale-fact": editing.confirm,
    "teaching": accept_teaching,
    **lessons.HANDLERS,
    **skills.HANDLERS,
}


def waiting(workspace: Workspace) -> list[Proposal]:
    tidy.propose(workspace)
    return proposals.with_status(workspace, "pending")


def accept(workspace: Workspace, proposal_id: str, text: str | None = None) -> str:
    """Apply a proposal, with the owner's own text if given. Returns the change's ID."""
    proposal = proposals.find_pending(workspace, proposal_id)
    try:
        return HANDLERS[proposal.kind](workspace, proposal, text)
    except StaleError:
        proposals.close(workspace, proposal_id, "stale")
        raise


def reject(workspace: Workspace, proposal_id: str) -> None:
    proposals.close(workspace, proposals.find_pending(workspace, proposal_id).id, "rejected")


def describe(proposal: Proposal) -> str:
    said = (f"  “{e.quote}” ({e.date[:10]}, {e.source})" for e in proposal.evidence if e.quote)
    return "\n".join([f"{proposal.id} [{proposal.kind}] {proposal.summary}", proposal.diff, *said])
