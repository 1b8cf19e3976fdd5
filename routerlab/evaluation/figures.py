"""What one working point scores and costs, beside the fixed models and their random mix."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from routerlab.arrays import Floats, Indices
from routerlab.evaluation.bootstrap import Interval
from routerlab.evaluation.columns import Latency, chosen_cells, measure_latency, result_grid
from routerlab.evaluation.evaluator import Evaluator, cost_extremes
from routerlab.evaluation.lift import RandomMix
from routerlab.experiment import Experiment
from routerlab.experiment.rows.column_names import TIED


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


class Judged(NamedTuple):
    """The shares of replies that are worse and better than the logged one. The rest are ties."""

    worse: float
    better: float


@dataclass(frozen=True)
class Figures:
    """One point's mean score and cost per input, and how they stand against the alternatives."""

    score: Interval
    cost: Interval
    current: ModelDifference  # from the model in use
    best: ModelDifference
    cheapest: ModelDifference
    above_mix: Interval  # score above the best random mix of the same cost
    shares: dict[str, float]  # of the inputs, by model
    latency: Latency | None  # None if the results do not say
    judged: Judged | None  # None unless a judge compared the replies with logged ones


def measure_figures(evaluator: Evaluator, choices: Indices, current: int) -> Figures:
    """Return the figures of one point.

    Args:
        choices: Several measurements of the point, in shape (measurements, inputs). The first gives
            the values, and each interval spans them all.
        current: The index of the model in use.
    """
    experiment, bounds = evaluator.experiment, evaluator.bounds(choices)
    score = _span(Interval(*each) for each in bounds.score.T.tolist())
    cost = _span(Interval(*each) for each in bounds.cost.T.tolist())
    if {experiment.models[index] for index in np.unique(choices)} == {experiment.judged_against}:
        score = Interval(1.0, 1.0, 1.0)  # the logged replies are what the scale is set by
    draws = evaluator.draws(evaluator.outcomes(choices))
    mix_score = np.transpose(list(map(RandomMix.within, evaluator.mix_draws, draws.cost.T)))
    shares = np.bincount(choices[0], minlength=len(experiment.models)) / choices.shape[1]
    return Figures(
        score=score,
        cost=cost,
        current=compare_with_model(evaluator, choices, current),
        best=compare_with_model(evaluator, choices, evaluator.best_model),
        cheapest=compare_with_model(evaluator, choices, 0),
        above_mix=_span(map(evaluator.bootstrap.score_difference, draws.score - mix_score)),
        shares=dict(zip(experiment.models, shares.tolist(), strict=True)),
        latency=measure_latency(experiment, choices[0]),
        judged=_judged(experiment, choices[0], evaluator.means(choices[0]).score),
    )


def compare_with_model(evaluator: Evaluator, choices: Indices, model: int) -> ModelDifference:
    """Return how these choices, in shape (measurements, inputs), differ from one fixed model."""
    if (choices == model).all():
        none = Interval(0.0, 0.0, 0.0)
        return ModelDifference(evaluator.experiment.models[model], none, none, none)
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


def _judged(experiment: Experiment, choices: Indices, mean_score: Floats) -> Judged | None:
    """Return the shares of worse and better replies, whose difference is that of the scores."""
    if not experiment.judged_against:
        return None
    scores = chosen_cells(result_grid(experiment, "score"), choices)
    differing = float((scores[~np.isnan(scores)] != TIED).mean()) if (scores >= 0).any() else 0.0
    lead = float(mean_score) - 1
    differing = max(differing, abs(lead))
    return Judged(worse=(differing - lead) / 2, better=(differing + lead) / 2)


def _span(intervals: Iterable[Interval]) -> Interval:
    """Return the first interval's value, with the lowest and the highest bound of them all."""
    values, lows, highs = zip(*intervals, strict=True)
    return Interval(values[0], min(lows), max(highs))
