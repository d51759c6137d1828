"""Taking up the rules in a repository's instruction files. None is enforced unseen."""

import asyncio
import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from homarus.checks.check import Check
from homarus.errors import EXPECTED, HomarusError, explain, log
from homarus.language import counted, say
from homarus.learning import check_writer, findings
from homarus.learning.findings import Finding, new_id_for
from homarus.learning.operations import Propose, Retire
from homarus.learning.recorder import record_together
from homarus.learning.writer import apply
from homarus.lessons import instructions, rules
from homarus.lessons.instructions import Instruction
from homarus.lessons.projects import project_of, root_of
from homarus.models.client import Models
from homarus.store.evidence import said_now
from homarus.store.home import Workspace
from homarus.store.receipts import Receipt
from homarus.store.scope import AGENT, Scope, of_project
from homarus.text.strings import digest, wording


@dataclass
class Offer:
    """The rules that a repository's files hold and Homarus does not."""

    root: Path
    scope: Scope
    files: list[Path]
    lines: list[Instruction]
    """All of them, also those that are known already or are no rules."""
    problems: list[str]
    findings: list[Finding] = field(default_factory=list)


def scope_of(path: Path, workspace: Workspace) -> Scope:
    """What a client keeps in the user's own folder, such as `~/.claude`, is for no one project."""
    folder = path if path.is_dir() else path.parent
    root = root_of(folder, workspace)
    is_settings = str(root).startswith(f"{Path.home().resolve()}/.")
    return AGENT if is_settings else of_project(project_of(folder, workspace))


def found_in(workspace: Workspace, path: Path) -> Offer:
    """Reads the files, and asks no model. Its findings have the checks of their phrasing."""
    if not path.exists():
        raise HomarusError("There is no file or folder {}.", path)
    path = path.parent.resolve() / path.name if path.is_file() else path.resolve()
    folder = path if path.is_dir() else path.parent
    root = root_of(folder, workspace)
    if root is None:
        raise HomarusError("{} is not a project. Name a repository, or a file in one.", folder)
    files = [path]
    if path.is_dir():  # the root itself stands for any file that later appears in a usual place
        files = [root, *instructions.in_usual_places(root), *instructions.in_subfolders(root)]
    lines, problems = instructions.read(root, files)
    offer = Offer(root, scope_of(path, workspace), list(dict.fromkeys(files)), lines, problems)
    offer.findings = [
        finding_for(workspace, x, offer.scope)
        for x in unknown(workspace, offer.lines, offer.scope)
        if x.looks_like_a_rule
    ]
    return offer


def with_checks(workspace: Workspace, offer: Offer) -> Offer:
    """A capable model says which lines are rules, and writes their checks."""
    models = Models(workspace)
    if not models.is_capable():
        return offer
    lines = unknown(workspace, offer.lines, offer.scope)
    unsure = [line for line in lines if not line.is_exact]
    subjects = [
        check_writer.Unchecked(
            x.text, offer.scope, found_in=" > ".join(filter(None, (x.file, x.heading)))
        )
        for x in unsure
    ]
    try:
        proofs = dict(zip(unsure, asyncio.run(check_writer.write(models, subjects)), strict=True))
    except HomarusError as error:
        problem = say("No model wrote checks, and `homarus dream` will try again. Cause: {}", error)
        return replace(offer, problems=[*offer.problems, problem])
    findings = []
    for line in lines:
        finding, proof = finding_for(workspace, line, offer.scope), proofs.get(line)
        if proof and proof.is_rule:
            finding = replace(finding, judge="capable")
            findings.append(check_writer.proved(workspace, finding, proof))
        elif not proof and line.looks_like_a_rule:
            findings.append(finding)
    return replace(offer, findings=findings)


def accept(workspace: Workspace, offer: Offer, chosen: Sequence[Finding]) -> Receipt:
    """The chosen rules, as one change. From now on, a change to the files is offered for review."""
    summary = say("Adopted {} [{}]", counted(len(chosen), "1 rule", "{:,} rules"), offer.scope)
    change = record_together(workspace, chosen, summary=summary).change if chosen else ""
    files, seen = _seen(workspace).get(offer.root, ([], set()))
    _keep_seen(workspace, offer.root, [*files, *offer.files], seen | {*map(_key, offer.lines)})
    return Receipt(summary, change)


