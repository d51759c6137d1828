"""What the gateway does for coding agents: MCP over HTTP, search by meaning, and learning."""

import asyncio
import importlib
from pathlib import Path

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from homarus.coding import context
from homarus.coding.connections import record_fault
from homarus.coding.context import Audience
from homarus.gateway.core import Gateway
from homarus.gateway.protection import json_body, require_token
from homarus.learning import watcher
from homarus.store.home import DEFAULT_AGENT, Workspace


class _Mcp:
    def __init__(self, gateway: Gateway) -> None:
        self.gateway = gateway

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        require_token(request)
        workspace = self.gateway.home.workspace(request.query_params.get("agent", DEFAULT_AGENT))
        # The library takes a second and much memory to load, which an idle gateway is spared.
        await asyncio.to_thread(importlib.import_module, "homarus.connect.mcp_server")
        from mcp.server.transport_security import TransportSecuritySettings

        from homarus.connect.mcp_server import build

        server = build(workspace, None, personal=request.query_params.get("personal") == "yes")
        checked = TransportSecuritySettings(enable_dns_rebinding_protection=False)  # by Protection
        server.streamable_http_app(
            json_response=True, stateless_http=True, transport_security=checked
        )
        async with server.session_manager.run():
            await server.session_manager.handle_request(scope, receive, send)


def routes(gateway: Gateway) -> list[Route]:
    async def asked(request: Request, *names: str) -> tuple[Workspace, list[str]]:
        require_token(request)
        body = await json_body(request)
        return gateway.home.workspace(str(body.get("agent"))), [str(body.get(n, "")) for n in names]

    async def recall(request: Request) -> Response:
        workspace, fields = await asked(request, "message", "session", "folder", "client")
        message, session, folder, client = fields
        audience = await asyncio.to_thread(Audience.at, workspace, Path(folder), client)
        text = await asyncio.to_thread(context.recalled, audience, message, session, semantic=True)
        return JSONResponse({"text": text})

    async def learn(request: Request) -> Response:
        workspace, _ = await asked(request)
        gateway.start(learning(workspace))
        return JSONResponse({"started": True})

    async def learning(workspace: Workspace) -> None:
        try:
            await watcher.read_due(workspace)
            gateway.watch(workspace)
        except Exception as error:
            record_fault(gateway.home.root, "learning", gateway.cause(error))

    return [
        Route("/mcp", _Mcp(gateway), methods=["POST"]),
        Route("/api/coding/recall", recall, methods=["POST"]),
        Route("/api/coding/learn", learn, methods=["POST"]),
    ]
