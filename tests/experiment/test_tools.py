"""Files that promptfoo, Inspect AI and lm-evaluation-harness really wrote; see `tools.py`."""

import json
import shutil

import pytest

import routerlab as rl
from routerlab.experiment.loading.readers.contract import ReadOptions
from routerlab.experiment.loading.readers.sources import read_tables
from tests.collecting.scripted import SUMS
from tests.experiment.checks import costs, refusal, scores
from tests.experiment.tools import BROKEN, TOOLS, WRITTEN

ANSWERED = sorted(set(SUMS) - {BROKEN})
SMALL, LARGE = "openai-api/local/small", "openai-api/local/large"
INSPECT = {"columns": {"score": "match"}, "prices": {SMALL: (1, 2), LARGE: (10, 20)}}


def check_promptfoo(folder):
    fresh, cached = folder / "fresh.json", folder / "cached.jsonl"
    assert "1: 'Answer this. {{sum}}'\n  2: '[{" in refusal(fresh)
    assert "no cost for 'small'" in refusal(fresh, variant=2)

    loaded = rl.load_experiment(fresh, variant=2, prices={"small": (1, 2)})
    assert list(loaded.texts[loaded.measured.all(axis=1)]) == ANSWERED
    assert scores(loaded) == pytest.approx({"small": 5 / 9, "openai:chat:gpt-4o": 1})
    assert costs(loaded) == pytest.approx({"small": 30e-6, "openai:chat:gpt-4o": 100e-6})
    assert "Costs are estimated at given prices for small." in loaded.notes

    # A reply from promptfoo's cache has a total of tokens, no cost and no latency of its own.
    again = rl.load_experiment(cached, variant=1, prices={"small": (1, 1)}, errors="fail")
    assert scores(again) == {"small": 0.5, "openai:chat:gpt-4o": 1}
    assert costs(again)["small"] == pytest.approx(25e-6)
    assert again.cost.all()
    assert again.rows.query("model != 'small'")["latency"].isna().all()


def check_inspect(folder):
    assert "'scores.match', 'scores.model_graded_qa' could be the score" in refusal(folder)
    loaded = rl.load_experiment(folder, **INSPECT)
    assert list(loaded.texts[loaded.measured.all(axis=1)]) == ANSWERED
    assert scores(loaded) == pytest.approx({SMALL: 5 / 9, LARGE: 1})
    # Each model also graded itself, which is no part of what it costs to answer.
    assert costs(loaded) == pytest.approx({SMALL: 30e-6, LARGE: 300e-6})
    graded = rl.load_experiment(folder, **INSPECT | {"columns": {"score": "model_graded_qa"}})
    assert scores(graded) == {SMALL: 0.5, LARGE: 0.5}


def check_lm_eval(folder):
    check_lm_eval_choices(folder / "choices")
    folder = folder / "sums"
    assert "1: 'first-digit'\n  2: 'whole'" in refusal(folder)
    assert "Give prices=" in refusal(folder, variant="whole")
    loaded = rl.load_experiment(
        folder, variant="whole", prices={"org/small": 0, "org/large": (1, 1)}
    )
    assert list(loaded.texts) == sorted(SUMS)
    assert scores(loaded) == {"org/small": 0.5, "org/large": 1}
    assert "estimated from text lengths" in loaded.notes[0]
    assert "--log_samples" in refusal(next(folder.rglob("results_*.json")))


def check_lm_eval_choices(folder):
    prices = {"org/small": 0, "org/large": (0, 1)}
    assert "'scores.acc', 'scores.acc_norm' could be the score" in refusal(folder)
    loaded = rl.load_experiment(folder, columns={"score": "acc"}, prices=prices)
    assert list(loaded.texts) == sorted(SUMS)
    totals = [json.loads(path.read_text()) for path in folder.rglob("results_*.json")]
    assert scores(loaded) == {t["model_name"]: t["results"]["choices"]["acc,none"] for t in totals}
    assert costs(loaded)["org/large"] == pytest.approx(1e-6)


