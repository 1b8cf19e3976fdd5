"""From a table's token columns to the counts that a price applies to.

Columns are handed to `read_usage` under the names that providers give them, so a file of results
is costed by the same rules as a live reply.
"""

import math
import re
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from routerlab.experiment.loading.tables.cells import as_text
from routerlab.experiment.loading.tables.columns import (
    Columns,
    candidate_columns,
    find_roles,
    named_columns,
    normalise_name,
    usage_field,
)
from routerlab.experiment.loading.tables.table import Table
from routerlab.experiment.rows.column_names import COUNT_COLUMNS, TOKEN_COLUMNS
from routerlab.providers.prices import billed_cost, list_price
from routerlab.wire.usage import (
    CACHE_READ,
    CACHE_WRITE,
    CACHE_WRITE_1H,
    CACHE_WRITE_5M,
    INPUT,
    OUTPUT,
    REASONING,
    TOTAL,
    Usage,
    read_usage,
)
from routerlab.wire.values import Json

# For each role: the field that means what routerlab's own column means, and the providers' fields.
USAGE_FIELDS_BY_ROLE = {
    "input_tokens": ("input_tokens", INPUT),
    "output_tokens": ("output_tokens", OUTPUT),
    "total_tokens": ("total_tokens", TOTAL),
    "cache_read_tokens": ("input_tokens_details.cached_tokens", CACHE_READ),
    "cache_write_tokens": ("input_tokens_details.cache_write_tokens", CACHE_WRITE),
    "cache_write_1h_tokens": ("cache_creation.ephemeral_1h_input_tokens", CACHE_WRITE_1H),
    "cache_write_5m_tokens": ("cache_creation.ephemeral_5m_input_tokens", CACHE_WRITE_5M),
    "reasoning_tokens": ("reasoning_tokens", REASONING),
}
BILLING_FIELD = re.compile("cost|byok")


def count_columns(table: Table, columns: Columns) -> dict[str, str]:
    """Return each column of token counts with its role.

    A role may have several, since providers name a count differently. Where they disagree on a
    row, one is chosen as for any other role.
    """
    named = named_columns(table, columns)
    counts = {column: role for role, column in named.items() if role in COUNT_COLUMNS}
    for role, candidates in candidate_columns(table, columns, COUNT_COLUMNS).items():
        if len(candidates) > 1 and _disagree(table.frame[candidates]):
            candidates = [find_roles(table, columns, [role])[role]]
        counts |= dict.fromkeys(candidates, role)
    return counts


def token_counts(counts: pd.DataFrame, roles: Mapping[str, str]) -> pd.DataFrame:
    """Return the counts as `Usage` defines them. `roles` has the role of each of the columns."""
    by_role = _merged(counts, roles)
    tokens = by_role.reindex(columns=TOKEN_COLUMNS)
    sent, received, total = (tokens[f"{kind}_tokens"] for kind in ("input", "output", "total"))
    # Most rows hold only an input, an output and their sum, which need no second look.
    others = by_role.drop(columns=TOKEN_COLUMNS[:3], errors="ignore")
    adds_up = total.isna() | np.isclose(total, sent + received)
    unusual = (others > 0).any(axis="columns") | ~adds_up | (sent == 0)
    if unusual.any():
        fields = _merged(counts[unusual], {c: _field(c, role) for c, role in roles.items()})
        read = pd.DataFrame(_read_rows(fields), fields.index, dtype=float).drop(columns="billed")
        tokens.loc[unusual, read.columns] = read
        whole = tokens["input_tokens"] + tokens["output_tokens"]
        tokens["total_tokens"] = whole.fillna(total.where(total > 0)).where(total.notna())
    return tokens[[role for role in TOKEN_COLUMNS if role in by_role or tokens[role].notna().any()]]


def billed_costs(table: Table, models: pd.Series) -> "pd.Series[float] | None":
    """Return what each row's usage object says that the call cost, if the table has any."""
    fields = {c: field for c in table.columns if BILLING_FIELD.search(field := usage_field(c))}
    if not fields:
        return None
    cells = table.frame[list(fields)]
    # As 1 and 0, a flag that a CSV spells "False" does not count as set.
    flags = {"true": 1, "false": 0}
    numbers = cells.map(lambda cell: flags.get(as_text(cell).lower(), cell))
    usages = _read_rows(_merged(numbers.apply(pd.to_numeric, errors="coerce"), fields))
    price_of = cache(list_price)
    billed = [
        billed_cost(usage, price_of(str(model))) if usage.billed == 0 else usage.billed
        for usage, model in zip(usages, models, strict=True)
    ]
    return pd.Series(billed, cells.index, dtype=float)


def _disagree(cells: pd.DataFrame) -> bool:
    """Tell whether these columns hold different counts in some row."""
    numbers = cells.apply(pd.to_numeric, errors="coerce").astype(float)
    counted = numbers.where(numbers > 0)
    return bool((counted.max(axis="columns") > counted.min(axis="columns")).any())


def _field(column: str, role: str) -> str:
    """Return the provider's field that a column is named after, or else the role's own."""
    own, paths = USAGE_FIELDS_BY_ROLE[role]
    named = [
        field for field in map(".".join, paths) if normalise_name(field) in normalise_name(column)
    ]
    return max(named, key=len, default=own)


def _merged(numbers: pd.DataFrame, names: Mapping[str, str]) -> pd.DataFrame:
    """Rename the columns, and make one of those that get the same name."""
    merged: dict[str, Any] = {}
    for column, name in names.items():
        merged[name] = np.fmax(merged.get(name, np.nan), numbers[column].astype(float))
    return pd.DataFrame(merged, numbers.index)


def _read_rows(fields: pd.DataFrame) -> list[Usage]:
    """Return each row as the `Usage` that its fields make."""
    paths = [field.split(".") for field in fields.columns]
    return [read_usage(_nested(paths, row)) for row in fields.to_numpy().tolist()]


def _nested(paths: Iterable[list[str]], numbers: Iterable[float]) -> Json:
    """Return the object that holds each number at its path, without those that are NaN."""
    usage: Json = {}
    for (*outer, last), number in zip(paths, numbers, strict=True):
        if not math.isnan(number):
            holder = usage
            for key in outer:
                if not isinstance(holder.get(key), dict):
                    holder[key] = {}
                holder = holder[key]
            holder[last] = number
    return usage
