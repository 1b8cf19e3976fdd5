"""What an average hides: a segment that loses, and one input that dominates the cost."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from routerlab.arrays import Indices
from routerlab.evaluation.advice.options import Limits
from routerlab.evaluation.bootstrap import Interval
from routerlab.evaluation.columns import label_columns
from routerlab.evaluation.segments import Segments

FALSE_ALARM_CHANCE = 0.05  # shared among all segments of all columns
DOMINANT_SHARE = 0.1  # of all costs, and
DOMINANT_FACTOR = 10  # of the mean cost


class LosingSegment(NamedTuple):
    """The inputs with one value in a column, whose score clearly falls by more than is accepted."""

    column: str
    value: str
    inputs: int
    score: Interval  # less that of the model in use


class DominantInput(NamedTuple):
    """One input that accounts for much of what a model or a router costs."""

    id: str
    text: str
    share: float


def find_losing_segment(limits: Limits, choices: Indices) -> LosingSegment | None:
    """Return the segment that loses most surely under these choices, if any clearly does."""
    evaluator = limits.evaluator
    labels = label_columns(evaluator.experiment)
    by_column = {str(name): Segments(evaluator, values) for name, values in labels.items()}
    count = sum(len(segments.names) for segments in by_column.values())
    found = []
    for column, segments in by_column.items():
        mean, error = segments.score_against(choices, limits.current)
        is_clear = mean - ndtri(FALSE_ALARM_CHANCE / count) * error < 0
        for index in np.flatnonzero(is_clear & (mean < -limits.situation.tolerance)):
            score = Interval.around(mean[index], error[index])
            size = int(segments.sizes[index])
            found.append(LosingSegment(column, segments.names[index], size, score))
    return min(found, key=lambda segment: segment.score.high, default=None)


def find_dominant_input(limits: Limits, choices: Indices) -> DominantInput | None:
    """Return the input that dominates the cost, today or under these choices, if one does."""
    experiment = limits.evaluator.experiment
    inputs = np.arange(len(experiment))
    costs = experiment.cost[inputs, [np.full_like(choices, limits.current), choices]]
    shares = (costs / np.maximum(costs.sum(axis=1, keepdims=True), 1e-300)).max(axis=0)
    top = int(shares.argmax())
    if shares[top] < max(DOMINANT_SHARE, DOMINANT_FACTOR / len(experiment)):
        return None
    return DominantInput(experiment.ids[top], experiment.texts[top], float(shares[top]))
