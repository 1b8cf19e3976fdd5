"""kev, fine-tuned to say for each model whether it will answer a text well."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from routerlab.kev import Kev
from routerlab.kev.examples import read_examples
from routerlab.kev.readings import readings
from routerlab.routers.estimator import shrunk_slope
from routerlab.routers.policy import Floats, Policy

if TYPE_CHECKING:
    from routerlab.experiment import Experiment

GROUPS_PER_ONE_ASIDE = 5
MODELS_AN_EXAMPLE = 16  # more could pass the length that kev trains on


class Tuning(NamedTuple):
    """How far to believe the tuned kev, judged on inputs that it was not trained on."""

    usual: Floats  # its mean answer, per model
    belief: Floats  # from 0, which leaves each model's mean score, to 1

    def scores(self, kev: Kev, texts: NDArray[Any], policy: Policy, *, cache: bool) -> Floats:
        said = _said(kev, texts, policy.models, cache)
        return np.asarray(np.clip(policy.score + self.belief * (said - self.usual), 0, 1))


def fine_tune(
    kev: Kev, texts: NDArray[Any], experiment: "Experiment", epochs: int, learning_rate: float
) -> tuple[Kev, Tuning]:
    from routerlab.kev.tuned import tuned

    aside = experiment.shuffled_groups() % GROUPS_PER_ONE_ASIDE == 1
    requests = [
        request
        for text, scores in zip(texts[~aside], experiment.score[~aside], strict=True)
        for request in _labelled(kev.truncate(text), experiment.models, scores.tolist())
    ]
    trained = tuned(kev, read_examples(requests), epochs, learning_rate)
    if not aside.any():
        return trained, Tuning(np.zeros(len(experiment.models)), np.zeros(1))
    said, score = _said(trained, texts[aside], experiment.models, True), experiment.score[aside]
    usual = said.mean(axis=0)
    slope = shrunk_slope((said - usual).ravel(), (score - score.mean(axis=0)).reshape(-1, 1))
    return trained, Tuning(usual, np.clip(slope, 0, 1))


def _question(model: str) -> dict[str, Any]:
    return {"type": "noul", "instructions": f"Will {model} answer well?"}


def _labelled(state: str, models: Sequence[str], scores: list[float]) -> list[dict[str, Any]]:
    asked = [
        (model, _question(model) | {"target": {"false": 1 - score, "true": score}})
        for model, score in zip(models, scores, strict=True)
    ]
    starts = range(0, len(asked), MODELS_AN_EXAMPLE)
    return [{"state": state, "questions": dict(asked[i : i + MODELS_AN_EXAMPLE])} for i in starts]


def _said(kev: Kev, texts: NDArray[Any], models: Sequence[str], cache: bool) -> Floats:
    rows = readings(kev, texts.tolist(), {model: _question(model) for model in models}, cache=cache)
    return rows[:, 1 : 2 * len(models) : 2].astype(float)
