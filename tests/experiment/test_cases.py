"""Small files that once loaded wrongly, and their relatives."""

import json
import shutil

import pandas as pd
import pytest

import routerlab as rl
from tests.case_files import CASES
from tests.experiment.checks import costs, refusal, scores
from tests.samples import two_topics

AB = {"a": (1, 10), "b": (1, 10)}
FLAT = {"small": {"call": 0.001}, "large": {"call": 0.01}}
BY_TOKEN = {"small": (1, 1), "large": (5, 5)}


def edited(tmp_path, case, name, edit):
    """Copy a case, and change one of its JSON files."""
    shutil.copytree(CASES / case, tmp_path, dirs_exist_ok=True)
    document = json.loads((path := tmp_path / name).read_text())
    edit(document)
    path.write_text(json.dumps(document))
    return tmp_path


def test_an_inspect_grader_that_is_not_in_the_usage_is_not_subtracted():
    loaded = rl.load_experiment(CASES / "inspect-grader-not-in-usage/logs", prices=AB)
    assert scores(loaded) == {"a": 0.875, "b": 0.5}
    assert costs(loaded) == pytest.approx({"a": 0.0006, "b": 0.0006})


@pytest.mark.parametrize("is_counted", [True, False])
def test_an_inspect_grader_that_used_less_than_the_solver(is_counted, tmp_path):
    def edit(log):
        for sample in log["samples"]:
            sample["events"][-1]["output"]["usage"] = {"input_tokens": 40, "output_tokens": 8}
            if is_counted:
                whole = {"input_tokens": "140", "output_tokens": "58", "total_tokens": "198"}
                sample["model_usage"]["a"] = whole

    logs = edited(tmp_path, "inspect-grader-not-in-usage", "logs/a.json", edit)
    assert costs(rl.load_experiment(logs, prices=AB))["a"] == pytest.approx(0.0006)


def test_inspect_reasoning_that_is_counted_apart_is_paid_for():
    prices = {"thinker": (1, 10), "plain": (1, 10)}
    loaded = rl.load_experiment(CASES / "inspect-reasoning-apart/logs", prices=prices)
    assert costs(loaded) == pytest.approx({"thinker": 0.0091, "plain": 0.0006})


def test_two_inspect_solvers_are_variants():
    logs = CASES / "inspect-two-solvers/logs"
    assert "variant=" in refusal(logs, prices=AB)
    assert scores(rl.load_experiment(logs, prices=AB, variant="generate")) == {"a": 1, "b": 0.75}
    assert scores(rl.load_experiment(logs, prices=AB, variant=2)) == {"a": 0, "b": 0.75}


@pytest.mark.parametrize(
    ("params", "config", "is_repeat"),
    [
        ({"template": "Think first."}, {}, False),
        ({}, {"reasoning_effort": "high"}, False),
        ({}, {"max_connections": 4, "seed": 7}, True),
    ],
)
def test_inspect_runs_are_repeats_only_with_the_same_settings(params, config, is_repeat, tmp_path):
    def edit(log):
        log["plan"].update(steps=[{"solver": "generate", "params": params}], config=config)

    logs = edited(tmp_path, "inspect-two-solvers", "logs/a2.json", edit)
    if is_repeat:
        assert scores(rl.load_experiment(logs, prices=AB))["a"] == 0.5
    else:
        assert "variant=" in refusal(logs, prices=AB)


@pytest.mark.parametrize(
    "failure",
    [
        {"scores": {"check": {"value": "I", "explanation": "Grade not found in model output: hm"}}},
        {"scores": {"check": {"value": float("nan"), "reason": "grader_failed"}}},
        {"scores": {}, "error": {"message": "The grader timed out"}},
    ],
)
def test_a_failed_inspect_grader_is_no_wrong_answer(failure, tmp_path):
    def edit(log):
        log["samples"][0]["output"] = {"choices": [{"stop_reason": "content_filter"}]}
        log["samples"].append(log["samples"][1] | failure | {"epoch": 2})

    logs = edited(tmp_path, "inspect-grader-not-in-usage", "logs/a.json", edit)
    loaded = rl.load_experiment(logs, prices=AB, errors="fail")
    assert scores(loaded)["a"] == 0.875
    assert "Failed graders count as missing: 1 of a" in str(loaded)
    assert "withheld by a content filter: 1 of a" in str(loaded)


