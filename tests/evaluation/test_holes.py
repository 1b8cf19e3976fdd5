"""Figures from results with holes are unbiased, as wide as they should be, and in range."""

from dataclasses import replace

import numpy as np
import pytest

import routerlab as rl
from routerlab.evaluation.comparison import Comparison
from routerlab.evaluation.evaluator import Evaluator
from routerlab.evaluation.missing_results import extreme_cases
from routerlab.experiment.holes.correcting import predict_costs, predict_scores
from routerlab.experiment.holes.pattern import Holes
from routerlab.routers.base import fitted_state
from tests.samples import ByKeyword, table, texts, two_topics, with_ab_split

INPUTS = 400
IS_HARD = np.arange(INPUTS) % 2 == 1
# The chance of a right answer on easy and on hard inputs, for three models.
SKILL = np.where(IS_HARD[:, None], [0.2, 0.5, 0.7], [0.8, 0.85, 0.9])
MEAN_COST = np.where(IS_HARD[:, None], 3, 1) * [0.001, 0.003, 0.01]
BY_TEXT = np.where(IS_HARD, 2, 0)
KINDS = ["tenth", "newcomer", "dropped early", "split", "biased split", "two of three"]


@pytest.fixture(scope="module")
def template():
    grid = rl.load_experiment(table(texts(INPUTS), SKILL, MEAN_COST))
    return grid.take(np.argsort([int(name[1:]) for name in grid.ids]))


def draw_holes(kind, rng):
    """Return which cells are measured, and the chance of that."""
    rank, models = rng.permutation(INPUTS)[:, None], np.arange(3)
    if kind == "tenth":
        return rng.random(SKILL.shape) < 0.9, 0.9
    if kind in ("newcomer", "dropped early"):
        counts = np.array([INPUTS, INPUTS, 60] if kind == "newcomer" else [50, INPUTS, 100])
        return rank < counts, counts / INPUTS
    if kind == "two of three":
        return rank % 3 != models, 2 / 3
    chance = np.full(SKILL.shape, 1 / 3)
    if kind == "biased split":
        chance = np.where(IS_HARD[:, None], [0.15, 0.15, 0.7], [0.7, 0.15, 0.15])
    return (rng.random((INPUTS, 1)) > chance.cumsum(axis=1)).sum(axis=1)[:, None] == models, chance


def drawn(template, kind, rng):
    luck = np.where(rng.random(SKILL.shape) < 0.6, rng.random((INPUTS, 1)), rng.random(SKILL.shape))
    cost = MEAN_COST * rng.gamma(4, 1 / 4, (INPUTS, 1))
    measured, chance = draw_holes(kind, rng)
    holes = Holes(measured, np.zeros_like(measured), np.broadcast_to(chance, SKILL.shape))
    whole = replace(template, score=1.0 * (luck < SKILL), cost=cost, holes=holes)
    return whole.take(
        np.flatnonzero(measured.any(axis=1)) if kind == "tenth" else np.arange(INPUTS)
    )


def by_text(experiment):
    return BY_TEXT[[int(name[1:]) for name in experiment.ids]]


@pytest.mark.parametrize("kind", KINDS)
def test_a_choice_by_the_text_is_measured_without_bias_and_its_intervals_hold(template, kind):
    rng, cells, found = np.random.default_rng(0), (np.arange(INPUTS), BY_TEXT), []
    for _ in range(60):
        evaluator = Evaluator(experiment := drawn(template, kind, rng))
        choices = by_text(experiment)
        found.append([*evaluator.bounds(choices), evaluator.score_against(choices, 2)])
    truth = [SKILL[cells].mean(), MEAN_COST[cells].mean(), (SKILL[cells] - SKILL[:, 2]).mean()]
    value, low, high = np.transpose(found, (2, 0, 1))
    assert (abs(value.mean(axis=0) - truth) < 3.5 * value.std(axis=0) / np.sqrt(60)).all()
    assert (((low <= truth) & (truth <= high)).mean(axis=0) >= 0.88).all()


@pytest.mark.parametrize("kind", KINDS)
def test_filled_values_are_no_evidence(template, kind):
    experiment = drawn(template, kind, np.random.default_rng(1))
    real = experiment.measured
    score, cost = np.where(real, experiment.score, 1), np.where(real, experiment.cost, 9)
    other = replace(experiment, score=score, cost=cost)
    np.testing.assert_array_equal(Evaluator(other).results, Evaluator(experiment).results)


def test_a_cell_has_no_part_in_its_own_prediction(template):
    experiment = drawn(template, "newcomer", np.random.default_rng(2))
    holes, cell = experiment.holes, (experiment.measured[:, 2].argmax(), 2)
    score, cost = experiment.score.copy(), experiment.cost.copy()
    score[cell], cost[cell] = 1 - score[cell], 50 * cost[cell]
    before, after = (predict_scores(each, holes) for each in (experiment.score, score))
    assert after[cell] == pytest.approx(before[cell]) and not np.allclose(after, before)
    before, after = (predict_costs(each, holes, template.texts) for each in (experiment.cost, cost))
    assert after[cell] == pytest.approx(before[cell])


