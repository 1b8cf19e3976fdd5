"""Which results were measured, and how many inputs each of those stands for."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from routerlab.arrays import Flags, Floats

# With a larger share of inputs on which only one model is ever asked, routing cannot be judged.
MAX_SHARE_WITHOUT_OVERLAP = 0.05


@dataclass(frozen=True, eq=False)
class Holes:
    """What became of each cell of a grid. Every array is shaped (inputs, models).

    Attributes:
        measured: Where there is a real score and cost.
        lost: Where a result was wanted and did not come, as when a call or its grader failed.
        chance: That the model would be asked. It is 0 where it practically never is on such inputs.
    """

    measured: Flags
    lost: Flags
    chance: Floats

    def take(self, cells: Any) -> "Holes | None":
        """Return the holes in the cells that this NumPy index picks, or None if there are none."""
        part = Holes(self.measured[cells], self.lost[cells], self.chance[cells])
        return None if part.measured.all() else part

    @cached_property
    def never_asked(self) -> Flags:
        """The holes that no result stands for, as the model has none on inputs like that one."""
        has_no_peer = ~(self.measured & (self.chance > 0)).any(axis=0)
        return np.asarray(~self.measured & ((self.chance == 0) | has_no_peer))

    @property
    def unknown(self) -> Flags:
        """The holes whose result could be anything. The others are like the measured results."""
        return self.lost | self.never_asked

    @property
    def models_overlap(self) -> bool:
        """Whether nearly all inputs are of a kind on which two models or more were asked."""
        has_one_model = (~self.never_asked).sum(axis=1) <= 1
        return bool(has_one_model.mean() <= MAX_SHARE_WITHOUT_OVERLAP)

    @cached_property
    def weights_if_none_lost(self) -> Floats:
        """How many inputs each call stands for: one over its chance, and 0 where none was made.

        A model's weights are scaled to add up to its inputs, less those that it is never asked.
        """
        asked = self.measured | (self.lost & ~self.never_asked)
        is_sampled = asked & (self.chance > 0)
        # Each asked input stands for itself, and for others by the odds against its being asked.
        # The small addend spreads the others evenly if all who were asked were sure to be.
        odds = is_sampled * (1 / np.where(is_sampled, self.chance, 1) - 1 + 1e-9)
        unasked = (~asked & ~self.never_asked).sum(axis=0)
        return np.asarray(asked + odds * ratio(unasked, odds.sum(axis=0)))

    @cached_property
    def weights(self) -> Floats:
        """How many inputs each result stands for, with its share of the lost ones. A hole has 0."""
        of_calls = self.weights_if_none_lost
        kept = of_calls * self.measured
        return kept * ratio(of_calls.sum(axis=0), kept.sum(axis=0))

    def correct(self, predicted: Floats, results: Floats) -> Floats:
        """Return the predictions plus the weighted errors of those that could be checked."""
        corrected = predicted + self.weights * np.where(self.measured, results - predicted, 0)
        return np.where(self.weights == 1, results, corrected)  # spares these a rounding error


def ratio(numerator: Any, denominator: Any) -> Floats:
    """Return the quotient, or 0 where the denominator is 0."""
    return np.asarray(numerator / np.where(denominator, denominator, np.inf))


def model_means(values: Floats, holes: Holes) -> Floats:
    """Return each model's weighted mean of its measured values.

    A model with none gets a guess from its neighbours, as models are in the order of their costs.
    """
    weights = holes.weights
    means = ratio((weights * np.where(holes.measured, values, 0)).sum(axis=0), weights.sum(axis=0))
    known = np.flatnonzero(holes.measured.any(axis=0))
    return np.interp(np.arange(len(means)), known, means[known]) if len(known) else means
