"""The experiments that a benchmark runs on: files that you name, or else RouteLLM's two."""

from pathlib import Path

import numpy as np

import routerlab as rl


def experiments(files: list[str]) -> dict[str, rl.Experiment]:
    if files:
        return {Path(file).stem: rl.load_experiment(file) for file in files}
    return {name: rl.load_benchmark(name) for name in ("routellm-mmlu", "routellm-gsm8k")}


def sample(experiment: rl.Experiment, size: int, seed: int = 0) -> rl.Experiment:
    return experiment.take(np.sort(np.random.default_rng(seed).permutation(len(experiment))[:size]))
