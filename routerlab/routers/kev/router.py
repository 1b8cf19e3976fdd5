"""The kev router that users hold, which picks one of three learners by its `method`."""

from collections.abc import Mapping
from typing import Any

from routerlab.errors import RouterlabError
from routerlab.kev import Kev
from routerlab.routers.base import FittedState, Router
from routerlab.routers.contract import Learner
from routerlab.routers.kev.calibrated import CalibratedLearner
from routerlab.routers.kev.criteria import CriteriaLearner
from routerlab.routers.kev.fine_tuned import FineTuningLearner

METHODS = ("calibrated", "criteria", "fine-tuned")


class KevRouter(Router):
    """A router that asks kev about each text.

    Given `routes`, it works without fitting, and takes the route that kev picks.

    Args:
        kev: The decision model, from `Kev.load`.
        routes: For each model's name, a description of what it is for.
        method: What fitting does. "calibrated" predicts scores and costs from kev's answers and
            hidden state; without `routes`, kev is asked only about difficulty. "criteria" keeps
            kev's own pick, which is one point on the chart. "fine-tuned" trains a copy of kev
            to predict each model's score.
        cost_weight: The score to give up for the priciest model's mean cost; 0 is quality alone.
        epochs: For "fine-tuned", the number of passes over the inputs.
        learning_rate: For "fine-tuned", the highest learning rate.

    >>> kev = rl.Kev.load("starter", precision="float32")
    >>> router = rl.KevRouter(kev, routes={"coder": "Programming", "chef": "Cooking"})
    >>> router.route("Fix my SQL query").model
    'coder'
    """

    def __init__(
        self,
        kev: Kev,
        routes: Mapping[str, str] | None = None,
        *,
        method: str = "calibrated",
        cost_weight: float = 0.0,
        epochs: int = 2,
        learning_rate: float = 2e-4,
    ) -> None:
        super().__init__(cost_weight=cost_weight)
        _check_options(kev, routes, method)
        self.kev, self.routes, self.method = kev, dict(routes) if routes else None, method
        self.epochs, self.learning_rate = epochs, learning_rate
        if self.routes:
            self._state = FittedState(CriteriaLearner(kev, self.routes).without_results())

    def _make_learner(self) -> Learner[Any]:
        if self.method == "criteria":
            return CriteriaLearner(self.kev, self.routes or {})
        if self.method == "calibrated":
            return CalibratedLearner(self.kev, self.routes or {})
        # An export keeps only the tuned kev, so a router loaded from one has no other.
        if self._state and self._state.predictor.kev is self.kev:
            raise RouterlabError(
                "This router's kev is fine-tuned already, and would be tested on inputs that "
                "it has seen. Make a new KevRouter from the original checkpoint."
            )
        return FineTuningLearner(self.kev, self.epochs, self.learning_rate)

    def __repr__(self) -> str:
        return f"KevRouter({self.kev!r}, method={self.method!r}, cost_weight={self.cost_weight!r})"


def _check_options(kev: object, routes: object, method: str) -> None:
    if not isinstance(kev, Kev):
        raise RouterlabError(
            f"KevRouter takes a Kev, not a {type(kev).__name__}. Get one with rl.Kev.load(name)."
        )
    if method not in METHODS:
        raise RouterlabError(f"method is {method!r}. Give one of {', '.join(METHODS)}.")
    if (routes is not None or method == "criteria") and not _is_text_by_name(routes):
        raise RouterlabError('Give routes as text by name: routes={"small": "Short lookups", ...}.')
    if method == "fine-tuned" and kev.url:
        raise RouterlabError(f"kev at {kev.url} cannot be fine-tuned. Load its checkpoint instead.")
    if method == "fine-tuned" and routes:
        raise RouterlabError('method="fine-tuned" learns from scores alone. Leave routes out.')


def _is_text_by_name(routes: object) -> bool:
    if not isinstance(routes, Mapping) or not routes:
        return False
    return all(isinstance(name, str) and isinstance(text, str) for name, text in routes.items())
