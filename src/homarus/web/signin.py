"""Passes signed with the gateway's token: one in the printed link, and one in the cookie.

Neither reveals the token. A new token, or signing out, voids them all.
"""

import hmac
import os
import time
import zlib
from typing import Literal

from starlette.requests import Request
from starlette.responses import Response

from homarus.gateway.core import Gateway

PassKind = Literal["link", "cookie"]
SECONDS: dict[PassKind, int] = {"link": 12 * 3600, "cookie": 30 * 86400}
_GENERATION = "web-generation"


def link(gateway: Gateway, url: str) -> str:
    return f"{url}/signin?pass={_issue(gateway, 'link')}"


def is_valid(gateway: Gateway, kind: PassKind, given: str) -> bool:
    expiry, _, signature = given.partition(".")
    return same(signature, _sign(gateway, kind, expiry)) and time.time() < int(expiry)


def admit(gateway: Gateway, request: Request, response: Response) -> Response:
    response.set_cookie(
        _cookie_name(gateway),
        _issue(gateway, "cookie"),
        max_age=SECONDS["cookie"],
        httponly=True,
        samesite="strict",
        secure=request.headers.get("x-forwarded-proto") == "https",
    )
    return response


def csrf_token(gateway: Gateway, request: Request) -> str:
    """What this browser's actions must send back. Empty unless it is signed in."""
    cookie = request.cookies.get(_cookie_name(gateway), "")
    return _sign(gateway, "csrf", cookie) if is_valid(gateway, "cookie", cookie) else ""


def sign_out(gateway: Gateway) -> None:
    gateway.home.state.set_note(_GENERATION, os.urandom(8).hex())


def same(given: str, wanted: str) -> bool:
    return hmac.compare_digest(given.encode("utf-8", "replace"), wanted.encode())


def _issue(gateway: Gateway, kind: PassKind) -> str:
    expiry = str(int(time.time()) + SECONDS[kind])
    return f"{expiry}.{_sign(gateway, kind, expiry)}"


def _sign(gateway: Gateway, *parts: str) -> str:
    message = "\n".join([gateway.home.state.note(_GENERATION), *parts]).encode("utf-8", "replace")
    return hmac.new(gateway.token.encode(), message, "sha256").hexdigest()[:32]


def _cookie_name(gateway: Gateway) -> str:
    """Cookies ignore the port, so each home on one machine needs a name of its own."""
    return f"homarus-{zlib.crc32(bytes(gateway.home.root)):08x}"
