"""Deciding what a call counts as if it failed, if its grader failed, or if it was cut off."""

from typing import Literal, TypeAlias

import numpy as np
import pandas as pd

from routerlab.errors import RouterlabError
from routerlab.experiment.rows.quoting import quoted

Errors: TypeAlias = Literal["missing", "fail"]

UNUSUAL_STOPS = {
    "length": "Some replies were cut off at the token limit",
    "refusal": "Some replies were refusals",
    "filtered": "Some replies were withheld by a content filter",
}


def check_errors(errors: object) -> None:
    """Raise unless this is a value that the argument `errors` takes."""
    if errors not in ("missing", "fail"):
        raise RouterlabError(f"errors is {errors!r}. Give 'missing' or 'fail'.")


def apply_failed_calls(rows: pd.DataFrame, errors: Errors) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """Return the rows with each failed call missing or scoring zero, and a note that says so.

    A failed call that was not billed never counts as free: its cost is missing too, or else is its
    model's mean.
    """
    if "error" not in rows or not (failed := rows["error"].notna()).any():
        return rows, ()
    rows = rows.copy()
    unbilled = failed & ~(rows["cost"] > 0)
    if errors == "fail":
        usual = rows["cost"].mask(failed).groupby(rows["model"]).transform("mean")
        rows.loc[failed, "score"] = 0.0
        rows.loc[unbilled, "cost"] = usual
        rows.loc[unbilled, "cost_source"] = "estimated as the model's mean"
        outcome = "score zero"
    else:
        rows.loc[failed, "score"] = np.nan
        rows.loc[unbilled, ["cost", "cost_source"]] = np.nan
        outcome = "count as missing"
    by_model = _count_by_model(rows, failed)
    example = quoted(" ".join(rows["error"].min().split()), 120)
    return rows, (f"Failed calls {outcome}: {by_model}, such as {example}.",)


def apply_failed_graders(rows: pd.DataFrame) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """Return the rows with no score where the grader failed, and a note that says so."""
    if "grader_error" not in rows or not (failed := rows["grader_error"].notna()).any():
        return rows, ()
    example = quoted(" ".join(rows["grader_error"].min().split()), 120)
    note = f"Failed graders count as missing: {_count_by_model(rows, failed)}, such as {example}."
    return rows.assign(score=rows["score"].mask(failed)), (note,)


def stop_notes(rows: pd.DataFrame) -> tuple[str, ...]:
    """Return a sentence for each unusual `stop_reason`, with how often each model gave it."""
    reasons = rows.reindex(columns=["stop_reason"])["stop_reason"]
    return tuple(
        f"{sentence}: {_count_by_model(rows, reasons == reason)}. They are scored as they are."
        for reason, sentence in UNUSUAL_STOPS.items()
        if (reasons == reason).any()
    )


def _count_by_model(rows: pd.DataFrame, chosen: "pd.Series[bool]") -> str:
    """Return a phrase such as "2 of large, 3 of small" for the chosen rows."""
    counts = rows["model"][chosen].value_counts().sort_index()
    return ", ".join(f"{count:,} of {model}" for model, count in counts.items())
