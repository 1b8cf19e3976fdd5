"""The method "fine-tuned": kev is trained to say whether each model will answer a text well."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from routerlab.arrays import Floats, Indices, Texts
from routerlab.kev import Kev
from routerlab.kev.outputs import compute_outputs
from routerlab.kev.training.examples import read_examples
from routerlab.routers.contract import Learner, NamedArrays, Predictor
from routerlab.routers.forecast import Forecast
from routerlab.routers.policy import Estimates, Policy
from routerlab.routers.shared.features import FeatureBlocks, surface_blocks, text_lengths
from routerlab.routers.shared.linear_model import LinearModel, shrunk_slope

if TYPE_CHECKING:
    from routerlab.experiment import Experiment

CALIBRATE_ON_ONE_IN = 5  # of the groups of inputs, which kev is then not trained on
MAX_MODELS_PER_EXAMPLE = 16  # more could pass the length that kev trains on


@dataclass(frozen=True, eq=False)
class UnreadTexts:
    """The features are the texts themselves, as kev can read them only once it is trained."""

    texts: Texts
    cache: bool  # whether its answers may then be kept on disk

    def __len__(self) -> int:
        return len(self.texts)

    def __getitem__(self, rows: Indices) -> "UnreadTexts":
        return UnreadTexts(self.texts[rows], self.cache)

    def for_costs(self) -> FeatureBlocks:
        """Return the features from which costs are predicted, which kev has no part in."""
        texts = self.texts.tolist()
        return FeatureBlocks(surface_blocks(texts), text_lengths(texts))


class Calibration(NamedTuple):
    """How far to believe the tuned kev, judged on inputs that it was not trained on.

    An export stores the fields under these names.
    """

    usual: Floats  # its mean answer for each model
    belief: Floats  # from 0, which leaves each model's mean score, to 1


@dataclass(frozen=True, eq=False)
class FineTuningLearner(Learner[UnreadTexts]):
    kev: Kev
    epochs: int
    learning_rate: float

    @property
    def is_slow(self) -> bool:
        return True

    def extract_features(self, texts: Sequence[str], *, cache: bool) -> UnreadTexts:
        return UnreadTexts(np.array(texts, object), cache)

    def learn(self, features: UnreadTexts, experiment: "Experiment") -> "FineTunedPredictor":
        texts, score, models = features.texts, experiment.score, experiment.models
        is_aside = experiment.shuffled_groups() % CALIBRATE_ON_ONE_IN == 1
        kev = self._train(texts[~is_aside], score[~is_aside], models)
        return FineTunedPredictor(
            learner=self,
            policy=Policy.learn(experiment),
            kev=kev,
            calibration=_calibrate(kev, texts[is_aside], score[is_aside], models),
            cost_regression=LinearModel.learn(features.for_costs(), experiment)[0],
        )

    def load(self, policy: Policy, arrays: NamedArrays) -> "FineTunedPredictor":
        return FineTunedPredictor(
            learner=self,
            policy=policy,
            kev=self.kev,  # an export holds the tuned one
            calibration=Calibration(*(arrays[name] for name in Calibration._fields)),
            cost_regression=LinearModel.load(arrays),
        )

    def _train(self, texts: Texts, score: Floats, models: Sequence[str]) -> Kev:
        from routerlab.kev.fine_tuning import fine_tune  # needs torch

        requests = [
            request
            for text, scores in zip(texts, score.tolist(), strict=True)
            for request in _labelled_requests(self.kev.truncate(text), models, scores)
        ]
        return fine_tune(self.kev, read_examples(requests), self.epochs, self.learning_rate)


@dataclass(frozen=True, eq=False, kw_only=True)
class FineTunedPredictor(Predictor[UnreadTexts]):
    kev: Kev
    calibration: Calibration
    cost_regression: LinearModel

    def forecast(self, features: UnreadTexts) -> Forecast:
        policy, (usual, belief) = self.policy, self.calibration
        answers = _ask(self.kev, features.texts, policy.models, cache=features.cache)
        score = np.clip(policy.score + belief * (answers - usual), 0, 1)
        cost = self.cost_regression.estimate(features.for_costs()).cost
        return Forecast(policy=policy, estimates=Estimates(score, cost))

    def arrays(self) -> NamedArrays:
        return {**self.cost_regression.arrays(), **self.calibration._asdict()}


def _calibrate(kev: Kev, texts: Texts, score: Floats, models: Sequence[str]) -> Calibration:
    if not len(texts):
        return Calibration(usual=np.zeros(len(models)), belief=np.zeros(1))
    answers = _ask(kev, texts, models, cache=True)
    usual = answers.mean(axis=0)
    slope = shrunk_slope((answers - usual).ravel(), (score - score.mean(axis=0)).reshape(-1, 1))
    return Calibration(usual, belief=np.clip(slope, 0, 1))


def _question(model: str) -> dict[str, Any]:
    return {"type": "noul", "instructions": f"Will {model} answer well?"}


def _labelled_requests(
    text: str, models: Sequence[str], scores: list[float]
) -> list[dict[str, Any]]:
    """Return the training requests that teach kev each model's score on one text."""
    questions = [
        (model, _question(model) | {"target": {"false": 1 - score, "true": score}})
        for model, score in zip(models, scores, strict=True)
    ]
    return [
        {"state": text, "questions": dict(questions[start : start + MAX_MODELS_PER_EXAMPLE])}
        for start in range(0, len(questions), MAX_MODELS_PER_EXAMPLE)
    ]


def _ask(kev: Kev, texts: Texts, models: Sequence[str], *, cache: bool) -> Floats:
    """Return kev's probability that each model answers each text well: (texts, models)."""
    questions = {model: _question(model) for model in models}
    outputs = compute_outputs(kev, texts.tolist(), questions, cache=cache)
    no_and_yes = outputs[:, : 2 * len(models)]
    return no_and_yes[:, 1::2].astype(float)
