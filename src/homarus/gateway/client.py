"""Finding this home's running gateway and calling it. Light enough for a hook to import."""

import json
import os
from collections.abc import Iterator
from typing import Any, NamedTuple

from homarus.errors import HomarusError
from homarus.store import files
from homarus.store.home import Home
from homarus.store.text import digest, read_bytes

LOCK = "gateway"
STATE_FILE = "gateway.json"
TOKEN = "HOMARUS_TOKEN"
MODEL_VARIABLES = ("HOMARUS_MODEL", "HOMARUS_BASE_URL", "HOMARUS_API_KEY")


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
                    f"The gateway at {self.url} took no request: {error}."
                ) from None
            response = connection.getresponse()
            if response.status != 200:
                said = (files.parse_record(response.read()) or {}).get("error", {})
                declined = response.status in (401, 403, 404, 409, 413, 429, 503)
                raise (DeclinedError if declined else HomarusError)(
                    said.get("message") or f"The gateway answered HTTP {response.status}."
                )
            yield from filter(None, map(files.parse_record, response))
        except (OSError, HTTPException):
            raise HomarusError(
                "The gateway stopped before it had answered. Check `homarus status`."
            ) from None
        finally:
            connection.close()


def find(home: Home) -> Running | None:
    """The lock is the proof of life: after a crash the port may be another program's."""
    state = files.parse_record(read_bytes(home.root / STATE_FILE) or b"")
    if not state:
        return None
    try:
        with files.claim(home.lock_path(LOCK)):
            (home.root / STATE_FILE).unlink(missing_ok=True)
            return None
    except files.BusyError:
        return Running(**state, token=home.config.secret(TOKEN))


def chosen_model() -> dict[str, str]:
    """Digests of what this process's environment says about the model."""
    return {name: digest(os.environ[name]) for name in MODEL_VARIABLES if os.environ.get(name)}
