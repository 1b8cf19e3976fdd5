"""A provider's response as an application logged it: a body, a list of chunks, or SSE text."""

import re

from routerlab.wire.chat import CHAT
from routerlab.wire.deltas import Envelope
from routerlab.wire.messages import MESSAGES
from routerlab.wire.observer import ReplyObserver
from routerlab.wire.protocol import Protocol
from routerlab.wire.reply import Reply
from routerlab.wire.responses import RESPONSES
from routerlab.wire.streams import read_event, split_events, write_event
from routerlab.wire.values import Json, first_text, objects, parse_object

EVENT_STREAM = re.compile(r"\s*(?:(?::|event:|id:).*\s+)*?data: ?\{")


def read_response(response: object) -> tuple[Protocol, Reply] | None:
    """Return the protocol that a response is in and its reply, or None if it is no response."""
    if isinstance(response, dict):
        protocol = _protocol_of_body(response)
        return (protocol, protocol.read_reply(response)) if protocol else None
    if isinstance(response, str) and EVENT_STREAM.match(response):
        payloads = (read_event(e)[1] for e in split_events(response.encode(errors="replace")))
        # A log may have dropped the empty lines between events.
        lines = (line for payload in payloads if payload for line in payload.splitlines())
        return _read_stream(list(filter(None, map(parse_object, lines))))
    if isinstance(response, list) and response and all(isinstance(e, str) for e in response):
        return read_response("\n\n".join(response))
    return _read_stream(objects(response))


def _protocol_of_body(body: Json) -> Protocol | None:
    if "choices" in body:
        return CHAT
    if isinstance(body.get("output"), list) or body.get("object") == "response":
        return RESPONSES
    if isinstance(body.get("content"), list) or body.get("type") in ("message", "error"):
        return MESSAGES
    return CHAT if body.get("error") or body.get("usage") else None


def _protocol_of_event(event: Json) -> Protocol | None:
    kind = first_text(event.get("type"))
    if "choices" in event:
        return CHAT
    if kind.startswith("response."):
        return RESPONSES
    return MESSAGES if kind.startswith(("message_", "content_block_", "error")) else None


def _read_stream(events: list[Json]) -> tuple[Protocol, Reply] | None:
    if not (protocol := next(filter(None, map(_protocol_of_event, events)), None)):
        return None
    observer, reader = ReplyObserver(protocol), protocol.stream_reader()
    observer.read_events(b"".join(write_event(None, event) for event in events))
    writer = CHAT.stream_writer(Envelope("", "", 0))  # any writer joins deltas into parts
    for delta in [*(delta for event in events for delta in reader.read(event)), *reader.flush()]:
        writer.write(delta)
    writer.end_part()
    is_whole = reader.stop_reason or observer.is_complete
    error = observer.error or (None if is_whole else "the stream was cut off")
    return protocol, Reply(writer.parts, reader.stop_reason, observer.usage, error, observer.model)
