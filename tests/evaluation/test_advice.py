"""The advice: keep, switch or route, in money, within the user's limits."""

import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import routerlab as rl
from routerlab.config.files import load_config
from tests.samples import EASY, HARD, ByKeyword, table, texts, two_topics

IS_HARD = np.arange(600) % 2


def results(scores, prices):
    """600 inputs, every second one hard, and a model for each score: a, b, c and so on."""
    score = np.column_stack(np.broadcast_arrays(IS_HARD, *scores)[1:])
    rows = table(texts(600), score, np.divide(prices, 1000), list("abcdefgh"[: len(scores)]))
    return rows.assign(task=np.where(rows["input"].str.startswith("Prove"), "algebra", "cooking"))


def study_of(rows, router=None, **situation):
    return rl.compare(rl.load_experiment(rows), {"mine": router or ByKeyword()}, **situation)


def noisy(mean, seed):
    """Right or wrong, and right exactly this often."""
    return np.random.default_rng(seed).permutation(np.arange(600) < round(600 * mean)) * 1.0


@pytest.mark.parametrize(
    ("scores", "prices", "action", "model"),
    [
        ([0.9 - 0.4 * IS_HARD, 0.9], [1, 10], "route", "b"),
        ([0.5, 0.898, 0.9], [1, 6.4, 10], "switch", "b"),
        ([0.9 - 0.4 * IS_HARD, 0.9, 0.905], [1, 10, 1000], "switch", "b"),
        ([0.8 - 0.7 * IS_HARD, 0.95], [1, 10], "keep", "b"),
        ([1, 0], [1, 10], "keep", "a"),
        ([0.5, 0.9], [1, 10], "keep", "b"),
        ([0.899, 0.9], [9.9, 10], "keep", "b"),
        ([noisy(0.79, 0), noisy(0.8, 1)], [1, 10], "unsure", "a"),
    ],
)
def test_the_advice_fits_the_case(scores, prices, action, model):
    verdict = study_of(results(scores, prices)).verdict
    assert (verdict.action, verdict.model) == (action, model)
    assert str(verdict).lower().startswith(action)


def test_a_saving_is_stated_in_money_a_month_and_points():
    verdict = study_of(two_topics(200), current="large", monthly_requests=1e6).verdict
    assert verdict.advice == "Route: send 50% to small and 50% to large."
    assert re.match(
        r"Against large, that saves \$4,500 a month \(95%: \$3,\d+ to \$5,\d+\), at 45% less cost, "
        r"and scores the same \(95%: a loss of 1\.\d to a gain of 1\.\d\)\.$",
        verdict.reasons,
    )
    saving = verdict.monthly_saving
    assert saving.low < saving.value == pytest.approx(4500) and saving.value < saving.high
    assert "random mix" not in verdict.reasons and "random mix" in str(verdict)
    assert study_of(two_topics(200)).verdict.monthly_saving is None


def test_the_saving_is_counted_from_the_model_in_use_and_not_from_the_best():
    rows = results([0.8, 0.8, 0.95], [1, 5, 50])
    verdict = study_of(rows, current="b", monthly_requests=1000).verdict
    assert (verdict.action, verdict.model) == ("switch", "a")
    assert verdict.monthly_saving.value == pytest.approx(4)
    assert re.search(r"higher score, c gains 15 points .* 10 times the cost", str(verdict))


def test_a_model_that_is_a_little_behind_and_far_cheaper_is_named():
    verdict = study_of(results([0.3, 0.87, 0.898, 0.9], [0.5, 1, 16.6, 26])).verdict
    assert (verdict.action, verdict.model) == ("switch", "c")
    assert re.search(r"For a lower cost, b loses 3 points \(.*?\) at 1/26 of", str(verdict))


def test_a_router_is_not_advised_for_a_few_dollars_a_month():
    verdict = study_of(two_topics(200), monthly_requests=9111).verdict
    assert (verdict.action, verdict.routing_helps) == ("keep", True)
    assert "Routing would add only $41 a month" in str(verdict)


def test_the_routers_part_of_the_saving_is_told_apart():
    rows = results([0.9 - 0.4 * IS_HARD, 0.9, 0.901], [1, 5, 10])
    verdict = study_of(rows, monthly_requests=1e6).verdict
    assert (verdict.action, verdict.model) == ("route", "b")
    assert verdict.monthly_saving.value == pytest.approx(7000)
    assert "the router adds $2,000 a month to the saving" in str(verdict)


def test_a_segment_that_loses_is_named_and_can_be_protected():
    """The cheap model gains on one task what it loses on the other."""
    rows = results([0.86 - 0.12 * IS_HARD, 0.8], [1, 10])
    verdict = study_of(rows, current="b", monthly_requests=1e6).verdict
    assert verdict.action == "switch"
    assert "Where task is 'algebra' (300 inputs), it loses 6 points" in str(verdict)
    protected = study_of(rows, current="b", monthly_requests=1e6, protect="Task").verdict
    assert protected.action == "route" and "Where task" not in str(protected)
    assert "Protecting every task costs $4,500 a month" in str(protected)


