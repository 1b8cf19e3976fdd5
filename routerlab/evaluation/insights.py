"""Why a working point scores as it does. Every table is of held-out choices."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from routerlab.arrays import Floats, Indices
from routerlab.evaluation.bootstrap import Interval
from routerlab.evaluation.candidate import RouterSetting
from routerlab.evaluation.columns import chosen_cells, result_grid
from routerlab.evaluation.comparison import Comparison
from routerlab.evaluation.evaluator import Evaluator
from routerlab.evaluation.figures import Figures, measure_figures
from routerlab.evaluation.folds import HeldOutForecast
from routerlab.evaluation.selection import Point
from routerlab.progress import progress

NEAREST_SHOWN = 5
TRAINING_SHARES = (1 / 8, 1 / 4, 1 / 2, 1)


class NearInput(NamedTuple):
    """A training input that is like a prompt."""

    text: str
    similarity: float
    scores: dict[str, float]  # of the models that were measured on it


def measured_scores(evaluator: Evaluator) -> Floats:
    """Return the real scores, on the evaluator's scale, with NaN for each hole."""
    experiment = evaluator.experiment
    return np.where(experiment.measured, evaluator.top_score * experiment.score, np.nan)


def outcomes_by_input(evaluator: Evaluator, choices: Indices) -> pd.DataFrame:
    """Return each input's chosen model and what it really got, which is NaN for a hole."""
    experiment = evaluator.experiment
    columns = {
        "input": experiment.texts,
        "model": np.array(experiment.models, object)[choices],
        "score": chosen_cells(measured_scores(evaluator), choices),
        "cost": chosen_cells(np.where(experiment.measured, experiment.cost, np.nan), choices),
        "reply": chosen_cells(result_grid(experiment, "reply"), choices),
    }
    return pd.DataFrame(columns, index=pd.Index(experiment.ids, name="id"))


def against_current(evaluator: Evaluator, choices: Indices, current: int) -> pd.DataFrame:
    """Return the inputs that leave the model in use and have both results, the worst loss first."""
    chosen = outcomes_by_input(evaluator, choices)
    today = outcomes_by_input(evaluator, np.full_like(choices, current))
    table = chosen.join(today[["score", "cost", "reply"]].add_prefix("current_"))
    table["difference"] = table["score"] - table["current_score"]
    table["saved"] = table["current_cost"] - table["cost"]
    compared: pd.DataFrame = table[choices != current].dropna(subset="difference")
    return compared.sort_values(["difference", "saved"])


def nearest_inputs(
    evaluator: Evaluator, neighbours: tuple[tuple[int, float], ...]
) -> list[NearInput]:
    """Return the first few of a decision's nearest training inputs."""
    experiment, scores = evaluator.experiment, measured_scores(evaluator)
    nearest = []
    for row, similarity in neighbours[:NEAREST_SHOWN]:
        by_model = pd.Series(scores[row], experiment.models).dropna()
        nearest.append(NearInput(experiment.texts[row], similarity, dict(by_model)))
    return nearest


def figures_by_model(evaluator: Evaluator, point: Point, at_point: Figures) -> dict[str, Figures]:
    """Return the figures of each model alone, against the same model as those at a point.

    A point that is one model keeps its own figures, which the user's ratings may have corrected.
    """
    models, inputs = evaluator.experiment.models, len(evaluator.experiment)
    current = models.index(at_point.current.model)
    alone = {
        name: measure_figures(evaluator, np.full((1, inputs), index), current)
        for index, name in enumerate(models)
    }
    return alone | ({point.only_model: at_point} if point.only_model else {})


def model_table(
    evaluator: Evaluator, point: Point, at_point: Figures, monthly_requests: float | None
) -> pd.DataFrame:
    """Return a row for each model, the cheapest first. `Study.model_table` explains the columns."""
    rows = {}
    for name, figures in figures_by_model(evaluator, point, at_point).items():
        row = interval_columns("score", figures.score)
        row |= interval_columns("difference", figures.current.score)
        if figures.judged:
            row |= figures.judged._asdict()
        row |= interval_columns("cost", figures.cost)
        if monthly_requests is not None:
            row["monthly_cost"] = monthly_requests * figures.cost.value
        if "latency" in evaluator.experiment.rows:
            row["latency"], row["latency_p95"] = figures.latency or (np.nan, np.nan)
        rows[name] = row | {"share": at_point.shares[name]}
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("model")


def interval_columns(name: str, interval: Interval) -> dict[str, float]:
    """Return an interval as three cells of a table's row."""
    return {name: interval.value, f"{name}_low": interval.low, f"{name}_high": interval.high}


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
