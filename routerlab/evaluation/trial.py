"""An experiment as a test bench: what any choice of models really scored and cost."""

import math
from functools import cached_property

import numpy as np

from routerlab.evaluation.bootstrap import DRAWS, Bootstrap
from routerlab.evaluation.lift import Mix, Results, lift
from routerlab.experiment import Experiment
from routerlab.routers.policy import Floats, Positions

LIGHT_WEIGHTS = (0, 0.001, 0.002, 0.004, 0.007)
FINE_FROM = 0.01
WEIGHTS_PER_DECADE = 16
MOST_WEIGHTS = 112


class Trial:
    def __init__(self, experiment: Experiment) -> None:
        self.experiment = experiment
        self.fixed = Results(experiment.score.mean(axis=0), experiment.cost.mean(axis=0))
        self.mix = Mix.of(self.fixed)
        self.best = int(self.fixed.score.argmax())

    @cached_property
    def bootstrap(self) -> Bootstrap:
        return Bootstrap(self.experiment.groups)

    @cached_property
    def fixed_draws(self) -> Results:
        """Models x draws."""
        return self.draws(Results(self.experiment.score.T, self.experiment.cost.T))

    @cached_property
    def mix_draws(self) -> list[Mix]:
        return [Mix.of(self.fixed_draws.draw(index)) for index in range(DRAWS)]

    def lift_draws(self, choices: Positions, reach: float, ceiling: float = np.inf) -> Floats:
        """The lift of a curve, weights x inputs, in each draw."""
        curve = self.draws(self.results(choices))
        mixes = enumerate(self.mix_draws)
        return np.array([lift(curve.draw(i), mix, reach, ceiling) for i, mix in mixes])

    def results(self, choices: Positions) -> Results:
        """What the chosen models got. `choices` and the results are shaped (..., inputs)."""
        cells = choices + len(self.experiment.models) * np.arange(len(self.experiment))
        return Results(self.experiment.score.take(cells), self.experiment.cost.take(cells))

    def means(self, choices: Positions) -> Results:
        return Results(*(values.mean(axis=-1) for values in self.results(choices)))

    def draws(self, results: Results) -> Results:
        return Results(*map(self.bootstrap.means, results))

    def bounds(self, choices: Positions) -> Results:
        """Mean score and cost, each as value, low and high on a first axis."""
        results = self.results(choices)
        draws = self.draws(results)
        least, most = cost_extremes(results.cost)
        return Results(
            self.bootstrap.bounds(draws.score, 0, 1),
            self.bootstrap.bounds(draws.cost, least.clip(0), most),
        )


def cost_extremes(cost: Floats) -> Floats:
    """What an unseen input might cost: past all that were seen, as costs have long tails."""
    least, most = cost.min(axis=-1), cost.max(axis=-1)
    typical = np.median(cost, axis=-1)
    return np.array([2 * least - typical, 2 * most - typical])


def weight_grid(experiment: Experiment) -> Floats:
    """Cost weights from quality alone to cost alone, whatever the prices are."""
    means = experiment.cost.mean(axis=0)
    gaps_in_inputs = np.diff(np.sort(experiment.cost))
    gaps = [gap[gap > 1e-12 * means.max()] for gap in (np.diff(np.sort(means)), gaps_in_inputs)]
    # At the weight `c / gap`, no difference in score can pay for that gap in cost.
    usual, extreme = (means.max() / gap.min() if gap.size else 0.0 for gap in gaps)
    if not extreme:
        return np.zeros(1)
    top = 2 * (usual or extreme)
    decades = math.log10(max(top / FINE_FROM, 10))
    fine = np.geomspace(FINE_FROM, top, min(round(decades * WEIGHTS_PER_DECADE), MOST_WEIGHTS))
    coarse = top * 10.0 ** np.arange(1, math.log10(max(extreme / top, 1)) + 3)
    return np.unique([*LIGHT_WEIGHTS, *(float(f"{weight:.2g}") for weight in (*fine, *coarse))])
