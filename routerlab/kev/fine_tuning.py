"""Fine-tuning a loaded kev for a router. The result goes to the disk cache, not to a folder."""

import functools
import shutil
from dataclasses import replace
from typing import cast

import safetensors.numpy

from routerlab.cache import cache_folder, cached
from routerlab.kev.api import Kev, backend_of
from routerlab.kev.model.checkpoint import Checkpoint
from routerlab.kev.model.local import LocalKev
from routerlab.kev.training.examples import Example
from routerlab.kev.training.run import TrainingRun
from routerlab.kev.training.schedule import Schedule

BATCH_SIZE = 8


def fine_tune(kev: Kev, examples: list[Example], epochs: int, learning_rate: float) -> Kev:
    """Return a copy of an in-process kev that is trained further, with a temperature of 1."""
    original = cast(LocalKev, backend_of(kev))
    start = original.checkpoint
    run = TrainingRun(start, examples, [], Schedule(epochs, BATCH_SIZE, learning_rate, seed=0))
    (weights,) = cached("kev tuned", [run.identity], functools.partial(_train_weights, run))

    renamed = replace(start.with_temperature(1.0), title=f"{start.title}, fine-tuned")
    values, _ = renamed.to_stored()
    trained = Checkpoint.from_stored(values, safetensors.numpy.load(weights))
    return Kev(LocalKev(trained, original.requested_precision))


def _train_weights(run: TrainingRun, identities: list[str]) -> list[bytes]:
    """Return the trained head and adapter as safetensors, in the list that `cached` expects."""
    folder = cache_folder() / "training" / identities[0]  # an interrupted run resumes from here
    _, arrays = run.train_into(folder).to_stored()
    shutil.rmtree(folder)
    return [safetensors.numpy.save(arrays)]
