"""OpenAI, Anthropic and Gemini in their own protocols, through pydantic-ai, which tracks their
quirks. The vendor's whole message is kept as `native`, and replayed to the same model unchanged.
"""

import base64
import os
import warnings
from dataclasses import replace

from homarus.language import say

os.environ.setdefault("PYDANTIC_AI_NO_VERSION_CHECK", "1")
os.environ.setdefault("PYDANTIC_AI_NO_BANNER", "1")

import httpx2
from pydantic_ai import exceptions as failures
from pydantic_ai import messages as ai
from pydantic_ai.direct import model_request_stream
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.output import OutputObjectDefinition
from pydantic_ai.tools import ToolDefinition

from homarus.models.chat_completions import TIMEOUT
from homarus.models.faults import ended_early, refused, unreachable
from homarus.models.request import Endpoint, Fault, ModelError, OnText, Reply, Request
from homarus.store import network
from homarus.store.messages import Message, ToolCall
from homarus.text.strings import digest

LOOKBACK_BLOCKS = 20
"""How far back from a cache point Anthropic looks for an earlier write."""
_FAULTS: dict[type[Exception], Fault] = {
    failures.ContentFilterError: "filtered",
    failures.ModelContextWindowExceededError: "overflow",
    failures.ModelSchemaTooComplexError: "format",
    failures.ModelRequestRejectedError: "rejected",
    failures.ModelQuotaExceededError: "account",
    failures.ModelUnavailableError: "passing",
    failures.ModelServerError: "passing",
    failures.ModelRateLimitError: "passing",
}
"""For failures that have no HTTP status."""

# These speak to a programmer, about a request that has gone through.
warnings.filterwarnings("ignore", category=failures.UnsupportedSettingWarning)


async def complete(endpoint: Endpoint, request: Request, on_text: OnText) -> Reply:
    trust_env = network.may_use_proxy(endpoint.base_url)
    try:
        async with httpx2.AsyncClient(timeout=TIMEOUT, trust_env=trust_env) as http:
            model = _model(endpoint, request, http)
            async with model_request_stream(
                model,
                _history(model, endpoint, request),
                model_settings={"thinking": False} if request.quick else None,
                model_request_parameters=_parameters(model, request),
            ) as stream:
                async for event in stream:
                    match event:
                        case ai.PartStartEvent(part=ai.TextPart(content=text)):
                            on_text(text)
                        case ai.PartDeltaEvent(delta=ai.TextPartDelta(content_delta=text)):
                            on_text(text)
                        case _:
                            on_text("")
                return _reply(endpoint, stream.get())
    except failures.ModelHTTPError as error:
        raise refused(
            endpoint.label, error.status_code, error.body, error.retry_after or 0
        ) from None
    except failures.ModelConnectionError as error:
        raise unreachable(endpoint.label, endpoint.base_url, error) from None
    except network.failures() as error:
        raise unreachable(endpoint.label, endpoint.base_url, error) from None
    except (failures.AgentRunError, failures.UserError) as error:
        fault: Fault = next(
            (f for kind, f in _FAULTS.items() if isinstance(error, kind)), "lasting"
        )
        raise ModelError(say("{} failed: {}", endpoint.label, error.message), fault) from None


def _parameters(model: Model, request: Request) -> ModelRequestParameters:
    if request.schema and model.profile.get("supports_json_schema_output"):
        # OpenAI's strict mode would make the model write out every optional field.
        strict = False if model.system == "openai" else None
        shape = OutputObjectDefinition(request.schema, "answer", strict=strict)
        return ModelRequestParameters(output_mode="native", output_object=shape)
    tools = [
        ToolDefinition(name=t.name, description=t.description, parameters_json_schema=t.parameters)
        for t in request.tools
    ]
    return ModelRequestParameters(function_tools=tools)


def _history(model: Model, endpoint: Endpoint, request: Request) -> list[ai.ModelMessage]:
    """Claude binds its thinking to the prefix, from which a past turn's context is gone."""
    past = request.settled if model.profile.get("anthropic_binds_thinking_blocks") else 0
    points = _cache_points(endpoint, request)
    history: list[ai.ModelMessage] = [
        _message(endpoint, replace(message, native={}) if n < past else message, n in points)
        for n, message in enumerate(request.messages)
    ]
    system = [ai.ModelRequest([ai.SystemPromptPart(request.system)])] if request.system else []
    return [*system, *history]


