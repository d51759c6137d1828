"""Passing a finding on to the owner's other agents: told outright, or proposed to them."""

from collections.abc import Iterator
from dataclasses import replace

from homarus.learning.findings import Finding, new_id_for
from homarus.lessons import domains
from homarus.memory.pinned import pack_instructions
from homarus.store.home import Workspace
from homarus.store.scope import AGENT, GLOBAL
from homarus.store.transaction import Transaction
from homarus.text.strings import clip, one_line

MOST_SHOWN = 20
ROLE_TOKENS = 100


def roles(workspace: Workspace) -> dict[str, str]:
    """What each agent does, by its name. Empty for an agent that is alone."""
    home, found = workspace.home, {}
    names = sorted(home.agents(), key=lambda name: name != workspace.name)[:MOST_SHOWN]
    for agent in map(home.workspace, names if len(names) > 1 else ()):
        files = (
            pack_instructions(agent, n, 400, private=False) for n in ("IDENTITY.md", "AGENTS.md")
        )
        found[agent.name] = clip(one_line(" ".join(file.text for file in files)), ROLE_TOKENS)
    return found


def passed_on(workspace: Workspace, finding: Finding) -> Iterator[tuple[Workspace, Finding]]:
    """What is for an agent's own work needs no domain there, or a task that lacks the domain's
    words would not be sent it. Only its checks still wait for that work.
    """
    f, home = finding, workspace.home
    if f.scope == GLOBAL or f.action in ("retire", "report"):
        return
    target = f.target if f.action == "repeat" else None
    text = (target.rule_text or target.text) if target else f.text
    checks = tuple(dict.fromkeys([*target.checks, *f.checks])) if target else f.checks_after
    checks = tuple(check for check in checks if check.kind != "judged")
    scope = f.scope
    if scope.kind == "domain":
        checks = tuple(c if c.all("domain") else c.where("domain", scope.name) for c in checks)
        scope = AGENT
    for name in dict.fromkeys([*f.tell, *f.belongs_to]):
        is_told = name in f.tell
        if (
            name == workspace.name
            or name not in home.agents()
            or (f.kind == "fact" and not is_told)
        ):
            continue
        kind = "rule" if is_told and f.kind == "lesson" else f.kind
        copy = Finding(
            "add", kind, text, f.evidence, f.judge, scope, new_id=new_id_for(kind), file=f.file,
            topic=f.topic, expires=f.expires, requests=f.requests, always=f.always, checks=checks,
            proof=f.proof and replace(f.proof, checks=checks, held=()),
            checks_given=bool(checks), label=f.label, imported=f.imported,
            doubt=f.doubt or ("" if is_told else "another agent's work"),
        )  # fmt: skip
        yield home.workspace(name), copy


def share_domain(files: Transaction, source: Workspace, agent: Workspace, finding: Finding) -> None:
    """The words by which the other agent knows when the finding's checks apply."""
    if finding.scope.kind == "domain":
        triggers = [*domains.triggers_of(source, finding.scope), *finding.triggers]
        domains.add_triggers(files, agent, finding.scope, triggers)
