"""Routing every input by a router that has not seen it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from routerlab.errors import RouterlabError
from routerlab.experiment import Experiment
from routerlab.parallel import each
from routerlab.routers.base import Router
from routerlab.routers.forecast import Forecast
from routerlab.routers.own import OwnRouter
from routerlab.routers.policy import Positions

FOLDS = 5
MOST_TRAINING = 10_000  # inputs for a fold's router; the exported one learns from all
MIN_GROUPS = 3  # one to learn from, one to choose on, one to report on

Part: TypeAlias = tuple[Positions, Forecast]  # some inputs' positions, and their forecast


class Setting(NamedTuple):
    """One curve: a router's name, and its K if it has one."""

    name: str
    k: int | None = None

    def __str__(self) -> str:
        return self.name if self.k is None else f"{self.name}, K={self.k}"


@dataclass(frozen=True, eq=False)
class HeldOut:
    parts: Sequence[Part]
    only: Positions | None = None  # the inputs to report, if not all that are covered

    @classmethod
    def whole(cls, forecast: Forecast) -> "HeldOut":
        return cls([(np.arange(len(forecast.estimates.score)), forecast)])

    def choose(self, weights: Iterable[float]) -> Positions:
        """The chosen models, shaped weights x inputs, in the order of their positions."""
        covered = np.concatenate([rows for rows, _ in self.parts])
        order = np.argsort(covered)
        if self.only is not None:
            order = order[np.isin(covered[order], self.only)]
        chosen = [np.concatenate([part.choose(w) for _, part in self.parts]) for w in weights]
        return np.array(chosen)[:, order]

    @property
    def unfamiliar_share(self) -> float:
        flagged = sum(p.unfamiliar.sum() for _, p in self.parts if p.unfamiliar is not None)
        return float(flagged / sum(len(rows) for rows, _ in self.parts))


def assign_folds(experiment: Experiment) -> Positions:
    """Each input's fold. A group is never split."""
    groups = experiment.shuffled_groups()
    if (count := groups.max() + 1) < MIN_GROUPS:
        raise RouterlabError(
            f"The {len(experiment):,} inputs fall into only {count} groups, counting near-"
            f"duplicates as one, and a router needs {MIN_GROUPS} to be tested on groups it has not "
            "seen. Add different inputs, or rename the `group` column if it is only a label."
        )
    return groups % FOLDS


class Candidate:
    """One router, fitted on the whole experiment and ready to be fitted on its parts."""

    def __init__(
        self, name: str, router: Router[Any], experiment: Experiment, fold: Positions
    ) -> None:
        self.name, self.router, self.experiment, self.fold = name, router, experiment, fold
        self.folds: list[int] = np.unique(fold).tolist()
        self.features = router.learn_text(experiment)
        # Without the rows of incomplete inputs, as the verdict tries the router on those.
        complete = experiment.take(np.arange(len(experiment)))
        if isinstance(router, OwnRouter):
            router.check_forgets(complete, self.training([0]), np.flatnonzero(fold == 0))
        router.learn(self.features, complete)
        self.left_out = self._left_out(router)  # what this very router does, if that can be told
        self._by_folds: dict[frozenset[int], dict[int, Part]] = {}
        if not self.left_out:
            # The router fitted without two folds serves as the inner one for each of them.
            sizes = (1,) if router.costly else (1, 2)
            omitted = [frozenset(f) for size in sizes for f in combinations(self.folds, size)]
            forecasts = list(each(self._without, omitted, f"Fitting {name}"))
            self._by_folds = dict(zip(omitted, forecasts, strict=True))

    def training(self, omitted: Iterable[int]) -> Positions:
        """The inputs to learn from when these folds are set aside."""
        rows = np.flatnonzero(~np.isin(self.fold, list(omitted)))
        return np.sort(np.random.default_rng(0).permutation(rows)[:MOST_TRAINING])

    def fitted_on(self, rows: Positions, k: int | None = None) -> Router[Any]:
        return self.router.at(k=k).refitted(self.features[rows], self.experiment.take(rows))

    def forecast(self, router: Router[Any], fold: int) -> Part:
        rows = np.flatnonzero(self.fold == fold)
        return rows, router.forecast(self.features[rows])

    def split(self, fold: int) -> "Split":
        if self.left_out:
            router = self.fitted_on(self.training([fold]))
            return Split(self, fold, self._left_out(router), router)
        # A costly router is not fitted again for the choice, which reuses the other folds' results.
        also = () if self.router.costly else (fold,)
        others = [self._by_folds[frozenset((f, *also))][f] for f in self.folds if f != fold]
        outside = self._by_folds[frozenset([fold])][fold]
        return Split(
            self, fold, {Setting(self.name): HeldOut(others, self.training([fold]))}, outside
        )

    def _left_out(self, router: Router[Any]) -> dict[Setting, HeldOut]:
        return {Setting(self.name, k): HeldOut.whole(f) for k, f in router.left_out().items()}

    def _without(self, folds: frozenset[int]) -> dict[int, Part]:
        router = self.fitted_on(self.training(folds))
        return {fold: self.forecast(router, fold) for fold in folds}


class Split(NamedTuple):
    """A candidate with one fold set aside."""

    candidate: Candidate
    fold: int
    inside: dict[Setting, HeldOut]  # measured on the other folds, to choose by
    judge: Router[Any] | Part  # the router fitted on them, or its forecast if that is known

    def outside(self, k: int | None = None) -> Part:
        if isinstance(self.judge, Router):
            return self.candidate.forecast(self.judge.at(k=k), self.fold)
        return self.judge
