"""What `adaptive=True` saves, and what it costs in lift, on pools of models. Prints Markdown.

python -m benchmarks.adaptive RESULTS ... [--inputs 2000] [--folds 3] [--pools whole subset]

The results must be complete. The race is run on each fold's training inputs, and one router is
fitted on the results that it would have paid for and one on all. Both are then measured on the
complete held-out results. A column `task` gives the kinds of request.
"""

import argparse
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

import routerlab as rl
from routerlab.collecting.adaptive import Race
from routerlab.experiment.rows.column_names import DROPPED
from routerlab.routers.base import fitted_state

WEIGHTS = np.r_[0, np.geomspace(1e-3, 1e3, 49)]
SUBSET_SIZE = 10


def subset(rows: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """Keep ten of the models."""
    return rows[rows["model"].isin(rng.permutation(sorted(set(rows["model"])))[:SUBSET_SIZE])]


def repriced(rows: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """Make each model up to three times cheaper or dearer."""
    factors = {model: 3 ** rng.uniform(-1, 1) for model in sorted(set(rows["model"]))}
    return rows.assign(cost=rows["cost"] * rows["model"].map(factors))


def specialist(rows: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """Add a model that is the weakest but at the hardest task, where it beats the best."""
    means = rows.groupby("model")["score"].mean()
    weak, best = (rows[rows["model"] == m].set_index("id") for m in means.agg(["idxmin", "idxmax"]))
    is_own_task = best["task"] == best.groupby("task")["score"].mean().idxmin()
    improved = best["score"].mask(rng.random(len(best)) < 0.25, 1)
    added = best.assign(
        model="specialist", score=improved.where(is_own_task, weak["score"]), cost=best["cost"] / 3
    )
    return pd.concat([rows, added.reset_index()])


POOLS: dict[str, Callable[[pd.DataFrame, np.random.Generator], pd.DataFrame]] = {
    "whole": lambda rows, _: rows,
    "subset": subset,
    "repriced": repriced,
    "specialist": specialist,
}


def paid_for(inputs: pd.DataFrame, score: pd.DataFrame, cost: pd.DataFrame) -> pd.DataFrame:
    """Return which results an adaptive run over these inputs, in this order, would collect."""
    race = Race(inputs, list(score.columns))
    race.score, race.cost = score.to_numpy(float), cost.to_numpy(float)
    for checkpoint in race.checkpoints:
        race.drop_losers(checkpoint)
    counts = [race.dropped.get(model, len(inputs)) for model in score.columns]
    return pd.DataFrame(np.arange(len(inputs))[:, None] < counts, score.index, score.columns)


def choices(train: pd.DataFrame, texts: list[str], models: pd.Index) -> np.ndarray:
    """Return the model that a router fitted on these rows picks, shaped (weights, texts)."""
    router = rl.BlendRouter().fit(rl.load_experiment(train))
    forecast = fitted_state(router).forecast(texts)
    return models.get_indexer(pd.Index(forecast.policy.models))[
        [forecast.choose(w) for w in WEIGHTS]
    ]


def lift(chosen: np.ndarray, score: np.ndarray, cost: np.ndarray) -> float:
    """Return the points gained over the best mix of fixed models, averaged over all budgets."""
    inputs, fixed_cost, fixed_score = np.arange(len(score)), cost.mean(0), score.mean(0)
    spent, got = cost[inputs, chosen].mean(1), score[inputs, chosen].mean(1)
    if spent.min() > fixed_cost.min():
        spent, got = np.r_[spent, fixed_cost.min()], np.r_[got, fixed_score[fixed_cost.argmin()]]
    budgets = np.linspace(fixed_cost.min(), fixed_cost[fixed_score.argmax()], 400)
    mixes = [
        np.interp(budgets, fixed_cost[pair], fixed_score[pair], left=-np.inf)
        for pair in np.argwhere(fixed_cost[:, None] <= fixed_cost)
    ]
    order = np.argsort(spent, kind="stable")
    return 100 * float((np.interp(budgets, spent[order], got[order]) - np.max(mixes, 0)).mean())


def measure(rows: pd.DataFrame, size: int, folds: int) -> tuple[float, float, float]:
    """Return the share of the full grid's cost that is spent, the full lift, and the adaptive."""
    inputs = rows.drop_duplicates("id").set_index("id", drop=False).filter(["id", "input", "task"])
    inputs = inputs.sample(frac=1, random_state=0)[: size * folds // (folds - 1)]
    score, cost = (
        rows.pivot(index="id", columns="model", values=name).loc[inputs.index]
        for name in ("score", "cost")
    )
    fold = pd.factorize(inputs["input"])[0] % folds
    chosen, shares = np.zeros((2, len(WEIGHTS), len(inputs)), int), []
    for held_out in range(folds):
        seen = fold != held_out
        is_paid = paid_for(inputs[seen], score[seen], cost[seen])
        shares.append(cost[seen][is_paid].sum().sum() / cost[seen].sum().sum())
        full = rows[rows["id"].isin(is_paid.index)][["id", "input", "model", "score", "cost"]]
        adaptive = full[is_paid.stack().loc[pd.MultiIndex.from_frame(full[["id", "model"]])].array]
        dropped_after = is_paid.sum().mask(is_paid.all())
        adaptive = adaptive.assign(**{DROPPED: adaptive["model"].map(dropped_after)})
        for own, train in zip(chosen, (full, adaptive), strict=True):
            own[:, ~seen] = choices(train, inputs["input"][~seen].tolist(), score.columns)
    full_lift, adaptive_lift = (lift(own, score.to_numpy(), cost.to_numpy()) for own in chosen)
    return float(np.mean(shares)), full_lift, adaptive_lift


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", nargs="+")
    parser.add_argument("--inputs", type=int, default=2000, help="to train on, at most")
    parser.add_argument("--folds", type=int, default=3)
    parser.add_argument("--pools", nargs="+", choices=POOLS, default=list(POOLS))
    arguments = parser.parse_args()
    print("| Pool | Models | Spend | Lift, all results | Lift, adaptive |\n" + "|---" * 5 + "|")
    figures = []
    for file in arguments.results:
        whole = rl.load_experiment(file).to_frame()
        for name in arguments.pools:
            rows = POOLS[name](whole, np.random.default_rng(0))
            figures.append(measure(rows, arguments.inputs, arguments.folds))
            cells = "{:.0%} | {:+.2f} | {:+.2f}".format(*figures[-1])
            print(
                f"| {Path(file).stem}, {name} | {len(set(rows['model']))} | {cells} |", flush=True
            )
    print("| Mean | | {:.0%} | {:+.2f} | {:+.2f} |".format(*np.mean(figures, axis=0)))


if __name__ == "__main__":
    main()
