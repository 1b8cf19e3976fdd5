"""Pricing a replayed call as it would be in production, where the prompt cache is warm.

A replay sends a shuffled sample, so its own cache is colder than the application's, or warmer.
"""

from collections.abc import Sequence

import pandas as pd

from routerlab.collecting.models import NamedModel
from routerlab.wire.usage import Usage

MIN_CACHE_SHARE = 0.01  # of the input tokens, to be worth a note
REPLAY_CACHE_READ = "replay_cache_read_tokens"  # the column of what the replay itself read


def as_in_production(replayed: Usage, logged: Usage) -> Usage:
    """Return a replayed call's usage, with the logged call's shares of cached tokens."""
    tokens, logged_tokens = replayed.input_tokens or 0, logged.input_tokens or 0
    read, written = logged.cache_read_tokens or 0, logged.cache_write_tokens or 0
    if not (read or written or replayed.cache_read_tokens or replayed.cache_write_tokens):
        return replayed
    if read and logged.cache_write_tokens is None:
        written = max(logged_tokens - read, 0)  # free at the logged provider, but not at all others
    scale = tokens / logged_tokens if logged_tokens else 0
    return replayed._replace(
        cache_read_tokens=round(read * scale),
        cache_write_tokens=round(written * scale),
        cache_write_1h_tokens=round((logged.cache_write_1h_tokens or 0) * scale),
        billed=None,  # the bill was for another use of the cache
    )


def cache_notes(rows: pd.DataFrame, logged_model: str, models: Sequence[NamedModel]) -> list[str]:
    """Return sentences on how the prompt cache enters the costs, if the log or replay used one."""
    counts = rows.reindex(
        columns=["input_tokens", "output_tokens", "cache_read_tokens", REPLAY_CACHE_READ]
    )
    logged = counts[rows["model"] == logged_model].sum()
    if not logged["cache_read_tokens"] > MIN_CACHE_SHARE * logged["input_tokens"]:
        return _cold_cache_notes(counts.groupby(rows["model"]).sum(), logged_model)
    share = logged["cache_read_tokens"] / logged["input_tokens"]
    note = (
        f"{logged_model} read {share:.0%} of its input from the prompt cache, and the other models "
        "are priced as if they did too, whatever the replay's own cache did."
    )
    factors, without_rate = [], []
    for model in models:
        name, price = model.name, model.price
        own = counts[rows["model"] == name].dropna(subset=["input_tokens", "output_tokens"])
        if price.input and price.cache_read is None:
            without_rate.append(name)
        elif warm := rows["cost"][own.index].sum():
            factors.append(price.cost(own["input_tokens"], own["output_tokens"]).sum() / warm)
    if factors:
        note += (
            " At the prices that they were collected with, a cold cache would cost up to "
            f"{max(factors):.1f} times as much."
        )
    if without_rate:
        note += (
            f" That saves nothing for {', '.join(without_rate)}, whose price has no cache_read "
            "rate. Add that rate if the provider has one."
        )
    return [note]


def _cold_cache_notes(totals: pd.DataFrame, logged_model: str) -> list[str]:
    """Return a sentence if some models read from a prompt cache that the log does not show."""
    is_warm = totals[REPLAY_CACHE_READ] > MIN_CACHE_SHARE * totals["input_tokens"]
    if not is_warm.any():
        return []
    return [
        f"The log shows no prompt cache in use for {logged_model}, so all models are priced "
        f"without one, though the replay on {', '.join(totals.index[is_warm])} read from its cache."
    ]
