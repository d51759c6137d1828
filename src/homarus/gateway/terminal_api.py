"""The routes behind `homarus chat -m`, which act as the owner."""

from collections.abc import AsyncIterator
from contextlib import aclosing
from pathlib import Path
from typing import get_args

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import Route

from homarus.agent.events import Verdict
from homarus.gateway import relay
from homarus.gateway.core import Gateway, needs_download
from homarus.gateway.protection import json_body, require_token
from homarus.store.files import json_line
from homarus.store.messages import Attachment
from homarus.store.text import digest


def routes(gateway: Gateway) -> list[Route]:
    async def chat(request: Request) -> Response:
        require_token(request)
        body = await json_body(request)
        try:  # adding "" refuses anything but text
            agent, session, folder, text = (
                body[name] + "" for name in ("agent", "session", "folder", "text")
            )
            attachments = [Attachment(**fields) for fields in body["attachments"]]
            wanted, can_approve = dict(body["model"]), bool(body["can_approve"])
        except (KeyError, TypeError, ValueError):
            raise HTTPException(409, "The caller and the gateway differ in version.") from None
        if any(digest(gateway.home.config.secret(n)) != wanted[n] for n in wanted):
            raise HTTPException(409, "The gateway runs another model.")
        conversation = gateway.conversation(agent, session, folder=Path(folder))
        if needs_download(conversation.models):  # in the caller's terminal it shows its progress
            raise HTTPException(409, "The model is not downloaded yet.")

        async def lines() -> AsyncIterator[bytes]:
            events = relay.events(
                gateway,
                lambda screen: gateway.respond(conversation, text, screen, attachments=attachments),
                can_approve=can_approve,
            )
            async with aclosing(events):
                async for event in events:
                    yield json_line(event | {"session": conversation.session})

        return StreamingResponse(lines(), media_type="application/x-ndjson")

    async def approve(request: Request) -> Response:
        require_token(request)
        body = await json_body(request)
        if body.get("verdict") not in get_args(Verdict):
            raise HTTPException(400, "The verdict must be yes, always or no.")
        return JSONResponse({"open": gateway.decide(str(body.get("id")), body["verdict"])})

    return [
        Route("/api/chat", chat, methods=["POST"]),
        Route("/api/approve", approve, methods=["POST"]),
    ]
