"""What a call that ended in an error counts as."""

from typing import Literal, TypeAlias

import numpy as np
import pandas as pd

from routerlab.errors import RouterlabError
from routerlab.experiment.table import quoted

Errors: TypeAlias = Literal["missing", "fail"]


def check_errors(errors: object) -> None:
    if errors not in ("missing", "fail"):
        raise RouterlabError(f"errors is {errors!r}. Give 'missing' or 'fail'.")


def settle_failures(rows: pd.DataFrame, errors: Errors) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """A failed call is missing, or scores zero. Either way it does not look free."""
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
    counts = rows["model"][failed].value_counts().sort_index()
    by_model = ", ".join(f"{count:,} of {model}" for model, count in counts.items())
    example = quoted(" ".join(rows["error"].min().split()), 120)
    return rows, (f"Failed calls {outcome}: {by_model}, such as {example}.",)
