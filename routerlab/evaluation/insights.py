"""Why a working point scores as it does. Every table is of held-out choices."""

import numpy as np
import pandas as pd

from routerlab.evaluation.candidate import RouterSetting
from routerlab.evaluation.comparison import Comparison
from routerlab.evaluation.folds import HeldOutForecast
from routerlab.evaluation.selection import Point
from routerlab.experiment import Experiment
from routerlab.progress import progress

NEAREST_SHOWN = 5
TRAINING_SHARES = (1 / 8, 1 / 4, 1 / 2, 1)


def outcomes_by_input(comparison: Comparison, point: Point) -> pd.DataFrame:
    """Return for each input where it went, and what that and the best fixed model got."""
    experiment, best = comparison.experiment, comparison.evaluator.best_model
    choices = comparison.choices(point)[0]
    routed = comparison.evaluator.outcomes(choices)
    columns = {
        "input": experiment.texts,
        "model": np.array(experiment.models, object)[choices],
        "score": routed.score,
        "cost": routed.cost,
        "fixed_score": experiment.score[:, best],
        "fixed_cost": experiment.cost[:, best],
    }
    return pd.DataFrame(columns, index=pd.Index(experiment.ids, name="id"))


def losses(comparison: Comparison, point: Point) -> pd.DataFrame:
    """Return the inputs on which the best fixed model scored more, the worst loss first."""
    table = outcomes_by_input(comparison, point)
    table["lost"] = table["fixed_score"] - table["score"]
    table["saved"] = table["fixed_cost"] - table["cost"]
    return table[table["lost"] > 0].sort_values(["lost", "saved"], ascending=[False, True])


def breakdown(comparison: Comparison, point: Point, label: "pd.Series[str]") -> pd.DataFrame:
    """Return mean results, and the most used model, for each value of one of `label_columns`."""
    kinds = outcomes_by_input(comparison, point).groupby(label)
    table = kinds[["score", "fixed_score", "cost", "fixed_cost"]].mean()
    shares = kinds["model"].value_counts(normalize=True).unstack()
    table = table.assign(inputs=kinds.size(), model=shares.idxmax(axis=1), share=shares.max(axis=1))
    return table.sort_values("inputs", ascending=False, kind="stable")


def nearest_inputs(
    experiment: Experiment, neighbours: tuple[tuple[int, float], ...]
) -> list[tuple[str, float, list[float]]]:
    """Return the text, similarity and models' scores of a decision's nearest training inputs."""
    return [
        (experiment.texts[row], similarity, experiment.score[row].tolist())
        for row, similarity in neighbours[:NEAREST_SHOWN]
    ]


def standings(comparison: Comparison) -> pd.DataFrame:
    """Return the lift of each router at its default K."""
    settings = [point.setting for point in comparison.default_points.values()]
    rows = [(*setting, *comparison.lift(comparison.held_out[setting])) for setting in settings]
    table = pd.DataFrame(rows, columns=["router", "k", "lift", "lift_low", "lift_high"])
    return table.astype({"k": "Int64"})


def learning_curve(comparison: Comparison, setting: RouterSetting) -> pd.DataFrame:
    """Return lift with its interval, as the router is given more of the inputs to learn from."""
    candidate = comparison.candidates[setting.name]
    groups = comparison.experiment.groups
    rank = np.random.default_rng(0).permutation(groups.max() + 1)[groups]
    rows = []
    for share in progress(TRAINING_SHARES, "Learning curve", len(TRAINING_SHARES)):
        parts, sizes = [], []
        for fold in candidate.folds:
            training = candidate.training_rows([fold])
            training = training[rank[training] <= np.quantile(rank[training], share)]
            predictor = candidate.fit_on(training, setting.k)
            parts.append(candidate.forecast_fold(predictor, fold))
            sizes.append(len(training))
        rows.append((round(np.mean(sizes)), *comparison.lift(HeldOutForecast(parts))))
    return pd.DataFrame(rows, columns=["inputs", "lift", "lift_low", "lift_high"])
