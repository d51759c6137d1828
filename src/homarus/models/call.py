"""One call to one model: its retries, its repairs, and what is noted of it."""

import asyncio
import random
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

from homarus.language import say
from homarus.models import quirks, repairs, usage
from homarus.models.attempt import attempt
from homarus.models.providers import COMPATIBLE, note_key
from homarus.models.request import Endpoint, ModelError, OnText, Quirk, Reply, Request
from homarus.store.home import Workspace
from homarus.text.strings import digest

RETRY_DELAYS = (0.5, 1.0, 2.0)
LONGEST_WAIT = 60
NOTICE_SECONDS = 15

NotifyOnce = Callable[[str, str, bool], None]
"""Takes a notice, a key by which it is not given twice, and whether it matters only for now."""


class Waiting:
    """Says so if the model sends nothing for a while, be it slow or being retried."""

    def __init__(self, model: str, notify: NotifyOnce) -> None:
        self._model, self._notify = model, notify
        self._loop = asyncio.get_running_loop()

    def __enter__(self) -> Self:
        self._timer = self._loop.call_later(NOTICE_SECONDS, self._tell)
        return self

    def __exit__(self, *_: object) -> None:
        self._timer.cancel()

    def heard(self) -> None:
        self._timer.cancel()
        self.__enter__()

    def _tell(self) -> None:
        text = say(
            "{} has sent nothing for {} seconds. Still waiting.", self._model, NOTICE_SECONDS
        )
        self._notify(text, f"waiting {self._model}", True)


@dataclass
class ModelCall:
    workspace: Workspace
    purpose: str
    background: bool
    notify: NotifyOnce
    on_text: OnText | None
    heard: list[str]
    """The text of the latest try that gave any."""

    @property
    def has_shown_text(self) -> bool:
        """Then another try would show a second reply after half of the first."""
        return bool(self.on_text and self.heard)

    async def send(self, endpoint: Endpoint, request: Request) -> Reply:
        """Raises `ModelError`. A guess at what was refused is kept only if the call then works."""
        named, last = set[Quirk](), set[Quirk]()
        unexplained: ModelError | None = None
        with Waiting(endpoint.label, self.notify) as waiting:
            delays = list(RETRY_DELAYS)
            while True:
                sent = repairs.fitted(endpoint, request)
                try:
                    reply = await self._patiently(endpoint, sent, waiting, delays)
                except ModelError as error:
                    last = repairs.next_guess(endpoint, sent, error)
                    if self.has_shown_text or not last:
                        raise
                    # A blind guess that did not help says nothing. One that the error named does.
                    named |= set() if error.fault in repairs.VAGUE else last
                    unexplained = error if error.fault == "rejected" else unexplained
                else:
                    if self.has_shown_text or not _is_starved(endpoint, sent, reply):
                        break
                    named, last = named | last, {quirks.of_limit(sent)}
                endpoint = quirks.applied(endpoint, last)
        if unexplained and request.schema and "{" not in reply.message.content:
            raise unexplained  # going without the schema has only hidden the cause
        if reply.message.content or reply.message.tool_calls:
            quirks.remember(self.workspace.state, endpoint, (named | last) - {Quirk("signature")})
        self._mention_missing_images(endpoint, request)
        return reply

    async def _patiently(
        self, endpoint: Endpoint, request: Request, waiting: Waiting, delays: list[float]
    ) -> Reply:
        """Uses up `delays` on failures that may pass."""
        while True:
            try:
                return await self._try(endpoint, request, waiting)
            except ModelError as error:
                may_pass = error.fault == "passing" and error.retry_after <= LONGEST_WAIT
                if self.has_shown_text or not (may_pass and delays):
                    raise
                usual = delays.pop(0) * random.uniform(0.75, 1)
                await asyncio.sleep(error.retry_after or usual)

    async def _try(self, endpoint: Endpoint, request: Request, waiting: Waiting) -> Reply:
        from_earlier_tries = len(self.heard)

        def show(text: str) -> None:
            nonlocal from_earlier_tries
            waiting.heard()
            if text:
                del self.heard[:from_earlier_tries]
                from_earlier_tries = 0
                self.heard.append(text)
                if self.on_text:
                    self.on_text(text)

        try:
            reply = await attempt(self.workspace, endpoint, request, show)
        except ModelError as error:
            error.args = (self.workspace.home.redact(str(error)),)
            self._note_failure(endpoint, request, error)
            raise
        reply = replace(
            reply,
            input_tokens=reply.input_tokens or request.tokens(),
            output_tokens=reply.output_tokens or reply.message.tokens(),
        )
        self._note_reply(endpoint, reply)
        return reply

    def _mention_missing_images(self, endpoint: Endpoint, request: Request) -> None:
        for image in repairs.images(request.messages[request.settled :]):
            if quirks.of_image(image.data) in endpoint.quirks:
                told = say(
                    "{} did not take {}, and answers without it.", endpoint.label, image.name
                )
                self.notify(told, told, False)

    def _note_failure(self, endpoint: Endpoint, request: Request, error: ModelError) -> None:
        state = self.workspace.state
        usage.record(self.workspace, self.purpose, self.background, endpoint.label, None)
        if error.fault == "account":
            state.set_note(refusal_key(endpoint), str(error))
        # An image may take many more tokens than it is counted as.
        if error.fault == "overflow" and not repairs.images(request.messages):
            window = quirks.smaller_window(endpoint.window, request.tokens())
            quirks.remember(
                state, endpoint, [Quirk("window", str(min(window, error.window or window)))]
            )

    def _note_reply(self, endpoint: Endpoint, reply: Reply) -> None:
        state = self.workspace.state
        usage.record(self.workspace, self.purpose, self.background, endpoint.label, reply)
        if state.note(refusal := refusal_key(endpoint)):
            state.set_note(refusal, "")
        if endpoint.has("down"):
            quirks.forget(state, endpoint.label, "down")
        if endpoint.provider is COMPATIBLE and not endpoint.is_ollama:
            key = note_key("served-by", endpoint.label, endpoint.base_url)
            state.set_note(key, reply.served_by.rpartition("/")[2])


def refusal_key(endpoint: Endpoint) -> str:
    return f"refused:{endpoint.label}:{endpoint.base_url}:{digest(endpoint.api_key)[:8]}"


def _is_starved(endpoint: Endpoint, request: Request, reply: Reply) -> bool:
    """A small model is given a limit, and one that cannot stop thinking may spend it on that."""
    if not endpoint.small or endpoint.embedded or quirks.of_limit(request) in endpoint.quirks:
        return False
    is_empty = not (reply.message.content.strip() or reply.message.tool_calls)
    return is_empty or (reply.truncated and reply.reasoned)
