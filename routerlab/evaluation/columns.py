"""An experiment's other columns, such as latency or the task, laid out like its grid."""

import functools
import re
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from routerlab.arrays import Indices
from routerlab.experiment import Experiment

RESULT_COLUMNS = (
    r"id|input|model|score|cost|cost_source|latency|reply|error|\w+_tokens|reference|stop_reason"
    r"|dropped_after|pair|flipped|propensity|router:.*"
)
MAX_LABEL_VALUES = 200
NO_LABEL = "(none)"
# Turning a column into a grid is slow, and the explorer asks for it at every move.
_GRIDS: WeakKeyDictionary[Experiment, dict[str, NDArray[Any]]] = WeakKeyDictionary()


class Latency(NamedTuple):
    """The seconds that a call takes."""

    median: float
    p95: float  # the 95th percentile


def result_grid(experiment: Experiment, column: str) -> NDArray[Any]:
    """Return a column of the results in shape (inputs, models), with NaN where it has no value."""
    grids = _GRIDS.setdefault(experiment, {})
    if column not in grids:
        rows = experiment.rows.reindex(columns=["id", "model", column])
        table = rows.pivot(index="id", columns="model", values=column)
        grids[column] = table.reindex(index=experiment.ids, columns=experiment.models).to_numpy()
    return grids[column]


def chosen_cells(grid: NDArray[Any], choices: Indices) -> NDArray[Any]:
    """Return each input's cell of a grid, for the model that was chosen for it."""
    return grid[np.arange(len(grid)), choices]


def measure_latency(experiment: Experiment, choices: Indices) -> Latency | None:
    """Return the latency of the chosen calls, or None if some chosen model's is unknown."""
    grid = result_grid(experiment, "latency").astype(float)
    is_timed = ~np.isnan(grid)
    if not is_timed.any(axis=0)[choices].all():
        return None
    seconds, is_known = chosen_cells(grid, choices), chosen_cells(is_timed, choices)
    if not is_known.any():
        return None
    # A model that was timed on few inputs still counts for all those that it takes.
    count = functools.partial(np.bincount, minlength=len(experiment.models))
    weights = (count(choices) / np.maximum(count(choices[is_known]), 1))[choices[is_known]]
    quantiles = np.quantile(seconds[is_known], [0.5, 0.95], weights=weights, method="inverted_cdf")
    return Latency(*quantiles.tolist())


def input_labels(experiment: Experiment, column: str) -> "pd.Series[str]":
    """Return each input's value in a column, as text."""
    rows = experiment.rows
    by_id = rows[column].astype("str").groupby(rows["id"]).first()
    return by_id.reindex(experiment.ids).fillna(NO_LABEL)


def label_columns(experiment: Experiment) -> pd.DataFrame:
    """Return the extra columns that sort the inputs into a few kinds, such as task or language."""
    rows = experiment.rows
    extra = rows.drop(
        columns=[name for name in rows if re.fullmatch(RESULT_COLUMNS, str(name))]
    ).astype("str")
    by_input = extra.groupby(rows["id"])
    table = by_input.first().reindex(experiment.ids).fillna(NO_LABEL)
    has_few_values = table.nunique().between(2, min(MAX_LABEL_VALUES, len(experiment) // 2))
    is_same_for_all_models = by_input.nunique().max() <= 1
    return table.loc[:, has_few_values & is_same_for_all_models]
