"""Choosing the leading router, and points on a measured curve."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from routerlab.arrays import Floats
from routerlab.errors import RouterlabError
from routerlab.evaluation.candidate import Candidate, RouterSetting
from routerlab.evaluation.evaluator import Evaluator
from routerlab.evaluation.folds import HeldOutForecast
from routerlab.evaluation.lift import Outcomes, lift
from routerlab.routers.policy import TIE

SCORE_TOLERANCE = 0.01  # what the default point gives up against the top of its curve
# The lead in lift that replaces the default router, in half-widths of the paired interval. It is
# more than 1, as the challenger is the best of many.
CLEAR_LEAD = 1.5


class Point(NamedTuple):
    """One way to route: a router, its K if it has one, a cost weight, and the models that it uses.

    With one model there is nothing to route, and the rest says only where a move starts from.
    """

    setting: RouterSetting
    cost_weight: float
    models: tuple[str, ...] | None = None  # None is all

    @property
    def only_model(self) -> str | None:
        """The model that takes every request, if one does."""
        return self.models[0] if self.models and len(self.models) == 1 else None

    def __str__(self) -> str:
        if self.only_model:
            return f"{self.only_model} alone"
        return f"{self.setting}, cost weight {self.cost_weight:g}"


def cheapest_keeping(curve: Outcomes, score: float) -> int:
    """Return the index of a curve's cheapest point that scores at least this."""
    scores_enough = curve.score >= score - TIE
    if not scores_enough.any():
        raise RouterlabError(
            f"No point of this router scores {score:g}; its best is {curve.score.max():.3f}. "
            "Ask for less, on the scale from 0 to 1."
        )
    lowest_cost = curve.cost[scores_enough].min()
    equals = np.flatnonzero(scores_enough & (curve.cost <= lowest_cost * (1 + TIE)))
    # The middle one is the least likely to sit at the edge of a step.
    return int(equals[(len(equals) - 1) // 2])


def best_within(curve: Outcomes, budget: float) -> int:
    """Return the index of a curve's best-scoring point that costs at most this per input."""
    is_affordable = curve.cost <= budget * (1 + TIE)
    if not is_affordable.any():
        raise RouterlabError(
            f"No point of this router costs {budget:g} per input or less; its cheapest costs "
            f"{curve.cost.min():.3g}. Raise the budget."
        )
    return cheapest_keeping(curve, curve.score[is_affordable].max())


def choose_point(
    evaluator: Evaluator,
    forecasts: Mapping[RouterSetting, HeldOutForecast],
    default: Candidate,
    weights: Floats,
) -> Point:
    """Return the default router's point, unless another setting is clearly better."""
    curves = {setting: evaluator.means(each.choose(weights)) for setting, each in forecasts.items()}
    own = [setting for setting in forecasts if setting.name == default.name]
    if default.learner.picks_k_by_score:
        incumbent = max(own, key=lambda setting: round(curves[setting].score[0], 9))
        rivals = [setting for setting in forecasts if setting not in own]
    else:
        default_k = default.predictor.k or 0
        incumbent = min(own, key=lambda setting: abs((setting.k or 0) - default_k))
        rivals = list(forecasts)

    point_cost = curves[incumbent].cost[_default_index(curves[incumbent])]
    chosen = max([incumbent, *rivals], key=lambda s: lift(curves[s], evaluator.mix, point_cost))
    if chosen != incumbent:
        incumbents_lift, challengers_lift = (
            evaluator.lift_draws(forecasts[setting].choose(weights), point_cost)
            for setting in (incumbent, chosen)
        )
        lead = evaluator.bootstrap.score_difference(challengers_lift - incumbents_lift)
        if lead.value <= CLEAR_LEAD * lead.half_width:
            chosen = incumbent
    return Point(chosen, float(weights[_default_index(curves[chosen])]))


def _default_index(curve: Outcomes) -> int:
    return cheapest_keeping(curve, curve.score.max() - SCORE_TOLERANCE)
