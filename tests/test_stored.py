"""What users stored with an earlier release opens whole. These fixtures are never made again."""

import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

import routerlab as rl
from routerlab.kev.training.examples import read_examples
from routerlab.kev.training.run import TrainingRun
from routerlab.kev.training.schedule import Schedule
from tests.kev.tiny import VECTORS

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


def test_a_training_keeps_the_identity_by_which_it_is_resumed_and_cached():
    question = {"type": "noul", "target": {"true": 3, "false": 1}}
    examples = read_examples([{"state": "Hi", "questions": {"q": question}}])
    run = TrainingRun(SimpleNamespace(fingerprint="weights"), examples, [], Schedule(2, 8, 2e-4, 0))
    assert run.identity == "493ea94579026bff29f186dbcb30fcc984c5a5d8357e0704c643c6b49cba804c"
