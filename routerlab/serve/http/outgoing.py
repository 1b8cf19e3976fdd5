"""Sending a reply to the client, whoever wrote it."""

import json
from collections.abc import AsyncIterable
from typing import TypeAlias

from starlette.responses import Response
from starlette.types import Send

from routerlab.serve.http.refusal import Refusal
from routerlab.wire.protocol import Protocol

RawHeaders: TypeAlias = list[tuple[bytes, bytes]]


async def send_reply(
    send: Send, status: int, headers: RawHeaders, head: bytes, rest: AsyncIterable[bytes] | None
) -> None:
    """Send a reply. Once this has begun, no other reply can take its place.

    Args:
        head: The whole body, or the first events of a stream.
        rest: The later events of a stream, or None if `head` is all.
    """
    if rest is None:
        headers = [(b"content-length", b"%d" % len(head)), *headers]
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": head, "more_body": rest is not None})
    if rest is not None:
        async for events in rest:
            await send({"type": "http.response.body", "body": events, "more_body": True})
        await send({"type": "http.response.body", "body": b"", "more_body": False})


def error_response(protocol: Protocol, refusal: Refusal) -> Response:
    """Return a refusal as the error that this protocol's clients expect."""
    # Its traceback can hold the request in a cycle, which would wait for the collector.
    refusal.__traceback__ = refusal.__context__ = None
    body = json.dumps(protocol.error_body(refusal.status, str(refusal)))
    return Response(body, refusal.status, refusal.headers, media_type="application/json")
