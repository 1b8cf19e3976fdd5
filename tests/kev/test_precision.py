import numpy as np
import pytest
import torch

from routerlab import Kev
from routerlab.kev.api import backend_of
from routerlab.kev.model import linear, precision
from routerlab.kev.model.linear import fast_linear
from tests.kev.tiny import cases, copied, tiny


@pytest.mark.parametrize(("name", "error"), [("float32", 1e-5), ("bfloat16", 0.01), ("int8", 0.02)])
def test_a_fast_layer_is_close_even_with_outlying_activations(name, error):
    torch.manual_seed(0)
    layer, x = torch.nn.Linear(1024, 96), torch.randn(2, 9, 1024)
    x[..., 5] *= 60
    with torch.inference_mode():
        assert (fast_linear(layer, name)(x) - layer(x)).norm() < error * layer(x).norm()


@pytest.mark.parametrize("name", precision.PRECISIONS)
def test_a_layer_computes_the_same_where_torch_lacks_its_private_kernels(name, monkeypatch):
    torch.manual_seed(0)
    layer, x = torch.nn.Linear(128, 96), torch.randn(2, 9, 128)
    with torch.inference_mode():
        usual = fast_linear(layer, name)(x)
        monkeypatch.delattr(torch, "_int_mm")
        monkeypatch.setattr(torch.ops, "mkldnn", object())
        for cached in ("_has_onednn_kernel", "_has_int8_kernel", "_rotation"):
            monkeypatch.setattr(linear, cached, getattr(linear, cached).__wrapped__)
        assert (fast_linear(layer, name)(x) - usual).norm() < 0.005 * usual.norm()


@pytest.mark.parametrize("name", ["bfloat16", "int8"])
def test_a_coarse_answer_does_not_depend_on_its_company(name):
    kev, questions = tiny("qwen3", name), cases()["four-questions"]["request"]["questions"]
    states = ["One", "One and two", "Three, four and five"]
    alone = [next(backend_of(kev).outputs([state], questions)) for state in states]
    np.testing.assert_array_equal(list(backend_of(kev).outputs(states, questions)), alone)
    assert backend_of(kev).fingerprint != backend_of(tiny()).fingerprint


@pytest.fixture
def all_faster(monkeypatch):
    monkeypatch.setattr(precision, "faster_than_float32", lambda layer: ["int8", "bfloat16"])


def test_auto_takes_the_fastest_that_agrees_and_remembers(tmp_path, all_faster, monkeypatch):
    folder = copied(tmp_path, temperature=20.0)  # which flattens any drift
    assert Kev.load(folder).precision == "int8"
    monkeypatch.delattr(precision, "faster_than_float32")
    assert Kev.load(folder).precision == "int8"


def test_auto_keeps_float32_where_the_others_drift(tmp_path, all_faster):
    head = backend_of(tiny()).checkpoint.head
    noisy = head | {"k.weight": head["k.weight"] * 30}  # which magnifies any drift
    kev = Kev.load(folder := copied(tmp_path, head=noisy))
    request = cases()["four-questions"]["request"]
    assert kev.precision == "float32"
    assert kev.answer(request)["answers"] == Kev.load(folder, "float32").answer(request)["answers"]


def test_auto_works_with_nowhere_to_write(tmp_path, all_faster, monkeypatch):
    folder = copied(tmp_path, temperature=20.0)
    monkeypatch.setenv("ROUTERLAB_CACHE", str(folder / "head.pt" / "cache"))
    assert Kev.load(folder).precision == "int8"
