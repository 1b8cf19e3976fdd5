"""The fields that the plain form and a table share, whatever the user has called them."""

import math
import re
from collections.abc import Mapping
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any, NamedTuple

import pandas as pd

from routerlab.experiment.loading.tables.cells import as_text
from routerlab.experiment.loading.tables.columns import normalise_name, role_of
from routerlab.traffic.call import LoggedCall
from routerlab.wire.reply import Reply
from routerlab.wire.translation.request import ClientRequest
from routerlab.wire.usage import MAX_COUNT, Usage, read_usage
from routerlab.wire.values import Json, is_number_up_to, parse_object

# The usual names for the roles that a log has, and a table of results has not.
LOG_NAMES = {
    "request": "request(body|json|payload)?",
    "reply": "response(body|json|payload|text)|answer|(reply|output|completion)text",
    "timestamp": "timestamp(utc|ms|ns)?|ts|time|date(time)?|created(at)?|start(time|edat)",
    "session": "(session|conversation|thread|chat)id|session",
    "status": "(http|response)?status(code)?",
    "usage": "(token)?usage",
}
# The name in a provider's usage object for each role that counts tokens.
USAGE_NAMES = {
    "input_tokens": "prompt_tokens",
    "output_tokens": "completion_tokens",
    "total_tokens": "total_tokens",
    "cache_read_tokens": "cached_tokens",
    "cache_write_tokens": "cacheWriteInputTokens",
    "reasoning_tokens": "reasoning_tokens",
}
ROLES = (
    *("input", "system", "tools", "model", "cost", "latency", "error", "stop_reason"),
    *LOG_NAMES,
    *USAGE_NAMES,
)
FAILED_STATUS = re.compile(r"[45]\d\d\b.*|error|failed|failure|time[d ]*out", re.IGNORECASE)
NO_ERROR = ("", "0", "false", "no", "none", "null", "nan", "n/a", "-", "ok", "{}", "[]")
LATEST_SECONDS = 10**10  # a larger timestamp is in milliseconds, microseconds or nanoseconds
AMOUNT = re.compile(r"(?:us\$|usd|\$)?([0-9.,]+(?:e[-+]?[0-9]+)?)(?:usd|\$|(m?s))?")
THOUSANDS = re.compile(r"[1-9][0-9]{0,2}(?:[.,][0-9]{3})+")


class Layout(NamedTuple):
    """What the fields of a record are for."""

    fields: Mapping[str, str]  # by role
    labels: tuple[str, ...]  # the fields that have no role


@lru_cache(maxsize=1024)
def log_role(name: str) -> str | None:
    """Return the role that a field of this name usually has in a log, if any."""
    plain = normalise_name(name)
    own = (role for role, names in LOG_NAMES.items() if re.fullmatch(names, plain))
    role = next(own, None) or role_of(name)
    return role if role in ROLES and not plain.endswith("eur") else None


@lru_cache(maxsize=64)
def find_layout(names: tuple[str, ...]) -> Layout:
    """Return the layout of a record with these fields."""
    fields: dict[str, str] = {}
    for name in names:
        role = log_role(name)
        # A field named after the role itself beats its synonyms.
        if role and (role not in fields or name in (role, f"{role}_ms", "response")):
            fields[role] = name
    return Layout(fields, tuple(name for name in names if name not in fields.values()))


def cells_by_role(record: Json) -> Json:
    """Return the values of those of a record's fields that have a role."""
    return {role: record[name] for role, name in find_layout(tuple(record)).fields.items()}


def build_call(record: Json, request: ClientRequest | None, reply: Reply) -> LoggedCall:
    """Return a call with what its record says beside the request and the reply."""
    layout, cells = find_layout(tuple(record)), cells_by_role(record)
    if reply.usage.input_tokens is None and (usage := _read_counts(cells, layout)) != Usage():
        reply = reply._replace(usage=usage)
    if not reply.error and has_failed(cells):
        reply = reply._replace(error="the log says that the call failed")
    asked = request and request.body.get("model")
    is_in_ms = layout.fields.get("latency", "").lower().rstrip(")] ").endswith("ms")
    return LoggedCall(
        request=request,
        reply=reply,
        model=asked if asked and isinstance(asked, str) else _name(cells.get("model")),
        timestamp=read_timestamp(cells.get("timestamp")),
        cost=read_amount(cells.get("cost")),
        latency=_read_latency(cells.get("latency"), is_in_ms=is_in_ms),
        session=_name(cells.get("session")),
        labels={n: record[n] for n in layout.labels if isinstance(record[n], str | int | float)},
    )


