"""What a model says, and how each provider spells it. None of this uses routerlab's own codecs."""

import json
from typing import NamedTuple

from tests.serve.replies import event

DONE = b"data: [DONE]\n\n"
SIGNATURES = {"messages": "signed-by-anthropic", "responses": "sealed-by-openai"}
STOP_WORDS = {
    "chat": {"end": "stop", "call": "tool_calls", "length": "length", "filter": "content_filter"},
    "messages": {
        "end": "end_turn",
        "call": "tool_use",
        "length": "max_tokens",
        "filter": "refusal",
    },
    "responses": {"length": "max_output_tokens", "filter": "content_filter"},
}


class Call(NamedTuple):
    id: str
    name: str
    arguments: object  # an object, or else text that may not be JSON

    @property
    def text(self):
        return self.arguments if isinstance(self.arguments, str) else json.dumps(self.arguments)


class Tokens(NamedTuple):
    input: int = 1000  # with those of the cache
    output: int = 50
    cache_read: int = 800
    cache_write: int = 120
    reasoning: int = 30


class Answer(NamedTuple):
    text: str = ""
    calls: tuple[Call, ...] = ()
    reasoning: str = ""
    stop: str = "end"
    tokens: Tokens = Tokens()


def calling(*calls, **fields):
    return Answer(calls=calls, **{"stop": "call"} | fields)


def whole(protocol, answer):
    """The body of a reply."""
    return {"chat": _completion, "messages": _message, "responses": _response}[protocol](answer)


def stream(protocol, answer):
    """The same as events, with each text in pieces."""
    if protocol == "chat":
        return _chat_events(answer)
    if protocol == "messages":
        return list(map(event, _message_events(answer)))
    events = _response_events(answer)
    return [event(each | {"sequence_number": number}) for number, each in enumerate(events)]


def chunk(finish_reason=None, **delta):
    """One event of Chat Completions."""
    choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
    return event(_heading("chat.completion.chunk") | {"choices": [choice]})


def call_chunk(index, arguments, name=None, call_id=None):
    call = {"index": index, "id": call_id, "function": {"name": name, "arguments": arguments}}
    return chunk(tool_calls=[call | {"type": "function"} if name else call])


