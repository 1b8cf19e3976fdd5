"""What users stored with an earlier release opens whole. These fixtures are never made again."""

import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

import routerlab as rl
from routerlab.experiment.ratings import read_ratings
from routerlab.kev.training.examples import read_examples
from routerlab.kev.training.run import TrainingRun
from routerlab.kev.training.schedule import Schedule
from tests.kev.tiny import VECTORS
from tests.lab.test_review import Rater
from tests.samples import EASY, HARD

FIXTURES = Path(__file__).parent / "fixtures"
EXPECTED = json.loads((FIXTURES / "export-1.json").read_text())
EXPECTED |= json.loads((FIXTURES / "export-1-kev.json").read_text())


@pytest.mark.parametrize("name", EXPECTED)
def test_a_format_1_export_decides_as_it_did_and_can_be_saved_again(name, tmp_path, monkeypatch):
    # The kev exports named their base by its absolute path, which was shortened to "base".
    monkeypatch.chdir(VECTORS / "qwen3")
    folder = shutil.copytree(FIXTURES / f"export-1-{name}", tmp_path / "router")
    config = (folder / "routerlab.yaml").read_text()
    for _ in range(2):
        router = rl.load_router(folder)
        assert len(router.curve) == EXPECTED[name]["curve"]
        for text, then in EXPECTED[name]["decisions"].items():
            decision = router.route(text)
            assert (decision.model, decision.source) == (then["model"], then["source"])
            # int8 arithmetic differs a little from one CPU to another.
            assert decision.score == pytest.approx(then["score"], abs=0.02)
            assert decision.cost == pytest.approx(then["cost"], rel=0.02)
        rl.save_router(router, folder)
    assert (folder / "routerlab.yaml").read_text() == config


def test_a_format_1_study_opens_whole_and_can_be_saved_again(tmp_path):
    file = shutil.copy(FIXTURES / "study-1.study", tmp_path)
    for _ in range(2):
        study = rl.load_study(file)
        experiment, router = study.experiment, study.router()
        assert (len(experiment.requests), len(experiment.rows)) == (24, 48)
        assert (experiment.measured.sum(), experiment.monthly_requests) == (47, 720)
        assert (router.rule, router.k, router.cost_weight) == ("vote", 3, 0.25)
        assert router.predict([EASY, HARD]) == ["vendor-small", "vendor-large"]
        blend = study.router("blend", cost_weight=0.25).route(HARD)
        assert blend.score == pytest.approx({"vendor-small": 0.065, "vendor-large": 0.5}, abs=0.02)
        costs = study.curve.query("cost_weight == 0")["cost"]
        assert costs.tolist() == pytest.approx([0.007092, 0.00543, *[0.005015] * 4, 3e-5], rel=1e-3)
        assert (study.verdict.action, study._working.situation.tolerance) == ("keep", 0.05)
        assert Rater(study).screen["rated"] == 3
        routes = study.export(tmp_path / "router").export.config.routes
        assert routes["vendor-small"].price.output == 2
        study.save(file)


def test_a_format_1_file_of_ratings_opens_whole():
    assert read_ratings(FIXTURES / "ratings-1.jsonl") == {
        "436f7c626d8a1a0b046d54f3b9f20de3": 0.0,
        "97781eec43a67155b0c885d99eef0989": 0.5,
        "4a155819f7729aec97d4e25036b853c9": 1.0,  # taken back, and then rated again
    }


def test_a_training_keeps_the_identity_by_which_it_is_resumed_and_cached():
    question = {"type": "noul", "target": {"true": 3, "false": 1}}
    examples = read_examples([{"state": "Hi", "questions": {"q": question}}])
    run = TrainingRun(SimpleNamespace(fingerprint="weights"), examples, [], Schedule(2, 8, 2e-4, 0))
    assert run.identity == "493ea94579026bff29f186dbcb30fcc984c5a5d8357e0704c643c6b49cba804c"
