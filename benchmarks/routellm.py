"""RouteLLM's two measures for our routers, beside the best figures that it published.

    python -m benchmarks.routellm [routellm-mmlu.parquet routellm-gsm8k.parquet]

Inputs go to the strong model in the order of their predicted gain, each predicted in five folds by
a router that has not seen it. APGR is the share of the gap between the two models that is
recovered, averaged over every share of strong calls; routing at random gets 0.5.
"""

import sys

import numpy as np

import routerlab as rl
from benchmarks.public import experiments

PUBLISHED = {"routellm-mmlu": (0.603, 0.354), "routellm-gsm8k": (0.622, 0.336)}  # arXiv 2406.18665
CAVEAT = (
    "RouteLLM's routers were trained mostly on other data, and ours on the benchmark's other "
    "folds, which is an easier setting. Its figures were not measured here."
)


def measures(
    router: rl.BlendRouter | rl.KNNRouter, experiment: rl.Experiment
) -> tuple[float, float]:
    fold = np.random.default_rng(0).permutation(len(experiment))[experiment.groups] % 5
    predicted = np.empty(len(experiment))
    for held in range(5):
        router.fit(experiment.take(np.flatnonzero(fold != held)))
        weak, strong = router.estimate(experiment.texts[fold == held]).score.T
        predicted[fold == held] = strong - weak
    gains = (experiment.score[:, 1] - experiment.score[:, 0])[np.argsort(-predicted, kind="stable")]
    recovered = gains.cumsum() / gains.sum()
    return recovered.mean(), (np.argmax(recovered >= 0.5) + 1) / len(experiment)


def main() -> None:
    print("| Benchmark | Router | APGR | Strong calls for half the gap |\n|---|---|---|---|")
    for name, experiment in experiments(sys.argv[1:]).items():
        rows = {
            "blend": measures(rl.BlendRouter(), experiment),
            "knn, K=100": measures(rl.KNNRouter(k=100), experiment),
            "RouteLLM's best, as published": PUBLISHED[name],
        }
        for router, (apgr, calls) in rows.items():
            print(f"| {name} | {router} | {apgr:.3f} | {calls:.1%} |", flush=True)
    print(f"\n{CAVEAT}")


if __name__ == "__main__":
    main()
