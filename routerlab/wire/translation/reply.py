"""Bringing a model's reply into its client's protocol, whole or event by event."""

import os
import re
import time
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from routerlab.wire.deltas import Arguments, Delta, Envelope, StreamWriter
from routerlab.wire.failures import Failure, classify_failure, read_error, usual_status
from routerlab.wire.observer import DONE, NO_ANSWER, ReplyObserver
from routerlab.wire.parts import Part, Reasoning, ToolCall
from routerlab.wire.protocol import Protocol
from routerlab.wire.reply import Reply, StopReason
from routerlab.wire.reply_start import ReplyStart
from routerlab.wire.streams import read_event, split_events
from routerlab.wire.translation.request import PLAIN_CALL_ID, ClientRequest, Translated
from routerlab.wire.translation.tools import short_hash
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
        self._tools, self._call_ids = translated.tools, translated.call_ids
        self.is_streamed = bool(request.body.get("stream"))
        # A client of Messages that asks for no thinking takes the first block for the answer. In a
        # tool loop the reasoning must reach it all the same, to come back with the results.
        self._shows_reasoning = (
            request.protocol.name != "messages"
            or "reasoning_effort" in request.content.options
            or bool(request.content.tools)
        )
        self.envelope = Envelope(
            id=OWN_ID_PREFIX + os.urandom(12).hex(),
            model=model,
            created=int(time.time()),
            wants_usage=bool(dig(request.body, "stream_options", "include_usage")),
        )
        self._reader = observer.protocol.stream_reader()
        self._writer: StreamWriter | None = None
        self._free_text_call: list[Delta] = []  # held until it is whole
        self._has_ended = False
        self._listener: Callable[[Reply, Envelope], None] | None = None

    def translate_body(self, status: int, content_type: str, body: bytes) -> WholeReply:
        """Let the observer read a reply that was read to its end, and return the client's."""
        observer = self._observer
        if status != 200:
            observer.read_body(body)
            return _translate_error(self._client, status, read_error(body))
        # Some servers stream when they were not asked to, and some do not when they were.
        if content_type == EVENT_STREAM:
            events, has_answer = self.translate_events(body), observer.is_complete
        else:
            observer.read_body(body)
            reply = observer.protocol.read_reply(parse_object(body))
            self._reader.stop_reason = reply.stop_reason
            events = self._write(_for_client(reply.parts))
            has_answer = bool(reply.parts or reply.stop_reason)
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
        observer, written = self._observer, []
        for event in split_events(events):
            if self._has_ended or not event:
                continue
            observer.read_events(event)
            text = read_event(event)[1]
            data = parse_object(text) if text else {}
            if not data and text and text.strip() not in (DONE, b"{}", b""):
                observer.error = observer.error or "an event that is not JSON"
            if observer.error:
                written.append(self.fail(observer.error))
                continue
            written.append(self._write(self._reader.read(data)))
            if observer.has_ended:
                written.append(self.finish())
            elif self._writer and (text is None or data.get("type") in ("ping", "keepalive")):
                written.append(self._writer.keep_alive)
        return b"".join(written)

    def finish(self) -> bytes:
        """Return the events that end a complete reply, unless it has been ended already."""
        if self._has_ended:
            return b""
        self._has_ended = True
        events = self._write(self._reader.flush()) + self._write_free_text_call()
        assert self._writer is not None
        writer, stop_reason = self._writer, self._reader.stop_reason
        last = writer.open_part()
        is_cut = Reply([last] if last else [], stop_reason).ends_in_cut_call
        events += writer.end_part(is_cut=is_cut)
        if stop_reason not in CUT_SHORT:
            # Agents go by this, so it must agree with the content whatever the provider said.
            has_call = any(isinstance(part, ToolCall) for part in writer.parts)
            stop_reason = "length" if is_cut else "tool_call" if has_call else "finished"
        self.reply = Reply(
            writer.parts, stop_reason, self._observer.usage, None, self.envelope.model
        )
        if self._listener:
            self._listener(self.reply, self.envelope)
        return events + writer.reply_ended(self.reply)

    def when_finished(self, listener: Callable[[Reply, Envelope], None]) -> None:
        """Have a function called with the reply once it has ended well, which may be now."""
        self._listener = listener
        if self.reply:
            listener(self.reply, self.envelope)

    def fail(self, message: str) -> bytes:
        """Return the event that ends the stream in an error, unless it has been ended already."""
        if self._has_ended:
            return b""
        self._has_ended = True
        return self._client.error_event(message, classify_failure(200, message))

    def _write(self, deltas: Iterable[Delta]) -> bytes:
        events = b""
        if self._writer is None:
            self.envelope = self.envelope._replace(
                model=self._observer.model or self.envelope.model
            )
            self._writer = self._client.stream_writer(self.envelope)
            events = self._writer.reply_began()
        for delta in deltas:
            if self._free_text_call:
                if isinstance(delta, Arguments):
                    self._free_text_call.append(delta)
                    continue
                events += self._write_free_text_call()
            if isinstance(delta, ToolCall):
                if self._tools.is_free_text(delta):
                    self._free_text_call = [delta]
                    continue
                delta = self._clients_call(delta)
            elif isinstance(delta, Reasoning) and not self._shows_reasoning:
                continue
            events += self._send(delta)
        return events

    def _write_free_text_call(self) -> bytes:
        """Return the events of a held call, whose text is known only from its whole arguments."""
        if not self._free_text_call:
            return b""
        (call, *pieces), self._free_text_call = self._free_text_call, []
        assert isinstance(call, ToolCall)
        if text := "".join(piece.text for piece in pieces if isinstance(piece, Arguments)):
            call = call._replace(arguments=text)
        if Reply([call], self._reader.stop_reason).ends_in_cut_call and self._has_ended:
            self._reader.stop_reason = self._reader.stop_reason or "length"
            return b""
        return self._send(self._clients_call(call))

    def _send(self, delta: Delta) -> bytes:
        assert self._writer is not None
        if not (self.start.is_full or isinstance(delta, Arguments)):
            self.start.add([delta])
        return self._writer.write(delta)

    def _clients_call(self, call: ToolCall) -> ToolCall:
        """Return a call to the client's own tool, with an id that any later model will accept."""
        call_id = call.id
        is_plain = self._client.name != "messages" or re.fullmatch(PLAIN_CALL_ID, call_id)
        if not (call_id and is_plain) or call_id in self._call_ids:
            call_id = "call_" + short_hash(f"{self.envelope.id} {len(self._call_ids)}")
        self._call_ids.add(call_id)
        return self._tools.restore(call._replace(id=call_id))


def _for_client(parts: Iterable[Part]) -> Iterator[Delta]:
    """Yield a reply's parts, without the steps of a provider's own tools."""
    for part in parts:
        if isinstance(part, str | Reasoning) or (
            isinstance(part, ToolCall) and part.kind == "function"
        ):
            yield part


def _translate_error(client: Protocol, status: int, words: str) -> WholeReply:
    failure = classify_failure(status, words)
    if status == 200 or failure is Failure.TOO_LARGE:  # as a 5xx, an overflow would be retried
        status = usual_status(failure)
    elif status < 400:
        status = 502
    return WholeReply(status, JSON, dump_json(client.error_body(status, words, failure)))
