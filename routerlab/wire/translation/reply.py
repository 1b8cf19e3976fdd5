"""Bringing a model's reply into its client's protocol, whole or event by event."""

import os
import time
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from routerlab.wire.deltas import Arguments, Delta, Envelope, StreamWriter
from routerlab.wire.failures import Failure, classify_failure, read_error, usual_status
from routerlab.wire.observer import DONE, NO_ANSWER, ReplyObserver
from routerlab.wire.parts import Part, Reasoning, ToolCall
from routerlab.wire.protocol import Protocol
from routerlab.wire.reply import Reply, StopReason, is_cut_call
from routerlab.wire.reply_start import ReplyStart
from routerlab.wire.request import output_limit
from routerlab.wire.streams import read_event, split_events
from routerlab.wire.translation.content import ClientContent
from routerlab.wire.translation.request import ClientRequest, Translated
from routerlab.wire.values import dig, dump_json, parse_object

OWN_ID_PREFIX = "rl"  # tells a translated reply's id from a provider's
OWN_ID_PATTERN = OWN_ID_PREFIX + "[0-9a-f]{24}"
CUT_SHORT: tuple[StopReason, ...] = ("length", "refusal", "filtered")
JSON, EVENT_STREAM = "application/json", "text/event-stream"


class WholeReply(NamedTuple):
    """An HTTP response that is sent in one piece."""

    status: int
    content_type: str
    body: bytes


