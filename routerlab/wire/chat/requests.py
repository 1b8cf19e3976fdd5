"""The options of a Chat Completions request, and writing such a request."""

from collections.abc import Sequence

from routerlab.wire import schemas
from routerlab.wire.dialect import Dialect
from routerlab.wire.drafts import Draft, Untranslatable
from routerlab.wire.parts import Document, Image, Message, Part, Reasoning, ToolCall, ToolResult
from routerlab.wire.request import OutputFormat, Tool
from routerlab.wire.values import Json, dig, objects

# Google documents this value for a call that Gemini did not make itself.
GEMINI_UNSIGNED_CALL = "skip_thought_signature_validator"
BLANK_REASONING = " "  # DeepSeek and Kimi refuse a tool call that has no reasoning at all
ATTACHED_NOTE = "The result is attached to the next message."


def read_options(fields: Json) -> Json:
    """Return a request's options under the shared names, which are mostly this protocol's own."""
    options = dict(fields)
    if isinstance(stop := options.get("stop"), str):
        options["stop"] = [stop]
    choice = options.get("tool_choice")
    if name := dig(choice, "function", "name") or dig(choice, "custom", "name"):
        options["tool_choice"] = {"name": name}
    elif allowed := dig(choice, "allowed_tools"):
        options |= {"tool_choice": dig(allowed, "mode"), "allowed_tools": dig(allowed, "tools")}
    return options


def write_request(draft: Draft) -> Json:
    """Return the body of a request, without its model."""
    dialect = draft.dialect
    messages = [{"role": "system", "content": "\n\n".join(draft.system)}] if draft.system else []
    for message in draft.messages:
        messages += _write_message(message, dialect)
    body: Json = {"messages": messages}
    if draft.tools:
        body["tools"] = [_write_tool(tool, draft) for tool in draft.tools]
        body |= draft.take("tool_choice", "parallel_tool_calls")
        if isinstance(choice := body.get("tool_choice"), dict):
            body["tool_choice"] = {"type": "function", "function": choice}
    if draft.output_format:
        body["response_format"] = _write_format(draft.output_format, draft)
    if limit := draft.options.pop("max_output_tokens", None):
        body[dialect.output_limit_field] = limit
    body |= draft.take("temperature", "top_p", "stop", "reasoning_effort")
    if draft.is_streamed:
        body["stream"] = True
        if dialect.takes_stream_options:
            body["stream_options"] = {"include_usage": True}
    return body


def with_reasoning_on_calls(body: Json) -> Json:
    """Return the body with blank reasoning beside tool calls that have none, as another model's."""
    messages = objects(body.get("messages"))
    filled = [
        each | {"reasoning_content": BLANK_REASONING}
        if each.get("tool_calls") and each.get("reasoning_content") is None
        else each
        for each in messages
    ]
    return body if filled == messages else body | {"messages": filled}


def write_call(call: ToolCall) -> Json:
    """Return a tool call as requests and replies spell it."""
    if call.kind == "free_text":
        custom = {"name": call.name, "input": call.arguments_text()}
        return {"id": call.id, "type": "custom", "custom": custom}
    function = {"name": call.name, "arguments": call.arguments_text()}
    return {"id": call.id, "type": "function", "function": function}


def _write_message(message: Message, dialect: Dialect) -> list[Json]:
    if message.role == "assistant":
        return _write_assistant(message, dialect)
    if message.role == "tool":
        return _write_results(message.parts)
    return [{"role": message.role, "content": _write_content(message.parts)}]


def _write_assistant(message: Message, dialect: Dialect) -> list[Json]:
    texts: list[str] = []
    calls: list[Json] = []
    thoughts: list[Reasoning] = []
    signature = GEMINI_UNSIGNED_CALL
    for part in message.parts:
        if isinstance(part, str):
            texts.append(part)
        elif isinstance(part, ToolCall):
            calls.append(write_call(part))
            if dialect.is_gemini and signature:
                calls[-1]["extra_content"] = {"google": {"thought_signature": signature}}
            signature = ""
        elif isinstance(part, Reasoning):
            thoughts.append(part)
            signature = part.signature if part.field == "thought_signature" else signature
    if not (texts or calls):
        return []
    written: Json = {"role": "assistant", "content": "\n\n".join(texts) or None}
    reasoning = BLANK_REASONING if calls and dialect.sends_reasoning_back == "always" else ""
    if thoughts and dialect.sends_reasoning_back != "never":
        reasoning = "".join(t.text for t in thoughts if calls or not t.signature) or reasoning
    if reasoning:
        written["reasoning_content"] = reasoning
    if calls:
        written["tool_calls"] = calls
    return [written]


def _write_results(results: Sequence[Part]) -> list[Json]:
    """Return a message for each result. Those hold only text, so files follow in a user's."""
    messages: list[Json] = []
    files: list[Part] = []
    for result in results:
        assert isinstance(result, ToolResult)
        texts = [part for part in result.parts if isinstance(part, str)]
        text = "\n\n".join(texts)
        if len(texts) < len(result.parts):
            files.append(f"From the tool call {result.call_id}:")
            files += (part for part in result.parts if not isinstance(part, str))
            text = text or ATTACHED_NOTE
        content = f"Error: {text}" if result.is_error else text
        messages.append({"role": "tool", "tool_call_id": result.call_id, "content": content})
    return [*messages, {"role": "user", "content": _write_content(files)}] if files else messages


def _write_content(parts: Sequence[Part]) -> str | list[Json]:
    texts = [part for part in parts if isinstance(part, str)]
    # Many servers take a list only from models that see images.
    return "\n\n".join(texts) if len(texts) == len(parts) else [*map(_write_part, parts)]


def _write_part(part: Part) -> Json:
    if isinstance(part, Image):
        detail = {"detail": part.detail} if part.detail in ("low", "high") else {}
        return {"type": "image_url", "image_url": {"url": part.url, **detail}}
    if isinstance(part, Document):
        if not part.url.startswith("data:"):
            raise Untranslatable("a document given by its URL")
        return {"type": "file", "file": {"filename": part.name, "file_data": part.url}}
    return {"type": "text", "text": part}


def _write_tool(tool: Tool, draft: Draft) -> Json:
    function: Json = {"name": tool.name, "parameters": _fit_schema(tool.schema, draft)}
    if tool.description:
        function["description"] = tool.description
    if draft.can_be_strict(tool.is_strict, function["parameters"]):
        function["strict"] = True
    return {"type": "function", "function": function}


def _write_format(wanted: OutputFormat, draft: Draft) -> Json:
    if wanted.schema is None:
        return {"type": "json_object"}
    schema = _fit_schema(wanted.schema, draft)
    is_strict = draft.can_be_strict(wanted.is_strict, schema)
    described = {**wanted.heading, "schema": schema, "strict": is_strict}
    return {"type": "json_schema", "json_schema": described}


def _fit_schema(schema: Json, draft: Draft) -> Json:
    if not draft.dialect.is_gemini:
        return schema
    if (plain := schemas.for_gemini(schema)) != schema:
        draft.left_out.add("schema keywords")
    return plain
