"""The default router: a ridge regression on several views of a text, blended with neighbours."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from routerlab.encoders import DEFAULT_ENCODER, embed
from routerlab.routers.base import Router
from routerlab.routers.contract import Learner, NamedArrays, Predictor
from routerlab.routers.forecast import Forecast
from routerlab.routers.policy import Estimates, Policy
from routerlab.routers.shared.features import Block, FeatureBlocks, surface_blocks, text_lengths
from routerlab.routers.shared.linear_model import LinearModel
from routerlab.routers.shared.neighbours import (
    NeighbourIndex,
    Neighbours,
    Vectors,
    available_neighbours,
    round_vectors,
)

if TYPE_CHECKING:
    from routerlab.experiment import Experiment

MAX_NEIGHBOURS = 100
NEIGHBOURS_SHARE = 0.25  # of a predicted score; the regression gives the rest


class BlendRouter(Router):
    """Predict each model's score and cost from a text's meaning, words, spelling and shape.

    It has nothing to tune. Where the texts say nothing about the scores, its predictions shrink to
    each model's mean, and it becomes the best fixed choice.

    Args:
        cost_weight: The score to give up for the priciest model's mean cost; 0 is quality alone.
        encoder: MiniLM in int8, or any sentence-transformers model.

    >>> router = rl.BlendRouter(cost_weight=0.3).fit(rl.load_example())
    >>> router.route("What is the capital of Peru?").model in router.models
    True
    """

    def __init__(self, cost_weight: float = 0.0, encoder: str = DEFAULT_ENCODER) -> None:
        super().__init__(cost_weight=cost_weight)
        self.encoder = encoder

    def _make_learner(self) -> "BlendLearner":
        return BlendLearner(self.encoder)


@dataclass(frozen=True)
class BlendLearner(Learner[FeatureBlocks]):
    encoder: str

    @property
    def encoder_name(self) -> str:
        return self.encoder

    def extract_features(self, texts: Sequence[str], *, cache: bool) -> FeatureBlocks:
        meaning = Block(round_vectors(embed(self.encoder, texts, cache=cache)))
        return FeatureBlocks([meaning, *surface_blocks(texts)], text_lengths(texts))

    def learn(self, features: FeatureBlocks, experiment: "Experiment") -> "BlendPredictor":
        count = min(MAX_NEIGHBOURS, max(1, available_neighbours(experiment) // 3))
        index, neighbours = NeighbourIndex.learn(_embeddings(features), experiment, count)
        regression, estimates = LinearModel.learn(features, experiment)
        return BlendPredictor(
            learner=self,
            policy=Policy.learn(experiment),
            regression=regression,
            index=index,
            neighbour_count=count,
            left_out=(estimates, neighbours) if estimates else None,
        )

    def load(self, policy: Policy, arrays: NamedArrays) -> "BlendPredictor":
        return BlendPredictor(
            learner=self,
            policy=policy,
            regression=LinearModel.load(arrays),
            index=NeighbourIndex.load(arrays),
            neighbour_count=int(arrays["k"][0]),
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class BlendPredictor(Predictor[FeatureBlocks]):
    regression: LinearModel
    index: NeighbourIndex
    neighbour_count: int
    # What the regression and the index give for each training input without its own group.
    left_out: tuple[Estimates, Neighbours] | None = None
    detects_unfamiliar: bool = True

    def forecast(self, features: FeatureBlocks) -> Forecast:
        neighbours = self.index.search(_embeddings(features), self.neighbour_count)
        return self._blend(self.regression.estimate(features), neighbours)

    def leave_one_out(self) -> Mapping[int | None, Forecast]:
        return {None: self._blend(*self.left_out)} if self.left_out else {}

    def arrays(self) -> NamedArrays:
        count = np.array([self.neighbour_count])
        return {**self.index.arrays(), **self.regression.arrays(), "k": count}

    def _blend(self, estimates: Estimates, neighbours: Neighbours) -> Forecast:
        share = NEIGHBOURS_SHARE * self.regression.trust
        score = (1 - share) * estimates.score + share * neighbours.mean(self.index.score)
        return Forecast(
            policy=self.policy,
            estimates=Estimates(score, estimates.cost),
            unfamiliar=self.index.is_unfamiliar(neighbours),
            neighbours=neighbours,
            index=self.index,
        )


def _embeddings(features: FeatureBlocks) -> Vectors:
    vectors: Vectors = features.blocks[0].values
    return vectors
