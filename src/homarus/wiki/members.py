"""All that can be on a wiki page, in one shape."""

from typing import Literal, NamedTuple

from homarus.lessons import ledger, promotion, rules
from homarus.memory import facts, samples
from homarus.memory.cards import version_of
from homarus.skills import catalog
from homarus.store.home import Workspace
from homarus.store.scope import AGENT, Scope
from homarus.text.strings import clip, one_line

MemberKind = Literal["fact", "rule", "lesson", "sample", "skill"]


class Member(NamedTuple):
    id: str
    kind: MemberKind
    text: str
    scope: Scope = AGENT
    topic: str = ""
    date: str = ""
    file: str = ""
    inferred: bool = False

    @property
    def version(self) -> str:
        return version_of(self.text)


def all_members(workspace: Workspace) -> list[Member]:
    found = [
        Member(f.id, "fact", f.text, f.scope, f.topic, f.date, f.file, f.inferred)
        for f in facts.all_facts(workspace)
        if not f.expired and f.file != "SOUL.md"
    ]
    found += (
        Member(rule.id, "rule", rule.text, rule.scope, date=rule.date, file=rule.path.name)
        for rule in rules.all_rules(workspace)
        if not rule.is_adopted  # its repository's own file has those
    )
    found += (
        Member(e.id, "lesson", e.summary, e.scope, date=e.last_seen, file=e.path.name)
        for e in ledger.entries(workspace, types=["LRN"])
        if (e.status in ledger.OPEN or promotion.enforced([e])) and not e.problem
    )
    found += (
        Member(sample.name, "sample", sample.title, sample.scope, date=sample.date[:10])
        for scope in sorted(samples.domains_of(workspace))
        for sample in samples.all_samples(workspace, [scope])[: samples.MOST_SHOWN]
    )
    found += (
        Member(f"skill:{s.name}", "skill", clip(one_line(f"{s.name}: {s.description}"), 60))
        for s in catalog.all_skills(workspace)
        if s.level != "built-in"
    )
    return list({member.id: member for member in found if member.text}.values())