def unknown(workspace: Workspace, lines: Sequence[Instruction], scope: Scope) -> list[Instruction]:
    known = {wording(rule.text) for rule in rules.all_rules(workspace, scopes=[scope])}
    return [line for line in lines if wording(workspace.home.redact(line.text)) not in known]


def propose(workspace: Workspace, lines: Sequence[Instruction], scope: Scope, reason: str) -> None:
    """Put lines to the owner in `review`."""
    findings = [replace(finding_for(workspace, line, scope), doubt=reason) for line in lines]
    if findings:
        record_together(workspace, findings)


def propose_changes(workspace: Workspace) -> None:
    """What has been added to adopted files, or taken out of them, since the owner last saw them."""
    for root, (files, seen) in _seen(workspace).items():
        if not root.is_dir():
            continue
        try:
            usual = instructions.in_usual_places(root) if root in files else []
            lines, problems = instructions.read(root, [*files, *usual])
        except EXPECTED as error:
            log.warning(say("The instructions in {} were not read. {}", root, explain(error)))
            continue
        now = {_key(line) for line in lines}
        if now == seen or (problems and now < seen):  # a file that cannot be read has lost nothing
            continue
        scope = scope_of(root, workspace)
        new = [line for line in lines if _key(line) not in seen and line.looks_like_a_rule]
        propose(workspace, new, scope, "file changed")
        were_there = {key.partition(" ")[0] for key in seen}
        _propose_retiring(workspace, scope, were_there - {_digest(line.text) for line in lines})
        _keep_seen(workspace, root, [*files, *usual], now)


def finding_for(workspace: Workspace, line: Instruction, scope: Scope) -> Finding:
    text = rules.clean(workspace, line.text)
    said = said_now(text, rules.ADOPTED + line.file.replace("#", ""))
    return Finding(
        "add", "rule", text, said, "none", scope,
        new_id=new_id_for("rule"), checks=line.checks, checks_given=line.is_exact,
    )  # fmt: skip


def _propose_retiring(workspace: Workspace, scope: Scope, gone: set[str]) -> None:
    by_id = {entry.id: entry for entry in findings.known_teachings(workspace)}
    asked = []
    for rule in rules.all_rules(workspace, scopes=[scope]):
        source = rule.item.get("source")
        if rule.is_adopted and _digest(rule.text) in gone:
            file = source.removeprefix(rules.ADOPTED)
            question = say("{} no longer has this rule. Retire it: {}", file, rule.text)
            retire = [Retire(rule.id, said_now(rule.text, source))]
            base = {rule.id: by_id[rule.id].state}
            about = rules.ADOPTED + rule.id
            asked += [Propose("rule-retire", question, f"- {rule.text}", retire, base, about=about)]
    if asked:
        with workspace.transaction("") as files:
            apply(files, workspace, asked)


def _key(line: Instruction) -> str:
    """A hookify rule may change its pattern and keep its words."""
    checks: Sequence[Check] = line.checks if line.is_exact else ()
    return f"{_digest(line.text)} {digest(' '.join(map(str, checks)))[:4]}"


def _digest(text: str) -> str:
    return digest(wording(text))[:10]


def _seen(workspace: Workspace) -> dict[Path, tuple[list[Path], set[str]]]:
    """By project: the files that were adopted, and the lines that the owner has been shown."""
    sql = "SELECT folder, files, seen FROM adoptions WHERE agent = ?"
    return {
        Path(folder): ([Path(folder, name) for name in json.loads(files)], set(json.loads(seen)))
        for folder, files, seen in workspace.state.run(sql, workspace.name)
    }


def _keep_seen(workspace: Workspace, root: Path, files: Sequence[Path], seen: set[str]) -> None:
    names = json.dumps(sorted({str(path.relative_to(root)) for path in files}), ensure_ascii=False)
    sql = "INSERT OR REPLACE INTO adoptions VALUES (?, ?, ?, ?)"
    workspace.state.run(sql, workspace.name, str(root), names, json.dumps(sorted(seen)))
