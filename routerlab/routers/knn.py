"""Nearest neighbours: go by how the models did on the K most similar training inputs."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from routerlab.encoders import DEFAULT_ENCODER, embed
from routerlab.errors import RouterlabError
from routerlab.routers.base import Router
from routerlab.routers.forecast import Forecast
from routerlab.routers.neighbours import (
    MOST_REMEMBERED,
    Memory,
    Neighbours,
    Vectors,
    exact,
    most_neighbours,
    nearest,
)
from routerlab.routers.policy import Estimates, Policy, Positions
from routerlab.text import RoutingText

if TYPE_CHECKING:
    from routerlab.experiment import Experiment

SWEEP = {"vote": (1, 3, 5, 7, 9), "mean": (1, 3, 5, 10, 25, 50, 100, 200, 300)}
USUAL_K = {"vote": 5, "mean": 100}


@dataclass(frozen=True, eq=False, kw_only=True)
class Mean(Forecast):
    memory: Memory
    neighbours: Neighbours

    def votes(self, cost_weight: float) -> Positions:
        """Each neighbour's own best model."""
        results = Estimates(self.memory.score, self.memory.cost)
        return self.policy.choose(results, cost_weight)[self.neighbours.rows]

    def confidence(self, choice: int, cost_weight: float) -> float:
        return float((self.votes(cost_weight)[0] == choice).mean())


class Vote(Mean):
    def choose(self, cost_weight: float) -> Positions:
        votes, models = self.votes(cost_weight), len(self.policy.models)
        cells = votes + models * np.arange(len(votes))[:, None]
        tally = np.bincount(cells.ravel(), minlength=models * len(votes)).reshape(-1, models)
        return np.asarray(tally.argmax(axis=1))


class KNNRouter(Router[Vectors]):
    """Route by the K nearest training inputs.

    Args:
        k: How many neighbours. Left out, `compare` sweeps it, and `fit` takes 100 for the mean
            and 5 for the vote, or fewer on a small experiment.
        cost_weight: The score to give up for the priciest model's mean cost; 0 is quality alone.
        rule: "mean" averages the neighbours' utilities. Under "vote", each neighbour votes for
            the model with the highest utility on it.
        encoder: MiniLM in int8, or any sentence-transformers model.
    """

    kind = "knn"
    k: int

    def __init__(
        self,
        k: int | None = None,
        cost_weight: float = 0.0,
        rule: Literal["mean", "vote"] = "mean",
        encoder: str = DEFAULT_ENCODER,
    ) -> None:
        super().__init__(cost_weight=cost_weight)
        if rule not in SWEEP:
            raise RouterlabError(f"rule is {rule!r}. Give 'mean' or 'vote'.")
        self.rule, self.encoder = rule, encoder
        self.set_k(USUAL_K[rule] if k is None else k)
        self._swept = k is None

    def set_k(self, k: int) -> None:
        if not isinstance(k, Integral) or k < 1:
            raise RouterlabError(f"k is {k!r}. Give a whole number of neighbours, 1 or more.")
        if self._policy:
            _check_available(k, len(self._memory.vectors))
        self.k, self._swept = int(k), False

    def describe(self, texts: Sequence[str], *, cache: bool) -> Vectors:
        return exact(embed(self.encoder, texts, cache=cache))

    def learn(self, features: Vectors, experiment: "Experiment") -> Self:
        available = most_neighbours(experiment)
        if self._swept:
            self._sweep = [k for k in SWEEP[self.rule] if k <= max(1, available)]
            # A K near the number of inputs would give every text the same answer.
            usual = min(USUAL_K[self.rule], max(1, available // 3))
            self.k = max(k for k in self._sweep if k <= usual)
        else:
            _check_available(self.k, min(len(experiment), MOST_REMEMBERED))
            self._sweep = [self.k] if self.k <= available else []
        self._memory, self._others = Memory.learn(features, experiment, max(self._sweep, default=1))
        return super().learn(features, experiment)

    def refitted(self, features: Vectors, experiment: "Experiment") -> Self:
        part = copy.copy(self)
        part.k = min(self.k, max(1, most_neighbours(experiment)))
        return part.learn(features, experiment)

    def forecast(self, features: Vectors) -> Forecast:
        return self._forecast(self.policy, nearest(features, self._memory.vectors, self.k))

    def left_out(self) -> Mapping[int | None, Forecast]:
        if not self._sweep:
            raise RouterlabError(
                f"K={self.k} cannot be measured: fewer inputs remain when one and its group are "
                "left out. Give a smaller k, or none."
            )
        return {k: self._forecast(self.policy, self._others.first(k)) for k in self._sweep}

    def _forecast(self, policy: Policy, neighbours: Neighbours) -> Forecast:
        memory, by_vote = self._memory, self.rule == "vote"
        return (Vote if by_vote else Mean)(
            policy=policy,
            estimates=Estimates(neighbours.mean(memory.score), neighbours.mean(memory.cost)),
            unfamiliar=None if by_vote else memory.unfamiliar(neighbours),
            neighbours=neighbours,
            memory=memory,
        )

    def options(self) -> dict[str, Any]:
        return {"k": self.k, **super().options(), "rule": self.rule, "encoder": self.encoder}

    def arrays(self) -> dict[str, NDArray[Any]]:
        return self._memory.arrays()

    def restore(
        self, text: RoutingText, policy: Policy, arrays: Mapping[str, NDArray[Any]]
    ) -> None:
        super().restore(text, policy, arrays)
        self._memory = Memory.restore(arrays)


def _check_available(k: int, inputs: int) -> None:
    if k > inputs:
        raise RouterlabError(f"K={k} is more than the {inputs} training inputs. Give a smaller k.")
