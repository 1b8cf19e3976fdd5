"""OpenAI's Responses."""

from routerlab.wire.failures import describe_error
from routerlab.wire.history import read_messages
from routerlab.wire.parts import Part, ToolCall
from routerlab.wire.protocol import Protocol, Signal, notable_events, write_event
from routerlab.wire.reply import StopReason, read_stop_reason
from routerlab.wire.values import Json, dig, objects

LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed")
PREAMBLE_EVENTS = (
    *("response.created", "response.queued", "response.in_progress", "ping", "keepalive"),
    *("response.content_part.added", "response.reasoning_summary_part.added"),
)


class Responses(Protocol):
    name, path, output_limit_field = "responses", "/responses", "max_output_tokens"
    notable = notable_events(
        rb'response\.(?:created|completed|incomplete|failed)"|encrypted_content"'
    )

    def history(self, body: Json) -> list[Json]:
        given = body.get("input")
        return [{"role": "user", "content": given}] if isinstance(given, str) else objects(given)

    def system(self, body: Json) -> object:
        return body.get("instructions")

    def output_format(self, body: Json) -> object:
        return dig(body, "text", "format")

    def handles_in_request(self, body: Json) -> list[str]:
        return _handles(body.get("previous_response_id"), self.history(body)[::-1])

    def read_output(self, body: Json) -> tuple[list[Part], StopReason | None]:
        items = objects(body.get("output"))
        parts = [part for message in read_messages(items) for part in message.parts]
        contents = (part for item in items for part in objects(item.get("content")))
        if any(part.get("type") == "refusal" for part in contents):
            return parts, "refusal"
        word = dig(body, "incomplete_details", "reason") or body.get("status")
        if word == "completed" and any(isinstance(part, ToolCall) for part in parts):
            return parts, "tool_call"
        return parts, read_stop_reason(word)

    def error_in(self, data: Json) -> str | None:
        response = data.get("response", data)
        if data.get("type") == "response.failed" or dig(response, "status") == "failed":
            return describe_error(dig(response, "error")) or "the response failed"
        return super().error_in(data)

    def handles_in_reply(self, data: Json) -> list[str]:
        response = data.get("response", data)
        items = objects(dig(response, "output")) + objects([data.get("item")])
        return _handles(dig(response, "id"), items)

    def is_preamble(self, event: Json) -> bool:
        if event.get("type") == "response.output_item.added":
            # Any other item is a tool call, which the provider may already be running.
            return dig(event, "item", "type") in ("message", "reasoning")
        return event.get("type") in PREAMBLE_EVENTS

    def signal(self, name: bytes, event: Json) -> Signal:
        return "last" if event.get("type") in LAST_EVENTS else None

    def error_event(self, message: str) -> bytes:
        # Codex reads `response.error`, and the SDK raises only on the outer one.
        error = {"code": "server_error", "message": message}
        response = {"object": "response", "status": "failed", "error": error, "output": []}
        kind = "response.failed"
        return write_event(kind, {"type": kind, "response": response, "error": error})


RESPONSES = Responses()


def _handles(response_id: object, items: list[Json]) -> list[str]:
    values = [response_id, *(item.get("encrypted_content") for item in items)]
    return [value for value in values if value and isinstance(value, str)]
