"""Checks for the rules that no model has read: written by hand, or added while there was none."""

import asyncio
from collections.abc import AsyncIterator
from dataclasses import replace

from homarus.learning import known as knowledge
from homarus.learning import writing
from homarus.learning.checked import is_read, mark_read
from homarus.learning.findings import Finding
from homarus.learning.known import Known
from homarus.learning.proving import Proof
from homarus.learning.receipts import Receipt
from homarus.learning.record import record_together
from homarus.models.client import Models
from homarus.models.request import AnswerError
from homarus.store.evidence import said_now
from homarus.store.home import Workspace
from homarus.store.text import clip

RULES_PER_DREAM = 40


def rules_to_read(models: Models) -> list[Known]:
    """A small model can add nothing to a rule that has a check."""
    workspace, model = models.workspace, models.endpoint(background=True)
    return [
        rule
        for rule in knowledge.teachings(workspace)
        if rule.kind == "rule"
        and not (rule.checks_given or (model.small and any(check.blocks for check in rule.checks)))
        and not is_read(workspace, rule.text, model.label)
    ]


async def write_checks(models: Models) -> AsyncIterator[Receipt]:
    """Each batch is kept before the next is asked for, so that a cap wastes none."""
    workspace, model = models.workspace, models.endpoint(background=True)
    rules = rules_to_read(models)[:RULES_PER_DREAM]
    size = 1 if model.small else writing.RULES_PER_CALL
    for batch in (rules[start : start + size] for start in range(0, len(rules), size)):
        for rule, proof in zip(batch, await _proofs(models, batch, model.small), strict=True):
            if proof is None:
                yield Receipt(f"{model.label} gave no usable checks for “{clip(rule.text, 30)}”.")
            elif receipt := await asyncio.to_thread(_keep, workspace, rule, proof):
                yield receipt
            mark_read(workspace, rule.text, only_by=model.label if model.small or not proof else "")


async def _proofs(models: Models, batch: list[Known], small: bool) -> list[Proof | None]:
    if not small:
        subjects = [writing.Subject(rule.text, rule.scope, rule.checks) for rule in batch]
        return await writing.write(models, subjects)
    try:
        return [replace(await writing.write_small(models, r.text), checks=r.checks) for r in batch]
    except AnswerError:
        return [None] * len(batch)


def _keep(workspace: Workspace, rule: Known, proof: Proof) -> Receipt | None:
    if not (proof.examples or proof.held) and proof.checks == rule.checks:
        return None
    said = said_now(rule.text, "dream")
    # The judge is "none", as it was the checks that were read, and not what the rule bears on.
    finding = Finding("repeat", "rule", rule.text, said, "none", rule.scope, rule, as_typed=rule)
    finding = writing.proved(workspace, finding, proof)
    return record_together(workspace, [finding])
