"""What a home knows of its gateway: whether it runs, how to call it, and its channels' keys."""

import json
import os
from collections.abc import Iterator
from importlib.util import find_spec
from typing import Any, NamedTuple

from homarus.errors import HomarusError
from homarus.language import say
from homarus.store import disk
from homarus.store.disk import read_bytes
from homarus.store.home import Home
from homarus.text.strings import digest

CHANNELS = {
    "telegram": ("telegram", ("TELEGRAM_BOT_TOKEN",)),
    "feishu": ("lark_channel", ("FEISHU_APP_ID", "FEISHU_APP_SECRET")),
}
"""By name: the SDK's module, and the variables in `.env`."""
LOCK = "gateway"
STATE_FILE = "gateway.json"
TOKEN = "HOMARUS_TOKEN"
MODEL_VARIABLES = ("HOMARUS_MODEL", "HOMARUS_BASE_URL", "HOMARUS_API_KEY")


def channel_keys(home: Home, name: str) -> list[str]:
    """Raises unless the channel has all that it needs to start."""
    if name not in CHANNELS:
        raise HomarusError(
            "channels.{} is not a channel. Use one of {}.", name, ", ".join(CHANNELS)
        )
    module, variables = CHANNELS[name]
    if find_spec(module) is None:
        raise HomarusError(
            'The {} channel needs its extra. In your clone, run uv tool install ".[{}]".',
            name,
            name,
        )
    if missing := [variable for variable in variables if not home.config.secret(variable)]:
        raise HomarusError("Put {} in {}.", " and ".join(missing), home.config.env_path)
    return [home.config.secret(variable) for variable in variables]


class DeclinedError(HomarusError):
    """The gateway did nothing with the request, so the caller may do the work itself."""


class Running(NamedTuple):
    host: str
    port: int
    pid: int
    started: str
    token: str

    @property
    def url(self) -> str:
        return f"http://{f'[{self.host}]' if ':' in self.host else self.host}:{self.port}"

    def call(self, path: str, body: Any, timeout: float = 60) -> dict[str, Any]:
        """POST a JSON value, and return the JSON object that answers it."""
        (answer,) = self.stream(path, body, timeout)
        return answer

    def stream(self, path: str, body: Any, timeout: float = 60) -> Iterator[dict[str, Any]]:
        """As `call`, for an answer in JSON Lines. `timeout` is for each wait, not the whole."""
        from http.client import HTTPConnection, HTTPException

        connection = HTTPConnection(self.host, self.port, timeout=timeout)
        headers = {"authorization": f"Bearer {self.token}", "content-type": "application/json"}
        try:
            try:
                connection.request("POST", path, json.dumps(body).encode(), headers)
            except (OSError, ValueError) as error:
                raise DeclinedError(
                    "The gateway at {} took no request: {}.", self.url, error
                ) from None
            response = connection.getresponse()
            if response.status != 200:
                said = (disk.parse_record(response.read()) or {}).get("error", {})
                declined = response.status in (401, 403, 404, 409, 413, 429, 503)
                raise (DeclinedError if declined else HomarusError)(
                    said.get("message") or say("The gateway answered HTTP {}.", response.status)
                )
            yield from filter(None, map(disk.parse_record, response))
        except (OSError, HTTPException):
            raise HomarusError(
                "The gateway stopped before it had answered. Check `homarus status`."
            ) from None
        finally:
            connection.close()


def find(home: Home) -> Running | None:
    """The lock is the proof of life: after a crash the port may be another program's."""
    state = disk.parse_record(read_bytes(home.root / STATE_FILE) or b"")
    if not state:
        return None
    try:
        with disk.claim(home.lock_path(LOCK)):
            (home.root / STATE_FILE).unlink(missing_ok=True)
            return None
    except disk.BusyError:
        return Running(**state, token=home.config.secret(TOKEN))


def chosen_model() -> dict[str, str]:
    """Digests of what this process's environment says about the model."""
    return {name: digest(os.environ[name]) for name in MODEL_VARIABLES if os.environ.get(name)}
