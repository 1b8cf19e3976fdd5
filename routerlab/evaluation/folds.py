"""Routing every input by a router that has not seen it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from routerlab.errors import RouterlabError
from routerlab.experiment import Experiment
from routerlab.routers.base import Router
from routerlab.routers.forecast import Forecast
from routerlab.routers.policy import Positions

FOLDS = 5
MIN_GROUPS = 3  # one to learn from, one to choose on, one to report on


class Setting(NamedTuple):
    """One curve: a router's name, and its K if it has one."""

    name: str
    k: int | None = None

    def __str__(self) -> str:
        return self.name if self.k is None else f"{self.name}, K={self.k}"


@dataclass(frozen=True)
class HeldOut:
    """Forecasts that together cover some inputs, each with the positions that it covers."""

    parts: Sequence[tuple[Positions, Forecast]]

    @classmethod
    def whole(cls, forecast: Forecast) -> "HeldOut":
        return cls([(np.arange(len(forecast.estimates.score)), forecast)])

    def choose(self, weights: Iterable[float]) -> Positions:
        """The chosen models, shaped weights x covered inputs, in the order of their positions."""
        order = np.argsort(np.concatenate([rows for rows, _ in self.parts]))
        chosen = [np.concatenate([part.choose(w) for _, part in self.parts]) for w in weights]
        return np.array(chosen)[:, order]

    @property
    def unfamiliar_share(self) -> float:
        flagged = sum(p.unfamiliar.sum() for _, p in self.parts if p.unfamiliar is not None)
        return float(flagged / sum(len(rows) for rows, _ in self.parts))


def assign_folds(experiment: Experiment) -> Positions:
    """Each input's fold. A group is never split."""
    names, group = np.unique(experiment.groups, return_inverse=True)
    if len(names) < MIN_GROUPS:
        raise RouterlabError(
            f"The {len(experiment):,} inputs fall into only {len(names)} groups, counting equal "
            f"texts as one, and a router needs {MIN_GROUPS} to be tested on groups it has not "
            "seen. Add different inputs, or rename the `group` column if it is only a label."
        )
    return np.random.default_rng(0).permutation(len(names))[group] % FOLDS


class Candidate:
    """One router, fitted on the whole experiment and on its parts."""

    def __init__(
        self, name: str, router: Router[Any], experiment: Experiment, fold: Positions
    ) -> None:
        self.name, self.router, self.experiment, self.fold = name, router, experiment, fold
        self.features = router.learn_text(experiment)
        router.learn(self.features, experiment)
        self._forecasts: dict[tuple[int, frozenset[int]], Forecast] = {}

    def fitted_on(self, inputs: NDArray[np.bool_], k: int | None = None) -> Router[Any]:
        rows = np.flatnonzero(inputs)
        return self.router.at(k=k).refitted(self.features[rows], self.experiment.take(rows))

    def forecast(self, router: Router[Any], fold: int) -> tuple[Positions, Forecast]:
        rows = np.flatnonzero(self.fold == fold)
        return rows, router.forecast(self.features[rows])

    def left_out(self, router: Router[Any]) -> dict[Setting, HeldOut]:
        return {Setting(self.name, k): HeldOut.whole(f) for k, f in router.left_out().items()}

    def without(self, fold: int) -> "Fold":
        """Fit without one fold, and measure on the rest without looking at it."""
        router = self.fitted_on(self.fold != fold)
        inside = self.left_out(router)
        if not inside and not router.costly:
            others = set(self.fold.tolist()) - {fold}
            inside = {Setting(self.name): HeldOut([self._inner(fold, other) for other in others])}
        settings = inside or [Setting(self.name)]
        return Fold(inside, {s: self.forecast(router.at(k=s.k), fold) for s in settings})

    def _inner(self, outer: int, inner: int) -> tuple[Positions, Forecast]:
        # The router fitted without two folds serves as the inner one for each of them.
        pair = frozenset((outer, inner))
        if (inner, pair) not in self._forecasts:
            router = self.fitted_on((self.fold != outer) & (self.fold != inner))
            self._forecasts |= {(fold, pair): self.forecast(router, fold)[1] for fold in pair}
        return np.flatnonzero(self.fold == inner), self._forecasts.pop((inner, pair))


class Fold(NamedTuple):
    inside: Mapping[Setting, HeldOut]  # on the other folds' inputs, to choose by
    outside: Mapping[Setting, tuple[Positions, Forecast]]  # on this fold's, to report
