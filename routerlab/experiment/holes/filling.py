"""Filling holes for a router to learn from: each gets its mean, given the input's other results.

The models' results are taken to be Gaussian around one shared factor, such as an input's
difficulty. Filled values are guesses, and no figure that is shown is an average of them.
"""

import numpy as np

from routerlab.arrays import Flags, Floats, Texts
from routerlab.experiment.holes.pattern import Holes, model_means, ratio

USUAL_CORRELATION = 0.4  # between two models' results, until the inputs that they share say more
PRIOR_INPUTS = 30  # how many shared inputs that belief is worth
MAX_LOADING = 0.99
FACTOR_ROUNDS = 20
LOG_OFFSET = 0.1  # of the mean, added before a logarithm so that zeros do not dominate


def fill_scores(score: Floats, holes: Holes) -> Floats:
    """Return the scores with every hole filled. What the holes held before is ignored."""
    means = model_means(score, holes)
    filled = means + _expected_departures(score - means, holes.measured)
    return np.where(holes.measured, score, filled.clip(0, 1))


def fill_costs(cost: Floats, holes: Holes, texts: Texts) -> Floats:
    """Return the costs with every hole filled, from the other models' costs and the length."""
    means = model_means(cost, holes)
    log_cost = np.log(ratio(cost, means) + LOG_OFFSET)
    log_length = np.log(relative_lengths(texts) + LOG_OFFSET)
    # The length takes part like one more model, which has no holes.
    departures = np.c_[log_cost - model_means(log_cost, holes), log_length - log_length.mean()]
    known = np.c_[holes.measured, np.ones(len(texts), bool)]
    factor = np.exp(_expected_departures(departures, known)[:, :-1])
    return np.where(holes.measured, cost, means * factor / factor.mean(axis=0))


def relative_lengths(texts: Texts) -> Floats:
    """Return each text's length as a multiple of the mean length."""
    lengths = np.array([len(text) for text in texts], float)
    return ratio(lengths, lengths.mean())


def _expected_departures(departures: Floats, known: Flags) -> Floats:
    """Return each cell's expected departure from its column's mean, given the known in its row."""
    departures = np.where(known, departures, 0)
    spread = np.sqrt(ratio((departures**2).sum(axis=0), known.sum(axis=0)))
    known = known & (spread > 1e-9)  # a column that never varies says nothing about an input
    standardised = known * ratio(departures, spread)
    loadings = _loadings(standardised, known)
    noise = 1 - loadings**2
    factor = standardised @ (loadings / noise) / (1 + known @ (loadings**2 / noise))
    expected = np.outer(factor, loadings * spread)
    # A model's mean was taken where it is known, and those inputs may be easier than most.
    return np.asarray(expected - ratio((expected * known).sum(axis=0), known.sum(axis=0)))


def _loadings(standardised: Floats, known: Flags) -> Floats:
    """Return each column's correlation with the shared factor, fitted to all pairs of columns."""
    others = 1 - np.eye(known.shape[1])
    shared_inputs = others * (known.T.astype(float) @ known + PRIOR_INPUTS)
    products = others * (standardised.T @ standardised + PRIOR_INPUTS * USUAL_CORRELATION)
    loadings = np.full(known.shape[1], np.sqrt(USUAL_CORRELATION))
    for _ in range(FACTOR_ROUNDS):
        fitted = ratio(products @ loadings, shared_inputs @ loadings**2)
        loadings = (loadings + fitted.clip(0, MAX_LOADING)) / 2  # a whole step would oscillate
    return loadings
