"""Every router's lift, with its interval, on a sample of each experiment. Prints Markdown.

python -m benchmarks.lift [RESULTS ...] [--inputs 2000] [--kev CHECKPOINT]
"""

import argparse

import routerlab as rl
from benchmarks.public import experiments, sample


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", nargs="*")
    parser.add_argument("--inputs", type=int, default=2000)
    parser.add_argument("--kev", metavar="CHECKPOINT")
    parser.add_argument("--precision", default="auto")
    arguments = parser.parse_args()
    routers = {"blend": rl.BlendRouter(), "knn": rl.KNNRouter(), "vote": rl.KNNRouter(rule="vote")}
    if arguments.kev:
        routers[f"kev ({arguments.kev})"] = rl.KevRouter(
            rl.Kev.load(arguments.kev, arguments.precision)
        )
    print("| Experiment | Inputs x models |", " | ".join(routers), "| Routing helps |")
    print("|---" * (len(routers) + 3) + "|")
    for name, whole in experiments(arguments.results).items():
        study = rl.compare(sample(whole, arguments.inputs), routers)
        lifts = 100 * study.standings[["lift", "lift_low", "lift_high"]].to_numpy()
        cells = " | ".join("{:+z.1f} ({:+z.1f} to {:+z.1f})".format(*row) for row in lifts)
        size = f"{len(study.experiment):,} x {len(whole.models)}"
        print(f"| {name} | {size} | {cells} | {study.verdict.routing_helps} |", flush=True)


if __name__ == "__main__":
    main()
