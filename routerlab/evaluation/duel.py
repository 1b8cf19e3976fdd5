"""Two routers side by side, on the same inputs and at about the same cost."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from routerlab.errors import RouterlabError
from routerlab.evaluation.bootstrap import Interval
from routerlab.evaluation.comparison import Comparison
from routerlab.evaluation.folds import Setting
from routerlab.evaluation.insights import outcomes
from routerlab.evaluation.selection import Point
from routerlab.evaluation.wording import gain, money


@dataclass(frozen=True, repr=False)
class Duel:
    """Paired differences: the first router less the second."""

    points: tuple[Point, Point]
    costs: tuple[float, float]
    lift: Interval
    score: Interval
    disagreements: pd.DataFrame  # the inputs that the two points send to different models

    def __repr__(self) -> str:
        ours, theirs = (point.setting.name for point in self.points)
        leader = ours if self.lift.low > 0 else theirs if self.lift.high < 0 else None
        return (
            f"{f'{leader} is ahead' if leader else 'The two are not separated'}: averaged over "
            f"budgets, {ours} scores {gain(self.lift)} against {theirs}.\n"
            f"At {' and '.join(map(money, self.costs))} per input the difference is "
            f"{gain(self.score)}, and they disagree on {len(self.disagreements):,} inputs."
        )


def duel(comparison: Comparison, point: Point, other: Setting) -> Duel:
    if point.setting.name == other.name:
        raise RouterlabError(f"Both routers are {other.name!r}. Name two different ones.")
    trial, weights = comparison.trial, comparison.weights
    ours, theirs = comparison.held_out[point.setting], comparison.held_out[other]
    curves = [held.choose(weights) for held in (ours, theirs)]
    lifts = [trial.lift_draws(curve, comparison.reach) for curve in curves]
    along = trial.draws(trial.results(curves[1]))

    here = trial.draws(trial.results(ours.choose([point.cost_weight])[0]))
    nearest = int(np.abs(along.cost[:, 0] - here.cost[0]).argmin())
    points = point, Point(other, float(weights[nearest]))
    first, second = (outcomes(comparison, each) for each in points)
    table = first[["input"]].copy()
    for each, outcome in zip(points, (first, second), strict=True):
        table[[each.setting.name, f"{each.setting.name} score"]] = outcome[["model", "score"]]
    return Duel(
        points=points,
        costs=(float(here.cost[0]), float(along.cost[nearest, 0])),
        lift=trial.bootstrap.interval(lifts[0] - lifts[1], -1, 1),
        score=trial.bootstrap.interval(here.score - along.score[nearest], -1, 1),
        disagreements=table[first["model"] != second["model"]],
    )
