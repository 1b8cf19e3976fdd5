"""Writing a Messages reply, whole or as a stream."""

from routerlab.wire.deltas import Envelope, ReplyPart, StreamWriter
from routerlab.wire.messages.requests import write_tool_use
from routerlab.wire.parts import Part, Reasoning, ToolCall
from routerlab.wire.reply import Reply
from routerlab.wire.streams import write_event
from routerlab.wire.usage import Usage
from routerlab.wire.values import Json

STOP_REASONS = {
    "tool_call": "tool_use",
    "length": "max_tokens",
    "refusal": "refusal",
    "filtered": "refusal",
}


def write_reply(reply: Reply, envelope: Envelope) -> Json:
    """Return the body of a reply that is not streamed."""
    parts = reply.parts[:-1] if reply.ends_in_cut_call else reply.parts
    return {
        "id": f"msg_{envelope.id}",
        "type": "message",
        "role": "assistant",
        "model": envelope.model,
        "content": [_write_block(part) for part in parts],
        **_write_stop(reply),
        "usage": _write_usage(reply.usage),
    }


class MessagesStreamWriter(StreamWriter):
    keep_alive = write_event("ping", {"type": "ping"})

    def reply_began(self) -> bytes:
        message = write_reply(Reply(), self.envelope) | {"stop_reason": None}
        return _event("message_start", message=message)

    def part_began(self, part: ReplyPart) -> bytes:
        block = _write_block(part)
        return _event("content_block_start", index=len(self.parts), content_block=block)

    def part_grew(self, part: ReplyPart, text: str) -> bytes:
        if isinstance(part, ToolCall):
            return self._delta({"type": "input_json_delta", "partial_json": text})
        if isinstance(part, Reasoning):
            return self._delta({"type": "thinking_delta", "thinking": text})
        return self._delta({"type": "text_delta", "text": text})

    def part_ended(self, part: ReplyPart, *, is_cut: bool) -> bytes:
        events = b""
        if isinstance(part, Reasoning) and part.signature:
            events = self._delta({"type": "signature_delta", "signature": part.carried_signature})
        return events + _event("content_block_stop", index=len(self.parts))

    def reply_ended(self, reply: Reply) -> bytes:
        ending = _event("message_delta", delta=_write_stop(reply), usage=_write_usage(reply.usage))
        return ending + _event("message_stop")

    def _delta(self, delta: Json) -> bytes:
        return _event("content_block_delta", index=len(self.parts), delta=delta)


def _event(kind: str, **fields: object) -> bytes:
    return write_event(kind, {"type": kind, **fields})


def _write_block(part: Part) -> Json:
    if isinstance(part, ToolCall):
        return write_tool_use(part)
    if isinstance(part, Reasoning):
        signature = part.carried_signature if part.signature else ""
        return {"type": "thinking", "thinking": part.text, "signature": signature}
    return {"type": "text", "text": part}


def _write_stop(reply: Reply) -> Json:
    reason = STOP_REASONS.get(reply.stop_reason or "", "end_turn")
    return {"stop_reason": reason, "stop_sequence": None}


def _write_usage(usage: Usage) -> Json:
    counts = usage.whole_numbers()
    return {
        "input_tokens": max(counts.input - counts.cache_read - counts.cache_write, 0),
        "cache_creation_input_tokens": counts.cache_write,
        "cache_read_input_tokens": counts.cache_read,
        "output_tokens": counts.output,
        "output_tokens_details": {"thinking_tokens": counts.reasoning},
    }
