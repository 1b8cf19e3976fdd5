"""Leaving out the models that have too few results, and the inputs that have none."""

from collections.abc import Mapping
from typing import NamedTuple

import pandas as pd

from routerlab.errors import RouterlabError
from routerlab.experiment.rows.checks import MIN_MODELS


class UsableResults(NamedTuple):
    """The results that a grid keeps, and counts of what it lacks."""

    score: pd.DataFrame  # inputs x models, with NaN where the score or the cost is missing
    cost: pd.DataFrame  # likewise
    missing: Mapping[str, int]  # for each model that lacks some inputs, how many
    left_out: int
    notes: tuple[str, ...]


def keep_usable(
    rows: pd.DataFrame, ids: pd.Index, min_results: int, notes: tuple[str, ...]
) -> UsableResults:
    """Keep the models with enough results and the inputs with any, and raise if too few remain.

    A result needs both a score and a cost. The inputs come in the order of `ids`. `notes` go into
    the error, because they often say why results are missing.
    """
    failed = rows.reindex(columns=["error", "grader_error"]).notna().any(axis="columns")
    cells = rows[["id", "model", "score", "cost"]].assign(failed=failed.astype(float))
    cells = cells.pivot(index="id", columns="model").loc[ids]
    score, cost, failures = (pd.DataFrame(cells[name]) for name in ("score", "cost", "failed"))
    has_result = score.notna() & cost.notna()
    counts = has_result.sum()
    models = counts.index[counts >= min_results]
    if len(models) < MIN_MODELS:
        raise _too_few_results(score, cost, counts, min_results, notes)
    own_notes = [
        f"Left out {model}: a model needs {min_results} results, and it has {count}."
        for model, count in counts.drop(models).items()
    ]
    has_result = has_result[models]
    missing = {str(model): int(count) for model, count in (~has_result).sum().items() if count}
    # An input on which all failed says nothing of which is better. But where only one was asked, as
    # in an A/B test, leaving out its failures would flatter it.
    failed_alone = failures[models].sum(axis="columns") == 1
    usable = has_result[has_result.any(axis="columns") | failed_alone]
    if left_out := len(score) - len(usable):
        own_notes.append(
            f"Left out {left_out:,} of {len(score):,} inputs, for which no model has both a score "
            "and a cost."
        )
    score, cost = (table.loc[usable.index, models].where(usable) for table in (score, cost))
    return UsableResults(score, cost, missing, left_out, tuple(own_notes))


def _too_few_results(
    score: pd.DataFrame,
    cost: pd.DataFrame,
    counts: "pd.Series[int]",
    min_results: int,
    notes: tuple[str, ...],
) -> RouterlabError:
    """Return the error for results in which fewer than two models have enough."""
    if len(score.columns) < MIN_MODELS:
        return RouterlabError(
            f"Routing needs at least {MIN_MODELS} models, and the results hold only "
            f"{score.columns[0]!r}. Add another model's results on the same inputs."
        )
    gaps = [
        f" {model!r} has no {what} for {count:,} of the {len(score):,} inputs."
        for what, absent in (("score", score.isna()), ("cost", cost.isna() & score.notna()))
        for model, count in absent.sum().items()
        if count
    ]
    remedy = "Fill these in." if gaps else "Add inputs."
    return RouterlabError(
        f"Routing needs at least {min_results} inputs with a score and a cost for each of "
        f"{MIN_MODELS} models, and the results hold {counts.nlargest(MIN_MODELS).min()}."
        f"{''.join(gaps)} {' '.join([*notes, remedy])}"
    )
