"""Changing the model and its fallbacks, an agent's own files, and what it may do unasked."""

import copy
import os
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, NamedTuple

from homarus.commands import setup
from homarus.commands.health import try_models
from homarus.commands.result import Result, changed, noted
from homarus.errors import HomarusError
from homarus.language import say
from homarus.models.providers import PROVIDERS
from homarus.store import approvals
from homarus.store.disk import read_text
from homarus.store.gateway import MODEL_VARIABLES
from homarus.store.home import Workspace
from homarus.store.proposals import StaleError
from homarus.store.settings import Config, ModelSettings
from homarus.text.strings import digest

if TYPE_CHECKING:
    from homarus.health.trial import Tried

OWN_FILES = ("IDENTITY.md", "SOUL.md", "AGENTS.md", "USER.md", "TOOLS.md", "HEARTBEAT.md")
COMPATIBLE = "compatible"


class ModelChoice(NamedTuple):
    provider: str
    """One of `PROVIDERS`, or `COMPATIBLE` for a server at `base_url`."""
    name: str = ""
    base_url: str = ""
    key: str = ""
    """Empty to go on with the one that is stored for it."""

    @property
    def label(self) -> str:
        kind = "openai" if self.provider == COMPATIBLE else self.provider
        return f"{kind}:{self.name}"


def chosen_model(workspace: Workspace) -> ModelChoice | None:
    """The one for every agent, without its key."""
    config = workspace.home.config
    settings = config.section(ModelSettings)
    kind, _, name = (config.secret("HOMARUS_MODEL") or settings.name).partition(":")
    base_url = config.secret("HOMARUS_BASE_URL") or settings.base_url
    provider = COMPATIBLE if kind == "openai" and base_url else kind
    return ModelChoice(provider, name, base_url) if kind else None


def model_variables() -> list[str]:
    """Those in this process's environment, which no setting can overrule."""
    return [name for name in MODEL_VARIABLES if os.environ.get(name)]


def checked_choice(
    workspace: Workspace, choice: ModelChoice, *, is_fallback: bool = False
) -> ModelChoice:
    """With the provider's usual model if none is named. Raises if it lacks anything."""
    provider, name, base_url, key = (part.strip() for part in choice)
    now = chosen_model(workspace)
    if is_fallback and provider == COMPATIBLE:
        raise HomarusError("A fallback has no address of its own. Choose a provider.")
    if is_fallback and now and (now.provider, provider) == (COMPATIBLE, "openai"):
        provider, base_url, key = COMPATIBLE, now.base_url, ""  # it is asked at the same server
    if provider not in (*PROVIDERS, COMPATIBLE):
        raise HomarusError("{!r} is not one of {}.", provider, ", ".join(PROVIDERS))
    if key and not re.fullmatch("[!-~]+", key):
        raise HomarusError("The API key has characters that no key has. Copy it again.")
    if provider == COMPATIBLE:
        if not (name and re.match(r"https?://[^\s/]", base_url)):
            raise HomarusError("Give the model's name, and a base URL that starts with http.")
        return ModelChoice(provider, name, base_url, key)
    known = PROVIDERS[provider]
    is_same = now is not None and now.provider == provider
    if known.key_variable and not (
        key or is_same or workspace.home.config.secret(known.key_variable)
    ):
        raise HomarusError("{} needs an API key.", provider)
    if key and os.environ.get(known.key_variable, key) != key:
        raise HomarusError(
            "{} is set where the gateway was started, and would be used in place of this key.",
            known.key_variable,
        )
    base_url = now.base_url if now and is_same else ""  # such as that of Ollama on another machine
    return ModelChoice(
        provider, name or known.suggested, base_url, key if known.key_variable else ""
    )


def change_model(
    workspace: Workspace, choice: ModelChoice, on_each: Callable[[str], None]
) -> "Result[list[Tried]]":
    """It is tried first, and nothing changes unless it replies. Takes a `checked_choice`."""
    if variables := model_variables():
        raise HomarusError(
            "{} is set where the gateway was started. Change it there.", variables[0]
        )

    def apply(target: Workspace) -> None:
        setup.choose_model(target, choice.label, key=choice.key, base_url=choice.base_url)

    return _if_it_replies(workspace, choice.label, apply, on_each)


def add_fallback(
    workspace: Workspace, choice: ModelChoice, on_each: Callable[[str], None]
) -> "Result[list[Tried]]":
    """As `change_model`."""

    def apply(target: Workspace) -> None:
        config = target.home.config
        if choice.key:
            config.set_secret(PROVIDERS[choice.provider].key_variable, choice.key)
        config.set("model", "fallback", [*dict.fromkeys([*fallbacks(target), choice.label])])

    return _if_it_replies(workspace, choice.label, apply, on_each)


def fallbacks(workspace: Workspace) -> list[str]:
    return workspace.home.config.section(ModelSettings).fallbacks


def remove_fallback(workspace: Workspace, label: str) -> Result[None]:
    rest = [one for one in fallbacks(workspace) if one != label]
    workspace.home.config.set("model", "fallback", rest)
    return noted(say("Removed {}.", label))


def read_own_file(workspace: Workspace, name: str) -> Result[str]:
    """The value is what `save_own_file` takes as `seen`."""
    text = read_text(_own_file(workspace, name))
    return Result(digest(text), workspace.home.redact(text))


def save_own_file(workspace: Workspace, name: str, text: str, *, seen: str) -> Result[None]:
    path = _own_file(workspace, name)
    with workspace.transaction(say("Write {}", name)) as files:
        if digest(before := files.read(path)) != seen:
            raise StaleError("{} has changed in the meantime, so nothing was saved.", name)
        if workspace.home.redact(before) != before:
            raise HomarusError("{} holds a secret, which saving here would overwrite.", name)
        files.write(path, text)
    return changed(say("Saved {}.", name), files.id)


def revoke_approval(workspace: Workspace, number: int) -> Result[None]:
    if allowance := approvals.remembered(workspace).get(number):
        approvals.revoke(workspace, allowance)
    return noted(say("It will ask again."))


def _own_file(workspace: Workspace, name: str) -> Path:
    if name not in OWN_FILES:
        raise HomarusError("{!r} is not one of {}.", name, ", ".join(OWN_FILES))
    return workspace.root / name


def _if_it_replies(
    workspace: Workspace,
    label: str,
    apply: Callable[[Workspace], None],
    on_each: Callable[[str], None],
) -> "Result[list[Tried]]":
    with _with_scratch_settings(workspace) as scratch:
        apply(scratch)
        tried = try_models(scratch, [label], on_each)
    if not tried[0].ok:
        return Result(tried, failure=say("It did not reply, so nothing was changed."))
    apply(workspace)
    return Result(tried, say("{} works, and is saved.", tried[0].model))


@contextmanager
def _with_scratch_settings(workspace: Workspace) -> Iterator[Workspace]:
    """So that a wrong key never takes the place of one that works, even for a moment."""
    home = copy.copy(workspace.home)
    with TemporaryDirectory() as folder:
        for path in (home.config.path, home.config.env_path):
            if path.exists():
                shutil.copyfile(path, Path(folder, path.name))
        home.config = Config(Path(folder))
        yield Workspace(home, workspace.name)
