"""How a client of each protocol asks, and what it makes of a reply, by the official SDKs."""

import json

import anthropic
import openai
import openai.lib.streaming.chat
import openai.lib.streaming.responses
from anthropic.lib.streaming._messages import accumulate_event
from pydantic import TypeAdapter

from tests.serve.replies import PROTOCOLS, request
from tests.translation.answers import STOP_WORDS, Answer, Call, Tokens

PAIRS = [(client, route) for client in PROTOCOLS for route in PROTOCOLS]
TRANSLATED_PAIRS = [(client, route) for client, route in PAIRS if client != route]
SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}}
CLOSED_SCHEMA = SCHEMA | {"required": ["city"], "additionalProperties": False}
REPLY_TYPES = {
    "chat": openai.types.chat.ChatCompletion,
    "messages": anthropic.types.Message,
    "responses": openai.types.responses.Response,
}
EVENT_TYPES = {
    "chat": TypeAdapter(openai.types.chat.ChatCompletionChunk),
    "messages": TypeAdapter(anthropic.types.RawMessageStreamEvent),
    "responses": TypeAdapter(openai.types.responses.ResponseStreamEvent),
}


def text(protocol, words):
    return {"type": "input_text" if protocol == "responses" else "text", "text": words}


def image(protocol, data="AAAA"):
    url = f"data:image/png;base64,{data}"
    source = {"type": "base64", "media_type": "image/png", "data": data}
    return {
        "chat": {"type": "image_url", "image_url": {"url": url}},
        "messages": {"type": "image", "source": source},
        "responses": {"type": "input_image", "image_url": url, "detail": "auto"},
    }[protocol]


def document(protocol):
    file = {"filename": "a.pdf", "file_data": "data:application/pdf;base64,JVBE"}
    source = {"type": "base64", "media_type": "application/pdf", "data": "JVBE"}
    return {
        "chat": {"type": "file", "file": file},
        "messages": {"type": "document", "source": source, "title": "a.pdf"},
        "responses": {"type": "input_file", **file},
    }[protocol]


def tool(protocol, name="weather", schema=SCHEMA):
    function = {"name": name, "description": "Looks it up.", "parameters": schema}
    return {
        "chat": {"type": "function", "function": function},
        "messages": {"name": name, "description": "Looks it up.", "input_schema": schema},
        "responses": {"type": "function", **function, "strict": False},
    }[protocol]


def results(protocol, *pairs):
    """The messages that give each call's id its content."""
    if protocol == "chat":
        return [{"role": "tool", "tool_call_id": id, "content": said} for id, said in pairs]
    if protocol == "responses":
        return [
            {"type": "function_call_output", "call_id": id, "output": said} for id, said in pairs
        ]
    blocks = [{"type": "tool_result", "tool_use_id": id, "content": said} for id, said in pairs]
    return [{"role": "user", "content": blocks}]


def thinking(protocol):
    """The fields that ask for a medium effort."""
    return {
        "chat": {"reasoning_effort": "medium"},
        "messages": {"thinking": {"type": "enabled", "budget_tokens": 8192}, "max_tokens": 20000},
        "responses": {"reasoning": {"effort": "medium"}},
    }[protocol]


def converse(gateway, protocol, history, *, streamed=False, **keys):
    """The final reply as JSON, from the SDK's `create` or its stream helper."""
    sdk, body = gateway.sdk(protocol), request(protocol, history, **keys)
    sdk._client._strict_response_validation = True
    if not streamed:
        return sdk.create(**body).to_dict()
    if protocol == "chat":
        body["stream_options"] = {"include_usage": True}
    with sdk.stream(**body) as stream:
        if protocol == "messages":
            return stream.get_final_message().to_dict()
        if protocol == "responses":
            return list(stream)[-1].response.to_dict(warnings=False)
        list(stream)
        return stream.current_completion_snapshot.to_dict()


