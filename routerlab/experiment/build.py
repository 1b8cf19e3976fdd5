"""The last step of loading and of collecting: from rows of results to a checked experiment."""

from dataclasses import replace

import pandas as pd

from routerlab.experiment.grid import Experiment, make_grid
from routerlab.experiment.rows.checks import check_ids, check_limits
from routerlab.experiment.rows.costs import find_prices, with_costs
from routerlab.experiment.rows.endpoints import model_ids, with_prices
from routerlab.experiment.rows.failures import Errors, apply_failed_calls, apply_failed_graders
from routerlab.experiment.rows.repeats import average_repeats
from routerlab.providers.prices import Prices


def build_experiment(
    rows: pd.DataFrame,
    notes: tuple[str, ...] = (),
    prices: Prices | None = None,
    errors: Errors = "missing",
) -> Experiment:
    """Return the experiment that these results make.

    Args:
        rows: One row for each call, with text in `id`, `input` and `model`, and floats or NaN in
            `score` and `cost`.
        notes: What the user should know about the source of the rows.
    """
    check_limits(rows)
    check_ids(rows)
    model_prices = find_prices(rows, prices)
    rows = with_costs(rows.reset_index(drop=True), model_prices)
    rows, grader_notes = apply_failed_graders(rows)
    rows, failure_notes = apply_failed_calls(rows, errors)
    endpoints = with_prices(model_ids(rows), model_prices)
    rows, repeat_notes = average_repeats(rows)
    experiment = make_grid(rows, notes + failure_notes + grader_notes + repeat_notes)
    kept = {model: endpoint for model, endpoint in endpoints.items() if model in experiment.models}
    return replace(experiment, endpoints=kept)
