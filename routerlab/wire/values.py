"""Reading JSON that another program wrote, in which any field may be missing or of a wrong type."""

import json
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

import orjson

Json: TypeAlias = dict[str, Any]


def parse_object(text: bytes | str) -> Json:
    """Return the JSON object in `text`, or an empty one if it holds anything else."""
    for parse in (orjson.loads, json.loads):  # only the slower takes a -Infinity among logprobs
        try:
            value = parse(text)
        except (ValueError, RecursionError):
            continue
        return value if isinstance(value, dict) else {}
    return {}


def is_json_object(text: str) -> bool:
    """Tell whether a text is one whole JSON object."""
    return bool(parse_object(text)) or "".join(text.split()) == "{}"


def dump_json(value: object) -> bytes:
    """Return a value as compact JSON."""
    try:
        return orjson.dumps(value)
    except TypeError:  # half a surrogate pair, or an integer beyond 64 bits
        return json.dumps(value, separators=(",", ":")).encode()


def objects(value: object) -> list[Json]:
    """Return the objects in what should be a list of them."""
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def dig(value: object, *path: str) -> Any:
    """Follow keys into nested objects. Return None where the path leads nowhere."""
    for key in path:
        if not isinstance(value, dict):
            return None
        value = value.get(key)
    return value


def first_text(*values: object) -> str:
    """Return the first value that is text and not empty, or else ""."""
    for value in values:
        if value and isinstance(value, str):
            return value
    return ""


def is_number_up_to(value: object, highest: float) -> bool:
    """Tell whether a value is a number from 0 to `highest`. True and False are not."""
    return isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value <= highest


def valid_unicode(text: str) -> str:
    """Replace lone surrogates, which JSON allows, and tokenizers, Arrow and SQLite do not."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def as_builtin(value: Any) -> Any:
    """Turn NumPy's and pandas' values into Python's, and a collection of any kind into a list."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, Mapping):
        return {key: as_builtin(item) for key, item in value.items()}
    if isinstance(value, Iterable) and not isinstance(value, str | bytes):
        return list(map(as_builtin, value))
    return value
