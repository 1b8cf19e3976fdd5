"""Results in: a checked grid of inputs by models."""

from routerlab.experiment.grid import Experiment
from routerlab.experiment.load import load_example, load_experiment

__all__ = ["Experiment", "load_example", "load_experiment"]
