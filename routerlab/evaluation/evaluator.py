"""What any choice of models really scored and cost on an experiment."""

import math
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from routerlab.arrays import Floats, Indices
from routerlab.evaluation.bootstrap import DRAWS, Bootstrap
from routerlab.evaluation.lift import Outcomes, RandomMix, lift
from routerlab.experiment import Experiment
from routerlab.experiment.grid import credited_results
from routerlab.experiment.holes.pattern import ratio

LIGHT_WEIGHTS = (0, 0.001, 0.002, 0.004, 0.007)
FIRST_FINE_WEIGHT = 0.01
WEIGHTS_PER_DECADE = 16
MAX_FINE_WEIGHTS = 112


class Evaluator:
    """Looks up and averages the outcomes of choices, with bootstrap draws for intervals.

    `choices` are always indices into the experiment's models, in shape (..., inputs).

    Attributes:
        results: What each model is credited with on each input, in shape (inputs, models).
            With holes these are pseudo-outcomes: good to average, and not to show one by one.
        top_score: The highest score that an input can get.
        is_unknown: In that shape, where a result could be anything: a call or its grader failed,
            or the model was practically never asked on such inputs.
        fixed: Each model's mean score and cost when it takes every input.
        mix: The best random mix of those.
        best_model: The index of the one that scores highest.
    """

    def __init__(self, experiment: Experiment) -> None:
        self.experiment = experiment
        # Against a logged reply, worse is 0, a tie 1 and better 2. A difference from the logged
        # model is then the share of better replies less the share of worse ones.
        self.top_score = 2.0 if experiment.judged_against else 1.0
        score, cost = credited_results(experiment)
        self.results = Outcomes(self.top_score * score, experiment.cost_factor * cost)
        self.is_unknown = experiment.holes.unknown if experiment.holes else ~experiment.measured
        self.fixed = self._in_range(Outcomes(*(each.mean(axis=0) for each in self.results)))
        self.mix = RandomMix.of(self.fixed)
        self.best_model = int(self.fixed.score.argmax())

    @cached_property
    def bootstrap(self) -> Bootstrap:
        """The resamples that all intervals on this experiment share."""
        is_in_mix = np.isin(self.fixed.score, self.mix.score)
        return Bootstrap(self.experiment.groups, float(self._result_weights[is_in_mix].mean()))

    @cached_property
    def fixed_draws(self) -> Outcomes:
        """`fixed` in each draw, in shape (models, draws)."""
        return self._in_range(self.draws(Outcomes(self.results.score.T, self.results.cost.T)))

    @cached_property
    def mix_draws(self) -> list[RandomMix]:
        """`mix` in each draw."""
        return [RandomMix.of(self.fixed_draws.draw(index)) for index in range(DRAWS)]

    def outcomes(self, choices: Indices) -> Outcomes:
        """Return the score and cost of each choice, in the shape of `choices`.

        All figures are averages of these, so nothing else needs to know how an outcome comes about.
        """
        cells = self._cells(choices)
        return Outcomes(self.results.score.take(cells), self.results.cost.take(cells))

    def means(self, choices: Indices) -> Outcomes:
        """Return the mean score and cost over the inputs, in shape (...)."""
        score, cost = self.outcomes(choices)
        return self._in_range(Outcomes(score.mean(axis=-1), cost.mean(axis=-1)))

    def draws(self, outcomes: Outcomes) -> Outcomes:
        """Return the means of these outcomes in each draw, in shape (..., draws)."""
        return Outcomes(self.bootstrap.means(outcomes.score), self.bootstrap.means(outcomes.cost))

    def lift_draws(self, choices: Indices, point_cost: float, max_budget: float = np.inf) -> Floats:
        """Return the `lift` in each draw of a curve whose choices have shape (weights, inputs)."""
        curve = self._choice_draws(choices)
        mixes = enumerate(self.mix_draws)
        return np.array([lift(curve.draw(i), mix, point_cost, max_budget) for i, mix in mixes])

    def bounds(self, choices: Indices) -> Outcomes:
        """Return the mean score and cost, each as value, low and high on a first axis.

        Each interval also spans whatever the unknown results might be.
        """
        draws, weight = self._choice_draws(choices), self._unseen_weight(choices)
        cells = self._cells(choices)
        lowest_cost, highest_cost = cost_extremes(self.experiment.cost.take(cells))
        score = self.bootstrap.bounds(draws.score, 0, self.top_score, weight)
        cost = self.bootstrap.bounds(draws.cost, lowest_cost.clip(0), highest_cost, weight)
        for end, shift in enumerate(self._shifts_by_unknown, start=1):
            score[end] += shift.score.take(cells).mean(axis=-1)
            cost[end] += shift.cost.take(cells).mean(axis=-1)
        return self._in_range(Outcomes(score, cost))

    def score_against(self, choices: Indices, model: int) -> Floats:
        """Return the mean score less one model's, as value, low and high on a first axis.

        Unknown results are taken to be like the others. `scores_if` gives their worst cases.
        """
        scores = self.bootstrap.means(self.outcomes(choices).score - self.results.score[:, model])
        weight = self._unseen_weight(choices, against=model)
        return self.bootstrap.bounds(scores.clip(-self.top_score, self.top_score), -1, 1, weight)

    def scores_if(self, assumed: ArrayLike) -> Floats:
        """Return what `results.score` would be if each unknown result had this score.

        A lost result weighs as much as a measured one: in an A/B test it stands for two inputs.

        Args:
            assumed: From 0 to `top_score`: one number, or one for each model.
        """
        if not (holes := self.experiment.holes):
            return self.results.score
        stands_for = holes.weights_if_none_lost * holes.lost + holes.never_asked
        # An unknown result is credited with its prediction, which the assumed score replaces.
        return np.asarray(
            self.results.score + stands_for * np.subtract(assumed, self.results.score)
        )

    @cached_property
    def _shifts_by_unknown(self) -> list[Outcomes]:
        """How far each result would fall, and then rise, were the unknown ones at their extremes.

        A model that was never asked on an input might cost from nothing to the most that it has.
        """
        if not (holes := self.experiment.holes) or not self.is_unknown.any():
            return []
        score, cost = self.results
        highest_cost = np.maximum(self.experiment.cost.max(axis=0), cost)
        return [
            Outcomes(self.scores_if(end_score) - score, holes.never_asked * (end_cost - cost))
            for end_score, end_cost in ((0.0, 0.0), (self.top_score, highest_cost))
        ]

    @cached_property
    def _result_weights(self) -> Floats:
        """For each model, how many inputs one of its results stands for, by Kish's formula."""
        if not (holes := self.experiment.holes):
            return np.ones(len(self.experiment.models))
        return ratio((holes.weights**2).sum(axis=0), holes.weights.sum(axis=0)).clip(1)

    def _unseen_weight(self, choices: Indices, against: int | None = None) -> Floats:
        """Return the most inputs that one result could stand for in a figure, in shape (...)."""
        weight = np.ones(choices.shape[:-1])
        for model in np.flatnonzero(self._result_weights > 1):
            # A model counts on the inputs that it gets or, as the baseline, on all the others.
            counts_here = choices != model if model == against else choices == model
            own = np.minimum(self._result_weights[model], counts_here.sum(axis=-1))
            weight = np.maximum(weight, own)
        return weight

    def _cells(self, choices: Indices) -> Indices:
        """Return each choice's position in a flattened array of inputs by models."""
        return choices + len(self.experiment.models) * np.arange(len(self.experiment))

    def _choice_draws(self, choices: Indices) -> Outcomes:
        return self._in_range(self.draws(self.outcomes(choices)))

    def _in_range(self, means: Outcomes) -> Outcomes:
        """Return the means cut to what is possible, which those of pseudo-outcomes can exceed."""
        return Outcomes(means.score.clip(0, self.top_score), means.cost.clip(0))


