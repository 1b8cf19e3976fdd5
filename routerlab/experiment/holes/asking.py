"""Working out why each hole is there: a lost result, the luck of a draw, or the kind of input."""

from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from routerlab.arrays import Flags, Floats, Indices, Texts
from routerlab.experiment.holes.by_text import CLEAR_EVIDENCE, chances_by_text, evidence
from routerlab.experiment.holes.correcting import others_mean
from routerlab.experiment.holes.pattern import Holes
from routerlab.experiment.rows.column_names import PROPENSITY
from routerlab.experiment.rows.costs import REPORTED

SIGNS_OF_A_CALL = ["score", "error", "grader_error", "reply", "latency", "output_tokens"]
# A few empty rows are results that got lost. More than this share of a model's rows are inputs that
# it was not asked, as in a wide table with a column for a new model.
MAX_SHARE_LOST_SILENTLY = 0.25
# A model is practically never asked where its chance is below this share of its overall chance.
PRACTICALLY_NEVER = 0.1
CERTAIN = 0.999
MOST_INPUTS = 0.8


def find_holes(
    rows: pd.DataFrame, score: pd.DataFrame, texts: Texts, groups: Indices
) -> tuple[Holes | None, tuple[str, ...]]:
    """Return the holes in a grid, or None if it has none, and what the user should know of them.

    Args:
        score: Indexed by the rows' ids and models, with NaN for each hole.
    """
    measured = score.notna().to_numpy()
    if measured.all():
        return None, ()
    asked = _on_grid(rows, _was_asked(rows), score) == 1
    given = _on_grid(rows, rows.reindex(columns=[PROPENSITY])[PROPENSITY], score)
    given = np.where(asked & (given > 0), given, np.nan)
    is_estimated = ~_propensities_suffice(given, asked)

    chance = np.tile(asked.mean(axis=0), (len(asked), 1))
    by_text = chances_by_text(asked & is_estimated, texts, groups)
    for model, rates in by_text.items():
        chance[:, model] = rates * (rates >= PRACTICALLY_NEVER * rates.mean())

    # Holes that go with the other models' results are no draw, and may well be failed calls.
    follows_results = is_estimated & _follows_results(score, asked - chance, groups)
    asked = asked | (follows_results & (chance > 0))

    chance = np.where(np.isnan(given), chance, given)
    if _is_one_model_each(asked):
        # Where that one was sure to get the input, no other could.
        chance[(given >= CERTAIN).any(axis=1, keepdims=True) & ~asked] = 0

    holes = Holes(measured, asked & ~measured, chance)
    return holes, tuple(_notes(holes, score.columns, list(by_text), follows_results))


def _on_grid(rows: pd.DataFrame, values: pd.Series, grid: pd.DataFrame) -> Floats:
    """Return a value of each row in the shape of the grid, with NaN where there is no row."""
    cells = rows[["id", "model"]].assign(value=values.astype(float))
    table = cells.pivot(index="id", columns="model", values="value")
    return table.reindex(index=grid.index, columns=grid.columns).to_numpy(float)


def _was_asked(rows: pd.DataFrame) -> "pd.Series[bool]":
    """Tell for each row whether it records a call, and is not just an empty place in a table."""
    is_billed = rows["cost"].notna() & (rows["cost_source"] == REPORTED)
    has_sign = is_billed | rows.reindex(columns=SIGNS_OF_A_CALL).notna().any(axis="columns")
    empty_share = (~has_sign).groupby(rows["model"]).transform("mean")
    return has_sign | (empty_share <= MAX_SHARE_LOST_SILENTLY)


def _is_one_model_each(asked: Flags) -> bool:
    """Tell whether inputs were shared out among the models, though a few may have come twice."""
    some_model_has_all = asked.all(axis=0).any()
    return not some_model_has_all and bool((asked.sum(axis=1) == 1).mean() >= MOST_INPUTS)


def _propensities_suffice(given: Floats, asked: Flags) -> Flags:
    """Tell for each model whether all its calls have propensities that account for all inputs.

    One over a propensity is the number of inputs that a call stands for. If these add up to clearly
    fewer than there are, the model had no chance on the rest.
    """
    stands_for = np.nan_to_num(1 / given)
    standard_error = np.sqrt((stands_for * (stands_for - 1)).sum(axis=0))
    reaches_all = stands_for.sum(axis=0) + CLEAR_EVIDENCE * standard_error >= len(given)
    return np.asarray(reaches_all & (np.isfinite(given) == asked).all(axis=0))


def _follows_results(score: pd.DataFrame, surprise: Floats, groups: Indices) -> Flags:
    """Tell for each model whether the others did clearly better or worse where it was asked.

    Args:
        surprise: 1 where a model was asked and 0 elsewhere, less the chance of that by the text.
    """
    ease = others_mean((score - score.mean()).to_numpy(float), score.notna().to_numpy())
    strengths = [evidence(*pair, groups) for pair in zip(ease.T, surprise.T, strict=True)]
    return np.abs(strengths) > CLEAR_EVIDENCE


def _notes(
    holes: Holes, models: pd.Index, by_text: list[int], follows_results: Flags
) -> Iterator[str]:
    """Yield sentences on how many holes there are, and on any that are not the luck of a draw."""
    yield (
        f"Of the {len(holes.measured):,} inputs, {_counts(models, 'lacks', ~holes.measured)}. The "
        "figures rest on the results that exist, and their intervals are wider for it."
    )
    if follows_results.any():
        yield (
            f"The other models did clearly better or worse on the inputs that are missing for "
            f"{_names(models[follows_results])}, so those results count as unknown."
        )
    if not holes.models_overlap:
        yield (
            "This data cannot tell whether routing helps: each model was asked its own kind of "
            "input, as by an earlier router, so nothing shows how another would have done there. "
            "Run the models on the same inputs, or send a share of requests to a model at random "
            "and record its `propensity`."
        )
    elif holes.never_asked.any():
        yield (
            "Some models were practically never asked some kinds of input, where their results "
            f"count as unknown: {_counts(models, 'on', holes.never_asked)}."
        )
    elif by_text:
        yield (
            f"The text predicts which inputs went to {_names(models[by_text])}, so results are "
            "weighted by estimated chances. That misses whatever else the choice went by, and a "
            "`propensity` column is surer."
        )


def _names(models: Iterable[str]) -> str:
    return ", ".join(models)


def _counts(models: pd.Index, link: str, cells: Flags) -> str:
    """Return a phrase such as "large lacks 2, small lacks 3" for the cells that are set."""
    counts = zip(models, cells.sum(axis=0), strict=True)
    return ", ".join(f"{model} {link} {count:,}" for model, count in counts if count)
