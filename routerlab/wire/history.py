"""Reading a conversation's messages.

The protocols' kinds of part do not clash, so one reader serves all three. It also serves stored
chats, which do not say what protocol they are in. It never raises: what it does not understand
is for the provider to refuse.
"""

from collections.abc import Iterable

from routerlab.wire.parts import (
    Image,
    Message,
    OtherPart,
    Part,
    Reasoning,
    ToolCall,
    ToolKind,
    ToolResult,
)
from routerlab.wire.values import Json, dig, first_text, objects

IMAGE_TYPES = ("image_url", "image", "input_image")
CALL_KINDS: dict[str, ToolKind] = {
    "tool_use": "function",
    "function_call": "function",
    "custom_tool_call": "free_text",
}
REASONING_TYPES = ("thinking", "redacted_thinking", "reasoning")


def read_messages(items: Iterable[Json]) -> list[Message]:
    """Read the `messages` of Chat Completions or Messages, or the items of Responses."""
    return [read_message(item) for item in items]


def read_message(item: Json) -> Message:
    """Read one message. An item of Responses that has no role becomes a message of one part."""
    # An agent's request has hundreds of messages, so the usual cases take the fewest steps.
    role, content = item.get("role"), item.get("content")
    if not isinstance(role, str):
        part = _read_part(item)
        return Message("tool" if isinstance(part, ToolResult) else "assistant", (part,))
    parts = (content,) if isinstance(content, str) else read_parts(content)
    if role in ("tool", "function"):
        call_id = item.get("tool_call_id")
        return Message("tool", (ToolResult(call_id if isinstance(call_id, str) else "", parts),))
    if role == "assistant" and (len(item) > 2 or content is None):
        if reasoning := item.get("reasoning_content") or item.get("reasoning"):
            parts = (Reasoning(reasoning), *parts) if isinstance(reasoning, str) else parts
        parts += _chat_tool_calls(item)
    return Message("system" if role == "developer" else role, parts)


def read_parts(content: object) -> tuple[Part, ...]:
    """Read a message's content, which is one text or a list of parts."""
    if isinstance(content, str):
        return (content,)
    if content is None:
        return ()
    parts: list[Part] = []
    for item in content if isinstance(content, list) else [content]:
        if isinstance(item, dict):
            parts.append(_read_part(item))
        elif isinstance(item, str):
            parts.append(item)
    return tuple(parts)


def _read_part(part: Json) -> Part:
    kind = first_text(part.get("type"))
    if kind in REASONING_TYPES:
        return read_reasoning(part)
    if isinstance(text := part.get("text"), str):
        return text
    if kind == "refusal":
        return first_text(part.get("refusal"))
    if kind in IMAGE_TYPES:
        return _read_image(part)
    if kind.endswith(("tool_use", "_call")) and isinstance(part.get("name"), str):
        return _read_call(part, kind)
    if kind.endswith(("tool_result", "_call_output")):
        call_id = first_text(part.get("tool_use_id"), part.get("call_id"))
        is_error = None if part.get("is_error") is None else bool(part["is_error"])
        return ToolResult(call_id, read_parts(part.get("content", part.get("output"))), is_error)
    return OtherPart(part)


def _read_call(part: Json, kind: str) -> ToolCall:
    return ToolCall(
        first_text(part.get("call_id"), part.get("id")),
        part["name"],
        part.get("arguments", part.get("input")),
        CALL_KINDS.get(kind, "built_in"),
        first_text(part.get("namespace")),
    )


def _read_image(part: Json) -> Image:
    holder = part.get("image_url") or part.get("source") or part.get("image") or part
    places = (dig(holder, key) for key in ("url", "data", "file_id", "path"))
    media_type = first_text(dig(holder, "media_type"), "image/png") if dig(holder, "data") else ""
    detail = first_text(dig(holder, "detail"), part.get("detail"))
    return Image(first_text(holder, *places), media_type, detail)


def read_reasoning(part: Json) -> Reasoning:
    """Read a thinking block of Messages, or a reasoning item of Responses."""
    # Responses and Mistral give a list of texts where Messages gives one.
    given = part.get("thinking") or part.get("content") or part.get("summary")
    text = "\n".join(piece for piece in read_parts(given) if isinstance(piece, str))
    if part.get("type") == "redacted_thinking":
        return Reasoning(text, first_text(part.get("data")), "redacted_thinking")
    if part.get("type") == "reasoning":
        return Reasoning.read(text, first_text(part.get("encrypted_content")), "encrypted_content")
    return Reasoning.read(text, first_text(part.get("signature")), "thinking")


def read_thought_signature(call: Json) -> Reasoning | None:
    """Return the signature that Gemini puts on a tool call of Chat Completions, if there is one."""
    signature = first_text(dig(call, "extra_content", "google", "thought_signature"))
    return Reasoning("", signature, "thought_signature") if signature else None


def _chat_tool_calls(message: Json) -> tuple[Reasoning | ToolCall, ...]:
    calls = objects(message.get("tool_calls"))
    if message.get("function_call"):
        calls.append({"function": message["function_call"]})
    parts: list[Reasoning | ToolCall] = []
    for call in calls:
        if "extra_content" in call and (signature := read_thought_signature(call)):
            parts.append(signature)
        call_id = first_text(call.get("id"))
        if isinstance(custom := call.get("custom"), dict):
            name = first_text(custom.get("name"))
            parts.append(ToolCall(call_id, name, custom.get("input"), "free_text"))
        elif isinstance(function := call.get("function"), dict):
            parts.append(
                ToolCall(call_id, first_text(function.get("name")), function.get("arguments"))
            )
    return tuple(parts)
