"""Two routers side by side, on the same inputs and at about the same cost."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from routerlab.errors import RouterlabError
from routerlab.evaluation.bootstrap import Interval
from routerlab.evaluation.candidate import RouterSetting
from routerlab.evaluation.comparison import Comparison
from routerlab.evaluation.insights import outcomes_by_input
from routerlab.evaluation.selection import Point


@dataclass(frozen=True)
class RouterDifference:
    """Paired differences: the first router less the second."""

    points: tuple[Point, Point]
    costs: tuple[float, float]  # per input, at those points
    lift: Interval  # over all budgets
    score: Interval  # at those points
    disagreements: pd.DataFrame  # the inputs that the two points send to different models


def compare_routers(
    comparison: Comparison, point: Point, other: RouterSetting, models: tuple[str, ...] | None
) -> RouterDifference:
    """Compare a point with the one of another router that is nearest to it in cost.

    Args:
        models: Those that the other point may use, or None for all. Lift is always on all.
    """
    if point.setting.name == other.name:
        raise RouterlabError(f"Both routers are {other.name!r}. Name two different ones.")
    evaluator, weights = comparison.evaluator, comparison.weights
    our_lift, their_lift = (
        evaluator.lift_draws(comparison.held_out[setting].choose(weights), comparison.point_cost)
        for setting in (point.setting, other)
    )

    # The first draw is the experiment as it is.
    our_draws = evaluator.draws(evaluator.outcomes(comparison.choices(point)[0]))
    their_choices = comparison.held_out[other].among(models).choose(weights)
    their_draws = evaluator.draws(evaluator.outcomes(their_choices))
    nearest = int(np.abs(their_draws.cost[:, 0] - our_draws.cost[0]).argmin())
    their_point = Point(other, float(weights[nearest]), models)
    return RouterDifference(
        points=(point, their_point),
        costs=(float(our_draws.cost[0]), float(their_draws.cost[nearest, 0])),
        lift=evaluator.bootstrap.score_difference(our_lift - their_lift),
        score=evaluator.bootstrap.score_difference(our_draws.score - their_draws.score[nearest]),
        disagreements=_disagreements(comparison, point, their_point),
    )


def _disagreements(comparison: Comparison, *points: Point) -> pd.DataFrame:
    first, second = (
        outcomes_by_input(comparison.evaluator, comparison.choices(point)[0]) for point in points
    )
    table = first[["input"]].copy()
    for point, outcomes in zip(points, (first, second), strict=True):
        name = point.setting.name
        table[[name, f"{name} score"]] = outcomes[["model", "score"]]
    return table[first["model"] != second["model"]]
