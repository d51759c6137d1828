"""The routes. Pages are at `/agents/NAME/PAGE`, so that every link between them is relative."""

import asyncio
import base64
import inspect
import math
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from typing import Any, get_args

from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import (
    FileResponse,
    HTMLResponse,
    JSONResponse,
    RedirectResponse,
    Response,
    StreamingResponse,
)
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles

from homarus import commands
from homarus.agent.events import Verdict
from homarus.errors import EXPECTED, HomarusError
from homarus.gateway.core import Gateway
from homarus.gateway.protection import asks_for_chinese
from homarus.language import say, spoken_in
from homarus.models import downloads
from homarus.store import clock, messages, tokens
from homarus.store.home import DEFAULT_AGENT, Workspace
from homarus.web import chat, importing, pages, rule, settings, signin
from homarus.web.actions import ACTIONS, WITH_PANEL, Form
from homarus.web.markup import FOLDER, STATIC, render
from homarus.web.news import News
from homarus.web.tasks import LongTasks
from homarus.web.turns import LiveTurns

View = Callable[..., pages.Values]
"""Its keyword-only arguments, `live` and `tasks`, are the site's. The others are the query's."""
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


def _by_name(*views: View) -> dict[str, View]:
    return {view.__name__.rstrip("_"): view for view in views}


MENU = _by_name(
    chat.chat, pages.files, pages.memory, pages.lessons, pages.review, pages.growth, pages.history,
    pages.skills, pages.jobs, importing.import_, pages.health, settings.settings,
)  # fmt: skip
PAGES = MENU | _by_name(pages.file, rule.rule, settings.start)
PANELS = _by_name(
    pages.entry, pages.change, pages.diff, pages.skill, pages.job, chat.used, chat.attached,
    settings.own_file,
)  # fmt: skip
"""Parts of a page that load when they are opened. Each is a macro in `panels.html`."""
_FILED_UNDER = {"file": "files", "rule": "lessons", "start": "chat"}


def routes(gateway: Gateway) -> list[BaseRoute]:
    site = _Site(gateway)
    return [
        Mount(STATIC, StaticFiles(directory=FOLDER / "static")),
        site.route("GET /signin", site.sign_in, public=True),
        site.route("POST /signin", site.sign_in, public=True),
        site.route("POST /signout", site.sign_out),
        site.route("GET /", site.start),
        site.route("GET /agents/{agent}/watch", site.watch),
        site.route("GET /agents/{agent}/news", site.tell_news),
        site.route("GET /agents/{agent}/image", site.image),
        site.route("GET /agents/{agent}/download", site.download),
        site.route("GET /agents/{agent}/{name}", site.show),
        site.route("POST /agents/{agent}/send", site.send),
        site.route("POST /agents/{agent}/upload", site.upload),
        site.route("POST /agents/{agent}/stop", site.stop),
        site.route("POST /agents/{agent}/approve", site.approve),
        site.route("POST /agents/{agent}/{name}", site.act),
    ]


