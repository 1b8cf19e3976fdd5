"""Loading results in which not every model has every input."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import routerlab as rl
from tests.experiment.checks import assert_same, refusal, scores
from tests.samples import table, texts, two_topics, with_ab_split


def with_newcomer(seed=0):
    """`new` is on 40 of 300 inputs. It is right wherever `large` is, and costs half as much."""
    rng = np.random.default_rng(seed)
    luck, size = rng.random((300, 1)), rng.gamma(4, 1, (300, 1))
    rows = table(texts(300), luck < [0.4, 0.7, 0.7], size * [1, 5, 10], ["small", "new", "large"])
    asked = rows["id"].drop_duplicates().sample(40, random_state=seed)
    return rows[(rows["model"] != "new") | rows["id"].isin(asked)]


def after_a_router(chance_of_usual_model):
    """The log of a router that usually sent cooking to `small` and algebra to `large`."""
    rows = two_topics(1000)
    is_usual = rows["input"].str.contains("Prove") == (rows["model"] == "large")
    went_as_usual = np.random.default_rng(0).random(1000).repeat(2) < chance_of_usual_model
    rows["propensity"] = np.where(is_usual, chance_of_usual_model, 1 - chance_of_usual_model)
    return rows[is_usual == went_as_usual]


def test_a_newcomers_holes_are_filled_from_the_other_models_and_are_never_shown():
    loaded = rl.load_experiment(rows := with_newcomer())
    assert loaded.models == ("small", "new", "large")
    assert loaded.measured.sum(axis=0).tolist() == [300, 40, 300]
    assert (loaded.missing, loaded.left_out) == ({"new": 260}, 0)
    assert not loaded.holes.unknown.any()
    for values in (loaded.score, loaded.cost):
        assert np.corrcoef(values[~loaded.measured[:, 1], 1:].T)[0, 1] > 0.8
    assert len(loaded.to_frame().dropna()) == len(loaded.to_frame()) == len(rows)
    assert_same(rl.load_experiment(loaded.to_frame().sample(frac=1, random_state=0)), loaded)


def test_a_newcomers_empty_cells_in_a_wide_table_are_not_lost_results():
    wide = with_newcomer().pivot(index="input", columns="model", values=["score", "cost"])
    wide.columns = [f"{model}_{role}" for role, model in wide.columns]
    loaded = rl.load_experiment(wide.reset_index())
    assert_same(loaded, rl.load_experiment(with_newcomer()))
    assert not loaded.holes.unknown.any()


@pytest.mark.parametrize(
    "loss",
    [{"error": "timeout"}, {"grader_error": "503"}, {"score": None}, {"score": None, "cost": None}],
)
def test_a_result_that_did_not_come_is_unknown(loss):
    rows = two_topics(20).to_dict("records")
    rows[3] |= loss
    loaded = rl.load_experiment(rows)
    assert [cells.tolist() for cells in loaded.holes.unknown.nonzero()] == [
        [list(loaded.ids).index("q1")],
        [1],
    ]


def test_rows_that_are_absent_where_the_other_models_failed_are_unknown():
    rows = table(texts(300), np.random.default_rng(0).random((300, 1)) < [0.5, 0.8], [1, 2])
    is_easy = rows.groupby("id")["score"].transform("min") == 1
    loaded = rl.load_experiment(rows[is_easy | (rows["model"] == "model-00")])
    assert (loaded.holes.unknown == ~loaded.measured).all()
    assert "missing for model-01, so those results count as unknown" in str(loaded)


@pytest.mark.parametrize("seed", range(5))
def test_a_part_is_filled_from_its_own_results_alone(seed):
    whole = rl.load_experiment(with_newcomer(seed))
    inside = np.random.default_rng(seed).random(300) < 0.5
    is_kept = inside[:, None] & whole.measured
    other = replace(
        whole, score=np.where(is_kept, whole.score, 1), cost=np.where(is_kept, whole.cost, 99)
    )
    assert_same(other.take(np.flatnonzero(inside)), whole.take(np.flatnonzero(inside)))


def test_a_part_may_have_no_result_of_a_model_or_no_hole():
    whole = rl.load_experiment(with_newcomer())
    without = whole.take(np.flatnonzero(~whole.measured[:, 1]))
    assert np.isfinite([without.score, without.cost]).all()
    assert without.holes.unknown[:, 1].all()
    assert without.summary().loc["new", ["score", "cost"]].isna().all()
    assert whole.take(np.flatnonzero(whole.measured[:, 1])).holes is None


def test_a_part_may_hold_only_a_failed_call():
    rows = with_ab_split(two_topics(40))
    whole = rl.load_experiment(rows.assign(error=np.where(rows["id"] == "q0", "timeout", None)))
    part = whole.take(np.flatnonzero(whole.ids == "q0"))
    assert part.holes.unknown.all() and np.isfinite([part.score, part.cost]).all()


def test_a_part_keeps_only_its_own_requests():
    whole = rl.load_experiment(two_topics(10))
    whole = replace(whole, requests={name: {"prompt": name} for name in whole.ids})
    assert list(whole.take(np.arange(3)).requests) == list(whole.ids[:3])


@pytest.mark.parametrize("columns", [{}, {"id": None}])
@pytest.mark.parametrize("seed", range(5))
def test_an_ab_test_loads_and_its_split_is_seen_to_be_random(columns, seed):
    loaded = rl.load_experiment(with_ab_split(two_topics(200), seed), columns=columns)
    assert loaded.measured.sum(axis=1).tolist() == [1] * 200
    assert len(loaded.notes) == 1 and not loaded.holes.unknown.any()


def test_an_ab_test_of_real_questions_is_not_taken_for_a_judges_prompts():
    rows = with_ab_split(rl.load_example().to_frame()).drop(columns="id")
    assert len(rl.load_experiment(rows)) == 600


@pytest.mark.parametrize("columns", [{}, {"propensity": None}])
def test_means_are_not_biased_by_which_inputs_a_model_got(columns):
    rows = after_a_router(0.8)
    assert rows.groupby("model")["score"].mean()["small"] > 0.75
    loaded = rl.load_experiment(rows, columns=columns)
    assert scores(loaded) == pytest.approx({"small": 0.5, "large": 1}, abs=0.04)
    assert ("weighted by estimated chances" in str(loaded)) == bool(columns)
    assert not loaded.holes.unknown.any()


def test_propensities_let_a_little_exploration_count():
    assert not rl.load_experiment(after_a_router(0.97)).holes.unknown.any()


@pytest.mark.parametrize("columns", [{}, {"propensity": None}])
def test_models_that_do_not_overlap_are_unknown_on_each_others_inputs(columns):
    loaded = rl.load_experiment(after_a_router(1), columns=columns)
    assert (loaded.holes.unknown == ~loaded.measured).all()
    assert "This data cannot tell" in loaded.notes[-1]


def test_a_propensity_of_one_rules_out_the_others_whatever_the_choice_went_by():
    rows = pd.concat([with_ab_split(two_topics(200)), two_topics(5)]).assign(propensity=1)
    assert "This data cannot tell" in rl.load_experiment(rows).notes[-1]


def test_a_newcomer_that_was_asked_one_kind_of_input_is_unknown_on_the_other():
    rows = two_topics(300)
    new = rows[(rows["model"] == "large") & rows["input"].str.contains("recipe")]
    loaded = rl.load_experiment(pd.concat([rows, new.assign(model="new", cost=0.005)]))
    assert loaded.holes.unknown[:, 1].tolist() == ["Prove" in text for text in loaded.texts]
    assert "count as unknown: new on 150" in loaded.notes[-1]


@pytest.mark.parametrize("propensity", [0, -0.5, 1.5, "often"])
def test_a_propensity_is_a_chance(propensity):
    rows = with_ab_split(two_topics(40)).assign(propensity=propensity)
    assert "propensity" in refusal(rows)
    assert len(rl.load_experiment(rows, columns={"propensity": None})) == 40


def test_an_input_without_any_result_is_left_out():
    rows = two_topics(12)
    rows.loc[[0, 1], "score"] = np.nan
    loaded = rl.load_experiment(rows)
    assert (len(loaded), loaded.left_out, loaded.missing) == (11, 1, {"small": 1, "large": 1})
    assert loaded.measured.all() and "Left out 1 of 12 inputs" in loaded.notes[0]


def test_repricing_keeps_the_holes():
    loaded = rl.load_experiment(with_newcomer()).reprice({"new": {"call": 1000}})
    assert loaded.measured.sum(axis=0).tolist() == [300, 300, 40]
    assert loaded.cost[:, 2] == pytest.approx(1000)


def test_the_shares_of_worse_and_better_replies_are_of_those_that_were_judged():
    score = np.c_[[0, 0, 1, *[0.5] * 7, np.nan, np.nan], [0.5] * 12]
    rows = table(texts(12), score, [1, 2], ["new", "logged"]).assign(judged_against="logged")
    summary = rl.load_experiment(rows).summary()
    assert summary[["worse", "better"]].to_numpy().tolist() == [[0.2, 0.1], [0, 0]]
