"""A request's body: unpacked and parsed within limits, measured, and written again."""

import codecs
import functools
import gc
import gzip
import io
import json
import sys
import zlib
from collections.abc import Callable
from typing import NamedTuple

import pydantic_core

from routerlab.serve.http.budget import MIB
from routerlab.serve.http.refusal import Refusal
from routerlab.wire.values import Json

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

MAX_BYTES = 64 * MIB
MAX_DEPTH = 200  # the limit of pydantic's parser
MAX_VALUES = 3_000_000  # a parser keeps every other thread waiting, however long it takes
OVERHEAD_PER_VALUE = 32  # beyond its own size, for the messages and parts that are read from it
OPENERS: dict[str, Callable[[io.BytesIO], io.BufferedIOBase]] = {
    "gzip": gzip.open,
    "zstd": zstd.open,
}
_parse_strictly = functools.partial(
    pydantic_core.from_json, allow_inf_nan=False, cache_strings="keys"
)


class Body(NamedTuple):
    """A request's body, both as bytes and parsed."""

    raw: bytes  # unpacked
    fields: Json
    size: int  # the bytes of memory that it takes while it is routed and sent on


def check_encoding(header: str) -> str:
    """Return the encoding that a content-encoding header names, or refuse it."""
    encoding = header.strip().lower() or "identity"
    if encoding != "identity" and encoding not in OPENERS:
        raise Refusal(415, "This content-encoding is not supported. Use gzip, zstd or none.")
    return encoding


def check_size(size: int, limit: int) -> None:
    """Refuse a body of more than `limit` bytes."""
    if size > limit:
        remedy = "" if limit == MAX_BYTES else " A larger --body-memory would raise it."
        raise Refusal(413, f"The body is over the limit of {limit / MIB:.3g} MiB.{remedy}")


def decompress(sent: bytes, encoding: str, limit: int) -> bytes:
    """Return a body unpacked, but stop one byte past the limit."""
    if encoding == "identity":
        return sent
    try:
        with OPENERS[encoding](io.BytesIO(sent)) as file:
            return file.read(limit + 1)
    except (OSError, EOFError, zlib.error, zstd.ZstdError):
        raise Refusal(400, f"The body is not valid {encoding}.") from None


def load(raw: bytes) -> Body:
    """Parse a body, and estimate the memory that it takes."""
    may_have_too_many = (
        len(raw) > MAX_VALUES and _count_separators(raw) > MAX_VALUES
    )  # quick to tell
    if may_have_too_many and count_values(raw) > MAX_VALUES:
        raise Refusal(413, f"The body has more than {MAX_VALUES:,} JSON values. Send fewer.")
    fields = parse(raw)
    # Reading the messages and writing the body again take about as much as parsing did. Python
    # keeps a second copy of a text that is not ASCII, once it has been written.
    copies = 1 if raw.isascii() else 2
    return Body(raw, fields, copies * len(raw) + 2 * max(_deep_size(fields), len(raw)))


def count_values(raw: bytes) -> int:
    """Count the values in JSON without parsing it. An empty list or object counts twice."""
    plain = raw.replace(b"\\\\", b"").replace(b'\\"', b"")  # every quote now opens or closes a text
    count, is_in_text = 1, False
    for start in range(0, len(plain), MIB):
        pieces = plain[start : start + MIB].split(b'"')
        outside_texts = pieces[1::2] if is_in_text else pieces[::2]
        count += _count_separators(b"".join(outside_texts))
        quotes = len(pieces) - 1
        if quotes % 2:
            is_in_text = not is_in_text
    return count


def _count_separators(raw: bytes) -> int:
    """Count the characters after which a value can begin."""
    return raw.count(b",") + raw.count(b"[") + raw.count(b"{")


def _deep_size(fields: Json) -> int:
    """Add up the sizes of all values, a level at a time, which keeps the loops out of Python."""
    size, level = 0, [fields]
    while level:
        size += sum(map(sys.getsizeof, level)) + OVERHEAD_PER_VALUE * len(level)
        level = gc.get_referents(*level)
    return size


def parse(raw: bytes) -> Json:
    """Return the JSON object in a body, or raise a `Refusal`."""
    try:
        try:
            body = _parse_strictly(raw)
        except ValueError:
            # Half a surrogate pair is valid JSON, and clients that cut text do send it. Only the
            # standard parser takes it, and that has no limits: so first check all the rest.
            _parse_strictly(
                raw.removeprefix(codecs.BOM_UTF8)
                .replace(rb"\ud", rb"\u0")
                .replace(rb"\uD", rb"\u0")
            )
            body = json.loads(raw)
    except ValueError as error:
        raise Refusal(
            400, f"The body must be JSON, at most {MAX_DEPTH} levels deep: {error}."
        ) from None
    if not isinstance(body, dict):
        raise Refusal(400, "The body must be a JSON object.")
    return body
