"""Results in: a checked grid of inputs by models."""

from routerlab.experiment.datasets import load_benchmark, load_example
from routerlab.experiment.grid import Experiment
from routerlab.experiment.loading.load import load_experiment

__all__ = ["Experiment", "load_benchmark", "load_example", "load_experiment"]
