"""Calling chat models: the choice of endpoint, retries, repairs, budgets and the usage log."""

import asyncio
import copy
import dataclasses
import random
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TypeVar

from homarus.errors import HomarusError
from homarus.language import say
from homarus.models import embedded, usage
from homarus.models.providers import COMPATIBLE, configured_name, resolve, served_by_key
from homarus.models.request import (
    AnswerError,
    CapError,
    ChatStack,
    Endpoint,
    ModelError,
    OnText,
    Reply,
    Request,
)
from homarus.store.home import Workspace
from homarus.store.messages import Message
from homarus.store.settings import ModelSettings
from homarus.text.strings import clip, digest, one_line

T = TypeVar("T")

RETRY_DELAYS = (0.5, 1.0, 2.0)
LONGEST_WAIT = 60


@dataclasses.dataclass
class Budget:
    """What one run, such as a Dream, may still spend."""

    calls: int
    tokens: int


class Models:
    """An agent's chat model, and its background model if it has one. Cheap to make."""

    def __init__(
        self,
        workspace: Workspace,
        name: str = "",
        budget: Budget | None = None,
        *,
        background: bool = False,
    ) -> None:
        self.workspace = workspace
        self.name = name
        """Overrides the configured model."""
        self.budget = budget
        self.background = background
        """Makes every call a background call."""
        self._capped = True

    def finishing(self) -> "Models":
        """For calls without which an earlier one is wasted. They count, but no cap stops them."""
        models = copy.copy(self)
        models._capped = False
        return models

    def endpoint(self, *, background: bool = False) -> Endpoint:
        """What is known of the model without downloading or loading it."""
        label = self._label(background)
        if label == "local:":
            label += embedded.default_name()
        endpoint = resolve(self.workspace, label)
        note = self.workspace.state.note
        return dataclasses.replace(
            endpoint,
            tools=endpoint.tools and not note(_key("no-tools", endpoint)),
            may_keep=endpoint.may_keep or bool(note(_key("no-store-field", endpoint))),
            window=int(note(_key("window", endpoint)) or endpoint.window),
        )

    def at_hand(self) -> bool:
        """Whether a background call can be tried without a download."""
        try:
            endpoint = self.endpoint(background=True)
        except HomarusError:
            return False
        return not endpoint.embedded or embedded.is_downloaded(endpoint.name)

    def is_capable(self) -> bool:
        """Whether background calls would reach a model that is more than a small one."""
        return self.at_hand() and not self.endpoint(background=True).small

    async def ready(self, *, background: bool = False) -> Endpoint:
        """The endpoint, with an embedded model downloaded and running."""
        if self._label(background) == "local:":
            embedded.fetch_default()  # not in a thread, where Ctrl-C could not stop it
        endpoint = self.endpoint(background=background)
        if not endpoint.embedded:
            return endpoint
        embedded.fetch(endpoint.name)
        return await asyncio.to_thread(embedded.start, endpoint)

    def needs_download(self, *, background: bool = False) -> bool:
        try:
            endpoint = self.endpoint(background=background)
        except HomarusError:  # the turn says so itself, once it has stored its message
            return False
        return endpoint.embedded and not embedded.is_downloaded(endpoint.name)

    async def download(self, *, background: bool = False) -> None:
        """Fetch an embedded model off the event loop, which `ready` would block for minutes."""
        if self.needs_download(background=background):
            with suppress(HomarusError):
                await asyncio.to_thread(lambda: asyncio.run(self.ready(background=background)))

    def refusals(self) -> list[str]:
        """Why the chat and background models last refused, where only the owner can help."""
        endpoints = {self.endpoint(), self.endpoint(background=True)}
        return sorted(filter(None, (self.workspace.state.note(_refusal_key(e)) for e in endpoints)))

    def shrink_window(self, prompt_tokens: int) -> None:
        """Remember that a prompt of this size was refused as too long."""
        endpoint = resolve(self.workspace, self.endpoint().label)
        smaller = max(min(prompt_tokens, endpoint.window * 3 // 4), 2048)
        self.workspace.state.set_note(_key("window", endpoint), str(smaller))

    async def complete(
        self,
        request: Request,
        purpose: str,
        *,
        background: bool = False,
        on_text: OnText | None = None,
        heard: list[str] | None = None,
    ) -> Reply:
        """Raises `ModelError`. A background call uses the cheaper model and counts to the cap.

        `heard` collects the text as it arrives, so that the caller has it if the call is cut short.
        """
        if self._capped and self.budget and min(self.budget.calls, self.budget.tokens) <= 0:
            raise CapError(say("This run has reached its limit of model calls or tokens."))
        background = background or self.background
        if background and self._capped:
            usage.check_cap(self.workspace)
        endpoint = await self.ready(background=background)
        request = self._redacted(request if endpoint.tools else _without_tools(request))
        heard = [] if heard is None else heard
        from_earlier_tries = 0

        def show(text: str) -> None:
            nonlocal from_earlier_tries
            del heard[:from_earlier_tries]
            from_earlier_tries = 0
            heard.append(text)
            if on_text:
                on_text(text)

        delays = list(RETRY_DELAYS)
        while True:
            from_earlier_tries = len(heard)
            try:
                reply = await _stack_for(endpoint).complete(endpoint, request, show)
            except ModelError as error:
                usage.record(self.workspace, purpose, background, endpoint.label, None)
                error.args = (self.workspace.home.redact(str(error)),)
                if error.fault == "account":
                    self.workspace.state.set_note(_refusal_key(endpoint), str(error))
                if on_text and heard:
                    raise
                if error.fault == "passing" and delays and error.retry_after <= LONGEST_WAIT:
                    await asyncio.sleep(error.retry_after or delays[0] * random.uniform(0.75, 1))
                    del delays[0]
                elif (
                    error.fault == "store"
                    and endpoint.provider is COMPATIBLE
                    and not endpoint.may_keep
                ):
                    self.workspace.state.set_note(_key("no-store-field", endpoint), "yes")
                    endpoint = dataclasses.replace(endpoint, may_keep=True)
                elif (repaired := self._repaired(endpoint, request, error)) != request:
                    request = repaired
                else:
                    raise
                continue
            reply = dataclasses.replace(
                reply,
                input_tokens=reply.input_tokens or request.tokens(),
                output_tokens=reply.output_tokens or reply.message.tokens(),
            )
            usage.record(self.workspace, purpose, background, endpoint.label, reply)
            if self.workspace.state.note(refusal := _refusal_key(endpoint)):
                self.workspace.state.set_note(refusal, "")
            if endpoint.provider is COMPATIBLE:
                key = served_by_key(endpoint.label, endpoint.base_url)
                self.workspace.state.set_note(key, reply.served_by.rpartition("/")[2])
            if self.budget:
                self.budget.calls -= 1
                self.budget.tokens -= reply.input_tokens + reply.output_tokens
            return reply

    async def ask(
        self,
        purpose: str,
        instructions: str,
        question: str,
        shape: type[T],
        *,
        examples: Sequence[tuple[str, T]] = (),
        verify: Callable[[T], Sequence[str]] = lambda _: (),
        max_tokens: int = 400,
        background: bool = True,
    ) -> T:
        """An answer of this dataclass's shape, with one retry that says what was wrong.

        `verify` lists what is wrong with an answer that has the shape. If the retry does not mend
        that, the answer is returned all the same. Raises `AnswerError` if neither had the shape.
        """
        from homarus.models import answers  # pydantic is slow to load, and most turns ask nothing

        messages = []
        for asked, example in examples:
            messages += [Message("user", asked), Message("assistant", answers.written(example))]
        messages.append(Message("user", question))
        answer: T | None = None
        for models in (self, self.finishing()):
            request = Request(instructions, messages, (), answers.schema(shape), max_tokens)
            text = (await models.complete(request, purpose, background=background)).message.content
            parsed, problems = answers.parse(shape, text)
            if parsed is not None:
                answer, problems = parsed, list(verify(parsed))
            if not problems:
                break
            messages = [*messages, *answers.retry(text, problems)]
        if answer is None:
            said = clip(one_line(self.workspace.home.redact(text)), 20)
            raise AnswerError(
                say("The model's answer was not the JSON that was asked for: {!r}.", said)
            )
        return answer

    def _label(self, background: bool) -> str:
        settings = self.workspace.settings(ModelSettings)
        cheaper = settings.background if background or self.background else ""
        label = cheaper or self.name or configured_name(self.workspace)
        return "local:" if label in ("", "local") else label

    def _redacted(self, request: Request) -> Request:
        """The last guard. A conversation's earlier messages were redacted when they were stored."""
        redact = self.workspace.home.redact
        stored = 0 if request.schema else len(request.messages) - 1
        new = [dataclasses.replace(m, content=redact(m.content)) for m in request.messages[stored:]]
        return dataclasses.replace(
            request, system=redact(request.system), messages=[*request.messages[:stored], *new]
        )

    def _repaired(self, endpoint: Endpoint, request: Request, error: ModelError) -> Request:
        """The request without what the provider refused; the same request if nothing helps."""
        if error.fault == "tools" and request.tools:
            self.workspace.state.set_note(_key("no-tools", endpoint), "yes")
            return _without_tools(request)
        if error.fault == "signature":
            plain = [dataclasses.replace(message, native={}) for message in request.messages]
            return dataclasses.replace(request, messages=plain)
        return dataclasses.replace(request, schema=None) if error.fault == "format" else request


def _stack_for(endpoint: Endpoint) -> ChatStack:
    """Each is loaded only when it is needed: pydantic-ai takes longer to import than a turn."""
    if endpoint.provider.protocol == "chat":
        from homarus.models import chat_completions

        return chat_completions
    from homarus.models import vendors

    return vendors


def _without_tools(request: Request) -> Request:
    """Earlier tool calls, made with another model, would be refused too."""
    spoken = (m for m in request.messages if m.role != "tool" and (m.content or m.attachments))
    messages = [
        dataclasses.replace(m, tool_calls=(), native={}) if m.tool_calls else m for m in spoken
    ]
    return dataclasses.replace(request, tools=(), messages=messages)


def _refusal_key(endpoint: Endpoint) -> str:
    return f"refused:{endpoint.label}:{endpoint.base_url}:{digest(endpoint.api_key)[:8]}"


def _key(what: str, endpoint: Endpoint) -> str:
    """What was found out about a model holds until its address or its window is changed."""
    return f"{what}:{endpoint.label}:{endpoint.base_url}:{endpoint.window}"
