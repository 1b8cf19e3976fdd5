"""Differences in score within each segment of the inputs, such as each task."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from routerlab.arrays import Floats, Indices
from routerlab.evaluation.evaluator import Evaluator


class SegmentDifferences(NamedTuple):
    """For each segment, its mean score less one model's, and the standard error of that."""

    mean: Floats
    error: Floats


class Segments:
    """The inputs of an experiment, sorted by their value in one column.

    Attributes:
        names: The values, in the order of all that is returned.
        sizes: How many inputs have each.
    """

    def __init__(self, evaluator: Evaluator, labels: "pd.Series[str]") -> None:
        self._evaluator = evaluator
        self._segment, names = pd.factorize(labels, sort=True)
        self.names: list[str] = list(names)
        self.sizes = np.bincount(self._segment)
        # The inputs of a group are not independent, so those in one segment count as one cluster.
        keys = evaluator.experiment.groups * len(names) + self._segment
        clusters, self._cluster = np.unique(keys, return_inverse=True)
        self._segment_of_cluster = clusters % len(names)

    def means(self, values: Floats) -> Floats:
        """Return each segment's mean of a value that every input has."""
        return np.asarray(np.bincount(self._segment, values) / self.sizes)

    def score_against(self, choices: Indices, model: int) -> SegmentDifferences:
        """Return how these choices, one for each input, score against one model."""
        evaluator = self._evaluator
        difference = evaluator.outcomes(choices).score - evaluator.results.score[:, model]
        mean = self.means(difference)
        deviations = np.bincount(self._cluster, difference - mean[self._segment])
        squares = np.bincount(self._segment_of_cluster, deviations**2)
        # One unseen loss wherever another model is used, or a few ties would read as certainty.
        uses_another = self.means(choices != model) > 0
        return SegmentDifferences(mean, np.sqrt(squares + uses_another) / self.sizes)
