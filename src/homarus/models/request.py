"""What goes to a chat model and what comes back, whatever the provider."""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from homarus.errors import HomarusError
from homarus.language import say
from homarus.store.messages import Message
from homarus.text.strings import clip, one_line, tokens

OnText = Callable[[str], None]
Fault = Literal[
    "passing", "overflow", "tools", "signature", "format", "store", "account", "lasting"
]
"""What could help: waiting, a shorter prompt, or dropping tools, signatures, the schema or the
field `store`. With "account", only the owner can: the key, the credit or the model's name is at
fault."""
_REJECTIONS: dict[Fault, str] = {
    "overflow": r"context.{0,30}(length|size|window)|too (long|many tokens)|token (limit|count)"
    r"|exceeds? max length|range of input length|超长|超过.{0,6}长度",
    "signature": r"signature|encrypted.content",
    "tools": r"not support.{0,20}(tool|function)|(tool|function).{0,40}not (support|enabled)"
    r"|support tool use|tool.choice requires|tools param requires",
    "format": r"response_format|json_schema|structured output",
    "store": r"\bstore\b",
}


@dataclass(frozen=True)
class Provider:
    base_url: str
    key_variable: str = ""
    suggested: str = ""
    protocol: Literal["chat", "responses", "anthropic", "gemini"] = "chat"
    window: int = 128_000
    json: Literal["json_schema", "json_object"] = "json_object"
    reasoning_field: str = ""
    """Required on every message with tool calls, even when it is empty."""


@dataclass(frozen=True)
class Endpoint:
    label: str
    """`provider:name`."""
    provider: Provider
    base_url: str
    window: int
    tools: bool
    api_key: str = field(default="", repr=False)
    small: bool = False
    """Too weak for long instructions: it is asked one short question at a time."""
    may_keep: bool = False
    """Whether the owner lets the provider keep requests."""

    @property
    def name(self) -> str:
        return self.label.partition(":")[2]

    @property
    def embedded(self) -> bool:
        return self.label.startswith("local:")


@dataclass(frozen=True)
class ToolSpec:
    name: str
    description: str
    parameters: dict[str, Any]

    def tokens(self) -> int:
        return tokens(self.name + self.description + json.dumps(self.parameters)) + 16


@dataclass(frozen=True)
class Request:
    system: str
    messages: Sequence[Message]
    tools: Sequence[ToolSpec] = ()
    schema: dict[str, Any] | None = None
    """Enforced where the provider can. The prompt must describe it too."""
    max_tokens: int = 0
    """Sent to small models only, which ramble. Others may need the room to reason."""

    def tokens(self) -> int:
        parts = [*(m.tokens() for m in self.messages), *(tool.tokens() for tool in self.tools)]
        return tokens(self.system) + sum(parts)


@dataclass(frozen=True)
class Reply:
    message: Message
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    truncated: bool = False
    served_by: str = ""
    """The model's name as the server gives it."""


class ChatStack(Protocol):
    """A way of speaking to providers. The modules `chat_completions` and `vendors` each are one."""

    async def complete(self, endpoint: Endpoint, request: Request, on_text: OnText) -> Reply:
        """One attempt, with its text passed on as it arrives. Raises `ModelError`."""


class ModelError(HomarusError):
    def __init__(self, message: str, fault: Fault = "lasting", retry_after: float = 0) -> None:
        super().__init__(message)
        self.fault = fault
        self.retry_after = retry_after


class AnswerError(ModelError):
    """The model answered, but not with what was asked for."""


class CapError(ModelError):
    """A limit on background calls or tokens is spent. The work waits; it has not failed."""


def unreachable(model: str, url: str, cause: object) -> ModelError:
    return ModelError(
        say(
            "Cannot reach {} at {} ({}); check the address and that the server is running.",
            model,
            url,
            one_line(str(cause)) or type(cause).__name__,
        ),
        "passing",
    )


def refused(model: str, status: int, detail: str, retry_after: float = 0) -> ModelError:
    """The error for an HTTP status. Those retried are the ones that the vendors' clients retry."""
    detail = clip(one_line(detail), 75).rstrip(".")
    if status in (401, 403):
        return ModelError(
            say(
                "The API key was refused by {} (HTTP {}); set a valid one as HOMARUS_API_KEY "
                "or in the home's .env.",
                model,
                status,
            ),
            "account",
        )
    fault: Fault = "account" if status in (402, 404) else "lasting"
    if status in (408, 409, 429) or status >= 500:
        fault = "account" if re.search("insufficient.quota|balance|余额", detail) else "passing"
    if status != 429:
        known = (kind for kind, words in _REJECTIONS.items() if re.search(words, detail, re.I))
        fault = "overflow" if status == 413 else next(known, fault)
    advice = say("; check the model's name and address") if status == 404 else ""
    if "data policy" in detail:
        advice = say("; its providers keep requests, which model.allow_retention = true permits")
    return ModelError(
        say("{} answered HTTP {}: {}{}.", model, status, detail, advice), fault, retry_after
    )
