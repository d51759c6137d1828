"""What every request passes first: Host and Origin, size and rate. Routes check their own token."""

import re
import time
from dataclasses import dataclass
from typing import Any

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from homarus.gateway.core import Gateway
from homarus.language import reads_chinese, say, spoken_in
from homarus.store import tokens
from homarus.store.disk import parse_record
from homarus.text.strings import storable

LOOPBACK = ("localhost", "127.0.0.1", "[::1]")
MOST_AT_ONCE = 128
WRONG_TOKENS_PER_MINUTE = 30
_WRONG_TOKEN = "wrong token"


@dataclass
class _Allowance:
    """A token bucket. Each client has its own, so that one's flood locks no other out."""

    per_minute: int
    spent: float = 0
    checked: float = 0
    open_requests: int = 0

    def take(self) -> bool:
        now = time.monotonic()
        self.spent = max(self.spent - (now - self.checked) * self.per_minute / 60, 0)
        self.checked = now
        allowed = self.spent + 1 <= self.per_minute and self.open_requests < MOST_AT_ONCE
        self.spent += allowed
        return allowed


class Protection:
    def __init__(self, app: ASGIApp, gateway: Gateway) -> None:
        self.app = app
        self.gateway = gateway
        self.settings = gateway.settings
        self.allowances = {_WRONG_TOKEN: _Allowance(WRONG_TOKENS_PER_MINUTE)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with spoken_in(chinese=asks_for_chinese(Request(scope)) or reads_chinese()):
            await self._pass_on(scope, receive, send)

    async def _pass_on(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(scope=scope)
        authorization = headers.get("authorization", "")
        client = tokens.client_with(self.gateway.home, self.gateway.token, authorization)
        scope.setdefault("state", {})["client"] = client
        # Another site's page can make a browser send requests, but not with the web page's cookie.
        tokenless = "a cookie" if "cookie" in headers else "no token"
        allowance = self.allowances.setdefault(
            client or (_WRONG_TOKEN if authorization else tokenless),
            _Allowance(self.settings.requests_per_minute),
        )
        try:
            self._check_source(headers)
            self._check_size(int(headers.get("content-length", 0)))
            if not allowance.take():
                raise HTTPException(429, say("Too many requests. Wait a moment and try again."))
        except HTTPException as refusal:
            await failure(refusal.status_code, refusal.detail)(scope, receive, send)
            return
        received = 0

        async def counted() -> Message:
            nonlocal received
            message = await receive()
            self._check_size(received := received + len(message.get("body", b"")))
            return message

        allowance.open_requests += 1
        try:
            await self.app(scope, counted, send)
        finally:
            allowance.open_requests -= 1

    def _check_source(self, headers: Headers) -> None:
        """A web page elsewhere gives itself away by one of the two, even by rebinding its name."""
        host, origin = headers.get("host", "").lower(), headers.get("origin")
        known = (*LOOPBACK, self.settings.host, *self.settings.allow_hosts)
        if not {host, re.sub(r":\d+$", "", host)} & {name.lower() for name in known}:
            raise HTTPException(
                403, say("This Host is not allowed. Add it to gateway.allow_hosts.")
            )
        if origin not in (None, f"http://{host}", f"https://{host}", *self.settings.allow_origins):
            raise HTTPException(
                403, say("This Origin is not allowed. Add it to gateway.allow_origins.")
            )

    def _check_size(self, size: int) -> None:
        if size > (limit := self.settings.max_body_mib) * 2**20:
            raise HTTPException(
                413, say("A request holds at most {} MiB (gateway.max_body_mib).", limit)
            )


def asks_for_chinese(request: Request) -> bool:
    """By the language that was chosen on the web page, or else by the browser's."""
    chosen = request.cookies.get("homarus-language") or request.headers.get("accept-language", "")
    return chosen.lower().startswith("zh")


def require_client(request: Request) -> str:
    """The name of the client whose bearer token the request carries."""
    if request.state.client is None:
        raise HTTPException(
            401, say("Send HOMARUS_TOKEN, from the home's .env, as `Authorization: Bearer TOKEN`.")
        )
    return str(request.state.client)


def require_token(request: Request) -> None:
    """For routes that act as the owner: only the gateway's own token opens them."""
    if require_client(request) != tokens.OWN:
        raise HTTPException(403, say("A client's token opens only /v1. Use HOMARUS_TOKEN."))


async def json_body(request: Request) -> dict[str, Any]:
    body = parse_record(await request.body())
    if body is None:
        raise HTTPException(400, say("The body must be a JSON object."))
    return body


def error_json(status: int, message: str) -> dict[str, Any]:
    """As OpenAI words an error, which is what clients know how to show."""
    kind = "server_error" if status >= 500 else "invalid_request_error"
    return {"error": {"message": storable(message), "type": kind, "param": None, "code": None}}


def failure(status: int, message: str) -> JSONResponse:
    headers = {
        401: {"www-authenticate": "Bearer"},
        429: {"retry-after": "2"},
        502: {"x-should-retry": "false"},  # the provider has been retried already
    }
    return JSONResponse(error_json(status, message), status, headers.get(status))
