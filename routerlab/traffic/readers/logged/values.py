"""Values that a tool may have stored as JSON inside a text, or not in full."""

import re
from typing import Any

import orjson

from routerlab.wire.values import Json, dump_json

# What LiteLLM, OpenInference and Langfuse leave in place of content that they hide or cut.
MARKS_OF_LOSS = re.compile(
    rb"redacted-by-litellm|REDACTED_BY_LITELM|\(litellm_truncated|\.\.\.truncated by litellm"
    rb"|\[base64_data truncated|__REDACTED__"
    rb"|@@@langfuseMedia:|<truncated due to size|<fully masked due to"
)
START_OF_LOGGED_JSON = re.compile(
    r'\[+\s*\{\s*"(role|content|parts|lc)"|\{\s*"(messages|model|role|tools|input|choices)"'
)


def parse(value: object) -> Any:
    """Return the value that a text of JSON holds. Anything else stays as it is."""
    if isinstance(value, str):
        try:
            return orjson.loads(value)
        except orjson.JSONDecodeError:
            return value
    return value


def parse_content(value: object) -> Any:
    """Parse a logged input or output, but keep a text such as "42". JSON that is cut gives None."""
    parsed = parse(value)
    if isinstance(parsed, str):
        return None if START_OF_LOGGED_JSON.match(parsed) else parsed
    return parsed if isinstance(parsed, dict | list) else value


def as_object(value: object) -> Json:
    """Return the object that a value is or holds as text, or else an empty one."""
    parsed = parse(value)
    return parsed if isinstance(parsed, dict) else {}


def as_text(value: object) -> str:
    """Return a text as it is, and any other value as JSON."""
    return value if isinstance(value, str) else dump_json(value).decode()


def without_none(fields: Json) -> Json:
    """Return the fields that are set."""
    return {name: value for name, value in fields.items() if value is not None}


def has_lost_content(value: object) -> bool:
    """Tell whether a tool has hidden or cut some of a value."""
    return bool(MARKS_OF_LOSS.search(dump_json(value)))
