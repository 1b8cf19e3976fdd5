"""Averaging the results of a model that was run more than once on an input."""

import pandas as pd

from routerlab.experiment.rows.column_names import NUMBER_COLUMNS


def average_repeats(rows: pd.DataFrame) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """Return one row for each input and model, and a note if any were averaged."""
    if not rows.duplicated(["id", "model"]).any():
        return rows, ()
    # A run without a score must not lend its cost to the runs that have one.
    is_complete = rows[["score", "cost"]].notna().all(axis="columns")
    has_complete_run = is_complete.groupby([rows["id"], rows["model"]]).transform("any")
    rows = rows[is_complete | ~has_complete_run]
    runs = rows.sort_values(["score", "cost"]).groupby(["id", "model"])
    measured = rows.columns.intersection(NUMBER_COLUMNS)
    merged = runs.first().assign(**{column: runs[column].mean() for column in measured})
    if "error" in merged:
        all_failed = runs["error"].count() == runs.size()
        merged["error"] = merged["error"].where(all_failed)
    repeated = int((runs.size() > 1).sum())
    note = f"{repeated:,} results were run more than once, and their runs are averaged."
    return merged.reset_index()[rows.columns], (note,) if repeated else ()