def has_failed(cells: Json) -> bool:
    """Tell whether a record's error or status says that its call failed."""
    if cells.get("error") and as_text(cells["error"]).strip().lower() not in NO_ERROR:
        return True
    return "status" in cells and bool(FAILED_STATUS.fullmatch(as_text(cells["status"])))


def read_timestamp(cell: object) -> float | None:
    """Return Unix seconds. A time without a zone is UTC, and a date such as 01/02/2026 is unknown.

    >>> read_timestamp("2026-01-01T00:00:00Z"), read_timestamp(1767225600_000)
    (1767225600.0, 1767225600.0)
    """
    if isinstance(cell, str) and not re.fullmatch(r"[0-9.eE+]{9,}", cell := cell.strip()):
        moment = _read_date(cell)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() if moment else None
    try:
        seconds = float(cell)  # type: ignore[arg-type]
    except (TypeError, ValueError, OverflowError):
        return None
    while LATEST_SECONDS < seconds < math.inf:
        seconds /= 1000
    return seconds if 0 < seconds <= LATEST_SECONDS else None


def read_amount(cell: Any, *, is_whole: bool = False) -> float | None:
    """Return a number of zero or more, which may be written like `$0.002` or `0,002`.

    One call's cost or seconds never run into the thousands, so `1,234` does only if `is_whole`.
    """
    if isinstance(cell, str):
        if not (found := AMOUNT.fullmatch(re.sub("[\\s'\u2019]", "", cell.lower()))):
            return None
        digits = found[1]
        if (is_whole or found[2] == "ms") and THOUSANDS.fullmatch(digits):
            digits = re.sub("[.,]", "", digits)
        *groups, last = re.split("[.,]", digits)
        try:
            cell = float(f"{''.join(groups)}.{last}" if groups else last)
        except ValueError:
            return None
    return float(cell) if is_number_up_to(cell, MAX_COUNT) else None


def _read_date(text: str) -> datetime | None:
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        pass
    # Only a year in front, or a month's name, tells the day from the month.
    if not re.match(r"\d{4}\D|.{0,9}[A-Za-z]{3}.*\d{4}", text):
        return None
    try:
        return pd.Timestamp(text).to_pydatetime(warn=False)
    except (ValueError, OverflowError):
        return None


def _read_latency(cell: object, *, is_in_ms: bool) -> float | None:
    amount = read_amount(cell)
    if isinstance(cell, str) and cell.rstrip().endswith("s"):
        is_in_ms = cell.rstrip().endswith("ms")
    elif is_in_ms and isinstance(cell, str) and "," in cell:
        amount = read_amount(cell, is_whole=True)
    return amount / 1000 if amount and is_in_ms else amount


def _read_counts(cells: Json, layout: Layout) -> Usage:
    """Return the tokens in a record's usage object, or else in its columns."""
    if usage := cells.get("usage"):
        return read_usage(parse_object(usage) if isinstance(usage, str) else usage)
    counts = {
        name: read_amount(cells[role], is_whole=True)
        for role, name in USAGE_NAMES.items()
        if role in cells
    }
    # Under Anthropic's names, the input leaves out the cached tokens.
    cache_names = [layout.fields.get(f"cache_{use}_tokens", "") for use in ("read", "write")]
    is_cache_apart = any(name.endswith("_input_tokens") for name in cache_names)
    if is_cache_apart and layout.fields.get("input_tokens", "").endswith("input_tokens"):
        counts["input_tokens"] = counts.pop("prompt_tokens")
        counts["cache_read_input_tokens"] = counts.pop("cached_tokens", None)
    return read_usage(counts)


def _name(cell: object) -> str | None:
    return as_text(cell).strip() or None if isinstance(cell, str | int | float) else None
