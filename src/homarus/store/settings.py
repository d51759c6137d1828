"""Every section of `config.toml`, with its defaults. `docs/configuration.md` explains them."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

TOOLS = (
    "read_file", "write_file", "edit_file", "list_dir", "search_files", "shell", "web_fetch",
    "web_search", "recall", "remember", "forget", "skill", "schedule", "message", "spawn",
)  # fmt: skip
"""The built-in tools, always offered in this order so that the prompt's prefix stays cached."""


class ModelSettings(NamedTuple):
    name: str = ""
    base_url: str = ""
    key_variable: str = ""
    background: str = ""
    window: int = 0
    tools: bool = True
    capability: Literal["auto", "small", "capable"] = "auto"
    """Of the model that `name` names. Any other goes by its size."""
    daily_background_tokens: int = 500_000
    allow_retention: bool = False


class ContextSettings(NamedTuple):
    """Budgets in tokens. They shrink in proportion for a model with a small window."""

    instructions: int = 3000
    identity: int = 1000
    user: int = 1200
    memory: int = 1000
    recall: int = 900


class RecallSettings(NamedTuple):
    embedder: str = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
    """A BERT sentence model on the Hugging Face hub or in a folder, or "off"."""
    paths: tuple[str, ...] = ()


class MemorySettings(NamedTuple):
    mode: Literal["auto", "propose"] = "auto"
    quiet_minutes: float = 3
    """After how long a conversation counts as over. With 0, its turns wait for Dream."""


class DreamSettings(NamedTuple):
    max_calls: int = 60
    max_tokens: int = 200_000


class LessonSettings(NamedTuple):
    hot_tokens: int = 1500
    judged_checks: Literal["auto", "on", "off"] = "auto"
    """"auto" is on, except with an embedded model."""
    error_days: int = 14
    stale_days: int = 90


class SkillSettings(NamedTuple):
    workshop: Literal["off", "propose", "auto"] = "propose"
    unused_days: int = 90
    registry: str = "https://clawhub.ai"


class ToolSettings(NamedTuple):
    disabled: tuple[str, ...] = ()
    max_steps: int = 30
    allow_commands: tuple[str, ...] = ()
    pass_variables: tuple[str, ...] = ()
    sandbox: bool = True
    allow_paths: tuple[str, ...] = ()
    allow_networks: tuple[str, ...] = ()
    search_url: str = ""
    spawn_depth: int = 2
    spawn_tokens: int = 300_000


class McpServer(NamedTuple):
    command: str = ""
    args: tuple[str, ...] = ()
    env: Mapping[str, str] = {}
    url: str = ""
    headers: Mapping[str, str] = {}
    trusted: bool = False
    """Whether its tools run unasked. Those that it marks read-only always do."""


class HeartbeatSettings(NamedTuple):
    every: str = "30m"
    active_hours: str = "08:00-22:00"
    zone: str = ""
    deliver: str = ""


class TeamSettings(NamedTuple):
    writers: Mapping[str, str] = {}


class GatewaySettings(NamedTuple):
    host: str = "127.0.0.1"
    port: int = 18787
    allow_hosts: tuple[str, ...] = ()
    allow_origins: tuple[str, ...] = ()
    trusted_clients: tuple[str, ...] = ()
    max_body_mib: int = 16
    requests_per_minute: int = 1200
    catch_up_hours: float = 6
    job_minutes: float = 30


class ChannelSettings(NamedTuple):
    """A channel runs only if it has a table, and its keys are in `.env`."""

    enabled: bool = True
    base_url: str = ""


AGENT_SECTIONS: dict[type, str] = {
    ContextSettings: "context",
    DreamSettings: "dream",
    HeartbeatSettings: "heartbeat",
    LessonSettings: "lessons",
    McpServer: "mcp",
    MemorySettings: "memory",
    ModelSettings: "model",
    RecallSettings: "recall",
    SkillSettings: "skills",
    ToolSettings: "tools",
}
"""Those that `[agents.NAME.SECTION]` may override for one agent."""
SECTIONS = AGENT_SECTIONS | {
    ChannelSettings: "channels",
    GatewaySettings: "gateway",
    TeamSettings: "team",
}
