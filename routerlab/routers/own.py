"""A user's own router, as one of ours.

The contract: `fit(experiment)` returns the router, and `estimate(texts)` returns predicted scores
and costs, each of shape (texts, `experiment.models`). A router with `predict(texts)` in place of
`estimate` is measured as a single point.
"""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from routerlab.arrays import Floats, Indices, Texts
from routerlab.errors import RouterlabError
from routerlab.routers.base import Router
from routerlab.routers.contract import Learner, Predictor
from routerlab.routers.forecast import DirectChoice, Forecast
from routerlab.routers.policy import Estimates, Policy
from routerlab.text import RoutingText

if TYPE_CHECKING:
    from routerlab.experiment import Experiment

SAME_ANSWER = 1e-4  # the largest difference between two estimates that counts as rounding


def as_router(router: object) -> Router:
    """Return a copy of one of our routers, or a user's own router wrapped as one."""
    return copy.copy(router) if isinstance(router, Router) else OwnRouter(router)


def comparable_answers(predictor: Predictor[Any], features: Any) -> Floats:
    """Return a row per text of what is predicted, with costs on the scale of scores."""
    forecast = predictor.forecast(features)
    if not predictor.learner.has_curve:
        return forecast.choose(0.0)[:, None].astype(float)
    score, cost = forecast.estimates
    return np.hstack([score, cost / predictor.policy.cost_unit])


class OwnRouter(Router):
    """Wraps a user's router. That object is never fitted; deep copies of it are."""

    def __init__(self, own: Any) -> None:
        super().__init__()
        if isinstance(own, type):
            raise RouterlabError(f"{own.__name__} is a class. Pass a router: {own.__name__}().")
        self.class_name = type(own).__name__
        if not hasattr(own, "fit") or not (hasattr(own, "estimate") or hasattr(own, "predict")):
            raise RouterlabError(
                f"{self.class_name} is not a router: it needs fit(experiment) and estimate(texts)."
            )
        self._own = own

    def _make_learner(self) -> "OwnLearner":
        return OwnLearner(self._own)

    def __repr__(self) -> str:
        return f"{self.class_name} at cost_weight={self.cost_weight}"


@dataclass(frozen=True, eq=False)
class OwnLearner(Learner[Texts]):
    own: Any

    @property
    def has_curve(self) -> bool:
        return hasattr(self.own, "estimate")

    def read_inputs(self, experiment: "Experiment") -> tuple[RoutingText, Texts]:
        # It is fitted on the experiment's texts as they are, so it is asked about the same.
        return RoutingText(), experiment.texts

    def extract_features(self, texts: Sequence[str], *, cache: bool) -> Texts:
        return np.array(texts, object)

    def learn(self, features: Texts, experiment: "Experiment") -> "OwnPredictor":
        return self._fit_in_turn([experiment])

    def check_for_leaks(
        self, experiment: "Experiment", training: Indices, held_out: Indices
    ) -> None:
        """Refuse a router whose copies know results that they were not fitted on.

        Each fold fits a deep copy. That does not clear a class attribute, a global, a file, or
        what the router had learned before it was given to `compare`.
        """

        def answers_after(*earlier: "Experiment") -> Floats:
            predictor = self._fit_in_turn([*earlier, experiment.take(training)])
            return comparable_answers(predictor, experiment.texts[held_out])

        at_first, after_altered = answers_after(), answers_after(_with_altered_results(experiment))
        if np.allclose(at_first, after_altered, atol=SAME_ANSWER):
            return
        # An earlier fit changes its answers, or they are random. Both are harmless, unless a new
        # copy answers like one that was shown the held-out results.
        after_truth, new_copy = answers_after(experiment), answers_after()
        effect = np.abs(after_truth - after_altered).mean()
        if np.abs(after_truth - new_copy).mean() <= effect / 10:
            raise RouterlabError(
                f"{type(self.own).__name__} remembers results from an earlier fit, so it cannot be "
                "tested on unseen inputs. Make fit start afresh, and keep what it learns on "
                "`self`, not in the class, a global or a file."
            )

    def _fit_in_turn(self, experiments: Sequence["Experiment"]) -> "OwnPredictor":
        """Fit one new copy of the user's router on each of these experiments."""
        own = copy.deepcopy(self.own)
        for experiment in experiments:
            if own.fit(experiment) is not own:
                raise RouterlabError(f"{type(own).__name__}.fit must end with `return self`.")
        return OwnPredictor(learner=self, policy=Policy.learn(experiments[-1]), own=own)


@dataclass(frozen=True, eq=False, kw_only=True)
class OwnPredictor(Predictor[Texts]):
    own: Any

    def forecast(self, features: Texts) -> Forecast:
        texts = features.tolist()
        if not self.learner.has_curve:
            choices = self._check_choices(self.own.predict(texts), len(texts))
            return DirectChoice.of(self.policy, choices)
        answer = self.own.estimate(texts)
        if not isinstance(answer, tuple | list) or len(answer) != len(Estimates._fields):
            raise self._error("estimate must return a pair: (score, cost).")
        estimates = Estimates(*(self._check_table(values, len(texts)) for values in answer))
        return Forecast(policy=self.policy, estimates=estimates)

    def _check_table(self, values: Any, text_count: int) -> Floats:
        """Return the user's scores or costs as an array in the order of the models."""
        models = self.policy.models
        if set(getattr(values, "columns", ())) == set(models):
            values = values[list(models)]
        table, shape = np.array(values, float), (text_count, len(models))
        if table.shape != shape or not np.isfinite(table).all():
            fault = f"shape {table.shape}" if table.shape != shape else "NaN or infinity"
            raise self._error(
                f"estimate returned {fault}. Return finite scores and costs, each of shape "
                f"{shape}: a row per text, and a column per `experiment.models`."
            )
        return table

    def _check_choices(self, names: Sequence[str], text_count: int) -> list[int]:
        """Return the index of each model that the user's router named."""
        models = self.policy.models
        if len(names) != text_count or not set(names) <= set(models):
            raise self._error(
                f"predict must return one of {', '.join(models)} for each text. For {text_count} "
                f"texts it returned {len(names)}, among {set(names)}."
            )
        return [models.index(name) for name in names]

    def _error(self, about_a_method: str) -> RouterlabError:
        return RouterlabError(f"{type(self.own).__name__}.{about_a_method}")


def _with_altered_results(experiment: "Experiment") -> "Experiment":
    rows = experiment.rows
    rows = rows.assign(score=1 - rows["score"], cost=2 * rows["cost"])
    return replace(experiment, score=1 - experiment.score, cost=2 * experiment.cost, rows=rows)
