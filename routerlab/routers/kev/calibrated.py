"""The method "calibrated": a regression from kev's answers and hidden state to scores and costs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from routerlab.kev import Kev
from routerlab.kev.questions import COMPLEXITY
from routerlab.routers.contract import Learner, NamedArrays, Predictor
from routerlab.routers.forecast import Forecast
from routerlab.routers.kev.criteria import CriteriaLearner, ask_kev
from routerlab.routers.policy import Estimates, Policy
from routerlab.routers.shared.features import Block, FeatureBlocks, text_lengths
from routerlab.routers.shared.linear_model import LinearModel

if TYPE_CHECKING:
    from routerlab.experiment import Experiment

ANSWERS_SHARE = 0.25  # the weight of kev's answers beside its hidden state


@dataclass(frozen=True, eq=False)
class CalibratedLearner(Learner[FeatureBlocks]):
    kev: Kev
    routes: Mapping[str, str]  # if empty, kev is asked only about complexity

    def extract_features(self, texts: Sequence[str], *, cache: bool) -> FeatureBlocks:
        outputs = ask_kev(self.kev, self.routes, texts, cache=cache).astype(float)
        option_count = len(self.routes) + len(COMPLEXITY["criteria"])
        answers, hidden_state = np.hsplit(outputs, [option_count])
        blocks = [Block(answers, ANSWERS_SHARE, standardise=True)]
        if hidden_state.size:
            blocks.append(Block(hidden_state, standardise=True))
        return FeatureBlocks(blocks, text_lengths(texts))

    def learn(self, features: FeatureBlocks, experiment: "Experiment") -> "CalibratedPredictor":
        regression, left_out = LinearModel.learn(features, experiment)
        policy = Policy.learn(experiment)
        return CalibratedPredictor(
            learner=self, policy=policy, kev=self.kev, regression=regression, left_out=left_out
        )

    def load(self, policy: Policy, arrays: NamedArrays) -> Predictor[Any]:
        if not arrays:  # it was exported before it was fitted
            return CriteriaLearner(self.kev, self.routes).load(policy, arrays)
        regression = LinearModel.load(arrays)
        return CalibratedPredictor(learner=self, policy=policy, kev=self.kev, regression=regression)


@dataclass(frozen=True, eq=False, kw_only=True)
class CalibratedPredictor(Predictor[FeatureBlocks]):
    regression: LinearModel
    left_out: Estimates | None = None  # for each training input, without its own group

    def forecast(self, features: FeatureBlocks) -> Forecast:
        return Forecast(policy=self.policy, estimates=self.regression.estimate(features))

    def leave_one_out(self) -> Mapping[int | None, Forecast]:
        if self.left_out is None:
            return {}
        return {None: Forecast(policy=self.policy, estimates=self.left_out)}

    def arrays(self) -> NamedArrays:
        return self.regression.arrays()