class _Site:
    def __init__(self, gateway: Gateway) -> None:
        self.gateway = gateway
        self.live, self.tasks = LiveTurns(gateway), LongTasks(gateway)
        self.news = News(self.live, self.tasks)
        importing.discard_uploads(gateway.home)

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
                with spoken_in(chinese=asks_for_chinese(request)):
                    response = await handler(request)
            else:
                raise HTTPException(403, say("This page is out of date. Reload it and try again."))
            response.headers.update(HEADERS)
            return response

        return Route(path, guarded, methods=[method])

    async def sign_in(self, request: Request) -> Response:
        if request.method == "POST":
            # It comes as a bearer token, so that wrong guesses are rationed.
            if request.state.client is None:
                raise HTTPException(401, say("That token is wrong."))
            if request.state.client != tokens.OWN:
                raise HTTPException(403, say("That is an API client's token, and opens no page."))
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
        if name in PANELS:
            values = await self._call(request, PANELS[name], query)
            return await asyncio.to_thread(_fragment, request, f"panels:{name}", values)
        if name not in PAGES:
            return _page(request, "lost", 404, cause="")
        try:
            # First, so that whatever happens while the page is built makes it out of date.
            frame = await asyncio.to_thread(self._frame, request, name)
        except EXPECTED as error:
            return _page(request, "lost", 400, cause=self.gateway.cause(error))
        try:
            values, status = await self._call(request, PAGES[name], query), 200
        except EXPECTED as error:
            name, values, status = "error", {"cause": self.gateway.cause(error)}, 400
        if values.get("needs_model") and not query:
            return RedirectResponse("start", 303)
        return await asyncio.to_thread(_page, request, name, status, **frame | values)

    async def act(self, request: Request) -> Response:
        if (name := request.path_params["name"]) not in ACTIONS:
            raise HTTPException(404, say("There is no such action."))
        fields, _ = await self._form(request)
        done = await asyncio.to_thread(
            lambda: ACTIONS[name](Form(self._workspace(request), fields, self.tasks))
        )
        result = await done if inspect.isawaitable(done) else done
        if name in WITH_PANEL:
            return _fragment(request, f"panels:{name}", {"found": result.value, "form": fields})
        return _fragment(request, "parts:done", {"result": result})

    async def tell_news(self, request: Request) -> Response:
        since, page = (request.query_params.get(name, "") for name in ("since", "page"))
        moment = float(since) if re.fullmatch(r"\d{1,12}(\.\d{1,12})?", since) else math.inf

        def told() -> Response:
            news, chinese = (
                self.news.since(self._workspace(request), moment, page),
                asks_for_chinese(request),
            )
            items = [
                {"key": item.key, "kind": item.kind, "address": item.address}
                | {"html": render("parts:news", chinese, item=item)}
                for item in news["items"]
            ]
            return JSONResponse(
                news | {"items": items, "questions": [q.key for q in news["questions"]]}
            )

        return await asyncio.to_thread(told)

    async def send(self, request: Request) -> Response:
        fields, uploads = await self._form(request)
        notices: list[str] = []
        files = [await asyncio.to_thread(messages.from_bytes, *u, notices.append) for u in uploads]
        workspace = self._workspace(request)
        key = (workspace.name, fields.get("session", ""))
        self.live.start(key, *chat.message_to_send(workspace, fields, files, self.live), notices)
        return _stream(self.live.watch(key, asks_for_chinese(request)))

    async def watch(self, request: Request) -> Response:
        key = (request.path_params["agent"], request.query_params.get("session", ""))
        return _stream(self.live.watch(key, asks_for_chinese(request)))

    async def upload(self, request: Request) -> Response:
        given, piece = dict(request.query_params), await request.body()
        await asyncio.to_thread(
            importing.receive, self._workspace(request), given, piece, self.tasks
        )
        return Response()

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
        file = (await self._call(request, chat.attached, request.query_params))["file"]
        if file.media_type not in messages.IMAGE_TYPES:
            raise HTTPException(404, say("There is no such image."))
        return Response(base64.b64decode(file.data), media_type=file.media_type)

    async def download(self, request: Request) -> Response:
        """Never with a type that a browser would run. An image can also be embedded."""
        file = await self._call(request, commands.files.find, request.query_params)
        media_type = file.image_type or "application/octet-stream"
        return FileResponse(file.path, media_type=media_type, filename=file.path.name)

    def _workspace(self, request: Request) -> Workspace:
        return self.gateway.home.workspace(request.path_params["agent"])

    def _frame(self, request: Request, name: str) -> pages.Values:
        workspace, assumed = self._workspace(request), clock.assumed_zone()
        return {
            "page_name": name,
            "here": _FILED_UNDER.get(name, name),
            "menu": [*MENU],
            "agent": workspace.name,
            "agents": workspace.home.agents(),
            "news": self.news.since(workspace, math.inf, name),
            "downloads": [*downloads.under_way.copy().values()],
            "assumed_zone": assumed,
            "zone": assumed or clock.named_zone(),
            "query": dict(request.query_params),
        }

    async def _call(
        self, request: Request, function: Callable[..., Any], given: Mapping[str, str]
    ) -> Any:
        """In a thread, with the workspace and those of the given values that it has names for."""
        _, *wanted = inspect.signature(function).parameters.values()
        offered = {**given, "live": self.live, "tasks": self.tasks}
        if missing := [p.name for p in wanted if p.default is p.empty and p.name not in offered]:
            raise HomarusError("The request lacks {}.", ", ".join(missing))
        arguments = {p.name: offered[p.name] for p in wanted if p.name in offered}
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


def _page(request: Request, name: str, status: int, /, **values: Any) -> Response:
    theme, csrf = request.cookies.get("homarus-theme", ""), request.state.csrf
    return HTMLResponse(
        render(name, asks_for_chinese(request), theme=theme, csrf=csrf, **values), status
    )


def _fragment(request: Request, macro: str, values: pages.Values) -> Response:
    return HTMLResponse(render(macro, asks_for_chinese(request), **values))


def _stream(lines: AsyncIterator[bytes]) -> Response:
    unbuffered = {"x-accel-buffering": "no"}  # behind nginx
    return StreamingResponse(lines, headers=unbuffered, media_type="application/x-ndjson")
