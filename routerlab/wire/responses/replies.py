"""Writing a Responses reply, whole or as a stream."""

from itertools import count

from routerlab.wire.deltas import Envelope, ReplyPart, StreamWriter
from routerlab.wire.failures import Failure
from routerlab.wire.parts import Part, Reasoning, ToolCall
from routerlab.wire.protocol import ERROR_CODES
from routerlab.wire.reply import Reply
from routerlab.wire.responses.requests import write_call, write_summary
from routerlab.wire.streams import write_event
from routerlab.wire.usage import Usage
from routerlab.wire.values import Json

INCOMPLETE_REASONS = {
    "length": "max_output_tokens",
    "refusal": "content_filter",
    "filtered": "content_filter",
}


def write_reply(reply: Reply, envelope: Envelope) -> Json:
    """Return the body of a reply that is not streamed."""
    reason = INCOMPLETE_REASONS.get(reply.stop_reason or "")
    output = [_write_item(part, index, envelope) for index, part in enumerate(reply.parts)]
    if reply.ends_in_cut_call:
        output[-1]["status"] = "incomplete"
    return {
        "id": f"resp_{envelope.id}",
        "object": "response",
        "created_at": envelope.created,
        "model": envelope.model,
        "status": "incomplete" if reason else "completed",
        "incomplete_details": {"reason": reason} if reason else None,
        "error": None,
        "output": output,
        "usage": _write_usage(reply.usage),
        # The schema requires these. They echo nothing, as the request is freed during a stream.
        "tools": [],
        "tool_choice": "auto",
        "parallel_tool_calls": True,
    }


def write_failure(response: Json, message: str, failure: Failure | None) -> Json:
    """Return the fields of the event that says that a response has failed."""
    # Codex reads `response.error`, and the SDK raises only on the outer one.
    error = {"code": ERROR_CODES.get(failure, "server_error"), "message": message}
    return {"response": response | {"status": "failed", "error": error}, "error": error}


class ResponsesStreamWriter(StreamWriter):
    def __init__(self, envelope: Envelope) -> None:
        super().__init__(envelope)
        self._sequence = count()
        self._place: Json = {}  # the fields by which events name the open part

    def reply_began(self) -> bytes:
        response = write_reply(Reply(), self.envelope) | {"status": "in_progress", "usage": None}
        created = self._event("created", response=response)
        return created + self._event("in_progress", response=response)

    def part_began(self, part: ReplyPart) -> bytes:
        index = len(self.parts)
        item = _write_item(part, index, self.envelope) | {"status": "in_progress"}
        self._place = {"item_id": item["id"], "output_index": index}
        item |= {field: "" for field in ("arguments", "input") if field in item}
        item.pop("encrypted_content", None)
        if isinstance(part, str):
            events = self._event(
                "output_item.added", output_index=index, item=item | {"content": []}
            )
            self._place["content_index"] = 0
            return events + self._event("content_part.added", **self._place, part=_write_text(""))
        return self._event("output_item.added", output_index=index, item=item)

    def part_grew(self, part: ReplyPart, text: str) -> bytes:
        if isinstance(part, str):
            return self._event("output_text.delta", **self._place, delta=text, logprobs=[])
        if isinstance(part, ToolCall):
            return self._event(f"{_call_events(part)}.delta", **self._place, delta=text)
        events = b""
        if "summary_index" not in self._place:  # reasoning may be a signature with no text
            self._place["summary_index"] = 0
            empty = {"type": "summary_text", "text": ""}
            events = self._event("reasoning_summary_part.added", **self._place, part=empty)
        return events + self._event("reasoning_summary_text.delta", **self._place, delta=text)

    def part_ended(self, part: ReplyPart, *, is_cut: bool) -> bytes:
        if is_cut and isinstance(part, ToolCall):
            return b""  # Codex would run a call that is reported as done
        index, place, events = len(self.parts), self._place, b""
        item = _write_item(part, index, self.envelope)
        if isinstance(part, str):
            events += self._event("output_text.done", **place, text=part, logprobs=[])
            events += self._event("content_part.done", **place, part=item["content"][0])
        elif isinstance(part, ToolCall):
            whole = {field: item[field] for field in ("arguments", "input") if field in item}
            events += self._event(f"{_call_events(part)}.done", **place, **whole)
        elif part.text:
            events += self._event("reasoning_summary_text.done", **place, text=part.text)
            events += self._event("reasoning_summary_part.done", **place, part=item["summary"][0])
        return events + self._event("output_item.done", output_index=index, item=item)

    def reply_ended(self, reply: Reply) -> bytes:
        response = write_reply(reply, self.envelope)
        return self._event(response["status"], response=response)

    def reply_failed(self, message: str, failure: Failure) -> bytes:
        response = write_reply(Reply(), self.envelope) | {"usage": None}
        return self._event("failed", **write_failure(response, message, failure))

    def _event(self, name: str, **fields: object) -> bytes:
        kind = f"response.{name}"
        return write_event(kind, {"type": kind, "sequence_number": next(self._sequence), **fields})


def _call_events(call: ToolCall) -> str:
    """Return the name that the events of a call's arguments begin with."""
    return "custom_tool_call_input" if call.kind == "free_text" else "function_call_arguments"


def _write_item(part: Part, index: int, envelope: Envelope) -> Json:
    name = f"{envelope.id}{index}"
    if isinstance(part, ToolCall):
        prefix = "ctc" if part.kind == "free_text" else "fc"
        return {"id": f"{prefix}_{name}", **write_call(part), "status": "completed"}
    if isinstance(part, Reasoning):
        item = {"id": f"rs_{name}", "type": "reasoning", "summary": write_summary(part)}
        # Even with no signature, the mark keeps the item from a provider that would refuse it.
        return item | {"encrypted_content": part.carried_signature}
    message = {"id": f"msg_{name}", "type": "message", "role": "assistant", "status": "completed"}
    return message | {"content": [_write_text(part)]}


def _write_text(text: object) -> Json:
    return {"type": "output_text", "text": text, "annotations": []}


def _write_usage(usage: Usage) -> Json:
    counts = usage.whole_numbers()
    return {
        "input_tokens": counts.input,
        "input_tokens_details": {
            "cached_tokens": counts.cache_read,
            "cache_write_tokens": counts.cache_write,
        },
        "output_tokens": counts.output,
        "output_tokens_details": {"reasoning_tokens": counts.reasoning},
        "total_tokens": counts.input + counts.output,
    }
