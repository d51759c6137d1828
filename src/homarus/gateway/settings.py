"""The `[gateway]` and `[channels.NAME]` sections of `config.toml`."""

from dataclasses import dataclass
from typing import ClassVar


@dataclass(frozen=True)
class GatewaySettings:
    SECTION: ClassVar[str] = "gateway"

    host: str = "127.0.0.1"
    port: int = 18787
    allow_hosts: tuple[str, ...] = ()
    allow_origins: tuple[str, ...] = ()
    trusted_clients: tuple[str, ...] = ()
    max_body_mib: int = 16
    requests_per_minute: int = 1200
    catch_up_hours: float = 6
    job_minutes: float = 30


@dataclass(frozen=True)
class ChannelSettings:
    """A channel runs only if it has a table, and its keys are in `.env`."""

    SECTION: ClassVar[str] = "channels"

    enabled: bool = True
    base_url: str = ""
