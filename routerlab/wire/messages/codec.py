"""Messages as a `Protocol`."""

from collections.abc import Callable
from typing import ClassVar

from routerlab.wire.deltas import Envelope, StreamReader, StreamWriter
from routerlab.wire.dialect import Dialect
from routerlab.wire.drafts import Draft, Untranslatable
from routerlab.wire.failures import Failure, usual_status
from routerlab.wire.history import read_parts, read_reasoning
from routerlab.wire.messages import reading, replies, requests, thinking
from routerlab.wire.parts import Part, Reasoning
from routerlab.wire.protocol import Protocol, Signal, notable_events
from routerlab.wire.reply import Reply, StopReason, read_stop_reason
from routerlab.wire.request import Request
from routerlab.wire.streams import write_event
from routerlab.wire.values import Json, dig

COUNT_TOKENS = "/messages/count_tokens"


class Messages(Protocol):
    name, path, output_limit_field = "messages", "/messages", "max_tokens"
    notable = notable_events(b'message_stop"')
    headers: ClassVar[dict[str, str]] = {"anthropic-version": "2023-06-01"}
    has_strict_output = True

    def read_options(self, fields: Json) -> Json:
        return requests.read_options(fields)

    def write_request(self, draft: Draft) -> Json:
        return requests.write_request(draft)

    def write_reply(self, reply: Reply, envelope: Envelope) -> Json:
        return replies.write_reply(reply, envelope)

    def stream_reader(self) -> StreamReader:
        return reading.MessagesStreamReader()

    def stream_writer(self, envelope: Envelope) -> StreamWriter:
        return replies.MessagesStreamWriter(envelope)

    def system(self, body: Json) -> object:
        return body.get("system")

    def output_format(self, body: Json) -> object:
        return dig(body, "output_config", "format") or body.get("output_format")

    def check_translatable(self, body: Json, request: Request) -> list[str]:
        if request.messages and request.messages[-1].role == "assistant":
            raise Untranslatable("a prefilled start of the reply")
        return []

    def takes_reasoning(self, reasoning: Reasoning, dialect: Dialect) -> bool:
        return thinking.is_signed_thinking(reasoning)

    def without_reasoning(self, body: Json, is_dropped: Callable[[Reasoning], bool]) -> Json:
        return thinking.without_blocks(body, lambda block: is_dropped(read_reasoning(block)))

    def read_output(self, body: Json) -> tuple[list[Part], StopReason | None]:
        return list(read_parts(body.get("content"))), read_stop_reason(body.get("stop_reason"))

    def is_preamble(self, event: Json) -> bool:
        if event.get("type") == "content_block_start":
            block = event.get("content_block")
            return "" in (dig(block, "text"), dig(block, "thinking"))
        return event.get("type") in ("ping", "message_start")

    def signal(self, name: bytes, event: Json) -> Signal:
        # The SDK skips an error whose event line is missing, so that one ends nothing.
        return "last" if name == b"error" or event.get("type") == "message_stop" else None

    def error_body(self, status: int, message: str, failure: Failure | None = None) -> Json:
        kind = super().error_body(status, "")["error"]["type"]
        if status >= 500:
            kind = "overloaded_error" if status in (503, 529) else "api_error"
        if failure is Failure.TOO_LARGE:
            message = f"prompt is too long: {message}"  # Claude Code compacts on these words
        return {"type": "error", "error": {"type": kind, "message": message}}

    def error_event(self, message: str, failure: Failure | None = None) -> bytes:
        return write_event("error", self.error_body(usual_status(failure), message, failure))


MESSAGES = Messages()
