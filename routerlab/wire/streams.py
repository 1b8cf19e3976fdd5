"""Server-sent events: cutting a stream between them, and reading one."""

import re
from collections.abc import AsyncIterable, AsyncIterator
from itertools import pairwise

from routerlab.wire.values import Json, dump_json, parse_object

_BOUNDARIES = (b"\n\n", b"\n\r\n", b"\r\r")
_BOUNDARY = re.compile(rb"\n\r?\n|\r\r")
# A stream may begin with a byte order mark.
_FIELD = re.compile(rb"(?:^(?:\xef\xbb\xbf)?|[\r\n])(event|data): ?([^\r\n]*)")


async def whole_events(chunks: AsyncIterable[bytes]) -> AsyncIterator[bytes]:
    """Yield the same bytes as soon as they arrive, but cut only between events.

    An error event can then follow any of them. A last piece that is no whole event comes alone.
    """
    held = bytearray()
    async for chunk in chunks:
        if not held and chunk.endswith(_BOUNDARIES):
            yield chunk
            continue
        start = max(0, len(held) - 2)  # a boundary may begin in the bytes already held
        held += chunk
        if end := _end_of_last_event(held, start):
            yield bytes(held[:end])
            del held[:end]
    if held.strip():
        yield bytes(held)


def split_events(events: bytes) -> list[bytes]:
    """Return each event of a run of them."""
    return _BOUNDARY.split(events)


def read_event(event: bytes) -> tuple[bytes, bytes | None]:
    """Return an event's name and its data. A comment has no data."""
    fields = _FIELD.findall(event)
    name = next((value.strip() for field, value in fields if field == b"event"), b"")
    lines = [value for field, value in fields if field == b"data"]
    return name, b"\n".join(lines) if lines else None


def write_event(name: str | None, data: Json) -> bytes:
    """Return one event."""
    if name is None:
        return b"data: %s\n\n" % dump_json(data)
    return b"event: %s\ndata: %s\n\n" % (name.encode(), dump_json(data))


def is_whole(events: bytes) -> bool:
    """Tell whether these bytes end where an event does."""
    return events.endswith(_BOUNDARIES)


def without_usage(events: bytes) -> bytes:
    """Return the events without one that holds only usage, which can trip a client."""
    cuts = [0, *(boundary.end() for boundary in _BOUNDARY.finditer(events)), len(events)]
    pieces = (events[start:end] for start, end in pairwise(cuts))
    return b"".join(piece for piece in pieces if not _is_usage_alone(piece))


def _end_of_last_event(held: bytearray, start: int) -> int:
    """Return the index after the last boundary between events from `start` on, or 0 if none."""
    found = [(held.rfind(boundary, start), len(boundary)) for boundary in _BOUNDARIES]
    return max((at + length for at, length in found if at >= 0), default=0)


def _is_usage_alone(event: bytes) -> bool:
    data = parse_object(event.strip().removeprefix(b"data:")) if b'"usage"' in event else {}
    return bool(data.get("usage")) and not (data.get("choices") or data.get("error"))
