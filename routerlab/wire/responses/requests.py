"""The options of a Responses request, and writing such a request."""

from collections.abc import Iterator

from routerlab.wire.drafts import Draft
from routerlab.wire.parts import Document, Image, Message, Part, Reasoning, ToolCall, ToolResult
from routerlab.wire.request import OutputFormat, Tool
from routerlab.wire.values import Json, dig

MIN_OUTPUT_TOKENS = 16  # OpenAI refuses a lower limit


def read_options(fields: Json) -> Json:
    """Return a request's options under the shared names."""
    options = dict(fields)
    if effort := dig(options.pop("reasoning", None), "effort"):
        options["reasoning_effort"] = effort
    if verbosity := dig(options.pop("text", None), "verbosity"):
        options["verbosity"] = verbosity
    if isinstance(choice := options.get("tool_choice"), dict):
        if choice.get("type") == "allowed_tools":
            options |= {"tool_choice": choice.get("mode"), "allowed_tools": choice.get("tools")}
        else:
            options["tool_choice"] = {"name": choice.get("name") or choice.get("type")}
    return options


def write_request(draft: Draft) -> Json:
    """Return the body of a request, without its model."""
    body: Json = {}
    messages, system = list(draft.messages), "\n\n".join(draft.system)
    # For any JSON object, OpenAI requires the word "JSON" in `input`, not in `instructions`.
    wants_any_json = draft.output_format and draft.output_format.schema is None
    if system and (wants_any_json or not messages):
        messages.insert(0, Message("system", (system,)))
    elif system:
        body["instructions"] = system
    body["input"] = [item for message in messages for item in _write_items(message)]
    if draft.tools:
        body["tools"] = [_write_tool(tool, draft) for tool in draft.tools]
        body |= draft.take("tool_choice", "parallel_tool_calls")
        if isinstance(choice := body.get("tool_choice"), dict):
            body["tool_choice"] = {"type": "function", **choice}
    text = draft.take("verbosity")
    if draft.output_format:
        text["format"] = _write_format(draft.output_format, draft)
    if text:
        body["text"] = text
    if limit := draft.options.pop("max_output_tokens", None):
        body["max_output_tokens"] = max(limit, MIN_OUTPUT_TOKENS)
        if limit < MIN_OUTPUT_TOKENS:
            draft.left_out.add(f"an output limit below {MIN_OUTPUT_TOKENS}")
    body |= draft.take("temperature", "top_p")
    if effort := draft.options.pop("reasoning_effort", None):
        body["reasoning"] = {"effort": effort}
    if draft.dialect.encrypts_reasoning:
        body["include"] = ["reasoning.encrypted_content"]
    body["store"] = False  # the client's own protocol keeps nothing at the provider
    return body | {"stream": True} if draft.is_streamed else body


def write_call(call: ToolCall) -> Json:
    """Return a tool call as requests and replies spell it."""
    named: Json = {"call_id": call.id, "name": call.name}
    if call.namespace:
        named["namespace"] = call.namespace
    if call.kind == "free_text":
        return {"type": "custom_tool_call", **named, "input": call.arguments_text()}
    return {"type": "function_call", **named, "arguments": call.arguments_text()}


def write_summary(reasoning: Reasoning) -> list[Json]:
    """Return the `summary` of a reasoning item."""
    return [{"type": "summary_text", "text": reasoning.text}] if reasoning.text else []


def _write_items(message: Message) -> Iterator[Json]:
    if message.role in ("user", "system"):
        content = [_write_content(part) for part in message.parts]
        yield {"type": "message", "role": message.role, "content": content}
        return
    for part in message.parts:
        match part:
            case str():
                yield {"type": "message", "role": "assistant", "content": part}
            case ToolCall():
                yield write_call(part)
            case ToolResult():
                output = _write_output(part)
                yield {"type": "function_call_output", "call_id": part.call_id, "output": output}
            case Reasoning(field="encrypted_content") if part.signature:
                summary = write_summary(part)
                yield {"type": "reasoning", "summary": summary, "encrypted_content": part.signature}


def _write_output(result: ToolResult) -> str | list[Json]:
    parts = ("Error:", *result.parts) if result.is_error else result.parts
    texts = [part for part in parts if isinstance(part, str)]
    return "\n\n".join(texts) if len(texts) == len(parts) else [*map(_write_content, parts)]


def _write_content(part: Part) -> Json:
    if isinstance(part, Image):
        return {"type": "input_image", "image_url": part.url, "detail": part.detail or "auto"}
    if isinstance(part, Document):
        if part.url.startswith("data:"):
            return {"type": "input_file", "filename": part.name, "file_data": part.url}
        return {"type": "input_file", "file_url": part.url}
    return {"type": "input_text", "text": part}


def _write_tool(tool: Tool, draft: Draft) -> Json:
    written: Json = {"type": "function", "name": tool.name, "parameters": tool.schema}
    if tool.description:
        written["description"] = tool.description
    # Left out, this means true, and optional arguments come back as empty values.
    return written | {"strict": draft.can_be_strict(tool.is_strict, tool.schema)}


def _write_format(wanted: OutputFormat, draft: Draft) -> Json:
    if wanted.schema is None:
        return {"type": "json_object"}
    is_strict = draft.can_be_strict(wanted.is_strict, wanted.schema)
    described = {**wanted.heading, "schema": wanted.schema, "strict": is_strict}
    return {"type": "json_schema", **described}
