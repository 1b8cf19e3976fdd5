"""A streamed reply in no protocol's shape, and what a protocol needs to read and write one.

A stream is a run of deltas. A text or a `Reasoning` adds to the part before it if that is of the
same kind, and a signature ends a `Reasoning`. A `ToolCall` always begins a part, to which
`Arguments` add. So the parts of a whole reply are a stream too.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import NamedTuple, TypeAlias

from routerlab.wire.failures import Failure
from routerlab.wire.parts import Reasoning, ToolCall
from routerlab.wire.reply import Reply, StopReason
from routerlab.wire.values import Json


class Arguments(NamedTuple):
    """More of the arguments of the latest tool call."""

    text: str


ReplyPart: TypeAlias = str | Reasoning | ToolCall
Delta: TypeAlias = ReplyPart | Arguments


class Envelope(NamedTuple):
    """What a client is told of a reply besides its content."""

    id: str  # without a protocol's prefix
    model: str
    created: int  # in Unix seconds
    wants_usage: bool = True  # in a stream, where Chat Completions sends it only on request


class StreamReader(ABC):
    """Turns one stream's events into deltas. Errors and usage are for a `ReplyObserver`."""

    stop_reason: StopReason | None = None

    @abstractmethod
    def read(self, event: Json) -> Iterable[Delta]:
        """Return the deltas that can be passed on after this event."""

    def flush(self) -> Iterable[Delta]:
        """Return the deltas that are still held back, once the stream has ended."""
        return ()


class StreamWriter(ABC):
    """Turns deltas into one stream's events. Each method returns the bytes to send.

    Attributes:
        parts: The parts that have ended, whole. Their number is the index of the open one.
    """

    keep_alive = b": keep-alive\n\n"

    def __init__(self, envelope: Envelope) -> None:
        self.envelope = envelope
        self.parts: list[ReplyPart] = []
        self._open: ReplyPart | None = None
        self._pieces: list[str] = []

    def write(self, delta: Delta) -> bytes:
        """Write a delta, after ending the open part if it begins another."""
        if isinstance(delta, str):
            if isinstance(self._open, str) or not delta:
                return self._add(delta)
            return self._begin("") + self._add(delta)
        if isinstance(delta, Arguments):
            return self._add(delta.text) if isinstance(self._open, ToolCall) else b""
        if isinstance(delta, ToolCall):
            events = self._begin(delta._replace(arguments=""))
            return events + self._add(delta.arguments_text() if delta.arguments else "")
        if not (delta.text or delta.signature):
            return b""
        events = b"" if isinstance(self._open, Reasoning) else self._begin(Reasoning(""))
        events += self._add(delta.text)
        if delta.signature:
            self._open = delta
            events += self.end_part()
        return events

    def open_part(self) -> ReplyPart | None:
        """Return the part that has begun and not ended, as far as it has come."""
        text = "".join(self._pieces)
        if isinstance(self._open, ToolCall):
            return self._open._replace(arguments=text)
        if isinstance(self._open, Reasoning):
            return self._open._replace(text=text)
        return None if self._open is None else text

    def end_part(self, *, is_cut: bool = False) -> bytes:
        """End the open part, if there is one. `is_cut` says that the model did not finish it."""
        events, part = b"", self.open_part()
        if part is None:
            return events
        if isinstance(part, ToolCall) and not (part.arguments or is_cut):
            part = part._replace(arguments=part.arguments_text())
            events += self._add(part.arguments_text())
        events += self.part_ended(part, is_cut=is_cut)
        self.parts.append(part)
        self._open, self._pieces = None, []
        return events

    def _begin(self, part: ReplyPart) -> bytes:
        events = self.end_part()
        self._open = part
        return events + self.part_began(part)

    def _add(self, text: str) -> bytes:
        if not text or self._open is None:
            return b""
        self._pieces.append(text)
        return self.part_grew(self._open, text)

    def reply_failed(self, message: str, failure: Failure) -> bytes | None:
        """Return the event that ends this stream in an error, or None if the usual one will do."""
        return None

    @abstractmethod
    def reply_began(self) -> bytes:
        """Return the events that open the stream."""

    @abstractmethod
    def part_began(self, part: ReplyPart) -> bytes:
        """Return the events that announce a part, which has no text or arguments yet."""

    @abstractmethod
    def part_grew(self, part: ReplyPart, text: str) -> bytes:
        """Return the event that adds text or arguments to the open part."""

    @abstractmethod
    def part_ended(self, part: ReplyPart, *, is_cut: bool) -> bytes:
        """Return the events that close a part, which is now whole."""

    @abstractmethod
    def reply_ended(self, reply: Reply) -> bytes:
        """Return the events that close the stream, with why it stopped and what it used."""
