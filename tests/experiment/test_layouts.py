"""Column names, wide tables, chat messages, variants and failed calls."""

import json

import numpy as np
import pandas as pd
import pytest

import routerlab as rl
from tests.experiment.checks import assert_same, costs, refusal, scores
from tests.samples import two_topics

LONG = two_topics(10)
EXPECTED = rl.load_experiment(LONG)
FLAT = {"small": 0.001, "large": 0.01}


def wide(**patterns):
    table = LONG.pivot(index=["id", "input"], columns="model", values=list(patterns))
    table.columns = [patterns[role].format(model) for role, model in table.columns]
    return table


def test_usual_names_are_recognised_and_others_are_mapped():
    usual = LONG.set_axis(["sample_id", "question", "modelName", "accuracy", "cost_usd"], axis=1)
    assert_same(rl.load_experiment(usual), EXPECTED)
    odd = usual.rename(columns={"question": "Frage"})
    assert "columns={'input': 'its name'}" in refusal(odd)
    assert_same(rl.load_experiment(odd, columns={"input": "frage"}), EXPECTED)
    assert "maps a role to your column" in refusal(odd, columns={"Frage": "input"})
    assert "no such column" in refusal(odd, columns={"input": "Antwort"})


def test_two_columns_that_could_be_the_score_need_a_choice():
    frame = LONG.rename(columns={"score": "accuracy"}).assign(rating=0.25)
    assert "'accuracy', 'rating' could be the score" in refusal(frame)
    assert_same(rl.load_experiment(frame, columns={"score": "accuracy"}), EXPECTED)
    assert "could be the score" in refusal(pd.concat([LONG, LONG[["score"]] * 0], axis=1))


def test_a_column_that_was_mapped_over_is_kept():
    loaded = rl.load_experiment(LONG.assign(second=0.25), columns={"score": "second"})
    assert scores(loaded) == {"small": 0.25, "large": 0.25}
    assert loaded.rows["score (unused)"].mean() == 0.75


@pytest.mark.parametrize(
    "table",
    [
        wide(score="{}_score", cost="{}_total_cost"),
        wide(score="Accuracy ({})", cost="Cost ({})"),
        wide(score="{}", cost="{}|total_cost").assign(oracle_model_to_route_to="large", level=1),
        LONG.pivot(index="input", columns="model", values=["score", "cost"]),
    ],
    ids=["suffixes", "prefixes", "routerbench", "pivot"],
)
def test_wide_tables(table):
    assert_same(rl.load_experiment(table), EXPECTED)


def test_columns_named_only_after_models_are_models_when_the_user_says_so():
    table = wide(score="{}").astype(bool).assign(level=1)
    assert "models=[...]" in refusal(table)
    assert_same(rl.load_experiment(table, prices=FLAT), EXPECTED)


def test_routellms_own_file(shared):
    path = shared / "data/routellm-raw/routellm/evals/gsm8k/gsm8k_responses.csv"
    weak, strong = "mistralai/Mixtral-8x7B-Instruct-v0.1", "gpt-4-1106-preview"
    loaded = rl.load_experiment(path, prices={weak: (0.24, 0.24), strong: (10, 30)})
    reference = pd.read_parquet(shared / "data/routellm-gsm8k.parquet").query(
        "model == 'gpt-4-1106'"
    )
    ours = loaded.to_frame().query("model == @strong").set_index("input").loc[reference["input"]]
    np.testing.assert_allclose(ours[["score", "cost"]], reference[["score", "cost"]])
    assert loaded.notes == ("Costs are estimated from text lengths and given prices.",)


def test_llmrouters_layout_with_a_failed_call_and_a_key():
    frame = LONG.set_axis(["embedding_id", "query", "model_name", "performance", "_"], axis=1)
    frame = frame.assign(input_tokens=10, output_tokens=5, token_num=15, response="ERROR: no 5")
    frame = frame.assign(task_name="mixed", metric="em", api_key_used="secret")
    frame.loc[0, ["performance", "input_tokens", "output_tokens", "token_num"]] = 0
    loaded = rl.load_experiment(frame, prices={"small": (1, 2), "large": (10, 20)})
    assert loaded.missing == {"small": 1}
    assert costs(loaded) == pytest.approx({"small": 20e-6, "large": 200e-6})
    assert "secret" not in loaded.rows.to_csv()


