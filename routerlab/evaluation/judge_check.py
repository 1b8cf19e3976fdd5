"""Checking a judge against the user's own ratings, and correcting its figure by them.

This is prediction-powered inference for a judge with three answers. The judge says, on all inputs,
how often it gives each. The ratings say what each of them is really worth.
"""

from collections.abc import Mapping
from itertools import takewhile
from typing import NamedTuple

import numpy as np
import pandas as pd

from routerlab.arrays import Indices
from routerlab.digests import digest
from routerlab.evaluation.bootstrap import RESAMPLES, Interval
from routerlab.evaluation.columns import chosen_cells, result_grid
from routerlab.evaluation.evaluator import Evaluator
from routerlab.evaluation.figures import Judged
from routerlab.experiment import Experiment
from routerlab.experiment.rows.column_names import FLIPPED, PAIR

MIN_RATINGS = 20
ANSWERS = 3  # worse, tied and better, in this order
PRIOR = 0.5  # Jeffreys': half an unseen rating of each kind, for each answer of the judge's


class JudgedPair(NamedTuple):
    """A reply that differs from the logged one, and the judge's score for it."""

    digest: str
    input: int  # its position in the experiment
    model: int
    score: float


class JudgeCheck(NamedTuple):
    """What the user's ratings say about the judge, on one point's replies."""

    rated: int
    agreement: float  # the share of those on which the judge said the same
    score: Interval  # the share of better replies less that of worse ones, corrected
    judged: Judged  # those two shares, corrected


def pairs_to_rate(experiment: Experiment, choices: Indices) -> list[JudgedPair]:
    """Return the judged pairs among the chosen replies, in a random order that never changes."""
    digests = chosen_cells(result_grid(experiment, PAIR), choices)
    scores = chosen_cells(result_grid(experiment, "score"), choices)
    pairs = [
        JudgedPair(digests[row], row, int(choices[row]), float(scores[row]))
        for row in np.flatnonzero(pd.notna(digests) & pd.notna(scores)).tolist()
    ]
    return sorted(pairs, key=lambda pair: digest("rating", experiment.ids[pair.input]))


def fair_sample(pairs: list[JudgedPair], ratings: Mapping[str, float]) -> list[JudgedPair]:
    """Return the pairs up to the first that is unrated.

    Later ones were rated for another point, which may have taken only easy inputs.
    """
    return list(takewhile(lambda pair: pair.digest in ratings, pairs))


def flipped_share(experiment: Experiment, choices: Indices) -> float:
    """Return the share of the chosen pairs on which the judge changed sides with the order."""
    flipped = chosen_cells(result_grid(experiment, FLIPPED), choices).astype(float)
    return float(np.nanmean(flipped)) if (flipped >= 0).any() else 0.0


def check_judge(
    evaluator: Evaluator, choices: Indices, ratings: Mapping[str, float]
) -> JudgeCheck | None:
    """Return the corrected figures of these choices, or None while there are too few ratings."""
    experiment = evaluator.experiment
    pairs = pairs_to_rate(experiment, choices)
    rated = fair_sample(pairs, ratings)
    if not rated or len(rated) < min(MIN_RATINGS, len(pairs)):
        return None
    counts = np.zeros((ANSWERS, ANSWERS))  # the judge's answer by the user's
    for pair in rated:
        counts[_answer(pair.score), _answer(ratings[pair.digest])] += 1

    # The share of all inputs that get each answer from the judge, in each draw. The rest are ties
    # for certain. A model that was asked on only some inputs counts for all those that it takes.
    is_scored = pd.notna(chosen_cells(result_grid(experiment, "score"), choices))
    taken, scored = np.bincount(choices), np.bincount(choices, is_scored)
    gets_answer = np.zeros((ANSWERS, len(experiment)))
    for pair in pairs:
        gets_answer[_answer(pair.score), pair.input] = taken[pair.model] / scored[pair.model]
    shares = evaluator.bootstrap.means(gets_answer)

    totals = counts.sum(axis=1, keepdims=True)
    meaning = np.where(totals, counts / np.maximum(totals, 1), np.eye(ANSWERS))
    worse, _, better = shares[:, 0] @ meaning
    rng = np.random.default_rng(0)
    possible = np.array([rng.dirichlet(row + PRIOR, RESAMPLES) for row in counts])
    draws = (shares[:, 1:] * (possible[..., -1] - possible[..., 0])).sum(axis=0)
    value, (low, high) = better - worse, np.quantile(draws, [0.025, 0.975])
    return JudgeCheck(
        rated=len(rated),
        agreement=float(np.trace(counts) / len(rated)),
        score=Interval(float(value), float(min(low, value)), float(max(high, value))),
        judged=Judged(float(worse), float(better)),
    )


def _answer(score: float) -> int:
    return round(score * (ANSWERS - 1))
