"""Rewriting Gemini's bodies as those of Chat Completions. Its fields have two spellings."""

import re
from collections import Counter
from typing import Any

from routerlab.traffic.readers.logged.messages import chat_call, chat_messages, image_part
from routerlab.traffic.readers.logged.values import as_text
from routerlab.wire.drafts import Untranslatable
from routerlab.wire.values import Json, dig, first_text, objects

OPTIONS = {
    "temperature": "temperature",
    "top_p": "top_p",
    "seed": "seed",
    "max_output_tokens": "max_tokens",
    "stop_sequences": "stop",
}
COUNTS = {
    "prompt_token_count": "promptTokenCount",
    "candidates_token_count": "candidatesTokenCount",
    "total_token_count": "totalTokenCount",
    "cached_content_token_count": "cachedContentTokenCount",
    "thoughts_token_count": "thoughtsTokenCount",
}


def request_as_chat(body: Json) -> Json:
    """Return the body of a request, or raise `Untranslatable`."""
    settings = _fields(body)
    settings |= _fields(settings.get("config")) | _fields(settings.get("generation_config"))
    if settings.get("cached_content"):
        raise Untranslatable("content that the provider holds")
    messages = _messages(settings.get("system_instruction") or [], "system")
    chat: Json = {"messages": messages + _messages(body["contents"])}
    chat |= {OPTIONS[name]: settings[name] for name in OPTIONS if name in settings}
    chat["tools"] = [each for tool in objects(settings.get("tools")) for each in _functions(tool)]
    if schema := settings.get("response_json_schema") or settings.get("response_schema"):
        described = {"name": "output", "schema": _json_schema(schema)}
        chat["response_format"] = {"type": "json_schema", "json_schema": described}
    elif settings.get("response_mime_type") == "application/json":
        chat["response_format"] = {"type": "json_object"}
    choice = _fields(_fields(settings.get("tool_config")).get("function_calling_config"))
    return chat | {"tool_choice": {"ANY": "required", "NONE": "none"}.get(str(choice.get("mode")))}


def reply_as_chat(body: Json) -> Json:
    """Return the body of a reply, or raise `Untranslatable`. Google's ADK logs one candidate."""
    fields = _fields(body)
    candidate = _fields(next(iter(objects(body.get("candidates"))), body))
    messages = _messages([candidate.get("content") or {}], "assistant")
    counts = _fields(fields.get("usage_metadata"))
    choice = {"message": (messages or [{}])[-1], "finish_reason": candidate.get("finish_reason")}
    usage = {COUNTS[name]: counts[name] for name in COUNTS if name in counts}
    return {"choices": [choice], "usage": usage, "model": fields.get("model_version")}


def _fields(value: object) -> Json:
    """Return an object's fields that are set, with their names in snake case."""
    items = value.items() if isinstance(value, dict) else ()
    return {
        re.sub("([A-Z])", r"_\1", name).lower(): item for name, item in items if item is not None
    }


def _messages(contents: object, role: str = "") -> list[Json]:
    messages: list[Json] = []
    seen: Counter[tuple[str, str]] = Counter()

    def call_id(kind: str, fields: object) -> str:
        """Return the id given, or one that pairs a function's nth call with its nth result."""
        name = first_text(dig(fields, "name"))
        seen[kind, name] += 1
        return first_text(dig(fields, "id"), f"{name[:30]}_{seen[kind, name]}")

    for turn in contents if isinstance(contents, list) else [contents]:
        turn = turn if isinstance(turn, dict) else {"text": turn}
        content, calls, results = [], [], []
        for part in map(_fields, objects(turn.get("parts", [turn]))):
            if call := _fields(part.get("function_call")):
                calls.append(chat_call(call | {"id": call_id("call", call)}))
            elif result := part.get("function_response"):
                text, answered = as_text(dig(result, "response")), call_id("result", result)
                results.append({"role": "tool", "tool_call_id": answered, "content": text})
            elif part.keys() - {"thought_signature", "role"} and not part.get("thought"):
                content.append(_content_part(part))
        speaker = role or ("assistant" if turn.get("role") == "model" else "user")
        messages += chat_messages(speaker, content, calls, results)
    return messages


def _content_part(part: Json) -> Json:
    if "text" in part:
        return {"type": "text", "text": part["text"]}
    blob = _fields(part.get("inline_data"))
    if not (first_text(blob.get("mime_type")).startswith("image/") and blob.get("data")):
        raise Untranslatable("a part that is neither text nor an image")
    # Google's SDK writes the base64 alphabet for URLs, which a `data:` URL does not take.
    data = str(blob["data"]).replace("-", "+").replace("_", "/")
    return image_part(f"data:{blob['mime_type']};base64,{data}")


def _functions(tool: Json) -> list[Json]:
    fields = _fields(tool)
    if fields.keys() != {"function_declarations"}:
        raise Untranslatable("a tool of the provider's own")
    functions = []
    for declared in map(_fields, objects(fields["function_declarations"])):
        function: Json = {
            name: declared[name] for name in ("name", "description") if name in declared
        }
        if schema := declared.get("parameters_json_schema") or declared.get("parameters"):
            function["parameters"] = _json_schema(schema)
        functions.append({"type": "function", "function": function})
    return functions


def _json_schema(schema: Any) -> Any:
    """Return a schema with the names of its types in lower case, as other providers need."""
    if isinstance(schema, list):
        return list(map(_json_schema, schema))
    if not isinstance(schema, dict):
        return schema
    return {
        name: value.lower() if name == "type" and isinstance(value, str) else _json_schema(value)
        for name, value in schema.items()
    }
