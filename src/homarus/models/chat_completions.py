"""The Chat Completions protocol, which most providers and the embedded model speak.

Spoken directly, because a client library takes longer to import than a whole turn takes, and
drops the fields that it does not know. Providers want those back: reasoning and signatures.
"""

import json
from collections.abc import AsyncIterator
from typing import Any

import httpx2

from homarus.language import say
from homarus.models.providers import COMPATIBLE
from homarus.models.request import (
    Endpoint,
    ModelError,
    OnText,
    Reply,
    Request,
    refused,
    unreachable,
)
from homarus.store.disk import parse_record
from homarus.store.messages import Message, ToolCall
from homarus.store.names import new_id

REASONING_FIELDS = ("reasoning_content", "reasoning", "reasoning_details", "extra_content")
TIMEOUT = httpx2.Timeout(600, connect=10)


def body(endpoint: Endpoint, request: Request) -> dict[str, Any]:
    messages = [{"role": "system", "content": request.system}] if request.system else []
    payload: dict[str, Any] = {
        "model": endpoint.name,
        "messages": [*messages, *(_message(endpoint, m) for m in request.messages)],
        "stream": True,
        "stream_options": {"include_usage": True},
    }
    if request.tools:
        payload["tools"] = [{"type": "function", "function": vars(t)} for t in request.tools]
    if request.schema:
        payload["response_format"] = {"type": endpoint.provider.json}
        if endpoint.provider.json == "json_schema":
            payload["response_format"]["json_schema"] = {"name": "answer", "schema": request.schema}
    if endpoint.small or endpoint.embedded:  # llama.cpp would write until its window is full
        longest = 1024 if endpoint.small else min(endpoint.window // 4, 8192)
        payload["temperature"] = 0 if request.schema else 0.3
        payload["max_tokens"] = request.max_tokens or longest
    if endpoint.label.startswith("openrouter:anthropic/"):  # the others cache unasked
        payload["cache_control"] = {"type": "ephemeral"}
    host = httpx2.URL(endpoint.base_url).host
    if endpoint.may_keep:
        return payload
    if endpoint.label.startswith("openrouter:") or host == "openrouter.ai":
        return payload | {"provider": {"data_collection": "deny"}}
    return payload | {"store": False} if endpoint.provider is COMPATIBLE else payload


async def complete(endpoint: Endpoint, request: Request, on_text: OnText) -> Reply:
    secure = endpoint.base_url.startswith("https:")
    local = httpx2.URL(endpoint.base_url).host in ("127.0.0.1", "localhost", "::1")
    headers = {"content-type": "application/json"}
    if endpoint.api_key:
        headers["authorization"] = f"Bearer {endpoint.api_key}"
    content = json.dumps(body(endpoint, request), ensure_ascii=False, separators=(",", ":"))
    assembly = _Assembly(endpoint, on_text)
    try:
        async with (
            httpx2.AsyncClient(timeout=TIMEOUT, verify=secure, trust_env=not local) as client,
            client.stream(
                "POST",
                f"{endpoint.base_url}/chat/completions",
                headers=headers,
                content=content.encode("utf-8", "replace"),
            ) as response,
        ):
            async for chunk in _chunks(endpoint, response):
                assembly.add(chunk)
    except httpx2.HTTPError as error:
        raise unreachable(endpoint.label, endpoint.base_url, error) from None
    except (AttributeError, KeyError, TypeError) as error:
        raise _not_the_protocol(endpoint) from error
    return assembly.reply()


def _message(endpoint: Endpoint, message: Message) -> dict[str, Any]:
    sent: dict[str, Any] = {"role": message.role, "content": message.with_attached_text()}
    if images := [attachment for attachment in message.attachments if attachment.data]:
        urls = (f"data:{image.media_type};base64,{image.data}" for image in images)
        parts = ({"type": "image_url", "image_url": {"url": url}} for url in urls)
        sent["content"] = [{"type": "text", "text": sent["content"]}, *parts]
    if message.role == "tool":
        sent["tool_call_id"] = message.tool_call_id
    native = message.native if message.native.get("model") == endpoint.label else {}
    if message.tool_calls:
        if endpoint.provider.reasoning_field:
            sent[endpoint.provider.reasoning_field] = ""
        sent["tool_calls"] = [
            {
                "id": call.id,
                "type": "function",
                # Servers parse the history's arguments, so broken ones would fail every request.
                "function": {
                    "name": call.name,
                    "arguments": call.arguments if parse_record(call.arguments) else "{}",
                },
                **native.get("calls", {}).get(call.id, {}),
            }
            for call in message.tool_calls
        ]
    sent.update(native.get("fields", {}))
    return sent


async def _chunks(endpoint: Endpoint, response: httpx2.Response) -> AsyncIterator[dict[str, Any]]:
    if response.is_success and "event-stream" in response.headers.get("content-type", ""):
        async for event in httpx2.EventSource(response):
            if event.data == "[DONE]":
                yield {"choices": [{"finish_reason": "done"}]}
            elif chunk := parse_record(event.data):
                yield chunk
        return
    whole = parse_record(await response.aread())
    if not response.is_success:
        wait = response.headers.get("retry-after", "")
        detail = _error_text(whole) if whole else response.text
        raise refused(
            endpoint.label, response.status_code, detail, int(wait) if wait.isdigit() else 0
        )
    if not whole or not whole.keys() & {"choices", "error"}:
        raise _not_the_protocol(endpoint)
    yield whole
    yield {"choices": [{"finish_reason": "done"}]}


def _error_text(answer: dict[str, Any]) -> str:
    error = answer.get("error", answer)
    if isinstance(error, dict) and error.get("message"):
        return " ".join(str(error[key]) for key in ("code", "message") if error.get(key))
    return str(error)


def _not_the_protocol(endpoint: Endpoint) -> ModelError:
    return ModelError(
        say(
            "{} did not answer as an OpenAI-compatible server; check the base URL, which "
            "usually ends in /v1.",
            endpoint.base_url,
        )
    )


class _Assembly:
    """One reply, put together from its chunks."""

    def __init__(self, endpoint: Endpoint, on_text: OnText) -> None:
        self.endpoint = endpoint
        self.on_text = on_text
        self.text: list[str] = []
        self.fields: dict[str, Any] = {}
        self.calls: list[dict[str, Any]] = []
        self.usage: dict[str, Any] = {}
        self.finish = self.served_by = ""

    def add(self, chunk: dict[str, Any]) -> None:
        if chunk.get("error"):
            raise refused(self.endpoint.label, 200, _error_text(chunk))
        self.usage = chunk.get("usage") or self.usage
        self.served_by = str(chunk.get("model") or self.served_by)
        for choice in (chunk.get("choices") or ())[:1]:
            self.finish = self.finish or choice.get("finish_reason") or ""
            delta = choice.get("delta") or choice.get("message") or {}
            if text := delta.get("content") or delta.get("refusal"):
                self.text.append(text)
                self.on_text(text)
            for name in REASONING_FIELDS:
                if (part := delta.get(name)) is not None:
                    self.fields[name] = _joined(self.fields.get(name), part)
            for part in delta.get("tool_calls") or ():
                self._add_call(part)

    def _add_call(self, part: dict[str, Any]) -> None:
        # Gemini's compatible endpoint sends no index; there, a new ID starts a new call.
        same = (
            call
            for call in reversed(self.calls)
            if call["index"] == part.get("index") and part.get("id") in (None, "", call["id"])
        )
        if (call := next(same, None)) is None:
            call = {
                "index": part.get("index"),
                "id": part.get("id"),
                "name": "",
                "arguments": "",
                "extra": {},
            }
            self.calls.append(call)
        function = part.get("function") or {}
        arguments = function.get("arguments") or ""
        call["name"] = call["name"] or function.get("name") or ""
        is_text = isinstance(arguments, str)
        call["arguments"] += arguments if is_text else json.dumps(arguments, ensure_ascii=False)
        call["extra"] |= {
            k: v for k, v in part.items() if k not in ("index", "id", "type", "function")
        }

    def reply(self) -> Reply:
        if not self.finish:
            raise unreachable(
                self.endpoint.label, self.endpoint.base_url, say("the reply broke off")
            )
        calls: dict[str, ToolCall] = {}
        extras: dict[str, Any] = {}
        for call in self.calls:
            call_id = call["id"] if call["id"] and call["id"] not in calls else new_id("call")
            calls[call_id] = ToolCall(call_id, call["name"], call["arguments"] or "{}")
            extras |= {call_id: call["extra"]} if call["extra"] else {}
        native = {"model": self.endpoint.label, "fields": self.fields, "calls": extras}
        details = self.usage.get("prompt_tokens_details") or {}
        return Reply(
            Message(
                "assistant",
                # A chunk may end between the two halves of an emoji.
                "".join(self.text).encode("utf-16", "surrogatepass").decode("utf-16", "replace"),
                tool_calls=tuple(calls.values()),
                native=native if self.fields or extras else {},
            ),
            self.usage.get("prompt_tokens") or 0,
            self.usage.get("completion_tokens") or 0,
            details.get("cached_tokens") or self.usage.get("prompt_cache_hit_tokens") or 0,
            truncated=self.finish == "length",
            served_by=self.served_by,
        )


def _joined(so_far: Any, part: Any) -> Any:
    """Text is streamed in pieces, and so are OpenRouter's reasoning blocks, by index."""
    if isinstance(so_far, str):
        return so_far + part
    if isinstance(so_far, list):
        for block in part:
            last = so_far[-1] if so_far else {}
            same = all(last.get(key) == block.get(key) for key in ("type", "index"))
            if same and "data" not in block:
                grown = {
                    k: (last.get(k) or "") + (block.get(k) or "")
                    for k in ("text", "summary")
                    if k in last
                }
                last |= {k: v for k, v in block.items() if v} | grown
            else:
                so_far.append(block)
        return so_far
    return part
