from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from routerlab.evaluation.advice.doubts import round_up
from routerlab.evaluation.bootstrap import Bootstrap
from routerlab.evaluation.lift import Outcomes, RandomMix, lift
from routerlab.lab.wording import money

models = st.lists(st.tuples(st.integers(0, 10), st.integers(0, 10)), min_size=2, max_size=7)


@given(models, st.integers(0, 12))
def test_the_mix_is_the_best_pair_within_the_budget(points, extra):
    fixed = Outcomes(*np.transpose(points).astype(float))
    budget = fixed.cost.min() + extra / 1.1
    mixes = [
        high if dear <= budget else low + (high - low) * (budget - cheap) / (dear - cheap)
        for (low, cheap), (high, dear) in product(points, points)
        if cheap <= budget
    ]
    assert RandomMix.of(fixed).within(np.array([budget])) == pytest.approx(max(mixes))


@given(models)
def test_switching_between_the_fixed_models_has_no_lift(points):
    fixed = Outcomes(*np.transpose(points).astype(float))
    mix = RandomMix.of(fixed)
    assert lift(Outcomes(*mix), mix) == pytest.approx(0)


def test_lift_is_the_mean_height_above_the_mix_and_a_short_curve_pays():
    fixed = RandomMix(np.array([0.4, 0.8]), np.array([1.0, 3.0]))
    assert lift(Outcomes(np.array([0.8]), np.array([2.0])), fixed) == pytest.approx(0.1, abs=1e-3)
    assert lift(Outcomes(np.array([0.6]), np.array([2.0])), fixed) == pytest.approx(-0.05, abs=1e-3)


@pytest.mark.parametrize(("right", "count"), [(8, 8), (0, 30), (70, 100), (3000, 10_000)])
def test_a_share_gets_about_jeffreys_interval(right, count):
    bootstrap = Bootstrap(np.arange(count))
    found = bootstrap.interval(bootstrap.means((np.arange(count) < right) * 1.0), 0, 1)
    low, high = stats.beta.ppf([0.025, 0.975], right + 0.5, count - right + 0.5)
    assert found == pytest.approx((right / count, low, high), abs=0.1 * (high - low))


def test_a_rough_count_is_rounded_up_to_two_digits():
    assert [round_up(count) for count in (0.2, 300, 301, 6420)] == [10, 300, 310, 6500]


def test_money_keeps_three_digits_at_any_size():
    assert [money(x) for x in (0, 0.00000123456, -0.5, 1234.5)] == [
        "$0",
        "$0.00000123",
        "-$0.50",
        "$1,230",
    ]
