"""The policy, the neighbour search and the ridge, each against its definition."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse

import routerlab as rl
from routerlab.routers.policy import Estimates, Policy
from routerlab.routers.shared import ridge
from routerlab.routers.shared.neighbours import find_neighbours, round_vectors
from tests.samples import table, texts

tenths = arrays(float, (6, 4), elements=st.integers(0, 10).map(lambda n: n / 10))


@given(tenths, tenths, st.floats(0, 100), st.floats(0, 100), st.sampled_from([1e-9, 1, 1e6]))
def test_a_heavier_weight_never_costs_more_in_any_currency(score, cost, light, extra, unit):
    def chosen(weight, unit):
        policy = Policy(tuple("abcd"), score.mean(axis=0), unit * cost.mean(axis=0))
        return policy.choose(Estimates(score, unit * cost), weight)

    rows = np.arange(6)
    assert (cost[rows, chosen(light + extra + 1e-3, 1)] <= cost[rows, chosen(light, 1)]).all()
    assert (chosen(round(light, 2), unit) == chosen(round(light, 2), 1)).all()


def test_ties_go_to_the_cheaper_model_despite_rounding():
    policy = Policy(("cheap", "dear"), np.ones(2), np.array([1.0, 2.0]))
    assert policy.choose(Estimates(np.array([[0.3, 0.1 + 0.2]]), policy.cost), 0) == [0]


@given(arrays(float, (12, 3), elements=st.integers(1, 3)), st.integers(1, 10))
def test_neighbours_are_the_nearest_outside_the_group_with_equals_in_order(points, k):
    vectors = round_vectors(points / np.linalg.norm(points, axis=1, keepdims=True)).astype(float)
    groups = np.arange(12) // 2
    found = find_neighbours(vectors, vectors, k, (groups, groups))
    for row, vector in enumerate(vectors):
        others = [other for other in range(12) if groups[other] != groups[row]]
        assert found.rows[row].tolist() == sorted(others, key=lambda o: -vector @ vectors[o])[:k]


@pytest.mark.parametrize("exact_up_to", [1000, 10])
def test_the_ridge_and_its_left_out_predictions_equal_plain_refits(exact_up_to, monkeypatch):
    monkeypatch.setattr(ridge, "MAX_EXACT_INPUTS", exact_up_to)
    rng = np.random.default_rng(0)
    blocks = [rng.normal(3, 1, (90, 5)), rng.random((90, 200)) * (rng.random((90, 200)) < 0.03)]
    y = blocks[0][:, :2] + rng.normal(size=(90, 2))
    y -= y.mean(axis=0)
    groups = np.minimum(np.arange(90), 30 + np.arange(90) // 3)
    fit = ridge.Ridge([blocks[0], sparse.csr_array(blocks[1])], [1, 3], groups).fit(
        y, np.array([2.0])
    )

    scaled = [
        b * np.sqrt(s / b.var(axis=0).sum()) for b, s in zip(blocks, [0.25, 0.75], strict=True)
    ]
    x = np.hstack(scaled) - np.hstack(scaled).mean(axis=0)

    def refit(rows):
        return x @ np.linalg.solve(x[rows].T @ x[rows] + 2 * np.eye(205), x[rows].T @ y[rows])

    assert np.hstack(blocks) @ fit.weights + fit.intercept == pytest.approx(
        refit(groups >= 0), abs=1e-3
    )
    for group in set(groups):
        own = groups == group
        assert fit.left_out[own] == pytest.approx(refit(~own)[own], abs=1e-3)


def test_with_nothing_to_learn_the_default_router_keeps_to_the_best_fixed_model():
    inputs, given_up = rl.load_example().texts, []
    for seed in range(8):
        score = np.random.default_rng(seed).random((300, 6)) < [0.6, 0.62, 0.64, 0.66, 0.68, 0.75]
        experiment = rl.load_experiment(table(inputs[::2], score, np.arange(1, 7)))
        # Two models can tie for best, so this counts points and not choices.
        means = experiment.summary()["score"]
        chosen = rl.BlendRouter().fit(experiment).predict(inputs[1::2])
        given_up.append(means.max() - means[chosen].mean())
    assert max(given_up) < 0.002


def test_the_default_router_learns_that_cost_follows_length():
    inputs = [text + " Please be thorough." * (i % 23) for i, text in enumerate(texts(80))]
    cost = np.outer([len(text) for text in inputs], [1e-6, 1e-5])
    router = rl.BlendRouter().fit(
        rl.load_experiment(table(inputs[:60], np.ones((60, 2)), cost[:60]))
    )
    assert router.estimate(inputs[60:]).cost == pytest.approx(cost[60:], rel=0.05)
