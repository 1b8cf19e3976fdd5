"""How far the results that are unknown could move the figures."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from routerlab.arrays import Floats
from routerlab.evaluation.comparison import Comparison
from routerlab.evaluation.lift import Outcomes, RandomMix, lift
from routerlab.routers.policy import Estimates, Policy


class ExtremeCase(NamedTuple):
    """The figures under one assumption about the unknown scores."""

    lift: float
    model_scores: Floats


def extreme_cases(
    comparison: Comparison, max_budget: float, *, by_oracle: bool = False
) -> Iterator[ExtremeCase]:
    """Yield the figures if every unknown result had favoured one model, or hurt it, for each model.

    These are the results that could be anything, such as those of failed calls, which tend to be
    the hard inputs. Holes that were left by design are not among them. Their inputs are routed as
    in nested validation or, to bound what a router could have learned, `by_oracle`.
    """
    experiment, evaluator = comparison.experiment, comparison.evaluator
    if not experiment.holes or not evaluator.is_unknown.any():
        return
    if not experiment.holes.models_overlap:
        yield ExtremeCase(0.0, evaluator.fixed.score)  # any lift would compare kinds of input
    choices = comparison.nested.forecast.choose(comparison.weights)
    inputs, has_unknown = np.arange(len(experiment)), evaluator.is_unknown.any(axis=1)
    policy = Policy.learn(experiment)
    only_one_right = np.eye(len(experiment.models))
    for assumed in (*only_one_right, *(1 - only_one_right)):
        if by_oracle:
            truth = np.where(evaluator.is_unknown, assumed, experiment.score)
            known = Estimates(truth[has_unknown], experiment.cost[has_unknown])
            choices[:, has_unknown] = [policy.choose(known, each) for each in comparison.weights]
        scores = evaluator.scores_if(evaluator.top_score * assumed)
        fixed = Outcomes(scores.mean(axis=0), evaluator.fixed.cost)
        curve = Outcomes(scores[inputs, choices].mean(axis=1), evaluator.means(choices).cost)
        case_lift = lift(curve, RandomMix.of(fixed), comparison.point_cost, max_budget)
        yield ExtremeCase(case_lift, fixed.score)
