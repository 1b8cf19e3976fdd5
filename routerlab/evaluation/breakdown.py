"""A point's figures for each segment of the inputs. They add up to those of the whole."""

import numpy as np
import pandas as pd

from routerlab.arrays import Flags, Floats, Indices
from routerlab.errors import RouterlabError
from routerlab.evaluation.bootstrap import Interval
from routerlab.evaluation.columns import (
    MAX_LABEL_VALUES,
    chosen_cells,
    label_columns,
    measure_latency,
    result_grid,
)
from routerlab.evaluation.evaluator import Evaluator, cost_extremes
from routerlab.evaluation.insights import interval_columns
from routerlab.evaluation.segments import Segments
from routerlab.experiment import Experiment
from routerlab.experiment.loading.tables.columns import find_column


def find_labels(experiment: Experiment, name: object) -> "pd.Series[str]":
    """Return each input's value in the named column, or raise if no breakdown can be made by it."""
    usable = label_columns(experiment)
    if isinstance(name, str) and (column := find_column(name, map(str, usable))):
        return usable[column]
    remedy = f"Name one of {list(usable)}."
    if usable.columns.empty:
        remedy = "Add one, such as task or language, to the results."
    raise RouterlabError(
        f"{name!r} is not a column that sorts the inputs into 2 to {MAX_LABEL_VALUES} kinds. "
        + remedy
    )


def breakdown(
    evaluator: Evaluator,
    choices: Indices,
    labels: "pd.Series[str]",
    current: int,
    monthly_requests: float | None,
) -> pd.DataFrame:
    """Return a row for each label, the largest first. `Study.breakdown` explains the columns."""
    experiment, segments = evaluator.experiment, Segments(evaluator, labels)
    chosen, today = evaluator.outcomes(choices), evaluator.outcomes(np.full_like(choices, current))
    differences = map(Interval.around, *segments.score_against(choices, current))
    has_latency = measure_latency(experiment, choices) is not None
    rows = []
    for name, difference in zip(segments.names, differences, strict=True):
        is_member = (labels == name).to_numpy()
        row: dict[str, object] = {
            "inputs": is_member.sum(),
            "score": chosen.score[is_member].mean(),
            "current_score": today.score[is_member].mean(),
            **interval_columns("difference", difference),
            "cost": chosen.cost[is_member].mean(),
            "current_cost": today.cost[is_member].mean(),
        }
        if monthly_requests is not None:
            saved = monthly_requests * (today.cost - chosen.cost)
            row |= interval_columns("monthly_saving", _part_of_mean(evaluator, saved, is_member))
        if has_latency:
            row["latency"], row["latency_p95"] = _latency(experiment, choices, is_member)
        counts = np.bincount(choices[is_member])
        row["model"], row["share"] = experiment.models[counts.argmax()], counts.max() / counts.sum()
        rows.append(row)
    table = pd.DataFrame(rows, index=pd.Index(segments.names, name=labels.name))
    return table.sort_values("inputs", ascending=False, kind="stable")


def _part_of_mean(evaluator: Evaluator, amounts: Floats, is_member: Flags) -> Interval:
    """Return the part of an amount's mean over all inputs that comes from one segment."""
    draws = evaluator.bootstrap.means(amounts * is_member)
    return evaluator.bootstrap.interval(draws, *cost_extremes(amounts[is_member]))


def _latency(experiment: Experiment, choices: Indices, is_member: Flags) -> Floats:
    """Return the median and the 95th percentile of one segment's seconds, or NaN if unknown."""
    seconds = chosen_cells(result_grid(experiment, "latency").astype(float), choices)
    holes = experiment.holes
    weights = chosen_cells(holes.weights, choices) if holes else np.ones(len(choices))
    timed = is_member & ~np.isnan(seconds) & (weights > 0)
    if not timed.any():
        return np.full(2, np.nan)
    return np.quantile(seconds[timed], [0.5, 0.95], weights=weights[timed], method="inverted_cdf")
