"""The experiments that a benchmark runs on: files that you name, or else RouteLLM's two."""

from pathlib import Path

import numpy as np
import pandas as pd

import routerlab as rl


def experiments(files: list[str]) -> dict[str, rl.Experiment]:
    if files:
        return {Path(file).stem: rl.load_experiment(file) for file in files}
    return {name: rl.load_benchmark(name) for name in ("routellm-mmlu", "routellm-gsm8k")}


def sample(experiment: rl.Experiment, size: int, seed: int = 0) -> rl.Experiment:
    return experiment.take(np.sort(np.random.default_rng(seed).permutation(len(experiment))[:size]))


def grown(experiment: rl.Experiment, size: int, models: int = 14) -> pd.DataFrame:
    """Made-up results of any size, for timing only: each text joins halves of two real ones."""
    rng = np.random.default_rng(0)
    first, second = rng.integers(len(experiment), size=(2, size))
    texts = [
        f"{a[: len(a) // 2]} {number} {b[len(b) // 2 :]}"
        for number, (a, b) in enumerate(
            zip(experiment.texts[first], experiment.texts[second], strict=True)
        )
    ]
    ease = experiment.score[first].mean(axis=1, keepdims=True)
    score = rng.random((size, models)) < 0.4 * ease + np.linspace(0.2, 0.55, models)
    cost = np.outer([len(text) for text in texts], np.geomspace(1e-8, 1e-6, models))
    columns = {
        "input": np.repeat(np.array(texts, object), models),
        "model": np.tile([f"model-{number:02}" for number in range(models)], size),
        "score": score.ravel().astype(float),
        "cost": (cost * rng.lognormal(0, 0.3, cost.shape)).ravel(),
    }
    return pd.DataFrame(columns)
