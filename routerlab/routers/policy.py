"""The one policy: how predicted scores and costs become a choice, at any cost weight."""

from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Positions: TypeAlias = NDArray[np.intp]

TIE = 1e-9  # utilities this close differ by rounding alone


class Estimates(NamedTuple):
    """Predicted score and cost, each shaped texts x models."""

    score: Floats
    cost: Floats


@dataclass(frozen=True, eq=False)
class Policy:
    """The models, cheapest first, with their mean score and cost in training."""

    models: tuple[str, ...]
    score: Floats
    cost: Floats

    def choose(self, estimates: Estimates, cost_weight: float) -> Positions:
        """For each text, the model of highest utility. Ties go to the cheaper model."""
        utility = estimates.score - cost_weight / (self.cost.max() or 1.0) * estimates.cost
        utility -= TIE * np.arange(len(self.models))
        return np.asarray(utility.argmax(axis=-1))

    def best_fixed(self, cost_weight: float) -> int:
        """The model to use when nothing is known about the text."""
        return int(self.choose(Estimates(self.score, self.cost), cost_weight))
