"""The router that users hold: its options, and what it has learned once it is fitted."""

import copy
import inspect
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self, TypeVar

import numpy as np

from routerlab.errors import RouterlabError
from routerlab.routers.arguments import check_amount, check_experiment, check_prompt, list_prompts
from routerlab.routers.contract import Learner, Predictor
from routerlab.routers.forecast import Decision, DirectChoice, Forecast
from routerlab.routers.policy import Estimates
from routerlab.text import Prompt, RoutingText

if TYPE_CHECKING:
    import pandas as pd

    from routerlab.experiment import Experiment

AnyRouter = TypeVar("AnyRouter", bound="Router")


@dataclass(frozen=True, eq=False)
class FittedState:
    """All that a fitted router knows, apart from its options."""

    predictor: Predictor[Any]
    text: RoutingText = field(default_factory=RoutingText)
    # The addresses and prices of its experiment's models, for an export.
    endpoints: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    current: str | None = None  # the model that its user's programs ask for today
    curve: Mapping[str, list[Any]] = field(default_factory=dict)  # the columns of `Router.curve`

    def extract_features(self, prompts: Iterable[Prompt], *, cache: bool = True) -> Any:
        """Return the features of each prompt's routing text."""
        texts = [self.text(check_prompt(prompt)) for prompt in prompts]
        return self.predictor.learner.extract_features(texts, cache=cache)

    def forecast(self, prompts: Iterable[Prompt], *, cache: bool = True) -> Forecast:
        """Return the forecast for these prompts, from which a choice follows at any cost weight."""
        return self.predictor.forecast(self.extract_features(prompts, cache=cache))

    def forecast_to_choose(self, prompts: Sequence[Prompt], *, cache: bool = True) -> Forecast:
        """Return that forecast, but without reading the prompts if only one model can be chosen."""
        policy = self.predictor.policy
        if policy.excluded and len(policy.allowed) == 1:
            return DirectChoice.of(policy, [policy.allowed[0] for _ in map(check_prompt, prompts)])
        return self.forecast(prompts, cache=cache)

    def among(self, models: Collection[str] | None) -> "FittedState":
        """Return this state for choosing among these models only, or with None among all."""
        policy = self.predictor.policy
        if models is not None and not (len(models) and set(models) <= set(policy.models)):
            raise RouterlabError(f"models is {models!r}. List some of {list(policy.models)}.")
        return replace(self, predictor=replace(self.predictor, policy=policy.among(models)))


