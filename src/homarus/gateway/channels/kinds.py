"""The channels that exist, and what each needs. Their SDKs are extras, imported only to run."""

from importlib.util import find_spec

from homarus.errors import HomarusError
from homarus.gateway.channels.channel import Channel
from homarus.gateway.settings import ChannelSettings
from homarus.store.home import Home

KINDS = {
    "telegram": ("telegram", ("TELEGRAM_BOT_TOKEN",)),
    "feishu": ("lark_channel", ("FEISHU_APP_ID", "FEISHU_APP_SECRET")),
}
"""By name: the SDK's module, and the variables in `.env`."""


def credentials(home: Home, name: str) -> list[str]:
    """Raises unless the channel has all that it needs to start."""
    if name not in KINDS:
        raise HomarusError(f"channels.{name} is not a channel. Use one of {', '.join(KINDS)}.")
    module, variables = KINDS[name]
    if find_spec(module) is None:
        raise HomarusError(
            f'The {name} channel needs its extra. In your clone, run uv tool install ".[{name}]".'
        )
    if missing := [variable for variable in variables if not home.config.secret(variable)]:
        raise HomarusError(f"Put {' and '.join(missing)} in {home.config.env_path}.")
    return [home.config.secret(variable) for variable in variables]


def create(home: Home, name: str, settings: ChannelSettings) -> Channel:
    """Imports an SDK, so call it in a thread."""
    keys = credentials(home, name)
    if name == "telegram":
        from homarus.gateway.channels.telegram import Telegram

        return Telegram(settings.base_url, *keys)
    from homarus.gateway.channels.feishu import Feishu

    return Feishu(settings.base_url, *keys)
