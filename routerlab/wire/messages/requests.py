"""The options of a Messages request, and writing such a request."""

from collections.abc import Sequence

from routerlab.wire import schemas
from routerlab.wire.drafts import Draft, Untranslatable, split_data_url
from routerlab.wire.messages.thinking import (
    is_signed_thinking,
    read_effort,
    rules_out_thinking,
    write_effort,
)
from routerlab.wire.parts import Document, Image, Message, Part, Reasoning, ToolCall, ToolResult
from routerlab.wire.request import Tool
from routerlab.wire.values import Json, dig

CHOICES = {"auto": "auto", "any": "required", "none": "none"}  # to the shared names
JSON_INSTRUCTION = "Reply with one JSON object, and nothing else."
MAX_TEMPERATURE = 1


def read_options(fields: Json) -> Json:
    """Return a request's options under the shared names."""
    options = dict(fields)
    thinking, output = options.pop("thinking", None), options.pop("output_config", None)
    if effort := read_effort(thinking, dig(output, "effort")):
        options["reasoning_effort"] = effort
    elif thinking:  # turned off, which few other models have a word for
        options["thinking"] = thinking
    if isinstance(output, dict):
        options |= {key: value for key, value in output.items() if key not in ("effort", "format")}
    if "stop_sequences" in options:
        options["stop"] = options.pop("stop_sequences")
    if isinstance(choice := options.get("tool_choice"), dict):
        named = {"name": choice.get("name")} if choice.get("type") == "tool" else choice
        options["tool_choice"] = CHOICES.get(str(choice.get("type")), named)
        if choice.get("disable_parallel_tool_use"):
            options["parallel_tool_calls"] = False
    return options


def write_request(draft: Draft) -> Json:
    """Return the body of a request, without its model."""
    system = list(draft.system)
    limit = draft.options.pop("max_output_tokens", None) or draft.dialect.default_output_limit
    body: Json = {"max_tokens": limit, "messages": _write_messages(draft.messages)}
    if draft.tools:
        body["tools"] = [_write_tool(tool) for tool in draft.tools]
        body |= _write_tool_choice(draft)
    body |= _write_thinking(draft, body)
    if draft.output_format and draft.output_format.schema is not None:
        schema = schemas.with_closed_objects(draft.output_format.schema)
        if description := draft.output_format.description:
            schema["description"] = f"{description} {schema.get('description', '')}".strip()
        wanted = {"format": {"type": "json_schema", "schema": schema}}
        body["output_config"] = body.get("output_config", {}) | wanted
    elif draft.output_format:
        system.append(JSON_INSTRUCTION)  # the protocol can enforce only a schema
        draft.left_out.add("json_object")
    if system and not body["messages"]:  # the protocol requires a turn
        body["messages"] = _write_messages([Message("user", tuple(system))])
    elif system:
        body["system"] = "\n\n".join(system)
    if "thinking" not in body:
        body |= _write_sampling(draft)
    if stop := draft.options.pop("stop", None):
        if draft.dialect.is_claude and _has_blank_text(stop):
            raise Untranslatable("a stop sequence of white space alone")
        body["stop_sequences"] = stop
    # The other protocols' providers cache unasked. A lone question would only pay for the write.
    if draft.dialect.caches_on_request and (draft.tools or len(body["messages"]) > 1):
        body["cache_control"] = {"type": "ephemeral"}
    return body | {"stream": True} if draft.is_streamed else body


def write_tool_use(call: ToolCall) -> Json:
    """Return a tool call as requests and replies spell it."""
    arguments = call.parsed_arguments() if call.arguments else {}
    if not isinstance(arguments, dict):
        # The input must be an object. This way the tool refuses it, and the model learns why.
        arguments = {"invalid_json": call.arguments_text()}
    return {"type": "tool_use", "id": call.id, "name": call.name, "input": arguments}


def _has_blank_text(texts: object) -> bool:
    return isinstance(texts, list) and any(not str(text).strip() for text in texts)


def _write_messages(messages: Sequence[Message]) -> list[Json]:
    """Return turns that alternate. Tool results and later system text are the user's there."""
    written: list[Json] = []
    for message in messages:
        role = "assistant" if message.role == "assistant" else "user"
        blocks = _write_blocks(message.parts)
        if written and written[-1]["role"] == role:
            written[-1]["content"] += blocks
        elif blocks:
            written.append({"role": role, "content": blocks})
    return written


def _write_blocks(parts: Sequence[Part]) -> list[Json]:
    return [block for part in parts if (block := _write_block(part))]


def _write_block(part: Part) -> Json | None:
    if isinstance(part, str):
        return None if part.isspace() else {"type": "text", "text": part}
    if isinstance(part, ToolCall):
        return write_tool_use(part)
    if isinstance(part, ToolResult):
        result: Json = {"type": "tool_result", "tool_use_id": part.call_id}
        if content := _write_blocks(part.parts):
            result["content"] = content
        return result | {"is_error": True} if part.is_error else result
    if isinstance(part, Image):
        return {"type": "image", "source": _write_source(part.url)}
    if isinstance(part, Document):
        return {"type": "document", "source": _write_source(part.url), "title": part.name}
    if not (isinstance(part, Reasoning) and is_signed_thinking(part)):
        return None
    if part.field == "redacted_thinking":
        return {"type": "redacted_thinking", "data": part.signature}
    return {"type": "thinking", "thinking": part.text, "signature": part.signature}


def _write_source(url: str) -> Json:
    if inline := split_data_url(url):
        media_type, data = inline
        media_type = "image/jpeg" if media_type == "image/jpg" else media_type
        return {"type": "base64", "media_type": media_type, "data": data}
    return {"type": "url", "url": url}


def _write_tool(tool: Tool) -> Json:
    written: Json = {"name": tool.name, "input_schema": tool.schema}
    if tool.description:
        written["description"] = tool.description
    return written | {"strict": True} if tool.is_strict else written


def _write_tool_choice(draft: Draft) -> Json:
    given = draft.take("tool_choice", "parallel_tool_calls")
    wanted = given.get("tool_choice", "auto")
    if isinstance(wanted, dict):
        choice = {"type": "tool", **wanted}
    else:
        choice = {"type": "any" if wanted == "required" else wanted}
    if given.get("parallel_tool_calls") is False and wanted != "none":
        choice["disable_parallel_tool_use"] = True
    return {} if choice == {"type": "auto"} else {"tool_choice": choice}


def _write_thinking(draft: Draft, body: Json) -> Json:
    """Return the fields that ask for thinking, unless the request rules it out."""
    effort = draft.options.pop("reasoning_effort", "none")
    if effort == "none":
        return {}
    is_ruled_out = rules_out_thinking(body)
    fields = {} if is_ruled_out else write_effort(effort, body["max_tokens"], draft.dialect)
    if not fields:
        draft.left_out.add("reasoning_effort")
    return fields


def _write_sampling(draft: Draft) -> Json:
    # Claude refuses both at once.
    sampling = draft.take("temperature") or draft.take("top_p")
    temperature = sampling.get("temperature")
    if isinstance(temperature, int | float) and temperature > MAX_TEMPERATURE:
        draft.left_out.add("temperature above 1")
        return {"temperature": MAX_TEMPERATURE}
    return sampling
