"""What the tests of loading share."""

import numpy as np
import pytest

import routerlab as rl


def refusal(source, **options):
    with pytest.raises(rl.RouterlabError) as error:
        rl.load_experiment(source, **options)
    return str(error.value)


def assert_same(loaded, expected):
    assert loaded.models == expected.models
    assert list(loaded.texts) == list(expected.texts)
    np.testing.assert_allclose(loaded.score, expected.score, rtol=1e-12)
    np.testing.assert_allclose(loaded.cost, expected.cost, rtol=1e-12)
    assert loaded.left_out == expected.left_out


def scores(experiment):
    return experiment.summary()["score"].to_dict()


def costs(experiment):
    return experiment.summary()["cost"].to_dict()
