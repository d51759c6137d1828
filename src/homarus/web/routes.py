"""The routes. Pages are at `/agents/NAME/PAGE`, so that every link between them is relative."""

import asyncio
import base64
import inspect
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from typing import Any, get_args

from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response, StreamingResponse
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles

from homarus.agent.events import Verdict
from homarus.errors import EXPECTED
from homarus.gateway.core import Gateway
from homarus.gateway.protection import require_token
from homarus.language import say, spoken_in
from homarus.schedule import outbox
from homarus.store import clock, messages, proposals, tokens
from homarus.store.home import DEFAULT_AGENT, Workspace
from homarus.web import pages, signin
from homarus.web.actions import ACTIONS, WITH_PANEL, Form
from homarus.web.markup import FOLDER, render
from homarus.web.turns import LiveTurns

Handler = Callable[[Request], Awaitable[Response]]
START = f"/agents/{DEFAULT_AGENT}/chat"
MOST_FILES = 20
HEADERS = {
    "content-security-policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; "
    "frame-ancestors 'none'",
    "cache-control": "no-store",
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
    "x-dns-prefetch-control": "off",
}
_PAGES, _PANELS = ({view.__name__: view for view in views} for views in (pages.PAGES, pages.PANELS))


def routes(gateway: Gateway) -> list[BaseRoute]:
    site = _Site(gateway)
    return [
        Mount("/static", StaticFiles(directory=FOLDER / "static")),
        site.route("GET /signin", site.sign_in, public=True),
        site.route("POST /signin", site.sign_in, public=True),
        site.route("POST /signout", site.sign_out),
        site.route("GET /", site.start),
        site.route("GET /agents/{agent}/watch", site.watch),
        site.route("GET /agents/{agent}/image", site.image),
        site.route("GET /agents/{agent}/{name}", site.show),
        site.route("POST /agents/{agent}/send", site.send),
        site.route("POST /agents/{agent}/stop", site.stop),
        site.route("POST /agents/{agent}/approve", site.approve),
        site.route("POST /agents/{agent}/{name}", site.act),
    ]


