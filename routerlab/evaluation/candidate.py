"""One router in a comparison: fitted on the whole experiment, and again without each fold."""

from collections.abc import Callable, Iterable
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from routerlab.arrays import Indices
from routerlab.evaluation.folds import FoldForecast, HeldOutForecast
from routerlab.experiment import Experiment
from routerlab.parallel import map_jobs
from routerlab.routers.base import FittedState, Router, make_learner, with_state
from routerlab.routers.contract import Predictor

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


class Candidate:
    """One router under comparison. Making it extracts the features and does most of the fitting.

    Attributes:
        predictor: Fitted on the whole experiment, as it would be exported.
        router: The user's view of that predictor.
        left_out: That predictor's own leave-one-out forecasts, or none if it cannot give them.
    """

    def __init__(
        self, name: str, router: Router, experiment: Experiment, fold_of_input: Indices
    ) -> None:
        self.name, self.experiment, self.learner = name, experiment, make_learner(router)
        self.folds: list[int] = np.unique(fold_of_input).tolist()
        self._fold_of_input = fold_of_input
        text, self._features = self.learner.read_inputs(experiment)
        # Without the notes and the rows of inputs that were left out, like every fold.
        complete = experiment.take(np.arange(len(experiment)))
        self.learner.check_for_leaks(complete, self.training_rows([0]), self._rows_of(0))
        self.predictor = self.learner.learn(self._features, complete)
        state = FittedState(self.predictor, text, experiment.endpoints, experiment.current)
        self.router = with_state(router, state)
        self.left_out = self._leave_one_out(self.predictor)
        self._fold_forecasts = {} if self.left_out else self._forecast_all_folds()

    def training_rows(self, omitted_folds: Iterable[int]) -> Indices:
        """Return the inputs to learn from when these folds are set aside."""
        rows = np.flatnonzero(~np.isin(self._fold_of_input, list(omitted_folds)))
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
        return np.flatnonzero(self._fold_of_input == fold)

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
