"""One router in a comparison: fitted on the whole experiment, and again without each fold."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations
from typing import Any, NamedTuple, Self

import numpy as np

from routerlab.arrays import Indices
from routerlab.evaluation.folds import FoldForecast, HeldOutForecast
from routerlab.experiment import Experiment
from routerlab.parallel import map_jobs
from routerlab.routers.base import FittedState, Router, fitted_state, make_learner, with_state
from routerlab.routers.contract import Learner, Predictor

MAX_TRAINING_INPUTS = 10_000  # for a fold's predictor; the exported one learns from all


class RouterSetting(NamedTuple):
    """What names one curve: a router, and its K if it has one."""

    name: str
    k: int | None = None

    def __str__(self) -> str:
        return self.name if self.k is None else f"{self.name}, K={self.k}"


class Split(NamedTuple):
    """A candidate with one fold set aside, as nested validation needs it."""

    inner: dict[RouterSetting, HeldOutForecast]  # for the other folds' inputs, to choose by
    outer: Callable[[int | None], FoldForecast]  # for the fold itself, at a K, to judge the choice


@dataclass(eq=False)
class Candidate:
    """One router under comparison. `Candidate.fit` makes one.

    Attributes:
        router: Fitted on the whole experiment, as it would be exported.
        left_out: That router's own leave-one-out forecasts, or none if it cannot give them.
    """

    name: str
    router: Router
    experiment: Experiment
    fold_of_input: Indices
    left_out: Mapping[RouterSetting, HeldOutForecast]
    # By the folds that a fit left out, the forecasts for those folds. Only `split` needs them.
    _fold_forecasts: dict[frozenset[int], dict[int, FoldForecast]] = field(default_factory=dict)

    @classmethod
    def fit(cls, name: str, router: Router, experiment: Experiment, fold_of_input: Indices) -> Self:
        """Extract the features, and do most of the fitting."""
        learner = make_learner(router)
        candidate = cls(name, router, experiment, fold_of_input, left_out={})
        text, features = learner.read_inputs(experiment)
        # Without the notes and the rows of inputs that were left out, like every fold.
        complete = experiment.take(np.arange(len(experiment)))
        learner.check_for_leaks(complete, candidate.training_rows([0]), candidate._rows_of(0))
        predictor = learner.learn(features, complete)
        state = FittedState(predictor, text, experiment.endpoints, experiment.current)
        candidate.router, candidate._features = with_state(router, state), features
        candidate.left_out = candidate._leave_one_out(predictor)
        if not candidate.left_out:
            candidate._fold_forecasts = candidate._forecast_all_folds()
        return candidate

    @property
    def predictor(self) -> Predictor[Any]:
        """What the router has learned from the whole experiment."""
        return fitted_state(self.router).predictor

    @property
    def learner(self) -> Learner[Any]:
        """The router's way of learning."""
        return self.predictor.learner

    @property
    def folds(self) -> list[int]:
        """The numbers of the folds."""
        return [int(fold) for fold in np.unique(self.fold_of_input)]

    @cached_property
    def _features(self) -> Any:
        """Every input's features. A saved study has none until it fits on a part again."""
        # A saved kev that is fine-tuned refuses here, as it has seen every input.
        return make_learner(self.router).read_inputs(self.experiment)[1]

    def training_rows(self, omitted_folds: Iterable[int]) -> Indices:
        """Return the inputs to learn from when these folds are set aside."""
        rows = np.flatnonzero(~np.isin(self.fold_of_input, list(omitted_folds)))
        return np.sort(np.random.default_rng(0).permutation(rows)[:MAX_TRAINING_INPUTS])

    def fit_on(self, rows: Indices, k: int | None = None) -> Predictor[Any]:
        """Return a predictor that has seen only these inputs."""
        return self.learner.learn_part(self._features[rows], self.experiment.take(rows), k)

    def forecast_fold(self, predictor: Predictor[Any], fold: int) -> FoldForecast:
        """Return a predictor's forecast for the inputs of one fold."""
        rows = self._rows_of(fold)
        return FoldForecast(rows, predictor.forecast(self._features[rows]))

    def split(self, fold: int) -> Split:
        """Set one fold aside, and return the forecasts inside the rest and for that fold."""
        training = self.training_rows([fold])
        if self.left_out:
            predictor = self.fit_on(training)
            return Split(
                self._leave_one_out(predictor),
                lambda k: self.forecast_fold(predictor.with_k(k) if k else predictor, fold),
            )
        # A slow router is not fitted again for the choice, which reuses the other folds' results.
        also_omitted = () if self.learner.is_slow else (fold,)
        inner = [
            self._fold_forecasts[frozenset((other, *also_omitted))][other]
            for other in self.folds
            if other != fold
        ]
        outer = self._fold_forecasts[frozenset([fold])][fold]
        return Split({RouterSetting(self.name): HeldOutForecast(inner, training)}, lambda _: outer)

    def _rows_of(self, fold: int) -> Indices:
        return np.flatnonzero(self.fold_of_input == fold)

    def _leave_one_out(self, predictor: Predictor[Any]) -> dict[RouterSetting, HeldOutForecast]:
        return {
            RouterSetting(self.name, k): HeldOutForecast.whole(forecast)
            for k, forecast in predictor.leave_one_out().items()
        }

    def _forecast_all_folds(self) -> dict[frozenset[int], dict[int, FoldForecast]]:
        """Return, for each set of folds that is left out of a fit, the forecasts for those folds.

        The predictor fitted without two folds serves as the inner one for each of them.
        """
        sizes = (1,) if self.learner.is_slow else (1, 2)
        omitted = [frozenset(folds) for size in sizes for folds in combinations(self.folds, size)]
        forecasts = map_jobs(self._forecast_without, omitted, f"Fitting {self.name}")
        return dict(zip(omitted, forecasts, strict=True))

    def _forecast_without(self, folds: frozenset[int]) -> dict[int, FoldForecast]:
        predictor = self.fit_on(self.training_rows(folds))
        return {fold: self.forecast_fold(predictor, fold) for fold in folds}
