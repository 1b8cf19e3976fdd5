"""What providers send in each protocol, and what clients ask."""

import json

PATHS = {"chat": "/chat/completions", "messages": "/messages", "responses": "/responses"}
PROTOCOLS = list(PATHS)
USAGE = {"input_tokens": 11, "output_tokens": 7}


def user(content):
    return {"role": "user", "content": content}


def assistant(content="Done."):
    return {"role": "assistant", "content": content}


def request(protocol, history, **keys):
    history = [user(history)] if isinstance(history, str) else history
    if protocol == "responses":
        return {"model": "auto", "input": history, **keys}
    limit = {"max_tokens": 100} if protocol == "messages" else {}
    return {"model": "auto", "messages": history, **limit, **keys}


def tool_round(protocol):
    """A tool call and its result."""
    if protocol == "chat":
        call = {"id": "c1", "type": "function", "function": {"name": "read", "arguments": "{}"}}
        result = {"role": "tool", "tool_call_id": "c1", "content": "easy"}
        return [assistant(None) | {"tool_calls": [call]}, result]
    if protocol == "messages":
        call = {"type": "tool_use", "id": "c1", "name": "read", "input": {"type": "image"}}
        result = {"type": "tool_result", "tool_use_id": "c1", "content": "easy"}
        reminder = {"type": "text", "text": "<system-reminder>easy</system-reminder>"}
        return [assistant([call]), user([result, reminder])]
    return [
        {"type": "function_call", "call_id": "c1", "name": "read", "arguments": "{}"},
        {"type": "function_call_output", "call_id": "c1", "output": "easy"},
    ]


def image(protocol, data="AAAA"):
    url = f"data:image/png;base64,{data}"
    return {
        "chat": {"type": "image_url", "image_url": {"url": url}},
        "messages": {"type": "image", "source": {"type": "base64", "data": data}},
        "responses": {"type": "input_image", "image_url": url},
    }[protocol]


def event(data, *, named=True):
    name = f"event: {data['type']}\n" if named and "type" in data else ""
    return f"{name}data: {json.dumps(data, ensure_ascii=False)}\n\n".encode()


def error(protocol, message="Overloaded"):
    body = {"error": {"type": "overloaded_error", "message": message}}
    if protocol == "responses":
        return {"type": "response.failed", "response": body, **body}
    return {"type": "error", **body} if protocol == "messages" else body


def whole(protocol, text, tool=None):
    """A reply that says `text`, or calls a `tool` given as its name and arguments."""
    if protocol == "chat":
        choice = {"index": 0, "message": assistant(text), "finish_reason": "stop"}
        usage = {"prompt_tokens": 11, "completion_tokens": 7, "total_tokens": 18}
        return {"id": "chat_1", "object": "chat.completion", "choices": [choice], "usage": usage}
    if protocol == "messages":
        block = {"type": "text", "text": text}
        if tool:
            block = {"type": "tool_use", "id": f"toolu_{text}", "name": tool[0], "input": tool[1]}
        ending = {"stop_reason": "tool_use" if tool else "end_turn", "usage": USAGE}
        return {
            "id": f"msg_{text}",
            "type": "message",
            "model": "m",
            **assistant([block]),
            **ending,
        }
    item = {"type": "message", "id": "msg_1", **assistant([{"type": "output_text", "text": text}])}
    if tool:
        item = {"type": "function_call", "call_id": f"call_{text}", "name": tool[0]}
        item["arguments"] = json.dumps(tool[1])
    ending = {"status": "completed", "error": None, "usage": USAGE | {"total_tokens": 18}}
    return {"id": f"resp_{text}", "object": "response", "output": [item], **ending}


def stream(protocol, text, tool=None):
    """The same as events. Those before index `SPOKEN[protocol]` include the text."""
    reply = whole(protocol, text, tool)
    if protocol == "chat":
        steps = [({"role": "assistant"}, None), ({"content": text}, None), ({}, "stop")]
        choices = [[{"index": 0, "delta": delta, "finish_reason": end}] for delta, end in steps]
        return [*(event({"id": "chat_1", "choices": c}) for c in choices), b"data: [DONE]\n\n"]
    if protocol == "messages":
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": text}
        if tool:
            block = reply["content"][0] | {"input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(tool[1])}
        ending = {"delta": {"stop_reason": reply["stop_reason"]}, "usage": {"output_tokens": 7}}
        steps = [
            {"type": "message_start", "message": reply | {"content": [], "stop_reason": None}},
            {"type": "content_block_start", "index": 0, "content_block": block},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", **ending},
            {"type": "message_stop"},
        ]
    else:
        item = {"output_index": 0, "item": reply["output"][0]}
        steps = [
            {"type": "response.created", "response": reply | {"output": [], "usage": None}},
            {"type": "response.output_item.added", **item},
            *([] if tool else [{"type": "response.output_text.delta", "delta": text}]),
            {"type": "response.output_item.done", **item},
            {"type": "response.completed", "response": reply},
        ]
    return list(map(event, steps))


def kev_answer(route, confidence=0.9, levels=(0.9, 0.1, 0, 0), **more):
    """What a System One server says to kev-router's two questions, and to any `more`."""
    score = round(sum(level * share for level, share in enumerate(levels)), 4)
    complexity = {"score": score, "probabilities": dict(zip("0123", levels, strict=True))}
    choice = {"choice": route, "confidence": confidence}
    return {"answers": {"model_route": choice, "complexity": complexity, **more}}


SPOKEN = {"chat": 2, "messages": 3, "responses": 3}