class ReplyTranslator:
    """Translates the reply to one call. It keeps nothing of the request's messages.

    Args:
        observer: The one that follows the provider's reply, for its errors and usage.
        model: The name to give the client, if the provider gives none.

    Attributes:
        start: How the reply begins for the client, whose call ids may not be the provider's.
        reply: All that the client was sent, once the reply has ended well.
    """

    def __init__(
        self, request: ClientRequest, translated: Translated, observer: ReplyObserver, model: str
    ) -> None:
        self.start = ReplyStart()
        self.reply: Reply | None = None
        self._client, self._observer = request.protocol, observer
        self.is_streamed = bool(request.body.get("stream"))
        self.envelope = Envelope(
            id=OWN_ID_PREFIX + os.urandom(12).hex(),
            model=model,
            created=int(time.time()),
            wants_usage=bool(dig(request.body, "stream_options", "include_usage")),
        )
        self._output_limit = output_limit(translated.body)
        self._reader = observer.protocol.stream_reader()
        self._content = ClientContent(request, translated, self.envelope.id)
        self._writer: StreamWriter | None = None  # made at the first event, which names the model
        self._unsent: list[bytes] = []
        self._has_ended = False
        self._listener: Callable[[Reply, Envelope], None] | None = None

    def translate_body(self, status: int, content_type: str, body: bytes) -> WholeReply:
        """Let the observer read a reply that was read to its end, and return the client's."""
        observer = self._observer
        if status != 200:
            observer.read_body(body)
            return _translate_error(self._client, status, read_error(body) or f"status {status}")
        # Some servers stream when they were not asked to, and some do not when they were.
        if content_type == EVENT_STREAM:
            events, has_answer = self.translate_events(body), observer.is_complete
        else:
            observer.read_body(body)
            reply = observer.protocol.read_reply(parse_object(body))
            self._reader.stop_reason = reply.stop_reason
            self._write(self._content.convert(_for_client(reply.parts)))
            events, has_answer = b"", bool(reply.parts or reply.stop_reason)
        if observer.error or not has_answer:
            observer.error = observer.error or NO_ANSWER
            return _translate_error(self._client, status, observer.error)
        events += self.finish()
        if self.is_streamed:
            return WholeReply(200, EVENT_STREAM, events)
        assert self.reply is not None
        return WholeReply(200, JSON, dump_json(self._client.write_reply(self.reply, self.envelope)))

    def translate_events(self, events: bytes) -> bytes:
        """Let the observer read some whole events of a stream, and return the client's for them."""
        for event in split_events(events):
            if event and not self._has_ended:
                self._translate_event(event)
        return self._take_unsent()

    def finish(self) -> bytes:
        """Return the events that end a complete reply, unless it has been ended already."""
        if not self._has_ended:
            self._end_well()
        return self._take_unsent()

    def fail(self, message: str) -> bytes:
        """Return the events that end the stream in an error, unless it has been ended already."""
        if not self._has_ended:
            self._end_in_error(message)
        return self._take_unsent()

    def when_finished(self, listener: Callable[[Reply, Envelope], None]) -> None:
        """Have a function called with the reply once it has ended well, which may be now."""
        self._listener = listener
        if self.reply:
            listener(self.reply, self.envelope)

    def _translate_event(self, event: bytes) -> None:
        observer = self._observer
        observer.read_events(event)
        text = read_event(event)[1]
        data = parse_object(text) if text else {}
        if not data and text and text.strip() not in (DONE, b"{}", b""):
            observer.error = observer.error or "an event that is not JSON"
        if observer.error:
            self._end_in_error(observer.error)
            return
        self._write(self._content.convert(self._reader.read(data)))
        if observer.has_ended:
            self._end_well()
        elif text is None or data.get("type") in ("ping", "keepalive"):
            self._unsent.append(self._open_stream().keep_alive)

    def _end_well(self) -> None:
        self._has_ended = True
        usage = self._observer.usage
        is_at_limit = 0 < self._output_limit <= (usage.output_tokens or 0)
        if is_at_limit and self._reader.stop_reason == "tool_call":
            self._reader.stop_reason = None  # some servers say that of half a call too
        writer, stop_reason = self._open_stream(), self._reader.stop_reason
        self._write(self._content.convert(self._reader.flush()))
        self._write(self._content.flush(stop_reason))
        is_cut = is_cut_call(writer.open_part(), stop_reason)
        self._unsent.append(writer.end_part(is_cut=is_cut))
        if stop_reason not in CUT_SHORT:
            # Agents go by this, so it must agree with the content whatever the provider said.
            has_call = any(isinstance(part, ToolCall) for part in writer.parts)
            stop_reason = "tool_call" if has_call else "finished"
            if is_cut or self._content.has_dropped_call:
                stop_reason = "length"
        self.reply = Reply(writer.parts, stop_reason, usage, model=self.envelope.model)
        if self._listener:
            self._listener(self.reply, self.envelope)
        self._unsent.append(writer.reply_ended(self.reply))

    def _end_in_error(self, message: str) -> None:
        self._has_ended = True
        failure = classify_failure(200, message)
        event = self._open_stream().reply_failed(message, failure)
        self._unsent.append(event or self._client.error_event(message, failure))

    def _open_stream(self) -> StreamWriter:
        """Return the writer of the client's stream, after opening that if it is not open yet."""
        if self._writer is None:
            model = self._observer.model or self.envelope.model
            self.envelope = self.envelope._replace(model=model)
            self._writer = self._client.stream_writer(self.envelope)
            self._unsent.append(self._writer.reply_began())
        return self._writer

    def _write(self, deltas: Iterable[Delta]) -> None:
        writer = self._open_stream()
        for delta in deltas:
            if not (self.start.is_full or isinstance(delta, Arguments)):
                self.start.add([delta])
            self._unsent.append(writer.write(delta))

    def _take_unsent(self) -> bytes:
        events, self._unsent = b"".join(self._unsent), []
        return events


def _for_client(parts: Iterable[Part]) -> Iterator[Delta]:
    """Yield a reply's parts, without the steps of a provider's own tools."""
    for part in parts:
        match part:
            case str() | Reasoning() | ToolCall(kind="function"):
                yield part


def _translate_error(client: Protocol, status: int, words: str) -> WholeReply:
    failure = classify_failure(status, words)
    if status == 200 or failure is Failure.TOO_LARGE:  # as a 5xx, an overflow would be retried
        status = usual_status(failure)
    elif status < 400:
        status = 502
    return WholeReply(status, JSON, dump_json(client.error_body(status, words, failure)))
