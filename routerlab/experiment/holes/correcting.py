"""The predictions that a doubly robust estimate corrects.

A cell's prediction comes from the other models' results on its input, by a line that was fitted
without that cell. The better it is, the narrower the intervals. A poor one adds no bias.
"""

import numpy as np

from routerlab.arrays import Flags, Floats, Texts
from routerlab.experiment.holes.filling import relative_lengths
from routerlab.experiment.holes.pattern import Holes, model_means, ratio

# A model helps to predict another if it has this share of the inputs, both of those that the other
# has and of those that it lacks. Otherwise its presence would tell which inputs are holes.
NEARLY_ALL = 0.8
FOLDS = 5  # how alike two models are is measured without the fold of the cell to predict
PRIOR_INPUTS = 5  # draws a slope toward 0, as so many inputs would that showed none


def predict_scores(score: Floats, holes: Holes) -> Floats:
    """Return a prediction of every score, shaped (inputs, models)."""
    departures = np.where(holes.measured, score - model_means(score, holes), 0)
    fold, predicted = np.arange(len(score)) % FOLDS, np.empty(score.shape)
    helps = _who_helps(holes.measured)
    for rows in (fold == each for each in range(FOLDS)):
        ease = departures @ _similarity(score[~rows], holes.measured[~rows], helps)
        predicted[rows] = _fit_without_each(score, ease, holes)[rows]
    return predicted.clip(0, 1)


def predict_costs(cost: Floats, holes: Holes, texts: Texts) -> Floats:
    """Return a prediction of every cost. Where no other model helps, the text's length does."""
    size = others_mean(ratio(cost, model_means(cost, holes)) - 1, holes.measured)
    size = np.where(size.any(axis=0), size, relative_lengths(texts)[:, None] - 1)
    return _fit_without_each(cost, size, holes).clip(0)


def others_mean(departures: Floats, measured: Flags) -> Floats:
    """Return for each cell the mean departure of the other models that have nearly all inputs."""
    helps = _who_helps(measured)
    return ratio(np.where(measured, departures, 0) @ helps, helps.sum(axis=0))


def _similarity(score: Floats, measured: Flags, helps: Flags) -> Floats:
    """Return each model's weight in predicting another, which is more if the two score alike.

    A new model that nearly always agrees with an old one is then measured against that one.
    """
    has, known = measured.astype(float), np.where(measured, score, 0)
    squares = (known**2).T @ has
    shared, gaps = has.T @ has, squares + squares.T - 2 * known.T @ known
    usual_gap = ratio((gaps * helps).sum(axis=0), (shared * helps).sum(axis=0))
    distance = (gaps + PRIOR_INPUTS * usual_gap) / (shared + PRIOR_INPUTS)
    weights = helps / (distance.clip(0) + 1e-9) ** 2
    return ratio(weights, weights.sum(axis=0))


def _who_helps(measured: Flags) -> Flags:
    """Return which models have nearly all of the inputs, shaped (helping, helped)."""
    has = measured.astype(float)
    helps = ~np.eye(has.shape[1], dtype=bool)
    for inputs in (has, 1 - has):
        helps &= has.T @ inputs >= NEARLY_ALL * inputs.sum(axis=0)
    return helps


def _fit_without_each(results: Floats, clue: Floats, holes: Holes) -> Floats:
    """Return each cell's value on a weighted line through its model's other results."""
    weights, results = holes.weights, np.where(holes.measured, results, 0)
    others_weight = weights.sum(axis=0) - weights

    def mean_of_others(values: Floats) -> Floats:
        weighted = weights * values
        return ratio(weighted.sum(axis=0) - weighted, others_weight)

    mean_clue, mean_result = mean_of_others(clue), mean_of_others(results)
    covariance = mean_of_others(clue * results) - mean_clue * mean_result
    variance = mean_of_others(clue**2) - mean_clue**2
    other_results = holes.measured.sum(axis=0) - holes.measured
    # The spread of all the clues, and not only of this model's, keeps a few results from giving a
    # steep line.
    prior = PRIOR_INPUTS * clue.var(axis=0) + 1e-9
    slope = other_results * covariance / (other_results * variance + prior)
    predicted = mean_result + slope * (clue - mean_clue)
    return np.where(other_results > 0, predicted, model_means(results, holes))
