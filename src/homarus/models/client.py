"""Calling chat models: the choice of endpoint, fallbacks, budgets and typed answers."""

import asyncio
import copy
import dataclasses
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TypeVar

from homarus.errors import HomarusError, log
from homarus.language import say
from homarus.models import embedded, quirks, repairs, servers, usage
from homarus.models.call import ModelCall, Waiting, refusal_key
from homarus.models.providers import configured_name, resolve
from homarus.models.request import (
    DOWN,
    AnswerError,
    CapError,
    Endpoint,
    ModelError,
    OnText,
    Quirk,
    RefusedError,
    Reply,
    Request,
)
from homarus.models.schemas import closed
from homarus.store.home import Workspace
from homarus.store.messages import Message
from homarus.store.settings import ModelSettings
from homarus.text.prompts import prompt
from homarus.text.strings import clip, one_line

T = TypeVar("T")

HARMLESS = "Hello."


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
        self.notify: Callable[[str, bool], None] = lambda text, _: log.warning(text)
        """Is told of a fallback, of an image that was left out and, as passing, of a long wait."""
        self._capped = self._may_fall_back = True
        self._only = ""
        self._told: set[str] = set()
        self._down: set[str] = set()
        self._looked_up: set[str] = set()

    def finishing(self) -> "Models":
        """For calls without which an earlier one is wasted. They count, but no cap stops them."""
        models = copy.copy(self)
        models._capped = False
        return models

    def endpoint(self, *, background: bool = False) -> Endpoint:
        """What is known of the model without downloading or loading it."""
        label = self.label(background=background)
        if label == "local:":
            label += embedded.default_name()
        endpoint = resolve(self.workspace, label)
        return quirks.applied(endpoint, quirks.known(self.workspace.state, endpoint))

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
        """The endpoint, with an embedded model downloaded and running, and Ollama's looked up."""
        if self.label(background=background) == "local:":
            embedded.fetch_default()  # not in a thread, where Ctrl-C could not stop it
        endpoint = self.endpoint(background=background)
        if endpoint.is_ollama and endpoint.label not in self._looked_up:
            self._looked_up.add(endpoint.label)
            with Waiting(endpoint.label, self.notify_once):
                await servers.look_up_ollama(self.workspace.state, endpoint)
            return self.endpoint(background=background)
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
        keys = {refusal_key(self.endpoint(background=cheaper)) for cheaper in (False, True)}
        return sorted(filter(None, map(self.workspace.state.note, keys)))

    def fallbacks(self) -> list[str]:
        return self.workspace.settings(ModelSettings).fallbacks

    def alone(self, label: str = "") -> "Models":
        """For calls about one model, which no other may answer. The default is the same model."""
        models = self.finishing()
        models._only, models._may_fall_back = label, False
        return models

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
        request, own = self._redacted(request), await self.ready(background=background)
        heard = [] if heard is None else heard
        call = ModelCall(self.workspace, purpose, background, self.notify_once, on_text, heard)
        failures: dict[str, ModelError] = {}
        for label in self._in_order(own):
            try:
                if label == own.label:
                    reply = await call.send(own, request)
                else:
                    reply = await self._stand_in(label, own, call, request)
            except ModelError as error:
                is_passed_over = error.is_outage or label != own.label
                if not is_passed_over or call.has_shown_text:
                    raise
                self._down.add(label)
                if error.fault == "silent" and label == own.label and self.fallbacks():
                    quirks.remember(self.workspace.state, own, [Quirk("down")])
                failures[label] = error
                continue
            if reply.stand_in:
                cause = f" {failures[own.label]}" if own.label in failures else ""
                told = say("{} answered in place of {}.", label, own.label)
                self.notify_once(told + cause, told)
            if self.budget:
                self.budget.calls -= 1
                self.budget.tokens -= reply.input_tokens + reply.output_tokens
            return reply
        failures[own.label].args = (" ".join(map(str, failures.values())),)
        raise failures[own.label]

    async def refuses(self, text: str, *, background: bool = False) -> bool:
        """Whether the provider refuses a request that holds this text and little else."""
        schema = {"type": "object", "properties": {"ok": {"type": "boolean"}}, "required": ["ok"]}
        asked = [Message("user", text)]
        request = Request(prompt(__file__, "probe"), asked, (), closed(schema), 20, quick=True)
        try:
            reply = await self.alone().complete(request, "screening", background=background)
        except ModelError as error:
            if error.fault in DOWN and not error.may_be_refusal:
                raise
            return error.may_be_refusal
        return not (reply.message.content or reply.truncated)

    async def blames_text(self, error: ModelError, *, background: bool = False) -> bool:
        """A provider that refuses a harmless word too has some other fault with the request."""
        if error.fault == "filtered" or not error.may_be_refusal:
            return error.fault == "filtered"
        return not await self.refuses(HARMLESS, background=background)

    def notify_once(self, text: str, key: str, is_passing: bool = False) -> None:
        if key not in self._told:
            self._told.add(key)
            self.notify(text, is_passing)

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
        that, the answer is returned all the same. Raises `AnswerError` if neither had the shape,
        and `RefusedError` if the provider will not take this question.
        """
        from homarus.models import answers  # pydantic is slow to load, and most turns ask nothing

        messages = []
        for asked, example in examples:
            messages += [Message("user", asked), Message("assistant", answers.written(example))]
        messages.append(Message("user", question))
        answer: T | None = None
        schema = answers.schema(shape)
        for models in (self, self.finishing()):
            request = Request(instructions, messages, (), schema, max_tokens, quick=True)
            try:
                reply = await models.complete(request, purpose, background=background)
            except ModelError as error:
                # A run such as Dream would stop at this question every time, so it looks closer.
                is_worth_probing = error.is_refusal or self.budget is not None
                if error.is_too_big or (
                    is_worth_probing and await self.blames_text(error, background=background)
                ):
                    raise RefusedError(str(error), error.fault) from None
                raise
            text = reply.message.content
            parsed, problems = answers.parse(shape, text)
            if parsed is not None:
                answer, problems = parsed, list(verify(parsed))
            if not problems:
                break
            messages = [*messages, *answers.retry(text, problems)]
        if answer is None and not text and not await self.refuses(HARMLESS, background=background):
            raise RefusedError(
                say("{} sent an empty reply; try again.", self.label(background=background))
            )
        if answer is None:
            said = clip(one_line(self.workspace.home.redact(text)), 20)
            raise AnswerError(
                say("The model's answer was not the JSON that was asked for: {!r}.", said)
            )
        return answer

    def label(self, *, background: bool = False) -> str:
        """As it is named, whether or not there is such a model."""
        settings = self.workspace.settings(ModelSettings)
        cheaper = settings.background if background or self.background else ""
        label = self._only or cheaper or self.name or configured_name(self.workspace)
        return "local:" if label in ("", "local") else label

    def _redacted(self, request: Request) -> Request:
        """The last guard. A conversation's earlier messages were redacted when they were stored."""
        redact = self.workspace.home.redact
        stored = 0 if request.schema else len(request.messages) - 1
        new = [dataclasses.replace(m, content=redact(m.content)) for m in request.messages[stored:]]
        return dataclasses.replace(
            request, system=redact(request.system), messages=[*request.messages[:stored], *new]
        )

    def _in_order(self, own: Endpoint) -> list[str]:
        """One that has just failed is asked last, so that it is not waited for at every step."""
        labels = dict.fromkeys([own.label, *(self.fallbacks() if self._may_fall_back else ())])
        down = self._down | ({own.label} if own.has("down") else set())
        return sorted(labels, key=down.__contains__)

    async def _stand_in(
        self, label: str, own: Endpoint, call: ModelCall, request: Request
    ) -> Reply:
        try:
            if (other := self.alone(label)).needs_download():
                raise HomarusError(
                    "{} is not downloaded; `homarus doctor --model` fetches it.", label
                )
            endpoint = await other.ready()
        except HomarusError as error:
            raise ModelError(str(error)) from None
        # Its answer would be trusted as a capable model's, which may remove what is known.
        if request.schema and endpoint.small and not own.small:
            raise ModelError(say("{} is too small to judge in its place.", label))
        request = repairs.within(request, endpoint.window * 2 // 3)
        if request.tokens() > endpoint.window:
            raise ModelError(say("The window of {} is too small for this.", label))
        return dataclasses.replace(await call.send(endpoint, request), stand_in=endpoint.label)
