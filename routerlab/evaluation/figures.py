"""What one working point scores and costs, beside the fixed models and their random mix."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from routerlab.arrays import Indices
from routerlab.evaluation.bootstrap import Interval
from routerlab.evaluation.evaluator import Evaluator, cost_extremes
from routerlab.evaluation.lift import RandomMix

MATCH_MARGIN = 0.02  # the loss in score that "matches" rules out
WANTED_HALF_WIDTH = 0.03


@dataclass(frozen=True)
class ModelDifference:
    """Paired differences from one fixed model."""

    model: str
    score: Interval
    cost: Interval  # per input
    saving: Interval | None  # as a share of that model's cost; None if it is nearly always free

    @property
    def separated(self) -> bool:
        """Whether the score is shown to differ from that model's."""
        return self.score.low > 0 or self.score.high < 0

    @property
    def matches(self) -> bool:
        """Whether a loss of more than `MATCH_MARGIN` against that model is ruled out."""
        return self.score.low >= -MATCH_MARGIN


@dataclass(frozen=True)
class Figures:
    """One point's mean score and cost per input, and how they stand against the alternatives."""

    score: Interval
    cost: Interval
    best: ModelDifference
    cheapest: ModelDifference
    above_mix: Interval  # score above the best random mix of the same cost
    shares: dict[str, float]  # of the inputs, by model
    more_inputs: int  # to bring the score's interval to WANTED_HALF_WIDTH either way


def measure_figures(evaluator: Evaluator, choices: Indices) -> Figures:
    """Return the figures of one point.

    Args:
        choices: Several measurements of the point, in shape (measurements, inputs). The first gives
            the values, and each interval spans them all.
    """
    experiment, bounds = evaluator.experiment, evaluator.bounds(choices)
    score = _span(Interval(*each) for each in bounds.score.T.tolist())
    cost = _span(Interval(*each) for each in bounds.cost.T.tolist())
    draws = evaluator.draws(evaluator.outcomes(choices))
    mix_score = np.transpose(list(map(RandomMix.within, evaluator.mix_draws, draws.cost.T)))
    shares = np.bincount(choices[0], minlength=len(experiment.models)) / choices.shape[1]
    return Figures(
        score=score,
        cost=cost,
        best=compare_with_model(evaluator, choices, evaluator.best_model),
        cheapest=compare_with_model(evaluator, choices, 0),
        above_mix=_span(map(evaluator.bootstrap.score_difference, draws.score - mix_score)),
        shares=dict(zip(experiment.models, shares.tolist(), strict=True)),
        more_inputs=more_inputs_needed(len(experiment), score.half_width, WANTED_HALF_WIDTH),
    )


def compare_with_model(evaluator: Evaluator, choices: Indices, model: int) -> ModelDifference:
    """Return how these choices, in shape (measurements, inputs), differ from one fixed model."""
    bootstrap, outcomes = evaluator.bootstrap, evaluator.outcomes(choices)
    draws = evaluator.draws(outcomes)
    model_cost = evaluator.fixed_draws.cost[model]
    score = _span(Interval(*each) for each in evaluator.score_against(choices, model).T.tolist())
    extra_cost = draws.cost - model_cost
    extra_extremes = cost_extremes(outcomes.cost - evaluator.results.cost[:, model])
    cost = _span(map(bootstrap.interval, extra_cost, *extra_extremes))
    saving = None
    if model_cost.all():
        # The highest extra cost is the lowest saving, and nothing saves more than everything.
        saving_extremes = np.minimum(-extra_extremes[::-1] / evaluator.fixed.cost[model], 1)
        saving = _span(map(bootstrap.interval, -extra_cost / model_cost, *saving_extremes))
    return ModelDifference(evaluator.experiment.models[model], score, cost, saving)


def more_inputs_needed(inputs: int, half_width: float, wanted: float) -> int:
    """Return about how many more inputs narrow an interval that far, rounded up to two digits."""
    more = round(inputs * ((half_width / wanted) ** 2 - 1), 6)
    if more <= 0:
        return 0
    step = 10 ** max(1, int(math.log10(more)) - 1)
    return int(math.ceil(more / step) * step)


def _span(intervals: Iterable[Interval]) -> Interval:
    """Return the first interval's value, with the lowest and the highest bound of them all."""
    values, lows, highs = zip(*intervals, strict=True)
    return Interval(values[0], min(lows), max(highs))
