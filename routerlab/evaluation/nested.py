"""Nested validation: the whole choice of a point is made again without each fold."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from routerlab.arrays import Floats, Indices
from routerlab.evaluation.candidate import Candidate
from routerlab.evaluation.evaluator import Evaluator
from routerlab.evaluation.folds import FoldForecast, HeldOutForecast
from routerlab.evaluation.selection import choose_point
from routerlab.parallel import map_jobs


class NestedValidation(NamedTuple):
    """What would have happened to each fold's inputs, had the study been run without them."""

    forecast: HeldOutForecast  # by the router and K that were chosen without each fold
    choices: Indices  # each input's model, at the cost weight that was chosen with them
    by_router: Mapping[str, HeldOutForecast]  # plain cross-validation of each router with no K


class _FoldResult(NamedTuple):
    chosen: FoldForecast
    cost_weight: float
    by_router: dict[str, FoldForecast]


def validate_nested(candidates: Sequence[Candidate], weights: Floats) -> NestedValidation:
    """Choose a point without each fold, and apply it there. The first candidate is the default."""
    default = candidates[0]
    validate_fold = partial(_validate_fold, candidates, weights)
    results = list(map_jobs(validate_fold, default.folds, "Validating"))
    choices = np.empty(len(default.experiment), np.intp)
    for result in results:
        choices[result.chosen.rows] = result.chosen.forecast.choose(result.cost_weight)
    by_router = {
        name: HeldOutForecast([result.by_router[name] for result in results])
        for name in results[0].by_router
    }
    chosen = HeldOutForecast([result.chosen for result in results])
    return NestedValidation(chosen, choices, by_router)


def _validate_fold(candidates: Sequence[Candidate], weights: Floats, fold: int) -> _FoldResult:
    default = candidates[0]
    splits = {candidate.name: candidate.split(fold) for candidate in candidates}
    inner = {setting: each for split in splits.values() for setting, each in split.inner.items()}
    other_folds = default.experiment.take(default.training_rows([fold]))
    (name, k), cost_weight = choose_point(Evaluator(other_folds), inner, default, weights)
    by_router = {
        candidate.name: splits[candidate.name].outer(None)
        for candidate in candidates
        if candidate.predictor.k is None
    }
    return _FoldResult(by_router.get(name) or splits[name].outer(k), cost_weight, by_router)
