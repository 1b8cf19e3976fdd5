"""Does the advice keep its own tolerance on new inputs?

    python -m benchmarks.advice [RESULTS ...] [--trials N]

Each trial draws inputs and models from one of the experiments, and asks for advice in several
situations. The truth is what the recommended point loses against the model in use, on the inputs
that were not drawn. "At the edge" sets the tolerance just under one cheaper model's true loss,
which is where a wrong switch is likeliest.
"""

import argparse

import numpy as np
import pandas as pd

import routerlab as rl
from benchmarks.public import experiments, sample
from routerlab.evaluation.advice.situation import Situation
from routerlab.evaluation.columns import input_labels
from routerlab.routers.base import fitted_state

SIZES = (100, 300, 1000)
POOL = 9000
MAX_PROTECTED = 5  # with more segments, the truth for each would rest on too few inputs


def situations(pool: rl.Experiment, rng: np.random.Generator) -> dict[str, Situation]:
    """Return situations in which the model in use is one of the better half."""
    score, cost = pool.score.mean(axis=0), pool.cost.mean(axis=0)
    current = rng.choice(np.argsort(-score)[: max(1, len(score) // 2)])
    name = pool.models[current]
    found = {
        "2 points": Situation(name),
        "5 points": Situation(name, tolerance=0.05),
        "two models": Situation(name, max_models=2),
    }
    losses = (score[current] - score)[(cost < cost[current]) & (score < score[current] - 0.005)]
    if len(losses):
        found["at the edge"] = Situation(name, tolerance=float(losses.min()) - 0.001)
    if "task" in pool.rows and 1 < pool.rows["task"].nunique() <= MAX_PROTECTED:
        found["every task"] = Situation(name, tolerance=0.05, protect="task")
    return found


def trial(whole: rl.Experiment, size: int, rng: np.random.Generator, read: dict) -> list[dict]:
    """Return a row for each situation: the action, and how the recommended point really does."""
    count = rng.integers(2, len(whole.models) + 1)
    kept = rng.permutation(whole.models)[:count]
    rows = whole.to_frame()
    pool = rl.load_experiment(rows[rows["model"].isin(kept)])
    order = rng.permutation(len(pool))
    drawn, new = np.sort(order[:size]), order[size:]
    new = new[~np.isin(pool.groups[new], pool.groups[drawn])]
    study = rl.compare(pool.take(drawn), {"blend": rl.BlendRouter()})

    found = []
    for name, situation in situations(pool, rng).items():
        study._working.change_situation(situation)
        verdict, router = study.verdict, study.router()
        # Reading the whole pool once, and not through `predict`, saves most of the time.
        state = fitted_state(router)
        if (key := (id(whole), state.text)) not in read:
            read[key] = state.extract_features(pool.texts)
        choices = state.predictor.forecast(read[key][new]).choose(router.cost_weight)
        current = pool.models.index(situation.current)
        change = pd.Series(pool.score[new, choices] - pool.score[new, current])
        worst = change.mean()
        if situation.protect:
            worst = change.groupby(input_labels(pool, "task").to_numpy()[new]).mean().min()
        extra = (pool.cost[new, choices] - pool.cost[new, current]).mean()
        promised = verdict.figures.current
        found.append(
            {
                "inputs": size,
                "situation": name,
                "action": verdict.action,
                "breaks": worst < -situation.tolerance,
                "saving": -extra / pool.cost[new, current].mean(),
                "is_change": bool((choices != current).any()),
                "score held": promised.score.low <= change.mean() <= promised.score.high,
                "saving held": promised.cost.low <= extra <= promised.cost.high,
            }
        )
    return found


def summary(rows: pd.DataFrame) -> pd.Series:
    advised = rows[rows["action"].isin(["switch", "route"])]
    guessed = rows[(rows["action"] == "unsure") & rows["is_change"]]
    return pd.Series(
        {
            "verdicts": len(rows),
            "switch or route": len(advised),
            "of those, broke it": advised["breaks"].sum(),
            "guessed a change": len(guessed),
            "of these, broke it": guessed["breaks"].sum(),
            "mean saving %": round(100 * rows["saving"].mean()),
        }
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", nargs="*")
    parser.add_argument("--trials", type=int, default=60)
    arguments = parser.parse_args()
    pools = [sample(whole, POOL) for whole in experiments(arguments.results).values()]
    rng, read, rows = np.random.default_rng(0), {}, []
    for size in SIZES:
        large = [pool for pool in pools if len(pool) >= 2.5 * size]
        for number in range(arguments.trials):
            rows += trial(large[number % len(large)], size, rng, read)
    table = pd.DataFrame(rows)
    for column in ("inputs", "situation"):
        print(table.groupby(column).apply(summary).to_string(), end="\n\n")
    held = table.loc[table["is_change"], ["score held", "saving held"]].mean()
    print("Where the point is a change, its 95% intervals held the truth in:", held.to_dict())


if __name__ == "__main__":
    main()
