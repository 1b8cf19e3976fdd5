"""Estimating from an input's text the chance that a model was asked, where no log recorded it."""

import re
from itertools import chain
from typing import Any

import numpy as np
from scipy import sparse
from scipy.optimize import isotonic_regression

from routerlab.arrays import Flags, Floats, Indices, Texts
from routerlab.experiment.links import labels_of

FOLDS = 5
MAX_TRAINING_INPUTS = 1500
END_CHARACTERS = 500  # only the two ends of a long text are read
LENGTH_STEPS = 16
PENALTY = 1.0
MIN_EXAMPLES = 10  # of asked inputs and of others, for a pattern to show
# In standard errors. A random split passes this about once in 30,000 times.
CLEAR_EVIDENCE = 4
EXAMPLES_PER_TAIL = 20
TAIL_SHARES = (0.1, 0.3)  # of the inputs, at least and at most

_WORD = re.compile(r"[a-z]+|\S")  # a digit, a sign or a letter of another script stands alone


def chances_by_text(asked: Flags, texts: Texts, groups: Indices) -> dict[int, Floats]:
    """Return each input's chance of being asked, for each model where the text predicts that.

    Args:
        asked: Shaped (inputs, models). The result's keys are its columns.
    """
    examples = np.minimum(asked.sum(axis=0), (~asked).sum(axis=0))
    models = np.flatnonzero(examples >= MIN_EXAMPLES)
    if not len(models) or groups.max() < FOLDS:
        return {}
    leanings = _held_out_predictions(_features(texts), asked[:, models].astype(float), groups)
    return {
        model: _asked_rates(leaning, asked[:, model], examples[model])
        for model, leaning in zip(models.tolist(), leanings.T, strict=True)
        if evidence(leaning, asked[:, model], groups) > CLEAR_EVIDENCE
    }


def evidence(clue: Floats, outcome: Floats | Flags, groups: Indices) -> float:
    """Return by how many standard errors the correlation of a clue and an outcome is above zero."""
    products = (clue - clue.mean()) * (outcome - outcome.mean())
    by_group = np.bincount(groups, products)
    # The larger of two variances: that of independent inputs, and that of whole groups.
    variance = max(len(clue) * clue.var() * outcome.var(), (by_group**2).sum())
    return float(products.sum() / np.sqrt(variance + 1e-12))


def _features(texts: Texts) -> Any:
    """Return a sparse row for each text: which words it has, and which lengths it exceeds."""
    distinct = [_distinct_words(text) for text in texts]
    counts = np.array([len(each) for each in distinct])
    rows = np.repeat(np.arange(len(texts)), counts)
    words = sparse.csr_array((counts[rows] ** -0.5, (rows, labels_of(chain(*distinct)))))
    lengths = np.array([len(text) for text in texts])
    steps = np.quantile(lengths, np.arange(1, LENGTH_STEPS) / LENGTH_STEPS)
    is_longer = sparse.csr_array(lengths[:, None] > steps) / np.sqrt(LENGTH_STEPS)
    return sparse.hstack([words, is_longer], format="csr")


def _distinct_words(text: str) -> list[str]:
    """Return the words at both ends of a text, and an empty one so that there is always one."""
    ends = f"{text[:END_CHARACTERS]} {text[END_CHARACTERS:][-END_CHARACTERS:]}"
    return list(dict.fromkeys(["", *_WORD.findall(ends.lower())]))


def _held_out_predictions(features: Any, targets: Floats, groups: Indices) -> Floats:
    """Return each input's departure from the mean target, by a ridge fitted without its group."""
    rng = np.random.default_rng(0)
    fold_of_input = rng.permutation(groups.max() + 1)[groups] % FOLDS
    predictions = np.zeros(targets.shape)
    for fold in range(FOLDS):
        is_held_out = fold_of_input == fold
        training = rng.permutation(np.flatnonzero(~is_held_out))[:MAX_TRAINING_INPUTS]
        seen, seen_targets = features[training], targets[training]
        kernel = (seen @ seen.T).toarray() + PENALTY * np.eye(len(training))
        duals = np.linalg.solve(kernel, seen_targets - seen_targets.mean(axis=0))
        predictions[is_held_out] = features[is_held_out] @ (seen.T @ duals)
    return predictions


def _asked_rates(leaning: Floats, asked: Flags, examples: int) -> Floats:
    """Return for each input the share that was asked, of the inputs that lean about as it does."""
    order = leaning.argsort(kind="stable")
    rates = np.empty(len(leaning))
    rates[order] = isotonic_regression(asked[order].astype(float)).x
    # The fit runs to 0 and 1 at its very ends by luck, so it is held to the rates of wider tails.
    tail = int(len(leaning) * np.clip(EXAMPLES_PER_TAIL / examples, *TAIL_SHARES))
    return np.asarray(rates.clip(rates[order[:tail]].mean(), rates[order[-tail:]].mean()))
