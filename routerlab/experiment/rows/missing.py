"""Leaving out the inputs for which some model has no score or no cost."""

from collections.abc import Mapping
from typing import NamedTuple

import pandas as pd

from routerlab.errors import RouterlabError
from routerlab.experiment.rows.checks import MIN_MODELS


class CompleteInputs(NamedTuple):
    """The results of the inputs that every model has, and counts of the other inputs."""

    score: pd.DataFrame  # inputs x models
    cost: pd.DataFrame  # inputs x models
    missing: Mapping[str, int]  # for each model that lacks some inputs, how many
    left_out: int

    def notes(self) -> tuple[str, ...]:
        """Return a sentence about the inputs that were left out, if there are any."""
        if not self.left_out:
            return ()
        share = f"{self.left_out:,} of {len(self.score) + self.left_out:,}"
        counts = ", ".join(f"{model} lacks {count:,}" for model, count in self.missing.items())
        return (f"Left out {share} inputs for want of a score or a cost: {counts}.",)


def drop_incomplete_inputs(
    score: pd.DataFrame, cost: pd.DataFrame, min_inputs: int, notes: tuple[str, ...]
) -> CompleteInputs:
    """Keep the inputs that have a score and a cost for every model, and raise if too few do.

    `score` and `cost` are inputs x models, with NaN where a result is missing. `notes` go into the
    error, because they often say why results are missing.
    """
    is_missing = score.isna() | cost.isna()
    is_complete = ~is_missing.any(axis="columns")
    _check_enough_left(score, cost, int(is_complete.sum()), min_inputs, notes)
    missing = {str(model): int(count) for model, count in is_missing.sum().items() if count}
    left_out = int((~is_complete).sum())
    return CompleteInputs(score[is_complete], cost[is_complete], missing, left_out)


def _check_enough_left(
    score: pd.DataFrame, cost: pd.DataFrame, complete: int, min_inputs: int, notes: tuple[str, ...]
) -> None:
    """Raise if there are too few models, or too few `complete` inputs."""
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
