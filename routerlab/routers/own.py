"""A user's own router, as one of ours.

The contract: `fit(experiment)` returns the router, and `estimate(texts)` returns predicted scores
and costs, each shaped texts x `experiment.models`. A router with `predict(texts)` in place of
`estimate` is measured as a single point.
"""

import copy
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from routerlab.errors import RouterlabError
from routerlab.routers.base import Router
from routerlab.routers.forecast import Forecast, PlainChoice
from routerlab.routers.policy import Estimates, Floats, Positions

if TYPE_CHECKING:
    from routerlab.experiment import Experiment

Texts = NDArray[np.object_]

SAME_ANSWER = 1e-4  # the largest difference between two estimates that counts as rounding


def as_router(router: object) -> Router[Any]:
    """A copy to fit, so that the caller's router is left as it was."""
    return copy.copy(router) if isinstance(router, Router) else OwnRouter(router)


def comparable_answers(router: Router[Any], features: Any) -> Floats:
    """Return a row per text of what a router predicts, with costs on the scale of scores."""
    forecast = router.forecast(features)
    if not router.weighted:
        return forecast.choose(0.0)[:, None].astype(float)
    score, cost = forecast.estimates
    return np.hstack([score, cost / (router.policy.cost.max() or 1.0)])


class OwnRouter(Router[Texts]):
    def __init__(self, own: Any) -> None:
        super().__init__()
        if isinstance(own, type):
            raise RouterlabError(f"{own.__name__} is a class. Pass a router: {own.__name__}().")
        self.class_name, self.weighted = type(own).__name__, hasattr(own, "estimate")
        if not hasattr(own, "fit") or not (self.weighted or hasattr(own, "predict")):
            raise RouterlabError(
                f"{self.class_name} is not a router: it needs fit(experiment) and estimate(texts)."
            )
        self._unfitted = self.own = own

    def learn_text(self, experiment: "Experiment") -> Texts:
        # It is fitted on the experiment's texts as they are, so it is asked about the same.
        return experiment.texts

    def describe(self, texts: Sequence[str], *, cache: bool) -> Texts:
        return np.array(texts, object)

    def learn(self, features: Texts, experiment: "Experiment") -> Self:
        return self._fit_in_turn([experiment])

    def check_forgets(self, whole: "Experiment", training: Positions, held_out: Positions) -> None:
        """Refuse a router whose copies know results that they were not fitted on.

        Each fold fits a deep copy. That does not clear a class attribute, a global, a file, or
        what the router had learned before it was given to `compare`.
        """

        def answers_after(*earlier: "Experiment") -> Floats:
            router = copy.copy(self)._fit_in_turn([*earlier, whole.take(training)])
            return comparable_answers(router, whole.texts[held_out])

        rows = whole.rows.assign(score=1 - whole.rows["score"], cost=2 * whole.rows["cost"])
        altered = replace(whole, score=1 - whole.score, cost=2 * whole.cost, rows=rows)
        at_first, after_altered = answers_after(), answers_after(altered)
        if np.allclose(at_first, after_altered, atol=SAME_ANSWER):
            return
        # An earlier fit changes its answers, or they are random. Both are harmless, unless a new
        # copy answers like one that was shown the held-out results.
        after_truth, new_copy = answers_after(whole), answers_after()
        effect = np.abs(after_truth - after_altered).mean()
        if np.abs(after_truth - new_copy).mean() <= effect / 10:
            raise RouterlabError(
                f"{self.class_name} remembers results from an earlier fit, so it cannot be tested "
                "on unseen inputs. Make fit start afresh, and keep what it learns on `self`, not "
                "in the class, a global or a file."
            )

    def _fit_in_turn(self, experiments: Sequence["Experiment"]) -> Self:
        self.own = copy.deepcopy(self._unfitted)
        for experiment in experiments:
            if self.own.fit(experiment) is not self.own:
                raise RouterlabError(f"{self.class_name}.fit must end with `return self`.")
        return super().learn(experiments[-1].texts, experiments[-1])

    def forecast(self, features: Texts) -> Forecast:
        texts = features.tolist()
        if not self.weighted:
            return PlainChoice.of(self.policy, self._positions(self.own.predict(texts), len(texts)))
        answer = self.own.estimate(texts)
        if not isinstance(answer, tuple | list) or len(answer) != len(Estimates._fields):
            raise RouterlabError(f"{self.class_name}.estimate must return a pair: (score, cost).")
        estimates = Estimates(*(self._table(values, len(texts)) for values in answer))
        return Forecast(policy=self.policy, estimates=estimates)

    def _table(self, values: Any, texts: int) -> Floats:
        if set(getattr(values, "columns", ())) == set(self.models):
            values = values[list(self.models)]
        table, shape = np.array(values, float), (texts, len(self.models))
        if table.shape != shape or not np.isfinite(table).all():
            fault = f"shape {table.shape}" if table.shape != shape else "NaN or infinity"
            raise RouterlabError(
                f"{self.class_name}.estimate returned {fault}. Return finite scores and costs, "
                f"each of shape {shape}: a row per text, and a column per `experiment.models`."
            )
        return table

    def _positions(self, names: Sequence[str], texts: int) -> list[int]:
        if len(names) != texts or not set(names) <= set(self.models):
            raise RouterlabError(
                f"{self.class_name}.predict must return one of {', '.join(self.models)} for each "
                f"text. For {texts} texts it returned {len(names)}, among {set(names)}."
            )
        return [self.models.index(name) for name in names]

    def __repr__(self) -> str:
        return f"{self.class_name} at cost_weight={self.cost_weight}"
