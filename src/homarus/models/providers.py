"""Providers as data, and the choice of one from the settings."""

import os
import re

from homarus.errors import HomarusError
from homarus.models import embedded, sizes
from homarus.models.request import Endpoint, Provider
from homarus.store.disk import stamp
from homarus.store.home import Workspace
from homarus.store.settings import ModelSettings

PROVIDERS = {
    "openai": Provider("https://api.openai.com/v1", "OPENAI_API_KEY", "gpt-5.6-terra", "responses"),
    "anthropic": Provider(
        "https://api.anthropic.com", "ANTHROPIC_API_KEY", "claude-sonnet-5-6", "anthropic", 200_000
    ),
    "gemini": Provider(
        "https://generativelanguage.googleapis.com", "GEMINI_API_KEY", "gemini-3.8-flash", "gemini"
    ),
    "deepseek": Provider(
        "https://api.deepseek.com",
        "DEEPSEEK_API_KEY",
        "deepseek-flash",
        reasoning_field="reasoning_content",
    ),
    "qwen": Provider(
        "https://dashscope.aliyuncs.com/compatible-mode/v1", "DASHSCOPE_API_KEY", "qwen-plus"
    ),
    "kimi": Provider(
        "https://api.moonshot.cn/v1",
        "MOONSHOT_API_KEY",
        "kimi-k3",
        reasoning_field="reasoning_content",
    ),
    "zhipu": Provider("https://open.bigmodel.cn/api/paas/v4", "ZHIPUAI_API_KEY", "glm-5.3"),
    "openrouter": Provider(
        "https://openrouter.ai/api/v1", "OPENROUTER_API_KEY", "openrouter/auto", json="json_schema"
    ),
    # Ollama cuts a longer prompt without an error, unless its own window has been raised.
    "ollama": Provider(
        "http://127.0.0.1:11434/v1", "", "qwen3:4b", window=4096, json="json_schema"
    ),
    "openai-responses": Provider(
        "https://api.openai.com/v1", "OPENAI_API_KEY", protocol="responses"
    ),
    "local": Provider("", window=8192, json="json_schema"),
}
COMPATIBLE = Provider("", window=32_768, json="json_schema")
CAPABLE_FROM_PARAMETERS = 6_500_000_000
"""Seven billion as makers round it: Llama 2 7B has 6.74."""


def configured_name(workspace: Workspace) -> str:
    """Empty if the user has chosen no model."""
    return workspace.home.config.secret("HOMARUS_MODEL") or workspace.settings(ModelSettings).name


def names_capable_model(workspace: Workspace) -> bool:
    """Whether the model for background work is more than a small one. For a hook, which has no
    time to load the client."""
    label = workspace.settings(ModelSettings).background or configured_name(workspace)
    try:
        return label not in ("", "local", "local:") and not resolve(workspace, label).small
    except HomarusError:
        return False


def resolve(workspace: Workspace, label: str) -> Endpoint:
    """A key or address that was given for one provider is never used with another."""
    config, settings = workspace.home.config, workspace.settings(ModelSettings)
    kind, _, name = label.partition(":")
    if kind not in PROVIDERS or not (name or kind == "local"):
        raise HomarusError(
            "{!r} is not a model. Write provider:name, with one of {}.",
            label,
            ", ".join(PROVIDERS),
        )
    shared = config.section(ModelSettings)
    own_name = configured_name(workspace) or label
    shared_name = config.secret("HOMARUS_MODEL") or shared.name or own_name
    base_url = key = ""
    if shared_name.startswith(f"{kind}:"):
        base_url = config.secret("HOMARUS_BASE_URL") or shared.base_url
        key = config.secret(shared.key_variable or "HOMARUS_API_KEY")
    if own_name.startswith(f"{kind}:"):
        if settings.base_url != shared.base_url and not os.environ.get("HOMARUS_BASE_URL"):
            base_url, key = settings.base_url, ""
        if settings.key_variable != shared.key_variable:
            key = config.secret(settings.key_variable)
    provider = COMPATIBLE if kind == "openai" and base_url else PROVIDERS[kind]
    if base_url and not re.match(r"https?://[^\s/]", base_url):
        raise HomarusError("The base URL {!r} must start with http:// or https://.", base_url)
    if provider.key_variable and not key and not (base_url and kind.startswith("openai")):
        key = config.secret(provider.key_variable)
        if not key and not base_url:
            raise HomarusError(
                "{} needs a key. Put {}=… in {}.",
                label,
                provider.key_variable,
                config.env_path,
            )
    if not (key.isascii() and key.isprintable()):
        raise HomarusError("The API key has characters that no key has. Copy it again.")
    # A local server takes any name, and then answers with the real one.
    served_by = workspace.state.note(served_by_key(label, base_url.rstrip("/")))
    # SmolLM2's chat template drops tools without an error.
    known_limited = "smollm2" in f"{name} {served_by}".lower()
    own = label == own_name
    return Endpoint(
        label,
        provider,
        (base_url or provider.base_url).rstrip("/"),
        window=(own and settings.window) or (8192 if known_limited else provider.window),
        tools=settings.tools and not known_limited,
        api_key=key.strip(),
        small=_is_small(workspace, label, served_by),
        may_keep=settings.allow_retention,
    )


def served_by_key(label: str, base_url: str) -> str:
    return f"served-by:{label}:{base_url}"


def _is_small(workspace: Workspace, label: str, served_by: str) -> bool:
    capability = workspace.settings(ModelSettings).capability
    if capability != "auto" and label == _chat_label(workspace):
        return capability == "small"
    kind, _, name = label.partition(":")
    if kind == "local":
        # A model of unknown size on the user's own processor is most likely a small one.
        return _embedded_parameters(workspace, name) < CAPABLE_FROM_PARAMETERS
    if parameters := sizes.from_name(served_by) or sizes.from_name(name):
        return parameters < CAPABLE_FROM_PARAMETERS
    return "smollm" in f"{name} {served_by}".lower()


def _chat_label(workspace: Workspace) -> str:
    label = configured_name(workspace)
    return f"local:{embedded.default_name()}" if label in ("", "local", "local:") else label


def _embedded_parameters(workspace: Workspace, name: str) -> int:
    """A file is counted once, and again only when it changes."""
    path, counted = embedded.local_path(name), 0
    if version := stamp(path):
        key = f"parameters:{version}"
        if not workspace.state.note(key):
            workspace.state.set_note(key, str(sizes.from_file(path)))
        counted = int(workspace.state.note(key))
    return counted or sizes.from_name(name.rpartition("/")[2]) or sizes.from_name(name)
