"""`rl.compare` on large experiments with nothing cached, and what its approximations cost.

python -m benchmarks.scale [RESULTS] [--sizes 10000 100000]
"""

import argparse
import multiprocessing
import os
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from unittest import mock

import numpy as np

import routerlab as rl
from benchmarks.public import experiments, grown
from routerlab.evaluation.evaluator import Evaluator, weight_grid
from routerlab.evaluation.lift import lift
from routerlab.routers.base import fitted_state


def timed(file: Path) -> str:
    os.environ["ROUTERLAB_CACHE"] = str(file.with_suffix(".cache"))
    started = time.perf_counter()
    experiment = rl.load_experiment(file)
    loaded = time.perf_counter()
    study = rl.compare(experiment)
    str(study.verdict)
    compared = time.perf_counter()
    export = Path(study.export(file.with_suffix("")))
    megabytes = sum(part.stat().st_size for part in export.rglob("*")) / 1e6
    gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    return (
        f"| {len(experiment):,} x {len(experiment.models)} | {loaded - started:.1f} s "
        f"| {compared - loaded:.0f} s | {gigabytes:.1f} GB | {megabytes:.0f} MB "
        f"| {len(study.chart().to_json(indent=None)) / 1e6:.2f} MB |"
    )


def approximations(whole: rl.Experiment, training: int = 6000) -> None:
    """Each shortcut is forced on, or off, at a size where the exact method can still be run."""
    order = np.random.default_rng(0).permutation(len(whole))
    seen, evaluator = whole.take(order[:training]), Evaluator(whole.take(order[training:]))
    print(f"\n| Trained on {training:,} | blend's lift | knn's lift |\n|---|---|---|")
    for name, exact_up_to, remembered in [
        ("Exact", training, training),
        ("Most used features only", 0, training),
        ("And a tenth of the inputs as neighbours", 0, training // 10),
    ]:
        lifts = []
        with (
            mock.patch("routerlab.routers.shared.ridge.MAX_EXACT_INPUTS", exact_up_to),
            mock.patch("routerlab.routers.shared.neighbours.MAX_INDEXED", remembered),
        ):
            for router in (rl.BlendRouter(), rl.KNNRouter()):
                forecast = fitted_state(router.fit(seen)).forecast(evaluator.experiment.texts)
                choices = np.array([forecast.choose(weight) for weight in weight_grid(seen)])
                lifts.append(100 * lift(evaluator.means(choices), evaluator.mix))
        print("| {} | {:+.2f} | {:+.2f} |".format(name, *lifts), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", nargs="*")
    parser.add_argument("--sizes", type=int, nargs="*", default=[10_000, 100_000])
    arguments = parser.parse_args()
    whole = next(iter(experiments(arguments.results).values()))
    print(
        "| Inputs x models | Load | Compare | Peak memory | Export | Chart |\n" + "|---" * 6 + "|"
    )
    for size in arguments.sizes:
        fresh = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        with tempfile.TemporaryDirectory() as scratch, fresh:
            fresh.submit(
                int
            ).result()  # started now, as a process inherits its parent's peak memory
            grown(whole, size).to_parquet(file := Path(scratch, "results.parquet"))
            print(fresh.submit(timed, file).result(), flush=True)
    approximations(whole)


if __name__ == "__main__":
    main()
