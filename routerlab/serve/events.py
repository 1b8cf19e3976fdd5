"""Following a reply as it passes: whether it failed, whether it is whole, and what it used."""

import json
import re
from collections.abc import AsyncIterable, AsyncIterator
from itertools import pairwise

import orjson

from routerlab.serve.protocols import Json, Protocol, billed, dig, model_name

_BOUNDARIES = (b"\n\n", b"\n\r\n", b"\r\r")
_BOUNDARY = re.compile(rb"\n\r?\n|\r\r")
_FIELD = re.compile(rb"(?:^|[\r\n])(event|data): ?([^\r\n]*)")
_DONE = b"[DONE]"


async def whole_events(chunks: AsyncIterable[bytes]) -> AsyncIterator[bytes]:
    """The same bytes as soon as they arrive, but cut only between events.

    An error event can then follow any of them. A last piece that is no whole event comes alone.
    """
    held = bytearray()
    async for chunk in chunks:
        if not held and chunk.endswith(_BOUNDARIES):
            yield chunk
            continue
        start = max(0, len(held) - 2)
        held += chunk
        found = [(held.rfind(boundary, start), len(boundary)) for boundary in _BOUNDARIES]
        if end := max((at + length for at, length in found if at >= 0), default=0):
            yield bytes(held[:end])
            del held[:end]
    if held.strip():
        yield bytes(held)


def is_whole(events: bytes) -> bool:
    return events.endswith(_BOUNDARIES)


def without_usage(events: bytes) -> bytes:
    """Less the chunk that holds only usage, which trips clients that did not ask for one."""
    cuts = [0, *(boundary.end() for boundary in _BOUNDARY.finditer(events)), len(events)]
    pieces = (events[start:end] for start, end in pairwise(cuts))
    return b"".join(piece for piece in pieces if not _is_usage_alone(piece))


def _is_usage_alone(event: bytes) -> bool:
    data = _json(event.strip().removeprefix(b"data:")) if b'"usage"' in event else {}
    return bool(data.get("usage")) and not (data.get("choices") or data.get("error"))


class Reading:
    """What a reply has said so far."""

    def __init__(self, protocol: Protocol, answers: int = 1) -> None:
        self.protocol = protocol
        self.usage: dict[str, int] = {}
        self.billed: float | None = None
        self.model: str | None = None
        self.handles: list[str] = []  # to state that the provider holds
        self.failed = False  # it reported an error
        self.failed_first = False  # and did so before anything else
        self.ended = False  # its last event has come
        self._answers_open = answers
        self._begun = False

    @property
    def answered(self) -> bool:
        return self.ended or (self._answers_open <= 0 and not self.failed)

    @property
    def tokens(self) -> dict[str, int]:
        """The usage, with the cache's tokens as part of the input in every protocol."""
        usage = self.usage
        if not (self.protocol.cache_apart and "input" in usage):
            return usage
        cached = usage.get("cache_read", 0) + usage.get("cache_write", 0)
        return usage | {"input": usage["input"] + cached}

    def take_handles(self) -> list[str]:
        """The handles that have come since the last call."""
        handles, self.handles = self.handles, []
        return handles

    def read_body(self, body: bytes) -> None:
        self._note(_json(body))

    def read_events(self, events: bytes) -> None:
        notable = self.protocol.notable.search
        if self._begun and not notable(events) and _DONE not in events:
            return
        for event in _BOUNDARY.split(events):
            if not self._begun or notable(event) or _DONE in event:
                self._read_event(event)

    def _read_event(self, event: bytes) -> None:
        fields = _FIELD.findall(event)
        if not (lines := [value for field, value in fields if field == b"data"]):
            return
        name = next((value.strip() for field, value in fields if field == b"event"), b"")
        data = _json(b"\n".join(lines))
        self._note({"type": "error"} if name == b"error" else data)
        signal = self.protocol.signal(name, data)
        done = self.protocol.name == "chat" and lines[0].strip() == _DONE
        self.ended |= done or signal == "last"
        self._answers_open -= signal == "answered"

    def _note(self, data: Json) -> None:
        if self.protocol.failed(data):
            self.failed = True
            self.failed_first |= not self._begun
        self._begun |= data.get("type") != "ping"
        for holder in filter(None, (data, data.get("message"), data.get("response"))):
            self.model = self.model or model_name(holder)
            if usage := dig(holder, "usage"):
                # Counts are running totals, and a later event may give 0 for one it does not know.
                for kind, count in self.protocol.counts(usage).items():
                    self.usage[kind] = count or self.usage.get(kind, 0)
                self.billed = self.billed if (cost := billed(usage)) is None else cost
        self.handles += self.protocol.issued(data)


def _json(text: bytes) -> Json:
    for parse in (orjson.loads, json.loads):  # only the slower takes a -Infinity among logprobs
        try:
            value = parse(text)
        except (ValueError, RecursionError):
            continue
        return value if isinstance(value, dict) else {}
    return {}
