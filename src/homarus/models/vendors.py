"""OpenAI, Anthropic and Gemini in their own protocols, through pydantic-ai, which tracks their
quirks. The vendor's whole message is kept as `native`, and replayed to the same model unchanged.
"""

import base64
import os
from typing import Any

from homarus.language import say

os.environ.setdefault("PYDANTIC_AI_NO_VERSION_CHECK", "1")
os.environ.setdefault("PYDANTIC_AI_NO_BANNER", "1")

import httpx2
from pydantic_ai import messages as ai
from pydantic_ai.direct import model_request_stream
from pydantic_ai.exceptions import AgentRunError, ModelConnectionError, ModelHTTPError, UserError
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.tools import ToolDefinition

from homarus.models.chat_completions import TIMEOUT
from homarus.models.request import (
    Endpoint,
    ModelError,
    OnText,
    Reply,
    Request,
    refused,
    unreachable,
)
from homarus.store.messages import Message, ToolCall


async def complete(endpoint: Endpoint, request: Request, on_text: OnText) -> Reply:
    history = [_message(endpoint, message) for message in request.messages]
    history.insert(0, ai.ModelRequest([ai.SystemPromptPart(request.system)]))
    tools = [
        ToolDefinition(name=t.name, description=t.description, parameters_json_schema=t.parameters)
        for t in request.tools
    ]
    try:
        async with (
            httpx2.AsyncClient(timeout=TIMEOUT) as http,
            model_request_stream(
                _model(endpoint, http),
                history,
                model_request_parameters=ModelRequestParameters(function_tools=tools),
            ) as stream,
        ):
            async for event in stream:
                match event:
                    case ai.PartStartEvent(part=ai.TextPart(content=text)):
                        on_text(text)
                    case ai.PartDeltaEvent(delta=ai.TextPartDelta(content_delta=text)):
                        on_text(text)
            return _reply(endpoint, stream.get())
    except ModelHTTPError as error:
        body: Any = error.body
        detail = body.get("error", body) if isinstance(body, dict) else body
        detail = detail.get("message", detail) if isinstance(detail, dict) else detail
        raise refused(
            endpoint.label, error.status_code, str(detail), error.retry_after or 0
        ) from None
    except (ModelConnectionError, httpx2.HTTPError) as error:
        raise unreachable(endpoint.label, endpoint.base_url, error) from None
    except (AgentRunError, UserError) as error:
        raise ModelError(say("{} failed: {}", endpoint.label, error.message)) from None


def _model(endpoint: Endpoint, http: httpx2.AsyncClient) -> Model:
    """Clients get the address and key outright, so that they read neither from the environment.

    They do not retry: `Models` does, alike for every provider.
    """
    key, url = endpoint.api_key or "none", endpoint.base_url
    if endpoint.provider.protocol == "anthropic":
        from anthropic import AsyncAnthropic
        from pydantic_ai.models.anthropic import AnthropicModel, AnthropicModelSettings
        from pydantic_ai.providers.anthropic import AnthropicProvider

        client = AsyncAnthropic(api_key=key, base_url=url, http_client=http, max_retries=0)
        caching = AnthropicModelSettings(
            anthropic_cache_tool_definitions=True,
            anthropic_cache_instructions=True,
            anthropic_cache_messages=True,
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
    # Its default is to keep each response, where `forget` cannot reach.
    settings = OpenAIResponsesModelSettings(openai_store=endpoint.may_keep)
    return OpenAIResponsesModel(
        endpoint.name, provider=OpenAIProvider(openai_client=openai), settings=settings
    )


def _message(endpoint: Endpoint, message: Message) -> ai.ModelMessage:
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
        return ai.ModelRequest([ai.UserPromptPart([message.with_attached_text(), *images])])
    if message.native.get("model") == endpoint.label and "response" in message.native:
        return ai.ModelMessagesTypeAdapter.validate_python([message.native["response"]])[0]
    calls = [ai.ToolCallPart(call.name, call.arguments, call.id) for call in message.tool_calls]
    return ai.ModelResponse([*([ai.TextPart(message.content)] if message.content else []), *calls])


def _reply(endpoint: Endpoint, response: ai.ModelResponse) -> Reply:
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
