"""How far the inputs that lack some model's result could move the figures."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from routerlab.arrays import Floats
from routerlab.evaluation.comparison import Comparison
from routerlab.evaluation.lift import Outcomes, RandomMix, lift
from routerlab.routers.base import fitted_state
from routerlab.routers.forecast import Forecast
from routerlab.routers.policy import Estimates


class ExtremeCase(NamedTuple):
    """The figures under one assumption about the missing scores."""

    lift: float
    model_scores: Floats


def extreme_cases(
    comparison: Comparison, max_budget: float, *, by_oracle: bool = False
) -> Iterator[ExtremeCase]:
    """Yield the figures if every missing result had favoured one model, or hurt it, for each model.

    Missing results tend to be the hard inputs, so they are not assumed to be like the others.
    They are routed by the fitted router or, to bound what it could have learned, `by_oracle`.
    """
    experiment, evaluator = comparison.experiment, comparison.evaluator
    if not experiment.left_out:
        return
    rows = experiment.rows
    score, cost = (
        rows.pivot(index="id", columns="model", values=column).reindex(columns=experiment.models)
        for column in Outcomes._fields
    )
    # An input that no model answered says nothing about which is better.
    is_incomplete = (score.isna() | cost.isna()).any(axis="columns")
    is_partial = (is_incomplete & score.notna().any(axis="columns")).to_numpy()
    if not is_partial.any():
        return
    texts = rows.groupby("id")["input"].first().loc[score.index[is_partial]]
    forecast = fitted_state(comparison.router(comparison.point)).forecast(texts)
    costs = np.where(cost.isna(), evaluator.fixed.cost, cost)[is_partial]
    partial_share = len(texts) / (len(texts) + len(experiment))

    def pool(complete: Outcomes, partial: Outcomes) -> Outcomes:
        pooled = (1 - partial_share) * np.array(complete) + partial_share * np.array(partial)
        return Outcomes(*pooled)

    only_one_right = np.eye(len(experiment.models))
    for assumed_scores in (*only_one_right, *(1 - only_one_right)):
        scores = np.where(score.isna(), assumed_scores, score)[is_partial]
        fixed = pool(evaluator.fixed, Outcomes(scores.mean(axis=0), costs.mean(axis=0)))
        if by_oracle:
            forecast = Forecast(policy=forecast.policy, estimates=Estimates(scores, costs))
        choices = np.array([forecast.choose(weight) for weight in comparison.weights])
        cells = np.arange(len(texts)), choices
        routed = Outcomes(scores[cells].mean(axis=1), costs[cells].mean(axis=1))
        curve = pool(comparison.nested_curve, routed)
        pooled_lift = lift(curve, RandomMix.of(fixed), comparison.point_cost, max_budget)
        yield ExtremeCase(pooled_lift, fixed.score)
