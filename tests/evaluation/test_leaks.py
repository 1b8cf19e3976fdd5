"""A user's router must not be able to reach the results that it is tested on."""

import pickle

import numpy as np
import pandas as pd
import pytest

import routerlab as rl
from tests.samples import ByKeyword, table, texts, two_topics


@pytest.fixture(scope="module")
def noise():
    score = np.random.default_rng(0).random((120, 2)) < 0.5
    return rl.load_experiment(table(texts(120), score, [1, 2]))


class Lookup:
    """Gives the results that it has for a text, and otherwise a coin's."""

    def fit(self, experiment):
        self.known = dict(zip(experiment.texts, experiment.score, strict=True))
        return self

    def estimate(self, texts):
        score = np.array([self.known.get(text, [0.5, 0.5]) for text in texts])
        return score, np.tile([1, 2], (len(texts), 1))


class ReadsRows(Lookup):
    def fit(self, experiment):
        scores = experiment.rows.pivot(index="input", columns="model", values="score")
        self.known = dict(zip(scores.index, scores.to_numpy(), strict=True))
        return self


class Accumulates(Lookup):
    def __init__(self):
        self.known = {}

    def fit(self, experiment):
        self.known.update(zip(experiment.texts, experiment.score, strict=True))
        return self


def with_shared_memory():
    class Shared(Accumulates):
        def __init__(self, known={}):  # noqa: B006
            Shared.known = known

    return Shared()


@pytest.mark.parametrize("router", [ReadsRows, Accumulates])
def test_a_router_that_looks_results_up_gains_nothing_on_noise(noise, router):
    verdict = rl.compare(noise, {"mine": router()}).verdict
    assert not verdict.routing_helps
    assert verdict.lift.value < 0.01


@pytest.mark.parametrize("make", [lambda _: with_shared_memory(), Accumulates().fit])
def test_a_router_that_remembers_other_fits_is_refused_every_time(noise, make):
    router = make(noise)
    for _ in range(2):
        with pytest.raises(rl.RouterlabError, match="remembers results from an earlier fit"):
            rl.compare(noise, {"mine": router})


def test_a_fitted_router_that_starts_afresh_is_measured():
    experiment = rl.load_experiment(two_topics())
    assert rl.compare(experiment, {"mine": ByKeyword().fit(experiment)}).verdict.routing_helps


def test_a_router_that_is_only_random_is_measured(noise):
    draws = map(np.random.default_rng, range(1000))

    class Guesses(Lookup):
        def estimate(self, texts):
            return tuple(next(draws).random((2, len(texts), 2)))

    assert not rl.compare(noise, {"mine": Guesses()}).verdict.routing_helps


def marked_experiment(secret):
    """Whatever depends on `secret` belongs to the inputs after the first twelve."""
    rows = table([f"question {number:02}" for number in range(20)], np.ones((20, 2)), [1, 2])
    hidden = rows.index >= 24
    grades = np.where(hidden, f"grade {secret}", "plain")
    vectors = np.where(hidden, secret, 0.0)[:, None]
    rows = rows.assign(
        input=rows["input"] + np.where(hidden, f" {secret}", ""),
        score=np.where(hidden, secret / 10, 1),
        reply=grades,
        grade=pd.Categorical(grades),
        vector=list(vectors),  # each is a view of the whole array, as in a Parquet list column
        error=np.where(rows.index >= 40 - secret, f"failure {secret}", None),
    )
    rows.attrs["secret"] = secret
    return rl.load_experiment(rows)


@pytest.mark.parametrize("positions", [np.arange(12), slice(12), list(range(12))])
def test_a_part_is_the_same_whatever_the_other_inputs_hold(positions):
    first, second = (marked_experiment(secret).take(positions) for secret in (1, 7))
    assert pickle.dumps(first) == pickle.dumps(second)
    assert repr(first) == repr(second)
    assert len(first.rows) == len(first.to_frame()) == len(first.reprice({}).rows) == 24
    for array in (first.ids, first.texts, first.score, first.cost, *first.rows["vector"]):
        assert array.base is None or array.base.size == array.size


def test_a_part_still_says_that_its_costs_are_estimated():
    assert rl.load_example().take(np.arange(9)).notes == ("Costs are estimated at assumed prices.",)
