"""How far the results that are unknown could move the figures."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from routerlab.arrays import Floats
from routerlab.evaluation.columns import chosen_cells
from routerlab.evaluation.comparison import Comparison
from routerlab.evaluation.lift import Outcomes, RandomMix, lift


class ExtremeCase(NamedTuple):
    """The figures under one assumption about the unknown scores."""

    lift: float
    model_scores: Floats


def extreme_cases(comparison: Comparison, max_budget: float) -> Iterator[ExtremeCase]:
    """Yield the figures if every unknown result had favoured one model, or hurt it, for each model.

    These are the results that could be anything, such as those of failed calls, which tend to be
    the hard inputs. Holes that were left by design are not among them. Their inputs are routed as
    in nested validation.
    """
    experiment, evaluator = comparison.experiment, comparison.evaluator
    if not experiment.holes or not evaluator.is_unknown.any():
        return
    if not experiment.holes.models_overlap:
        yield ExtremeCase(0.0, evaluator.fixed.score)  # any lift would compare kinds of input
    choices = comparison.nested.forecast.choose(comparison.weights)
    cost = evaluator.means(choices).cost
    only_one_right = np.eye(len(experiment.models))
    for assumed in (*only_one_right, *(1 - only_one_right)):
        scores = evaluator.scores_if(evaluator.top_score * assumed)
        fixed = Outcomes(scores.mean(axis=0), evaluator.fixed.cost)
        curve = Outcomes(chosen_cells(scores, choices).mean(axis=1), cost)
        case_lift = lift(curve, RandomMix.of(fixed), comparison.point_cost, max_budget)
        yield ExtremeCase(case_lift, fixed.score)
