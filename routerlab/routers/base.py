"""What every router shares. A router adds how it describes a text, learns and forecasts."""

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from routerlab.errors import RouterlabError
from routerlab.routers.forecast import Decision, Forecast
from routerlab.routers.policy import Estimates, Policy
from routerlab.text import Prompt, RoutingText

if TYPE_CHECKING:
    import pandas as pd

    from routerlab.experiment import Experiment

# What a router computes from each text alone. It has a length, and takes an array of positions
# as an index, so a comparison describes every text once however many folds it fits.
Features = TypeVar("Features")


class Router(ABC, Generic[Features]):
    kind: ClassVar[str] = ""  # its name in an export
    weighted: bool = True  # False if it chooses directly, and so is one point instead of a curve
    costly: bool = False  # True if fitting takes minutes, so that it is fitted only once a fold
    k: int | None = None  # the number of neighbours, for routers that are swept over it

    def __init__(self, *, cost_weight: float = 0.0) -> None:
        self.cost_weight = checked_amount("cost_weight", cost_weight)
        self.text = RoutingText()
        self.measured: dict[str, list[Any]] = {}  # the columns of `curve`
        self.endpoints: Mapping[str, Mapping[str, Any]] = {}  # its experiment's, for an export
        self._policy: Policy | None = None

    def fit(self, experiment: "Experiment") -> Self:
        """Learn from an experiment, and return this router."""
        from routerlab.experiment.near_duplicates import group_near_duplicates

        check_experiment(experiment)
        if experiment.near_duplicates is None:
            # Fitting needs them too, to judge what is unfamiliar and how far to trust the texts.
            experiment, _ = group_near_duplicates(experiment, [self.needed_encoder])
        fitted = copy.copy(self)  # so that a fit which fails leaves this router as it was
        vars(self).update(vars(fitted.learn(fitted.learn_text(experiment), experiment)))
        return self

    def estimate(self, texts: Iterable[Prompt]) -> Estimates:
        """Predicted score and cost, each shaped texts x `models`."""
        if not (prompts := _several(texts)):
            return Estimates(*np.empty((2, 0, len(self.models))))
        return self.forecast(self.read(prompts)).estimates

    def predict(self, texts: Iterable[Prompt]) -> list[str]:
        """The model for each text, at this router's cost weight."""
        models, prompts = self.models, _several(texts)
        choices = self.forecast(self.read(prompts)).choose(self.cost_weight) if prompts else ()
        return [models[choice] for choice in choices]

    def route(self, text: Prompt) -> Decision:
        """The decision for one text or list of chat messages. It writes nothing to disk."""
        return self.forecast(self.read([text], cache=False)).decision(self.cost_weight)

    def at(self, *, k: int | None = None, cost_weight: float | None = None) -> Self:
        """The same fitted router at another point of its curve."""
        moved = copy.copy(self)
        if cost_weight is not None:
            moved.cost_weight = checked_amount("cost_weight", cost_weight)
        if k is not None:
            moved.set_k(k)
        return moved

    @property
    def models(self) -> tuple[str, ...]:
        """The models to choose from, cheapest first."""
        return self.policy.models

    @property
    def curve(self) -> "pd.DataFrame":
        """What the study that made this router measured for it. Empty if there was no study."""
        import pandas as pd

        return pd.DataFrame(self.measured)

    def __repr__(self) -> str:
        options = ", ".join(f"{name}={value!r}" for name, value in self.options().items())
        return f"{type(self).__name__}({options})"

    # The rest is for the study and the export.

    @property
    def policy(self) -> Policy:
        if self._policy is None:
            raise RouterlabError(
                f"This {type(self).__name__} is not fitted. Call .fit(experiment)."
            )
        return self._policy

    @property
    def needed_encoder(self) -> str | None:
        """The sentence encoder that this router reads texts with, if it has one."""
        return self.options().get("encoder")

    def learn_text(self, experiment: "Experiment") -> Features:
        """Settle the routing text, which looks at no result, and read the experiment's inputs."""
        self.text = RoutingText.learn(experiment.texts)
        return self.read(experiment.texts)

    def read(self, prompts: Iterable[Prompt], *, cache: bool = True) -> Features:
        return self.describe([self.text(_checked(prompt)) for prompt in prompts], cache=cache)

    @abstractmethod
    def describe(self, texts: Sequence[str], *, cache: bool) -> Features: ...

    def learn(self, features: Features, experiment: "Experiment") -> Self:
        """Fit on texts already read. It must rebind attributes, as copies share their values."""
        means = experiment.score.mean(axis=0), experiment.cost.mean(axis=0)
        self._policy = Policy(experiment.models, *means)
        self.measured, self.endpoints = {}, experiment.endpoints
        return self

    def refitted(self, features: Features, experiment: "Experiment") -> Self:
        """A copy that has learned from a part of the experiment, such as one fold's training."""
        return copy.copy(self).learn(features, experiment)

    @abstractmethod
    def forecast(self, features: Features) -> Forecast: ...

    def left_out(self) -> Mapping[int | None, Forecast]:
        """By K, each training input's forecast without its own group, if that needs no refit."""
        return {}

    def set_k(self, k: int) -> None:
        raise RouterlabError(f"{type(self).__name__} has no K. Name a KNN router, or leave k out.")

    def options(self) -> dict[str, Any]:
        """The constructor's arguments, as JSON values."""
        return {"cost_weight": self.cost_weight}

    def arrays(self) -> dict[str, NDArray[Any]]:
        """What `learn` learned, apart from the policy."""
        return {}

    def restore(
        self, text: RoutingText, policy: Policy, arrays: Mapping[str, NDArray[Any]]
    ) -> None:
        self.text, self._policy = text, policy


def checked_amount(name: str, amount: object) -> float:
    if not isinstance(amount, Real) or not 0 <= float(amount) < math.inf:
        raise RouterlabError(f"{name} is {amount!r}. Give a finite number, 0 or more.")
    return float(amount)


def check_experiment(experiment: object) -> None:
    from routerlab.experiment import Experiment

    if not isinstance(experiment, Experiment):
        raise RouterlabError(
            f"This takes an Experiment, not a {type(experiment).__name__}. "
            "Load the results first, with rl.load_experiment(...)."
        )


def _checked(prompt: Prompt) -> Prompt:
    if isinstance(prompt, str) or (
        isinstance(prompt, list | tuple) and all(isinstance(part, Mapping) for part in prompt)
    ):
        return prompt
    raise RouterlabError(
        f"A {type(prompt).__name__} like this cannot be routed. Give a text or a list of chat "
        "messages; for several texts, call .predict(texts)."
    )


def _several(texts: Iterable[Prompt]) -> list[Prompt]:
    if isinstance(texts, str | Mapping) or hasattr(texts, "columns") or not np.iterable(texts):
        raise RouterlabError(
            "This takes a list of texts, or one column of them. For one text, call .route(text)."
        )
    return list(texts)