def _cache_points(endpoint: Endpoint, request: Request) -> list[int]:
    """Anthropic allows four marks in all, and finds the last turn's write unless that was long."""
    points = request.cache_points()
    if endpoint.provider.protocol != "anthropic" or len(points) < 2:
        return points
    between = request.messages[points[0] : points[1]]
    blocks = sum(2 + len(m.tool_calls) + len(m.attachments) for m in between)
    return points if blocks >= LOOKBACK_BLOCKS else points[1:]


def _model(endpoint: Endpoint, request: Request, http: httpx2.AsyncClient) -> Model:
    """Clients get the address and key outright, so that they read neither from the environment.

    They do not retry: `Models` does, alike for every provider.
    """
    key, url = endpoint.api_key or "none", endpoint.base_url
    if endpoint.provider.protocol == "anthropic":
        from anthropic import AsyncAnthropic
        from pydantic_ai.models.anthropic import (
            AnthropicModel,
            AnthropicModelSettings,
            AnthropicStaleThinkingBlockWarning,
        )
        from pydantic_ai.providers.anthropic import AnthropicProvider

        warnings.filterwarnings("ignore", category=AnthropicStaleThinkingBlockWarning)
        client = AsyncAnthropic(api_key=key, base_url=url, http_client=http, max_retries=0)
        caching = AnthropicModelSettings(
            anthropic_cache_tool_definitions=len(_cache_points(endpoint, request)) < 2,
            anthropic_cache_instructions=True,
            anthropic_cache_messages=bool(request.tools),  # only a tool call reads this one back
        )
        return AnthropicModel(
            endpoint.name, provider=AnthropicProvider(anthropic_client=client), settings=caching
        )
    if endpoint.provider.protocol == "gemini":
        from pydantic_ai.models.google import GoogleModel
        from pydantic_ai.providers.google import GoogleProvider

        return GoogleModel(
            endpoint.name, provider=GoogleProvider(api_key=key, base_url=url, http_client=http)
        )
    from openai import AsyncOpenAI
    from pydantic_ai.models.openai import OpenAIResponsesModel, OpenAIResponsesModelSettings
    from pydantic_ai.providers.openai import OpenAIProvider

    openai = AsyncOpenAI(api_key=key, base_url=url, http_client=http, max_retries=0)
    settings = OpenAIResponsesModelSettings(
        openai_store=endpoint.may_keep,  # its default keeps responses, beyond the reach of `forget`
        openai_cache_instructions=True,
        openai_prompt_cache_key=digest(request.system[:200])[:32],
    )
    return OpenAIResponsesModel(
        endpoint.name, provider=OpenAIProvider(openai_client=openai), settings=settings
    )


def _message(endpoint: Endpoint, message: Message, is_cache_point: bool) -> ai.ModelMessage:
    if message.role == "tool":
        return ai.ModelRequest(
            [ai.ToolReturnPart(message.name, message.content, message.tool_call_id)]
        )
    if message.role == "user":
        images = [
            ai.BinaryContent(base64.b64decode(image.data), media_type=image.media_type)
            for image in message.attachments
            if image.data
        ]
        before = [ai.CachePoint()] if is_cache_point else []
        text = [message.with_attached_text()] if message.with_attached_text() else []
        return ai.ModelRequest([ai.UserPromptPart([*before, *text, *images])])
    if message.native.get("model") == endpoint.label and "response" in message.native:
        return ai.ModelMessagesTypeAdapter.validate_python([message.native["response"]])[0]
    calls = [ai.ToolCallPart(call.name, call.arguments, call.id) for call in message.tool_calls]
    return ai.ModelResponse([*([ai.TextPart(message.content)] if message.content else []), *calls])


def _reply(endpoint: Endpoint, response: ai.ModelResponse) -> Reply:
    if not (response.finish_reason or (response.provider_details or {}).get("finish_reason")):
        raise unreachable(endpoint.label, endpoint.base_url, say("the reply broke off"))
    if error := ended_early(endpoint.label, response.finish_reason or ""):
        raise error
    calls = (
        ToolCall(c.tool_call_id, c.tool_name, c.args_as_json_str()) for c in response.tool_calls
    )
    [native] = ai.ModelMessagesTypeAdapter.dump_python([response], mode="json")
    return Reply(
        Message(
            "assistant",
            response.text or "",
            tool_calls=tuple(calls),
            native={"model": endpoint.label, "response": native},
        ),
        response.usage.input_tokens,
        response.usage.output_tokens,
        response.usage.cache_read_tokens,
        truncated=response.finish_reason == "length",
    )
