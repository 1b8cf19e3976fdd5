"""The default router: a ridge regression on several views of a text, blended with neighbours."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from routerlab.encoders import DEFAULT_ENCODER, embed
from routerlab.routers.base import Router
from routerlab.routers.estimator import Estimator
from routerlab.routers.features import Block, Features, surface_blocks
from routerlab.routers.forecast import Forecast
from routerlab.routers.neighbours import Memory, Neighbours, exact, most_neighbours, nearest
from routerlab.routers.policy import Estimates, Policy
from routerlab.text import RoutingText

if TYPE_CHECKING:
    from routerlab.experiment import Experiment

MOST_NEIGHBOURS = 100
NEIGHBOURS_SHARE = 0.25


class BlendRouter(Router[Features]):
    """Predict each model's score and cost from a text's meaning, words, spelling and shape.

    It has nothing to tune. Where the texts say nothing about the scores, its predictions shrink to
    each model's mean, and it becomes the best fixed choice.

    Args:
        cost_weight: The score to give up for the priciest model's mean cost; 0 is quality alone.
        encoder: MiniLM in int8, or any sentence-transformers model.
    """

    kind = "blend"

    def __init__(self, cost_weight: float = 0.0, encoder: str = DEFAULT_ENCODER) -> None:
        super().__init__(cost_weight=cost_weight)
        self.encoder = encoder

    def describe(self, texts: Sequence[str], *, cache: bool) -> Features:
        meaning = Block(exact(embed(self.encoder, texts, cache=cache)))
        return Features([meaning, *surface_blocks(texts)], np.array([len(t) for t in texts], float))

    def learn(self, features: Features, experiment: "Experiment") -> Self:
        super().learn(features, experiment)
        self._k = min(MOST_NEIGHBOURS, max(1, most_neighbours(experiment) // 3))
        self._memory, others = Memory.learn(features.blocks[0].values, experiment, self._k)
        self._estimator, estimates = Estimator.learn(features, experiment)
        self._left_out = self._blend(self.policy, estimates, others) if estimates else None
        return self

    def forecast(self, features: Features) -> Forecast:
        policy = self.policy
        neighbours = nearest(features.blocks[0].values, self._memory.vectors, self._k)
        return self._blend(policy, self._estimator.estimate(features), neighbours)

    def left_out(self) -> Mapping[int | None, Forecast]:
        return {None: self._left_out} if self._left_out else {}

    def _blend(self, policy: Policy, estimates: Estimates, neighbours: Neighbours) -> Forecast:
        share = NEIGHBOURS_SHARE * self._estimator.trust
        score = (1 - share) * estimates.score + share * neighbours.mean(self._memory.score)
        return Forecast(
            policy=policy,
            estimates=Estimates(score, estimates.cost),
            unfamiliar=self._memory.unfamiliar(neighbours),
            neighbours=neighbours,
            memory=self._memory,
        )

    def options(self) -> dict[str, Any]:
        return {**super().options(), "encoder": self.encoder}

    def arrays(self) -> dict[str, NDArray[Any]]:
        return {**self._memory.arrays(), **self._estimator.arrays(), "k": np.array([self._k])}

    def restore(
        self, text: RoutingText, policy: Policy, arrays: Mapping[str, NDArray[Any]]
    ) -> None:
        super().restore(text, policy, arrays)
        self._memory, self._estimator = Memory.restore(arrays), Estimator.restore(arrays)
        self._k = int(arrays["k"][0])
