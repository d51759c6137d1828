"""What the first run records: the model, the names, the language and the time zone."""

import os
from dataclasses import replace

from homarus.commands.result import Result, check_choice
from homarus.language import say
from homarus.learning import owner
from homarus.learning.recorder import record_together
from homarus.lessons import rules
from homarus.lessons.rules import Rule
from homarus.memory import facts
from homarus.models.providers import PROVIDERS, configured_name
from homarus.store import clock
from homarus.store.home import Home, Workspace
from homarus.store.receipts import Receipt
from homarus.store.scope import AGENT
from homarus.store.settings import ModelSettings, OwnerSettings
from homarus.text import items, markdown
from homarus.text.strings import one_line

_LANGUAGE_RULES = {"en": "Always reply in English.", "zh": "始终用中文回答。"}


def is_first_run(workspace: Workspace) -> bool:
    return not workspace.state.note("introduced")


def needs_model(workspace: Workspace) -> bool:
    return not configured_name(workspace)


def keys_in_environment() -> list[str]:
    """The providers whose key could be offered. None is used until the user picks it."""
    return [name for name, p in PROVIDERS.items() if p.suggested and os.environ.get(p.key_variable)]


def choose_model(workspace: Workspace, label: str, *, key: str = "", base_url: str = "") -> None:
    """No label means the embedded model. A key that was for another address does not carry over."""
    config, kind = workspace.home.config, label.partition(":")[0]
    before, stored = config.section(ModelSettings), config.stored_secrets()
    name = stored.get("HOMARUS_MODEL") or before.name
    address = stored.get("HOMARUS_BASE_URL") or before.base_url
    is_moved = bool(name) and (name.partition(":")[0], address) != (kind, base_url)
    overruling = ["HOMARUS_MODEL", "HOMARUS_BASE_URL"] if name else []
    for variable in [*overruling, "HOMARUS_API_KEY"] if key or is_moved else overruling:
        if stored.get(variable):
            config.set_secret(variable, "")
    if before.key_variable and (key or is_moved):
        config.set("model", "key_variable", "")
    if key:
        config.set_secret("HOMARUS_API_KEY" if base_url else PROVIDERS[kind].key_variable, key)
    if base_url or (name and address):
        config.set("model", "base_url", base_url)
    if label or before.name:
        config.set("model", "name", label)


def needs_zone(home: Home) -> bool:
    return not home.config.section(OwnerSettings).zone


def choose_zone(home: Home, written: str) -> Result[None]:
    home.config.set("owner", "zone", zone := clock.zone_name(written))
    home.follow_settings()
    return Result(None, receipts=[Receipt(say("Your time zone is now {}.", zone))])


def offer_zone(home: Home, browsers: str) -> Result[None]:
    """A browser's counts only until the owner has one: they may be travelling."""
    return choose_zone(home, browsers) if needs_zone(home) else Result(None)


def reply_language(workspace: Workspace) -> str:
    """The one that a rule holds every reply to, if any does."""
    return next((rule.checks[0].value for rule in reversed(_language_rules(workspace))), "")


def choose_reply_language(workspace: Workspace, language: str) -> Result[None]:
    """ "en" or "zh". With neither, it replies in the language of each message."""
    check_choice(language, [*_LANGUAGE_RULES])
    if language == reply_language(workspace):
        return Result(None)
    receipts = [owner.retire(workspace, "rule", rule.id) for rule in _language_rules(workspace)]
    if language:
        rule = owner.finding_of("rule", _LANGUAGE_RULES[language], AGENT, "rules-add")
        receipts.append(record_together(workspace, [rule]))
    return Result(None, receipts=receipts)


def _language_rules(workspace: Workspace) -> list[Rule]:
    """The agent's own that are about nothing else."""
    own = (rule for rule in rules.all_rules(workspace) if rule.scope == AGENT)
    return [r for r in own if [(c.kind, c.conditions) for c in r.checks] == [("language", ())]]


def introduce(workspace: Workspace, user: str, agent: str, language: str) -> None:
    """Any answer may be empty. `language` is "en" or "zh"."""
    if user:
        text = f"我的名字是{user}" if language == "zh" else f"My name is {user}"
        named = owner.finding_of("fact", facts.checked_text(text), AGENT, "remember")
        record_together(workspace, [replace(named, file="USER.md")])
    with workspace.transaction(say("Name the agent")) as files:
        path = workspace.root / "IDENTITY.md"
        for item in items.parse(files.read(path)):
            if agent and item.text.startswith("**Name:**"):
                line = f"- **Name:** {markdown.escape(one_line(agent))}"
                files.write(path, items.replace(files.read(path), item, line))
    if language:
        choose_reply_language(workspace, language)
    workspace.state.set_note("introduced", "yes")