@pytest.mark.parametrize("seed", range(20))
def test_figures_stay_in_range_on_a_few_inputs(template, seed):
    rng = np.random.default_rng(seed)
    whole = drawn(template, KINDS[seed % len(KINDS)], rng)
    part = whole.take(rng.permutation(len(whole))[: rng.integers(1, 15)])
    evaluator, choices = Evaluator(part), rng.integers(3, size=(50, len(part)))
    bounds = evaluator.bounds(choices)
    for score, cost in (bounds, evaluator.means(choices), evaluator.fixed, evaluator.fixed_draws):
        assert ((score >= 0) & (score <= 1) & (cost >= 0)).all()
    for value, low, high in (*bounds, evaluator.score_against(choices, 2)):
        assert ((low <= value) & (value <= high)).all()


def test_ten_right_answers_are_no_surer_for_standing_among_many_inputs():
    def low(frame):
        experiment = rl.load_experiment(frame)
        return Evaluator(experiment).bounds(np.ones(len(experiment), int)).score[1]

    rows = two_topics(600)
    among_many = low(rows[(rows["model"] == "small") | (rows.index < 20)])
    assert among_many == pytest.approx(low(two_topics(10)), abs=0.04)
    assert among_many < 0.85 < 0.99 < low(rows)


def test_a_failed_call_in_an_ab_test_could_be_anything_and_stands_for_two_inputs():
    rows = with_ab_split(two_topics(400))
    of_large = rows.index[rows["model"] == "large"]
    rows.loc[of_large[:40], "error"] = "timeout"
    evaluator = Evaluator(rl.load_experiment(rows))
    assert evaluator.is_unknown.sum(axis=0).tolist() == [0, 40]
    at_worst = 1 - 40 / len(of_large)
    assert evaluator.scores_if(0)[:, 1].mean() == pytest.approx(at_worst)
    assert evaluator.bounds(np.ones(400, int)).score[1] < at_worst


def test_holes_by_design_have_no_extreme_cases_and_failed_calls_do():
    def cases(frame):
        comparison = Comparison(rl.load_experiment(frame), {"knn": rl.KNNRouter()})
        return list(extreme_cases(comparison, np.inf))

    rows = two_topics(200)
    is_hole = (rows["model"] == "large") & (np.random.default_rng(0).random(400) < 0.7)
    assert not cases(rows[~is_hole])
    large_scores = [
        case.model_scores[1] for case in cases(rows.assign(error=np.where(is_hole, "503", None)))
    ]
    assert (min(large_scores), max(large_scores)) == pytest.approx((1 - is_hole.sum() / 200, 1))


@pytest.mark.parametrize("router", [rl.BlendRouter(), rl.KNNRouter(), ByKeyword()])
def test_an_ab_test_shows_that_routing_helps(router):
    study = rl.compare(rl.load_experiment(with_ab_split(two_topics(300))), {"it": router})
    assert study.verdict.routing_helps


def test_a_router_is_tested_on_new_inputs_with_holes():
    rows = two_topics(300).assign(latency=[1.0, 3.0] * 300)
    study = rl.compare(rl.load_experiment(rows[:200]))
    board = study.test(rl.load_experiment(with_ab_split(rows[200:]))).set_index("model")
    assert board.loc["router", "score_low"] > 0.85 > board.loc["small", "score_high"]
    assert board.loc[["small", "large"], "latency"].tolist() == [1, 3]


def test_the_log_of_an_earlier_router_cannot_tell():
    rows = two_topics(300)
    is_hard = rows["input"].str.contains("Prove")
    verdict = rl.compare(rl.load_experiment(rows[is_hard == (rows["model"] == "large")])).verdict
    assert not verdict.routing_helps
    assert "This data cannot tell" in str(verdict)


@pytest.mark.parametrize("router", [rl.BlendRouter(), rl.KNNRouter(k=3)])
@pytest.mark.parametrize("kind", ["newcomer", "split", "two of three"])
def test_leave_one_out_knows_nothing_of_shuffled_results(template, kind, router):
    """A forecast that knew its own input's result would choose the models that got it right."""
    rng, gains = np.random.default_rng(3), []
    for _ in range(8):
        whole = drawn(template, kind, rng)
        part = replace(whole, texts=rng.permutation(whole.texts))
        predictor = fitted_state(router.fit(part)).predictor
        choices = next(iter(predictor.leave_one_out().values())).choose(0.1)
        evaluator = Evaluator(part)
        gains.append(evaluator.means(choices).score - evaluator.fixed.score[choices].mean())
    assert np.mean(gains) < 3 * np.std(gains, ddof=1) / np.sqrt(8) + 1e-9
