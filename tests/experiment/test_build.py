from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import routerlab as rl
from routerlab.providers.prices import Price
from tests.experiment.checks import assert_same, costs, refusal, scores
from tests.samples import table, texts, two_topics


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("results.csv", lambda frame, path: frame.to_csv(path, index=False)),
        ("results.jsonl", lambda frame, path: frame.to_json(path, orient="records", lines=True)),
        ("results.parquet", pd.DataFrame.to_parquet),
    ],
)
def test_files_load_like_the_frame(name, write, tmp_path):
    frame = two_topics(10)
    write(frame, tmp_path / name)
    loaded = rl.load_experiment(tmp_path / name)
    assert_same(loaded, rl.load_experiment(frame))
    assert scores(loaded) == {"small": 0.5, "large": 1}
    assert costs(loaded) == pytest.approx({"small": 0.001, "large": 0.01})


def test_the_users_frame_is_left_alone_and_its_other_columns_are_kept():
    frame = two_topics(8).assign(language="en")
    before = frame.copy()
    assert set(rl.load_experiment(frame).to_frame()["language"]) == {"en"}
    pd.testing.assert_frame_equal(frame, before)


def test_one_model_is_too_few():
    assert "at least 2 models" in refusal(two_topics().query("model == 'small'"))


def test_too_few_inputs_says_what_each_model_lacks():
    frame = two_topics(10)
    frame.loc[[0, 2, 4], "score"] = np.nan
    frame.loc[5, "cost"] = np.nan
    message = refusal(frame)
    assert "the results hold 7" in message
    assert "'small' has no score for 3 of the 10" in message
    assert "'large' has no cost for 1 of the 10" in message


@pytest.mark.parametrize("column", ["score", "cost"])
def test_a_missing_value_is_not_zero(column):
    frame = two_topics(10).drop(3)
    frame.loc[0, column] = np.nan
    loaded = rl.load_experiment(frame)
    assert (len(loaded), loaded.left_out, loaded.missing) == (10, 0, {"small": 1, "large": 1})
    assert "Of the 10 inputs, large lacks 1, small lacks 1." in repr(loaded)
    assert {*loaded.ids[~loaded.measured.all(axis=1)]} == {"q0", "q1"}
    assert loaded.summary().loc["large"].tolist() == pytest.approx([1, 0.01, 1])
    table = loaded.to_frame()
    assert (len(table), table[column].count(), len(loaded.rows)) == (19, 18, 19)


@settings(max_examples=15)
@given(st.integers(0, 2**32 - 1))
def test_row_order_changes_nothing(seed):
    rng = np.random.default_rng(seed)
    frame = table(texts(12), rng.random((12, 3)), rng.random((12, 3)))
    frame = pd.concat([frame, frame.head(5).assign(score=rng.random(5))]).drop(30)
    ordered, shuffled = map(rl.load_experiment, (frame, frame.sample(frac=1, random_state=rng)))
    pd.testing.assert_frame_equal(ordered.to_frame(), shuffled.to_frame(), check_exact=True)
    assert ordered.notes == shuffled.notes


def test_repeats_are_averaged_without_the_runs_that_have_no_score():
    frame = two_topics(8)
    again = frame.head(1).assign(score=0, cost=0.003)
    loaded = rl.load_experiment(pd.concat([frame, again, again.assign(score=np.nan, cost=9)]))
    row = loaded.to_frame().query("id == 'q0' and model == 'small'").iloc[0]
    assert (row["score"], row["cost"]) == (0.5, 0.002)
    assert "averaged" in loaded.notes[0]


def test_equal_texts_and_groups_are_held_out_together():
    inputs = texts(9)
    inputs[1] = inputs[0].upper()
    frame = table(inputs, np.ones((9, 2)), [1, 2])
    frame["group"] = frame["id"].map({"q1": "a", "q2": "a"})
    loaded = rl.load_experiment(frame)
    group = dict(zip(loaded.ids, loaded.groups, strict=True))
    assert group["q0"] == group["q1"] == group["q2"]
    assert len(set(group.values())) == 7


def test_an_id_with_two_texts_is_refused_until_ids_are_ignored():
    frame = two_topics(10)
    frame.loc[frame["id"] == "q1", "id"] = "q0"
    assert "columns={'id': None}" in refusal(frame)
    assert len(rl.load_experiment(frame, columns={"id": None})) == 10


def test_ids_that_only_number_the_rows_are_not_used():
    assert len(rl.load_experiment(two_topics(10).assign(id=range(20)))) == 10


def test_free_models_are_said_to_be_free():
    assert "free" in rl.load_experiment(two_topics().assign(cost=0)).notes[0]


def test_too_many_models_are_refused():
    frame = two_topics(501)
    assert "1,002 models" in refusal(frame.assign(model=frame.index))


def test_the_example_is_complete_and_says_that_its_prices_are_assumed():
    example = rl.load_example()
    assert example.score.shape == (600, 3)
    assert example.notes == ("Costs are estimated at assumed prices.",)


def test_endpoints_survive_taking_and_repricing():
    endpoints = {"small": {"base_url": "http://localhost:1/v1"}}
    experiment = replace(rl.load_experiment(two_topics(10)), endpoints=endpoints)
    assert experiment.take(np.arange(9)).endpoints == endpoints
    repriced = experiment.reprice({"small": 0}).endpoints
    assert repriced == {"small": endpoints["small"] | {"price": Price(input=0, output=0)}}
