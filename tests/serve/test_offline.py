"""An export with its encoder inside needs nothing else."""

import shutil

import pytest

import routerlab as rl
from tests.samples import EASY, HARD, two_topics
from tests.serve.harness import command

FULL_PRECISION = "sentence-transformers/all-MiniLM-L6-v2"


@pytest.fixture(scope="module")
def router():
    return rl.BlendRouter(cost_weight=0.2).fit(rl.load_experiment(two_topics()))


@pytest.mark.parametrize(
    ("with_encoder", "route", "source"), [(True, "small", "router"), (False, "large", "fail-open")]
)
def test_a_moved_export_on_a_machine_with_no_models(
    router, small, large, tmp_path, with_encoder, route, source
):
    endpoints = {"small": small.url, "large": large.url}
    rl.save_router(router, tmp_path / "made", endpoints, with_encoder=with_encoder)
    shutil.move(tmp_path / "made", tmp_path / "router")
    with command(
        tmp_path, env={"HF_HOME": str(tmp_path / "empty"), "HF_HUB_OFFLINE": "1"}
    ) as client:
        fields = client.ask(EASY).route
    assert (fields["route"], fields["source"]) == (route, source)


def test_the_encoder_follows_a_reopened_router_and_leaves_with_it(router, tmp_path):
    rl.save_router(router, tmp_path / "first", with_encoder=True)
    rl.save_router(rl.load_router(tmp_path / "first"), tmp_path / "second")
    rl.save_router(router, tmp_path / "first")
    assert not list(tmp_path.glob("first/trained/encoder-*"))
    assert rl.load_router(tmp_path / "second").route(HARD) == router.route(HARD)


def test_a_sentence_transformers_encoder_goes_inside_without_a_pickle(tmp_path):
    router = rl.KNNRouter(k=5, encoder=FULL_PRECISION).fit(rl.load_experiment(two_topics()))
    rl.save_router(router, tmp_path, with_encoder=True)
    reopened = rl.load_router(tmp_path)
    assert reopened.encoder.startswith(str(tmp_path))
    assert reopened.predict([EASY, HARD]) == ["small", "large"]
    suffixes = {file.suffix for file in tmp_path.rglob("*") if file.is_file()}
    assert suffixes <= {".json", ".onnx", ".safetensors", ".yaml"}
