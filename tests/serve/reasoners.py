"""Scripted providers that speak one protocol, and reason before they answer or call a tool."""

import json

from aiohttp import web

from tests.serve import replies

THOUGHT = "Let me think this through."


def speak_only(upstream, protocol, *tools):
    """Call each of `tools`, a name with its arguments, in turn. After that, say the own name."""
    waiting = list(tools)

    def script(seen):
        if seen.protocol != protocol:
            return web.json_response({"error": {"message": "Not Found"}}, status=404)
        if not seen.body.get("stream"):
            return upstream.answer(seen)
        tool = waiting.pop(0) if waiting and seen.body.get("tools") else None
        mark = f"{upstream.name}-{len(upstream.seen)}"
        events = EVENTS[protocol](mark, f"signed-by-{mark}", tool)
        ending = [b"data: [DONE]\n\n"] if protocol == "chat" else []
        return [*map(replies.event, events), *ending]

    upstream.script = script


def tool_results(seen):
    """The results of tools in a request, as JSON, found where its protocol keeps them."""
    history = seen.body["input" if seen.protocol == "responses" else "messages"]
    if seen.protocol == "messages":
        history = [block for m in history if type(m["content"]) is list for block in m["content"]]
    kinds = ("tool", "tool_result", "function_call_output")
    return [json.dumps(each) for each in history if each.get("role", each.get("type")) in kinds]


def _chat(mark, signature, tool):
    delta = {"content": mark}
    if tool:
        function = {"name": tool[0], "arguments": json.dumps(tool[1])}
        call = {"index": 0, "id": f"call_{mark}", "type": "function", "function": function}
        delta = {"tool_calls": [call]}
    steps = [
        ({"role": "assistant", "reasoning_content": THOUGHT}, None),
        (delta, None),
        ({}, "tool_calls" if tool else "stop"),
    ]
    choices = [[{"index": 0, "delta": delta, "finish_reason": end}] for delta, end in steps]
    usage = {"choices": [], "usage": replies.whole("chat", mark)["usage"]}
    return [{"id": mark} | each for each in [*({"choices": c} for c in choices), usage]]


def _messages(mark, signature, tool):
    start, *answer = _plain_events("messages", mark, tool)
    block = {"type": "thinking", "thinking": "", "signature": ""}
    deltas = [
        {"type": "thinking_delta", "thinking": THOUGHT},
        {"type": "signature_delta", "signature": signature},
    ]
    thinking = [
        {"type": "content_block_start", "index": 0, "content_block": block},
        *({"type": "content_block_delta", "index": 0, "delta": delta} for delta in deltas),
        {"type": "content_block_stop", "index": 0},
    ]
    return [start, *thinking, *(e | {"index": 1} if "index" in e else e for e in answer)]


def _responses(mark, signature, tool):
    start, *answer, end = _plain_events("responses", mark, tool)
    item = {"type": "reasoning", "id": f"rs_{mark}", "summary": []}
    whole = item | {"summary": [{"type": "summary_text", "text": THOUGHT}]}
    whole["encrypted_content"] = signature
    reasoning = [
        {"type": "response.output_item.added", "item": item},
        {"type": "response.reasoning_summary_text.delta", "summary_index": 0, "delta": THOUGHT},
        {"type": "response.output_item.done", "item": whole},
    ]
    end["response"]["output"].insert(0, whole)
    first = [each | {"output_index": 0} for each in reasoning]
    return [start, *first, *(each | {"output_index": 1} for each in answer), end]


def _plain_events(protocol, text, tool):
    return [
        json.loads(each.partition(b"data: ")[2]) for each in replies.stream(protocol, text, tool)
    ]


EVENTS = {"chat": _chat, "messages": _messages, "responses": _responses}
