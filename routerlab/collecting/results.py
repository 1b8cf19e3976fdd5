"""From a call to a row of the experiment."""

import math
from typing import Any

import pandas as pd

from routerlab.collecting.caller import PlannedCall
from routerlab.collecting.inputs import PreparedInput
from routerlab.collecting.prompt_cache import REPLAY_CACHE_READ, as_in_production
from routerlab.collecting.replies_file import StoredCall, complete_usage
from routerlab.experiment.rows.column_names import (
    DROPPED,
    FLIPPED,
    JUDGED_AGAINST,
    MAIN_COLUMNS,
    NUMBER_COLUMNS,
    PAIR,
    PROPENSITY,
    TOKEN_COLUMNS,
)
from routerlab.experiment.rows.costs import REPORTED
from routerlab.providers.prices import billed_cost, estimated_cost
from routerlab.traffic.call import LoggedCall
from routerlab.wire.reply import Reply

BILLED = "billed_cost"
# Columns of a result, which an input's own columns must not be taken for.
RESULT_COLUMNS = (
    "model",
    *NUMBER_COLUMNS,
    "cost_source",
    BILLED,
    "reply",
    "stop_reason",
    "error",
    "variant",
    JUDGED_AGAINST,
    PAIR,
    FLIPPED,
    DROPPED,
    PROPENSITY,
    REPLAY_CACHE_READ,
)
MAX_BILLING_GAP = 0.1  # between a model's bill and its given price, before a note says so


def result_row(item: PreparedInput, call: PlannedCall, made: StoredCall) -> dict[str, Any]:
    """Return the input's columns with the call's, and no score yet."""
    row, reply = _empty_row(item, call.model.name), made.reply
    if item.logged:
        row[REPLAY_CACHE_READ] = reply.usage.cache_read_tokens or None
        reply = reply._replace(usage=as_in_production(reply.usage, item.logged.reply.usage))
    if made.spent or not reply.error:
        row |= _token_columns(reply) | _cost_columns(call, reply)
    return row | ({"error": reply.error} if reply.error else _reply_columns(reply, made.latency))


def logged_row(item: PreparedInput, logged: LoggedCall) -> dict[str, Any]:
    """Return the input's columns with those of the logged call, and no score yet."""
    row = _empty_row(item, str(logged.model)) | _token_columns(logged.reply)
    return row | {"cost": logged.cost} | _reply_columns(logged.reply, logged.latency)


def results_table(rows: list[dict[str, Any]]) -> pd.DataFrame:
    """Return the rows as a table, without the optional columns that are empty."""
    table = pd.DataFrame(rows)
    table = table.astype(
        dict.fromkeys(table.columns.intersection([*NUMBER_COLUMNS, BILLED]), float)
    )
    optional = [name for name in table if name not in MAIN_COLUMNS and table[name].notna().any()]
    return table.reindex(columns=[*MAIN_COLUMNS, *optional])


def billing_notes(rows: pd.DataFrame) -> list[str]:
    """Return a sentence for each model whose provider billed far from its given price."""
    if BILLED not in rows:
        return []
    totals = rows.dropna(subset=BILLED).groupby("model")[["cost", BILLED]].sum()
    return [
        f"{name} was billed ${billed:.3g}, and the price that you gave makes it ${priced:.3g}. The "
        "results use your price; a list price in its place makes them use the bill."
        for name, priced, billed in totals.itertuples()
        if abs(billed - priced) > MAX_BILLING_GAP * billed
    ]


def _empty_row(item: PreparedInput, model: str) -> dict[str, Any]:
    row = {f"{key} (unused)" if key in RESULT_COLUMNS else key: v for key, v in item.row.items()}
    return row | {"model": model, "score": math.nan, "cost": math.nan}


def _token_columns(reply: Reply) -> dict[str, Any]:
    return {kind: count for kind, count in reply.usage._asdict().items() if kind in TOKEN_COLUMNS}


def _reply_columns(reply: Reply, latency: float | None) -> dict[str, Any]:
    return {"reply": reply.transcript, "stop_reason": reply.stop_reason, "latency": latency}


def _cost_columns(call: PlannedCall, reply: Reply) -> dict[str, Any]:
    """Return a call's cost and its source. A price that the user gave replaces the bill."""
    price, reported = call.model.price, reply.usage
    billed = billed_cost(reported, price)
    if billed is not None and price.is_listed:
        return {"cost": billed, "cost_source": REPORTED}
    is_counted = bool(reported.input_tokens) and reported.output_tokens is not None
    usage = reported if is_counted else complete_usage(reply, call.request.estimated_tokens)
    return {
        "cost": estimated_cost(usage, price),
        "cost_source": price.describe_estimate(from_lengths=not is_counted),
        BILLED: billed,
    }
