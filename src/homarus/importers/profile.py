"""What an agent knows of its user, as Markdown to paste into any other model."""

from homarus.lessons import rules
from homarus.memory import facts
from homarus.store import clock
from homarus.store.home import Workspace
from homarus.text import markdown

_TITLES = {
    "USER.md": "About me",
    "MEMORY.md": "Facts and decisions",
    "SOUL.md": "How to be with me",
}


def sections(workspace: Workspace) -> dict[str, list[str]]:
    """Current facts and rules by heading, without IDs, sources or keys."""
    found: dict[str, list[str]] = {title: [] for title in _TITLES.values()}
    standing = rules.all_rules(workspace)
    rule_ids = {rule.id for rule in standing}
    for fact in facts.all_facts(workspace):
        if not fact.expired and fact.id not in rule_ids:
            topic = "" if fact.topic == facts.UNFILED or fact.file != "MEMORY.md" else fact.topic
            topic = f"Facts for the project {fact.scope.name}" if fact.scope.name else topic
            until = fact.item.get("expires")
            text = f"{fact.text} (inferred)" if fact.inferred else fact.text
            text += f" (until {until})" if until else ""
            found.setdefault(topic or _TITLES.get(fact.file, _TITLES["MEMORY.md"]), []).append(text)
    for rule in standing:
        scope = f" for the {rule.scope.kind} {rule.scope.name}" if rule.scope.name else ""
        found.setdefault(f"Rules{scope}", []).append(rule.text)
    redact = workspace.home.redact
    return {redact(title): [*map(redact, lines)] for title, lines in found.items() if lines}


def render(workspace: Workspace) -> str:
    lines = ["# My profile", "", f"As of {clock.today()}. Keep it in mind and follow the rules."]
    for title, texts in sections(workspace).items():
        lines += [
            "",
            f"## {markdown.escape(title)}",
            "",
            *(f"- {markdown.escape(t)}" for t in texts),
        ]
    return "\n".join(lines) + "\n"
