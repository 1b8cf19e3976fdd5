"""What users stored with an earlier release opens whole. These fixtures are never made again."""

import json
import shutil
from pathlib import Path

import pytest

import routerlab as rl

FIXTURES = Path(__file__).parent / "fixtures"
EXPECTED = json.loads((FIXTURES / "export-1.json").read_text())


@pytest.mark.parametrize("name", EXPECTED)
def test_a_format_1_export_decides_as_it_did_and_can_be_saved_again(name, tmp_path):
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