def test_models_chooses_among_the_models():
    frame = pd.concat([LONG, LONG.head(1).assign(model="new")])
    assert "Left out new: a model needs 8 results, and it has 1." in rl.load_experiment(frame).notes
    chosen = rl.load_experiment(frame, models=["small", "large"])
    assert_same(chosen, EXPECTED)
    assert not chosen.notes
    assert "'tiny'" in refusal(frame, models=["small", "tiny"])


@pytest.mark.parametrize("save", [list, json.dumps, repr, np.array])
def test_chat_messages_give_the_users_words(save):
    def chat(text):
        user = {"role": "user", "content": [{"type": "text", "text": text}]}
        return save([{"role": "system", "content": "Be brief."}, user])

    frame = LONG.assign(messages=LONG["input"].map(chat)).drop(columns=["input", "id"])
    assert_same(rl.load_experiment(frame), EXPECTED)


def test_sharegpt_conversations_give_the_users_words():
    turns = [
        [{"from": "human", "value": t}, {"from": "gpt", "value": "No."}] for t in LONG["input"]
    ]
    assert_same(rl.load_experiment(LONG.assign(input=turns)), EXPECTED)


def test_a_price_column_is_not_taken_for_the_cost():
    assert "no cost" in refusal(LONG.rename(columns={"cost": "price"}))


def test_conversations_that_end_alike_are_different_inputs():
    def chat(text):
        return [{"role": "user", "content": words} for words in (text, "Go on.")]

    assert (
        len(rl.load_experiment(LONG.assign(input=LONG["input"].map(chat)).drop(columns="id"))) == 10
    )


def test_stray_spaces_do_not_split_an_input():
    frame = LONG.drop(columns="id")
    frame.loc[0, "input"] += " \r\n"
    assert_same(rl.load_experiment(frame), EXPECTED)


@pytest.mark.parametrize("column", ["prompt_version", "system_prompt", "prompt", "temperature"])
def test_prompt_variants_are_not_merged(column):
    frame = pd.concat([LONG.assign(**{column: "terse"}), LONG.assign(**{column: "kind"}, score=0)])
    for wrong in (None, "rude", ["terse", "kind"]):
        assert "1: 'kind'\n  2: 'terse'" in refusal(frame, variant=wrong)
    for variant in ("terse", 2):
        assert_same(rl.load_experiment(frame, variant=variant), EXPECTED)
    assert scores(rl.load_experiment(frame, columns={"variant": None}))["large"] == 0.5


def test_variants_that_are_numbers_go_by_their_value():
    frame = pd.concat(LONG.assign(temperature=t, score=t / 2) for t in (0, 0.7, 1, 2))
    for wrong in (None, 3):
        assert refusal(frame, variant=wrong).endswith(":\n  '0'\n  '0.7'\n  '1'\n  '2'")
    for source in (frame, frame.astype(str)):
        for value in (0, 0.7, np.int64(1), "2"):
            loaded = rl.load_experiment(source, variant=value)
            assert scores(loaded)["large"] == pytest.approx(float(value) / 2)


@pytest.mark.parametrize("extra", [{}, {"variant": "v1"}, {"id": range(80)}])
def test_every_setting_that_differs_is_part_of_the_variant(extra):
    runs = [(0, None, 0), (0, "Be kind", 0.25), (1, None, 0.5), (1, "Be kind", 1)]
    frame = pd.concat(LONG.assign(temperature=t, system=s, score=x) for t, s, x in runs)
    assert "2: 'temperature=0, system=Be kind'" in refusal(frame := frame.assign(**extra))
    assert scores(rl.load_experiment(frame, variant=np.int64(2)))["large"] == 0.25


def test_a_model_with_one_variant_is_kept_and_an_unknown_variant_is_refused():
    other = LONG.query("model == 'small'").assign(variant="b")
    frame = pd.concat([LONG.assign(variant="a", score=1), other])
    assert_same(rl.load_experiment(frame, variant="b"), EXPECTED)
    assert "no variant 'b'" in refusal(LONG.assign(variant="a"), variant="b")


