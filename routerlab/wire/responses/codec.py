"""Responses as a `Protocol`."""

from collections.abc import Callable

from routerlab.wire.deltas import Envelope, StreamReader, StreamWriter
from routerlab.wire.dialect import Dialect
from routerlab.wire.drafts import Draft
from routerlab.wire.failures import Failure, describe_error
from routerlab.wire.history import read_reasoning
from routerlab.wire.parts import CARRIED_PREFIX, Part, Reasoning
from routerlab.wire.protocol import Protocol, Signal, notable_events
from routerlab.wire.reply import Reply, StopReason
from routerlab.wire.responses import reading, replies, requests
from routerlab.wire.streams import write_event
from routerlab.wire.values import Json, dig, objects

PREAMBLE_EVENTS = (
    *("response.created", "response.queued", "response.in_progress", "ping", "keepalive"),
    *("response.content_part.added", "response.reasoning_summary_part.added"),
)


class Responses(Protocol):
    name, path, output_limit_field = "responses", "/responses", "max_output_tokens"
    notable = notable_events(
        rb'response\.(?:created|completed|incomplete|failed)"|encrypted_content"'
    )

    def read_options(self, fields: Json) -> Json:
        return requests.read_options(fields)

    def write_request(self, draft: Draft) -> Json:
        return requests.write_request(draft)

    def write_reply(self, reply: Reply, envelope: Envelope) -> Json:
        return replies.write_reply(reply, envelope)

    def stream_reader(self) -> StreamReader:
        return reading.ResponsesStreamReader()

    def stream_writer(self, envelope: Envelope) -> StreamWriter:
        return replies.ResponsesStreamWriter(envelope)

    def tools(self, body: Json) -> list[Json]:
        items = (
            item for item in objects(body.get("input")) if item.get("type") == "additional_tools"
        )
        return super().tools(body) + [tool for item in items for tool in objects(item.get("tools"))]

    def history(self, body: Json) -> list[Json]:
        given = body.get("input")
        return [{"role": "user", "content": given}] if isinstance(given, str) else objects(given)

    def system(self, body: Json) -> object:
        return body.get("instructions")

    def output_format(self, body: Json) -> object:
        return dig(body, "text", "format")

    def handles_in_request(self, body: Json) -> list[str]:
        conversation = dig(body, "conversation", "id") or body.get("conversation")
        values, is_latest_turn = [body.get("previous_response_id"), conversation], True
        # Where the provider stores nothing, the reasoning of earlier turns can be left behind.
        is_whole_history = body.get("store") is False
        for item in reversed(self.history(body)):
            kind = item.get("type")
            is_latest_turn = is_latest_turn and item.get("role") != "user"
            if kind == "item_reference" or (kind is None and item.keys() == {"id"}):
                values.append(item.get("id"))
            elif is_latest_turn or kind != "reasoning" or not is_whole_history:
                values.append(item.get("encrypted_content"))
        return _handles(*values)

    def takes_reasoning(self, reasoning: Reasoning, dialect: Dialect) -> bool:
        return bool(reasoning.signature) and reasoning.field == "encrypted_content"

    def without_reasoning(self, body: Json, is_dropped: Callable[[Reasoning], bool]) -> Json:
        items, follows_dropped = [], False
        for item in self.history(body):
            if item.get("type") == "reasoning":
                if follows_dropped := is_dropped(read_reasoning(item)):
                    continue
            elif follows_dropped and len(item) > 2:
                # By its id, the provider would look for the reasoning that came before it.
                item = {key: value for key, value in item.items() if key != "id"}
            items.append(item)
        return body | {"input": items}

    def read_output(self, body: Json) -> tuple[list[Part], StopReason | None]:
        return reading.read_output(body)

    def error_in(self, data: Json) -> str | None:
        response = data.get("response", data)
        if data.get("type") == "response.failed" or dig(response, "status") == "failed":
            return describe_error(dig(response, "error")) or "the response failed"
        return super().error_in(data)

    def handles_in_reply(self, data: Json) -> list[str]:
        response = data.get("response", data)
        items = objects(dig(response, "output")) + objects([data.get("item")])
        in_items = (item.get(key) for item in items for key in ("id", "encrypted_content"))
        return _handles(dig(response, "id"), *in_items)

    def is_preamble(self, event: Json) -> bool:
        if event.get("type") == "response.output_item.added":
            # Any other item is a tool call, which the provider may already be running.
            return dig(event, "item", "type") in ("message", "reasoning")
        return event.get("type") in PREAMBLE_EVENTS

    def signal(self, name: bytes, event: Json) -> Signal:
        return "last" if event.get("type") in reading.LAST_EVENTS else None

    def error_event(self, message: str, failure: Failure | None = None) -> bytes:
        fields = replies.write_failure({"object": "response", "output": []}, message, failure)
        return write_event("response.failed", {"type": "response.failed", **fields})


RESPONSES = Responses()


def _handles(*values: object) -> list[str]:
    texts = (value for value in values if value and isinstance(value, str))
    return [text for text in texts if not text.startswith(CARRIED_PREFIX)]
