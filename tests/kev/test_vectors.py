import numpy as np
import pytest

from routerlab.kev.api import backend_of
from routerlab.kev.model import network
from routerlab.kev.request import parse_request
from tests.kev.tiny import FAMILIES, cases, close, tiny

EVERY_CASE = [(family, name) for family in FAMILIES for name in cases(family)]


@pytest.mark.parametrize(("family", "name"), EVERY_CASE)
def test_tokens_and_answers_match(family, name):
    kev, case = tiny(family), cases(family)[name]
    state, questions = parse_request(case["request"])
    packed = backend_of(kev).prompt_builder.pack(state, questions.values())
    assert (packed.ids, packed.positions) == (case["token_ids"], case["position_ids"])

    expected = np.concatenate(list(case["probabilities"].values()))
    (measured,) = backend_of(kev).outputs([state], case["request"]["questions"])
    np.testing.assert_allclose(measured[: len(expected)], expected, atol=1e-4)

    reply = kev.answer(case["request"])
    assert reply["answers"] == close(case["answers"])
    assert reply["usage"]["input_tokens"] == case["usage"]["input_tokens"]
    if (
        reply["answers"] == case["answers"]
    ):  # a last digit that rounds the other way can add a token
        assert reply["usage"] == case["usage"]


@pytest.mark.parametrize("family", ["qwen3", "qwen3-isolated"])
def test_the_path_for_long_requests_gives_the_same_answers(family, monkeypatch):
    monkeypatch.setattr(network, "MAX_PACKED_TOKENS", 0)
    for case in cases(family).values():
        assert tiny(family).answer(case["request"])["answers"] == close(case["answers"])


@pytest.mark.parametrize("family", FAMILIES)
def test_a_state_reads_the_same_in_a_batch_as_alone(family):
    questions = cases(family)["string-choice"]["request"]["questions"]
    states = [f"Add {'one and ' * (i % 9)}two." for i in range(20)]
    together = list(backend_of(tiny(family)).outputs(states, questions))
    alone = [next(backend_of(tiny(family)).outputs([state], questions)) for state in states]
    np.testing.assert_allclose(together, alone, atol=1e-4)