def test_a_status_of_failed_may_be_a_wrong_answer():
    frame = LONG.assign(status=LONG["score"].map({1: "passed", 0: "failed"}))
    assert_same(rl.load_experiment(frame), EXPECTED)
    assert_same(rl.load_experiment(frame.drop(columns="cost"), prices=FLAT), EXPECTED)


def test_a_group_needs_to_be_typed_only_once():
    frame = LONG.assign(group=LONG["input"].str[:5].where(LONG["model"] == "small")).drop(
        columns="id"
    )
    assert len(set(rl.load_experiment(frame).groups)) == 2
    assert "has 'Prove', 'b'" in (said := refusal(frame.fillna({"group": "b"})[2:]))
    assert "'Prove that the" in said


def test_currencies_do_not_mix_and_one_that_is_not_usd_is_named():
    small, large = (LONG[LONG["model"] == model] for model in FLAT)
    euros = small.assign(cost="€0.001")
    said = "EUR for 'small' and USD for 'large'"
    assert said in refusal([euros, large.assign(cost="$0.01")])
    assert said in refusal([small.rename(columns={"cost": "cost_eur"}), large], prices={"large": 1})
    assert said in refusal(wide(score="{}_score").assign(small_cost="€1", large_cost="$2"))
    loaded = rl.load_experiment([euros, large], prices={"large": 0})
    for same in (loaded, rl.load_experiment(loaded.to_frame())):
        assert "Costs are in EUR" in same.notes[-1]
    assert "EUR" not in str(loaded.reprice(FLAT))


def test_arguments_may_be_arrays():
    frame = LONG.assign(score=LONG["score"] * 4 + 1)
    for models in (LONG["model"].unique(), FLAT.keys(), pd.Series(list(FLAT))):
        assert_same(rl.load_experiment(frame, models=models, scale=np.array([1, 5])), EXPECTED)


def test_each_task_may_have_its_own_prompt():
    odd = LONG["id"].str[-1].astype(int) % 2
    assert_same(rl.load_experiment(LONG.assign(task=odd, prompt_template=odd)), EXPECTED)


@pytest.mark.parametrize(
    ("column", "usual", "failed"),
    [
        ("error", "", "timed out"),
        ("error", False, True),
        ("status", "ok", "error"),
        ("status", "ok", "failed"),
        ("status", "passed", "Failed"),
        ("status", "no_error", "rate_limited"),
        ("status_code", 200, 503),
    ],
)
def test_a_failed_call_is_neither_wrong_nor_free(column, usual, failed):
    frame = LONG.assign(**{column: usual})
    frame.loc[1, [column, "score", "cost"]] = failed, 0, 0
    missing = rl.load_experiment(frame)
    assert (missing.missing, scores(missing)["large"]) == ({"large": 1}, 1)
    assert missing.notes[0].startswith("Failed calls count as missing: 1 of large")
    zero = rl.load_experiment(frame, errors="fail")
    assert (zero.missing, scores(zero)["large"]) == ({}, 0.9)
    assert costs(zero)["large"] == pytest.approx(0.01)
    assert "Costs are estimated as the model's mean for large (1 of 10)." in zero.notes


def test_a_measured_error_is_not_taken_for_a_failed_call():
    assert "columns={'error': None}" in refusal(LONG.assign(error=0.25))
    assert_same(rl.load_experiment(LONG.assign(error=0.25), columns={"error": None}), EXPECTED)


@pytest.mark.parametrize(
    "options",
    [{"scale": 5}, {"errors": "skip"}, {"decimal": ";"}, {"models": "small"}, {"prices": 3}],
)
def test_a_wrong_argument_is_named(options):
    assert refusal(LONG, **options).startswith(f"{next(iter(options))} is")


def test_an_experiments_frame_loads_again():
    first = rl.load_experiment(LONG.drop(columns="cost"), prices=FLAT)
    again = rl.load_experiment(first.to_frame().to_dict("records"))
    assert_same(again, first)
    assert again.notes == first.notes
