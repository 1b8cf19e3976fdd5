"""Does the verdict hold? False alarms on shuffled results, and coverage of the 95% intervals.

    python -m benchmarks.calibration [RESULTS ...] [--trials N]

Each trial draws inputs and models from one of the experiments. The truth that an interval should
cover is the fitted router's score and cost on up to 8,000 inputs that were not drawn.
"""

import argparse
from dataclasses import replace

import numpy as np
import pandas as pd

import routerlab as rl
from benchmarks.public import experiments, sample
from routerlab.routers.base import fitted_state

SIZES = (30, 100, 300, 1000)
POOL = 9000


def some_models(whole: rl.Experiment, rng: np.random.Generator) -> rl.Experiment:
    count = rng.choice([2, rng.integers(2, len(whole.models) + 1), len(whole.models)])
    kept = np.sort(rng.permutation(len(whole.models))[:count])
    models = tuple(whole.models[position] for position in kept)
    return replace(whole, models=models, score=whole.score[:, kept], cost=whole.cost[:, kept])


def false_alarm(pool: rl.Experiment, size: int, rng: np.random.Generator) -> bool:
    drawn, order = sample(pool, size, int(rng.integers(2**32))), rng.permutation(size)
    shuffled = replace(drawn, score=drawn.score[order], cost=drawn.cost[order])
    return rl.compare(shuffled).verdict.routing_helps


def coverage(pool: rl.Experiment, size: int, rng: np.random.Generator, read: dict) -> dict:
    order = rng.permutation(len(pool))
    drawn, new = np.sort(order[:size]), order[size:]
    new = new[~np.isin(pool.groups[new], pool.groups[drawn])]
    study = rl.compare(pool.take(drawn))
    row = study.curve.drop_duplicates(["router", "k", "cost"]).query("router == 'blend'")
    row = row.sample(random_state=rng).iloc[0]
    figures = study.verdict.figures
    claims = {
        "chosen": (study.router(), figures.score, figures.cost),
        "curve": (
            study.router("blend", cost_weight=row["cost_weight"]),
            row[["score", "score_low", "score_high"]],
            row[["cost", "cost_low", "cost_high"]],
        ),
    }
    found = {}
    for name, (router, *intervals) in claims.items():
        # Reading the whole pool once, and not through `predict`, saves most of the time.
        state = fitted_state(router)
        if (key := (id(pool.texts), type(router), state.text)) not in read:
            read[key] = state.extract_features(pool.texts)
        choices = state.predictor.forecast(read[key][new]).choose(router.cost_weight)
        for what, (value, low, high) in zip(("score", "cost"), intervals, strict=True):
            truth = getattr(pool, what)[new, choices].mean()
            found[f"{name} {what}"] = 100 * (low <= truth <= high)
            if what == "score":
                found[f"{name} bias"] = 100 * (value - truth)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", nargs="*")
    parser.add_argument("--trials", type=int, default=200)
    arguments = parser.parse_args()
    pools = [sample(whole, POOL) for whole in experiments(arguments.results).values()]
    rng, read = np.random.default_rng(0), {}
    for size in SIZES:
        # The truth must be several times surer than the interval that it judges.
        large = [pool for pool in pools if len(pool) >= 8 * size]
        trials = [
            {"false alarms": 100 * false_alarm(some_models(pools[i % len(pools)], rng), size, rng)}
            | coverage(some_models(large[i % len(large)], rng), size, rng, read)
            for i in range(arguments.trials)
        ]
        print(f"{size} inputs:", pd.DataFrame(trials).mean().round(1).to_dict(), flush=True)


if __name__ == "__main__":
    main()
