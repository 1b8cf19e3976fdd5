"""Parsing JSON and JSON Lines, as scripts and people write them."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from routerlab.errors import RouterlabError

_BETWEEN = re.compile(r"[\s,\ufeff]*")
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")


def parse_json(text: str, path: Path) -> list[Any]:
    """Return the values in a text, however they are spread over lines.

    An array stands for its items. A text with no value gives one empty object.
    """
    try:
        values = list(_values(text))
    except json.JSONDecodeError as error:
        raise RouterlabError(
            f"In {path}, line {error.lineno} is not JSON, at column {error.colno}: {error.msg}. "
            "Correct the line, or delete it if it is a comment or was cut off."
        ) from error
    if _SURROGATE.search(text):
        # Half an emoji, left by cutting a string short, is legal in JSON and in nothing else.
        values = json.loads(json.dumps(values, ensure_ascii=False).encode(errors="replace"))
    items = [item for value in values for item in (value if isinstance(value, list) else [value])]
    return items or [{}]


def _values(text: str) -> Iterator[Any]:
    """Yield the JSON values that follow one another in a text."""
    decode, end = json.JSONDecoder(strict=False).raw_decode, 0
    while (gap := _BETWEEN.match(text, end)) and gap.end() < len(text):
        value, end = decode(text, gap.end())
        yield value
