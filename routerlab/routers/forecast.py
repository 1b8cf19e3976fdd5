"""What a router makes of some texts before a cost weight is applied, and the decision after."""

from dataclasses import dataclass, field
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from routerlab.routers.neighbours import Memory, Neighbours
from routerlab.routers.policy import Estimates, Floats, Policy, Positions


@dataclass(frozen=True)
class Decision:
    """Where one text goes, and the evidence.

    `confidence` is, for KNN, the share of neighbours on which this model was the best choice, and
    for other routers its predicted score. `neighbours` pairs the nearest training inputs'
    positions in the experiment with their similarity.
    """

    model: str
    confidence: float
    source: Literal["router", "unfamiliar"]
    score: dict[str, float]
    cost: dict[str, float]
    neighbours: tuple[tuple[int, float], ...] = field(default=(), repr=False)

    @property
    def unfamiliar(self) -> bool:
        """The text was unlike anything in training, so it went to the best fixed model."""
        return self.source == "unfamiliar"


@dataclass(frozen=True, eq=False, kw_only=True)
class Forecast:
    policy: Policy
    estimates: Estimates
    unfamiliar: NDArray[np.bool_] | None = None
    neighbours: Neighbours | None = None
    memory: Memory | None = None  # where the neighbours are

    def choose(self, cost_weight: float) -> Positions:
        choices = self.policy.choose(self.estimates, cost_weight)
        if self.unfamiliar is not None:
            choices[self.unfamiliar] = self.policy.best_fixed(cost_weight)
        return choices

    def confidence(self, choice: int, cost_weight: float) -> float:
        return float(np.clip(self.estimates.score[0, choice], 0, 1))

    def decision(self, cost_weight: float) -> Decision:
        """The decision for the first text."""
        models, choice = self.policy.models, int(self.choose(cost_weight)[0])
        score, cost = (dict(zip(models, e[0].tolist(), strict=True)) for e in self.estimates)
        return Decision(
            model=models[choice],
            confidence=self.confidence(choice, cost_weight),
            source="unfamiliar" if self.unfamiliar is not None and self.unfamiliar[0] else "router",
            score=score,
            cost=cost,
            neighbours=self.memory.evidence(self.neighbours)
            if self.memory and self.neighbours
            else (),
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class PlainChoice(Forecast):
    """Choices made directly, which no cost weight moves. The estimates are the models' means."""

    choices: Positions
    confidences: Floats

    @classmethod
    def of(cls, policy: Policy, choices: ArrayLike, confidences: ArrayLike = 1.0) -> Self:
        chosen = np.asarray(choices, np.intp)
        means = (np.tile(mean, (len(chosen), 1)) for mean in (policy.score, policy.cost))
        return cls(
            policy=policy,
            estimates=Estimates(*means),
            choices=chosen,
            confidences=np.broadcast_to(confidences, chosen.shape),
        )

    def choose(self, cost_weight: float) -> Positions:
        return self.choices

    def confidence(self, choice: int, cost_weight: float) -> float:
        return float(self.confidences[0])
