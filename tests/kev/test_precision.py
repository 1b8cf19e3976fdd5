import numpy as np
import pytest
import torch

from routerlab import Kev
from routerlab.kev.model import precision
from routerlab.kev.model.linear import fast_linear
from tests.kev.tiny import cases, copied, tiny


@pytest.mark.parametrize(("name", "error"), [("float32", 1e-5), ("bfloat16", 0.01), ("int8", 0.02)])
def test_a_fast_layer_is_close_even_with_outlying_activations(name, error):
    torch.manual_seed(0)
    layer, x = torch.nn.Linear(1024, 96), torch.randn(2, 9, 1024)
    x[..., 5] *= 60
    with torch.inference_mode():
        assert (fast_linear(layer, name)(x) - layer(x)).norm() < error * layer(x).norm()


@pytest.mark.parametrize("name", ["bfloat16", "int8"])
def test_a_coarse_answer_does_not_depend_on_its_company(name):
    kev, questions = tiny("qwen3", name), cases()["four-questions"]["request"]["questions"]
    states = ["One", "One and two", "Three, four and five"]
    alone = [next(kev.measure([state], questions)) for state in states]
    np.testing.assert_array_equal(list(kev.measure(states, questions)), alone)
    assert kev.fingerprint != tiny().fingerprint


@pytest.fixture
def all_faster(monkeypatch):
    monkeypatch.setattr(precision, "faster_than_float32", lambda layer: ["int8", "bfloat16"])


def test_auto_takes_the_fastest_that_agrees_and_remembers(tmp_path, all_faster, monkeypatch):
    folder = copied(tmp_path, temperature=20.0)  # which flattens any drift
    assert Kev.load(folder).precision == "int8"
    monkeypatch.delattr(precision, "faster_than_float32")
    assert Kev.load(folder).precision == "int8"


def test_auto_keeps_float32_where_the_others_drift(tmp_path, all_faster):
    head = tiny().checkpoint.head
    noisy = head | {"k.weight": head["k.weight"] * 30}  # which magnifies any drift
    kev = Kev.load(folder := copied(tmp_path, head=noisy))
    request = cases()["four-questions"]["request"]
    assert kev.precision == "float32"
    assert kev.answer(request)["answers"] == Kev.load(folder, "float32").answer(request)["answers"]


def test_auto_works_with_nowhere_to_write(tmp_path, all_faster, monkeypatch):
    folder = copied(tmp_path, temperature=20.0)
    monkeypatch.setenv("ROUTERLAB_CACHE", str(folder / "head.pt" / "cache"))
    assert Kev.load(folder).precision == "int8"