class Router(ABC):
    """Chooses a model for each request. `BlendRouter`, `KNNRouter` and `KevRouter` are routers.

    A subclass keeps each argument of its constructor in an attribute of the same name, and writes
    `_make_learner`.

    Attributes:
        cost_weight: The score to give up for the priciest model's mean cost; 0 is quality alone.
    """

    def __init__(self, *, cost_weight: float = 0.0) -> None:
        self.cost_weight = check_amount("cost_weight", cost_weight)
        self._state: FittedState | None = None

    @abstractmethod
    def _make_learner(self) -> Learner[Any]:
        """Return the learner that this router's options describe."""

    def fit(self, experiment: "Experiment") -> Self:
        """Learn from an experiment, and return this router. Its options stay as they were.

        >>> router = rl.BlendRouter().fit(rl.load_example())
        >>> router.models
        ('SmolLM2-135M', 'SmolLM2-360M', 'SmolLM2-1.7B')
        """
        from routerlab.experiment.near_duplicates import group_near_duplicates

        check_experiment(experiment)
        learner = self._make_learner()
        if experiment.near_duplicates is None:
            # Fitting needs them too, to judge what is unfamiliar and how far to trust the texts.
            experiment, _ = group_near_duplicates(experiment, [learner.encoder_name])
        text, features = learner.read_inputs(experiment)
        predictor = learner.learn(features, experiment)
        self._state = FittedState(predictor, text, experiment.endpoints, experiment.current)
        return self

    def route(self, text: Prompt) -> Decision:
        """Return the decision for one text or one list of chat messages. Nothing goes to disk.

        >>> router = rl.BlendRouter(cost_weight=100).fit(rl.load_example())
        >>> router.route("What is the capital of Peru?").model
        'SmolLM2-135M'
        """
        state = fitted_state(self)
        decision = state.forecast_to_choose([text], cache=False).decision(self.cost_weight)
        return decision if state.predictor.has_estimates else replace(decision, score={}, cost={})

    def predict(self, texts: Iterable[Prompt]) -> list[str]:
        """Return the name of the model for each text, at this router's cost weight.

        >>> router = rl.BlendRouter(cost_weight=100).fit(rl.load_example())
        >>> router.predict(["What is 2 plus 2?", "Name a colour."])
        ['SmolLM2-135M', 'SmolLM2-135M']
        """
        state, prompts = fitted_state(self), list_prompts(texts)
        if not prompts:
            return []
        choices = state.forecast_to_choose(prompts).choose(self.cost_weight)
        return [state.predictor.policy.models[choice] for choice in choices]

    def estimate(self, texts: Iterable[Prompt]) -> Estimates:
        """Return predicted `(score, cost)`: two arrays of shape (texts, `models`).

        >>> router = rl.BlendRouter().fit(rl.load_example())
        >>> score, cost = router.estimate(["What is 2 plus 2?", "Name a colour."])
        >>> score.shape
        (2, 3)
        """
        state = fitted_state(self)
        if not state.predictor.has_estimates:
            raise RouterlabError("kev's plain choice has no estimates. Call .fit(experiment).")
        if not (prompts := list_prompts(texts)):
            return Estimates(*np.empty((2, 0, len(self.models))))
        allowed = state.predictor.policy.allowed
        return Estimates(*(each[:, allowed] for each in state.forecast(prompts).estimates))

    def at(
        self,
        *,
        k: int | None = None,
        cost_weight: float | None = None,
        models: Collection[str] | None = None,
    ) -> Self:
        """Return a copy of this router at another point of its curve, without fitting again.

        Args:
            models: Those to choose among. Left out, the new point has all that it was fitted on.

        >>> rl.KNNRouter().at(k=5, cost_weight=0.3)
        KNNRouter(k=5, cost_weight=0.3, rule='mean', encoder='minilm-int8')
        """
        moved = copy.copy(self)
        if cost_weight is not None:
            moved.cost_weight = check_amount("cost_weight", cost_weight)
        if k is not None:
            moved._set_k(k)
        if moved._state or models is not None:
            moved._state = fitted_state(moved).among(models)
        return moved

    @property
    def models(self) -> tuple[str, ...]:
        """The names of the models that it chooses among, cheapest first."""
        policy = fitted_state(self).predictor.policy
        return tuple(policy.models[index] for index in policy.allowed)

    @property
    def k(self) -> int | None:
        """The number of neighbours in use, or None for a router that has none to vary."""
        return None

    @property
    def curve(self) -> "pd.DataFrame":
        """This router's rows of `Study.curve`. It is empty unless a study made the router."""
        import pandas as pd

        return pd.DataFrame(dict(self._state.curve) if self._state else {})

    def __repr__(self) -> str:
        arguments = ", ".join(f"{name}={value!r}" for name, value in options(self).items())
        return f"{type(self).__name__}({arguments})"

    def _set_k(self, k: int) -> None:
        raise RouterlabError(f"{type(self).__name__} has no K. Name a KNN router, or leave k out.")


# The study, the export and the endpoint look inside a router through these functions alone.


def make_learner(router: Router) -> Learner[Any]:
    """Return the learner that a router's options describe."""
    return router._make_learner()


def options(router: Router) -> dict[str, Any]:
    """Return the arguments with which a router's class makes the same router again."""
    names = inspect.signature(type(router)).parameters
    return {name: getattr(router, name) for name in names}


def fitted_state(router: Router) -> FittedState:
    """Return what a router has learned, or raise if it is not fitted."""
    if router._state is None:
        raise RouterlabError(f"This {type(router).__name__} is not fitted. Call .fit(experiment).")
    return router._state


def with_state(router: AnyRouter, state: FittedState) -> AnyRouter:
    """Return a copy of a router that is fitted with this state."""
    fitted = copy.copy(router)
    fitted._state = state
    return fitted
