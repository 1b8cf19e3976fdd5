"""Rows and columns that sum up the others are not results."""

import pandas as pd
import pytest

import routerlab as rl
from tests.experiment.checks import assert_same
from tests.samples import table, texts, two_topics

LONG = two_topics(10).drop(columns="id")
EXPECTED = rl.load_experiment(LONG)
LABELS = ["Total", "Overall", "AVERAGE:", "Total, {}", "Average ({})", "Mean score (n=10)"]
LABELS += ["Subtotal", "All questions", "Average of 10 prompts", "Std. dev.", "Gesamt", "合计"]
LABELS += ["Pass rate", "Total spend", "Accuracy %", "% correct", "Cost per prompt"]


def with_totals(label):
    blocks = []
    for model, own in LONG.groupby("model"):
        total = {"input": label.format(model), "model": model, "cost": own["cost"].sum()}
        blocks += [own, pd.DataFrame([total | {"score": own["score"].sum()}])]
    return pd.concat(blocks)


@pytest.mark.parametrize("label", LABELS)
def test_a_total_under_each_models_rows(label):
    loaded = rl.load_experiment(with_totals(label))
    assert_same(loaded, EXPECTED)
    assert loaded.notes[0].startswith("Rows of totals are not read: 2, such as")


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "json", "parquet"])
def test_totals_in_every_kind_of_file(suffix, tmp_path):
    write = getattr(with_totals("Average"), "to_excel" if suffix == "xlsx" else f"to_{suffix}")
    write(
        tmp_path / f"a.{suffix}",
        **({"orient": "records"} if suffix == "json" else {"index": False}),
    )
    assert_same(rl.load_experiment(tmp_path), EXPECTED)


@pytest.mark.parametrize(
    "row",
    [
        {"id": "Total", "model": "small"},
        {"id": "avg", "input": "Overall", "model": "small"},
        {"id": "q10", "input": "Average", "model": "small"},
        {"model": "Total, small"},
        {"model": "small", "comment": "Average"},
        {"id": "q0", "input": texts(1)[0], "model": "Average"},
    ],
)
@pytest.mark.parametrize("order", [1, -1])
def test_a_label_in_any_column_above_or_below(row, order):
    frame = pd.concat([two_topics(10), pd.DataFrame([row | {"score": 0.5, "cost": 1}])][::order])
    assert_same(rl.load_experiment(frame), EXPECTED)


@pytest.mark.parametrize("cost", ["sum", "mean"])
def test_a_total_under_any_label_is_known_by_its_numbers(cost):
    totals = LONG.groupby("model", as_index=False).agg({"score": "mean", "cost": cost})
    loaded = rl.load_experiment(pd.concat([LONG, totals.assign(input="Yhteensä")]))
    assert_same(loaded, EXPECTED)
    assert loaded.notes == ("The row 'Yhteensä' sums up the others, and is not read.",)


def test_a_wide_table_with_a_row_and_a_column_of_averages():
    wide = LONG.pivot(index="input", columns="model", values="score")
    wide["average"] = wide.mean(axis="columns")
    wide.loc["Overall"] = wide.mean()
    loaded = rl.load_experiment(wide.add_suffix("_score"), prices={"small": 0.001, "large": 0.01})
    assert_same(loaded, EXPECTED)


@pytest.mark.parametrize(
    "prompt",
    [
        "Average of 3 and 5?",
        "Average of 3 and 5",
        "Total cost?",
        "Sum 2 and 2",
        "Summarize",
        "Rate this",
        "15% of 80",
    ],
)
def test_a_last_prompt_that_only_starts_like_a_total_is_an_input(prompt):
    frame = table([*texts(8), prompt], [[0, 1]] * 9, [1, 2]).drop(columns="id")
    assert prompt in rl.load_experiment(frame).texts


def test_a_list_of_words_keeps_those_that_name_a_total():
    frame = table([*"abcd", "mean", *"efgh", "total"], [[0, 1]] * 10, [1, 2])
    assert len(rl.load_experiment(frame)) == 10
    assert len(rl.load_experiment(frame.drop(columns="id").assign(reply="Wort"))) == 10
    assert "mean" in rl.load_experiment(frame.drop(columns="id")).texts
