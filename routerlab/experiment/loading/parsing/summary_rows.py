"""Dropping last rows that their numbers show to be totals, whatever their label says."""

import numpy as np
import pandas as pd

from routerlab.experiment.rows.quoting import quoted

MIN_ROWS_SUMMED = 8  # with fewer, a real row could equal their sum by chance
MAX_SUMMARY_ROWS = 4
ROUNDING = 0.005  # relative for a sum of costs, and absolute for a mean score


def drop_summary_rows(rows: pd.DataFrame) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """Return the rows without those that sum up each model's others, and a note on each."""
    notes: tuple[str, ...] = ()
    for _ in range(MAX_SUMMARY_ROWS):
        is_last = ~rows.duplicated("model", keep="last")
        labels = list(rows.loc[is_last, "input"].dropna().unique()) if "input" in rows else []
        if len(labels) != 1 or not _sums_up(rows[is_last], rows[~is_last]):
            break
        rows = rows[~is_last]
        notes += (f"The row {quoted(labels[0])} sums up the others, and is not read.",)
    return rows, notes


def _sums_up(last: pd.DataFrame, others: pd.DataFrame) -> bool:
    """Tell whether each model's last row has the sum of its costs, or its rate of passing."""
    columns = ["model", "score", "cost"]
    last, others = last.reindex(columns=columns), others.reindex(columns=columns)
    last, by_model = last.set_index("model"), others.groupby("model")
    if (by_model.size().reindex(last.index, fill_value=0) < MIN_ROWS_SUMMED).any():
        return False
    total_cost = by_model["cost"].sum().reindex(last.index)
    if total_cost.any() and np.allclose(last["cost"], total_cost, rtol=ROUNDING, atol=0):
        return True
    # Among scores of 0 and 1, one in between stands out.
    is_rate = others["score"].dropna().isin([0, 1]).all() and (last["score"] % 1 > 0).any()
    mean_score = by_model["score"].mean().reindex(last.index)
    return bool(is_rate and np.allclose(last["score"], mean_score, rtol=0, atol=ROUNDING))
