"""A request's body: read within limits, parsed, and written again."""

import asyncio
import codecs
import functools
import gzip
import io
import json
import re
import zlib
from collections.abc import Callable

import orjson
import pydantic_core
from backports import zstd
from starlette.requests import ClientDisconnect

from routerlab.serve.incoming import Incoming
from routerlab.serve.refusal import Refusal
from routerlab.wire.values import Json

MAX_BYTES = 64 * 2**20
MAX_DEPTH = 200  # the limit of pydantic's parser
_read = functools.partial(pydantic_core.from_json, allow_inf_nan=False, cache_strings="keys")
DECODERS: dict[str, Callable[[bytes], bytes]] = {
    "gzip": lambda packed: gzip.GzipFile(fileobj=io.BytesIO(packed)).read(MAX_BYTES + 1),
    "zstd": lambda packed: zstd.ZstdFile(io.BytesIO(packed)).read(MAX_BYTES + 1),
}


async def read_body(request: Incoming) -> bytes:
    encoding = request.headers.get("content-encoding", "").strip().lower() or "identity"
    if encoding not in ("identity", *DECODERS):
        raise Refusal(415, "This content-encoding is not supported. Use gzip, zstd or none.")
    _check_size(int(request.headers.get("content-length", 0)))
    chunks, size, more = [], 0, True
    while more:
        if (message := await request.receive())["type"] == "http.disconnect":
            raise ClientDisconnect
        chunks.append(message.get("body", b""))
        _check_size(size := size + len(chunks[-1]))
        more = message.get("more_body", False)
    raw = b"".join(chunks)
    if encoding in DECODERS:
        try:
            raw = await asyncio.to_thread(DECODERS[encoding], raw)
        except (OSError, EOFError, zlib.error, zstd.ZstdError):
            raise Refusal(400, f"The body is not valid {encoding}.") from None
        _check_size(len(raw))
    return raw


def _check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise Refusal(413, f"The body is over the limit of {MAX_BYTES // 2**20} MiB.")


def parse(raw: bytes) -> Json:
    try:
        try:
            body = _read(raw)
        except ValueError:
            # Half a surrogate pair is valid JSON, and clients that cut text do send it. Only the
            # standard parser takes it, and that has no limits: so first check all the rest.
            _read(re.sub(rb"\\u[dD]", rb"\\u0", raw.removeprefix(codecs.BOM_UTF8)))
            body = json.loads(raw)
    except ValueError as error:
        raise Refusal(
            400, f"The body must be JSON, at most {MAX_DEPTH} levels deep: {error}."
        ) from None
    if not isinstance(body, dict):
        raise Refusal(400, "The body must be a JSON object.")
    return body


def encode(body: Json) -> bytes:
    """Return a body as compact JSON."""
    try:
        return orjson.dumps(body)
    except TypeError:  # half a surrogate pair, or an integer beyond 64 bits
        return json.dumps(body, separators=(",", ":")).encode()