def cost_extremes(cost: Floats) -> Floats:
    """Return the least and the most that an unseen input might cost.

    Both lie beyond all that were seen, as costs have long tails.
    """
    least, most = cost.min(axis=-1), cost.max(axis=-1)
    typical = np.median(cost, axis=-1)
    return np.array([2 * least - typical, 2 * most - typical])


def weight_grid(experiment: Experiment) -> Floats:
    """Return cost weights that run from quality alone to cost alone, whatever the prices are."""
    means = experiment.cost.mean(axis=0)
    between_models = _weight_that_decides(np.diff(np.sort(means)), means.max())
    within_inputs = _weight_that_decides(np.diff(np.sort(experiment.cost)), means.max())
    if not within_inputs:
        return np.zeros(1)
    # Fine steps go as far as the models' mean costs matter, and powers of ten cover single inputs.
    last_fine = 2 * (between_models or within_inputs)
    decades = math.log10(max(last_fine / FIRST_FINE_WEIGHT, 10))
    fine_count = min(round(decades * WEIGHTS_PER_DECADE), MAX_FINE_WEIGHTS)
    fine = np.geomspace(FIRST_FINE_WEIGHT, last_fine, fine_count)
    coarse = last_fine * 10.0 ** np.arange(1, math.log10(max(within_inputs / last_fine, 1)) + 3)
    return np.unique([*LIGHT_WEIGHTS, *(float(f"{weight:.2g}") for weight in (*fine, *coarse))])


def _weight_that_decides(cost_gaps: Floats, cost_unit: float) -> float:
    """Return the weight at which no gain in score pays for any of these gaps, or 0 with no gap."""
    real_gaps = cost_gaps[cost_gaps > 1e-12 * cost_unit]
    return float(cost_unit / real_gaps.min()) if real_gaps.size else 0.0