def _halves(text):
    return filter(None, [text[: len(text) // 2], text[len(text) // 2 :]])


def _heading(kind):
    return {"id": "chatcmpl-1", "object": kind, "created": 1, "model": "real-model"}


def _openai_usage(tokens, given, written):
    cache = {"cached_tokens": tokens.cache_read, "cache_write_tokens": tokens.cache_write}
    return {
        f"{given}_tokens": tokens.input,
        f"{written}_tokens": tokens.output,
        "total_tokens": tokens.input + tokens.output,
        f"{given}_tokens_details": cache,
        f"{written}_tokens_details": {"reasoning_tokens": tokens.reasoning},
    }


def _completion(answer):
    message = {"role": "assistant", "content": answer.text or None}
    if answer.reasoning:
        message["reasoning_content"] = answer.reasoning
    if answer.calls:
        message["tool_calls"] = [
            {"id": c.id, "type": "function", "function": {"name": c.name, "arguments": c.text}}
            for c in answer.calls
        ]
    choice = {"index": 0, "message": message, "finish_reason": STOP_WORDS["chat"][answer.stop]}
    usage = _openai_usage(answer.tokens, "prompt", "completion")
    return _heading("chat.completion") | {"choices": [choice], "usage": usage}


def _chat_events(answer):
    events = [chunk(role="assistant")]
    events += [chunk(reasoning_content=piece) for piece in _halves(answer.reasoning)]
    events += [chunk(content=piece) for piece in _halves(answer.text)]
    for index, call in enumerate(answer.calls):
        events.append(call_chunk(index, "", call.name, call.id))
        events += [call_chunk(index, piece) for piece in _halves(call.text)]
    usage = {"choices": [], "usage": _completion(answer)["usage"]}
    ending = chunk(STOP_WORDS["chat"][answer.stop])
    return [*events, ending, event(_heading("chat.completion.chunk") | usage), DONE]


def _message(answer):
    thinking = {"thinking": answer.reasoning, "signature": SIGNATURES["messages"]}
    blocks = [{"type": "thinking", **thinking}] if answer.reasoning else []
    blocks += [{"type": "text", "text": answer.text}] if answer.text else []
    for call in answer.calls:
        given = {} if isinstance(call.arguments, str) else call.arguments
        blocks.append({"type": "tool_use", "id": call.id, "name": call.name, "input": given})
    tokens = answer.tokens
    usage = {
        "input_tokens": tokens.input - tokens.cache_read - tokens.cache_write,
        "cache_read_input_tokens": tokens.cache_read,
        "cache_creation_input_tokens": tokens.cache_write,
        "output_tokens": tokens.output,
        "output_tokens_details": {"thinking_tokens": tokens.reasoning},
    }
    heading = {"id": "msg_1", "type": "message", "role": "assistant", "model": "real-model"}
    stop_reason = STOP_WORDS["messages"][answer.stop]
    return heading | {"content": blocks, "stop_reason": stop_reason, "usage": usage}


def _message_events(answer):
    message, calls = _message(answer), iter(answer.calls)
    output = {key: message["usage"].pop(key) for key in ("output_tokens", "output_tokens_details")}
    empty = {"content": [], "stop_reason": None, "usage": message["usage"] | {"output_tokens": 1}}
    yield {"type": "message_start", "message": message | empty}
    yield {"type": "ping"}
    for index, block in enumerate(message["content"]):
        kind = block["type"]
        if kind == "tool_use":
            start, pieces = block | {"input": {}}, _halves(next(calls).text)
            deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in pieces]
        else:
            start = dict.fromkeys(block, "") | {"type": kind}
            deltas = [{"type": f"{kind}_delta", kind: piece} for piece in _halves(block[kind])]
        if kind == "thinking":
            deltas.append({"type": "signature_delta", "signature": block["signature"]})
        yield {"type": "content_block_start", "index": index, "content_block": start}
        yield from ({"type": "content_block_delta", "index": index, "delta": d} for d in deltas)
        yield {"type": "content_block_stop", "index": index}
    yield {
        "type": "message_delta",
        "delta": {"stop_reason": message["stop_reason"]},
        "usage": output,
    }
    yield {"type": "message_stop"}


def _response(answer):
    items = []
    if answer.reasoning:
        summary = [{"type": "summary_text", "text": answer.reasoning}]
        sealed = {"encrypted_content": SIGNATURES["responses"]}
        items.append({"type": "reasoning", "id": "rs_1", "summary": summary, **sealed})
    if answer.text:
        content = [{"type": "output_text", "text": answer.text, "annotations": []}]
        message = {"role": "assistant", "status": "completed", "content": content}
        items.append({"type": "message", "id": "msg_1", **message})
    for number, call in enumerate(answer.calls):
        fields = {"call_id": call.id, "name": call.name, "arguments": call.text}
        items.append({"type": "function_call", "id": f"fc_{number}", **fields})
    reason = STOP_WORDS["responses"].get(answer.stop)
    return {
        "id": "resp_1",
        "object": "response",
        "created_at": 1,
        "model": "real-model",
        "tools": [],
        "tool_choice": "auto",
        "parallel_tool_calls": True,
        "status": "incomplete" if reason else "completed",
        "incomplete_details": reason and {"reason": reason},
        "output": items,
        "usage": _openai_usage(answer.tokens, "input", "output"),
    }


def _response_events(answer):
    response = _response(answer)
    empty = {"status": "in_progress", "incomplete_details": None, "output": [], "usage": None}
    yield {"type": "response.created", "response": response | empty}
    for index, item in enumerate(response["output"]):
        place = {"item_id": item["id"], "output_index": index}
        blanks = {"summary": [], "content": [], "arguments": "", "encrypted_content": None}
        added = {key: blanks.get(key, value) for key, value in item.items()}
        yield {"type": "response.output_item.added", "output_index": index, "item": added}
        if item["type"] == "reasoning":
            kind, text = "reasoning_summary_text", answer.reasoning
            place["summary_index"], part = 0, item["summary"][0] | {"text": ""}
            yield {"type": "response.reasoning_summary_part.added", **place, "part": part}
        elif item["type"] == "message":
            kind, text = "output_text", answer.text
            place["content_index"], part = 0, item["content"][0] | {"text": ""}
            yield {"type": "response.content_part.added", **place, "part": part}
            place["logprobs"] = []
        else:
            kind, text = "function_call_arguments", item["arguments"]
        yield from ({"type": f"response.{kind}.delta", **place, "delta": p} for p in _halves(text))
        yield {"type": "response.output_item.done", "output_index": index, "item": item}
    yield {"type": f"response.{response['status']}", "response": response}
