"""Fine-tuning a loaded kev into memory, through the notebook's cache."""

import functools
import shutil
from dataclasses import replace
from typing import cast

import safetensors.numpy

from routerlab.cache import cache_folder, cached
from routerlab.kev.base import Kev
from routerlab.kev.model.local import LocalKev
from routerlab.kev.training.examples import Example
from routerlab.kev.training.learner import Schedule
from routerlab.kev.training.trainer import Training

BATCH_SIZE = 8


def tuned(kev: Kev, examples: list[Example], epochs: int, learning_rate: float) -> Kev:
    """A further trained copy of a local kev, at temperature 1."""
    local = cast(LocalKev, kev)
    start = local.checkpoint
    training = Training(start, examples, [], Schedule(epochs, BATCH_SIZE, learning_rate, 0))
    (weights,) = cached("kev tuned", [training.identity], functools.partial(_weights, training))
    settings = start.settings.model_copy(update={"temperature": 1.0})
    values = replace(start, title=f"{start.title}, fine-tuned", settings=settings).saved()[0]
    values["precision"] = local.asked_precision
    return Kev.restore(values, safetensors.numpy.load(weights))


def _weights(training: Training, identities: list[str]) -> list[bytes]:
    folder = cache_folder() / "training" / identities[0]  # an interrupted run resumes from here
    arrays = training.run(folder).saved()[1]
    shutil.rmtree(folder)
    return [safetensors.numpy.save(arrays)]
