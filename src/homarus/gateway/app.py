"""The HTTP application: every route, behind the same protection."""

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import BaseRoute

from homarus.connect import routes as coding
from homarus.errors import EXPECTED
from homarus.gateway import openai_api, relay, terminal_api
from homarus.gateway.core import Gateway
from homarus.gateway.protection import Protection, failure
from homarus.web import routes as web


def routes(gateway: Gateway) -> list[BaseRoute]:
    """The one place where routes are mounted. Each checks its own token or cookie."""
    return [
        *openai_api.routes(gateway),
        *terminal_api.routes(gateway),
        *coding.routes(gateway),
        *web.routes(gateway),
    ]


def build(gateway: Gateway) -> Starlette:
    async def refuse(_: Request, error: Exception) -> Response:
        if isinstance(error, HTTPException):
            return failure(error.status_code, error.detail)
        if isinstance(error, ClientDisconnect):
            return failure(400, "The request was cut short.")
        return failure(relay.status_of(error), gateway.cause(error))

    browsers = Middleware(
        CORSMiddleware,
        allow_origins=gateway.settings.allow_origins,
        allow_methods=["GET", "POST"],
        allow_headers=["*"],
    )
    return Starlette(
        routes=routes(gateway),
        middleware=[Middleware(Protection, gateway), browsers],
        exception_handlers=dict.fromkeys((HTTPException, ClientDisconnect, *EXPECTED), refuse),
    )
