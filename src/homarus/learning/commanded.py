"""What a model may make of words that the owner gave to a command, such as `remember`.

The command has said what kind of thing they are and where it applies, and that stands. So do the
words of a fact or a rule. The model says how they bear on what is known, and words a correction.
"""

from collections.abc import Sequence
from dataclasses import replace

from homarus.learning.findings import Finding, new_id_for
from homarus.lessons.scope import AGENT, Scope


def held_to(command: Finding, found: Sequence[Finding]) -> list[Finding]:
    """`command` is what would be stored with no model. What stands for it comes last."""
    found = [_within(command, finding) for finding in found]
    if command.kind == "lesson":
        return found or [command]
    additions = [finding for finding in found if finding.action == "add"]
    others = [finding for finding in found if finding.action != "add"]
    if any(_stands_for(command, finding) for finding in others):
        return sorted(others, key=lambda finding: _stands_for(command, finding))
    whole = replace(command, judge="capable")
    own = [finding for finding in additions if finding.kind == command.kind]
    if len({finding.scope for finding in own}) == 1:
        whole = replace(
            whole,
            scope=own[0].scope,
            triggers=own[0].triggers,
            overrides=tuple(rule_id for finding in own for rule_id in finding.overrides),
        )
    return [*others, whole]


def beyond_doubt(command: Finding, finding: Finding) -> Finding:
    """The command's own words never wait in review. Only what they would replace does."""
    f = finding
    in_doubt = f.doubt or f.doubt_of_loss or (f.target and f.target.hand_written)
    if f.action not in ("refine", "replace") or f.kind != command.kind or not in_doubt:
        return f
    doubt = f.doubt_of_loss or "not ended"
    own = replace(command, checks=f.checks, proof=f.proof) if f.text == command.text else command
    return replace(own, action="replace", target=f.target, judge=f.judge, doubt_of_loss=doubt)


def _stands_for(command: Finding, finding: Finding) -> bool:
    return finding.kind == command.kind and finding.action not in ("retire", "report")


def _within(command: Finding, finding: Finding) -> Finding:
    f, target = finding, finding.target
    if f.action == "report" or (f.kind == "fact") != (command.kind == "fact"):
        return f
    # A plain correction may be about any rule. All else is meant for the scope that was named.
    goes_anywhere = command.kind == "lesson" and command.scope == AGENT
    if target and target.scope != command.scope and not goes_anywhere:
        is_exception = f.changes_target and target.scope.rank < command.scope.rank
        overrides = (target.id,) if is_exception else ()
        text = f.text if f.action in ("refine", "replace") else command.text
        f = replace(f, action="add", target=None, text=text, scope=AGENT, overrides=overrides)
    changes_rule = f.target is not None and f.target.kind == "rule" and f.changes_target
    kind = "rule" if changes_rule else command.kind
    return replace(
        f,
        kind=kind,
        new_id=new_id_for(kind),
        scope=f.scope if f.target else _scope(command, f),
        topic=command.topic,
        expires=command.expires or (f.expires if f.changes_target else ""),
        label=command.label,
        tool=command.tool,
        complaint=command.complaint,
        corrects=command.corrects,
        checks_given=command.checks_given,
        triggers=f.triggers if command.scope == AGENT else (),
    )


def _scope(command: Finding, finding: Finding) -> Scope:
    """Words that name a kind of work are for that domain, unless another scope was given."""
    is_domain = command.scope == AGENT and finding.scope.kind == "domain"
    return finding.scope if is_domain else command.scope
