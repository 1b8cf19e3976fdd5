"""What one working point scores and costs, beside the fixed models and their random mix."""

import math
from dataclasses import dataclass

import numpy as np

from routerlab.evaluation.bootstrap import Interval
from routerlab.evaluation.lift import Mix
from routerlab.evaluation.trial import Trial, cost_extremes
from routerlab.routers.policy import Positions

MARGIN = 0.02  # the loss in score that "matches" rules out
WANTED_HALF_WIDTH = 0.03


@dataclass(frozen=True)
class Versus:
    """Paired differences from one fixed model."""

    model: str
    score: Interval
    cost: Interval  # per input
    saving: Interval | None  # as a share of that model's cost; None if it is nearly always free

    @property
    def separated(self) -> bool:
        return self.score.low > 0 or self.score.high < 0

    @property
    def matches(self) -> bool:
        return self.score.low >= -MARGIN


@dataclass(frozen=True)
class Figures:
    score: Interval
    cost: Interval
    best: Versus
    cheapest: Versus
    above_mix: Interval  # score above the best random mix of the same cost
    shares: dict[str, float]
    more_inputs: int  # to bring the score's interval to WANTED_HALF_WIDTH either way


def measure(trial: Trial, choices: Positions) -> Figures:
    """`choices` is measurements x inputs. The first gives the values, and intervals span all."""
    models, bootstrap = trial.experiment.models, trial.bootstrap
    score, cost = (_spanning(*map(Interval._make, b.T.tolist())) for b in trial.bounds(choices))
    draws = trial.draws(trial.results(choices))
    mixed = list(map(Mix.within, trial.mix_draws, draws.cost.T))
    shares = np.bincount(choices[0], minlength=len(models)) / choices.shape[1]
    return Figures(
        score=score,
        cost=cost,
        best=versus(trial, choices, trial.best),
        cheapest=versus(trial, choices, 0),
        above_mix=_spanning(
            *(bootstrap.interval(gain, -1, 1) for gain in draws.score - np.transpose(mixed))
        ),
        shares=dict(zip(models, shares.tolist(), strict=True)),
        more_inputs=more_inputs(len(trial.experiment), score.half_width, WANTED_HALF_WIDTH),
    )


def versus(trial: Trial, choices: Positions, model: int) -> Versus:
    results, fixed, bootstrap = trial.results(choices), trial.fixed_draws, trial.bootstrap
    draws = trial.draws(results)
    gains = [bootstrap.interval(score - fixed.score[model], -1, 1) for score in draws.score]
    extra = results.cost - trial.experiment.cost[:, model]
    extra_draws = draws.cost - fixed.cost[model]
    unseen = cost_extremes(extra)
    costs = map(bootstrap.interval, extra_draws, *unseen)
    saving = None
    if fixed.cost[model].all():
        extremes = np.minimum(-unseen[::-1] / trial.fixed.cost[model], 1)
        saving = _spanning(*map(bootstrap.interval, -extra_draws / fixed.cost[model], *extremes))
    return Versus(trial.experiment.models[model], _spanning(*gains), _spanning(*costs), saving)


def more_inputs(inputs: int, half_width: float, wanted: float) -> int:
    """About how many more inputs would narrow an interval that far, rounded up to two digits."""
    if (more := round(inputs * ((half_width / wanted) ** 2 - 1), 6)) <= 0:
        return 0
    step = 10 ** max(1, int(math.log10(more)) - 1)
    return int(math.ceil(more / step) * step)


def _spanning(*intervals: Interval) -> Interval:
    lows, highs = [i.low for i in intervals], [i.high for i in intervals]
    return Interval(intervals[0].value, min(lows), max(highs))
