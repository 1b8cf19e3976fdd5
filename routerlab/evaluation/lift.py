"""The random mix of fixed models, which is the fair baseline, and a router's lift above it."""

from typing import NamedTuple

import numpy as np

from routerlab.routers.policy import Floats

BUDGETS = np.linspace(0, 1, 400)


class Results(NamedTuple):
    """Scores and costs of the same shape."""

    score: Floats
    cost: Floats

    def draw(self, index: int) -> "Results":
        return Results(self.score[..., index], self.cost[..., index])


class Mix(NamedTuple):
    """The fixed models worth mixing, from the cheapest to the best: their upper convex hull."""

    score: Floats
    cost: Floats

    @classmethod
    def of(cls, fixed: Results) -> "Mix":
        hull: list[tuple[float, float]] = []
        models = zip(fixed.score.tolist(), fixed.cost.tolist(), strict=True)
        for score, cost in sorted(models, key=lambda model: (model[1], -model[0])):
            if hull and score <= hull[-1][0]:
                continue
            while len(hull) > 1:
                (score_a, cost_a), (score_b, cost_b) = hull[-2:]
                if (score_b - score_a) * (cost - cost_a) > (score - score_a) * (cost_b - cost_a):
                    break
                hull.pop()
            hull.append((score, cost))
        return cls(*np.transpose(hull))

    def within(self, budgets: Floats) -> Floats:
        """The highest score that a random mix reaches within each budget."""
        return np.asarray(np.interp(budgets, self.cost, self.score))


def lift(curve: Results, mix: Mix, reach: float = 0.0, ceiling: float = np.inf) -> float:
    """The curve's score above the mix, averaged over budgets from the cheapest model to the best.

    Budgets go on to `reach` if that is higher, and stop at `ceiling`. A curve that cannot spend a
    budget keeps the score of its dearest point.
    """
    floor = mix.cost[0]
    budgets = floor + BUDGETS * max(min(max(mix.cost[-1], reach), ceiling) - floor, 0)
    order = curve.cost.argsort(kind="stable")
    score, cost = curve.score[order], curve.cost[order]
    if cost[0] > floor * (1 + 1e-9):
        score, cost = np.append(mix.score[0], score), np.append(floor, cost)
    return float((np.interp(budgets, cost, score) - mix.within(budgets)).sum() / len(BUDGETS))
