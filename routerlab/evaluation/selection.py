"""Choosing a working point from measured curves."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from routerlab.errors import RouterlabError
from routerlab.evaluation.folds import HeldOut, Setting
from routerlab.evaluation.lift import Results, lift
from routerlab.evaluation.trial import Trial
from routerlab.routers.knn import Vote
from routerlab.routers.policy import TIE, Floats

SCORE_TOLERANCE = 0.01
# In half-widths of the paired interval. More than 1, as the challenger is the best of many.
CLEARLY = 1.5


class Point(NamedTuple):
    setting: Setting
    cost_weight: float

    def __str__(self) -> str:
        return f"{self.setting}, cost weight {self.cost_weight:g}"


def cheapest_keeping(curve: Results, score: float) -> int:
    """The position of the cheapest point that scores at least this."""
    if not (enough := curve.score >= score - TIE).any():
        raise RouterlabError(
            f"No point of this router scores {score:g}; its best is {curve.score.max():.3f}. "
            "Ask for less, on the scale from 0 to 1."
        )
    # Among equals the middle one, which is the least likely to sit at the edge of a step.
    equals = np.flatnonzero(enough & (curve.cost <= curve.cost[enough].min() * (1 + TIE)))
    return int(equals[(len(equals) - 1) // 2])


def best_within(curve: Results, budget: float) -> int:
    """The position of the best-scoring point that costs at most this per input."""
    if not (affordable := curve.cost <= budget * (1 + TIE)).any():
        raise RouterlabError(
            f"No point of this router costs {budget:g} per input or less; its cheapest costs "
            f"{curve.cost.min():.3g}. Raise the budget."
        )
    return cheapest_keeping(curve, curve.score[affordable].max())


def default_position(curve: Results) -> int:
    return cheapest_keeping(curve, curve.score.max() - SCORE_TOLERANCE)


def choose_point(
    trial: Trial, measured: Mapping[Setting, HeldOut], usual: Setting, weights: Floats
) -> Point:
    """The usual setting unless another is clearly better, at its default weight."""
    curves = {setting: trial.means(held.choose(weights)) for setting, held in measured.items()}
    own = [setting for setting in measured if setting.name == usual.name]
    if isinstance(measured[own[0]].parts[0][1], Vote):
        usual = max(own, key=lambda setting: round(curves[setting].score[0], 9))
        rivals = [setting for setting in measured if setting not in own]
    else:
        usual = min(own, key=lambda setting: abs((setting.k or 0) - (usual.k or 0)))
        rivals = list(measured)

    reach = curves[usual].cost[default_position(curves[usual])]
    chosen = max([usual, *rivals], key=lambda setting: lift(curves[setting], trial.mix, reach))
    if chosen != usual:
        ours, theirs = (
            trial.lift_draws(held.choose(weights), reach)
            for held in (measured[usual], measured[chosen])
        )
        gain = trial.bootstrap.interval(theirs - ours, -1, 1)
        if gain.value <= CLEARLY * gain.half_width:
            chosen = usual
    return Point(chosen, float(weights[default_position(curves[chosen])]))
