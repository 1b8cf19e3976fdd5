"""JSON Lines, a JSON array, or a page of an API such as `{"data": [...]}`."""

import codecs
import contextlib
import json
import re
from collections.abc import Iterator
from functools import partial
from typing import Any, BinaryIO

import ijson
import orjson

from routerlab.traffic.readers.contract import BadRecord
from routerlab.traffic.sources.records import Numbered, RecordStream, as_record
from routerlab.wire.values import Json

# The keys under which an API or a script keeps its list of records.
PAGE_KEYS = (
    *("data", "items", "results", "records", "rows", "logs"),
    *("calls", "requests", "runs", "observations", "spans"),
)
PAGE_PATHS = {f"{key}.item" for key in PAGE_KEYS}
MAX_LINE_BYTES = 50 * 10**6  # no provider takes a larger request
CHUNK_BYTES = 2**18


def read_json(file: BinaryIO, head: bytes, place: str) -> RecordStream:
    """Return the records of a file in UTF-8 that begins with `head`."""
    if head.startswith(codecs.BOM_UTF8):
        head = head[len(file.read(len(codecs.BOM_UTF8))) :]
    path = _path_to_records(head.lstrip())
    if path is None:
        return RecordStream(place, "line", _read_lines(file))
    return RecordStream(place, "record", _read_document(file, path))


def _path_to_records(head: bytes) -> str | None:
    """Return where a document keeps its records, as ijson spells it, or None for JSON Lines."""
    if re.match(rb"\[\s*[{\]]", head):
        return "item"
    is_indented = bool(re.match(rb"\{\s*\n\s", head))
    if not is_indented and re.search(rb"\}\s*\n\{", head):
        return None
    with contextlib.suppress(ijson.JSONError, UnicodeError):  # the head may end anywhere
        for path, event, key in ijson.parse(head):
            if event == "start_map" and path in PAGE_PATHS:
                return str(path)
            if (path, event) == ("", "map_key") and key in ("request", "response"):
                break
    return "" if is_indented else None


def _read_lines(file: BinaryIO) -> Iterator[Numbered]:
    lines = iter(partial(file.readline, MAX_LINE_BYTES), b"")
    for number, line in enumerate(lines, 1):
        if len(line) == MAX_LINE_BYTES:
            while line and not line.endswith(b"\n"):
                line = next(lines, b"")
            yield number, BadRecord(f"longer than {MAX_LINE_BYTES // 10**6} MB")
        elif not line.isspace():
            yield number, _parse_line(line)


def _parse_line(line: bytes) -> Json | BadRecord:
    try:
        return as_record(orjson.loads(line))
    except ValueError:
        pass
    try:  # the slower parser takes NaN and half an emoji, which Python's own logging writes
        return as_record(json.loads(line.decode("utf-8-sig").strip().rstrip(","), strict=False))
    except UnicodeError:
        return BadRecord("not UTF-8 (give encoding=)")
    except (ValueError, RecursionError):
        return BadRecord("not JSON")


def _read_document(file: BinaryIO, path: str) -> Iterator[Numbered]:
    options: dict[str, Any] = {"use_float": True, "multiple_values": True, "buf_size": CHUNK_BYTES}
    number = 0
    try:
        for number, value in enumerate(ijson.items(file, path, **options), 1):
            yield number, as_record(value)
    except (ijson.JSONError, UnicodeError):
        yield number + 1, BadRecord("not JSON, so the rest of the file was not read")
