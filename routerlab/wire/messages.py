"""Anthropic's Messages."""

from routerlab.wire.history import read_parts
from routerlab.wire.parts import Part
from routerlab.wire.protocol import Protocol, Signal, notable_events, write_event
from routerlab.wire.reply import StopReason, read_stop_reason
from routerlab.wire.values import Json, dig

COUNT_TOKENS = "/messages/count_tokens"


class Messages(Protocol):
    name, path, output_limit_field = "messages", "/messages", "max_tokens"
    notable = notable_events(b'message_stop"')

    def system(self, body: Json) -> object:
        return body.get("system")

    def output_format(self, body: Json) -> object:
        return dig(body, "output_config", "format") or body.get("output_format")

    def key_headers(self, key: str) -> dict[str, str]:
        return super().key_headers(key) | {"x-api-key": key}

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

    def error_body(self, status: int, message: str) -> Json:
        kind = "api_error" if status >= 500 else super().error_body(status, "")["error"]["type"]
        return {"type": "error", "error": {"type": kind, "message": message}}

    def error_event(self, message: str) -> bytes:
        return write_event("error", self.error_body(502, message))


MESSAGES = Messages()
