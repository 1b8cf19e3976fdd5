"""Making a request that can be sent again out of a logged input and the settings beside it."""

from itertools import takewhile
from typing import Any

from routerlab.traffic.readers.logged import gemini
from routerlab.traffic.readers.logged.messages import provider_message
from routerlab.traffic.readers.logged.values import has_lost_content, parse_content
from routerlab.wire.chat import CHAT
from routerlab.wire.detect import guess_protocol
from routerlab.wire.dialect import Dialect
from routerlab.wire.drafts import Untranslatable
from routerlab.wire.history import read_parts
from routerlab.wire.messages import MESSAGES
from routerlab.wire.protocol import Protocol
from routerlab.wire.responses import RESPONSES
from routerlab.wire.translation.request import ClientRequest
from routerlab.wire.values import Json, objects

SHARED_FIELDS = ("tools", "tool_choice", "temperature", "top_p")
# Tools mix their own settings with the provider's, so only the fields named here are kept.
FIELDS: dict[Protocol, tuple[str, ...]] = {
    CHAT: (
        *(*SHARED_FIELDS, "messages", "response_format", "parallel_tool_calls", "stop", "seed"),
        *("max_tokens", "max_completion_tokens", "reasoning_effort", "verbosity", "n"),
        *("frequency_penalty", "presence_penalty", "logit_bias", "logprobs", "top_logprobs"),
        *("functions", "function_call", "modalities", "audio", "prediction", "web_search_options"),
    ),
    MESSAGES: (
        *(*SHARED_FIELDS, "messages", "system", "max_tokens", "stop_sequences", "top_k"),
        *("thinking", "output_config", "output_format", "cache_control", "container"),
    ),
    RESPONSES: (
        *(*SHARED_FIELDS, "input", "instructions", "text", "parallel_tool_calls", "reasoning"),
        *("max_output_tokens", "max_tool_calls", "truncation", "top_logprobs", "include"),
        *("previous_response_id", "conversation", "prompt"),
    ),
}


def read_request(logged: object, settings: Json) -> ClientRequest | None:
    """Return the request in a logged input, or None if it is not there whole.

    Args:
        settings: Fields that the tool kept apart from the input, such as `tools` or `temperature`.
    """
    try:
        body = settings | _as_body(parse_content(logged))
        given = {name: value for name, value in body.items() if value not in (None, [], {})}
        request = _in_one_protocol(given)
        has_text = request.content.messages or request.content.system
        return request if has_text and not has_lost_content(request.body) else None
    except (Untranslatable, RecursionError):
        return None


def _as_body(logged: Any) -> Json:
    """Return an input as a body with `messages`, or with the `input` of Responses."""
    match logged:
        case {"kwargs": dict(arguments), "args": []}:  # of a function that a decorator traced
            return _as_body(arguments)
        case {"contents": _}:
            return gemini.request_as_chat(logged)
        case {"messages": list(messages)}:
            return {**logged, "messages": None, "input": None, **_as_body(messages)}
        case {"input": str() | list()}:
            return {**logged}
        case {"prompt": str(text)}:
            return {**logged, "prompt": None, **_as_body(text)}
        case {"prompts": [str(text)]} | [str(text)] | str(text) if text:
            return {"messages": [{"role": "user", "content": text}]}
        case {"role": _}:
            return _as_body([logged])
        case [list(messages)]:  # LangChain logs a batch of one conversation
            return _as_body(messages)
        case [{"parts": _}, *_]:
            return gemini.request_as_chat({"contents": logged})
        case list():
            messages = list(map(provider_message, objects(logged)))
            if all("role" in message for message in messages):
                return {"messages": messages}
            if all("role" in item or "type" in item for item in messages):
                return {"input": logged}
    raise Untranslatable("an input that is not a request")


def _in_one_protocol(body: Json) -> ClientRequest:
    protocol = _protocol_of(body)
    if protocol is MESSAGES:
        return _as_messages(body)
    if protocol is RESPONSES and "input" not in body:
        body = body | {"input": body.get("messages")}
    return _client_request(protocol, body)


def _protocol_of(body: Json) -> Protocol:
    """Return the protocol of a body, whose history alone may look the same in all three."""
    tools = objects(body.get("tools"))
    if "input" in body:
        return RESPONSES
    if body.keys() & {"stop_sequences", "thinking"} or any("input_schema" in t for t in tools):
        return MESSAGES
    has_flat_tools = any(tool.get("type") == "function" and "name" in tool for tool in tools)
    if has_flat_tools or body.keys() & {
        "instructions",
        "max_output_tokens",
        "previous_response_id",
    }:
        return RESPONSES
    return guess_protocol(body)


def _client_request(protocol: Protocol, body: Json) -> ClientRequest:
    kept = {name: body[name] for name in FIELDS[protocol] if body.get(name) is not None}
    return ClientRequest(protocol, kept)


def _as_messages(body: Json) -> ClientRequest:
    """Return a request to Claude, which tools log partly as Chat Completions would have it."""
    history = CHAT.history(body)
    opening = list(takewhile(lambda message: message.get("role") == "system", history))
    body = CHAT.read_options(body) | {"messages": history[len(opening) :]}
    if opening and "system" not in body:
        contents = [message.get("content") for message in opening]
        body["system"] = contents[0] if len(contents) == 1 else _text_blocks(contents)
    body.setdefault("stop_sequences", body.get("stop"))
    body.setdefault("output_format", body.get("response_format"))
    body.setdefault("max_tokens", body.get("max_completion_tokens"))
    request = _client_request(MESSAGES, body)
    if _has_parts_of_chat(body) or not body["max_tokens"]:
        # The codecs read either protocol's messages and tools, and write them in one.
        return ClientRequest(MESSAGES, request.translate(MESSAGES, Dialect()).body)
    return request


def _text_blocks(contents: list[object]) -> list[Json]:
    parts = (part for content in contents for part in read_parts(content))
    return [{"type": "text", "text": part} for part in parts if isinstance(part, str)]


def _has_parts_of_chat(body: Json) -> bool:
    messages, choice = body["messages"], body.get("tool_choice")
    parts = (part for message in messages for part in objects(message.get("content")))
    return (
        "response_format" in body
        or not (choice is None or (isinstance(choice, dict) and "type" in choice))
        or any("function" in tool for tool in objects(body.get("tools")))
        or any(message.keys() - {"role", "content"} for message in messages)
        or any(part.get("type") == "image_url" for part in parts)
    )
