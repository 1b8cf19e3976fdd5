"""Nested validation: the whole choice of a point is made again without each fold."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from routerlab.evaluation.folds import Candidate, HeldOut, Part, Setting
from routerlab.evaluation.selection import choose_point
from routerlab.evaluation.trial import Trial
from routerlab.parallel import each
from routerlab.routers.policy import Floats, Positions


class Nested(NamedTuple):
    curve: HeldOut  # each fold routed by the setting that was chosen without it
    point: Positions  # and at the weight that was
    by_folds: Mapping[str, HeldOut]  # every router that has no K


class _Fold(NamedTuple):
    chosen: Part
    cost_weight: float
    routers: dict[str, Part]


def validate(candidates: Sequence[Candidate], usual: Setting, weights: Floats) -> Nested:
    work = partial(_validate_fold, candidates, usual, weights)
    folds = list(each(work, candidates[0].folds, "Validating"))
    point = np.empty(len(candidates[0].experiment), np.intp)
    for (rows, forecast), weight, _ in folds:
        point[rows] = forecast.choose(weight)
    by_folds = {name: HeldOut([f.routers[name] for f in folds]) for name in folds[0].routers}
    return Nested(HeldOut([fold.chosen for fold in folds]), point, by_folds)


def _validate_fold(
    candidates: Sequence[Candidate], usual: Setting, weights: Floats, fold: int
) -> _Fold:
    splits = {candidate.name: candidate.split(fold) for candidate in candidates}
    inside = {setting: held for split in splits.values() for setting, held in split.inside.items()}
    rest = candidates[0].experiment.take(candidates[0].training([fold]))
    (name, k), weight = choose_point(Trial(rest), inside, usual, weights)
    routers = {c.name: splits[c.name].outside() for c in candidates if c.router.k is None}
    return _Fold(routers.get(name) or splits[name].outside(k), weight, routers)
