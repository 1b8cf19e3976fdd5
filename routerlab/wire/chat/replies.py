"""Writing a Chat Completions reply, whole or as a stream."""

from routerlab.wire.chat.requests import write_call
from routerlab.wire.deltas import Envelope, ReplyPart, StreamWriter
from routerlab.wire.parts import Reasoning, ToolCall
from routerlab.wire.reply import Reply
from routerlab.wire.streams import write_event
from routerlab.wire.usage import Usage
from routerlab.wire.values import Json

FINISH_REASONS = {
    "tool_call": "tool_calls",
    "length": "length",
    "refusal": "content_filter",
    "filtered": "content_filter",
}


def write_reply(reply: Reply, envelope: Envelope) -> Json:
    """Return the body of a reply that is not streamed."""
    calls = [write_call(call) for call in reply.tool_calls]
    message: Json = {"role": "assistant", "content": reply.text or (None if calls else "")}
    message["refusal"] = None
    if reply.reasoning:
        message["reasoning_content"] = reply.reasoning
    if calls:
        message["tool_calls"] = calls
    choice = {"index": 0, "message": message, "logprobs": None, "finish_reason": _finish(reply)}
    content = {"choices": [choice], "usage": _write_usage(reply.usage)}
    return _heading(envelope, "chat.completion") | content


class ChatStreamWriter(StreamWriter):
    def __init__(self, envelope: Envelope) -> None:
        super().__init__(envelope)
        self._heading = _heading(envelope, "chat.completion.chunk")
        self._call_index = -1

    def reply_began(self) -> bytes:
        return self._chunk({"role": "assistant", "content": ""})

    def part_began(self, part: ReplyPart) -> bytes:
        if not isinstance(part, ToolCall):
            return b""
        self._call_index += 1
        field, empty = _call_fields(part, "")
        call = {"id": part.id, "type": field, field: {"name": part.name, **empty}}
        return self._chunk({"tool_calls": [{"index": self._call_index, **call}]})

    def part_grew(self, part: ReplyPart, text: str) -> bytes:
        if isinstance(part, ToolCall):
            field, added = _call_fields(part, text)
            return self._chunk({"tool_calls": [{"index": self._call_index, field: added}]})
        return self._chunk(
            {"reasoning_content" if isinstance(part, Reasoning) else "content": text}
        )

    def part_ended(self, part: ReplyPart, *, is_cut: bool) -> bytes:
        return b""

    def reply_ended(self, reply: Reply) -> bytes:
        events = self._chunk({}, _finish(reply))
        if self.envelope.wants_usage:
            usage = {"choices": [], "usage": _write_usage(reply.usage)}
            events += write_event(None, self._heading | usage)
        return events + b"data: [DONE]\n\n"

    def _chunk(self, delta: Json, finish_reason: str | None = None) -> bytes:
        choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
        return write_event(None, {**self._heading, "choices": [choice]})


def _heading(envelope: Envelope, kind: str) -> Json:
    identity = {"id": f"chatcmpl-{envelope.id}", "object": kind}
    return identity | {"created": envelope.created, "model": envelope.model}


def _call_fields(call: ToolCall, text: str) -> tuple[str, Json]:
    """Return the field that holds a call of this kind, and the piece of it that adds this text."""
    if call.kind == "free_text":
        return "custom", {"input": text}
    return "function", {"arguments": text}


def _finish(reply: Reply) -> str:
    return FINISH_REASONS.get(reply.stop_reason or "", "stop")


def _write_usage(usage: Usage) -> Json:
    counts = usage.whole_numbers()
    return {
        "prompt_tokens": counts.input,
        "completion_tokens": counts.output,
        "total_tokens": counts.input + counts.output,
        "prompt_tokens_details": {
            "cached_tokens": counts.cache_read,
            "cache_write_tokens": counts.cache_write,
        },
        "completion_tokens_details": {"reasoning_tokens": counts.reasoning},
    }
