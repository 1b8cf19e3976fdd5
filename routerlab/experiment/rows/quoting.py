"""Quoting the user's values in notes and errors."""

from collections.abc import Iterable


def quoted(value: object, max_length: int = 80) -> str:
    """Return a value as text in quotes, cut short if it is long."""
    text = str(value)
    return repr(text if len(text) <= max_length else f"{text[:max_length]}…")


def listed(values: Iterable[object], limit: int = 30) -> str:
    """Return the first values in quotes with commas between, and a count of the rest."""
    shown = list(map(quoted, values))
    rest = f" and {len(shown) - limit:,} more" if len(shown) > limit else ""
    return ", ".join(shown[:limit]) + rest