CHECKS = {"promptfoo": check_promptfoo, "inspect": check_inspect, "lm_eval": check_lm_eval}


@pytest.mark.parametrize("tool", TOOLS)
def test_the_files_that_a_tool_wrote(tool):
    CHECKS[tool](WRITTEN / tool)


@pytest.mark.slow
@pytest.mark.timeout(1800)
@pytest.mark.parametrize("tool", TOOLS)
def test_the_tool_itself(tool, tmp_path):
    (work := tmp_path / "work").mkdir()
    TOOLS[tool](tmp_path / "environment", work)
    shutil.rmtree(tmp_path / "environment")
    CHECKS[tool](work / "out")


def edited_promptfoo(tmp_path, edit):
    document = json.loads((WRITTEN / "promptfoo" / "fresh.json").read_text())
    for result in document["results"]["results"]:
        edit(result)
    (tmp_path / "any name").write_text(json.dumps(document))
    return tmp_path / "any name"


def test_a_promptfoo_test_without_assertions_has_no_score(tmp_path):
    def edit(result):
        if result["testIdx"] == 1:
            result.update(testCase={}, gradingResult={"pass": True}, score=1, failureReason=0)

    loaded = rl.load_experiment(edited_promptfoo(tmp_path, edit), variant=1, prices={"small": 0})
    assert loaded.left_out == 1
    assert "no assertions" in loaded.notes[0]


def test_one_promptfoo_provider_listed_twice_is_two_models(tmp_path):
    path = edited_promptfoo(tmp_path, lambda result: result.update(provider={"id": "gpt-4o"}))
    assert scores(rl.load_experiment(path, variant=1)) == {"gpt-4o": 5 / 9, "gpt-4o #2": 1}


def test_inspect_epochs_attachments_and_cached_tokens(tmp_path):
    shutil.copytree(WRITTEN / "inspect", tmp_path, dirs_exist_ok=True)
    log = json.loads((path := next(tmp_path.glob("*.json"))).read_text())
    for sample in log["samples"]:
        sample["model_usage"][LARGE]["input_tokens_cache_read"] = 10
    second = next(sample for sample in log["samples"] if sample["id"] == 2)
    second.update(attachments={"abc": second["input"]}, input="attachment://abc")
    log["samples"].append(second | {"epoch": 2, "scores": {"match": {"value": "I"}}})
    path.write_text(json.dumps(log))
    loaded = rl.load_experiment(tmp_path, **INSPECT)
    assert scores(loaded)[LARGE] == 9.5 / 10
    assert costs(loaded)[LARGE] == pytest.approx(400e-6)


def test_an_lm_eval_input_is_the_same_under_any_template_and_examples(tmp_path):
    shutil.copytree(WRITTEN / "lm_eval" / "sums", tmp_path, dirs_exist_ok=True)
    path = next(tmp_path.glob("org__small/samples_*"))
    samples = list(map(json.loads, path.read_text().splitlines()))
    for sample in samples:
        call = sample["arguments"]["gen_args_0"]
        turns = json.loads(call["arg_0"][0])
        call["arg_0"] = "".join(f"<|{turn['role']}|>{turn['content']}" for turn in turns)
    path.write_text("\n".join(map(json.dumps, samples)))
    loaded = rl.load_experiment(tmp_path, variant="whole", prices={"org/small": 0, "org/large": 0})
    assert list(loaded.texts) == sorted(SUMS)


def test_inspect_logs_of_real_models(shared):
    for table in read_tables(shared / "data" / "inspect", ReadOptions({})):
        first = table.frame.iloc[0]
        assert first["input"].startswith("Which statement best explains why photosynthesis")
        assert "\nSunlight is the source" in first["input"]
        assert (first["scores.choice"], first["input_tokens"] > 100) == (1, True)
