"""The random mix of fixed models, which is the fair baseline, and a router's lift above it."""

from typing import NamedTuple

import numpy as np

from routerlab.arrays import Floats

BUDGET_STEPS = np.linspace(0, 1, 400)


class Outcomes(NamedTuple):
    """Scores and costs, in two arrays of the same shape."""

    score: Floats
    cost: Floats

    def draw(self, index: int) -> "Outcomes":
        """Return one draw of outcomes whose last axis is the bootstrap's draws."""
        return Outcomes(self.score[..., index], self.cost[..., index])


class RandomMix(NamedTuple):
    """The fixed models worth mixing, from the cheapest to the best: their upper convex hull."""

    score: Floats
    cost: Floats

    @classmethod
    def of(cls, fixed: Outcomes) -> "RandomMix":
        """Return the mix of models with these mean scores and costs."""
        hull: list[tuple[float, float]] = []
        models = zip(fixed.score.tolist(), fixed.cost.tolist(), strict=True)
        for score, cost in sorted(models, key=lambda model: (model[1], -model[0])):
            if hull and score <= hull[-1][0]:
                continue  # it costs more than the last one, and scores no better
            while len(hull) > 1:
                (score_a, cost_a), (score_b, cost_b) = hull[-2:]
                if (score_b - score_a) * (cost - cost_a) > (score - score_a) * (cost_b - cost_a):
                    break  # b lies above the line from a to this model
                hull.pop()
            hull.append((score, cost))
        return cls(*np.transpose(hull))

    def within(self, budgets: Floats) -> Floats:
        """Return the highest score that a random mix reaches within each budget."""
        return np.asarray(np.interp(budgets, self.cost, self.score))


def lift(
    curve: Outcomes, mix: RandomMix, point_cost: float = 0.0, max_budget: float = np.inf
) -> float:
    """Return a curve's score above the mix, averaged over budgets from the cheapest to the best.

    A curve that cannot spend a budget keeps the score of its dearest point.

    Args:
        point_cost: What the chosen point costs. If that is more than the best model's cost, the
            budgets go on to it.
        max_budget: The budgets stop here in any case.
    """
    lowest = mix.cost[0]
    highest = min(max(mix.cost[-1], point_cost), max_budget)
    budgets = lowest + BUDGET_STEPS * max(highest - lowest, 0)
    order = curve.cost.argsort(kind="stable")
    score, cost = curve.score[order], curve.cost[order]
    if cost[0] > lowest * (1 + 1e-9):  # below its cheapest point, it mixes with the cheapest model
        score, cost = np.append(mix.score[0], score), np.append(lowest, cost)
    return float((np.interp(budgets, cost, score) - mix.within(budgets)).sum() / len(budgets))
