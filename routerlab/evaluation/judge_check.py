"""Checking a judge against the user's own ratings, and correcting its figure by them.

This is prediction-powered inference, stratified by the judge's answer. The judge says, on all
inputs, how often it gives each answer. The ratings say what each of them is really worth.
"""

from collections.abc import Mapping
from itertools import takewhile
from typing import NamedTuple

import numpy as np
import pandas as pd

from routerlab.arrays import Flags, Floats, Indices
from routerlab.digests import digest
from routerlab.evaluation.bootstrap import RESAMPLES, Interval
from routerlab.evaluation.columns import chosen_cells, result_grid
from routerlab.evaluation.evaluator import Evaluator
from routerlab.evaluation.figures import Judged
from routerlab.experiment import Experiment
from routerlab.experiment.holes.pattern import ratio
from routerlab.experiment.rows.column_names import BETTER, FLIPPED, PAIR, TIED, WORSE

MIN_RATINGS = 20
RATINGS = np.array([WORSE, TIED, BETTER])
ANSWERS = np.array([*RATINGS, np.nan])  # the judge's: those three, or none that could be read
PRIOR = 1 / 3  # of an unseen rating of each kind, for each answer of the judge's


class JudgedPair(NamedTuple):
    """A reply that differs from the logged one, and the judge's score for it."""

    digest: str
    input: int  # its position in the experiment
    model: int
    score: float  # NaN if the judge failed


class JudgeCheck(NamedTuple):
    """What the user's ratings say about the judge, on one point's replies."""

    rated: int  # distinct pairs
    agreement: float  # the share of those on which the judge said the same
    score: Interval  # the share of better replies less that of worse ones, corrected
    judged: Judged  # those two shares, corrected


def pairs_to_rate(experiment: Experiment, choices: Indices) -> list[JudgedPair]:
    """Return the judged pairs among the chosen replies, in a random order that never changes.

    A pair is listed for each input that has it, so a frequent one tends to come early.
    """
    digests = chosen_cells(result_grid(experiment, PAIR), choices)
    scores = chosen_cells(result_grid(experiment, "score"), choices)
    pairs = [
        JudgedPair(digests[row], row, int(choices[row]), float(scores[row]))
        for row in np.flatnonzero(pd.notna(digests)).tolist()
    ]
    return sorted(pairs, key=lambda pair: digest("rating", experiment.ids[pair.input]))


def fair_sample(pairs: list[JudgedPair], ratings: Mapping[str, float]) -> list[JudgedPair]:
    """Return the pairs up to the first that is unrated.

    Later ones were rated for another point, which may have taken only easy inputs.
    """
    return list(takewhile(lambda pair: pair.digest in ratings, pairs))


def count_distinct(pairs: list[JudgedPair]) -> int:
    """Return how many ratings these pairs take. One that is repeated is rated once."""
    return len({pair.digest for pair in pairs})


def flipped_share(experiment: Experiment, choices: Indices) -> float:
    """Return the share of the chosen pairs on which the judge changed sides with the order."""
    flipped = chosen_cells(result_grid(experiment, FLIPPED), choices).astype(float)
    return float(np.nanmean(flipped)) if (flipped >= 0).any() else 0.0


def check_judge(
    evaluator: Evaluator, choices: Indices, ratings: Mapping[str, float]
) -> JudgeCheck | None:
    """Return the corrected figures of these choices, or None while there are too few ratings."""
    pairs = pairs_to_rate(evaluator.experiment, choices)
    rated = fair_sample(pairs, ratings)
    if not rated or count_distinct(rated) < min(MIN_RATINGS, count_distinct(pairs)):
        return None
    given = {pair.input: ratings[pair.digest] for pair in rated}
    worse, _, better = _corrected_shares(evaluator, choices, given)
    agrees = {pair.digest: pair.score == ratings[pair.digest] for pair in rated}
    return JudgeCheck(
        rated=len(agrees),
        agreement=sum(agrees.values()) / len(agrees),
        score=evaluator.bootstrap.score_difference(better - worse),
        judged=Judged(float(worse[0]), float(better[0])),
    )


def _corrected_shares(evaluator: Evaluator, choices: Indices, given: Mapping[int, float]) -> Floats:
    """Return the shares of worse, tied and better replies, in shape (3, draws).

    Args:
        given: The user's ratings, by the position of the input.
    """
    experiment, means = evaluator.experiment, evaluator.bootstrap.means
    scores = chosen_cells(result_grid(experiment, "score"), choices)
    is_pair = pd.notna(chosen_cells(result_grid(experiment, PAIR), choices))
    weights = _input_weights(experiment, choices, is_pair | ~np.isnan(scores))
    is_rated = np.isin(np.arange(len(experiment)), list(given))
    # An equal reply is a tie for certain, and a failed call may count as worse for certain.
    known = np.where(is_pair, np.nan, scores)
    known[list(given)] = list(given.values())
    known_as = weights * (known == RATINGS[:, np.newaxis])  # in shape (3, inputs)

    # An unseen rating weighs as much as the rated part of a group does, by Kish's formula.
    by_group = np.bincount(experiment.groups, weights * is_rated)
    unseen_weight = max(ratio((by_group**2).sum(), by_group.sum()).item(), 1) / len(experiment)
    rng = np.random.default_rng(0)

    # The unrated pairs that got an answer are shared out as the rated ones that got it were.
    shares = means(known_as)
    for answer in ANSWERS:
        has_answer = is_pair & np.isclose(scores, answer, equal_nan=True)
        seen = means(known_as * has_answer)
        if not seen[:, 0].any():
            seen[:, 0] = np.nan_to_num(answer, nan=TIED) == RATINGS  # the judge's word stands
        seen[:, 1:] += unseen_weight * rng.gamma(PRIOR, size=(len(RATINGS), RESAMPLES))
        shares += means(weights * (has_answer & ~is_rated)) * seen / seen.sum(axis=0)
    return ratio(shares, shares.sum(axis=0))


def _input_weights(experiment: Experiment, choices: Indices, has_result: Flags) -> Floats:
    """Return how many of the inputs that its model takes each chosen result stands for."""
    weights = has_result.astype(float)
    if experiment.holes:
        weights *= chosen_cells(experiment.holes.weights_if_none_lost, choices)
    return np.asarray(weights * ratio(np.bincount(choices), np.bincount(choices, weights))[choices])
