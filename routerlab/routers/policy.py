"""The one policy: how predicted scores and costs become a choice, at any cost weight."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from routerlab.arrays import Floats, Indices

if TYPE_CHECKING:
    from routerlab.experiment import Experiment

TIE = 1e-9  # utilities this close differ by rounding alone


class Estimates(NamedTuple):
    """Predicted score and cost, each of shape (texts, models)."""

    score: Floats
    cost: Floats


@dataclass(frozen=True, eq=False)
class Policy:
    """The models, cheapest first, with their mean score and cost in training."""

    models: tuple[str, ...]
    score: Floats
    cost: Floats
    # Those that lost while results were collected. Their few results would only mislead a router.
    dropped: tuple[str, ...] = ()
    only: tuple[str, ...] | None = None  # those to choose among; None is all but the dropped

    @classmethod
    def learn(cls, experiment: "Experiment") -> Self:
        """Return the policy for an experiment's models."""
        score, cost = experiment.score.mean(axis=0), experiment.cost.mean(axis=0)
        return cls(experiment.models, score, cost, experiment.dropped)

    @cached_property
    def excluded(self) -> tuple[int, ...]:
        """The indices of the models that it must not choose."""
        kept = set(self.models) - set(self.dropped) if self.only is None else self.only
        return tuple(index for index, name in enumerate(self.models) if name not in kept)

    @property
    def allowed(self) -> list[int]:
        """The indices of the models that it may choose."""
        return [index for index in range(len(self.models)) if index not in self.excluded]

    def among(self, models: Collection[str] | None) -> Self:
        """Return this policy for choosing among these models only, or with None as it learned."""
        return replace(self, only=None if models is None else tuple(models))

    @property
    def cost_unit(self) -> float:
        """The cost that a cost weight refers to: the priciest model's mean."""
        return float(self.cost.max()) or 1.0

    def choose(self, estimates: Estimates, cost_weight: float) -> Indices:
        """Return the index of each text's model of highest utility. Ties go to the cheaper."""
        utility = estimates.score - cost_weight / self.cost_unit * estimates.cost
        utility -= TIE * np.arange(len(self.models))
        if self.excluded:
            utility[..., self.excluded] = -np.inf
        return np.asarray(utility.argmax(axis=-1))

    def best_fixed(self, cost_weight: float) -> int:
        """Return the index of the model to use when nothing is known about the text."""
        return int(self.choose(Estimates(self.score, self.cost), cost_weight))
