"""Real weights: the bundled checkpoint on SmolLM2-135M."""

import numpy as np
import pytest

from benchmarks import kev_routing
from routerlab import Kev
from routerlab.kev.model.checkpoint import STARTER


@pytest.fixture(scope="module")
def starter():
    return Kev.load("starter")


def test_it_is_small_and_says_what_it_is(starter):
    assert sum(file.stat().st_size for file in STARTER.iterdir()) <= 6_000_000
    assert "starter on SmolLM2-135M" in repr(starter)


def test_it_reads_criteria_that_it_never_saw(starter):
    probes = [probe for name in kev_routing.SETS for probe in kev_routing.probes(starter, name)]
    assert np.mean([probe.routed == probe.expected for probe in probes]) >= 0.8


def test_auto_stays_within_its_promise_on_other_prompts(starter):
    exact = Kev.load("starter", "float32")
    ours, theirs = (
        np.concatenate([*kev_routing.distributions(k, ["general"])]) for k in (starter, exact)
    )
    np.testing.assert_allclose(ours, theirs, atol=0.05)