class _Site:
    def __init__(self, gateway: Gateway) -> None:
        self.gateway = gateway
        self.turns = LiveTurns(gateway)

    def route(self, address: str, handler: Handler, *, public: bool = False) -> Route:
        method, path = address.split()

        async def guarded(request: Request) -> Response:
            csrf = request.state.csrf = signin.csrf_token(self.gateway, request)
            trusted = public or request.state.client == tokens.OWN
            if not (trusted or csrf):
                if method == "POST":
                    raise HTTPException(401, say("You are signed out. Reload the page to sign in."))
                response = _page(request, "signin", 401, expired=False)
            elif trusted or method == "GET" or signin.same(request.headers.get("x-csrf", ""), csrf):
                with spoken_in(chinese=_is_chinese(request)):
                    response = await handler(request)
            else:
                raise HTTPException(403, say("This page is out of date. Reload it and try again."))
            response.headers.update(HEADERS)
            return response

        return Route(path, guarded, methods=[method])

    async def sign_in(self, request: Request) -> Response:
        if request.method == "POST":
            require_token(request)  # as a bearer token, so that wrong guesses are rationed
            return signin.admit(self.gateway, request, Response())
        if signin.is_valid(self.gateway, "link", request.query_params.get("pass", "")):
            return signin.admit(self.gateway, request, await self.start(request))
        if request.state.csrf:
            return await self.start(request)
        return _page(request, "signin", 401, expired="pass" in request.query_params)

    async def sign_out(self, _: Request) -> Response:
        await asyncio.to_thread(signin.sign_out, self.gateway)
        return Response()

    async def start(self, _: Request) -> Response:
        return RedirectResponse(START, 303)

    async def show(self, request: Request) -> Response:
        name, query = request.path_params["name"], dict(request.query_params)
        if name in _PANELS:
            values = await self._call(request, _PANELS[name], query)
            return await asyncio.to_thread(_fragment, request, f"panels:{name}", values)
        key = (request.path_params["agent"], query.get("session"))
        running = {id: turn.stored for id, turn in self.turns.running.items() if turn.key == key}
        try:
            if name not in _PAGES:
                return _page(request, "error", 404, cause="")
            values = await self._call(request, _PAGES[name], query) | {"running": running}
            return await asyncio.to_thread(self._framed, request, name, values)
        except EXPECTED as error:
            return _page(request, "error", 400, cause=self.gateway.cause(error))

    async def act(self, request: Request) -> Response:
        if (name := request.path_params["name"]) not in ACTIONS:
            raise HTTPException(404, say("There is no such action."))
        fields, _ = await self._form(request)
        result = await asyncio.to_thread(
            lambda: ACTIONS[name](Form(self._workspace(request), fields))
        )
        if name in WITH_PANEL:
            return _fragment(request, f"panels:{name}", {"found": result.value, "form": fields})
        chinese = _is_chinese(request)
        shown = (
            render("parts:receipt", chinese, text=r.text, change=r.change, is_undo=r.is_undo)
            for r in result.receipts
        )
        return HTMLResponse("".join(shown))

    async def send(self, request: Request) -> Response:
        fields, uploads = await self._form(request)
        remarks: list[str] = []
        files = [await asyncio.to_thread(messages.from_bytes, *u, remarks.append) for u in uploads]
        session, text = fields.get("session", ""), fields.get("text", "")
        pasted = [part for part in fields.get("pasted", "").split("\x1f") if part]
        turn = self.turns.start(request.path_params["agent"], session, text, files, pasted, remarks)
        return _stream(self.turns.watch(turn, _is_chinese(request)))

    async def watch(self, request: Request) -> Response:
        turn_id, _, start = request.query_params.get("turn", "").partition(":")
        if turn_id not in self.turns.running or not (start.isdecimal() and len(start) < 9):
            return Response(b'{"parts": {}, "done": true}\n', media_type="application/x-ndjson")
        turn = self.turns.running[turn_id]
        return _stream(self.turns.watch(turn, _is_chinese(request), int(start)))

    async def stop(self, request: Request) -> Response:
        fields, _ = await self._form(request)
        self.gateway.cancel(request.path_params["agent"], fields.get("session", ""))
        return Response()

    async def approve(self, request: Request) -> Response:
        fields, _ = await self._form(request)
        verdict: Any = fields.get("verdict")
        question = fields.get("id", "")
        if verdict not in get_args(Verdict) or not self.gateway.decide(question, verdict):
            raise HTTPException(400, say("That question is no longer open."))
        return Response()

    async def image(self, request: Request) -> Response:
        """One that the owner attached."""
        query = request.query_params
        asked, *_ = await self._call(request, pages.messages_of, query)
        for number, file in enumerate(asked.attachments):
            if str(number) == query.get("number") and file.media_type in messages.IMAGE_TYPES:
                return Response(base64.b64decode(file.data), media_type=file.media_type)
        raise HTTPException(404, say("There is no such image."))

    def _workspace(self, request: Request) -> Workspace:
        return self.gateway.home.workspace(request.path_params["agent"])

    def _framed(self, request: Request, name: str, values: pages.Values) -> Response:
        workspace, home = self._workspace(request), self.gateway.home
        badges = {"review": len(proposals.with_status(workspace)), "jobs": len(outbox.inbox(home))}
        frame: pages.Values = {
            "here": name,
            "agent": workspace.name,
            "agents": home.agents(),
            "badges": badges,
        }
        frame["assumed_zone"] = clock.assumed_zone()
        return _page(request, name, 200, query=dict(request.query_params), **frame, **values)

    async def _call(
        self, request: Request, function: Callable[..., Any], given: Mapping[str, str]
    ) -> Any:
        """In a thread, with the workspace and those of the given values that it has names for."""
        _, *wanted = inspect.signature(function).parameters.values()
        if missing := [p.name for p in wanted if p.default is p.empty and p.name not in given]:
            raise HTTPException(400, say("The request lacks {}.", " and ".join(missing)))
        arguments = {p.name: given[p.name] for p in wanted if p.name in given}
        return await asyncio.to_thread(lambda: function(self._workspace(request), **arguments))

    async def _form(self, request: Request) -> tuple[dict[str, str], list[tuple[str, bytes]]]:
        """The fields, with the line ends that were typed, and each file's name and bytes."""
        largest = self.gateway.settings.max_body_mib * 2**20
        async with request.form(max_files=MOST_FILES, max_part_size=largest) as form:
            fields = {k: v.replace("\r\n", "\n") for k, v in form.items() if isinstance(v, str)}
            if "ticked" in fields:  # one for each box
                fields["ticked"] = " ".join(map(str, form.getlist("ticked")))
            files = [file for file in form.getlist("files") if isinstance(file, UploadFile)]
            return fields, [(file.filename, await file.read()) for file in files if file.filename]


def _is_chinese(request: Request) -> bool:
    chosen = request.cookies.get("homarus-language") or request.headers.get("accept-language", "")
    return chosen.lower().startswith("zh")


def _page(request: Request, name: str, status: int, /, **values: Any) -> Response:
    theme, csrf = request.cookies.get("homarus-theme", ""), request.state.csrf
    return HTMLResponse(
        render(name, _is_chinese(request), theme=theme, csrf=csrf, **values), status
    )


def _fragment(request: Request, macro: str, values: pages.Values) -> Response:
    return HTMLResponse(render(macro, _is_chinese(request), **values))


def _stream(lines: AsyncIterator[bytes]) -> Response:
    unbuffered = {"x-accel-buffering": "no"}  # behind nginx
    return StreamingResponse(lines, headers=unbuffered, media_type="application/x-ndjson")
