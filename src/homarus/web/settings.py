"""The settings page, and the choice of a model that a new home starts with."""

from typing import Any
from zoneinfo import available_timezones

from homarus import commands
from homarus.commands.result import Result
from homarus.commands.settings import COMPATIBLE, OWN_FILES, ModelChoice
from homarus.models.providers import PROVIDERS, configured_name
from homarus.store import approvals, clock
from homarus.store.cache import kept
from homarus.store.home import Workspace
from homarus.store.settings import ChannelSettings
from homarus.web.tasks import LongTasks


def settings(workspace: Workspace, tab: str = "model", *, tasks: LongTasks) -> dict[str, Any]:
    home, values = workspace.home, dict[str, Any](tab=tab)
    if tab == "general":
        zones = kept("zones", "", lambda: sorted(z for z in available_timezones() if "/" in z))
        language = commands.setup.reply_language(workspace)
        return values | {"zones": zones, "now": clock.timestamp(), "reply_language": language}
    if tab == "agents":
        return values | {"own_files": OWN_FILES}
    if tab == "pairing":
        paired = commands.team.list_paired(home).value
        return values | {"paired": paired, "channels": [*home.config.named(ChannelSettings)]}
    if tab == "approvals":
        return values | {"allowances": approvals.remembered(workspace)}
    chosen, own = commands.settings.chosen_model(workspace), configured_name(workspace)
    return start(workspace, tasks=tasks) | {
        "tab": "model",
        "own_model": own if own != (chosen.label if chosen else "") else "",
        "fallbacks": commands.settings.fallbacks(workspace),
        "fallback_trial": tasks.latest(workspace.name, "fallback"),
    }


def start(workspace: Workspace, *, tasks: LongTasks) -> dict[str, Any]:
    """A key is only ever said to be there."""
    chosen, secret = commands.settings.chosen_model(workspace), workspace.home.config.secret
    names = [n for n, p in PROVIDERS.items() if p.suggested or (chosen and n == chosen.provider)]
    keyed = {name for name in names if secret(PROVIDERS[name].key_variable)}
    if chosen and secret("HOMARUS_API_KEY"):
        keyed.add(chosen.provider)
    return {
        "chosen": chosen,
        "providers": {name: PROVIDERS[name] for name in names if name != "local"},
        "keyed": keyed,
        "COMPATIBLE": COMPATIBLE,
        "variables": commands.settings.model_variables(),
        "trial": tasks.latest(workspace.name, "model"),
    }


def own_file(workspace: Workspace, name: str) -> dict[str, Any]:
    found = commands.settings.read_own_file(workspace, name)
    return {"name": name, "seen": found.value, "text": found.text}


def try_model(workspace: Workspace, fields: dict[str, str], tasks: LongTasks) -> Result[None]:
    """As the model or as a fallback, which it becomes if it replies."""
    given = ModelChoice(*(fields.get(name, "") for name in ModelChoice._fields))
    name = "fallback" if fields.get("role") == "fallback" else "model"
    choice = commands.settings.checked_choice(workspace, given, is_fallback=name == "fallback")
    change = (
        commands.settings.add_fallback if name == "fallback" else commands.settings.change_model
    )
    return tasks.start(
        workspace.name, name, lambda task: change(workspace, choice, task.lines.append)
    )