def test_a_wider_tolerance_allows_more_and_its_price_is_given():
    rows = results([0.87, 0.9], [1, 10])
    strict, lenient = (study_of(rows, monthly_requests=1e6, tolerance=t) for t in (0.02, 0.04))
    assert (strict.verdict.action, lenient.verdict.action) == ("keep", "switch")
    assert "up to 4 points would save $9,000 a month more" in str(strict.verdict)


def test_a_slow_model_is_passed_over_and_the_limits_price_is_given():
    rows = results([0.9, 0.9, 0.9], [1, 4, 10])
    is_slow_call = (rows["model"] == "a") & (rows.index % 30 == 0)  # a tenth of its calls
    rows["latency"] = np.where(is_slow_call, 9.0, 1.0)
    assert study_of(rows, current="c").verdict.figures.latency == (1, 9)
    verdict = study_of(rows, current="c", monthly_requests=1e6, max_latency=2).verdict
    assert (verdict.action, verdict.model) == ("switch", "b")
    assert "The limit of 2.0 s costs $3,000 a month" in str(verdict)


def test_limits_that_nothing_keeps_change_nothing_and_are_not_called_free():
    rows = results([0.7, 0.89, 0.9], [1, 9, 10])
    rows["latency"] = rows["model"].map({"a": 1.0, "b": 5.0, "c": 3.0})
    for limit in (0.5, 2):
        verdict = study_of(rows, current="c", max_latency=limit).verdict
        assert verdict.advice == "Nothing keeps all of your limits. The nearest is to keep c."
        assert "a answers 95% within 1.0 s, and loses 20 points" in str(verdict)
        assert verdict.action == "unsure" and "costs nothing" not in str(verdict)
    assert "named costs 19 points" in str(study_of(rows, current="c", models=["a"]).verdict)


def test_a_model_that_could_make_the_router_needless_is_named():
    rows = results([0.9 - 0.4 * IS_HARD, 0.9, 0.9], [1, 6.4, 10])
    rows.loc[rows["model"] == "b", "score"] = noisy(0.898, 0)
    verdict = study_of(rows, current="c", monthly_requests=1e6, models=["a", "b", "c"]).verdict
    assert "b alone loses 0.2 points" in str(verdict) and verdict.model == "b"


def test_a_model_within_the_tolerance_is_not_called_unproven():
    verdict = study_of(results([0.7, 0.9, 0.9], [1, 2, 100]), current="c", tolerance=0.5).verdict
    assert verdict.model == "b" and "For a lower cost, a loses 20 points" in str(verdict)
    assert "not yet shown" not in str(verdict)


def test_a_newcomer_that_agrees_with_an_old_model_is_measured_against_it():
    rows = results([noisy(0.7, 0), noisy(0.7, 1), noisy(0.8, 2)], [1, 2, 10])
    twin = rows[rows["model"] == "c"].assign(model="new", cost=0.005)
    for seed in range(5):
        both = pd.concat([rows, twin.sample(100, random_state=seed)])
        assert abs(study_of(both, current="c").model_table()["difference"]["new"]) < 0.005


SPECIALISTS = [0.9 - 0.8 * IS_HARD, 0.1 + 0.8 * IS_HARD, 0.3, 0.9], [1, 2, 3, 10]


@pytest.mark.parametrize(
    ("situation", "used", "for_hard"),
    [
        ({}, ("a", "b", "d"), "b"),  # the best model takes what is unfamiliar
        ({"max_models": 2}, ("a", "b"), "b"),
        ({"max_models": 1}, ("d",), "d"),
        ({"models": ["d", "a", "c"]}, ("a", "d"), "d"),
    ],
)
def test_the_export_has_only_the_models_that_are_advised(situation, used, for_hard, tmp_path):
    study = study_of(results(*SPECIALISTS), rl.KNNRouter(k=5), current="d", **situation)
    everywhere = dict.fromkeys("abcd", "http://localhost:1/v1")
    study.export(tmp_path, everywhere)
    config, router = load_config(tmp_path / "routerlab.yaml"), rl.load_router(tmp_path)
    assert tuple(config.routes) == router.models == used
    assert "d" in config.routed_models
    assert router.predict([EASY, HARD]) == [used[0], for_hard]
    assert router.estimate([EASY]).score.shape == (1, len(used))
    assert router.at(cost_weight=100).predict([EASY, HARD]) == ["a", "a"]


