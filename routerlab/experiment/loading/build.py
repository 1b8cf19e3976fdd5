"""From a table of results to a checked grid."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from routerlab.errors import RouterlabError
from routerlab.experiment.grid import Experiment
from routerlab.experiment.links import connected, labels_of, links_within
from routerlab.experiment.loading.costs import cost_notes, find_prices, with_costs
from routerlab.experiment.loading.endpoints import model_ids, with_prices
from routerlab.experiment.loading.failures import Errors, settle_failures, settle_graders
from routerlab.experiment.loading.numbers import NUMBERS
from routerlab.experiment.loading.table import listed, quoted
from routerlab.providers.prices import Prices
from routerlab.text import likeness

MIN_MODELS = 2
MIN_INPUTS = 8
MAX_MODELS = 1_000
MAX_RESULTS = 20_000_000


def build_experiment(
    rows: pd.DataFrame,
    notes: tuple[str, ...] = (),
    prices: Prices | None = None,
    errors: Errors = "missing",
) -> Experiment:
    """`rows` has text in `id`, `input` and `model`, and floats or NaN in `score` and `cost`."""
    _check_limits(rows)
    _check_ids(rows)
    priced = find_prices(rows, prices)
    rows, grader_notes = settle_graders(with_costs(rows.reset_index(drop=True), priced))
    rows, failure_notes = settle_failures(rows, errors)
    endpoints = with_prices(model_ids(rows), priced)
    rows, repeat_notes = _average_repeats(rows)
    experiment = _grid(rows, notes + failure_notes + grader_notes + repeat_notes)
    return replace(experiment, endpoints=endpoints)


def repriced(experiment: Experiment, prices: Prices) -> Experiment:
    priced = find_prices(experiment.rows, prices)
    rows = with_costs(experiment.rows.astype({"input": "str"}), priced)
    if "error" in rows:
        # A failed call that was scored keeps its score, and any other stays missing.
        scored = (rows["error"].notna() & rows["score"].notna()).any()
        rows = settle_failures(rows, "fail" if scored else "missing")[0]
    # A part that was taken from an experiment may be smaller than one that can be loaded.
    fresh = _grid(rows, experiment.source_notes, min(MIN_INPUTS, len(experiment)))
    return replace(fresh, endpoints=with_prices(experiment.endpoints, priced))


def _grid(
    rows: pd.DataFrame, source_notes: tuple[str, ...], min_inputs: int = MIN_INPUTS
) -> Experiment:
    inputs = rows.drop_duplicates("id").sort_values(["input", "id"]).set_index("id")
    cells = rows.pivot(index="id", columns="model", values=["score", "cost"]).loc[inputs.index]
    score, cost = pd.DataFrame(cells["score"]), pd.DataFrame(cells["cost"])
    lacking = score.isna() | cost.isna()
    complete = ~lacking.any(axis="columns")
    _check_size(score, cost, int(complete.sum()), min_inputs, source_notes)

    models = cost[complete].mean().sort_values(kind="stable").index
    missing = {str(model): int(count) for model, count in lacking.sum().items() if count}
    left_out = int((~complete).sum())
    notes = source_notes + cost_notes(rows) + _left_out_notes(left_out, len(inputs), missing)
    if not cost[complete].to_numpy().any():
        notes += ("Every model is free, so routing goes by score alone.",)
    return Experiment(
        models=tuple(models),
        ids=inputs.index[complete].to_numpy(object),
        texts=inputs.loc[complete, "input"].to_numpy(object),
        score=score.loc[complete, models].to_numpy(float),
        cost=cost.loc[complete, models].to_numpy(float),
        groups=_groups(inputs[complete]),
        missing=missing,
        left_out=left_out,
        notes=notes,
        rows=rows.astype({"input": "category"}),  # each text once, and not once per model
        source_notes=source_notes,
    )


def _check_limits(rows: pd.DataFrame) -> None:
    models, inputs = rows["model"].nunique(), rows["id"].nunique()
    if models > MAX_MODELS or models * inputs > MAX_RESULTS:
        raise RouterlabError(
            f"The results hold {models:,} models and {inputs:,} inputs, and the limits are "
            f"{MAX_MODELS:,} models and {MAX_RESULTS:,} pairs of the two. Check that the model "
            "column is the right one, keep some with models=[...], or load a sample of the inputs."
        )


def _check_ids(rows: pd.DataFrame) -> None:
    for column in rows.columns.intersection(["input", "group"]):
        pairs = rows.drop_duplicates(["id", column])
        if len(clashing := pairs["id"][pairs["id"].duplicated()].unique()):
            own = pairs[pairs["id"] == clashing[0]]
            values = listed(own[column], most=2)
            ignored = {"id" if column == "input" else column: None}
            # An id may be a hash that the user has never seen.
            which = clashing[0] if column == "input" else own["input"].iloc[0]
            raise RouterlabError(
                f"{len(clashing):,} of the ids have more than one {column}: {quoted(which)} has "
                f"{values}. An id names one input across all models. Correct the table, or give "
                f"columns={ignored} to ignore that column."
            )


def _average_repeats(rows: pd.DataFrame) -> tuple[pd.DataFrame, tuple[str, ...]]:
    if not rows.duplicated(["id", "model"]).any():
        return rows, ()
    # A run without a score must not lend its cost to the runs that have one.
    whole = rows[["score", "cost"]].notna().all(axis="columns")
    rows = rows[whole | ~whole.groupby([rows["id"], rows["model"]]).transform("any")]
    runs = rows.sort_values(["score", "cost"]).groupby(["id", "model"])
    measured = rows.columns.intersection(NUMBERS)
    merged = runs.first().assign(**{column: runs[column].mean() for column in measured})
    if "error" in merged:
        merged["error"] = merged["error"].where(runs["error"].count() == runs.size())
    repeated = int((runs.size() > 1).sum())
    note = f"{repeated:,} results were run more than once, and their runs are averaged."
    return merged.reset_index()[rows.columns], (note,) if repeated else ()


def _check_size(
    score: pd.DataFrame, cost: pd.DataFrame, complete: int, min_inputs: int, notes: tuple[str, ...]
) -> None:
    if len(score.columns) < MIN_MODELS:
        raise RouterlabError(
            f"Routing needs at least {MIN_MODELS} models, and the results hold only "
            f"{score.columns[0]!r}. Add another model's results on the same inputs."
        )
    if complete >= min_inputs:
        return
    gaps = [
        f" {model!r} has no {what} for {count:,} of the {len(score):,} inputs."
        for what, absent in (("score", score.isna()), ("cost", cost.isna() & score.notna()))
        for model, count in absent.sum().items()
        if count
    ]
    remedy = "Fill these in, or choose models with models=[...]." if gaps else "Add inputs."
    raise RouterlabError(
        f"Routing needs at least {min_inputs} inputs with a score and a cost for every model, and "
        f"the results hold {complete}.{''.join(gaps)} {' '.join([*notes, remedy])}"
    )


def _left_out_notes(left_out: int, total: int, missing: Mapping[str, int]) -> tuple[str, ...]:
    if not left_out:
        return ()
    counts = ", ".join(f"{model} lacks {count:,}" for model, count in missing.items())
    return (f"Left out {left_out:,} of {total:,} inputs for want of a score or a cost: {counts}.",)


def _groups(inputs: pd.DataFrame) -> NDArray[np.intp]:
    """Number the inputs so that those linked by an equal text or a `group` share a number."""
    by_text = labels_of(map(likeness, inputs["input"]))
    if "group" not in inputs:
        return by_text
    by_group = pd.factorize(inputs["group"])[0]
    return connected(len(inputs), links_within(by_text), links_within(by_group))
