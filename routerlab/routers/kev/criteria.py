"""The method "criteria": kev picks a route from descriptions, and nothing is learned."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
from numpy.typing import NDArray

from routerlab.errors import RouterlabError
from routerlab.kev import Kev
from routerlab.kev.outputs import compute_outputs
from routerlab.kev.questions import COMPLEXITY, route_question
from routerlab.kev.request import choice_confidence
from routerlab.routers.contract import Learner, NamedArrays, Predictor
from routerlab.routers.forecast import DirectChoice, Forecast
from routerlab.routers.policy import Policy
from routerlab.text import RoutingText

if TYPE_CHECKING:
    from routerlab.experiment import Experiment

KevOutputs: TypeAlias = NDArray[np.float32]


def ask_kev(
    kev: Kev, routes: Mapping[str, str], texts: Sequence[str], *, cache: bool
) -> KevOutputs:
    """Ask kev which route suits each text, and how complex the text is.

    Returns:
        A row for each text: the probability of each route, that of each level of complexity, and
        then kev's hidden state if kev runs in this process.
    """
    questions = {"model_route": route_question(routes)} if routes else {}
    return compute_outputs(kev, texts, questions | {"complexity": COMPLEXITY}, cache=cache)


@dataclass(frozen=True, eq=False)
class CriteriaLearner(Learner[KevOutputs]):
    kev: Kev
    routes: Mapping[str, str]

    @property
    def has_curve(self) -> bool:
        return False

    def read_inputs(self, experiment: "Experiment") -> tuple[RoutingText, KevOutputs]:
        # This is checked before kev reads anything, as that can take minutes.
        if unknown := [name for name in self.routes if name not in experiment.models]:
            raise RouterlabError(
                f"routes names {unknown[0]!r}, which the experiment has no results for. "
                f"Name its models: {', '.join(experiment.models)}."
            )
        return super().read_inputs(experiment)

    def extract_features(self, texts: Sequence[str], *, cache: bool) -> KevOutputs:
        return ask_kev(self.kev, self.routes, texts, cache=cache)[:, : len(self.routes)]

    def learn(self, features: KevOutputs, experiment: "Experiment") -> "CriteriaPredictor":
        return replace(self.load(Policy.learn(experiment), {}), training_features=features)

    def load(self, policy: Policy, arrays: NamedArrays) -> "CriteriaPredictor":
        return CriteriaPredictor(learner=self, policy=policy, kev=self.kev, routes=[*self.routes])

    def without_results(self) -> "CriteriaPredictor":
        """Return a predictor that needs no experiment, and so knows no scores or costs."""
        unknown = np.zeros(len(self.routes))
        return self.load(Policy(tuple(self.routes), unknown, unknown), {})


@dataclass(frozen=True, eq=False, kw_only=True)
class CriteriaPredictor(Predictor[KevOutputs]):
    routes: Sequence[str]  # in the order of the features' columns
    training_features: KevOutputs | None = None

    @property
    def has_estimates(self) -> bool:
        return bool(self.policy.score.any() or self.policy.cost.any())

    def forecast(self, features: KevOutputs) -> Forecast:
        model_of_route = np.array([self.policy.models.index(name) for name in self.routes])
        confidences = [choice_confidence(probabilities) for probabilities in features.tolist()]
        return DirectChoice.of(self.policy, model_of_route[features.argmax(axis=1)], confidences)

    def leave_one_out(self) -> Mapping[int | None, Forecast]:
        # It has learned nothing from the training inputs, so they are as good as unseen.
        features = self.training_features
        return {} if features is None else {None: self.forecast(features)}
