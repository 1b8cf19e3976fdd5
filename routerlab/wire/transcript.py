"""A request as a judge or a person reads it."""

import json

from routerlab.wire.parts import Document, Image, OtherPart, Part, Reasoning, ToolCall, ToolResult
from routerlab.wire.request import Request
from routerlab.wire.values import Json, first_text, valid_unicode


def transcript(request: Request) -> list[dict[str, str]]:
    """Return each message's `role` and `content` as text, the system's first.

    An image or a file is only named, and earlier reasoning is left out.
    """
    turns = [("system", text) for text in request.system]
    for message in request.messages:
        is_result = any(isinstance(part, ToolResult) for part in message.parts)
        content = "\n".join(filter(None, map(_as_text, message.parts)))
        turns.append(("tool" if is_result and not message.texts else message.role, content))
    return [{"role": role, "content": valid_unicode(text)} for role, text in turns if text]


def definitions(request: Request) -> Json:
    """Return the `tools` that a request offers and the `output_schema` it asks for, if any."""
    found: Json = {}
    if request.tools:
        found["tools"] = [
            {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
            for tool in request.tools
        ]
    if request.output_format:
        found["output_schema"] = request.output_format.schema or {"type": "object"}
    return found


def _as_text(part: Part) -> str:
    match part:
        case str():
            return part
        case ToolCall():
            call = {"name": part.name, "arguments": part.parsed_arguments()}
            return json.dumps(call, ensure_ascii=False)
        case ToolResult():
            return "\n".join(map(_as_text, part.parts))
        case Reasoning():
            return ""
        case Image():
            return "[an image]"
        case Document():
            return "[a document]"
        case OtherPart():
            return f"[{first_text(part.value.get('type'), 'an attachment')}]"
