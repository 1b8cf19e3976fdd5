"""The correction of a judge by ratings, on made-up results whose true difference is known."""

import numpy as np
import pandas as pd
import pytest

from routerlab.evaluation.evaluator import Evaluator
from routerlab.evaluation.judge_check import check_judge, pairs_to_rate
from routerlab.experiment.build import build_experiment


def check(truth, judge, rated=100, errors="missing", **columns):
    """Return the check of a model with these scores against the log, rated as `truth` says."""
    ids = [f"q{i}" for i in range(len(truth))]
    new = pd.DataFrame({"id": ids, "input": ids, "model": "new", "score": judge, "cost": 1.0})
    new = new.assign(**{"pair": ids, "judged_against": "log"} | columns)
    log = new.assign(model="log", score=0.5, cost=2.0, pair=None, propensity=1.0, error=None)
    was_asked = new.pop("asked") if "asked" in new else slice(None)
    experiment = build_experiment(pd.concat([new[was_asked], log[new.columns]]), errors=errors)
    choices = np.full(len(experiment), experiment.models.index("new"))
    rating_of = dict(zip(new["pair"], truth, strict=True))
    in_order = list(dict.fromkeys(pair.digest for pair in pairs_to_rate(experiment, choices)))
    ratings = {pair: rating_of[pair] for pair in in_order[:rated]}
    return check_judge(Evaluator(experiment), choices, ratings)


def draw(rng, count):
    """Return true scores whose difference is -0.2, and those of a judge that is too kind."""
    truth = rng.choice([0, 0.5, 1], count, p=[0.3, 0.6, 0.1])
    return truth, np.where(rng.random(count) < 0.2, 1.0, truth)


def independent(rng):
    return check(*draw(rng, 300), rated=60)


def in_groups(rng):
    truth, judge = (each.repeat(5) for each in draw(rng, 60))
    return check(truth, judge, rated=150, group=np.arange(300) // 5)


def repeated(rng):
    group = np.arange(100).repeat(rng.integers(1, 6, 100))
    truth, judge = (each[group] for each in draw(rng, 100))
    return check(truth, judge, rated=40, group=group, pair=group.astype(str))


def asked_more_where_it_does_well(rng):
    truth, judge = draw(rng, 400)
    chance = np.where(truth == 0, 0.3, 1.0)
    return check(truth, judge, propensity=chance, asked=rng.random(400) < chance)


def judge_fails_on_bad_replies(rng):
    truth, judge = draw(rng, 300)
    return check(truth, np.where((truth == 0) & (rng.random(300) < 0.6), np.nan, judge))


@pytest.mark.parametrize(
    "trial",
    [independent, in_groups, repeated, asked_more_where_it_does_well, judge_fails_on_bad_replies],
)
def test_the_corrected_interval_holds_the_truth(trial):
    rng = np.random.default_rng(0)
    value, low, high = np.array([trial(rng).score for _ in range(80)]).T
    assert ((low <= -0.2) & (high >= -0.2)).mean() >= 0.89
    assert value.mean() == pytest.approx(-0.2, abs=0.025)
    assert (high - low).mean() < 1.35 * 2 * 1.96 * value.std()


def test_with_every_pair_rated_the_judge_no_longer_counts():
    truth, judge = draw(np.random.default_rng(0), 200)
    one, other = (check(truth, scores, rated=200) for scores in (judge, 1 - judge))
    assert one.score == pytest.approx(other.score)
    assert one.judged == pytest.approx(((truth == 0).mean(), (truth == 1).mean()))
    assert one.score.half_width == pytest.approx(1.96 * (2 * truth).std() / 200**0.5, rel=0.15)
    assert one.agreement == (truth == judge).mean()


def test_a_repeated_pair_is_one_rating_and_counts_for_all_its_inputs():
    pair = np.maximum(np.arange(100), 75).astype(str)
    truth = np.where(pair == "75", 0, 0.5)
    assert check(truth, 0.5, rated=19, pair=pair) is None
    found = check(truth, 0.5, pair=pair)
    assert (found.rated, found.agreement) == (25, 24 / 25)
    assert found.judged.worse == pytest.approx(0.76)


def test_equal_replies_are_ties_and_failed_calls_may_be_worse():
    number = np.arange(100)
    pair, error = (
        np.where(number < 10, number.astype(str), None),
        np.where(number < 80, None, "500"),
    )
    for errors, judged in (("fail", (0.2, 0.1)), ("missing", (0, 0.125))):
        found = check(np.ones(100), 0.5, errors=errors, pair=pair, error=error)
        assert found.judged == pytest.approx(judged)
