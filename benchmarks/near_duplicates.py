"""The verdict's lift with and without holding near-duplicates out together. Prints Markdown.

python -m benchmarks.near_duplicates [RESULTS ...]
"""

import argparse
from collections.abc import Iterator
from itertools import chain
from unittest.mock import patch

import numpy as np

import routerlab as rl
from benchmarks.public import experiments, sample
from tests.evaluation.retries import PARAPHRASES, RETRIES, retried, thanks
from tests.samples import table


def coin_flips(texts: list[str]) -> rl.Experiment:
    """Return random results, with the second half of the texts repeating those of the first."""
    score = np.random.default_rng(0).random((len(texts) // 2, 2)) < 0.5
    return rl.load_experiment(table(texts, np.tile(score, (2, 1)), [1, 10]))


def with_a_fifth_retried(experiment: rl.Experiment) -> rl.Experiment:
    again = sample(experiment, len(experiment) // 5)
    texts = [*experiment.texts, *retried(again.texts, thanks)[len(again) :]]
    score, cost = (
        np.vstack([experiment.score, again.score]),
        np.vstack([experiment.cost, again.cost]),
    )
    return rl.load_experiment(table(texts, score, cost))


def cases(files: list[str]) -> Iterator[tuple[str, rl.Experiment]]:
    public = {name: sample(whole, 2000) for name, whole in experiments(files).items()}
    name, last = list(public.items())[-1]
    for source, texts in (name, sample(last, 200).texts), ("example", rl.load_example().texts[::3]):
        for retry in RETRIES:
            yield f"Coin flips on {source}, {retry.__name__}", coin_flips(retried(texts, retry))
    yield "Coin flips, paraphrases", coin_flips(list(chain(*zip(*PARAPHRASES, strict=True))))
    yield f"{name}, a fifth retried", with_a_fifth_retried(last)
    yield "example", rl.load_example()
    yield from public.items()


def lift(study: rl.Study) -> str:
    return "{:+z.1f} ({:+z.1f} to {:+z.1f})".format(*100 * np.array(study.verdict.lift))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", nargs="*")
    print("| Case | Inputs | In sets | Largest set | Lift, apart | Lift, together |")
    print("|---" * 6 + "|")
    for name, experiment in cases(parser.parse_args().results):
        grouping = "routerlab.evaluation.comparison.group_near_duplicates"
        with patch(grouping, return_value=(experiment, ())):
            apart = rl.compare(experiment)
        together = rl.compare(experiment)
        sizes = np.bincount(together.experiment.groups)
        counts = f"{len(experiment):,} | {sizes[sizes > 1].sum():,} | {sizes.max()}"
        print(f"| {name} | {counts} | {lift(apart)} | {lift(together)} |", flush=True)


if __name__ == "__main__":
    main()
