"""Nested validation: the whole choice of a point is made again without each fold."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from routerlab.arrays import Floats, Indices
from routerlab.evaluation.candidate import Candidate
from routerlab.evaluation.evaluator import Evaluator
from routerlab.evaluation.folds import FoldForecast, HeldOutForecast
from routerlab.evaluation.selection import Point, choose_point
from routerlab.parallel import map_jobs


class FoldSplit(NamedTuple):
    """The router that leads when one fold is set aside, and its forecasts."""

    point: Point  # its default point
    training: Indices  # the other folds' inputs
    inner: HeldOutForecast  # for those, to choose by
    outer: FoldForecast  # for the fold, to judge a choice


class NestedValidation(NamedTuple):
    """What would have happened to each fold's inputs, had the study been run without them."""

    splits: Sequence[FoldSplit]
    forecast: HeldOutForecast  # by the router and K that were chosen without each fold
    by_router: Mapping[str, HeldOutForecast]  # plain cross-validation of each router with no K

    def choose(self, points: Iterable[Point]) -> Indices:
        """Return each input's model, when each fold is routed at a point chosen without it."""
        choices = np.empty(sum(len(split.outer.rows) for split in self.splits), np.intp)
        for split, point in zip(self.splits, points, strict=True):
            forecast = HeldOutForecast([split.outer]).among(point.models)
            choices[np.sort(split.outer.rows)] = forecast.choose([point.cost_weight])[0]
        return choices


def validate_nested(candidates: Sequence[Candidate], weights: Floats) -> NestedValidation:
    """Choose the leading router without each fold. The first candidate is the default."""
    validate_fold = partial(_validate_fold, candidates, weights)
    splits, outers = zip(*map_jobs(validate_fold, candidates[0].folds, "Validating"), strict=True)
    by_router = {name: HeldOutForecast([outer[name] for outer in outers]) for name in outers[0]}
    return NestedValidation(splits, HeldOutForecast([split.outer for split in splits]), by_router)


def _validate_fold(
    candidates: Sequence[Candidate], weights: Floats, fold: int
) -> tuple[FoldSplit, dict[str, FoldForecast]]:
    """Return the leading router's split, and the fold's forecast by each router with no K."""
    default = candidates[0]
    splits = {candidate.name: candidate.split(fold) for candidate in candidates}
    inner = {setting: each for split in splits.values() for setting, each in split.inner.items()}
    training = default.training_rows([fold])
    point = choose_point(Evaluator(default.experiment.take(training)), inner, default, weights)
    by_router = {
        candidate.name: splits[candidate.name].outer(None)
        for candidate in candidates
        if candidate.predictor.k is None
    }
    name, k = point.setting
    outer = by_router.get(name) or splits[name].outer(k)
    return FoldSplit(point, training, inner[point.setting], outer), by_router
