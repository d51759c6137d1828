"""The questions of the first run. Each can be skipped, and no port or key is tried unasked."""

import os

import click

from homarus.agent import onboarding
from homarus.cli.common import tell
from homarus.models.providers import PROVIDERS
from homarus.store.home import Workspace


def first_run(workspace: Workspace) -> None:
    tell("Welcome to Homarus. Press Enter to skip any question.\n")
    if onboarding.needs_model(workspace):
        _choose_model(workspace)
    user = _ask("Your name")
    agent = _ask("A name for your agent")
    choices = click.Choice(["en", "zh", ""], case_sensitive=False)
    language = click.prompt(
        "Always reply in one language? en or zh",
        "",
        type=choices,
        show_choices=False,
        show_default=False,
        err=True,
    )
    onboarding.introduce(workspace, user, agent, language)


def _choose_model(workspace: Workspace) -> None:
    offered = onboarding.keys_in_environment()
    names = [name for name, provider in PROVIDERS.items() if provider.suggested]
    tell("   1. Embedded: private, no key, a download of 3 to 7 GB; slower and weaker")
    for number, name in enumerate(names, 2):
        found = f" (with {PROVIDERS[name].key_variable} from your environment)"
        tell(f"  {number:2}. {name}{found if name in offered else ''}")
    tell(f"  {len(names) + 2:2}. Any OpenAI-compatible URL")
    choice = click.prompt("Model", 1, type=click.IntRange(1, len(names) + 2), err=True)
    if choice == 1:
        return
    if choice == len(names) + 2:
        url = click.prompt("Base URL, such as http://localhost:8000/v1", err=True).strip()
        label = f"openai:{click.prompt('Model name', err=True).strip()}"
        onboarding.choose_model(workspace, label, key=_ask("API key", hidden=True), base_url=url)
        return
    name = names[choice - 2]
    provider = PROVIDERS[name]
    label = f"{name}:{click.prompt('Model name', provider.suggested, err=True).strip()}"
    key = os.environ.get(provider.key_variable, "")
    if provider.key_variable and not key:
        key = _ask("API key", hidden=True)
    onboarding.choose_model(workspace, label, key=key)


def _ask(question: str, hidden: bool = False) -> str:
    return str(click.prompt(question, "", hide_input=hidden, show_default=False, err=True)).strip()