@pytest.mark.parametrize("columns", [{}, {"id": None}])
def test_a_judges_prompt_is_not_the_input(columns):
    path = CASES / "judge-prompt-as-input/judgments.jsonl"
    said = refusal(path, scale=(1, 10), prices=FLAT, columns=columns)
    assert "No text is shared between the models, so 'user_prompt' is probably not the" in said


def test_a_judges_prompt_is_not_the_input_where_some_replies_are_the_same():
    frame = two_topics(40)
    frame["input"] += frame["model"].where(frame.index >= 20, "")
    assert "probably not the input" in refusal(frame)


def test_lm_eval_samples_that_do_not_list_their_metrics():
    loaded = rl.load_experiment(CASES / "lm-eval-no-metrics-key/out", prices=BY_TOKEN)
    assert scores(loaded) == {"small": 0.5, "large": 0.875}


def edited_lm_eval(tmp_path, edit):
    shutil.copytree(CASES / "lm-eval-no-metrics-key/out", tmp_path, dirs_exist_ok=True)
    path = next(tmp_path.glob("large/samples_*"))
    samples = edit(list(map(json.loads, path.read_text().splitlines())))
    path.write_text("\n".join(map(json.dumps, samples)))
    return path


def test_early_lm_eval_samples_with_a_list_of_arguments_and_unnamed_filters(tmp_path):
    def edit(samples):
        listed = [s | {"arguments": [list(s["arguments"]["gen_args_0"].values())]} for s in samples]
        return listed + [sample | {"exact_match": 0} for sample in listed]

    edited_lm_eval(tmp_path, edit)
    assert "variant=" in refusal(tmp_path, prices=BY_TOKEN)
    assert scores(rl.load_experiment(tmp_path, prices=BY_TOKEN, variant=1))["large"] == 0.875


def test_lm_eval_tokens_are_estimated_by_script(tmp_path):
    edited_lm_eval(tmp_path, lambda samples: [s | {"resps": [["港口城市"]]} for s in samples])
    loaded = rl.load_experiment(tmp_path, prices={"small": 0, "large": (0, 1)})
    assert costs(loaded)["large"] == pytest.approx(4e-6)


@pytest.mark.parametrize(
    "model_args", ["pretrained=large,think_end_token=</think>", {"think_end_token": 151668}]
)
def test_thinking_that_lm_eval_stripped_is_not_free(model_args, tmp_path):
    def write(reply):
        path = edited_lm_eval(tmp_path, lambda samples: [s | {"resps": [[reply]]} for s in samples])
        totals = path.with_name(path.stem.replace("samples_pears", "results") + ".json")
        totals.write_text(json.dumps({"config": {"model_args": model_args}}))

    write("12")
    assert "its thinking was stripped" in refusal(tmp_path, prices=BY_TOKEN)
    assert costs(rl.load_experiment(tmp_path, prices=FLAT))["large"] == 0.01
    write("<think>Two times</think>1212")
    kept = rl.load_experiment(tmp_path, prices={"small": 0, "large": (0, 1)})
    assert costs(kept)["large"] == pytest.approx(7e-6)


def test_the_metrics_in_one_file_per_model_are_not_models():
    runs = CASES / "metrics-as-models/runs"
    for prices in (None, FLAT, {"faithfulness": 1, "relevancy": 2}):
        said = refusal(runs, prices=prices)
        assert "'faithfulness_score', 'relevancy_score' could be the score" in said
    loaded = rl.load_experiment(runs, prices=FLAT, columns={"score": "relevancy_score"})
    assert scores(loaded) == {"small": 0.25, "large": 0.75}


def test_wide_files_with_their_own_inputs_are_still_wide(tmp_path):
    table = two_topics(10).pivot(index="input", columns="model", values="score")
    table.add_suffix("_score")[:5].to_csv(tmp_path / "algebra.csv")
    table.add_suffix("_score")[5:].to_csv(tmp_path / "cooking.csv")
    assert scores(rl.load_experiment(tmp_path, prices=FLAT)) == {"small": 0.5, "large": 1}


