"""What the first run records: the model, the names and the language."""

import os

from homarus.learning import owner
from homarus.models.providers import PROVIDERS, configured_name
from homarus.store import items
from homarus.store.home import Workspace
from homarus.store.text import one_line

_LANGUAGE_RULES = {"en": "Always reply in English.", "zh": "始终用中文回答。"}


def is_first_run(workspace: Workspace) -> bool:
    return not workspace.state.note("introduced")


def needs_model(workspace: Workspace) -> bool:
    return not configured_name(workspace)


def keys_in_environment() -> list[str]:
    """The providers whose key could be offered. None is used until the user picks it."""
    return [name for name, p in PROVIDERS.items() if p.suggested and os.environ.get(p.key_variable)]


def choose_model(workspace: Workspace, label: str, *, key: str = "", base_url: str = "") -> None:
    config = workspace.home.config
    if key:
        provider = PROVIDERS[label.partition(":")[0]]
        config.set_secret("HOMARUS_API_KEY" if base_url else provider.key_variable, key)
    if base_url:
        config.set("model", "base_url", base_url)
    config.set("model", "name", label)


def introduce(workspace: Workspace, user: str, agent: str, language: str) -> None:
    """Any answer may be empty. `language` is "en" or "zh"."""
    if user:
        text = f"我的名字是{user}" if language == "zh" else f"My name is {user}"
        owner.remember(workspace, text, file="USER.md", ask_model=False)
    with workspace.transaction("Name the agent") as files:
        path = workspace.root / "IDENTITY.md"
        for item in items.parse(files.read(path)) if agent else ():
            if item.text.startswith("**Name:**"):
                line = f"- **Name:** {items.escape(one_line(agent))}"
                files.write(path, items.replace(files.read(path), item, line))
    if language:
        owner.add_rule(workspace, _LANGUAGE_RULES[language], ask_model=False)
    workspace.state.set_note("introduced", "yes")
