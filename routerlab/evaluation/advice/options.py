"""The ways to serve the requests, and the test of whether one keeps the user's limits."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from routerlab.arrays import Floats, Indices
from routerlab.evaluation.advice.situation import Situation
from routerlab.evaluation.bootstrap import Interval
from routerlab.evaluation.columns import chosen_cells, input_labels, measure_latency
from routerlab.evaluation.evaluator import Evaluator
from routerlab.evaluation.figures import compare_with_model
from routerlab.evaluation.segments import Segments
from routerlab.evaluation.selection import Point
from routerlab.routers.policy import TIE

# How sure a test must be, as a share of the way from a value to the end of its 95% interval.
SHOWN, LIKELY, ON_AVERAGE = 1.0, 0.43, 0.0  # one-sided, these are 97.5%, 80% and 50%
# Every segment must pass, so the chance of a wrong pass is that of one test: here 5%.
SEGMENT_ERRORS = 1.645
# Of two options that pass, a point of score outweighs half a percent of today's bill.
WORTH_OF_SCORE = 0.5


class Option(NamedTuple):
    """A point, and how it stands against the model in use."""

    point: Point
    choices: Indices  # in shape (measurements, inputs)
    cost: float  # per input
    score: Interval  # less that model's
    # How much lower and higher that would be if every unknown result went one way.
    could_fall: float
    could_rise: float


class Limits:
    """Measures options on one experiment, and tests them against the user's situation.

    Attributes:
        current: The index of the model in use, or of the best if none is named.
        bill: What that model costs per input or, if it is free, what the dearest does.
    """

    def __init__(self, evaluator: Evaluator, situation: Situation) -> None:
        self.evaluator, self.situation = evaluator, situation
        if situation.current:
            self.current = evaluator.experiment.models.index(situation.current)
        else:  # a model is not the best for having answered only the easy inputs
            self.current = int(evaluator.scores_if(0).mean(axis=0).argmax())
        costs = evaluator.fixed.cost
        self.bill = float(costs[self.current] or costs.max() or 1)

    def measure(self, points: Sequence[Point], choices: Indices) -> list[Option]:
        """Return an option for each point. `choices` has shape (measurements, points, inputs)."""
        bounds = np.stack([self.evaluator.score_against(each, self.current) for each in choices])
        values, lows, highs = bounds[0, 0], bounds[:, 1].min(axis=0), bounds[:, 2].max(axis=0)
        costs, unknown = self.evaluator.means(choices[0]).cost, self._unknown_effect(choices[0])
        options = []
        for index, point in enumerate(points):
            score = Interval(float(values[index]), float(lows[index]), float(highs[index]))
            if (choices[:, index] == self.current).all():
                score = Interval(0.0, 0.0, 0.0)
            cost, fall, rise = (float(each[index]) for each in (costs, *unknown))
            options.append(Option(point, choices[:, index], cost, score, fall, rise))
        return options

    def demerit(self, option: Option) -> float:
        """Return the number by which options are ranked, lowest first. It is mostly their cost."""
        return option.cost / self.bill - WORTH_OF_SCORE * option.score.value

    def are_kept(self, option: Option, certainty: float) -> bool:
        """Tell whether an option keeps every limit, with a certainty such as `SHOWN`."""
        score = option.score
        lowest = score.value - certainty * (score.value - score.low + option.could_fall)
        return (
            lowest >= -self.situation.tolerance - TIE
            and self.is_quick_enough(option)
            and self._protects_segments(option, min(certainty, SHOWN))
            and not (certainty >= SHOWN and self.could_cost_more(option))
        )

    def could_cost_more(self, option: Option) -> bool:
        """Tell whether an option saves on average, with costs so uneven that it may not."""
        extra = compare_with_model(self.evaluator, option.choices, self.current).cost
        return extra.value < 0 < extra.high

    def is_quick_enough(self, option: Option) -> bool:
        """Tell whether an option is known to keep the limit on latency, if there is one."""
        if (limit := self.situation.max_latency) is None:
            return True
        latencies = (measure_latency(self.evaluator.experiment, each) for each in option.choices)
        return all(latency and latency.p95 <= limit for latency in latencies)

    def segment_margins(self, option: Option) -> list[tuple[float, float]]:
        """Return each protected segment's uncertainty, and how far inside the tolerance it is."""
        if not self._protected:
            return []
        mean, error = self._protected.score_against(option.choices[0], self.current)
        reach, margin = SEGMENT_ERRORS * error, mean + self.situation.tolerance
        return list(zip(reach.tolist(), margin.tolist(), strict=True))

    def breaks_a_segment(self, option: Option) -> bool:
        """Tell whether some protected segment is shown to lose more than the tolerance."""
        return any(margin + reach < 0 for reach, margin in self.segment_margins(option))

    def _protects_segments(self, option: Option, certainty: float) -> bool:
        if not self._protected:
            return True
        differences = (self._protected.score_against(each, self.current) for each in option.choices)
        return all(
            (mean - certainty * SEGMENT_ERRORS * error).min() >= -self.situation.tolerance - TIE
            for mean, error in differences
        )

    @cached_property
    def _protected(self) -> Segments | None:
        column, evaluator = self.situation.protect, self.evaluator
        return Segments(evaluator, input_labels(evaluator.experiment, column)) if column else None

    def _unknown_effect(self, choices: Indices) -> tuple[Floats, Floats]:
        """Return how far unknown results could lower and raise each row's difference in score."""
        evaluator, current = self.evaluator, self.current
        if not evaluator.is_unknown.any():
            return np.zeros(len(choices)), np.zeros(len(choices))
        fall = evaluator.results.score - evaluator.scores_if(0)
        rise = evaluator.scores_if(evaluator.top_score) - evaluator.results.score
        is_moved = choices != current
        lower = (chosen_cells(fall, choices) + rise[:, current]) * is_moved
        higher = (chosen_cells(rise, choices) + fall[:, current]) * is_moved
        return lower.mean(axis=-1), higher.mean(axis=-1)
