"""Nearest neighbours: go by how the models did on the K most similar training inputs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import TYPE_CHECKING, Literal, Self, TypeAlias

import numpy as np

from routerlab.arrays import Indices
from routerlab.encoders import DEFAULT_ENCODER, embed
from routerlab.errors import RouterlabError
from routerlab.routers.base import Router
from routerlab.routers.contract import Learner, NamedArrays, Predictor
from routerlab.routers.forecast import Forecast
from routerlab.routers.policy import Estimates, Policy
from routerlab.routers.shared.neighbours import (
    MAX_INDEXED,
    NeighbourIndex,
    Neighbours,
    Vectors,
    available_neighbours,
    round_vectors,
)

if TYPE_CHECKING:
    from routerlab.experiment import Experiment

Rule: TypeAlias = Literal["mean", "vote"]

K_VALUES = {"vote": (1, 3, 5, 7, 9), "mean": (1, 3, 5, 10, 25, 50, 100, 200, 300)}
DEFAULT_K = {"vote": 5, "mean": 100}


class KNNRouter(Router):
    """Route by the K nearest training inputs.

    Args:
        k: How many neighbours. Left out, `compare` sweeps it, and `fit` takes 100 for the mean
            and 5 for the vote, or fewer on a small experiment.
        cost_weight: The score to give up for the priciest model's mean cost; 0 is quality alone.
        rule: "mean" averages the neighbours' utilities. Under "vote", each neighbour votes for
            the model with the highest utility on it.
        encoder: MiniLM in int8, or any sentence-transformers model.

    >>> router = rl.KNNRouter(k=5, rule="vote").fit(rl.load_example())
    >>> len(router.route("What is the capital of Peru?").neighbours)
    5
    """

    def __init__(
        self,
        k: int | None = None,
        cost_weight: float = 0.0,
        rule: Rule = "mean",
        encoder: str = DEFAULT_ENCODER,
    ) -> None:
        super().__init__(cost_weight=cost_weight)
        if rule not in K_VALUES:
            raise RouterlabError(f"rule is {rule!r}. Give 'mean' or 'vote'.")
        self.rule, self.encoder = rule, encoder
        self._given_k = None if k is None else _check_k(k)

    @property
    def k(self) -> int | None:
        """The number of neighbours in use: the one given, or else the one that fitting chose."""
        return self._state.predictor.k if self._state else self._given_k

    def _set_k(self, k: int) -> None:
        self._given_k = _check_k(k)
        if self._state:
            predictor = self._state.predictor.with_k(self._given_k)
            self._state = replace(self._state, predictor=predictor)

    def _make_learner(self) -> "KNNLearner":
        return KNNLearner(self._given_k, self.rule, self.encoder)


@dataclass(frozen=True)
class KNNLearner(Learner[Vectors]):
    k: int | None  # None measures all of `K_VALUES`
    rule: Rule
    encoder: str

    @property
    def encoder_name(self) -> str:
        return self.encoder

    @property
    def picks_k_by_score(self) -> bool:
        return self.rule == "vote"

    def extract_features(self, texts: Sequence[str], *, cache: bool) -> Vectors:
        return round_vectors(embed(self.encoder, texts, cache=cache))

    def learn(self, features: Vectors, experiment: "Experiment") -> "KNNPredictor":
        available = available_neighbours(experiment)
        if self.k is None:
            measurable = [k for k in K_VALUES[self.rule] if k <= max(1, available)]
            # A K near the number of inputs would give every text the same answer.
            largest_useful = min(DEFAULT_K[self.rule], max(1, available // 3))
            k = max(k for k in measurable if k <= largest_useful)
        else:
            _check_enough_inputs(self.k, min(len(experiment), MAX_INDEXED))
            k, measurable = self.k, [self.k] if self.k <= available else []
        index, neighbours = NeighbourIndex.learn(features, experiment, max(measurable, default=1))
        left_out = {k: neighbours.nearest(k) for k in measurable}
        return self._predictor(Policy.learn(experiment), index, k, left_out)

    def learn_part(
        self, features: Vectors, part: "Experiment", k: int | None = None
    ) -> "KNNPredictor":
        wanted = k or self.k
        possible = wanted and min(wanted, max(1, available_neighbours(part)))
        return replace(self, k=possible).learn(features, part)

    def load(self, policy: Policy, arrays: NamedArrays) -> "KNNPredictor":
        return self._predictor(
            policy, NeighbourIndex.load(arrays), self.k or DEFAULT_K[self.rule], {}
        )

    def _predictor(
        self, policy: Policy, index: NeighbourIndex, k: int, left_out: Mapping[int, Neighbours]
    ) -> "KNNPredictor":
        return KNNPredictor(
            learner=self,
            policy=policy,
            k=k,
            index=index,
            left_out=left_out,
            forecast_type=VoteForecast if self.rule == "vote" else MeanForecast,
            detects_unfamiliar=self.rule == "mean",
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class KNNPredictor(Predictor[Vectors]):
    k: int
    index: NeighbourIndex
    left_out: Mapping[int, Neighbours]  # by K, each training input's nearest outside its group
    forecast_type: "type[MeanForecast]"

    def forecast(self, features: Vectors) -> Forecast:
        return self._forecast_from(self.index.search(features, self.k))

    def leave_one_out(self) -> Mapping[int | None, Forecast]:
        if not self.left_out:
            raise RouterlabError(
                f"K={self.k} cannot be measured: fewer inputs remain when one and its group are "
                "left out. Give a smaller k, or none."
            )
        return {k: self._forecast_from(neighbours) for k, neighbours in self.left_out.items()}

    def with_k(self, k: int) -> Self:
        _check_enough_inputs(k, len(self.index.vectors))
        return replace(self, k=k)

    def arrays(self) -> NamedArrays:
        return self.index.arrays()

    def _forecast_from(self, neighbours: Neighbours) -> Forecast:
        index = self.index
        return self.forecast_type(
            policy=self.policy,
            estimates=Estimates(neighbours.mean(index.score), neighbours.mean(index.cost)),
            unfamiliar=index.is_unfamiliar(neighbours) if self.detects_unfamiliar else None,
            neighbours=neighbours,
            index=index,
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class MeanForecast(Forecast):
    """Chooses by the neighbours' mean results. Confidence is the share of them that agree."""

    index: NeighbourIndex
    neighbours: Neighbours

    def votes(self, cost_weight: float) -> Indices:
        """Return each neighbour's own best model, in shape (texts, K)."""
        results = Estimates(self.index.score, self.index.cost)
        return self.policy.choose(results, cost_weight)[self.neighbours.rows]

    def confidence(self, choice: int, cost_weight: float) -> float:
        return float((self.votes(cost_weight)[0] == choice).mean())


class VoteForecast(MeanForecast):
    """Chooses the model that was the best on the most neighbours."""

    def choose(self, cost_weight: float) -> Indices:
        votes = self.votes(cost_weight)
        texts, models = len(votes), len(self.policy.models)
        # Each text gets its own range of bins, so that one call counts the votes of all.
        bins = votes + models * np.arange(texts)[:, None]
        tally = np.bincount(bins.ravel(), minlength=texts * models).reshape(-1, models)
        return np.asarray(tally.argmax(axis=1))


def _check_k(k: object) -> int:
    if not isinstance(k, Integral) or int(k) < 1:
        raise RouterlabError(f"k is {k!r}. Give a whole number of neighbours, 1 or more.")
    return int(k)


def _check_enough_inputs(k: int, inputs: int) -> None:
    if k > inputs:
        raise RouterlabError(f"K={k} is more than the {inputs} training inputs. Give a smaller k.")
