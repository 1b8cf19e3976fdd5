"""OpenTelemetry's GenAI spans, with messages as JSON or as older numbered attributes."""

from routerlab.traffic.call import LoggedCall
from routerlab.traffic.readers.logged.calls import TracedCall
from routerlab.traffic.readers.logged.messages import chat_call, chat_messages, image_part, role_of
from routerlab.traffic.readers.logged.replies import read_reply, usage_from_counts
from routerlab.traffic.readers.logged.requests import read_request
from routerlab.traffic.readers.logged.values import as_object, as_text, parse, without_none
from routerlab.traffic.readers.nesting import once_each
from routerlab.traffic.readers.spans import Span, has_spans, numbered, read_spans
from routerlab.wire.drafts import Untranslatable
from routerlab.wire.parts import ToolCall
from routerlab.wire.translation.request import ClientRequest
from routerlab.wire.usage import Usage
from routerlab.wire.values import Json, first_text, objects

NAME = "OpenTelemetry"

# Older spans name no operation, and a count of output tokens then tells a call to a model.
OPERATIONS = ("chat", "text_completion", "generate_content", "completion")
OPTIONS = (
    *("temperature", "top_p", "max_tokens", "seed", "frequency_penalty", "presence_penalty"),
    "reasoning_effort",
)


def recognises(record: Json) -> bool:
    """Tell whether a record holds spans."""
    return has_spans(record)


def read(record: Json) -> list[LoggedCall]:
    """Return the calls among a record's spans."""
    return list(once_each(filter(None, map(read_span, read_spans(record)))))


def read_span(span: Span) -> TracedCall | None:
    """Return the call that a span tells of, or None if it is a step of another kind."""
    model, usage = span.first("gen_ai.request.model", "gen_ai.response.model"), _read_usage(span)
    if operation := span.first("gen_ai.operation.name", "llm.request.type"):
        if operation not in OPERATIONS:
            return None
    elif not (model and (usage.output_tokens or span.error)):
        return None
    try:
        request = _read_request(span)
        outputs = _read_messages(span, "gen_ai.output.messages", "gen_ai.completion")
    except Untranslatable:
        request, outputs = None, []
    output = outputs[0] | {"role": "assistant"} if outputs else span.first("gen_ai.completion")
    reply = read_reply(output)
    if reply:
        reply = reply._replace(model=first_text(span.first("gen_ai.response.model")) or None)
    return span.call(request, reply, usage, model)


def _read_usage(span: Span) -> Usage:
    def count(*names: str) -> object:
        return span.first(*(f"gen_ai.usage.{name}" for name in names))

    writes = ("cache_creation.input_tokens", "cache_write.input_tokens")
    return usage_from_counts(
        input_tokens=count("input_tokens", "prompt_tokens"),
        output_tokens=count("output_tokens", "completion_tokens"),
        total=span.first("gen_ai.usage.total_tokens", "llm.usage.total_tokens"),
        cache_read=count("cache_read.input_tokens", "cache_read_input_tokens"),
        cache_write=count(*writes, "cache_creation_input_tokens"),
        reasoning=count("reasoning.output_tokens", "reasoning_tokens"),
    )


def _read_request(span: Span) -> ClientRequest | None:
    if span.has_lost_items("gen_ai.prompt", "role"):
        return None
    messages = _read_messages(span, "gen_ai.input.messages", "gen_ai.prompt")
    instructions = parse(span.first("gen_ai.system_instructions"))
    if messages and instructions and all(role_of(each) != "system" for each in messages):
        parts = objects(instructions) or [{"type": "text", "content": as_text(instructions)}]
        messages = _from_parts({"role": "system", "parts": parts}) + messages
    tools = span.numbered("gen_ai.tool.definitions") or span.numbered("llm.request.functions")
    settings = {name: span.first(f"gen_ai.request.{name}") for name in OPTIONS}
    settings["stop"] = span.first("gen_ai.request.stop_sequences")
    settings["tools"] = list(map(_chat_tool, tools))
    if schema := as_object(span.first("gen_ai.request.structured_output_schema")):
        described = {"name": "output", "schema": schema}
        settings["response_format"] = {"type": "json_schema", "json_schema": described}
    request = read_request(messages or span.first("gen_ai.prompt"), settings)

    # Many instrumentations keep neither tools nor schemas, and the request is then not whole.
    lacks_schema = span.first("gen_ai.output.type") == "json" and not schema
    has_calls = request and any(isinstance(part, ToolCall) for part in request.content.parts())
    return None if lacks_schema or (has_calls and not tools) else request


def _chat_tool(tool: Json) -> Json:
    if "function" in tool or tool.get("type", "function") != "function":
        return tool
    schema = parse(tool.get("parameters") or tool.get("input_schema"))
    function = {"name": tool.get("name"), "description": tool.get("description")}
    return {"type": "function", "function": without_none(function | {"parameters": schema})}


def _read_messages(span: Span, name: str, older_name: str) -> list[Json]:
    """Return the messages of a span's input or output as Chat Completions has them."""
    if messages := span.numbered(name):
        return [written for message in messages for written in _from_parts(message)]
    return list(map(_from_numbered, span.numbered(older_name)))


def _from_numbered(message: Json) -> Json:
    # A content of several parts is written as JSON.
    parts = objects(parse(message.get("content")))
    is_parts = parts and all(part.get("type") in ("text", "image_url") for part in parts)
    content = parts if is_parts else message.get("content")
    calls = numbered(message, "tool_calls")
    return {"role": "user"} | message | {"content": content, "tool_calls": calls}


def _from_parts(message: Json) -> list[Json]:
    if "parts" not in message:
        return [message]
    content, calls, results = [], [], []
    for part in objects(message["parts"]):
        match part:
            case {"type": "text"}:
                content.append({"type": "text", "text": first_text(part.get("content"))})
            case {"type": "tool_call"}:
                calls.append(chat_call(part))
            case {"type": "tool_call_response"}:
                text = as_text(part.get("response", part.get("result")))
                results.append({"role": "tool", "tool_call_id": part.get("id"), "content": text})
            case {"type": "uri", "modality": "image", "uri": url}:
                content.append(image_part(url))
            case {"type": "blob", "modality": "image", "mime_type": media_type, "content": data}:
                content.append(image_part(f"data:{media_type};base64,{data}"))
            case _ if part.get("type") != "reasoning":
                raise Untranslatable("a part that is neither text nor an image")
    reason = {"finish_reason": message.get("finish_reason")}
    return [each | reason for each in chat_messages(role_of(message), content, calls, results)]
