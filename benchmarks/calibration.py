"""Does the verdict hold? False alarms on shuffled results, and coverage of the 95% intervals.

    python -m benchmarks.calibration [RESULTS ...] [--trials N] [--sizes N ...] [--holes [KIND ...]]

Each trial draws inputs and models from one of the experiments. The truth that an interval should
cover is the fitted router's score and cost on up to 8,000 inputs that were not drawn. With
`--holes`, results are taken away before the study sees them, and the truth still has them all.
"""

import argparse
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd

import routerlab as rl
from benchmarks.holes import KINDS, with_holes
from benchmarks.public import experiments, sample
from routerlab.routers.base import fitted_state

SIZES = (30, 100, 300, 1000)
POOL = 9000


def some_models(whole: rl.Experiment, rng: np.random.Generator) -> rl.Experiment:
    count = rng.choice([2, rng.integers(2, len(whole.models) + 1), len(whole.models)])
    kept = np.sort(rng.permutation(len(whole.models))[:count])
    models = tuple(whole.models[position] for position in kept)
    return replace(whole, models=models, score=whole.score[:, kept], cost=whole.cost[:, kept])


def study_of(drawn: rl.Experiment, holes: str | None, rng: np.random.Generator) -> rl.Study:
    return rl.compare(with_holes(drawn, holes, rng) if holes else drawn)


def false_alarm(
    pool: rl.Experiment, size: int, holes: str | None, rng: np.random.Generator
) -> bool:
    drawn, order = sample(pool, size, int(rng.integers(2**32))), rng.permutation(size)
    shuffled = replace(drawn, score=drawn.score[order], cost=drawn.cost[order])
    return study_of(shuffled, holes, rng).verdict.routing_helps


def coverage(
    pool: rl.Experiment, size: int, holes: str | None, rng: np.random.Generator, read: dict
) -> dict:
    order = rng.permutation(len(pool))
    drawn, new = np.sort(order[:size]), order[size:]
    new = new[~np.isin(pool.groups[new], pool.groups[drawn])]
    study = study_of(pool.take(drawn), holes, rng)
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
        choices = pd.Index(pool.models).get_indexer(state.predictor.policy.models)[choices]
        for what, (value, low, high) in zip(("score", "cost"), intervals, strict=True):
            truth = getattr(pool, what)[new, choices].mean()
            found[f"{name} {what}"] = 100 * (low <= truth <= high)
            if what == "score":
                found[f"{name} bias"] = 100 * (value - truth)
                found[f"{name} width"] = 100 * (high - low)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", nargs="*")
    parser.add_argument("--trials", type=int, default=200)
    parser.add_argument("--sizes", type=int, nargs="+", default=SIZES)
    parser.add_argument("--holes", nargs="*", choices=KINDS, help="all kinds, if none is named")
    arguments = parser.parse_args()
    kinds = [None] if arguments.holes is None else arguments.holes or KINDS
    pools = [sample(whole, POOL) for whole in experiments(arguments.results).values()]
    read = {}
    for size, holes in product(arguments.sizes, kinds):
        # The truth must be several times surer than the interval that it judges.
        large = [pool for pool in pools if len(pool) >= 8 * size]
        rng, trials = np.random.default_rng(0), []
        for trial in range(arguments.trials):
            alarm = false_alarm(some_models(pools[trial % len(pools)], rng), size, holes, rng)
            found = coverage(some_models(large[trial % len(large)], rng), size, holes, rng, read)
            trials.append({"false alarms": 100 * alarm} | found)
        means = pd.DataFrame(trials).mean().round(1).to_dict()
        print(f"{size} inputs, {holes or 'complete'}:", means, flush=True)


if __name__ == "__main__":
    main()