def as_history(protocol, reply):
    """A reply as the client sends it back."""
    if protocol == "chat":
        return [reply["choices"][0]["message"]]
    if protocol == "messages":
        return [{"role": "assistant", "content": reply["content"]}]
    return reply["output"]


def events_in(protocol, content):
    """A stream's events. Each but an error must be strictly of the SDK's type."""
    events = []
    for block in filter(None, content.decode().split("\n\n")):
        fields = dict(line.split(": ", 1) for line in block.split("\n"))
        if fields.get("data", "[DONE]") == "[DONE]" or fields.get("event") == "ping":
            continue
        events.append(event := json.loads(fields["data"]))
        assert fields.get("event") == event.get("type")
        if "error" not in event:
            EVENT_TYPES[protocol].validate_json(fields["data"], strict=True)
    return events


def final_reply(protocol, content):
    """What the SDK's helper makes of a stream's bytes."""
    events = [EVENT_TYPES[protocol].validate_python(each) for each in events_in(protocol, content)]
    if protocol == "messages":
        snapshot, buffers = None, {}
        for event in events:
            snapshot = accumulate_event(event=event, current_snapshot=snapshot, json_bufs=buffers)
        return snapshot.to_dict()
    if protocol == "chat":
        state = openai.lib.streaming.chat.ChatCompletionStreamState()
        for event in events:
            state.handle_chunk(event)
        return state.current_completion_snapshot.to_dict()
    state = openai.lib.streaming.responses.ResponseStreamState(
        input_tools=openai.omit, text_format=openai.omit
    )
    for event in events:
        state.handle_event(event)
    return events[-1].response.to_dict()


def understood(protocol, reply):
    """The `Answer` in a reply, which must be strictly of the SDK's type."""
    REPLY_TYPES[protocol].model_validate_json(json.dumps(reply), strict=True)
    stops = {word: stop for stop, word in STOP_WORDS[protocol].items()}
    usage = reply.get("usage")
    if protocol == "chat":
        (choice,) = reply["choices"]
        message = choice["message"]
        calls = [_call(each["id"], each["function"]) for each in message.get("tool_calls") or []]
        tokens = usage and _openai_tokens(usage, "prompt", "completion")
        said, thought = message["content"] or "", message.get("reasoning_content", "")
        return Answer(said, tuple(calls), thought, stops[choice["finish_reason"]], tokens)
    if protocol == "messages":
        blocks = reply["content"]
        calls = [Call(b["id"], b["name"], b["input"]) for b in blocks if b["type"] == "tool_use"]
        cache = usage["cache_read_input_tokens"], usage["cache_creation_input_tokens"]
        reasoning = usage["output_tokens_details"]["thinking_tokens"]
        tokens = Tokens(
            usage["input_tokens"] + sum(cache), usage["output_tokens"], *cache, reasoning
        )
        said, thought = ("".join(b.get(key, "") for b in blocks) for key in ("text", "thinking"))
        return Answer(said, tuple(calls), thought, stops[reply["stop_reason"]], tokens)
    items = reply["output"]
    calls = [_call(item["call_id"], item) for item in items if item["type"] == "function_call"]
    said, thought = (
        "".join(part["text"] for item in items for part in item.get(key) or [])
        for key in ("content", "summary")
    )
    stop = "call" if calls else "end"
    if reply["status"] != "completed":
        stop = stops[reply["incomplete_details"]["reason"]]
    return Answer(said, tuple(calls), thought, stop, _openai_tokens(usage, "input", "output"))


def _call(call_id, function):
    try:
        return Call(call_id, function["name"], json.loads(function["arguments"]))
    except ValueError:
        return Call(call_id, function["name"], function["arguments"])


def _openai_tokens(usage, given, written):
    counts = usage[f"{given}_tokens"], usage[f"{written}_tokens"]
    assert usage["total_tokens"] == sum(counts)
    cache = usage[f"{given}_tokens_details"]
    reasoning = usage[f"{written}_tokens_details"]["reasoning_tokens"]
    return Tokens(*counts, cache["cached_tokens"], cache["cache_write_tokens"], reasoning)
