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


def frontier(fixed: Results) -> list[int]:
    """The models worth mixing, from the cheapest to the best: their upper convex hull."""
    score, cost = fixed.score.tolist(), fixed.cost.tolist()
    hull: list[int] = []
    for c in sorted(range(len(cost)), key=lambda model: (cost[model], -score[model])):
        if hull and score[c] <= score[hull[-1]]:
            continue
        while len(hull) > 1:
            a, b = hull[-2:]
            if (score[b] - score[a]) * (cost[c] - cost[a]) > (score[c] - score[a]) * (
                cost[b] - cost[a]
            ):
                break
            hull.pop()
        hull.append(c)
    return hull


def mix_score(fixed: Results, budgets: Floats) -> Floats:
    """The highest score that a random mix of fixed models reaches within each budget."""
    hull = frontier(fixed)
    return np.asarray(np.interp(budgets, fixed.cost[hull], fixed.score[hull]))


def lift(curve: Results, fixed: Results, reach: float = 0.0) -> float:
    """The curve's score above the mix, averaged over budgets from the cheapest model to the best.

    Budgets go on to `reach` if that is higher. A curve that cannot spend a budget keeps the score
    of its dearest point.
    """
    hull = frontier(fixed)
    floor = fixed.cost[hull[0]]
    budgets = floor + BUDGETS * (max(fixed.cost[hull[-1]], reach) - floor)
    order = np.argsort(curve.cost, kind="stable")
    score, cost = curve.score[order], curve.cost[order]
    if cost[0] > floor * (1 + 1e-9):
        score, cost = np.append(fixed.score[hull[0]], score), np.append(floor, cost)
    return float((np.interp(budgets, cost, score) - mix_score(fixed, budgets)).mean())


def lift_draws(curve: Results, fixed: Results, reach: float = 0.0) -> Floats:
    """The lift in each of a bootstrap's draws."""
    draws = range(curve.score.shape[-1])
    return np.array([lift(curve.draw(index), fixed.draw(index), reach) for index in draws])
