"""The default router beside KNN at K=100, on experiments that are bent to be awkward.

    python -m benchmarks.hard_cases [RESULTS ...]

Each figure is the lift in points on 1,000 unseen inputs, averaged over experiments and draws.
"""

import sys
from dataclasses import replace

import numpy as np

import routerlab as rl
from benchmarks.public import experiments, sample
from routerlab.evaluation.evaluator import Evaluator, weight_grid
from routerlab.evaluation.lift import lift
from routerlab.routers.base import fitted_state

DRAWS, TRAINING, UNSEEN = 6, 300, 1000


def near_equal(whole: rl.Experiment, rng: np.random.Generator) -> rl.Experiment:
    """Twenty models, each of which answers as one of the two best does, picked at random."""
    best = np.argsort(whole.score.mean(axis=0))[-2:]
    score = np.take_along_axis(whole.score, rng.choice(best, (len(whole), 20)), axis=1)
    cost = whole.cost[:, best[1:]] * np.linspace(1, 2, 20)
    return replace(whole, models=tuple(map(str, range(20))), score=score, cost=cost)


def judged(whole: rl.Experiment, rng: np.random.Generator) -> rl.Experiment:
    noise = rng.normal(0, 0.1, whole.score.shape)
    return replace(whole, score=np.clip(0.45 + 0.4 * whole.score + noise, 0, 1))


def heavy_tailed(whole: rl.Experiment, rng: np.random.Generator) -> rl.Experiment:
    return replace(whole, cost=whole.cost * rng.lognormal(0, 1.5, whole.cost.shape))


def shuffled(whole: rl.Experiment, rng: np.random.Generator) -> rl.Experiment:
    order = rng.permutation(len(whole))
    return replace(whole, score=whole.score[order], cost=whole.cost[order])


CASES = {
    "As they are": (lambda whole, rng: whole, TRAINING),
    "50 inputs": (lambda whole, rng: whole, 50),
    "20 near-equal models": (near_equal, TRAINING),
    "Continuous, noisy scores": (judged, TRAINING),
    "Heavy-tailed costs": (heavy_tailed, TRAINING),
    "Nothing to learn": (shuffled, TRAINING),
}


def lifts(experiment: rl.Experiment, size: int, rng: np.random.Generator) -> list[float]:
    order = rng.permutation(len(experiment))
    training, evaluator = experiment.take(order[:size]), Evaluator(experiment.take(order[-UNSEEN:]))
    found = []
    for router in (rl.BlendRouter(), rl.KNNRouter(k=min(100, size // 3))):
        forecast = fitted_state(router.fit(training)).forecast(evaluator.experiment.texts)
        choices = np.array([forecast.choose(weight) for weight in weight_grid(training)])
        found.append(100 * lift(evaluator.means(choices), evaluator.mix))
    return found


def main() -> None:
    pools = [sample(whole, 2000) for whole in experiments(sys.argv[1:]).values()]
    rng = np.random.default_rng(0)
    print("| Case | blend | knn |\n|---|---|---|")
    for name, (bend, size) in CASES.items():
        runs = [lifts(bend(pool, rng), size, rng) for pool in pools for _ in range(DRAWS)]
        print("| {} | {:+z.2f} | {:+z.2f} |".format(name, *np.mean(runs, axis=0)), flush=True)


if __name__ == "__main__":
    main()
