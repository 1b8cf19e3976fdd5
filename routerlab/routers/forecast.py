"""What a router predicts for some texts before a cost weight is applied, and the decision after."""

from dataclasses import dataclass, field
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from routerlab.arrays import Floats, Indices
from routerlab.routers.policy import Estimates, Policy
from routerlab.routers.shared.neighbours import NeighbourIndex, Neighbours


@dataclass(frozen=True)
class Decision:
    """Where one text goes, and the evidence. `Router.route` returns one.

    Attributes:
        model: The name of the chosen model.
        confidence: For KNN, the share of neighbours on which this model was the best choice. For
            other routers, its predicted score.
        source: "unfamiliar" if the text was unlike anything in training, and otherwise "router".
        score: Each model's predicted score, from 0 to 1.
        cost: Each model's predicted cost.
        neighbours: The nearest training inputs, each as its position in the experiment and its
            similarity.

    >>> decision = rl.BlendRouter().fit(rl.load_example()).route("What is 2 plus 2?")
    >>> decision.confidence == decision.score[decision.model]
    True
    """

    model: str
    confidence: float
    source: Literal["router", "unfamiliar"]
    score: dict[str, float]
    cost: dict[str, float]
    neighbours: tuple[tuple[int, float], ...] = field(default=(), repr=False)

    @property
    def unfamiliar(self) -> bool:
        """Whether the text was unlike anything in training, and so went to the best fixed model."""
        return self.source == "unfamiliar"


@dataclass(frozen=True, eq=False, kw_only=True)
class Forecast:
    """Predictions for some texts, from which a choice follows at any cost weight."""

    policy: Policy
    estimates: Estimates
    unfamiliar: NDArray[np.bool_] | None = None  # for each text
    neighbours: Neighbours | None = None
    index: NeighbourIndex | None = None  # where the neighbours were found

    def choose(self, cost_weight: float) -> Indices:
        """Return the index of each text's model."""
        choices = self.policy.choose(self.estimates, cost_weight)
        if self.unfamiliar is not None:
            choices[self.unfamiliar] = self.policy.best_fixed(cost_weight)
        return choices

    def confidence(self, choice: int, cost_weight: float) -> float:
        """Return the confidence, from 0 to 1, in choosing this model for the first text."""
        return float(np.clip(self.estimates.score[0, choice], 0, 1))

    def decision(self, cost_weight: float) -> Decision:
        """Return the decision for the first text."""
        models, choice = self.policy.models, int(self.choose(cost_weight)[0])
        is_unfamiliar = self.unfamiliar is not None and self.unfamiliar[0]
        evidence = self.index.evidence(self.neighbours) if self.index and self.neighbours else ()
        return Decision(
            model=models[choice],
            confidence=self.confidence(choice, cost_weight),
            source="unfamiliar" if is_unfamiliar else "router",
            score=dict(zip(models, self.estimates.score[0].tolist(), strict=True)),
            cost=dict(zip(models, self.estimates.cost[0].tolist(), strict=True)),
            neighbours=evidence,
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class DirectChoice(Forecast):
    """Choices made directly, which no cost weight moves. The estimates are the models' means."""

    choices: Indices
    confidences: Floats

    @classmethod
    def of(cls, policy: Policy, choices: ArrayLike, confidences: ArrayLike = 1.0) -> Self:
        """Return the forecast that chooses these indices into `policy.models`."""
        chosen = np.asarray(choices, np.intp)
        means = (np.tile(mean, (len(chosen), 1)) for mean in (policy.score, policy.cost))
        return cls(
            policy=policy,
            estimates=Estimates(*means),
            choices=chosen,
            confidences=np.broadcast_to(confidences, chosen.shape),
        )

    def choose(self, cost_weight: float) -> Indices:
        is_excluded = np.isin(self.choices, self.policy.excluded)
        return np.where(is_excluded, self.policy.best_fixed(0), self.choices)

    def confidence(self, choice: int, cost_weight: float) -> float:
        return float(self.confidences[0])