def test_structs_in_parquet_and_objects_in_a_dataframe_are_columns():
    folder = CASES / "parquet-struct-columns/details"
    options = {"columns": {"input": "doc.query", "score": "metric.acc"}, "prices": FLAT}
    for source in (folder, {path.stem: pd.read_parquet(path) for path in folder.iterdir()}):
        assert scores(rl.load_experiment(source, **options)) == {"small": 0.5, "large": 0.875}


@pytest.mark.parametrize("columns", [{}, {"input": "q"}])
def test_promptfoos_csv_is_named(columns, tmp_path):
    newer = "q,[gpt-4o] {{q}},Status,Score,Named Scores,Grader Reason,Comment\nHi,Ho,PASS,1,,ok,\n"
    (tmp_path / "newer.csv").write_text(newer)
    for path in (CASES / "promptfoo-csv/output.csv", tmp_path / "newer.csv"):
        said = refusal(path, columns=columns)
        assert "promptfoo's CSV" in said
        assert "-o output.json" in said


@pytest.mark.parametrize("errors", ["missing", "fail"])
def test_a_failed_promptfoo_grader_is_no_wrong_answer(errors):
    loaded = rl.load_experiment(CASES / "promptfoo-grader-error/output.json", errors=errors)
    assert (scores(loaded)["large"], loaded.missing) == (1, {"large": 4})
    assert loaded.notes[0].startswith("Failed graders count as missing: 4 of large")


@pytest.mark.parametrize(("reason", "missing"), [("API call error: 503", 4), ("It is wrong", 0)])
def test_a_promptfoo_grader_that_is_not_marked_as_failed(reason, missing, tmp_path):
    def edit(document):
        for result in document["results"]["results"]:
            [check] = result["gradingResult"]["componentResults"]
            if check.pop("metadata", None):
                check["reason"] = reason

    folder = edited(tmp_path, "promptfoo-grader-error", "output.json", edit)
    assert rl.load_experiment(folder).missing.get("large", 0) == missing


def test_promptfoos_format_version_2():
    loaded = rl.load_experiment(CASES / "promptfoo-v2/output.json")
    assert scores(loaded) == {"small": 0.5, "large": 0.875}
    assert costs(loaded) == pytest.approx({"small": 0.001, "large": 0.002})


def test_promptfoos_cache_reasoning_refusals_and_old_errors(tmp_path):
    def edit(document):
        results = document["results"]["results"]
        details = {"reasoning": 70, "cacheReadInputTokens": 8, "cacheCreationInputTokens": 2}
        for result in results:
            result["response"]["tokenUsage"].update(total=100, completionDetails=details)
        results[0]["response"]["isRefusal"] = True
        results.append(results[1] | {"error": "503", "gradingResult": None, "score": 0})

    price = {"input": 1, "output": 10, "cache_read": 0.5, "cache_write": 2}
    folder = edited(tmp_path, "promptfoo-v2", "output.json", edit)
    loaded = rl.load_experiment(folder, prices={"small": price})
    assert costs(loaded)["small"] == pytest.approx((10 + 4 + 4 + 800) / 1e6)
    assert scores(loaded)["large"] == 0.875
    assert "Some replies were refusals: 1 of small" in str(loaded)
    assert "Failed calls count as missing: 1 of large" in str(loaded)


def test_columns_that_models_leaves_out_are_not_read():
    prices = {"a_total": 1, "b_total": 0.1}
    path = CASES / "wide-criteria-as-models/sheet.csv"
    loaded = rl.load_experiment(path, scale=(5, 25), models=list(prices), prices=prices)
    assert scores(loaded) == {"a_total": 1, "b_total": 0.5}


def test_rows_that_models_leaves_out_are_not_read():
    frame = two_topics(10)
    frame = pd.concat([frame, frame.head(3).assign(model="human", score="great")])
    assert scores(rl.load_experiment(frame, models=list(FLAT))) == {"small": 0.5, "large": 1}
    assert "'human'" in refusal(frame, models=["small", "tiny"])


def test_two_scores_for_each_model_of_a_wide_table_need_a_choice():
    table = two_topics(10).pivot(index="input", columns="model", values="score")
    table = table.add_suffix("_accuracy").join((table / 2).add_suffix("_rating"))
    assert "columns={'score': 'accuracy'}" in refusal(table, prices=FLAT)
    loaded = rl.load_experiment(table, prices=FLAT, columns={"score": "rating"})
    assert scores(loaded) == {"small": 0.25, "large": 0.5}
