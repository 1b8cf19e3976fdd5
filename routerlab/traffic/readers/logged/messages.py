"""Rewriting the messages of LangChain and of tracing tools as a provider takes them."""

from routerlab.traffic.readers.logged.values import without_none
from routerlab.wire.chat.requests import write_call
from routerlab.wire.parts import ToolCall
from routerlab.wire.values import Json, dig, first_text, objects

ROLES = {
    "human": "user",
    "ai": "assistant",
    "model": "assistant",
    "system": "system",
    "tool": "tool",
}
CHAT_FIELDS = ("name", "tool_call_id", "function_call", "refusal", "reasoning_content")


def langchain_fields(message: Json) -> Json:
    """Return a message's own fields, which LangChain puts under `kwargs` or `data`."""
    inner = message.get("kwargs") if "lc" in message else message.get("data")
    if not isinstance(inner, dict):
        return message
    path = message.get("id")  # such as ["langchain", "schema", "messages", "AIMessage"]
    return {"type": path[-1] if isinstance(path, list) and path else message.get("type")} | inner


def role_of(message: Json) -> str:
    """Return a message's role by its usual name, or "" if this is not a message."""
    if role := first_text(message.get("role")):
        return ROLES.get(role, role)
    kind = first_text(message.get("type")).lower().partition("message")[0]
    return ROLES.get(kind, "") if "content" in message else ""


def provider_message(logged: Json) -> Json:
    """Return a message with only what providers take. An item of Responses stays as it is."""
    fields = langchain_fields(logged)
    if not (role := role_of(fields)):
        return without_none(logged)
    content = fields.get("content")
    message = {"role": role, "content": content}
    message |= {name: fields[name] for name in CHAT_FIELDS if fields.get(name)}
    if role == "tool":
        message.pop("name", None)
    calls = fields.get("tool_calls") or dig(fields, "additional_kwargs", "tool_calls")
    # LangChain lists the calls that Claude made both in the content and apart from it.
    has_calls_in_content = any(part.get("type") == "tool_use" for part in objects(content))
    if objects(calls) and not has_calls_in_content:
        message |= {"content": content or None, "tool_calls": list(map(chat_call, objects(calls)))}
    return message


def chat_call(call: Json) -> Json:
    """Return a tool call as Chat Completions has it, given so or as a name with arguments."""
    if "function" in call or "custom" in call:
        fields = ("id", "type", "function", "custom", "extra_content")
        return {"type": "function"} | {name: call[name] for name in fields if call.get(name)}
    arguments = call.get("args", call.get("arguments"))
    return write_call(ToolCall(first_text(call.get("id")), first_text(call.get("name")), arguments))


def chat_messages(
    role: str, content: list[Json], calls: list[Json], results: list[Json]
) -> list[Json]:
    """Return the messages of Chat Completions for one turn that may mix all kinds of part."""
    if not (content or calls):
        return results
    is_one_text = len(content) == 1 and content[0]["type"] == "text"
    message = {"role": role, "content": content[0]["text"] if is_one_text else content or None}
    return [*results, message | {"tool_calls": calls} if calls else message]


def image_part(url: object) -> Json:
    """Return an image as a part of a message of Chat Completions."""
    return {"type": "image_url", "image_url": {"url": url}}