def test_a_cost_weight_is_a_point_of_the_whole_curve_even_where_the_advice_is_one_model():
    study = study_of(results([0.8 - 0.7 * IS_HARD, 0.95], [1, 10]))
    assert study.router().predict([EASY, HARD]) == ["b", "b"]
    assert study.router(cost_weight=0.5).predict([EASY, HARD]) == ["a", "b"]
    assert study.choose(model="a").router().predict([EASY, HARD]) == ["a", "a"]
    assert "Your own point (a alone) saves $9 per 1,000 requests" in str(study.verdict)
    assert study.verdict.action == "keep"


def test_an_input_that_dominates_the_cost_is_named():
    rows = results([0.9, 0.9], [1, 10])
    rows.loc[rows["id"] == "q7", "cost"] *= 600
    assert re.search(r"One input makes up 50% of the cost.*x\^9 ", str(study_of(rows).verdict))
    assert "One input" not in str(study_of(results([0.9, 0.9], [1, 10])).verdict)


def test_a_saving_that_rests_on_one_input_is_not_advised():
    rows = results([0.9, 0.9], [11, 10])
    rows.loc[(rows["id"] == "q7") & (rows["model"] == "b"), "cost"] *= 200
    verdict = study_of(rows, current="b").verdict
    assert verdict.action == "unsure" and "the bill could also rise" in verdict.reasons


def test_the_inputs_that_are_asked_for_would_settle_it():
    def verdict(count):
        differs = np.arange(count) // 2 % 10  # equal models, which disagree on a fifth
        rows = table(texts(count), np.column_stack([differs != 0, differs != 1]), [1, 10])
        return study_of(rows, current="model-01").verdict

    unsure = verdict(600)
    assert unsure.action == "unsure"
    more = int(re.search(r"About ([\d,]+) more inputs", unsure.reasons)[1].replace(",", ""))
    assert verdict(600 + more // 40 * 20).action == "unsure"
    assert verdict(600 + more * 6 // 100 * 20).action == "switch"


def test_where_inputs_are_grouped_more_groups_are_asked_for():
    rows = two_topics(100).assign(group=lambda t: t.index // 70)
    assert "in a new group" in study_of(rows).verdict.reasons


def test_failed_calls_are_not_taken_for_good_ones():
    rows = results([0.9, 0.9], [1, 10])
    rows["error"] = np.where((rows["model"] == "a") & (rows.index % 20 == 0), "timed out", None)
    verdict = study_of(rows, current="b").verdict
    assert verdict.action == "unsure" and "Too many results are missing" in verdict.reasons


def test_costs_in_euros_have_no_dollar_sign():
    rows = two_topics(200).rename(columns={"cost": "cost_eur"})
    verdict = study_of(rows, monthly_requests=1e6).verdict
    assert "saves €4,500 a month" in verdict.reasons
    assert "$" not in " ".join([verdict.reasons, *verdict.alternatives, *verdict.details])


@pytest.mark.parametrize(
    ("situation", "said"),
    [
        ({"current": "huge"}, "Name one of"),
        ({"tolerance": 2}, "0.02 for 2 points"),
        ({"tolerance": -0.1}, "0 or more"),
        ({"monthly_requests": "many"}, "monthly_requests is 'many'"),
        ({"protect": "language"}, r"one of \['task'\]"),
        ({"protect": "score"}, "sorts the inputs"),
        ({"max_latency": 2}, "Add a column 'latency'"),
        ({"max_models": 0}, "1 or more"),
        ({"models": "a"}, "List some of"),
    ],
)
def test_a_situation_that_cannot_be_used_is_refused(situation, said):
    with pytest.raises(rl.RouterlabError, match=said):
        study_of(results([0.9 - 0.4 * IS_HARD, 0.9], [1, 10]), **situation)


@settings(max_examples=12, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 1000),
    tolerance=st.sampled_from([0, 0.02, 0.1]),
    max_models=st.sampled_from([None, 1, 2]),
)
def test_any_advice_agrees_with_its_own_figures(seed, tolerance, max_models):
    rng = np.random.default_rng(seed)
    by_topic = rng.uniform(0.6, 0.9, (4, 2))
    rows = results([each[IS_HARD] for each in by_topic], rng.uniform(1, 20, 4))
    study = study_of(
        rows, current="a", monthly_requests=1e6, tolerance=tolerance, max_models=max_models
    )
    verdict, experiment = study.verdict, study.experiment
    chosen = [experiment.models.index(name) for name in study.router().predict(experiment.texts)]
    today = experiment.cost[:, experiment.models.index("a")].mean()
    cost = experiment.cost[np.arange(600), chosen].mean()
    assert verdict.monthly_saving.value == pytest.approx(1e6 * (today - cost), abs=1e-6)
    assert verdict.monthly_saving.value >= 0
    assert len(set(chosen)) <= (max_models or 4)
    if verdict.action != "unsure":
        assert verdict.figures.current.score.low >= -tolerance - 1e-9
        assert (verdict.action == "route") == (len(set(chosen)) > 1)
